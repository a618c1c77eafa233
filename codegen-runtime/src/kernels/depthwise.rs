//! Depthwise convolutions: each output channel reads the input channel of the same number.

use super::Dot;
use super::tile::{Axis, Tiling, lanes_at, tile_start};
use crate::counting::counted;
use crate::memory::part;
use crate::simd::Simd;

/// `sum[line][row][channel] = Σ activations[line, row, y, x, channel] * weights[y, x, channel]`.
///
/// Taps along `y` share a lane, so that neighbouring outputs reuse the interleaved activations.
/// Weights are laid out as `[panel][group of y][x][channel in panel][y in group]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depthwise {
    pub lines: Axis,
    pub rows: Axis,
    pub channels: usize,
    /// The window's `y` and `x`.
    pub taps: [Axis; 2],
    pub panel: usize,
}

/// Calls `finish(sum, line, row, channel, lanes)` for each vector of the result, for some rows twice.
///
/// The tile's `CHAINS` is the number of taps along `x` to unroll, and divides their number.
/// Activations are read in whole vectors, so they need room for a last, partial one.
#[inline(always)]
pub fn depthwise<S: Simd, T: Tiling<S>, A: Dot<W>, W>(
    simd: S,
    shape: Depthwise,
    activations: &[A],
    weights: &[W],
    mut finish: impl FnMut(A::Vector<S>, usize, usize, usize, usize),
) {
    let [y, x] = shape.taps;
    let tap_len = shape.panel * A::GROUP;
    let panel_len = y.len.div_ceil(A::GROUP) * x.len * tap_len;
    let reach = (y.len - 1) * y.stride + (x.len - 1) * x.stride + (T::ROWS - 1) * shape.rows.stride + S::LANES;
    let zero = A::ZERO.splat(simd);
    let mut results = [zero; 16];
    // A panel of one channel is finished before the next, so that its weights and multipliers are fetched once.
    let vectors = shape.channels.div_ceil(S::LANES);
    let (outer_vectors, inner_vectors) = if shape.panel == 1 { (vectors, 1) } else { (1, vectors) };
    for outer in counted(0..outer_vectors) {
        for line in counted(0..shape.lines.len) {
            for tile in counted(0..shape.rows.len.div_ceil(T::ROWS)) {
                let row = tile_start(tile, T::ROWS, shape.rows.len);
                for inner in counted(0..inner_vectors) {
                    let channel = (outer + inner) * S::LANES;
                    let activations =
                        part(activations, line * shape.lines.stride + row * shape.rows.stride + channel, reach);
                    let w = channel / shape.panel * panel_len + channel % shape.panel * A::GROUP;
                    let weights = part(weights, w, panel_len - tap_len + S::LANES * A::GROUP);
                    let mut sums = [zero; 16];
                    macro_rules! add_taps {
                        ($group:expr, $height:expr) => {
                            for round in counted(0..x.len / T::CHAINS) {
                                unroll!(tap < T::CHAINS, {
                                    let sums = &mut sums;
                                    let at = [$group, round * T::CHAINS + tap];
                                    framed!(simd, {
                                        add_tap::<S, T, A, W>(simd, shape, sums, activations, weights, at, $height)
                                    });
                                }, 0 1 2 3 4);
                            }
                        };
                    }
                    let whole = y.len / A::GROUP;
                    for group in counted(0..whole) {
                        add_taps!(group, A::GROUP);
                    }
                    if const { A::GROUP > 1 } && whole * A::GROUP < y.len {
                        add_taps!(whole, y.len % A::GROUP);
                    }
                    unroll!(i < T::ROWS, { results[i] = sums[i] }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
                    for i in counted(0..T::ROWS) {
                        finish(results[i], line, row + i, channel, lanes_at::<S>(channel, shape.channels));
                    }
                }
            }
        }
    }
}
/// Adds the products of one column of a group of `height` window rows.
#[inline(always)]
fn add_tap<S: Simd, T: Tiling<S>, A: Dot<W>, W>(
    simd: S,
    shape: Depthwise,
    sums: &mut [A::Vector<S>; 16],
    activations: &[A],
    weights: &[W],
    [group, tap]: [usize; 2],
    height: usize,
) {
    let [y, x] = shape.taps;
    let w = A::weights(simd, part(weights, (group * x.len + tap) * shape.panel * A::GROUP, S::LANES * A::GROUP));
    unroll!(i < T::ROWS, {
        let at = group * A::GROUP * y.stride + tap * x.stride + i * shape.rows.stride;
        sums[i] = A::accumulate(simd, sums[i], column(simd, activations, at, y.stride, height), w);
    }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

#[inline(always)]
fn column<S: Simd, A: Dot<W>, W>(simd: S, activations: &[A], at: usize, stride: usize, height: usize) -> A::Vector<S> {
    let mut rows: [&[A]; 4] = [&[]; 4];
    unroll!(row < A::GROUP, {
        if row < height {
            rows[row] = part(activations, at + row * stride, S::LANES);
        }
    }, 0 1 2 3);
    A::interleave(simd, rows)
}
