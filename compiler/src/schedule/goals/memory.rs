//! Strips that lower the peak of a microcontroller's memory, for a little time and code.

use super::{Candidate, Costs, cheapest_cover, element_bytes, for_each_chain, keep_chosen, ring_bytes};
use crate::ir::BufferId;
use crate::passes::graph::Graph;
use crate::plan::overlap::{Sweep, Sweeps, sharing};
use crate::schedule::alive::Alive;
use crate::schedule::chain::Chain;
use crate::schedule::order;
use crate::schedule::patches::Rectangles;
use crate::schedule::strips::{Grain, Strips};

/// A strip of several lines costs less time, and more memory.
const SCALES: [usize; 5] = [1, 2, 3, 4, 6];
/// How many patches a row may have. Each has steps of its own, so more would take much code.
const PATCH_COUNTS: [usize; 3] = [2, 4, 8];
/// What patches compute twice grows with each window on the way, so a longer chain does not pay.
const MOST_PATCHED_STAGES: usize = 40;
/// The code that runs one more step of a loop. Flash is plentiful beside RAM, but not free.
const STEP_CODE_BYTES: usize = 64;
/// The same for a product's last, shorter strip, which has a kernel of its own.
const REST_CODE_BYTES: usize = 640;
/// Whoever gives this share of the time for memory gives that code too.
const ALL_FOR_MEMORY: f32 = 1.0;
/// A chain is not searched from where less than this share of the peak is alive.
const LOW_SHARE: usize = 16;

pub fn choose(graph: &mut Graph, costs: &mut Costs) -> Vec<Candidate> {
    if graph.around.inputs.is_none() {
        return Vec::new();
    }
    order::for_the_peak(graph);
    let alive = Alive::of(graph);
    let peak = alive.peak();
    let mut candidates = Vec::new();
    let mut peaks = Vec::new();
    let is_worth_a_search =
        |node: usize| alive.during(node..node + 1) >= (peak / LOW_SHARE).max(LOW_SHARE * STEP_CODE_BYTES);
    for start in graph.indices().filter(|&node| is_worth_a_search(node)) {
        let is_fill = graph.node(start).is_some_and(|node| node.uses().len() == 1);
        for_each_chain(graph, start, |graph, chain| {
            let mut least_ring_bytes = 0;
            let mut peak_with_rings = usize::MAX;
            for scale in SCALES.into_iter().filter(|&scale| chain.stages.len() > 1 && 2 * scale <= chain.rounds()) {
                let strips = Strips::new(graph, chain, Grain { scale, by_line: true, slack: 0 });
                let (whole_bytes, ring_bytes) = ring_bytes(graph, &strips);
                let own_peak =
                    alive.during(chain.nodes()) - whole_bytes + ring_bytes - shared_bytes(graph, chain, &strips);
                least_ring_bytes = if scale == 1 { ring_bytes } else { least_ring_bytes };
                peak_with_rings = peak_with_rings.min(own_peak);
                if own_peak + (strips.runs.len() + strips.rings.len()) * STEP_CODE_BYTES >= peak {
                    break;
                }
                let rests =
                    strips.runs.iter().filter(|run| run.is_rest).filter_map(|run| graph.compute(run.index)?.product());
                if costs.machine.time_for_memory < ALL_FOR_MEMORY && own_peak + rests.count() * REST_CODE_BYTES >= peak
                {
                    continue;
                }
                peaks.push(own_peak);
                let extra_cycles = costs.of_cutting(graph, chain, &strips).max(1.0);
                candidates.push(Candidate { chain: chain.clone(), strips, extra_cycles });
            }
            for strips in if costs.machine.allows_patches { patches(graph, chain) } else { Vec::new() } {
                let others = alive.during(chain.nodes()) - ring_bytes(graph, &strips).0;
                let own_peak = others + tile_bytes(graph, chain, &strips) - shared_bytes(graph, chain, &strips);
                if own_peak < peak.min(peak_with_rings) {
                    peaks.push(own_peak);
                    let extra_cycles = costs.of_cutting(graph, chain, &strips).max(1.0);
                    candidates.push(Candidate { chain: chain.clone(), strips, extra_cycles });
                }
            }
            !is_fill && alive.before[start] + least_ring_bytes < peak && is_worth_a_search(chain.nodes().end - 1)
        });
    }
    let cycles = |index: usize| {
        let kernel_cycles =
            |compute: &crate::ir::Compute| compute.kernel.as_ref().map(|kernel| kernel.cycles(compute, costs.machine));
        graph.node(index).map_or(0.0, |node| node.compute().and_then(kernel_cycles).unwrap_or(node.macs() as f32))
    };
    let spare_cycles = if candidates.is_empty() {
        0.0
    } else {
        costs.machine.time_for_memory * graph.indices().map(cycles).sum::<f32>()
    };
    let within = |limit: usize| {
        let may_stay = |node: usize| alive.during(node..node + 1) <= limit;
        let cover = cheapest_cover(graph.indices().end, &candidates, |number| peaks[number] <= limit, may_stay);
        cover.filter(|(_, cycles)| *cycles <= spare_cycles).map(|(chosen, _)| chosen)
    };
    let mut limits =
        Vec::from_iter(peaks.iter().copied().chain(graph.indices().map(|node| alive.during(node..node + 1))));
    limits.sort_unstable();
    let lowest = limits.get(limits.partition_point(|&limit| within(limit).is_none()));
    let chosen = lowest.and_then(|&limit| within(limit)).unwrap_or_default();
    keep_chosen(graph, candidates, &chosen, "they would not lower the peak of memory, or take too long for it")
}

