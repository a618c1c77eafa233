//! 3x3 convolutions by Winograd's F(4x4, 3x3): 36 multiplications for 16 outputs, in place of 144.
//!
//! The six by six inputs of a tile and the weights are each transformed to 36 points. Each point is a matrix product
//! over the channels, and a third transform gives the tile's sums.

mod chunked;
mod float;
mod integer;
mod stored;

pub use chunked::{ChunkedWinograd, chunked_winograd};
pub use float::winograd_weight_factors;
pub use integer::WINOGRAD_SUM_LIMIT;
pub use stored::{StoredWinograd, stored_winograd};

use super::tile::{Axis, tile_start};
use crate::counting::lesser;
use crate::simd::MAX_LANES;

/// An image in tiles of 4 by 4 outputs, and the room for a batch of them at the points.
#[derive(Clone, Copy)]
pub struct Tiles {
    lines: Axis,
    rows: Axis,
    /// The groups of channels that share a lane.
    groups: usize,
    batch: usize,
}

impl Tiles {
    #[inline(always)]
    const fn count(self) -> usize {
        self.lines.len.div_ceil(4) * self.rows.len.div_ceil(4)
    }

    /// The first line and row of a tile. Tiles past the last repeat it.
    #[inline(always)]
    fn corner(self, tile: usize) -> (usize, usize) {
        let across = self.rows.len.div_ceil(4);
        let tile = lesser(tile, self.count() - 1);
        (tile_start(tile / across, 4, self.lines.len), tile_start(tile % across, 4, self.rows.len))
    }

    /// Where the activations of a corner are.
    #[inline(always)]
    const fn start(self, (line, row): (usize, usize)) -> usize {
        line * self.lines.stride + row * self.rows.stride
    }

    /// The room for a lane of each group.
    #[inline(always)]
    const fn run(self) -> usize {
        self.groups.next_multiple_of(MAX_LANES)
    }

    /// The room for one point, with so many runs for each tile. An extra line keeps points in different cache sets.
    #[inline(always)]
    const fn plane(self, runs: usize) -> usize {
        self.batch * runs * self.run() + MAX_LANES
    }
}

/// The weights of a vector of columns, as the model has them.
#[derive(Clone, Copy)]
pub struct Taps<'a, W> {
    weights: &'a [W],
    tap_stride: usize,
    group_stride: usize,
}

/// Calls `finish(sum, line, row)` for each sum of the tile at a corner.
#[inline(always)]
fn finish_tile<V: Copy>(sums: &[[V; 4]; 4], (line, row): (usize, usize), mut finish: impl FnMut(V, usize, usize)) {
    for (y, sums) in sums.iter().enumerate() {
        for (x, &sum) in sums.iter().enumerate() {
            finish(sum, line + y, row + x);
        }
    }
}

#[inline(always)]
fn column_of<V: Copy, const WIDTH: usize>(lines: &[[V; WIDTH]; 6], x: usize) -> [V; 6] {
    [lines[0][x], lines[1][x], lines[2][x], lines[3][x], lines[4][x], lines[5][x]]
}
