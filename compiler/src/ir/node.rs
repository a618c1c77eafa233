use super::{Beat, Compute, Few, Loop, Purpose, View};
use std::rc::Rc;
use tflite_aot_runtime::kernels::Detection;

pub type Block = Vec<Node>;

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    /// The model's operators that it does the work of.
    pub origins: Vec<Origin>,
    pub notes: Vec<Note>,
}

/// An operator of the model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// Its subgraph, and its position there.
    pub place: (usize, usize),
    pub name: Rc<str>,
}

/// Why a pass left a node as it was, for the listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub what: &'static str,
    /// The buffer that it concerns.
    pub buffer: super::BufferId,
    pub why: &'static str,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Compute(Compute),
    /// A function on whole, contiguous tensors. Its scratch space counts among the outputs.
    Call {
        function: Callee,
        inputs: Vec<View>,
        outputs: Vec<View>,
    },
    /// Ends the call with an error unless the scalar is true.
    Require {
        condition: View,
        failure: Failure,
    },
    /// Views in the body follow its variable by their [`View::moves`].
    Repeat {
        head: Loop,
        body: Block,
    },
    /// Runs in some passes of a loop around it.
    When {
        beat: Beat,
        body: Block,
    },
    While {
        test: Block,
        condition: View,
        body: Block,
    },
    If {
        condition: View,
        then: Block,
        otherwise: Block,
    },
    /// One generated function, with everything in it inlined.
    Step {
        body: Block,
    },
}

#[derive(Clone, Debug)]
pub enum Callee {
    TopK {
        k: usize,
    },
    NonMaxSuppression,
    Detect(Detection),
    /// A function of the runtime that takes an array of settings before its tensors.
    Runtime {
        module: &'static str,
        name: &'static str,
        settings: Vec<u32>,
    },
    /// Moves the elements of its output so many places towards the start.
    Slide {
        by: usize,
    },
    /// The user's function, by its path, with the operator's options.
    Custom {
        path: String,
        options: Vec<u8>,
    },
}

impl Callee {
    /// About how many cycles it takes for each element of its tensors.
    pub fn cycles_per_element(&self) -> f32 {
        match self {
            Self::Runtime { name: "real_fft" | "inverse_real_fft", .. } => 32.0,
            Self::Runtime { .. } => 12.0,
            _ => 1.0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    IndexOutOfRange,
    DivisionByZero,
}

/// How a node uses a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub writes: bool,
    /// Whether offsets found at run time are added, so that any part of the buffer can be reached.
    pub indexed: bool,
    /// The elements past the view's last that a kernel loads and ignores.
    pub overread: usize,
}

impl Use {
    pub const READ: Self = Self { writes: false, indexed: false, overread: 0 };
    pub const WRITE: Self = Self { writes: true, ..Self::READ };

    /// How far into its buffer this use of `view` goes, unless it is indexed.
    pub fn reached_bytes(self, view: &View) -> usize {
        if view.len() == 0 { 0 } else { (view.extent().end as usize + self.overread) * view.dtype.size() }
    }
}

impl From<Kind> for Node {
    fn from(kind: Kind) -> Self {
        Self { kind, origins: Vec::new(), notes: Vec::new() }
    }
}

impl Node {
    /// Another node for the same operators.
    pub fn with_kind(&self, kind: Kind) -> Self {
        Self { kind, origins: self.origins.clone(), notes: Vec::new() }
    }

    pub fn compute(&self) -> Option<&Compute> {
        if let Kind::Compute(compute) = &self.kind { Some(compute) } else { None }
    }

    pub fn compute_mut(&mut self) -> Option<&mut Compute> {
        if let Kind::Compute(compute) = &mut self.kind { Some(compute) } else { None }
    }

    /// Its loop, if it is a counted one.
    pub fn head(&self) -> Option<Loop> {
        if let Kind::Repeat { head, .. } = self.kind { Some(head) } else { None }
    }

    pub fn condition(&self) -> Option<&View> {
        match &self.kind {
            Kind::Require { condition, .. } | Kind::While { condition, .. } | Kind::If { condition, .. } => {
                Some(condition)
            }
            _ => None,
        }
    }

