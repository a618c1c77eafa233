//! Counted loops, and the variables that follow their passes.

/// The name of a loop's variable, which counts its passes from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub id: LoopId,
    pub count: usize,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The model's own loop.
    Recurrence,
    /// Each pass takes a chain of nodes through one strip of their positions.
    Strips,
    /// The same, with passes that share no memory which they write, and run at once.
    Threads,
}

impl Loop {
    /// The number of the pass.
    pub fn counter(self) -> Counter {
        Counter { of: self.id, lead: 0, period: 1, count: self.count }
    }
}

/// `(pass + lead) / period % count`, where `pass` is the variable of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Counter {
    pub of: LoopId,
    pub lead: usize,
    pub period: usize,
    pub count: usize,
}

/// `count` passes of a loop, from the `first`, that are `period` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Beat {
    pub of: LoopId,
    pub first: usize,
    pub period: usize,
    pub count: usize,
}

impl Beat {
    pub fn last(self) -> usize {
        self.first + (self.count - 1) * self.period
    }

    /// Counts its passes from `start`, and returns to zero at `count`.
    pub fn counter(self, start: usize, count: usize) -> Counter {
        let cycle = count * self.period;
        let lead = (start * self.period + cycle - self.first % cycle) % cycle;
        Counter { of: self.of, lead, period: self.period, count }
    }
}
