//! Which chains run in strips, and how finely. Each goal prices the chains that it could use, and takes the best
//! that share no node.

pub mod caches;
pub mod memory;
pub mod slices;
pub mod threads;

use super::chain::Chain;
use super::strips::{Run, Strips};
use crate::ir::{BufferId, LoopId, Note};
use crate::machine::Machine;
use crate::passes::graph::Graph;
use std::collections::HashMap;

/// To test a beat, find a step's operands and call it.
const CALL_INSTRUCTIONS: f32 = 40.0;
/// To load and store one vector, with its share of a loop.
const COPY_INSTRUCTIONS: f32 = 2.5;
/// A microcontroller loads and stores so many words at once.
const COPIED_WORDS: usize = 3;

const NOTE: &str = "no strips through";

pub struct Candidate {
    pub chain: Chain,
    pub strips: Strips,
    /// How much longer it takes than its nodes do now. A gain is negative.
    pub extra_cycles: f32,
}

/// The costs of nodes and of their strips, each worked out once.
pub struct Costs<'a> {
    pub machine: &'a Machine,
    /// By node, axis and length.
    known: HashMap<(usize, usize, usize), f32>,
}

impl<'a> Costs<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, known: HashMap::new() }
    }

    /// For `len` positions of a node along `axis`.
    fn of_part(&mut self, graph: &Graph, index: usize, axis: usize, len: usize) -> f32 {
        let call = self.of_call();
        let cycles = || {
            let part = graph.compute(index)?.slice(axis, 0, len);
            graph.builder.budget.work(1, 4096).ok()?;
            Some(part.kernel.as_ref()?.cycles(&part, self.machine) + call)
        };
        *self.known.entry((index, axis, len)).or_insert_with(|| cycles().unwrap_or(0.0))
    }

    /// For one strip of a run. A patch takes its share of the whole width's arithmetic.
    fn of_strip(&mut self, graph: &Graph, run: &Run) -> f32 {
        let whole_width = self.of_part(graph, run.index, run.axis, run.len);
        let Some(across) = run.across else { return whole_width };
        self.of_call() + (whole_width - self.of_call()) * across.len as f32 / across.width as f32
    }

    fn of_call(&self) -> f32 {
        CALL_INSTRUCTIONS / self.machine.sets[0].instructions_per_cycle
    }

    fn of_chain(&mut self, graph: &Graph, chain: &Chain) -> f32 {
        chain.stages.iter().map(|stage| self.of_part(graph, stage.index, stage.axis, stage.len)).sum()
    }

    /// Those of the whole strips, and those of the shorter last ones.
    fn of_strips(&mut self, graph: &Graph, strips: &Strips) -> (f32, f32) {
        let mut whole = 0.0;
        let mut rest = 0.0;
        for run in &strips.runs {
            *if run.is_rest { &mut rest } else { &mut whole } += run.count as f32 * self.of_strip(graph, run);
        }
        for (&buffer, ring) in &strips.rings {
            let slides = ring.slides(LoopId(0)).map_or(0, |beat| beat.count);
            let words = if self.machine.is_microcontroller() { COPIED_WORDS } else { self.machine.lanes() };
            let vectors = (slides * ring.kept * element_bytes(graph, buffer)).div_ceil(size_of::<i32>() * words);
            whole += (vectors as f32 * COPY_INSTRUCTIONS + slides as f32 * CALL_INSTRUCTIONS)
                / self.machine.sets[0].loads_per_cycle;
        }
        (whole, rest)
    }

    /// What cutting a chain adds to its arithmetic.
    fn of_cutting(&mut self, graph: &Graph, chain: &Chain, strips: &Strips) -> f32 {
        let (whole, rest) = self.of_strips(graph, strips);
        whole + rest - self.of_chain(graph, chain)
    }
}

fn element_bytes(graph: &Graph, buffer: BufferId) -> usize {
    let stores = graph
        .users(buffer)
        .writers
        .iter()
        .filter_map(|&writer| graph.compute(writer))
        .flat_map(|compute| &compute.stores);
    stores.map(|store| &store.to.view).find(|view| view.buffer == buffer).map_or(1, |view| view.dtype.size())
}

