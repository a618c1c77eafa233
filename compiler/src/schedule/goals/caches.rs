//! Strips that keep what passes between nodes in the second-level cache.

use super::{Candidate, Costs, for_each_chain, most_gainful, reread_operands, ring_bytes};
use crate::ir::BufferId;
use crate::machine::Caches;
use crate::passes::graph::Graph;
use crate::schedule::chain::Chain;
use crate::schedule::strips::{Grain, Strips};

/// The share of the cache for the strips. The rest is for weights, and for what streams through.
const STRIP_SHARE: usize = 4;
/// So that moving the kept rows costs a third of writing them.
const RING_SLACK: usize = 3;

pub fn choose(graph: &mut Graph, costs: &mut Costs, caches: Caches, allows_rings: bool) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for start in graph.indices() {
        // A tensor is in the cache together with at least one other.
        let is_large = |graph: &Graph, buffer: BufferId| 2 * graph.buffer(buffer).bytes > caches.second_bytes;
        if !graph
            .compute(start)
            .is_some_and(|compute| compute.stores.iter().any(|store| is_large(graph, store.to.view.buffer)))
        {
            continue;
        }
        for_each_chain(graph, start, |graph, chain| {
            if chain.written().any(|buffer| chain.owns(graph, buffer)) {
                let strips = cut(graph, chain, caches);
                if !allows_rings && strips.independent_passes().is_none() {
                    return false;
                }
                let extra_cycles = costs.of_cutting(graph, chain, &strips) + traffic(graph, &strips, caches);
                candidates.extend((strips.passes > 1).then(|| Candidate {
                    chain: chain.clone(),
                    strips,
                    extra_cycles,
                }));
            }
            chain.written().any(|buffer| is_large(graph, buffer) && !chain.owns(graph, buffer))
        });
    }
    most_gainful(graph, candidates)
}

/// Line by line through rings, or else in the largest independent strips that fit.
fn cut(graph: &Graph, chain: &Chain, caches: Caches) -> Strips {
    let grain = Grain { scale: 1, by_line: false, slack: 0 };
    let finest = Strips::new(graph, chain, grain);
    if finest.independent_passes().is_none() {
        return Strips::new(graph, chain, Grain { by_line: true, slack: RING_SLACK, ..grain });
    }
    let largest = (caches.second_bytes / STRIP_SHARE / ring_bytes(graph, &finest).1.max(1)).clamp(1, chain.rounds());
    // Without a shorter last strip there is half the code.
    let dividing = (largest.div_ceil(2)..=largest).rev().find(|&scale| chain.rounds().is_multiple_of(scale));
    Strips::new(graph, chain, Grain { scale: dividing.unwrap_or(largest), ..grain })
}

/// How many more cycles the chain waits for memory.
fn traffic(graph: &Graph, strips: &Strips, caches: Caches) -> f32 {
    let operands = reread_operands(graph, strips);
    let mut working_bytes = ring_bytes(graph, strips).1 + operands.iter().map(|(bytes, _)| bytes).sum::<usize>();
    // Strips of batches that are still too large are cut again, along another axis.
    if strips.independent_passes().is_some() && strips.runs.iter().any(|run| run.len == 1) {
        working_bytes = working_bytes.min(caches.second_bytes);
    }
    // A kernel's own cost includes reading its operands from the second level.
    let beyond_second =
        |bytes: usize| (caches.cycles(bytes, working_bytes) - caches.cycles(bytes, caches.second_bytes)).max(0.0);
    let rereading: f32 = operands.iter().map(|&(bytes, times)| beyond_second(bytes * times)).sum();
    let of_link = |&buffer: &BufferId| {
        let bytes = graph.buffer(buffer).bytes;
        let moved_bytes = bytes * (1 + graph.users(buffer).readers.len());
        caches.cycles(moved_bytes, working_bytes) - caches.cycles(moved_bytes, 2 * bytes)
    };
    rereading + strips.rings.keys().map(of_link).sum::<f32>()
}
