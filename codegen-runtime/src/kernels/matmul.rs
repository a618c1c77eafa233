//! Matrix products and dense convolutions: every output column reads the same activations.

use super::low_bit::unpack;
use super::tile::{Axis, Tiling, block_len, lanes_at, tile_start};
use super::{Dot, by_lanes};
use crate::counting::{counted, lesser};
use crate::memory::part;
use crate::simd::Simd;
use bytemuck::{Pod, cast, cast_slice};

/// `sum[line][row][column] = Σ activations[line, row, taps, k] * weights[column, taps, k]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matmul {
    pub lines: Axis,
    pub rows: Axis,
    pub columns: usize,
    /// The positions of a convolution's window.
    pub taps: [Axis; 3],
    /// The groups of consecutive activations under each tap.
    pub groups: usize,
    pub weights: Panels,
    /// How many rows, counted over all lines, are finished for one tile's columns before the next columns.
    pub block_rows: usize,
    /// Whether a tile that does not divide the lines runs on from one into the next.
    pub joins_lines: bool,
    /// Whether to fetch the weights of the next columns beside the products of these.
    pub prefetch: bool,
}

/// Where weights lie. They come in panels of columns, and one group of each column of a panel is consecutive.
///
/// A tile's columns are whole panels, or lie within one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panels {
    pub columns: usize,
    pub panel_stride: usize,
    pub tap_strides: [usize; 3],
    pub group_stride: usize,
    /// How many weights share an element: 1, or else 2 or 4 in a byte, as `unpack` reads them.
    pub packing: usize,
}

impl Panels {
    /// The first weight of a column, if a group has `group` weights.
    #[inline(always)]
    pub(super) fn start(self, column: usize, group: usize) -> usize {
        column / self.columns * self.panel_stride + column % self.columns * (group / self.packing)
    }

    /// One group for each lane, from `at`.
    #[inline(always)]
    pub(super) fn load<S: Simd, A: Dot<W>, W: Pod>(self, simd: S, weights: &[W], at: usize) -> A::Vector<S> {
        if const { A::GROUP == 4 } && self.packing > 1 {
            return cast(unpack(simd, cast_slice(part(weights, at, S::LANES * A::GROUP / self.packing)), self.packing));
        }
        A::weights(simd, part(weights, at, S::LANES * A::GROUP))
    }

    /// The true sum, from that of such weights.
    #[inline(always)]
    pub(super) fn true_sum<S: Simd, A: Dot<W>, W>(self, simd: S, sum: A::Vector<S>) -> A::Vector<S> {
        if const { A::GROUP == 4 } && self.packing > 1 {
            return cast(simd.shift_right(cast(sum), simd.int(8 - 8 / self.packing as i32)));
        }
        sum
    }
}

const CACHE_LINE_BYTES: usize = 64;

/// The activations of each row of a tile.
pub(super) type Rows<'a, A> = [&'a [A]; MOST_ROWS];
const MOST_ROWS: usize = 16;

/// Calls `finish(sum, line, row, column, lanes)` for each vector of the result, for some positions twice.
#[inline(always)]
pub fn matmul<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    shape: Matmul,
    activations: &[A],
    weights: &[W],
    finish: impl FnMut(A::Vector<S>, usize, usize, usize, usize),
) {
    matmul_beside::<S, T, A, W>(
        simd,
        shape,
        activations,
        weights,
        finish,
        #[inline(always)]
        |_| {},
    );
}