/// The bytes of a chain's own buffers as wholes, and once they have shrunk.
fn ring_bytes(graph: &Graph, strips: &Strips) -> (usize, usize) {
    let whole = strips.shrunk().map(|(buffer, _)| graph.buffer(buffer).bytes).sum();
    (whole, strips.shrunk().map(|(buffer, len)| len * element_bytes(graph, buffer)).sum())
}

/// The bytes of the constants and other operands that every strip reads anew, with the number of strips that do.
fn reread_operands(graph: &Graph, strips: &Strips) -> Vec<(usize, usize)> {
    let mut operands = Vec::new();
    for run in &strips.runs {
        for (view, usage) in graph.node(run.index).into_iter().flat_map(|node| node.uses()) {
            if !usage.writes && view.strides.get(run.axis).is_none_or(|&stride| stride == 0) {
                let elements = view.span().len().min(view.distinct().len());
                operands.push((elements * view.dtype.size(), run.count - usize::from(!run.is_rest)));
            }
        }
    }
    operands
}

/// Shows `visit` each chain from `start`, shortest first, for as long as it asks for more. Where one cannot grow, the
/// node that it stops at gets a note.
fn for_each_chain(graph: &mut Graph, start: usize, mut visit: impl FnMut(&Graph, &Chain) -> bool) {
    let Some(mut chain) = Chain::start(graph, start) else { return };
    while visit(graph, &chain) && graph.builder.budget.work(chain.stages.len(), 512).is_ok() {
        let Some((reader, buffer)) = chain.next_reader(graph) else { return };
        match chain.grown(graph, reader, buffer) {
            Ok(longer) => chain = longer,
            Err(why) => return graph.note(reader, Note { what: NOTE, buffer, why }),
        }
    }
}

/// Notes on the first node of each candidate that is left out why that is.
fn keep_chosen(graph: &mut Graph, candidates: Vec<Candidate>, chosen: &[usize], why: &'static str) -> Vec<Candidate> {
    let mut is_taken = vec![false; graph.indices().end];
    chosen.iter().for_each(|&number| is_taken[candidates[number].chain.nodes()].fill(true));
    let mut kept = Vec::new();
    for (number, candidate) in candidates.into_iter().enumerate() {
        let first = candidate.chain.nodes().start;
        if chosen.contains(&number) {
            kept.push(candidate);
        } else if let Some(compute) = graph.compute(first).filter(|_| !is_taken[first]) {
            graph.note(first, Note { what: NOTE, buffer: compute.stores[0].to.view.buffer, why });
        }
    }
    kept
}

/// The numbers of those `allowed` candidates that share no node and add the fewest cycles, and those cycles. They must
/// take in every node that may not stay as it is. Candidates come in the order of their first nodes.
fn cheapest_cover(
    nodes: usize,
    candidates: &[Candidate],
    is_allowed: impl Fn(usize) -> bool,
    may_stay: impl Fn(usize) -> bool,
) -> Option<(Vec<usize>, f32)> {
    // For the nodes from each on: the least cycles, and the candidate to start with.
    let mut best = vec![(0.0, None); nodes + 1];
    let mut pending = candidates.iter().enumerate().rev().peekable();
    for node in (0..nodes).rev() {
        best[node] = (if may_stay(node) { best[node + 1].0 } else { f32::INFINITY }, None);
        while let Some((number, candidate)) = pending.next_if(|(_, candidate)| candidate.chain.nodes().start == node) {
            let cycles = candidate.extra_cycles + best[candidate.chain.nodes().end].0;
            if cycles < best[node].0 && is_allowed(number) {
                best[node] = (cycles, Some(number));
            }
        }
    }
    let mut chosen = Vec::new();
    let mut node = 0;
    while node < nodes {
        chosen.extend(best[node].1);
        node = best[node].1.map_or(node + 1, |number| candidates[number].chain.nodes().end);
    }
    best[0].0.is_finite().then_some((chosen, best[0].0))
}

/// The candidates that gain most together.
fn most_gainful(graph: &mut Graph, candidates: Vec<Candidate>) -> Vec<Candidate> {
    if candidates.is_empty() {
        return candidates;
    }
    let (chosen, _) = cheapest_cover(graph.indices().end, &candidates, |_| true, |_| true).unwrap_or_default();
    keep_chosen(graph, candidates, &chosen, "they would cost more time than they save")
}
