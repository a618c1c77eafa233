//! Strips that are cut across the width of an image too. A patch keeps nothing for the next, so it computes again the
//! lines and columns that it shares with its neighbours.
//!
//! Each pass takes one patch through the chain, a row of patches after another. What a stage must do in a patch follows
//! from what its readers need, and is worked out apart for the two directions.

mod piece;
mod tile;

pub use piece::unmerged;
pub use tile::Tile;

use super::chain::Chain;
use super::strips::{Run, Strips};
use crate::ir::BufferId;
use crate::passes::graph::Graph;
use piece::{Footprint, Piece, positions_in_a_line};
use std::collections::BTreeMap;
use std::ops::Range;

/// The directions, as indices. Down counts the lines of a buffer, and across the elements of a line.
const DOWN: usize = 0;
const ACROSS: usize = 1;

/// A chain that can be cut in both directions.
pub struct Rectangles<'a> {
    chain: &'a Chain,
    /// The elements of a line, for each buffer between its stages.
    lines: BTreeMap<BufferId, usize>,
    /// In the order of their nodes. The last writes the result.
    pieces: Vec<Piece>,
}

/// One patch in one direction: the positions of each piece, and all that they reach of each buffer.
struct Extent {
    positions: Vec<Option<Range<usize>>>,
    reached: BTreeMap<BufferId, Range<usize>>,
}

impl<'a> Rectangles<'a> {
    /// For a chain of which only the last stage's results are needed outside.
    pub fn of(graph: &Graph, chain: &'a Chain) -> Option<Self> {
        let (last, earlier) = chain.stages.split_last()?;
        let mut lines = BTreeMap::new();
        for stage in earlier {
            let compute = graph.compute(stage.index)?;
            let in_a_line = positions_in_a_line(compute, stage, &lines);
            for view in compute.stores.iter().map(|store| &store.to.view) {
                chain.owns(graph, view.buffer).then_some(())?;
                let line = lines.entry(view.buffer).or_insert(1);
                *line = (view.strides[stage.axis].unsigned_abs() * in_a_line).max(*line);
            }
        }
        let mut pieces = Vec::new();
        for stage in earlier {
            let compute = graph.compute(stage.index)?;
            let to = &compute.stores[0].to.view;
            let line = lines[&to.buffer];
            let is_flat = compute.rank() == 1 && to.strides[0] == 1 && line > 1;
            let len = if is_flat { line } else { stage.len };
            for start in (0..stage.len).step_by(len) {
                pieces.push(Piece::new(graph, &lines, stage, start..stage.len.min(start + len))?);
            }
        }
        pieces.push(Piece::new(graph, &lines, last, 0..last.len)?);
        Some(Self { chain, lines, pieces })
    }

    /// Rows of `scale` rounds, with `count` patches in each.
    pub fn cut(&self, scale: usize, count: usize) -> Option<Strips> {
        let last = self.pieces.last()?;
        let [height, width] = last.sides.each_ref().map(|side| side.len);
        let row_len = last.stage.pace / last.in_a_line * scale;
        (count <= width && row_len < height).then_some(())?;
        let rows = (0..height).step_by(row_len).map(|start| self.extent(DOWN, start..height.min(start + row_len)));
        let columns = (0..count).map(|patch| self.extent(ACROSS, width * patch / count..width * (patch + 1) / count));
        let (rows, columns) = (Vec::from_iter(rows), Vec::from_iter(columns));
        let tile = |(&buffer, &line): (&BufferId, &usize)| {
            let descent = self.chain.flow(buffer)? * scale / line;
            Some((buffer, Tile::new(buffer, line, descent, &rows, &columns)?))
        };
        let tiles = self.lines.iter().map(tile).collect::<Option<BTreeMap<_, _>>>()?;
        // A window as wide as its tile would be one run of memory, which its packed weights do not match.
        let fills_tile = |footprint: &Footprint| footprint.first.len() == tiles[&footprint.buffer].width();
        let mut footprints = self.pieces.iter().flat_map(|piece| &piece.sides[ACROSS].footprints);
        (!footprints.any(fills_tile)).then_some(())?;
        let mut runs = Vec::new();
        for (number, piece) in self.pieces.iter().enumerate() {
            for (patch, column) in columns.iter().enumerate() {
                let Some(across) = &column.positions[number] else { continue };
                let strips = rows.iter().enumerate().filter_map(|(row, extent)| {
                    Some(piece.run(extent.positions[number].as_ref()?, across, row * count + patch, count, scale))
                });
                let strips = Vec::from_iter(strips);
                let alike = strips.chunk_by(|run, next| piece.sides[DOWN].axis.is_some() && run.is_followed_by(next));
                runs.extend(alike.map(|alike| Run { count: alike.len(), ..alike[0] }));
            }
        }
        Some(Strips { runs, passes: rows.len() * count, rings: BTreeMap::new(), tiles })
    }

    /// What it takes to compute those positions of the `result`, from the last piece back.
    fn extent(&self, direction: usize, result: Range<usize>) -> Extent {
        let mut extent = Extent { positions: vec![None; self.pieces.len()], reached: BTreeMap::new() };
        let mut needed = BTreeMap::new();
        let mut result = Some(result);
        for (number, piece) in self.pieces.iter().enumerate().rev() {
            let side = &piece.sides[direction];
            let Some(positions) = result.take().or_else(|| side.positions_that_write(&needed)) else { continue };
            let positions = side.between_cuts(positions);
            for footprint in &side.footprints {
                include(&mut extent.reached, footprint.buffer, footprint.of(&positions));
                if !footprint.writes {
                    include(&mut needed, footprint.buffer, footprint.of(&positions));
                }
            }
            extent.positions[number] = Some(positions);
        }
        extent
    }
}

fn hull(a: Range<usize>, b: Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

fn include(ranges: &mut BTreeMap<BufferId, Range<usize>>, buffer: BufferId, range: Range<usize>) {
    ranges.entry(buffer).and_modify(|known| *known = hull(known.clone(), range.clone())).or_insert(range);
}
