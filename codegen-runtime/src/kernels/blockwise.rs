//! Products of `i8` activations and weights of 4 or 2 bits, which have a scale for each block of terms.

use super::tile::{Axis, Tiling, lanes_at, tile_start};
use crate::counting::counted;
use crate::memory::{bytes, part, part_mut};
use crate::simd::Simd;

/// `sum[line][row][column] = Σ scale[column, block] * Σ activations[line, row, block, k] * weights[column, block, k]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blockwise {
    pub lines: Axis,
    pub rows: Axis,
    pub columns: usize,
    pub weights: Blocks,
}

/// Where such weights lie. They come in panels of columns, each with the terms of all blocks and then their `f16` scales.
///
/// A word of four bytes holds `packing` groups of four terms of one column, the first group in the lowest bits of each
/// byte. A weight is stored plus [`Blocks::zero`], so that it is never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    /// The blocks of each column.
    pub count: usize,
    /// How many weights share a byte: 2 or 4.
    pub packing: usize,
}

impl Blocks {
    pub const TERMS: usize = 32;
    pub const PANEL: usize = 16;

    #[inline(always)]
    pub const fn bits(self) -> usize {
        8 / self.packing
    }

    #[inline(always)]
    pub const fn zero(self) -> i32 {
        1 << (self.bits() - 1)
    }

    /// Those of one column in one block.
    #[inline(always)]
    pub const fn words(self) -> usize {
        Self::TERMS / 4 / self.packing
    }

    #[inline(always)]
    pub const fn panel_bytes(self) -> usize {
        (self.count * Self::PANEL * (4 * self.words() + 2)).next_multiple_of(CACHE_LINE_BYTES)
    }

    /// Where a word lies, counted over all blocks.
    #[inline(always)]
    pub const fn word_at(self, column: usize, word: usize) -> usize {
        column / Self::PANEL * self.panel_bytes() + (word * Self::PANEL + column % Self::PANEL) * 4
    }

    #[inline(always)]
    pub const fn scale_at(self, column: usize, block: usize) -> usize {
        let scales = self.word_at(column - column % Self::PANEL, self.count * self.words());
        scales + (block * Self::PANEL + column % Self::PANEL) * 2
    }
}

const CACHE_LINE_BYTES: usize = 64;
const MOST_SUMS: usize = 12;
/// The weights are fetched at least this far ahead.
const LEAD_BYTES: usize = 8192;

/// Calls `finish(sum, line, row, column, lanes)` for each vector of the result, for some positions twice.
/// `excesses` has room for a number for each block of each row.
#[inline(always)]
pub fn blockwise<S: Simd, T: Tiling<S>>(
    simd: S,
    shape: Blockwise,
    activations: &[i8],
    weights: &[u8],
    excesses: &mut [i32],
    mut finish: impl FnMut(S::F, usize, usize, usize, usize),
) {
    let blocks = shape.weights;
    find_excesses(&shape, activations, excesses);
    let width = T::VECTORS * S::LANES;
    let tiles = shape.rows.len.div_ceil(T::ROWS);
    let tile_bytes = width * blocks.panel_bytes() / Blocks::PANEL;
    let pace = tile_bytes.div_ceil(shape.lines.len * tiles * blocks.count);
    for column_tile in counted(0..shape.columns.div_ceil(width)) {
        let column = tile_start(column_tile, width, shape.columns.next_multiple_of(Blocks::PANEL));
        let own = part(
            weights,
            column / Blocks::PANEL * blocks.panel_bytes(),
            width.div_ceil(Blocks::PANEL) * blocks.panel_bytes(),
        );
        let first_lane = if width < Blocks::PANEL { column % Blocks::PANEL } else { 0 };
        let mut ahead = column_tile * tile_bytes + tile_bytes.max(LEAD_BYTES);
        for line in counted(0..shape.lines.len) {
            for tile in counted(0..tiles) {
                let row = tile_start(tile, T::ROWS, shape.rows.len);
                let len = (T::ROWS - 1) * shape.rows.stride + blocks.count * Blocks::TERMS;
                let operands = Operands {
                    activations: part(activations, line * shape.lines.stride + row * shape.rows.stride, len),
                    excesses: part(excesses, (line * shape.rows.len + row) * blocks.count, T::ROWS * blocks.count),
                    weights: own,
                    first_lane,
                };
                let mut sums = [simd.float(0.0); MOST_SUMS];
                for block in counted(0..blocks.count) {
                    for line in counted(0..pace.div_ceil(CACHE_LINE_BYTES)) {
                        simd.prefetch(weights, ahead + line * CACHE_LINE_BYTES);
                    }
                    ahead += pace;
                    framed!(simd, add_block::<S, T>(simd, &shape, &operands, block, &mut sums));
                }
                for (slot, &sum) in part(&sums, 0, T::ROWS * T::VECTORS).iter().enumerate() {
                    let column = column + slot % T::VECTORS * S::LANES;
                    if shape.columns.is_multiple_of(Blocks::PANEL) || column < shape.columns {
                        finish(sum, line, row + slot / T::VECTORS, column, lanes_at::<S>(column, shape.columns));
                    }
                }
            }
        }
    }
}

