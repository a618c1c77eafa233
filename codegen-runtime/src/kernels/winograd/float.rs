//! The transforms for floats.
//!
//! The method mixes all inputs of a tile, so each output gets a rounding error in proportion to the largest of them.
//! A tile in which some window is far smaller than the rest, or which is not finite, is therefore computed directly.

use super::chunked::Transforms;
use super::{Taps, Tiles, column_of};
use crate::counting::counted;
use crate::element::Access;
use crate::kernels::tile::lanes_at;
use crate::memory::{Grid, tail};
use crate::simd::{MAX_LANES, Simd};

/// The transforms interpolate at 0, ±A, ±B and infinity. With `A * B = 1` they lose far less precision than at the
/// usual ±1 and ±2, for the same number of operations.
const A: f32 = 2.0 / 3.0;
const B: f32 = 1.5;

/// The most that a tile's sum of squares may be, as a multiple of that of any of its windows.
const MOST_IMBALANCE: f32 = 1024.0;

/// What the weights of a row or a column are multiplied by, for each of the six points.
pub fn winograd_weight_factors() -> [[f64; 3]; 6] {
    let points = [0.0, A, -A, B, -B].map(f64::from);
    let scale = |p: f64| points.iter().filter(|&&other| other != p).map(|other| p - other).product::<f64>();
    core::array::from_fn(|index| {
        points.get(index).map_or([0.0, 0.0, 1.0], |&p| [1.0, p, p * p].map(|power| power / scale(p)))
    })
}

impl<S: Simd> Transforms<S, f32> for f32 {
    type Lane = f32;
    type Factor = f32;

    #[inline(always)]
    fn inputs(simd: S, tiles: Tiles, first: usize, activations: &[f32], inputs: &mut [f32]) -> u64 {
        transform_inputs(simd, tiles, first, activations, inputs)
    }

    /// With the factors of [`winograd_weight_factors`].
    #[inline(always)]
    fn evaluate(s: S, [g0, g1, g2]: [S::F; 3]) -> [S::F; 6] {
        const AT_A: f32 = 1.0 / (2.0 * A * A * (A * A - B * B));
        const AT_B: f32 = 1.0 / (2.0 * B * B * (B * B - A * A));
        let even_a = add_scaled(s, s.mul(s.float(AT_A), g0), AT_A * A * A, g2);
        let even_b = add_scaled(s, s.mul(s.float(AT_B), g0), AT_B * B * B, g2);
        [
            g0,
            add_scaled(s, even_a, AT_A * A, g1),
            add_scaled(s, even_a, -AT_A * A, g1),
            add_scaled(s, even_b, AT_B * B, g1),
            add_scaled(s, even_b, -AT_B * B, g1),
            g2,
        ]
    }

    #[inline(always)]
    fn part(_: S, weights: S::F, _: usize) -> S::F {
        weights
    }

    #[inline(always)]
    fn output(simd: S, outputs: &[f32], plane: usize, sums: &mut [[S::F; 4]; 4]) {
        transform_output(simd, outputs, plane, sums);
    }

    #[inline(always)]
    fn directly(simd: S, tiles: Tiles, tile: &[f32], taps: Taps<f32>, sums: &mut [[S::F; 4]; 4]) {
        convolve_directly(simd, tiles, tile, taps, sums);
    }
}

// The transforms do not depend on the layer, so all layers share one copy of each.

/// Transforms a batch of tiles from the `first`, and gives a bit for each that must be computed directly.
#[inline(always)]
pub fn transform_inputs<S: Simd>(simd: S, tiles: Tiles, first: usize, activations: &[f32], inputs: &mut [f32]) -> u64 {
    simd.enter(
        #[inline(always)]
        move || {
            let plane = tiles.plane(1);
            let width = tiles.run();
            let strides = [tiles.lines.stride, tiles.rows.stride];
            let mut uneven_tiles = 0;
            for index in counted(0..tiles.batch) {
                let tile = tail(activations, tiles.start(tiles.corner(first + index)));
                let mut squares = Squares::new(simd);
                for vector in counted(0..tiles.groups.div_ceil(S::LANES)) {
                    let channel = vector * S::LANES;
                    let from = Grid::new(simd, tile, channel, strides);
                    let mut to = Grid::new(simd, &mut *inputs, index * width + channel, [6 * plane, plane]);
                    let mut rows = [[simd.float(0.0); 6]; 6];
                    let mut own = Squares::new(simd);
                    unroll!(y < 6, {
                        let pixels = from.row(y);
                        framed!(simd, own.add_row(simd, y, pixels));
                        rows[y] = framed!(simd, forward(simd, pixels));
                    }, 0 1 2 3 4 5);
                    framed!(simd, squares.add(simd, own, lanes_at::<S>(channel, tiles.groups)));
                    unroll!(x < 6, {
                        let column = column_of(&rows, x);
                        let column = framed!(simd, forward(simd, column));
                        unroll!(y < 6, { to.store(y, x, column[y]) }, 0 1 2 3 4 5);
                    }, 0 1 2 3 4 5);
                }
                if !framed!(simd, squares.are_surely_even(simd)) && !is_even(simd, tiles, tile) {
                    uneven_tiles |= 1 << index;
                }
            }
            uneven_tiles
        },
    )
}

