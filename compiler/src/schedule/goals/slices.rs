//! Strips that are short, so that a call can return to its caller between them.

use super::{CALL_INSTRUCTIONS, Costs};
use crate::error::Result;
use crate::ir::{Beat, Kind, Node, Program, Purpose};
use crate::kernels::cheapest;
use crate::machine::Machine;
use crate::passes::graph::{Graph, edit_blocks};
use crate::schedule::chain::Chain;
use crate::schedule::rewrite;
use crate::schedule::strips::{Grain, Strips};
use std::cmp::Reverse;

/// How many lengths of strip are tried, from the longest that fits.
const SCALES: usize = 8;
/// A shorter last strip takes code of its own, which is worth this share of a node's time.
const REST_SHARE: f32 = 0.01;
/// For a loop of unknown length.
const MORE_THAN_ANY_SLICE: f32 = 1e12;

/// The most that one run of a node takes.
pub fn most_cycles(node: &Node, machine: &Machine) -> f32 {
    let inner = || node.children().map(|child| most_cycles(child, machine)).sum::<f32>();
    match &node.kind {
        Kind::Compute(compute) => compute.kernel.as_ref().map_or(0.0, |kernel| kernel.cycles(compute, machine)),
        Kind::Call { function, .. } => {
            function.cycles_per_element() * node.uses().iter().map(|(view, _)| view.len() as f32).sum::<f32>()
        }
        Kind::Repeat { head, .. } => head.count as f32 * inner(),
        Kind::While { .. } => MORE_THAN_ANY_SLICE,
        Kind::Step { .. } => CALL_INSTRUCTIONS + inner(),
        Kind::When { .. } | Kind::If { .. } | Kind::Require { .. } => inner(),
    }
}

/// Makes every step fit in a slice of `limit` cycles, as far as its kernel can be cut.
pub fn cut_for_slices(program: &mut Program, machine: &Machine, limit: f32) -> Result<()> {
    // Each round cuts along one more axis.
    let mut has_cut = true;
    while std::mem::take(&mut has_cut) {
        edit_blocks(program, &mut |graph| {
            let mut costs = Costs::new(machine);
            for index in graph.indices() {
                if let Some((chain, strips)) = best_cut(graph, &mut costs, index, limit) {
                    rewrite::apply(graph, &chain, &strips, Purpose::Strips, &mut |_| Ok(()))?;
                    has_cut = true;
                }
            }
            Ok(())
        })?;
    }
    program.blocks_mut().flatten().for_each(|node| node.walk_mut(&mut |node| open_recurrence(node, machine, limit)));
    Ok(())
}

/// The cheapest strips that fit. If none do, the shortest along the outermost axis that can be cut.
fn best_cut(graph: &Graph, costs: &mut Costs, index: usize, limit: f32) -> Option<(Chain, Strips)> {
    let compute = graph.compute(index)?;
    let whole = Some(most_cycles(graph.node(index)?, costs.machine)).filter(|&cycles| cycles > limit)?;
    let mut axes = Vec::from_iter(0..compute.rank());
    axes.sort_by_key(|&axis| Reverse(compute.stores[0].to.view.strides[axis].abs()));
    let chains = axes.into_iter().filter_map(|axis| Chain::along(graph, index, axis));
    let chains = Vec::from_iter(chains.filter(|chain| chain.rounds() > 1));
    let cut = |chain: &Chain, scale: usize| Strips::new(graph, chain, Grain { scale, by_line: false, slack: 0 });
    let mut fitting = Vec::new();
    for chain in &chains {
        let stage = &chain.stages[0];
        let scales = Vec::from_iter(1..chain.rounds());
        let fit = scales.partition_point(|scale| costs.of_part(graph, index, stage.axis, scale * stage.pace) <= limit);
        for &scale in scales[..fit].iter().rev().take(SCALES) {
            let strips = cut(chain, scale);
            let for_code = if strips.runs.len() > 1 { REST_SHARE * whole } else { 0.0 };
            fitting.push((costs.of_cutting(graph, chain, &strips) + for_code, chain, strips));
        }
    }
    match cheapest(fitting, |(cycles, ..)| *cycles) {
        Some((_, chain, strips)) => Some((chain.clone(), strips)),
        None => chains.first().map(|chain| (chain.clone(), cut(chain, 1))),
    }
}

/// A short body would become one step together with its loop. On a beat, which here is every pass, it stays apart.
fn open_recurrence(node: &mut Node, machine: &Machine, limit: f32) {
    let is_long = node.head().is_some() && most_cycles(node, machine) > limit;
    if let Kind::Repeat { head, body } = &mut node.kind
        && is_long
        && head.purpose == Purpose::Recurrence
        && body.iter().all(|node| node.compute().is_some())
    {
        let beat = Beat { of: head.id, first: 0, period: 1, count: head.count };
        *body = vec![Kind::When { beat, body: std::mem::take(body) }.into()];
    }
}
