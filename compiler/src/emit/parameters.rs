//! What a step's function takes: a slice for each buffer, which the caller moves along with the loops around it.

use crate::ir::{Block, BufferId, Counter, DType, LoopId, Node, Use, View};
use crate::plan::Plan;
use std::ops::Range;

/// The part of a buffer that a step reaches.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub buffer: BufferId,
    pub dtype: DType,
    /// In elements, while the counters of `moves` are zero.
    pub span: Range<isize>,
    /// Those that all its views have.
    pub moves: Vec<(Counter, isize)>,
    pub writes: bool,
}

/// A step's nodes, in terms of its function alone.
pub struct Signature {
    /// Each view is on a parameter, by its number. Loops are numbered from zero, and `counters` follow those inside.
    pub nodes: Block,
    pub parameters: Vec<Parameter>,
    /// The counters of outer loops that the nodes still follow, each with its name inside the function.
    pub counters: Vec<(Counter, LoopId)>,
}

impl Signature {
    pub fn of(plan: &Plan, step: &Block) -> Self {
        let inner_loops = Vec::from_iter(step.iter().filter_map(Node::head).map(|head| head.id));
        let mut groups: Vec<Vec<(&View, Use)>> = Vec::new();
        for (view, usage) in step.iter().flat_map(Node::uses).filter(|(view, _)| view.len() > 0) {
            match groups.iter_mut().find(|group| (group[0].0.buffer, group[0].0.dtype) == (view.buffer, view.dtype)) {
                Some(group) => group.push((view, usage)),
                None => groups.push(vec![(view, usage)]),
            }
        }
        let parameters = Vec::from_iter(groups.iter().map(|uses| Parameter::of(plan, uses, &inner_loops)));
        let mut counters: Vec<(Counter, LoopId)> = Vec::new();
        let mut rename = |counter: Counter| {
            if let Some(number) = inner_loops.iter().position(|&id| id == counter.of) {
                return Counter { of: LoopId(number), ..counter };
            }
            let number = counters.iter().position(|(known, _)| *known == counter).unwrap_or(counters.len());
            let of = LoopId(inner_loops.len() + number);
            counters.extend((number == counters.len()).then_some((counter, of)));
            Counter { of, lead: 0, period: 1, count: counter.count }
        };
        let mut nodes = step.clone();
        for node in &mut nodes {
            if let crate::ir::Kind::Repeat { head, .. } = &mut node.kind {
                head.id = rename(head.counter()).of;
            }
            node.visit_mut(&mut |view| {
                let Some(number) =
                    parameters.iter().position(|known| (known.buffer, known.dtype) == (view.buffer, view.dtype))
                else {
                    return;
                };
                let parameter = &parameters[number];
                view.buffer = BufferId(number);
                view.offset -= parameter.span.start;
                view.moves.retain(|own| !parameter.moves.contains(own));
                view.moves.iter_mut().for_each(|(counter, _)| *counter = rename(*counter));
            });
        }
        Self { nodes, parameters, counters }
    }
}

impl Parameter {
    fn of(plan: &Plan, uses: &[(&View, Use)], inner_loops: &[LoopId]) -> Self {
        let View { buffer, dtype, .. } = *uses[0].0;
        let mut moves = uses[0].0.moves.clone();
        moves.retain(|own| {
            !inner_loops.contains(&own.0.of)
                && uses.iter().all(|(view, usage)| !usage.indexed && view.moves.contains(own))
        });
        let reach = |(view, usage): &(&View, Use)| {
            if usage.indexed {
                return 0..(plan.buffer(buffer).bytes / dtype.size()) as isize;
            }
            let extent = moves.iter().fold((*view).clone(), |view, &(counter, _)| view.at(counter, 0)).extent();
            extent.start..extent.end + usage.overread as isize
        };
        let span =
            uses.iter().map(reach).reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or(0..0);
        Self { buffer, dtype, span, moves, writes: uses.iter().any(|(_, usage)| usage.writes) }
    }
}
