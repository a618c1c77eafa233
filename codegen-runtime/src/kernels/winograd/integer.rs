//! The method for 8-bit products, exactly.
//!
//! At the points 0, ±1, ±2 and infinity, transformed activations and weights fit in 16 bits. All fractions move to the
//! last transform, which then gives 576 times each sum, modulo 2^32. That determines a sum of 26 bits.
//!
//! Weights are transformed as they are needed, so they keep their size and the layout of the plain product.

use super::{column_of, corner, finish_tile, tile_count};
use crate::counting::counted;
use crate::element::{Access, Element};
use crate::kernels::Dot;
use crate::kernels::matmul::{Matmul, Panels, matmul, prefetch_run};
use crate::kernels::tile::{Axis, Tiling, lanes_at, tile_start};
use crate::kernels::widened::unsigned_pairs;
use crate::memory::{Grid, bytes, part, part_mut, tail};
use crate::simd::{MAX_LANES, Simd};
use bytemuck::cast_slice;

/// The channels in a lane of bytes. Its even and its odd channels each become a lane of pairs.
const GROUP: usize = 4;
/// Modulo 2^32, a product with this divides by 9.
const NINTH: i32 = 0x38e3_8e39;
/// The rest of 576.
const SPARE_BITS: i32 = 6;

/// A convolution whose window steps as its lines and rows do. There are at least four of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerWinograd {
    /// The same convolution as a plain product, with a tap for each line of the window.
    pub plain: Matmul,
    /// How many 4x4 tiles are transformed and multiplied together.
    pub batch: usize,
    /// How many groups of channels have their weights transformed together. It divides their number.
    pub chunk: usize,
    /// The most columns that a tile of sums has on any instruction set.
    pub widest: usize,
}

impl IntegerWinograd {
    /// Every sum must be smaller than this, with activations counted from 0 to 255.
    pub const SUM_LIMIT: i64 = 1 << (31 - SPARE_BITS);

    #[inline(always)]
    const fn groups(self) -> usize {
        self.plain.groups / 3
    }

    /// The room for a tile's even pairs of channels at one point. Its odd pairs follow.
    #[inline(always)]
    const fn input_run(self) -> usize {
        self.groups().next_multiple_of(MAX_LANES)
    }

    /// The scratch space for one point's inputs, weights and outputs. An extra line keeps points in different cache sets.
    #[inline(always)]
    const fn planes(self, width: usize) -> [usize; 3] {
        let inputs = self.batch * 2 * self.input_run();
        [inputs + MAX_LANES, 2 * self.chunk * width + MAX_LANES, self.batch * width + MAX_LANES]
    }

    pub const fn scratch_len(self) -> usize {
        let [inputs, weights, outputs] = self.planes(self.widest);
        36 * (inputs + weights + outputs)
    }

    /// The product at one point, for one chunk and `width` columns.
    #[inline(always)]
    const fn product(self, width: usize) -> Matmul {
        // It counts halves of lanes.
        let parity_stride = 2 * self.chunk * width;
        Matmul {
            lines: Axis::ONE,
            rows: Axis { len: self.batch, stride: 2 * 2 * self.input_run() },
            columns: width,
            taps: [Axis::ONE, Axis::ONE, Axis { len: 2, stride: 2 * self.input_run() }],
            groups: self.chunk,
            weights: Panels {
                columns: width,
                panel_stride: 2 * parity_stride,
                tap_strides: [0, 0, parity_stride],
                group_stride: 2 * width,
                packing: 1,
            },
            block_rows: self.batch,
            joins_lines: false,
            prefetch: false,
        }
    }
}

