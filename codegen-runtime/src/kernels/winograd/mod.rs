//! 3x3 convolutions by Winograd's F(4x4, 3x3): 36 multiplications for 16 outputs, in place of 144.
//!
//! The six by six inputs of a tile and the weights are each transformed to 36 points. Each point is a matrix product
//! over the channels, and a third transform gives the tile's sums.

mod float;
mod integer;

pub use float::{Winograd, winograd};
pub use integer::{IntegerWinograd, integer_winograd};

use super::tile::{Axis, tile_start};

#[inline(always)]
const fn tile_count(lines: Axis, rows: Axis) -> usize {
    lines.len.div_ceil(4) * rows.len.div_ceil(4)
}

/// The first line and row of a tile. Tiles past the last repeat it.
#[inline(always)]
fn corner(lines: Axis, rows: Axis, tile: usize) -> (usize, usize) {
    let across = rows.len.div_ceil(4);
    let tile = tile.min(tile_count(lines, rows) - 1);
    (tile_start(tile / across, 4, lines.len), tile_start(tile % across, 4, rows.len))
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
