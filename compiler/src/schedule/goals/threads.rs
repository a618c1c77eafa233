//! Strips that run at once on threads, which are called bands. Each position is computed exactly as it is without them.

use super::{Candidate, Costs, for_each_chain, most_gainful, reread_operands};
use crate::error::Result;
use crate::ir::{BufferId, Program, Purpose};
use crate::kernels::cheapest;
use crate::machine::Machine;
use crate::passes::graph::{Graph, edit_blocks};
use crate::schedule::chain::Chain;
use crate::schedule::strips::{Grain, Reach, Strips};
use std::collections::BTreeMap;
use tflite_aot_runtime::MOST_BANDS;

/// The number of threads is not known, so a choice should suit each of these.
const THREAD_COUNTS: [usize; 3] = [2, 2, 4];

pub fn choose(graph: &mut Graph, costs: &mut Costs) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for start in graph.indices() {
        let is_tiny = |compute: &crate::ir::Compute| {
            compute.source.is_none() && compute.len() < MOST_BANDS * costs.machine.lanes()
        };
        if graph.compute(start).is_none_or(is_tiny) {
            continue;
        }
        for_each_chain(graph, start, |graph, chain| {
            let bands = best_bands(graph, costs, chain);
            let goes_on = bands.is_some();
            candidates.extend(bands);
            goes_on
        });
    }
    most_gainful(graph, candidates)
}

pub fn best_bands(graph: &Graph, costs: &mut Costs, chain: &Chain) -> Option<Candidate> {
    let mut scales = Vec::from_iter(
        (2..=MOST_BANDS.min(chain.rounds())).flat_map(|bands| [chain.rounds() / bands, chain.rounds().div_ceil(bands)]),
    );
    scales.sort_unstable();
    scales.dedup();
    let candidate = |scale: usize| {
        let strips = Strips::new(graph, chain, Grain { scale, by_line: false, slack: 0 });
        let has_rest_band = has_rest_band(&strips);
        let whole_bands = strips.independent_passes()?;
        let bands = whole_bands + usize::from(has_rest_band);
        if !(2..=MOST_BANDS).contains(&bands) || !write_apart(graph, &strips) {
            return None;
        }
        let (arithmetic, rest) = costs.of_strips(graph, &strips);
        let reread_bytes = reread_operands(graph, &strips).iter().map(|(bytes, times)| bytes * times).sum();
        let rereading = costs.machine.caches.map_or(0.0, |caches| caches.cycles(reread_bytes, usize::MAX));
        let band = (arithmetic + rereading) / whole_bands as f32;
        let longest_share = |threads: &usize| match has_rest_band {
            // The thread with the shorter band has as few others as any.
            true => (whole_bands.div_ceil(*threads) as f32 * band).max((whole_bands / threads) as f32 * band + rest),
            false => whole_bands.div_ceil(*threads) as f32 * band + rest,
        };
        let cycles = costs.machine.fork_cycles
            + THREAD_COUNTS.iter().map(longest_share).sum::<f32>() / THREAD_COUNTS.len() as f32;
        Some(Candidate { chain: chain.clone(), strips, extra_cycles: cycles - costs.of_chain(graph, chain) })
    };
    cheapest(scales.into_iter().filter_map(candidate), |candidate| candidate.extra_cycles)
}

/// Whether the shorter last strips are a band too. If they repeat positions, they run afterwards.
pub fn has_rest_band(strips: &Strips) -> bool {
    let mut rests = strips.runs.windows(2).filter(|pair| pair[1].is_rest).peekable();
    rests.peek().is_some() && rests.all(|pair| pair[1].start == pair[0].len * pair[0].count)
}

/// Whether each band has a range of its own in every whole tensor that the bands write.
fn write_apart(graph: &Graph, strips: &Strips) -> bool {
    let mut reaches: BTreeMap<BufferId, Vec<_>> = BTreeMap::new();
    for run in strips.runs.iter().filter(|run| !run.is_rest) {
        let Some(compute) = graph.compute(run.index) else { return false };
        compute.stores.iter().for_each(|store| _ = reaches.entry(store.to.view.buffer).or_default());
        compute.visit(&mut |view, usage| {
            if let Some(reaches) = reaches.get_mut(&view.buffer) {
                reaches.push((run.reach(view, usage.writes), usage.overread as isize, &view.moves));
            }
        });
    }
    reaches.retain(|buffer, _| !strips.rings.contains_key(buffer));
    reaches.values().all(|reaches| {
        let start = reaches.iter().map(|(reach, ..)| reach.span.start).min().unwrap_or(0);
        let (Reach { advance, .. }, _, outer_moves) = reaches[0];
        reaches.iter().all(|(reach, overread, moves)| {
            (reach.advance, *moves) == (advance, outer_moves) && reach.span.end + overread - start <= advance
        })
    })
}

/// Gives each band its own copy of the buffers that only the bands use.
pub fn separate_bands(program: &mut Program, machine: &Machine) -> Result<()> {
    if !program.blocks().flatten().any(|node| node.has_threads()) {
        return Ok(());
    }
    edit_blocks(program, &mut |graph| {
        let Some(head) = graph.around.head.filter(|head| head.purpose == Purpose::Threads) else { return Ok(()) };
        let mut reached_bytes = BTreeMap::new();
        for (view, usage) in graph.indices().filter_map(|index| graph.node(index)).flat_map(|node| node.uses()) {
            if graph.is_local(view.buffer) && !graph.users(view.buffer).writers.is_empty() {
                let bytes = reached_bytes.entry(view.buffer).or_insert(graph.buffer(view.buffer).bytes);
                *bytes = usage.reached_bytes(view).max(*bytes);
            }
        }
        for (buffer, bytes) in reached_bytes {
            // No two bands write one cache line.
            graph.copy_for_each_pass(buffer, head.counter(), bytes.next_multiple_of(machine.widest_alignment()));
        }
        Ok(())
    })
}
