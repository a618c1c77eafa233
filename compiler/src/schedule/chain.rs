//! A chain: nodes that can advance together, each along one of its axes, through the buffers that link them.

use crate::ir::{BufferId, Compute, DType, View};
use crate::kernels::Cuts;
use crate::passes::alias::is_order_free;
use crate::passes::graph::Graph;
use crate::passes::{Attempt, require};
use std::collections::BTreeMap;
use std::ops::Range;

/// Longer chains are slow to search, and their first nodes run far ahead of their last.
const MOST_STAGES: usize = 96;
/// The most nodes that a chain passes over to reach its next stage.
const MOST_SKIPPED: usize = 32;

#[derive(Clone)]
pub struct Chain {
    /// In the order of their nodes.
    pub stages: Vec<Stage>,
    /// For each buffer that a stage writes.
    flows: BTreeMap<BufferId, Flow>,
}

#[derive(Clone)]
pub struct Stage {
    /// Its node.
    pub index: usize,
    pub axis: usize,
    pub len: usize,
    /// Its positions in one round of the chain: the least after which all stages are in step again.
    pub pace: usize,
    pub cuts: Cuts,
    /// Whether a position is a line of an image, and not one pixel or less.
    pub is_lined: bool,
    /// The node that it joined the chain for.
    pub leader: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
struct Flow {
    dtype: DType,
    /// How far its writers advance in a round, if they run through it from start to end.
    elements: Option<usize>,
}

/// The axis among the first `rank` along which a view moves farthest.
fn outermost_axis(view: &View, rank: usize) -> Option<usize> {
    (0..rank).max_by_key(|&axis| view.strides[axis].abs()).filter(|&axis| view.strides[axis] > 0)
}

pub fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Chain {
    /// A chain of one node, along the outermost axis of what it writes.
    pub fn start(graph: &Graph, index: usize) -> Option<Self> {
        let compute = graph.compute(index)?;
        Self::along(graph, index, outermost_axis(&compute.stores[0].to.view, compute.rank())?)
    }

    /// A chain of one node, along any of its axes.
    pub fn along(graph: &Graph, index: usize, axis: usize) -> Option<Self> {
        let compute = graph.compute(index)?;
        let mut chain = Self { stages: Vec::new(), flows: BTreeMap::new() };
        chain.add(index, compute, axis, 1, None).ok()?;
        Some(chain)
    }

    /// From its first node to its last. Those in between that are no stages run before it.
    pub fn nodes(&self) -> Range<usize> {
        self.stages[0].index..self.stages[self.stages.len() - 1].index + 1
    }

    pub fn contains(&self, index: usize) -> bool {
        self.stages.binary_search_by_key(&index, |stage| stage.index).is_ok()
    }

    /// The buffers that stages write.
    pub fn written(&self) -> impl Iterator<Item = BufferId> {
        self.flows.keys().copied()
    }

    /// How many elements a round moves through a buffer that links stages.
    pub fn flow(&self, buffer: BufferId) -> Option<usize> {
        self.flows.get(&buffer)?.elements
    }

    /// Whether only stages use a buffer, so that it need not exist as a whole.
    pub fn owns(&self, graph: &Graph, buffer: BufferId) -> bool {
        let is_link = self.flow(buffer).is_some() && graph.is_local(buffer) && !graph.is_mutable(buffer);
        is_link && graph.users(buffer).all().all(|user| self.contains(user))
    }

    /// The next node that reads what a stage writes, and that buffer.
    pub fn next_reader(&self, graph: &Graph) -> Option<(usize, BufferId)> {
        let end = self.nodes().end;
        self.written().filter_map(|buffer| Some((*graph.users(buffer).readers.range(end..).next()?, buffer))).min()
    }

    /// The chain with that node, and with the other writers of what it reads, such as the borders of an image.
    pub fn grown(&self, graph: &Graph, reader: usize, buffer: BufferId) -> Attempt<Self> {
        let end = self.nodes().end;
        require(self.stages.len() < MOST_STAGES && reader - end <= MOST_SKIPPED, "the chain would be too long")?;
        let compute = graph.compute(reader).ok_or("its reader is no formula or product")?;
        let mut chain = self.clone();
        let mut links = Vec::new();
        compute.visit(&mut |view, usage| {
            links.extend((!usage.writes && self.flows.contains_key(&view.buffer)).then_some(view.buffer))
        });
        for &link in &links {
            let others = graph.users(link).writers.range(self.nodes().start..reader);
            for &writer in others {
                if !chain.contains(writer) {
                    chain.add_writer(graph, writer, link, reader)?;
                }
            }
        }
        chain.join(graph, reader, buffer)?;
        require(
            chain.stages.iter().any(|stage| stage.index == reader && stage.pace < stage.len),
            "its reader needs all of it at once",
        )?;
        let unchecked = if self.stages.len() == 1 { self.nodes().start } else { end };
        let mut uses = (unchecked..=reader).filter_map(|index| graph.node(index)).flat_map(|node| node.uses());
        require(
            !uses.any(|(view, usage)| usage.writes && graph.is_mutable(view.buffer)),
            "a tensor is overwritten on the way",
        )?;
        Ok(chain)
    }

    fn add_writer(&mut self, graph: &Graph, writer: usize, buffer: BufferId, reader: usize) -> Attempt<()> {
        let compute = graph.compute(writer).ok_or("it has a writer that is no formula or product")?;
        let mut written = compute.stores.iter().map(|store| store.to.view.buffer);
        let is_read_early = written.any(|buffer| graph.users(buffer).readers.range(..reader).next().is_some());
        require(!is_read_early, "a part of it is read before the rest is written")?;
        self.join(graph, writer, buffer)
    }

    /// Adds a node along the axis and at the pace that its view of `buffer` calls for.
    fn join(&mut self, graph: &Graph, index: usize, buffer: BufferId) -> Attempt<()> {
        let compute = graph.compute(index).ok_or("it has a user that is no formula or product")?;
        let mut uses = Vec::new();
        compute.visit(&mut |view, usage| uses.push((view, usage)));
        uses.retain(|(view, _)| self.flows.contains_key(&view.buffer));
        require(uses.iter().all(|(_, usage)| !usage.indexed), "it is read at indices")?;
        let is_read_earlier = |buffer: BufferId| graph.users(buffer).readers.range(..=index).next().is_some();
        require(
            !uses.iter().any(|(view, usage)| usage.writes && is_read_earlier(view.buffer)),
            "a part of it is read before the rest is written",
        )?;
        let view = uses
            .iter()
            .map(|(view, _)| *view)
            .find(|view| view.buffer == buffer && view.dims.starts_with(&compute.dims));
        let (view, axis) = view
            .and_then(|view| Some((view, outermost_axis(view, compute.rank())?)))
            .ok_or("a user does not run through it in order")?;
        let flow = self.flow(buffer).ok_or("it is not written in the order of its memory")?;
        let stride = view.strides[axis] as usize;
        let factor = stride / greatest_common_divisor(flow, stride);
        require(factor < self.rounds(), "a user needs all of it at once")?;
        self.slow_down(factor);
        let pace = self.flow(buffer).unwrap_or(flow) / stride;
        let keeps_step = |view: &View| {
            let elements =
                view.strides.get(axis).and_then(|&stride| usize::try_from(stride).ok()).map(|stride| stride * pace);
            self.flows[&view.buffer] == Flow { dtype: view.dtype, elements }
        };
        require(
            uses.iter().all(|(view, _)| keeps_step(view)),
            "a user runs through two tensors of the chain at different paces",
        )?;
        let leader = graph.users(buffer).writers.iter().copied().find(|&writer| self.contains(writer));
        self.add(index, compute, axis, pace, leader)
    }

    fn add(&mut self, index: usize, compute: &Compute, axis: usize, pace: usize, leader: Option<usize>) -> Attempt<()> {
        require(is_order_free(compute), "a user depends on the order of its positions")?;
        for view in compute.stores.iter().map(|store| &store.to.view) {
            let is_in_order = outermost_axis(view, compute.rank()) == Some(axis);
            let flow = Flow { dtype: view.dtype, elements: is_in_order.then(|| view.strides[axis] as usize * pace) };
            let known = self.flows.entry(view.buffer).or_insert(flow);
            known.elements = known.elements.filter(|_| *known == flow);
        }
        let cuts = compute.kernel.as_ref().map_or(Cuts::ANYWHERE, |kernel| kernel.cuts(compute, axis));
        let is_lined = compute.dims.iter().filter(|&&len| len > 1).count() > 2;
        let place = self.stages.partition_point(|stage| stage.index < index);
        self.stages.insert(place, Stage { index, axis, len: compute.dims[axis], pace, cuts, is_lined, leader });
        self.slow_down(cuts.every / greatest_common_divisor(pace, cuts.every));
        Ok(())
    }

    /// Makes a round so many times as long.
    fn slow_down(&mut self, factor: usize) {
        self.stages.iter_mut().for_each(|stage| stage.pace = stage.pace.saturating_mul(factor));
        for elements in self.flows.values_mut().filter_map(|flow| flow.elements.as_mut()) {
            *elements = elements.saturating_mul(factor);
        }
    }

    /// How many rounds its first stage takes.
    pub fn rounds(&self) -> usize {
        self.stages[0].len.div_ceil(self.stages[0].pace)
    }
}