/// A tile's sums of squares, lane by lane. Each window holds one of the four pixels at the centre.
#[derive(Clone, Copy)]
struct Squares<S: Simd> {
    centre: [S::F; 4],
    rest: S::F,
}

impl<S: Simd> Squares<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { centre: [simd.float(0.0); 4], rest: simd.float(0.0) }
    }

    #[inline(always)]
    fn add_row(&mut self, simd: S, y: usize, pixels: [S::F; 6]) {
        let mut sum = simd.mul(pixels[0], pixels[0]);
        unroll!(x < 6, {
            if matches!((y, x), (2 | 3, 2 | 3)) {
                self.centre[2 * (y % 2) + x % 2] = simd.mul(pixels[x], pixels[x]);
            } else {
                sum = simd.mul_add(pixels[x], pixels[x], sum);
            }
        }, 1 2 3 4 5);
        self.rest = simd.add(self.rest, sum);
    }

    /// Adds the first `lanes` lanes of `other`.
    #[inline(always)]
    fn add(&mut self, simd: S, mut other: Self, lanes: usize) {
        let zero = simd.float(0.0);
        if lanes < S::LANES {
            unroll!(pixel < 4, { other.centre[pixel] = simd.first_lanes(lanes, other.centre[pixel], zero) }, 0 1 2 3);
            other.rest = simd.first_lanes(lanes, other.rest, zero);
        }
        unroll!(pixel < 4, { self.centre[pixel] = simd.add(self.centre[pixel], other.centre[pixel]) }, 0 1 2 3);
        self.rest = simd.add(self.rest, other.rest);
    }

    /// A quick test that nearly all ordinary tiles pass. Infinity and NaN give NaN, which fails it.
    #[inline(always)]
    fn are_surely_even(self, simd: S) -> bool {
        let [a, b, c, d] = self.centre;
        let whole = simd.add(simd.add(simd.add(a, b), simd.add(c, d)), self.rest);
        // Half of the lanes go on with each of two vectors, so that one pass across the lanes adds up all four.
        let by_pixel = match S::LANES {
            1 => simd.min(simd.min(a, b), simd.min(c, d)),
            _ => simd.add_neighbours(simd.add_neighbours(a, b, 1), simd.add_neighbours(c, d, 1), 2),
        };
        let whole = match S::LANES {
            1 => whole,
            _ => add_lanes_apart(simd, add_lanes_apart(simd, whole, 1), 2),
        };
        let mut margins = simd.mul_add(by_pixel, simd.float(MOST_IMBALANCE), simd.sub(simd.float(0.0), whole));
        unroll!(distance < S::LANES, { margins = add_lanes_apart(simd, margins, distance) }, 4 8);
        let passed = simd.lanes(simd.less_equal(simd.float(0.0), margins));
        passed[..S::LANES.min(4)] == [1; 4][..S::LANES.min(4)]
    }
}

#[inline(always)]
fn add_lanes_apart<S: Simd>(simd: S, x: S::F, distance: usize) -> S::F {
    simd.add(x, simd.with_bits(simd.swap_lanes(simd.bits(x), distance)))
}