/// As [`matmul`], and calls `beside` in the innermost loop with a count of its passes.
#[inline(always)]
pub(super) fn matmul_beside<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    mut shape: Matmul,
    activations: &[A],
    weights: &[W],
    mut finish: impl FnMut(A::Vector<S>, usize, usize, usize, usize),
    beside: impl Fn(usize),
) {
    let image = shape;
    let is_joined = shape.joins_lines && !shape.rows.len.is_multiple_of(T::ROWS);
    if is_joined {
        shape.rows.len *= shape.lines.len;
        shape.lines = Axis::ONE;
    }
    let line_and_row = |line, row| if is_joined { (row / image.rows.len, row % image.rows.len) } else { (line, row) };
    let is_evenly_spaced = !is_joined || image.lines.stride == image.rows.len * image.rows.stride;
    let width = T::VECTORS * S::LANES;
    let padded_columns = shape.columns.next_multiple_of(shape.weights.columns);
    let tiles = shape.rows.len.div_ceil(T::ROWS);
    let block_lines = (shape.block_rows / shape.rows.len).clamp(1, shape.lines.len);
    let block_tiles = lesser(shape.block_rows.div_ceil(T::ROWS), tiles);
    let passes = shape.taps[0].len * shape.taps[1].len * shape.taps[2].len * shape.groups;
    // The next columns' weights are spread evenly over the passes that use these.
    let next_len = width.div_ceil(shape.weights.columns) * shape.weights.panel_stride;
    let pace = next_len.div_ceil(block_lines * block_tiles * passes);
    let [outer, middle, inner] = shape.taps;
    let last_run = place([outer.len - 1, middle.len - 1, inner.len - 1], [outer.stride, middle.stride, inner.stride]);
    let reach = last_run + shape.groups * A::GROUP;
    let mut sums = [A::ZERO.splat(simd); 32];
    for line_block in counted(0..shape.lines.len.div_ceil(block_lines)) {
        for tile_block in counted(0..tiles.div_ceil(block_tiles)) {
            for column_block in counted(0..shape.columns.div_ceil(width)) {
                let column = tile_start(column_block, width, padded_columns);
                let first_weight = shape.weights.start(column, A::GROUP);
                for line_in_block in counted(0..block_len(line_block, block_lines, shape.lines.len)) {
                    let line = line_block * block_lines + line_in_block;
                    for tile_in_block in counted(0..block_len(tile_block, block_tiles, tiles)) {
                        let tile = tile_block * block_tiles + tile_in_block;
                        let row = tile_start(tile, T::ROWS, shape.rows.len);
                        let passes_before = (line_in_block * block_tiles + tile_in_block) * passes;
                        let mut rows = [activations; MOST_ROWS];
                        // One check for each tile, or else for each row. Those inside are against constants, and fold away.
                        if is_evenly_spaced {
                            let start = line * shape.lines.stride + row * shape.rows.stride;
                            let all = part(activations, start, (T::ROWS - 1) * shape.rows.stride + reach);
                            unroll!(index < T::ROWS, { rows[index] = part(all, index * shape.rows.stride, reach) }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
                        } else {
                            unroll!(index < T::ROWS, {
                                let (line, row) = line_and_row(line, row + index);
                                rows[index] = part(activations, line * image.lines.stride + row * image.rows.stride, reach);
                            }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
                        }
                        tile_sums::<S, T, A, W>(
                            simd,
                            shape,
                            &rows,
                            (weights, first_weight),
                            &mut sums,
                            #[inline(always)]
                            |pass| {
                                if shape.prefetch {
                                    let next = first_weight + next_len + (passes_before + pass) * pace;
                                    prefetch_run(simd, weights, next, pace * T::CHAINS);
                                }
                                beside((column_block * tiles + tile) * passes + pass);
                            },
                        );
                        for tile_row in counted(0..T::ROWS) {
                            let (line, row) = line_and_row(line, row + tile_row);
                            for vector in counted(0..T::VECTORS) {
                                let column = column + vector * S::LANES;
                                let sum = sums[tile_row * T::VECTORS + vector];
                                let is_full = padded_columns == shape.columns;
                                if is_full || shape.columns.is_multiple_of(width) || column < shape.columns {
                                    let lanes = if is_full { S::LANES } else { lanes_at::<S>(column, shape.columns) };
                                    finish(shape.weights.true_sum::<S, A, W>(simd, sum), line, row, column, lanes);
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn prefetch_run<S: Simd, W>(simd: S, weights: &[W], start: usize, len: usize) {
    let line_len = CACHE_LINE_BYTES / size_of::<W>();
    for line in counted(0..len.div_ceil(line_len)) {
        simd.prefetch(weights, start + line * line_len);
    }
}

/// Leaves the sums of one tile in `results`, row by row. The weights come with the place of the first.
#[inline(always)]
fn tile_sums<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    shape: Matmul,
    activations: &Rows<A>,
    (weights, first_weight): (&[W], usize),
    results: &mut [A::Vector<S>; 32],
    beside: impl Fn(usize),
) {
    // Apart from `results`, which the caller indexes at run time, so that these stay in registers.
    let mut sums = [A::ZERO.splat(simd); 32];
    let [outer, middle, inner] = shape.taps;
    let activation_strides = [outer.stride, middle.stride, inner.stride];
    let Panels { tap_strides, group_stride, .. } = shape.weights;
    let last_tap = [outer.len - 1, middle.len - 1, inner.len - 1];
    let last_vector = shape.weights.start((T::VECTORS - 1) * S::LANES, A::GROUP);
    let last_group = place(last_tap, tap_strides) + (shape.groups - 1) * group_stride + last_vector;
    let weights = part(weights, first_weight, last_group + S::LANES * A::GROUP / shape.weights.packing);
    for outer_tap in counted(0..outer.len) {
        for middle_tap in counted(0..middle.len) {
            for inner_tap in counted(0..inner.len) {
                let tap = [outer_tap, middle_tap, inner_tap];
                let run = place(tap, activation_strides);
                let run_weights = place(tap, tap_strides);
                macro_rules! accumulate {
                    ($group:expr, $chain:expr) => {
                        let activations = (activations, run + $group * A::GROUP);
                        let weights = (weights, run_weights + $group * group_stride);
                        framed!(simd, add_group::<S, T, A, W>(simd, &shape, &mut sums, $chain, activations, weights));
                    };
                }
                let passes_before = ((outer_tap * middle.len + middle_tap) * inner.len + inner_tap) * shape.groups;
                let mut first_round = 0;
                if const { by_lanes::applies::<S, T, A, W>() } {
                    first_round = shape.groups - shape.groups % by_lanes::GROUPS;
                    for group in (0..shape.groups / by_lanes::GROUPS).map(|round| round * by_lanes::GROUPS) {
                        let activations = (activations, run + group * A::GROUP);
                        let weights = (weights, run_weights + group * group_stride);
                        framed!(
                            simd,
                            by_lanes::add_groups::<S, T, A, W>(simd, &shape, &mut sums, activations, weights)
                        );
                    }
                }
                let rounds = shape.groups / T::CHAINS;
                for round in counted(first_round..rounds) {
                    beside(passes_before + round * T::CHAINS);
                    unroll!(chain < T::CHAINS, { accumulate!(round * T::CHAINS + chain, chain); }, 0 1 2 3);
                }
                unroll!(chain < T::CHAINS - 1, {
                    if chain < shape.groups % T::CHAINS {
                        accumulate!(rounds * T::CHAINS + chain, chain);
                    }
                }, 0 1 2);
            }
        }
    }
    let len = T::ROWS * T::VECTORS;
    unroll!(slot < T::ROWS * T::VECTORS, {
        results[slot] = sums[slot];
        if const { T::CHAINS > 1 } {
            results[slot] = A::add(simd, results[slot], sums[slot + len]);
        }
        if const { T::CHAINS > 2 } {
            results[slot] = A::add(simd, results[slot], A::add(simd, sums[slot + 2 * len], sums[slot + 3 * len]));
        }
    });
}

/// Where a tap lies, for the strides of one operand.
#[inline(always)]
pub(super) fn place(tap: [usize; 3], strides: [usize; 3]) -> usize {
    tap[0] * strides[0] + tap[1] * strides[1] + tap[2] * strides[2]
}

/// Adds one group of terms to each sum of a chain.
#[inline(always)]
fn add_group<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    shape: &Matmul,
    sums: &mut [A::Vector<S>; 32],
    chain: usize,
    (activations, first_activation): (&Rows<A>, usize),
    (weights, first_weight): (&[W], usize),
) {
    let mut row = sums[0];
    let mut columns = [row; 8];
    unroll!(vector < T::VECTORS, {
        let at = first_weight + shape.weights.start(vector * S::LANES, A::GROUP);
        columns[vector] = shape.weights.load::<S, A, W>(simd, weights, at);
    }, 0 1 2 3 4 5 6 7);
    unroll!(slot < T::ROWS * T::VECTORS, {
        if slot.is_multiple_of(T::VECTORS) {
            row = A::repeat(simd, part(activations[slot / T::VECTORS], first_activation, A::GROUP));
        }
        let sum = &mut sums[chain * T::ROWS * T::VECTORS + slot];
        *sum = A::accumulate(simd, *sum, row, columns[slot % T::VECTORS]);
    });
}
