//! A model's type, and the memory that it holds.

use super::Arena;
use core::ops::{Deref, DerefMut};

/// Declares a model's type: an arena and nothing else, so that zeroed memory is a new instance.
///
/// The size means what it does where the macro is called, whatever names it uses:
///
/// ```compile_fail,E0080
/// const BYTES: usize = 4096;
/// tflite_aot_runtime::instance! { pub struct Model([u8; BYTES]); }
///
/// Model::in_arena(&mut tflite_aot_runtime::Arena::<1>::new());
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! instance {
    // Any other attribute could change the type under the `unsafe` blocks below.
    ($(#[doc = $doc:literal])* pub struct $name:ident([u8; $bytes:expr]);) => {
        $(#[doc = $doc])*
        #[derive(Clone)]
        #[repr(transparent)]
        pub struct $name($crate::memory::Instance<{ $bytes }, { $crate::memory::padded($bytes) }>);

        impl $name {
            /// A new instance. As a `static` it lies in `.bss`.
            #[must_use]
            pub const fn new() -> Self {
                Self($crate::memory::Instance { arena: $crate::Arena::new() })
            }

            /// A new instance in memory that others use at other times. An arena that is too small does not compile.
            pub fn in_arena<const BYTES: usize>(arena: &mut $crate::Arena<BYTES>) -> &mut Self {
                // SAFETY: `Self` is transparent, and its constructor names the type that it wraps.
                unsafe { $crate::memory::Instance::in_arena(arena, Self) }
            }

            /// A new instance on the heap, made without passing through the stack.
            #[must_use]
            #[cfg(not(target_os = "none"))]
            pub fn boxed() -> $crate::memory::Box<Self> {
                // SAFETY: the type is declared just above, and holds only bytes.
                unsafe { $crate::memory::zeroed_box() }
            }
        }

        impl ::core::default::Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

/// The size of an arena of `bytes`.
pub const fn padded(bytes: usize) -> usize {
    bytes.next_multiple_of(align_of::<Arena<0>>())
}

/// An `Arena<BYTES>` with bytes in place of its padding. Assigning a value leaves its padding uninitialised, and in a
/// shared arena the next model would read that.
#[derive(Clone)]
#[repr(transparent)]
pub struct Instance<const BYTES: usize, const PADDED: usize> {
    pub arena: Arena<PADDED>,
}

impl<const BYTES: usize, const PADDED: usize> Instance<BYTES, PADDED> {
    /// A new `Model` at the start of `arena`. Its constructor is not called: it tells the sizes.
    ///
    /// # Safety
    /// `Model` is a transparent wrapper of `Self`.
    pub unsafe fn in_arena<Model, const SHARED: usize>(arena: &mut Arena<SHARED>, _: fn(Self) -> Model) -> &mut Model {
        const { assert!(SHARED >= BYTES, "the arena is smaller than the model's ARENA_BYTES") };
        const { assert!(PADDED == padded(BYTES)) };
        // Only this byte tells a new instance from a used one.
        arena.0[0] = 0;
        let start = (&raw mut *arena).cast::<u8>();
        // SAFETY: both types have the same alignment, so with its own padding the arena has `PADDED` bytes. Those that
        // lie in that padding are initialised here.
        unsafe {
            start.add(SHARED).write_bytes(0, PADDED.saturating_sub(SHARED));
            &mut *start.cast()
        }
    }
}

impl<const BYTES: usize, const PADDED: usize> Deref for Instance<BYTES, PADDED> {
    type Target = Arena<PADDED>;

    #[inline(always)]
    fn deref(&self) -> &Arena<PADDED> {
        &self.arena
    }
}

impl<const BYTES: usize, const PADDED: usize> DerefMut for Instance<BYTES, PADDED> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Arena<PADDED> {
        &mut self.arena
    }
}

/// # Safety
/// Zeroed memory must be a valid `T`.
#[cfg(not(target_os = "none"))]
pub unsafe fn zeroed_box<T>() -> super::Box<T> {
    const { assert!(size_of::<T>() > 0) };
    let layout = core::alloc::Layout::new::<T>();
    // SAFETY: the size is above zero.
    let memory = unsafe { alloc::alloc::alloc_zeroed(layout) };
    if memory.is_null() {
        alloc::alloc::handle_alloc_error(layout);
    }
    // SAFETY: the memory comes from the global allocator with `T`'s layout, and the caller promises that it is valid.
    unsafe { super::Box::from_raw(memory.cast()) }
}
