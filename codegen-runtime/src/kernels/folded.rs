//! A float convolution of few channels, with several neighbouring pixels side by side in one vector.
//!
//! Each pixel's weights are zero outside its own window. Zero times infinity or NaN is NaN, so a sum that comes out as
//! NaN is computed again from its own window alone.

use super::Dot;
use super::matmul::{Matmul, matmul, place};
use super::tile::Tiling;
use crate::counting::counted;
use crate::element::Access;
use crate::memory::{part, tail};
use crate::simd::{MAX_LANES, Scalar, Simd};
use bytemuck::{Pod, cast};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Folded {
    pub product: Matmul,
    /// The columns of one pixel.
    pub channels: usize,
    /// The activations under each tap that one pixel's window has.
    pub run: usize,
    /// How far that run moves from each pixel to the next.
    pub shift: usize,
}

/// As [`matmul`].
#[inline(always)]
pub fn folded<S: Simd, T: Tiling<S>, W: Pod>(
    simd: S,
    shape: Folded,
    activations: &[f32],
    weights: &[W],
    mut finish: impl FnMut(S::F, usize, usize, usize, usize),
) where
    f32: Dot<W>,
{
    matmul::<S, T, f32, W>(
        simd,
        shape.product,
        activations,
        weights,
        #[inline(always)]
        |sum, line, row, column, lanes| {
            let mut sum: S::F = cast(sum);
            if simd.has_nan(sum) {
                let mut sums = cast(simd.lanes(simd.bits(sum)));
                repair(&shape, activations, weights, [line, row, column], &mut sums, lanes);
                sum = simd.load(&sums, 0, S::LANES);
            }
            finish(sum, line, row, column, lanes);
        },
    );
}

#[cold]
#[inline(never)]
fn repair<W: Pod>(
    shape: &Folded,
    activations: &[f32],
    weights: &[W],
    [line, row, first_column]: [usize; 3],
    sums: &mut [f32; MAX_LANES],
    lanes: usize,
) where
    f32: Dot<W>,
{
    let Matmul { lines, rows, taps, weights: panels, .. } = shape.product;
    let activations = tail(activations, line * lines.stride + row * rows.stride);
    for (column, sum) in (first_column..).zip(&mut sums[..lanes]).filter(|(_, sum)| sum.is_nan()) {
        *sum = 0.0;
        let first_term = column / shape.channels * shape.shift;
        for tap in counted(0..taps[0].len * taps[1].len * taps[2].len) {
            let tap = [tap / taps[2].len / taps[1].len, tap / taps[2].len % taps[1].len, tap % taps[2].len];
            let run = tail(activations, place(tap, taps.map(|axis| axis.stride)));
            let run_weights = tail(weights, panels.start(column, 1) + place(tap, panels.tap_strides));
            for term in first_term..first_term + shape.run {
                let weight: f32 = cast(f32::weights(Scalar, part(run_weights, term * panels.group_stride, 1)));
                *sum += Scalar.get(run, term) * weight;
            }
        }
    }
}