/// As [`matmul`], with `Points` as the tile of the products at the points. `A` is `u8` or `i8`.
/// Unless `ALWAYS`, instruction sets that multiply bytes run the plain product, in `Plain` tiles.
/// Activations are read in whole vectors, so they need room for a last, partial one.
#[inline(always)]
pub fn integer_winograd<S, Plain, Points, A, const ALWAYS: bool>(
    simd: S,
    shape: IntegerWinograd,
    activations: &[A],
    weights: &[i8],
    scratch: &mut [i32],
    mut finish: impl FnMut(S::I, usize, usize, usize, usize),
) where
    S: Simd,
    Plain: Tiling<S>,
    Points: Tiling<S>,
    A: Dot<i8> + Element<Vector<S> = S::I>,
{
    if const { S::MULTIPLIES_BYTES && !ALWAYS } {
        return matmul::<S, Plain, A, i8>(simd, shape.plain, activations, weights, finish);
    }
    let Matmul { lines, rows, columns, .. } = shape.plain;
    let width = Points::VECTORS * S::LANES;
    let [input_plane, weight_plane, output_plane] = shape.planes(width);
    let (inputs, rest) = part_mut(scratch, 0, shape.scratch_len()).split_at_mut(36 * input_plane);
    let (points, outputs) = rest.split_at_mut(36 * weight_plane);
    let tiles = tile_count(lines, rows);
    for first_tile in (0..tiles.div_ceil(shape.batch)).map(|round| round * shape.batch) {
        transform_inputs(simd, shape, first_tile, activations, inputs);
        for block in counted(0..columns.div_ceil(width)) {
            let first_column = tile_start(block, width, columns.next_multiple_of(shape.plain.weights.columns));
            for first_group in (0..shape.groups() / shape.chunk).map(|chunk| chunk * shape.chunk) {
                transform_weights(simd, shape, [first_column, width, first_group], weights, points);
                for point in counted(0..36) {
                    if shape.plain.prefetch {
                        prefetch_next(simd, shape, [first_column, width, first_group], point, weights);
                    }
                    let outputs = part_mut(outputs, point * output_plane, output_plane);
                    let reach = (2 * shape.batch - 1) * shape.input_run() + shape.chunk;
                    let inputs = part(inputs, point * input_plane + first_group, reach);
                    matmul::<S, Points, i16, i16>(
                        simd,
                        shape.product(width),
                        cast_slice(inputs),
                        cast_slice(part(points, point * weight_plane, weight_plane)),
                        #[inline(always)]
                        |sum, _, tile, column, lanes| {
                            let at = tile * width + column;
                            let is_first = shape.chunk == shape.groups() || first_group == 0;
                            let earlier = if is_first { simd.int(0) } else { simd.load(outputs, at, lanes) };
                            simd.store(outputs, at, lanes, simd.add_i32(earlier, sum));
                        },
                    );
                }
            }
            for tile in counted(0..shape.batch.min(tiles - first_tile)) {
                for vector in counted(0..Points::VECTORS) {
                    let column = first_column + vector * S::LANES;
                    if column >= columns {
                        continue;
                    }
                    let mut sums = [[simd.int(0); 4]; 4];
                    transform_output(simd, tail(outputs, tile * width + vector * S::LANES), output_plane, &mut sums);
                    finish_tile(
                        &sums,
                        corner(lines, rows, first_tile + tile),
                        #[inline(always)]
                        |sum, line, row| finish(sum, line, row, column, lanes_at::<S>(column, columns)),
                    );
                }
            }
        }
    }
}

/// Beside each of the 36 points, a quarter of one tap's weights for the chunk after this one.
#[inline(always)]
fn prefetch_next<S: Simd>(
    simd: S,
    shape: IntegerWinograd,
    [first_column, width, first_group]: [usize; 3],
    point: usize,
    weights: &[i8],
) {
    let panels = shape.plain.weights;
    let is_last = first_group + shape.chunk == shape.groups();
    let (column, group) = if is_last { (first_column + width, 0) } else { (first_column, first_group + shape.chunk) };
    let quarter = shape.chunk.div_ceil(4);
    let at = (point / 4 * shape.groups() + group + point % 4 * quarter) * panels.group_stride;
    for panel in counted(0..width.div_ceil(panels.columns)) {
        let start = panels.start(column + panel * panels.columns, GROUP) + at;
        prefetch_run(simd, weights, start, quarter * panels.group_stride);
    }
}

// The transforms do not depend on the layer, so all layers share one copy of each.

/// Transforms a batch of tiles from the `first`.
#[inline(always)]
fn transform_inputs<S: Simd, A: Element<Vector<S> = S::I>>(
    simd: S,
    shape: IntegerWinograd,
    first: usize,
    activations: &[A],
    inputs: &mut [i32],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let Matmul { lines, rows, .. } = shape.plain;
            let [plane, ..] = shape.planes(0);
            for tile in counted(0..shape.batch) {
                let (line, row) = corner(lines, rows, first + tile);
                for group in (0..shape.groups()).step_by(S::LANES) {
                    let at = line * lines.stride + row * rows.stride + group * GROUP;
                    let from = Grid::new(simd, activations, at, [lines.stride, rows.stride]);
                    for parity in counted(0..2) {
                        let at = (2 * tile + parity) * shape.input_run() + group;
                        let mut to = Grid::new(simd, &mut *inputs, at, [6 * plane, plane]);
                        let mut lines = [[simd.int(0); 6]; 6];
                        unroll!(y < 6, {
                            let mut pixels = from.row(y);
                            unroll!(x < 6, { pixels[x] = unsigned_pairs::<S, A>(simd, pixels[x], parity) }, 0 1 2 3 4 5);
                            lines[y] = framed!(simd, forward(simd, pixels));
                        }, 0 1 2 3 4 5);
                        unroll!(x < 6, {
                            let column = framed!(simd, forward(simd, column_of(&lines, x)));
                            unroll!(y < 6, { to.store(y, x, column[y]) }, 0 1 2 3 4 5);
                        }, 0 1 2 3 4 5);
                    }
                }
            }
        },
    );
}

