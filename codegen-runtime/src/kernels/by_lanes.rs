//! A tile's products by instructions that take one factor from a lane of a vector, as Arm's do. One load of a row's
//! activations then serves four groups.

use super::Dot;
use super::matmul::{Matmul, Rows};
use super::tile::Tiling;
use crate::memory::{bytes, part};
use crate::simd::Simd;
use bytemuck::{Pod, cast};

pub const GROUPS: usize = 4;

/// To floats and to signed bytes, where the registers hold a vector for each row beside the sums.
pub const fn applies<S: Simd, T: Tiling<S>, A: Dot<W>, W>() -> bool {
    let has_instruction = size_of::<A>() == size_of::<f32>() || (A::IS_SIGNED_BYTE && A::GROUP == 4);
    S::MULTIPLIES_BY_LANE && has_instruction && T::CHAINS == 1 && T::ROWS > 1 && T::ROWS * (T::VECTORS + 1) <= 27
}

/// Adds [`GROUPS`] groups of terms to each sum.
#[inline(always)]
pub fn add_groups<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    shape: &Matmul,
    sums: &mut [A::Vector<S>; 32],
    (activations, first_activation): (&Rows<A>, usize),
    (weights, first_weight): (&[W], usize),
) {
    let mut rows = [simd.int(0); 16];
    unroll!(row < T::ROWS, {
        let groups = part(activations[row], first_activation, GROUPS * A::GROUP);
        rows[row] = simd.load_bytes(bytes::of(groups));
    }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    unroll!(lane < GROUPS, {
        let at = first_weight + lane * shape.weights.group_stride;
        framed!(simd, add_lane::<S, T, A, W>(simd, shape, sums, (&rows, lane), (weights, at)));
    }, 0 1 2 3);
}

#[inline(always)]
fn add_lane<S: Simd, T: Tiling<S>, A: Dot<W>, W: Pod>(
    simd: S,
    shape: &Matmul,
    sums: &mut [A::Vector<S>; 32],
    (rows, lane): (&[S::I; 16], usize),
    (weights, first_weight): (&[W], usize),
) {
    let mut column = sums[0];
    unroll!(slot < T::ROWS * T::VECTORS, {
        let (vector, row) = (slot / T::ROWS, slot % T::ROWS);
        if row == 0 {
            let at = first_weight + shape.weights.start(vector * S::LANES, A::GROUP);
            column = shape.weights.load::<S, A, W>(simd, weights, at);
        }
        let sum = &mut sums[row * T::VECTORS + vector];
        *sum = if const { A::IS_SIGNED_BYTE } {
            cast(simd.dot_signed_quads_by_lane(cast(*sum), rows[row], lane, cast(column)))
        } else {
            A::accumulate(simd, *sum, cast(simd.repeat_lane(rows[row], lane)), column)
        };
    });
}