/// The ways to cut a chain into patches.
fn patches(graph: &Graph, chain: &Chain) -> Vec<Strips> {
    let has_length = (2..=MOST_PATCHED_STAGES).contains(&chain.stages.len());
    let Some(rectangles) = has_length.then(|| Rectangles::of(graph, chain)).flatten() else { return Vec::new() };
    let grains = SCALES.into_iter().flat_map(|scale| PATCH_COUNTS.map(|count| (scale, count)));
    let is_paid = |_: &_| graph.builder.budget.work(chain.stages.len() * chain.rounds(), 16).is_ok();
    grains.take_while(is_paid).filter_map(|(scale, count)| rectangles.cut(scale, count)).collect()
}

/// The most that tiles take at one time. Unlike a ring, each lives only from its first writer to its last reader.
fn tile_bytes(graph: &Graph, chain: &Chain, strips: &Strips) -> usize {
    let alive_at = |node: usize| {
        let is_alive = |&(buffer, _): &(BufferId, usize)| {
            let users = graph.users(buffer);
            users.writers.first() <= Some(&node) && Some(&node) <= users.readers.last()
        };
        strips.shrunk().filter(is_alive).map(|(buffer, len)| len * element_bytes(graph, buffer)).sum()
    };
    chain.stages.iter().map(|stage| alive_at(stage.index)).max().unwrap_or(0)
}

/// The most that a chain's result can share with an input that the chain consumes.
fn shared_bytes(graph: &Graph, chain: &Chain, strips: &Strips) -> usize {
    let end = chain.nodes().end;
    let is_result = |buffer: BufferId| {
        let is_new = graph.users(buffer).all().take_while(|&user| user < end).all(|user| chain.contains(user));
        is_new && !graph.is_input(buffer) && !graph.is_mutable(buffer)
    };
    let is_consumed = |buffer: BufferId| {
        let is_temporary = graph.is_local(buffer) || graph.is_input(buffer);
        is_temporary && graph.users(buffer).readers.last() < Some(&end) && chain.flow(buffer).is_none()
    };
    let [mut results, mut inputs] = [Sweeps::new(), Sweeps::new()];
    for run in &strips.runs {
        graph.compute(run.index).into_iter().for_each(|compute| {
            compute.visit(&mut |view, usage| {
                let is_swept = !usage.indexed && view.dims.starts_with(&compute.dims) && view.strides[run.axis] > 0;
                let sweeps = match view.buffer {
                    buffer if graph.buffer(buffer).is_constant() || strips.shrinks(buffer) => return,
                    buffer if is_result(buffer) => &mut results,
                    buffer if is_consumed(buffer) => &mut inputs,
                    _ => return,
                };
                let size = view.dtype.size() as isize;
                let (bytes, advance) = match is_swept.then(|| run.reach(view, usage.writes)) {
                    Some(reach) => (reach.span.start * size..reach.span.end * size, reach.advance * size),
                    None => (0..graph.buffer(view.buffer).bytes as isize, 0),
                };
                let sweep =
                    Sweep { first: run.first, period: run.period, count: run.count, step: run.index, bytes, advance };
                sweeps.entry(view.buffer).or_default().push(sweep);
            })
        });
    }
    let pairs = results.iter().flat_map(|result| inputs.iter().map(move |input| [result, input]));
    let shared = |pair: [(&BufferId, &Vec<Sweep>); 2]| {
        let [result, input] = pair.map(|(&buffer, sweeps)| (&sweeps[..], graph.buffer(buffer).bytes));
        sharing(result, input)
    };
    pairs.filter_map(shared).map(|(_, shared_bytes)| shared_bytes).max().unwrap_or(0)
}
