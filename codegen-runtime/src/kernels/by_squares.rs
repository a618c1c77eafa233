//! A tile's products by instructions that multiply two rows of eight bytes by two such columns, as Arm's i8mm has.
//!
//! The weights keep the layout that other instruction sets read. Until [`separate`], the two vectors that two rows have
//! for the same columns hold squares of two rows by two columns.

use super::Dot;
use super::matmul::{Matmul, Rows};
use super::tile::Tiling;
use crate::memory::part;
use crate::simd::Simd;
use bytemuck::{Pod, cast, cast_slice};

pub const fn applies<S: Simd, T: Tiling<S>, A: Dot<W>, W>() -> bool {
    S::MULTIPLIES_SQUARES && A::GROUP == 4 && T::ROWS > 1 && T::CHAINS == 1
}

/// Adds two groups of terms to each sum, or only the first unless `is_whole`.
#[inline(always)]
pub fn add_groups<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    shape: &Matmul,
    sums: &mut [A::Vector<S>; 32],
    is_whole: bool,
    (activations, first_activation): (&Rows<A>, usize),
    (weights, first_weight): (&[W], usize),
) {
    let zero = simd.int(0);
    let terms = if is_whole { 2 * A::GROUP } else { A::GROUP };
    let row = |row: usize| part(activations[row], first_activation, terms);
    let mut row_pairs = [zero; 8];
    unroll!(pair < T::ROWS / 2, {
        let mut bytes = [0; 16];
        bytes[..terms].copy_from_slice(cast_slice(row(2 * pair)));
        bytes[8..8 + terms].copy_from_slice(cast_slice(row(2 * pair + 1)));
        let bytes = simd.load_bytes(&bytes);
        row_pairs[pair] = if A::IS_SIGNED_BYTE { bytes } else { simd.offset_binary(bytes) };
    }, 0 1 2 3 4 5 6 7);
    unroll!(vector < T::VECTORS, {
        let at = first_weight + shape.weights.start(vector * S::LANES, A::GROUP);
        let first = shape.weights.load::<S, A, W>(simd, weights, at);
        let second = if is_whole { shape.weights.load::<S, A, W>(simd, weights, at + shape.weights.group_stride) } else { cast(zero) };
        let column_pairs = simd.zip(4, cast(first), cast(second));
        unroll!(row < T::ROWS, {
            let sum = &mut sums[row * T::VECTORS + vector];
            *sum = cast(simd.dot_squares(cast(*sum), row_pairs[row / 2], column_pairs[row % 2]));
        }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }, 0 1 2 3 4 5 6 7);
}

/// Turns the squares into rows.
#[inline(always)]
pub fn separate<S: Simd, T: Tiling<S>>(simd: S, sums: &mut [S::I]) {
    unroll!(slot < T::ROWS / 2 * T::VECTORS, {
        let upper = slot / T::VECTORS * 2 * T::VECTORS + slot % T::VECTORS;
        let lower = upper + T::VECTORS;
        let [left, right] = [sums[upper], sums[lower]].map(#[inline(always)] |square| simd.lanes(square));
        sums[upper] = simd.load_bytes(cast_slice(&[left[0], left[1], right[0], right[1]]));
        sums[lower] = simd.load_bytes(cast_slice(&[left[2], left[3], right[2], right[3]]));
    }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}