/// Whether a tile is finite, and none of its windows is far smaller than the whole.
#[inline(always)]
fn is_even<S: Simd>(simd: S, tiles: Tiles, tile: &[f32]) -> bool {
    simd.enter(
        #[inline(always)]
        move || {
            let mut squares = [[0.0_f32; 6]; 6];
            for (index, square) in squares.as_flattened_mut().iter_mut().enumerate() {
                let pixel = tail(tile, index / 6 * tiles.lines.stride + index % 6 * tiles.rows.stride);
                let mut sum = simd.float(0.0);
                for channel in (0..tiles.groups).step_by(S::LANES) {
                    let values = simd.load(pixel, channel, S::LANES);
                    let values = simd.first_lanes(lanes_at::<S>(channel, tiles.groups), values, simd.float(0.0));
                    sum = simd.mul_add(values, values, sum);
                }
                *square = bytemuck::cast::<_, [f32; MAX_LANES]>(simd.lanes(simd.bits(sum))).iter().sum();
            }
            let whole: f32 = squares.as_flattened().iter().sum();
            let window = |y: usize, x: usize| squares[y..y + 3].iter().flat_map(|line| &line[x..x + 3]).sum::<f32>();
            whole.is_finite() && (0..16).all(|index| window(index / 4, index % 4) * MOST_IMBALANCE >= whole)
        },
    )
}

/// One vector of each of a tile's sums, by the definition.
#[inline(always)]
pub fn convolve_directly<S: Simd>(simd: S, tiles: Tiles, tile: &[f32], taps: Taps<f32>, sums: &mut [[S::F; 4]; 4]) {
    simd.enter(
        #[inline(always)]
        move || {
            for (y, sums) in sums.iter_mut().enumerate() {
                let mut line = [simd.float(0.0); 4];
                for tap in counted(0..9) {
                    let weights = tail(taps.weights, tap * taps.tap_stride);
                    let pixels = tail(tile, (y + tap / 3) * tiles.lines.stride + tap % 3 * tiles.rows.stride);
                    for channel in counted(0..tiles.groups) {
                        let weight = simd.load(weights, channel * taps.group_stride, S::LANES);
                        unroll!(x < 4, {
                            let activation = simd.broadcast(pixels, x * tiles.rows.stride + channel);
                            line[x] = simd.mul_add(activation, weight, line[x]);
                        }, 0 1 2 3);
                    }
                }
                *sums = line;
            }
        },
    );
}

#[inline(always)]
pub fn transform_output<S: Simd>(simd: S, outputs: &[f32], plane: usize, sums: &mut [[S::F; 4]; 4]) {
    simd.enter(
        #[inline(always)]
        move || {
            let from = Grid::new(simd, outputs, 0, [6 * plane, plane]);
            let mut rows = [[simd.float(0.0); 4]; 6];
            unroll!(y < 6, { rows[y] = framed!(simd, backward(simd, from.row(y))) }, 0 1 2 3 4 5);
            unroll!(x < 4, {
                let column = column_of(&rows, x);
                let column = framed!(simd, backward(simd, column));
                unroll!(y < 4, { sums[y][x] = column[y] }, 0 1 2 3);
            }, 0 1 2 3);
        },
    );
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sum: S::F, factor: f32, x: S::F) -> S::F {
    simd.mul_add(simd.float(factor), x, sum)
}

#[inline(always)]
fn forward<S: Simd>(s: S, [d0, d1, d2, d3, d4, d5]: [S::F; 6]) -> [S::F; 6] {
    let even_a = add_scaled(s, d4, -B * B, d2);
    let odd_a = add_scaled(s, d3, -B * B, d1);
    let even_b = add_scaled(s, d4, -A * A, d2);
    let odd_b = add_scaled(s, d3, -A * A, d1);
    [
        add_scaled(s, s.add(d0, d4), -(A * A + B * B), d2),
        add_scaled(s, even_a, A, odd_a),
        add_scaled(s, even_a, -A, odd_a),
        add_scaled(s, even_b, B, odd_b),
        add_scaled(s, even_b, -B, odd_b),
        add_scaled(s, s.add(d1, d5), -(A * A + B * B), d3),
    ]
}

#[inline(always)]
fn backward<S: Simd>(s: S, [m0, m1, m2, m3, m4, m5]: [S::F; 6]) -> [S::F; 4] {
    let even_a = s.add(m1, m2);
    let odd_a = s.sub(m1, m2);
    let even_b = s.add(m3, m4);
    let odd_b = s.sub(m3, m4);
    [
        s.add(s.add(m0, even_a), even_b),
        add_scaled(s, s.mul(s.float(A), odd_a), B, odd_b),
        add_scaled(s, s.mul(s.float(A * A), even_a), B * B, even_b),
        add_scaled(s, add_scaled(s, m5, A * A * A, odd_a), B * B * B, odd_b),
    ]
}