/// Transforms the weights of `width` columns and of one chunk of groups.
#[inline(always)]
fn transform_weights<S: Simd>(
    simd: S,
    shape: IntegerWinograd,
    [first_column, width, first_group]: [usize; 3],
    weights: &[i8],
    points: &mut [i32],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let panels = shape.plain.weights;
            let [_, plane, _] = shape.planes(width);
            let tap_stride = shape.groups() * panels.group_stride;
            for column in (0..width).step_by(S::LANES) {
                let weights = tail(weights, panels.start(first_column + column, GROUP));
                for group in counted(0..shape.chunk) {
                    let mut taps = [[simd.int(0); 3]; 3];
                    let at = (first_group + group) * panels.group_stride;
                    unroll!(tap < 9, {
                        let quads = part(weights, at + tap * tap_stride, S::LANES * GROUP);
                        taps[tap / 3][tap % 3] = simd.load_bytes(bytes::of(quads));
                    }, 0 1 2 3 4 5 6 7 8);
                    unroll!(parity < 2, {
                        let at = (parity * shape.chunk + group) * width + column;
                        let to = Grid::new(simd, &mut *points, at, [6 * plane, plane]);
                        framed!(simd, transform_taps(simd, &taps, parity, to));
                    }, 0 1);
                }
            }
        },
    );
}

#[inline(always)]
fn transform_taps<S: Simd>(simd: S, taps: &[[S::I; 3]; 3], parity: usize, mut to: Grid<S, &mut [i32]>) {
    let mut lines = [[simd.int(0); 6]; 3];
    unroll!(y < 3, {
        let mut pairs = taps[y];
        unroll!(x < 3, { pairs[x] = simd.alternate_i8(pairs[x], parity) }, 0 1 2);
        lines[y] = evaluate(simd, pairs);
    }, 0 1 2);
    unroll!(x < 6, {
        let column = framed!(simd, evaluate(simd, [lines[0][x], lines[1][x], lines[2][x]]));
        unroll!(y < 6, { to.store(y, x, column[y]) }, 0 1 2 3 4 5);
    }, 0 1 2 3 4 5);
}

#[inline(always)]
fn transform_output<S: Simd>(simd: S, outputs: &[i32], plane: usize, sums: &mut [[S::I; 4]; 4]) {
    simd.enter(
        #[inline(always)]
        move || {
            let from = Grid::new(simd, outputs, 0, [6 * plane, plane]);
            let mut lines = [[simd.int(0); 4]; 6];
            unroll!(y < 6, { lines[y] = framed!(simd, backward(simd, from.row(y))) }, 0 1 2 3 4 5);
            unroll!(x < 4, {
                let column = framed!(simd, backward(simd, column_of(&lines, x)));
                unroll!(y < 4, {
                    let factor = NINTH.wrapping_mul(OMITTED_FACTORS[y] * OMITTED_FACTORS[x]);
                    sums[y][x] = simd.shift_right(simd.mul_i32(column[y], simd.int(factor)), simd.int(SPARE_BITS));
                }, 0 1 2 3);
            }, 0 1 2 3);
        },
    );
}

#[inline(always)]
fn forward<S: Simd>(s: S, [d0, d1, d2, d3, d4, d5]: [S::I; 6]) -> [S::I; 6] {
    let even_one = s.sub_i16(d4, s.shift_left_i16(d2, 2));
    let odd_one = s.sub_i16(d3, s.shift_left_i16(d1, 2));
    let even_two = s.sub_i16(d4, d2);
    let odd_two = s.shift_left_i16(s.sub_i16(d3, d1), 1);
    [
        s.add_i16(s.shift_left_i16(s.sub_i16(d0, d2), 2), even_two),
        s.add_i16(even_one, odd_one),
        s.sub_i16(even_one, odd_one),
        s.add_i16(even_two, odd_two),
        s.sub_i16(even_two, odd_two),
        s.sub_i16(s.sub_i16(d5, d3), s.shift_left_i16(odd_two, 1)),
    ]
}

/// The polynomial with three taps as its coefficients, at the six points.
#[inline(always)]
fn evaluate<S: Simd>(s: S, [g0, g1, g2]: [S::I; 3]) -> [S::I; 6] {
    let even_one = s.add_i16(g0, g2);
    let even_two = s.add_i16(g0, s.shift_left_i16(g2, 2));
    let odd_two = s.shift_left_i16(g1, 1);
    [
        g0,
        s.add_i16(even_one, g1),
        s.sub_i16(even_one, g1),
        s.add_i16(even_two, odd_two),
        s.sub_i16(even_two, odd_two),
        g2,
    ]
}

/// What the results of [`backward`] still have to be multiplied by, to be 24 times the sums.
const OMITTED_FACTORS: [i32; 4] = [1, 2, 4, 4];

#[inline(always)]
fn backward<S: Simd>(s: S, [m0, m1, m2, m3, m4, m5]: [S::I; 6]) -> [S::I; 4] {
    let even_one = s.add_i32(m1, m2);
    let odd_one = s.sub_i32(m1, m2);
    let even_two = s.add_i32(m3, m4);
    let odd_two = s.sub_i32(m3, m4);
    [
        s.add_i32(s.sub_i32(times(s, m0, 6), times(s, even_one, 4)), even_two),
        s.sub_i32(odd_two, times(s, odd_one, 2)),
        s.sub_i32(even_two, even_one),
        s.add_i32(s.sub_i32(times(s, odd_two, 2), odd_one), times(s, m5, 6)),
    ]
}

#[inline(always)]
fn times<S: Simd>(simd: S, x: S::I, factor: i32) -> S::I {
    simd.mul_i32(x, simd.int(factor))
}
