//! The largest models that we accept. `docs/limits.md` states them for users.

use crate::error::Result;
use std::cell::Cell;

pub const FILE_BYTES: u64 = 4 << 30;
pub const OPERATORS: usize = 1_000_000;
pub const TENSORS: usize = 4_000_000;
pub const SIGNATURES: usize = 256;
/// The inputs and outputs of all signatures together, or of one subgraph or custom operator.
pub const PORTS: usize = 8192;
pub const RANK: usize = 32;
/// Offsets into a tensor are computed in 32 bits.
pub const ELEMENTS: usize = 1 << 30;
/// The terms of all sums of one operator. It would run for hours.
pub const TERMS: usize = 1 << 44;
pub const ARENA_BYTES: usize = 16 << 30;
/// The largest object on a target that may have 32-bit addresses.
pub const ARENA_BYTES_32: usize = (1 << 31) - 64;
/// Subgraphs that call subgraphs.
pub const NESTING: usize = 16;
/// Of one STABLEHLO_CASE.
pub const BRANCHES: usize = 64;
/// Steps of a loop that are simulated to find its trip count. Longer loops test their condition at run time.
pub const COUNTED_STEPS: usize = 1 << 14;

/// What a small file could ask for without bound, through broadcasts, loops and shared parts.
#[derive(Clone, Copy, Debug)]
pub enum Cost {
    /// Bytes of constants that are read, folded or packed.
    Constants,
    /// Time, in units of one folded operation on one element.
    Work,
    /// Primitives, after calls are inlined and loops unrolled.
    Nodes,
}

/// How much of each [`Cost`] one compilation has left. It keeps time and memory linear in the file's size.
///
/// Once one runs out, all spending fails. So code that tries something and carries on cannot hide it.
#[derive(Debug, Default)]
pub struct Budget {
    left: [Cell<usize>; 3],
    exhausted: Cell<Option<Cost>>,
}

impl Budget {
    pub fn new(file_bytes: usize, operators: usize) -> Self {
        let nodes = 20_000 + (64 * operators).min(file_bytes / 4);
        let left = [(256 << 20) + 16 * file_bytes, (1 << 28) + 32 * file_bytes, nodes];
        Self { left: left.map(Cell::new), exhausted: Cell::new(None) }
    }

    pub fn spend(&self, cost: Cost, amount: usize) -> Result<()> {
        match self.left[cost as usize].get().checked_sub(amount) {
            Some(left) => self.left[cost as usize].set(left),
            None => self.exhausted.set(self.exhausted.get().or(Some(cost))),
        }
        self.check()
    }

    /// Gives back what was spent on something that is being replaced.
    pub fn refund(&self, cost: Cost, amount: usize) {
        self.left[cost as usize].update(|left| left + amount);
    }

    /// Spends `each` units of work on `count` things.
    pub fn work(&self, count: usize, each: usize) -> Result<()> {
        self.spend(Cost::Work, count.saturating_mul(each))
    }

    pub fn check(&self) -> Result<()> {
        let (what, advice) = match self.exhausted.get() {
            None => return Ok(()),
            Some(Cost::Constants) => ("its constants expand", "Pass very large tensors to it as inputs"),
            Some(Cost::Work) => ("the work to compile it is", "Use smaller shapes, or fewer and shorter loops"),
            Some(Cost::Nodes) => ("its calls and loops unroll", "Keep shapes the same in each step of a loop"),
        };
        bail!("{what} past the limit for a file of its size. {advice}")
    }
}
