use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// A flat piece of memory.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The size of its contents. The plan adds room for what kernels read past them.
    pub bytes: usize,
    pub storage: Storage,
    /// What is known of its integers beyond their type.
    pub range: Option<(i64, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Known at build time.
    Constant(Rc<Vec<u8>>),
    /// Each element is written once, before it is read.
    WrittenOnce,
    /// An element can be written again, so the order of accesses matters.
    Mutable,
    /// Mutable, and kept from each pass of a loop over strips to the next.
    Ring,
    /// Mutable, and kept from each call to the next.
    State,
}

impl Buffer {
    pub fn data(&self) -> Option<&Rc<Vec<u8>>> {
        if let Storage::Constant(data) = &self.storage { Some(data) } else { None }
    }

    pub fn is_constant(&self) -> bool {
        self.data().is_some()
    }

    pub fn is_mutable(&self) -> bool {
        matches!(self.storage, Storage::Mutable | Storage::Ring | Storage::State)
    }

    pub fn is_state(&self) -> bool {
        matches!(self.storage, Storage::State)
    }

    pub fn make_mutable(&mut self) {
        if !self.is_mutable() {
            self.storage = Storage::Mutable;
        }
    }
}
