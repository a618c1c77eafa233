//! A buffer between stages shrinks to the rectangle that one patch needs.

use super::{ACROSS, DOWN, Extent};
use crate::ir::{BufferId, View};
use std::ops::Range;

pub struct Tile {
    /// The elements of a whole line.
    line: usize,
    /// Its own lines, and the elements of each.
    sides: [usize; 2],
    /// Its first line in the first row of patches, and how far it moves with each row.
    top: isize,
    descent: usize,
    /// Its first element in a line, for each patch of a row.
    lefts: Vec<usize>,
}

impl Tile {
    pub(super) fn new(
        buffer: BufferId,
        line: usize,
        descent: usize,
        rows: &[Extent],
        columns: &[Extent],
    ) -> Option<Self> {
        let in_first_row = |(row, extent): (usize, &Extent)| {
            let lines = extent.reached.get(&buffer)?;
            Some([lines.start, lines.end].map(|edge| edge as isize - (row * descent) as isize))
        };
        let edges = || rows.iter().enumerate().filter_map(in_first_row).flatten();
        let (top, bottom) = (edges().min()?, edges().max()?);
        let spans = Vec::from_iter(columns.iter().map(|extent| extent.reached.get(&buffer).cloned().unwrap_or(0..0)));
        let sides = [(bottom - top) as usize, spans.iter().map(Range::len).max()?];
        Some(Self { line, sides, top, descent, lefts: spans.iter().map(|span| span.start).collect() })
    }

    /// In elements.
    pub fn len(&self) -> usize {
        self.sides[DOWN] * self.sides[ACROSS]
    }

    pub fn width(&self) -> usize {
        self.sides[ACROSS]
    }

    /// Where a view of the whole buffer lies in the tile, in a pass.
    pub fn view(&self, view: &View, pass: usize) -> View {
        let [line, own_line] = [self.line, self.sides[ACROSS]].map(|len| len as isize);
        let narrowed = |distance: isize| distance / line * own_line + distance % line;
        let top = self.top + (pass / self.lefts.len() * self.descent) as isize;
        let corner = top * own_line + self.lefts[pass % self.lefts.len()] as isize;
        let axes = view.axes().map(|(len, stride)| (len, narrowed(stride)));
        View { offset: narrowed(view.offset) - corner, ..view.with_axes(axes) }
    }
}
