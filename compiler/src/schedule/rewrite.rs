//! Puts a loop over strips in the place of a chain's nodes.

use super::chain::Chain;
use super::goals::threads::has_rest_band;
use super::strips::{Run, Strips};
use crate::error::Result;
use crate::ir::{Beat, Block, BufferId, Callee, DType, Kind, Loop, Node, Purpose, Storage, View};
use crate::passes::graph::{Edit, Graph, Surroundings, edit_block};
use std::collections::{BTreeMap, HashMap};

/// Where the passes are independent, `edit_body` then gets the loop's body.
pub fn apply(graph: &mut Graph, chain: &Chain, strips: &Strips, purpose: Purpose, edit_body: Edit) -> Result<()> {
    graph.builder.budget.work(strips.runs.len(), 256)?;
    let nodes =
        BTreeMap::from_iter(chain.stages.iter().filter_map(|stage| Some((stage.index, graph.take(stage.index)?))));
    let mut dtypes = BTreeMap::new();
    for (view, _) in nodes.values().flat_map(Node::uses).filter(|(view, _)| strips.shrinks(view.buffer)) {
        dtypes.insert(view.buffer, view.dtype);
    }
    for (buffer, len) in strips.shrunk() {
        graph.builder.buffers[buffer.0].bytes = len * dtypes[&buffer].size();
    }
    let is_rest_a_pass = purpose == Purpose::Threads && has_rest_band(strips);
    let passes = strips.independent_passes().map_or(strips.passes, |whole| whole + usize::from(is_rest_a_pass));
    let head = graph.builder.new_loop(passes, purpose);
    let rewrite = Rewrite { nodes, dtypes, strips, head };
    let last = chain.nodes().end - 1;
    let body = if strips.independent_passes().is_some() {
        let (rest, whole): (Vec<&Run>, _) = strips.runs.iter().partition(|run| run.is_rest);
        let mut body = Block::from_iter(whole.into_iter().map(|run| rewrite.strip(run)));
        let own = rewrite.own_buffers();
        let used = body.iter().flat_map(Node::uses).map(|(view, _)| view.buffer);
        let around = Surroundings {
            outside: used.filter(|buffer| !own.contains(buffer)).collect(),
            inputs: None,
            head: Some(head),
        };
        let rest = with_new_buffers(graph, rest.into_iter().map(|run| rewrite.strip(run)).collect(), &own)?;
        edit_block(graph.builder, &mut body, &around, edit_body)?;
        if is_rest_a_pass {
            let when =
                |first, count, body| Kind::When { beat: Beat { of: head.id, first, period: 1, count }, body }.into();
            vec![when(0, passes - 1, body), when(passes - 1, 1, rest)]
        } else {
            graph.insert_after(last, rest);
            body
        }
    } else {
        strips.rings.keys().for_each(|buffer| graph.builder.buffers[buffer.0].storage = Storage::Ring);
        strips.tiles.keys().for_each(|buffer| graph.builder.buffers[buffer.0].make_mutable());
        rewrite.on_beats()
    };
    graph.put(last, Kind::Repeat { head, body }.into());
    Ok(())
}

struct Rewrite<'a> {
    nodes: BTreeMap<usize, Node>,
    /// Those of the buffers that shrink.
    dtypes: BTreeMap<BufferId, DType>,
    strips: &'a Strips,
    head: Loop,
}

impl Rewrite<'_> {
    fn beat(&self, run: &Run) -> Beat {
        Beat { of: self.head.id, first: run.first as usize, period: run.period, count: run.count }
    }

    /// The node for one strip of a run.
    fn strip(&self, run: &Run) -> Node {
        let beat = self.beat(run);
        let mut node = self.nodes[&run.index].clone();
        if let Some(compute) = node.compute_mut() {
            compute.rearrange(|view| {
                let (first_strip, advance) = run.first_strip(view);
                match (self.strips.rings.get(&view.buffer), self.strips.tiles.get(&view.buffer)) {
                    (Some(ring), _) => ring.view(first_strip, run, advance, beat),
                    (_, Some(tile)) => tile.view(&first_strip, beat.first),
                    _ => first_strip.moving(beat.counter(0, run.count), advance),
                }
            });
        }
        node
    }

    /// The rings, and the scratch of the kernels.
    fn own_buffers(&self) -> Vec<BufferId> {
        let scratch = self.nodes.values().filter_map(|node| node.compute()?.product()?.scratch.as_ref());
        self.strips.rings.keys().copied().chain(scratch.map(|view| view.buffer)).collect()
    }

    /// A pass first makes room in the rings, and then runs the stages whose beat it is.
    fn on_beats(&self) -> Block {
        let slides = self.strips.rings.iter().filter_map(|(&buffer, ring)| {
            let writes = |node: &&Node| node.uses().iter().any(|(view, usage)| usage.writes && view.buffer == buffer);
            let rows = View::row_major(buffer, self.dtypes[&buffer], &[ring.shift + ring.kept]);
            let slide =
                Kind::Call { function: Callee::Slide { by: ring.shift }, inputs: Vec::new(), outputs: vec![rows] };
            Some((ring.slides(self.head.id)?, self.nodes.values().find(writes)?.with_kind(slide)))
        });
        let mut body = Block::new();
        for (beat, node) in slides.chain(self.strips.runs.iter().map(|run| (self.beat(run), self.strip(run)))) {
            match body.last_mut().map(|last| &mut last.kind) {
                Some(Kind::When { beat: last_beat, body }) if *last_beat == beat => body.push(node),
                _ => body.push(Kind::When { beat, body: vec![node] }.into()),
            }
        }
        body
    }
}

/// The nodes with copies of `buffers`, which thereby stay the loop's own.
fn with_new_buffers(graph: &mut Graph, mut nodes: Block, buffers: &[BufferId]) -> Result<Block> {
    let mut copies = HashMap::new();
    for &buffer in buffers.iter().filter(|_| !nodes.is_empty()) {
        copies.insert(buffer, graph.builder.buffer(DType::U8, &[0])?.buffer);
        graph.builder.buffers[copies[&buffer].0] = graph.buffer(buffer).clone();
    }
    let mut rename = |view: &mut View| view.buffer = copies.get(&view.buffer).copied().unwrap_or(view.buffer);
    nodes.iter_mut().for_each(|node| node.visit_mut(&mut rename));
    Ok(nodes)
}