    pub fn blocks(&self) -> Few<&Block> {
        match &self.kind {
            Kind::Repeat { body, .. } | Kind::When { body, .. } | Kind::Step { body } => Few::from_iter([body]),
            Kind::While { test, body, .. } => Few::from_iter([test, body]),
            Kind::If { then, otherwise, .. } => Few::from_iter([then, otherwise]),
            Kind::Compute(_) | Kind::Call { .. } | Kind::Require { .. } => Few::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Few<&mut Block> {
        match &mut self.kind {
            Kind::Repeat { body, .. } | Kind::When { body, .. } | Kind::Step { body } => Few::from_iter([body]),
            Kind::While { test, body, .. } => Few::from_iter([test, body]),
            Kind::If { then, otherwise, .. } => Few::from_iter([then, otherwise]),
            Kind::Compute(_) | Kind::Call { .. } | Kind::Require { .. } => Few::new(),
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Node> {
        self.blocks().into_iter().flatten()
    }

    /// Visits this node and all inside it, in order.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        visit(self);
        self.children().for_each(|child| child.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Node)) {
        visit(self);
        self.blocks_mut().into_iter().flatten().for_each(|child| child.walk_mut(visit));
    }

    /// Visits the views of this node alone.
    pub fn visit_own<'a>(&'a self, visit: &mut dyn FnMut(&'a View, Use)) {
        match &self.kind {
            Kind::Compute(compute) => compute.visit(visit),
            Kind::Call { inputs, outputs, .. } => {
                inputs.iter().for_each(|view| visit(view, Use::READ));
                outputs.iter().for_each(|view| visit(view, Use::WRITE));
            }
            _ => self.condition().into_iter().for_each(|condition| visit(condition, Use::READ)),
        }
    }

    /// Visits every view, those in nested blocks too.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a View, Use)) {
        match &self.kind {
            Kind::Compute(compute) => compute.visit(visit),
            _ => self.walk(&mut |node| node.visit_own(visit)),
        }
    }

    pub fn visit_mut(&mut self, visit: &mut dyn FnMut(&mut View)) {
        match &mut self.kind {
            Kind::Compute(compute) => return compute.visit_mut(visit),
            Kind::Call { inputs, outputs, .. } => inputs.iter_mut().chain(outputs).for_each(&mut *visit),
            Kind::Require { condition, .. } | Kind::While { condition, .. } | Kind::If { condition, .. } => {
                visit(condition);
            }
            Kind::Repeat { .. } | Kind::When { .. } | Kind::Step { .. } => {}
        }
        self.blocks_mut().into_iter().flatten().for_each(|node| node.visit_mut(visit));
    }

    pub fn uses(&self) -> Vec<(&View, Use)> {
        let mut uses = Vec::new();
        self.visit(&mut |view, usage| uses.push((view, usage)));
        uses
    }

    pub fn can_fail(&self) -> bool {
        matches!(self.kind, Kind::Require { .. }) || self.children().any(Node::can_fail)
    }

    pub fn is_slide(&self) -> bool {
        matches!(self.kind, Kind::Call { function: Callee::Slide { .. }, .. })
    }

    pub fn has_threads(&self) -> bool {
        self.head().is_some_and(|head| head.purpose == Purpose::Threads) || self.children().any(Node::has_threads)
    }

    /// Visits this node and all inside it, each with how often it runs. A loop of unknown length counts once.
    pub fn walk_counting<'a>(&'a self, times: u64, visit: &mut dyn FnMut(&'a Node, u64)) {
        visit(self, times);
        for child in self.children() {
            let count = match (&self.kind, &child.kind) {
                (_, Kind::When { beat, .. }) => beat.count,
                (Kind::Repeat { head, .. }, _) => head.count,
                _ => 1,
            };
            child.walk_counting(times.saturating_mul(count as u64), visit);
        }
    }

    /// The multiply-accumulates of one run.
    pub fn macs(&self) -> u64 {
        let mut total = 0_u64;
        self.walk_counting(1, &mut |node, times| {
            total = total.saturating_add(node.compute().map_or(0, Compute::macs).saturating_mul(times));
        });
        total
    }
}

/// The operators that `nodes` do the work of.
pub fn operator_names(nodes: &[Node]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let mut add = |node: &Node| {
        for origin in &node.origins {
            if !names.iter().any(|name| **name == *origin.name) {
                names.push(origin.name.to_string());
            }
        }
    };
    nodes.iter().for_each(|node| node.walk(&mut add));
    names
}
