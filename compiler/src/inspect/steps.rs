//! The plan as a graph of steps, and as places in the arena over time.

use super::graph::Numbering;
use crate::compiled::Compiled;
use crate::ir::{BufferId, Kind, Node};
use crate::plan::{Life, Plan, alive_bytes};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Of a tensor that is written in pieces, readers list no more steps than this, which keeps the work linear.
const MOST_PIECES: usize = 128;

/// One use of a generated function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Step {
    /// The operators that it does the work of. There is none for a copy to an output or to the state.
    pub operators: Vec<usize>,
    /// The earlier steps whose results it reads.
    pub reads: Vec<usize>,
    /// The shape that it loops over. For a step that runs in strips, that of one strip.
    pub dims: Vec<usize>,
    /// How often one call of the model runs it.
    pub runs: u64,
    /// Its multiply-accumulates in one call of the model.
    pub macs: u64,
    /// The size of the constants that it reads.
    pub weight_bytes: usize,
    /// The size of the arena's buffers that it reads or writes.
    pub touched_bytes: usize,
    /// The state, and all that is alive in the arena while it runs.
    pub live_bytes: usize,
}

/// A range of the arena that one buffer holds for a range of steps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Allocation {
    /// Where it starts.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
    /// The first step that needs it.
    pub first: usize,
    /// The last step that needs it.
    pub last: usize,
}

pub fn of(compiled: &Compiled, numbering: &Numbering) -> (Vec<Step>, Vec<Allocation>) {
    let plan = &compiled.plan;
    let mut walk = Walk { plan, numbering, steps: Vec::new(), writers: HashMap::new() };
    let mut allocations = Vec::new();
    let mut alive = BTreeMap::new();
    for (function, lives) in plan.program.functions.iter().zip(&plan.lives) {
        let first_step = walk.steps.len();
        walk.writers.clear();
        function.body.iter().for_each(|node| node.walk(&mut |node| walk.visit(node)));
        let allocation = |life: &Life| Allocation {
            offset: plan.offsets[&life.buffer],
            bytes: life.bytes,
            first: first_step + life.first,
            last: first_step + life.last,
        };
        alive.extend(alive_bytes(lives).into_iter().map(|(step, bytes)| (first_step + step, bytes)));
        // A signature without steps has no time in which to hold anything.
        let has_steps = walk.steps.len() > first_step;
        allocations.extend(lives.iter().filter(|life| has_steps && life.bytes > 0).map(allocation));
    }
    let complete = |(number, (step, report)): (usize, (Step, crate::StepReport))| {
        let live_bytes = plan.state_bytes + alive.range(..=number).next_back().map_or(0, |(_, &bytes)| bytes);
        Step { dims: report.dims, runs: report.runs, macs: report.macs, live_bytes, ..step }
    };
    (walk.steps.into_iter().zip(compiled.report().steps).enumerate().map(complete).collect(), allocations)
}

struct Walk<'a> {
    plan: &'a Plan,
    numbering: &'a Numbering,
    steps: Vec<Step>,
    /// The steps that wrote what each buffer holds.
    writers: HashMap<BufferId, Vec<usize>>,
}

impl Walk<'_> {
    fn visit(&mut self, node: &Node) {
        if !matches!(node.kind, Kind::Step { .. }) {
            return;
        }
        let mut operators = BTreeSet::new();
        node.walk(&mut |node| {
            operators.extend(node.origins.iter().map(|origin| self.numbering.operator(origin.place)))
        });
        let mut read = BTreeSet::new();
        let mut written = BTreeSet::new();
        node.visit(&mut |view, usage| _ = if usage.writes { &mut written } else { &mut read }.insert(view.buffer));
        let writers = read.iter().filter_map(|buffer| self.writers.get(buffer));
        let reads = BTreeSet::from_iter(writers.flat_map(|writers| writers.iter().rev().take(MOST_PIECES)).copied());
        let mut step = Step { operators: Vec::from_iter(operators), reads: Vec::from_iter(reads), ..Step::default() };
        for &id in read.union(&written) {
            let total =
                if self.plan.buffer(id).is_constant() { &mut step.weight_bytes } else { &mut step.touched_bytes };
            *total += self.plan.place(id).len();
        }
        for buffer in written {
            // Work in place replaces the contents. Otherwise the step adds a piece.
            let writers = self.writers.entry(buffer).or_default();
            if read.contains(&buffer) {
                writers.clear();
            }
            writers.push(self.steps.len());
        }
        self.steps.push(step);
    }
}
