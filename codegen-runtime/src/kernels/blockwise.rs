//! Products of `u8` activations and 4-bit weights, which have a scale for each block of terms.

use super::tile::{Axis, Tiling, lanes_at, tile_start};
use crate::memory::part;
use crate::simd::Simd;
use bytemuck::pod_read_unaligned;

/// `sum[line][row][column] = Σ scale[column, block] * Σ activations[line, row, block, k] * weights[column, block, k]`.
///
/// The weights come in panels of columns. A panel has the terms of all blocks, and then their `f16` scales. Eight terms of a
/// column take four bytes: the first four are their low halves, and each is stored plus 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blockwise {
    pub lines: Axis,
    pub rows: Axis,
    pub columns: usize,
    pub blocks: usize,
}

impl Blockwise {
    pub const BLOCK: usize = 32;
    pub const PANEL: usize = 16;
    const CACHE_LINE_BYTES: usize = 64;

    #[inline(always)]
    pub const fn panel_bytes(self) -> usize {
        (self.blocks * Self::PANEL * (Self::BLOCK / 2 + 2)).next_multiple_of(Self::CACHE_LINE_BYTES)
    }

    /// Where the terms from `8 * octet` on lie.
    #[inline(always)]
    pub const fn terms_at(self, column: usize, octet: usize) -> usize {
        column / Self::PANEL * self.panel_bytes() + (octet * Self::PANEL + column % Self::PANEL) * 4
    }

    #[inline(always)]
    pub const fn scale_at(self, column: usize, block: usize) -> usize {
        let scales = column / Self::PANEL * self.panel_bytes() + self.blocks * Self::PANEL * Self::BLOCK / 2;
        scales + (block * Self::PANEL + column % Self::PANEL) * 2
    }
}

const MOST_SUMS: usize = 12;

/// Calls `finish(sum, line, row, column, lanes)` for each vector of the result, for some positions twice.
#[inline(always)]
pub fn blockwise<S: Simd, T: Tiling<S>>(
    simd: S,
    shape: Blockwise,
    activations: &[u8],
    weights: &[u8],
    mut finish: impl FnMut(S::F, usize, usize, usize, usize),
) {
    let width = T::VECTORS * S::LANES;
    for column_tile in 0..shape.columns.div_ceil(width) {
        let column = tile_start(column_tile, width, shape.columns.next_multiple_of(Blockwise::PANEL));
        for line in 0..shape.lines.len {
            for tile in 0..shape.rows.len.div_ceil(T::ROWS) {
                let row = tile_start(tile, T::ROWS, shape.rows.len);
                let len = (T::ROWS - 1) * shape.rows.stride + shape.blocks * Blockwise::BLOCK;
                let activations = part(activations, line * shape.lines.stride + row * shape.rows.stride, len);
                let mut sums = [simd.float(0.0); MOST_SUMS];
                for block in 0..shape.blocks {
                    framed!(simd, add_block::<S, T>(simd, &shape, activations, weights, column, block, &mut sums));
                }
                for (slot, &sum) in part(&sums, 0, T::ROWS * T::VECTORS).iter().enumerate() {
                    let column = column + slot % T::VECTORS * S::LANES;
                    if shape.columns.is_multiple_of(Blockwise::PANEL) || column < shape.columns {
                        finish(sum, line, row + slot / T::VECTORS, column, lanes_at::<S>(column, shape.columns));
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_block<S: Simd, T: Tiling<S>>(
    simd: S,
    shape: &Blockwise,
    activations: &[u8],
    weights: &[u8],
    column: usize,
    block: usize,
    sums: &mut [S::F; MOST_SUMS],
) {
    const OCTETS: usize = Blockwise::BLOCK / 8;
    let mut partials = [simd.int(0); MOST_SUMS];
    for octet in block * OCTETS..(block + 1) * OCTETS {
        unroll!(half < 2, {
            let mut columns = [simd.int(0); 4];
            unroll!(vector < T::VECTORS, {
                let at = shape.terms_at(column + vector * S::LANES, octet);
                columns[vector] = signed_nibbles(simd, simd.load_bytes(part(weights, at, 4 * S::LANES)), half);
            }, 0 1 2 3);
            unroll!(slot < T::ROWS * T::VECTORS, {
                let at = slot / T::VECTORS * shape.rows.stride + 8 * octet + 4 * half;
                let quad = simd.int(pod_read_unaligned(part(activations, at, 4)));
                partials[slot] = simd.dot_nibbles(partials[slot], quad, columns[slot % T::VECTORS]);
            }, 0 1 2 3 4 5 6 7 8 9 10 11);
        }, 0 1);
    }
    unroll!(slot < T::ROWS * T::VECTORS, {
        let at = shape.scale_at(column + slot % T::VECTORS * S::LANES, block);
        let scales = simd.widen_f16(simd.load_bytes(part(weights, at, 2 * S::LANES)));
        sums[slot] = simd.mul_add(simd.to_float(simd.finish_nibbles(partials[slot])), scales, sums[slot]);
    }, 0 1 2 3 4 5 6 7 8 9 10 11);
}

/// The low (`half` 0) or the high four bits of each byte, less 8.
#[inline(always)]
fn signed_nibbles<S: Simd>(simd: S, packed: S::I, half: usize) -> S::I {
    let shifted = if half == 0 { packed } else { simd.shift_right(packed, simd.int(4)) };
    // Adding 120 and taking away 128 carries nothing from one byte into the next.
    simd.offset_binary(simd.add_i32(simd.and(shifted, simd.int(0x0f0f_0f0f)), simd.int(0x7878_7878)))
}
