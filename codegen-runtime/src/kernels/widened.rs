//! 8-bit matrix products for instruction sets that multiply pairs of 16 bits, and not bytes.
//!
//! The activations of a tile's rows are widened once, and then meet all the columns.

use super::Dot;
use super::matmul::{Matmul, Panels, matmul, place};
use super::tile::{Tiling, lanes_at, tile_start};
use crate::counting::{counted, lesser};
use crate::element::{Access, Element};
use crate::memory::{bytes, part, part_mut};
use crate::simd::{MAX_LANES, Simd};

/// The terms in a lane of packed weights.
const GROUP: usize = 4;

/// The tile. With two vectors of weights, one of activations and a product, its sums fill sixteen registers.
pub struct Widened;

impl Widened {
    pub const ROWS: usize = 6;
    pub const VECTORS: usize = 2;

    /// The pairs that one row has room for: of its even terms, and again of its odd ones. A last vector may run over.
    #[inline(always)]
    const fn plane(passes: usize) -> usize {
        passes + MAX_LANES
    }

    /// For sums of `passes` groups.
    #[inline(always)]
    pub const fn scratch_len(passes: usize) -> usize {
        Self::ROWS * 2 * Self::plane(passes)
    }
}

const ROWS: usize = Widened::ROWS;
const VECTORS: usize = Widened::VECTORS;

/// As [`matmul`], which it leaves the work to where bytes can be multiplied. `A` is `u8` or `i8`.
/// Activations are read in whole vectors, so they need room for a last, partial one.
#[inline(always)]
pub fn widened<S: Simd, T: Tiling<S>, A: Dot<i8> + Element<Vector<S> = S::I>>(
    simd: S,
    shape: Matmul,
    activations: &[A],
    weights: &[i8],
    scratch: &mut [i32],
    mut finish: impl FnMut(S::I, usize, usize, usize, usize),
) {
    if const { S::MULTIPLIES_BYTES } {
        return matmul::<S, T, A, i8>(simd, shape, activations, weights, finish);
    }
    let passes = shape.taps[0].len * shape.taps[1].len * shape.taps[2].len * shape.groups;
    let scratch = part_mut(scratch, 0, Widened::scratch_len(passes));
    // A tile runs on from one line into the next.
    let positions = shape.lines.len * shape.rows.len;
    let width = VECTORS * S::LANES;
    let mut sums = [simd.int(0); ROWS * VECTORS];
    for tile in counted(0..positions.div_ceil(ROWS)) {
        let first_position = tile_start(tile, lesser(ROWS, positions), positions);
        let mut places = [(0, 0); ROWS];
        for (tile_row, place) in places.iter_mut().enumerate() {
            let position = first_position + if positions < ROWS { tile_row.min(positions - 1) } else { tile_row };
            let (line, row) = (position / shape.rows.len, position % shape.rows.len);
            *place = (line, row);
            let start = line * shape.lines.stride + row * shape.rows.stride;
            let planes = part_mut(scratch, tile_row * 2 * Widened::plane(passes), 2 * Widened::plane(passes));
            framed!(simd, widen_row(simd, &shape, (activations, start), planes));
        }
        for block in counted(0..shape.columns.div_ceil(width)) {
            let len = (passes - 1) * shape.weights.group_stride + width * GROUP / shape.weights.packing;
            let weights = part(weights, shape.weights.start(block * width, GROUP), len);
            framed!(simd, tile_sums(simd, passes, scratch, (weights, shape.weights), &mut sums));
            for (tile_row, &(line, row)) in places.iter().enumerate() {
                for vector in counted(0..VECTORS) {
                    let column = block * width + vector * S::LANES;
                    if shape.columns.is_multiple_of(width) || column < shape.columns {
                        finish(
                            shape.weights.true_sum::<S, u8, i8>(simd, sums[tile_row * VECTORS + vector]),
                            line,
                            row,
                            column,
                            lanes_at::<S>(column, shape.columns),
                        );
                    }
                }
            }
        }
    }
}

/// Writes the even terms of each group to the first half of `planes`, and the odd ones to the second.
#[inline(always)]
fn widen_row<S: Simd, A: Element>(simd: S, shape: &Matmul, (activations, start): (&[A], usize), planes: &mut [i32]) {
    let [outer, middle, inner] = shape.taps;
    let odd_plane = planes.len() / 2;
    for tap in counted(0..outer.len * middle.len * inner.len) {
        let indices = [tap / inner.len / middle.len, tap / inner.len % middle.len, tap % inner.len];
        let run_start = start + place(indices, [outer.stride, middle.stride, inner.stride]);
        let vectors = shape.groups.div_ceil(S::LANES);
        let run = part(activations, run_start, vectors * S::LANES * GROUP);
        for vector in counted(0..vectors) {
            let quads = simd.load_bytes(bytes::of(part(run, vector * S::LANES * GROUP, S::LANES * GROUP)));
            let at = tap * shape.groups + vector * S::LANES;
            simd.store(planes, at, S::LANES, unsigned_pairs::<S, A>(simd, quads, 0));
            simd.store(planes, odd_plane + at, S::LANES, unsigned_pairs::<S, A>(simd, quads, 1));
        }
    }
}

/// The even (`parity` 0) or the odd bytes of each lane, counted from 0 to 255.
#[inline(always)]
pub(super) fn unsigned_pairs<S: Simd, A: Element>(simd: S, quads: S::I, parity: usize) -> S::I {
    const LOW_BYTES: i32 = 0x00ff_00ff;
    let unsigned = if A::IS_SIGNED_BYTE { simd.offset_binary(quads) } else { quads };
    simd.and(simd.shift_right(unsigned, simd.int(8 * parity as i32)), simd.int(LOW_BYTES))
}

#[inline(always)]
fn tile_sums<S: Simd>(
    simd: S,
    passes: usize,
    planes: &[i32],
    (weights, panels): (&[i8], Panels),
    results: &mut [S::I; ROWS * VECTORS],
) {
    let mut sums = [simd.int(0); ROWS * VECTORS];
    for pass in counted(0..passes) {
        unroll!(parity < 2, {
            let mut columns = [sums[0]; VECTORS];
            unroll!(vector < VECTORS, {
                let at = pass * panels.group_stride + panels.start(vector * S::LANES, GROUP);
                columns[vector] = simd.alternate_i8(panels.load::<S, u8, i8>(simd, weights, at), parity);
            }, 0 1);
            unroll!(row < ROWS, {
                let pair = simd.broadcast(planes, (2 * row + parity) * Widened::plane(passes) + pass);
                unroll!(vector < VECTORS, {
                    sums[row * VECTORS + vector] = simd.dot_pairs(sums[row * VECTORS + vector], pair, columns[vector]);
                }, 0 1);
            }, 0 1 2 3 4 5);
        }, 0 1);
    }
    *results = sums;
}