/// What the sums of each block of each row gain because the weights are stored plus their zero.
#[inline(always)]
fn find_excesses(shape: &Blockwise, activations: &[i8], excesses: &mut [i32]) {
    let Blockwise { lines, rows, weights, .. } = *shape;
    for position in counted(0..lines.len * rows.len) {
        let start = position / rows.len * lines.stride + position % rows.len * rows.stride;
        let (blocks, _) = part(activations, start, weights.count * Blocks::TERMS).as_chunks::<{ Blocks::TERMS }>();
        for (excess, block) in part_mut(excesses, position * weights.count, weights.count).iter_mut().zip(blocks) {
            *excess = weights.zero() * block.iter().map(|&term| i32::from(term)).sum::<i32>();
        }
    }
}

/// Those of one tile.
struct Operands<'a> {
    activations: &'a [i8],
    excesses: &'a [i32],
    /// From the start of a panel, and the tile's first column there.
    weights: &'a [u8],
    first_lane: usize,
}

#[inline(always)]
fn add_block<S: Simd, T: Tiling<S>>(
    simd: S,
    shape: &Blockwise,
    of: &Operands,
    block: usize,
    sums: &mut [S::F; MOST_SUMS],
) {
    let blocks = shape.weights;
    let mask = simd.int(0x0101_0101 * ((1 << blocks.bits()) - 1));
    let mut partials = [simd.int(0); MOST_SUMS];
    for word in counted(block * blocks.words()..(block + 1) * blocks.words()) {
        for group in counted(0..blocks.packing) {
            let mut columns = [mask; 4];
            unroll!(vector < T::VECTORS, {
                let at = blocks.word_at(vector * S::LANES, word) + 4 * of.first_lane;
                let packed = simd.load_bytes(part(of.weights, at, 4 * S::LANES));
                columns[vector] = simd.and(simd.shift_right(packed, simd.int((group * blocks.bits()) as i32)), mask);
            }, 0 1 2 3);
            unroll!(slot < T::ROWS * T::VECTORS, {
                let at = slot / T::VECTORS * shape.rows.stride + 4 * (word * blocks.packing + group);
                let quad = simd.int(bytes::first_lane(part(of.activations, at, 4)));
                partials[slot] = simd.dot_nibbles(partials[slot], columns[slot % T::VECTORS], quad);
            }, 0 1 2 3 4 5 6 7 8 9 10 11);
        }
    }
    unroll!(slot < T::ROWS * T::VECTORS, {
        let at = blocks.scale_at(slot % T::VECTORS * S::LANES, block) + 2 * of.first_lane;
        let scales = simd.widen_f16(simd.load_bytes(part(of.weights, at, 2 * S::LANES)));
        let excess = simd.int(part(of.excesses, slot / T::VECTORS * blocks.count + block, 1)[0]);
        let sum = simd.sub_i32(simd.finish_nibbles(partials[slot]), excess);
        sums[slot] = simd.mul_add(simd.to_float(sum), scales, sums[slot]);
    }, 0 1 2 3 4 5 6 7 8 9 10 11);
}
