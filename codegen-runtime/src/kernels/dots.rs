//! Float products of a few rows with weights that lie column by column, as a cache of keys does. Vectors run along the
//! sums, so the weights are read once, where they are.

use super::tile::{Axis, tile_start};
use crate::counting::counted;
use crate::element::Access;
use crate::memory::part;
use crate::simd::{MAX_LANES, Simd};

/// `sum[line][row][column] = Σ activations[line, row, k] * weights[column, k]`, with at least a vector of columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dots {
    pub lines: Axis,
    pub rows: Axis,
    /// Its stride is that of the weights.
    pub columns: Axis,
    pub depth: usize,
}

/// In elements: how far ahead the weights are fetched at least, and a line of the cache.
const LEAD: usize = 2048;
const CACHE_LINE: usize = 16;

/// Calls `finish(sum, line, row, column, lanes)` for each vector of the result, for some columns twice.
#[inline(always)]
pub fn dots<S: Simd>(
    simd: S,
    Dots { lines, rows, columns, depth }: Dots,
    activations: &[f32],
    weights: &[f32],
    mut finish: impl FnMut(S::F, usize, usize, usize, usize),
) {
    let block_len = S::LANES * columns.stride;
    let passes = depth.div_ceil(S::LANES);
    // The lines of the cache to fetch beside each pass. Weights with gaps are left to the processor.
    let pace = if columns.stride == depth { block_len.div_ceil(lines.len * rows.len * passes * CACHE_LINE) } else { 0 };
    for block in counted(0..columns.len.div_ceil(S::LANES)) {
        let column = tile_start(block, S::LANES, columns.len);
        let own = part(weights, column * columns.stride, block_len - columns.stride + depth);
        let mut ahead = column * columns.stride + block_len.max(LEAD);
        for line in counted(0..lines.len) {
            for row in counted(0..rows.len) {
                let terms = part(activations, line * lines.stride + row * rows.stride, depth);
                let mut sums = [simd.float(0.0); MAX_LANES];
                simd.vectors(
                    depth,
                    #[inline(always)]
                    |at, lanes| {
                        for _ in counted(0..pace) {
                            simd.prefetch(weights, ahead);
                            ahead += CACHE_LINE;
                        }
                        let terms = simd.load(terms, at, lanes);
                        unroll!(lane < S::LANES, {
                            sums[lane] = simd.mul_add(terms, simd.load(own, lane * columns.stride + at, lanes), sums[lane]);
                        }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
                    },
                );
                finish(framed!(simd, total_of_each(simd, sums)), line, row, column, S::LANES);
            }
        }
    }
}

/// Lane `i` gets the sum of all lanes of vector `i`.
#[inline(always)]
fn total_of_each<S: Simd>(simd: S, mut sums: [S::F; MAX_LANES]) -> S::F {
    unroll!(distance < S::LANES, {
        unroll!(pair < S::LANES / 2, {
            if pair * 2 * distance < S::LANES {
                sums[pair] = simd.add_neighbours(sums[2 * pair], sums[2 * pair + 1], distance);
            }
        }, 0 1 2 3 4 5 6 7);
    }, 1 2 4 8);
    sums[0]
}
