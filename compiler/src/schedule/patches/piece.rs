//! A node as a rectangle of positions, which reads and writes rectangles of its chain's buffers.

use super::{ACROSS, DOWN, hull};
use crate::ir::{BufferId, Compute, View};
use crate::kernels::Cuts;
use crate::passes::graph::Graph;
use crate::schedule::chain::Stage;
use crate::schedule::strips::{Across, Run};
use std::collections::BTreeMap;
use std::ops::Range;

/// A stage, or one line of a formula that has merged all its axes.
pub struct Piece {
    pub stage: Stage,
    /// Its first position along the stage's axis, and the positions of that axis in a line.
    start: usize,
    pub in_a_line: usize,
    pub sides: [Side; 2],
}

/// A piece in one direction. Without an axis it has a single position.
pub struct Side {
    pub axis: Option<usize>,
    pub len: usize,
    cuts: Cuts,
    pub footprints: Vec<Footprint>,
}

/// What a view reaches in one direction.
pub struct Footprint {
    pub buffer: BufferId,
    pub writes: bool,
    /// That of the first position, and how far each further one moves.
    pub first: Range<usize>,
    step: usize,
}

impl Piece {
    pub fn new(graph: &Graph, lines: &BTreeMap<BufferId, usize>, stage: &Stage, part: Range<usize>) -> Option<Self> {
        part.start.is_multiple_of(stage.cuts.every).then_some(())?;
        let compute = graph.compute(stage.index)?;
        let in_a_line = positions_in_a_line(compute, stage, lines);
        let own = |view: &View| {
            let part = view.slice(stage.axis, part.start, part.len());
            if in_a_line > 1 { unmerged(&part, stage.axis, in_a_line) } else { part }
        };
        let to = own(&compute.stores[0].to.view);
        let outermost = if in_a_line > 1 { stage.axis - 1 } else { stage.axis };
        let is_one_line = lines.get(&to.buffer).is_some_and(|&line| to.strides[outermost] < line as isize);
        let down = (!is_one_line).then_some(outermost);
        let across = to.order().into_iter().find(|&axis| Some(axis) != down && to.strides[axis] > 0);
        [down, across].contains(&Some(stage.axis)).then_some(())?;
        let mut sides = [down, across].map(|axis| Side {
            axis,
            len: axis.map_or(1, |axis| to.dims[axis]),
            cuts: axis.zip(compute.kernel.as_ref()).map_or(Cuts::ANYWHERE, |(axis, kernel)| kernel.cuts(compute, axis)),
            footprints: Vec::new(),
        });
        for (view, usage) in graph.node(stage.index)?.uses() {
            let Some(&line) = lines.get(&view.buffer) else { continue };
            let view = own(view);
            view.strides.iter().all(|&stride| stride >= 0).then_some(())?;
            for (direction, side) in sides.iter_mut().enumerate() {
                let digit = |distance: isize| [distance as usize / line, distance as usize % line][direction];
                let step = side.axis.map_or(0, |axis| digit(view.strides[axis]));
                let distance: usize = view.axes().map(|(len, stride)| len.saturating_sub(1) * digit(stride)).sum();
                let end = digit(view.offset) + distance + 1;
                // A view that runs from one line on into the next is no rectangle.
                (direction == DOWN || end <= line).then_some(())?;
                let first = digit(view.offset)..end - (side.len - 1) * step;
                side.footprints.push(Footprint { buffer: view.buffer, writes: usage.writes, first, step });
            }
        }
        Some(Self { stage: stage.clone(), start: part.start, in_a_line, sides })
    }

    /// Its one strip in a pass.
    pub fn run(&self, down: &Range<usize>, across: &Range<usize>, pass: usize, period: usize, scale: usize) -> Run {
        let Side { axis, len: width, .. } = self.sides[ACROSS];
        let (along, across) = match self.sides[DOWN].axis {
            Some(_) => (down, axis.map(|axis| Across { axis, width, start: across.start, len: across.len() })),
            None => (across, None),
        };
        Run {
            index: self.stage.index,
            axis: self.stage.axis,
            start: self.start + along.start * self.in_a_line,
            len: along.len() * self.in_a_line,
            every: self.stage.pace * scale,
            across,
            count: 1,
            first: pass as isize,
            period,
            is_rest: false,
        }
    }
}

impl Side {
    pub fn positions_that_write(&self, needed: &BTreeMap<BufferId, Range<usize>>) -> Option<Range<usize>> {
        let positions = |footprint: &Footprint| {
            let (need, first) = (needed.get(&footprint.buffer)?, &footprint.first);
            let step = footprint.step.max(1);
            let start = (need.start + 1).saturating_sub(first.end).div_ceil(step);
            let end = need.end.saturating_sub(first.start).div_ceil(step).min(self.len);
            match footprint.step {
                0 => (start == 0 && end > 0).then_some(0..self.len),
                _ => (start < end).then_some(start..end),
            }
        };
        self.footprints.iter().filter(|footprint| footprint.writes).filter_map(positions).reduce(hull)
    }

    /// The least part around `positions` that the kernel can run.
    pub fn between_cuts(&self, positions: Range<usize>) -> Range<usize> {
        let end = positions.end.next_multiple_of(self.cuts.every).min(self.len);
        (positions.start - positions.start % self.cuts.every).min(end.saturating_sub(self.cuts.shortest))..end
    }
}

impl Footprint {
    pub fn of(&self, positions: &Range<usize>) -> Range<usize> {
        self.first.start + positions.start * self.step..self.first.end + (positions.end - 1) * self.step
    }
}

/// One, unless the stage is a product that runs through the pixels of all lines on one axis.
pub fn positions_in_a_line(compute: &Compute, stage: &Stage, lines: &BTreeMap<BufferId, usize>) -> usize {
    let pixels = |activations: &View| {
        let is_merged = stage.axis + 2 == compute.rank() && compute.dims[..stage.axis].ends_with(&[1]);
        let pixels = lines.get(&activations.buffer)?.checked_div(activations.strides[stage.axis].unsigned_abs())?;
        let is_even = stage.len.is_multiple_of(pixels) && stage.pace.is_multiple_of(pixels);
        (is_merged && is_even && stage.cuts.every == 1).then_some(pixels)
    };
    compute.product().and_then(|product| pixels(&product.activations)).unwrap_or(1)
}

/// A view of such a product, with the lines back on the axis before `axis`, where its kernel takes them too.
pub fn unmerged(view: &View, axis: usize, width: usize) -> View {
    view.split_axis(axis, width).index(axis - 1, 0)
}
