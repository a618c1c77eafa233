//! The transforms for 8-bit products, which are exact.
//!
//! At the points 0, ±1, ±2 and infinity, transformed activations and weights fit in 16 bits. All fractions move to the
//! last transform, which then gives 576 times each sum, modulo 2^32. That determines a sum of 26 bits.

use super::chunked::Transforms;
use super::{Taps, Tiles, column_of};
use crate::counting::counted;
use crate::element::Element;
use crate::kernels::widened::unsigned_pairs;
use crate::memory::Grid;
use crate::simd::Simd;

/// The channels in a lane of bytes. Its even and its odd channels each become a lane of pairs.
const GROUP: usize = 4;
/// Modulo 2^32, a product with this divides by 9.
const NINTH: i32 = 0x38e3_8e39;
/// The rest of 576.
const SPARE_BITS: i32 = 6;

/// Every sum must be smaller than this, with activations counted from 0 to 255.
pub const WINOGRAD_SUM_LIMIT: i64 = 1 << (31 - SPARE_BITS);

macro_rules! transforms {
    ($($byte:ty),*) => {$(
        impl<S: Simd> Transforms<S, i8> for $byte {
            type Lane = i32;
            type Factor = i16;

            #[inline(always)]
            fn inputs(simd: S, tiles: Tiles, first: usize, activations: &[Self], inputs: &mut [i32]) -> u64 {
                transform_inputs(simd, tiles, first, activations, inputs);
                0
            }

            #[inline(always)]
            fn evaluate(simd: S, taps: [S::I; 3]) -> [S::I; 6] {
                evaluate(simd, taps)
            }

            #[inline(always)]
            fn part(simd: S, weights: S::I, part: usize) -> S::I {
                simd.alternate_i8(weights, part)
            }

            #[inline(always)]
            fn output(simd: S, outputs: &[i32], plane: usize, sums: &mut [[S::I; 4]; 4]) {
                transform_output(simd, outputs, plane, sums);
            }

            #[inline(always)]
            fn directly(_: S, _: Tiles, _: &[Self], _: Taps<i8>, _: &mut [[S::I; 4]; 4]) {
                unreachable!("integers are exact in every tile")
            }
        }
    )*};
}

transforms!(u8, i8);

// The transforms do not depend on the layer, so all layers share one copy of each.

/// Transforms a batch of tiles from the `first`.
#[inline(always)]
fn transform_inputs<S: Simd, A: Element<Vector<S> = S::I>>(
    simd: S,
    tiles: Tiles,
    first: usize,
    activations: &[A],
    inputs: &mut [i32],
) {
    simd.enter(
        #[inline(always)]
        move || {
                        let plane = tiles.plane(2);
            for tile in counted(0..tiles.batch) {
                let start = tiles.start(tiles.corner(first + tile));
                for group in (0..tiles.groups).step_by(S::LANES) {
                    let at = start + group * GROUP;
                    let from = Grid::new(simd, activations, at, [tiles.lines.stride, tiles.rows.stride]);
                    for parity in counted(0..2) {
                        let at = (2 * tile + parity) * tiles.run() + group;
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
