//! 8-bit matrix products for cores with many registers and no multiply-add. Two rows share each multiplication, as
//! `low + (high << 16)`.
//!
//! A half holds the sum of two products. The high halves are taken out and added up on their own, and the sum of the low
//! ones follows from that of the wholes.

use super::Matmul;
use super::matmul::place;
use super::tile::tile_start;
use crate::counting::{counted, lesser};
use crate::memory::{part, part_mut};
use crate::simd::{Scalar, Simd};

/// Makes a low half positive, so that it does not borrow from the high one.
const BIAS: i32 = 1 << 15;
/// The passes that are written out in the innermost loop.
const UNROLLED: usize = 4;

/// As `matmul`, in tiles of `STACKS` pairs of rows by `COLUMNS`. The weights come in groups of two, and none is -128.
///
/// `scratch` holds the window of each pair.
#[inline(always)]
pub fn stacked<S: Simd<I = i32>, const STACKS: usize, const COLUMNS: usize>(
    _: S,
    shape: Matmul,
    activations: &[i8],
    weights: &[i8],
    scratch: &mut [i32],
    mut finish: impl FnMut(i32, usize, usize, usize, usize),
) {
    let passes = shape.taps[0].len * shape.taps[1].len * shape.taps[2].len * shape.groups;
    let scratch = part_mut(scratch, 0, 2 * STACKS * passes);
    let tile_rows = lesser(shape.rows.len, 2 * STACKS);
    let high_row = tile_rows - STACKS;
    for line in counted(0..shape.lines.len) {
        for tile in counted(0..shape.rows.len.div_ceil(tile_rows)) {
            let row = tile_start(tile, tile_rows, shape.rows.len);
            stack::<STACKS>(shape, activations, line * shape.lines.stride + row * shape.rows.stride, high_row, scratch);
            for panel in counted(0..shape.columns.div_ceil(COLUMNS)) {
                let weights = part(weights, panel * 2 * COLUMNS * passes, 2 * COLUMNS * passes);
                let sums = tile_sums::<STACKS, COLUMNS>(passes, scratch, weights);
                unroll!(offset < COLUMNS, {
                    let column = panel * COLUMNS + offset;
                    if shape.columns.is_multiple_of(COLUMNS) || column < shape.columns {
                        unroll!(pair < STACKS, {
                            let [whole, high] = sums[offset][pair];
                            finish(whole.wrapping_sub(high << 16), line, row + pair, column, 1);
                            finish(high, line, row + high_row + pair, column, 1);
                        }, 0 1 2 3);
                    }
                }, 0 1 2 3);
            }
        }
    }
}

/// Fills `scratch` as `[term][pair]`, from the windows of the rows that start at `first`.
#[inline(always)]
fn stack<const STACKS: usize>(shape: Matmul, activations: &[i8], first: usize, high_row: usize, scratch: &mut [i32]) {
    let [outer, middle, inner] = shape.taps;
    let run = 2 * shape.groups;
    for tap in counted(0..outer.len * middle.len * inner.len) {
        let taps = [tap / inner.len / middle.len, tap / inner.len % middle.len, tap % inner.len];
        let at = first + place(taps, [outer.stride, middle.stride, inner.stride]);
        let rows = part(activations, at, (high_row + STACKS - 1) * shape.rows.stride + run);
        let stacks = part_mut(scratch, tap * run * STACKS, run * STACKS);
        for term in counted(0..run) {
            unroll!(pair < STACKS, {
                let low = rows[pair * shape.rows.stride + term];
                let high = rows[(high_row + pair) * shape.rows.stride + term];
                stacks[term * STACKS + pair] = i32::from(low) + (i32::from(high) << 16);
            }, 0 1 2 3);
        }
    }
}

/// For each column and pair: the sum of the wholes, and that of the high halves.
#[inline(always)]
fn tile_sums<const STACKS: usize, const COLUMNS: usize>(
    passes: usize,
    stacks: &[i32],
    weights: &[i8],
) -> [[[i32; 2]; STACKS]; COLUMNS] {
    let mut sums = [[[BIAS.wrapping_mul(passes as i32).wrapping_neg(), 0]; STACKS]; COLUMNS];
    macro_rules! add_pass {
        ($pass:expr) => {
            let stacks = part(stacks, $pass * 2 * STACKS, 2 * STACKS);
            let weights = part(weights, $pass * 2 * COLUMNS, 2 * COLUMNS);
            unroll!(pair < STACKS, {
                unroll!(column < COLUMNS, {
                    let [first, second] = [weights[2 * column], weights[2 * column + 1]].map(i32::from);
                    add_products(&mut sums[column][pair], [stacks[pair], stacks[STACKS + pair]], [first, second]);
                }, 0 1 2 3);
            }, 0 1 2 3);
        };
    }
    for round in counted(0..passes / UNROLLED) {
        unroll!(pass < UNROLLED, { add_pass!(round * UNROLLED + pass); }, 0 1 2 3);
    }
    for pass in counted(passes - passes % UNROLLED..passes) {
        add_pass!(pass);
    }
    sums
}

#[inline(always)]
fn add_products([whole, high]: &mut [i32; 2], stacks: [i32; 2], weights: [i32; 2]) {
    let both = stacks[0].wrapping_mul(weights[0]).wrapping_add(stacks[1].wrapping_mul(weights[1])).wrapping_add(BIAS);
    // As products by one, the sums stay in this order.
    *whole = Scalar.dot_singles(*whole, both, 1);
    *high = Scalar.dot_singles(*high, both >> 16, 1);
}

#[cfg(test)]
mod tests {
    use super::tile_sums;

    #[test]
    fn extreme_products_stay_in_their_halves() {
        const PASSES: usize = 301;
        for (low, high) in [(-128, -128), (-128, 127), (127, -128), (127, 127), (-1, 0), (0, -1)] {
            let weights = [[127, 127, -127, -127]; PASSES];
            let sums = tile_sums::<1, 2>(PASSES, &[low + (high << 16); 2 * PASSES], weights.as_flattened());
            for ([[whole, upper]], weight) in sums.into_iter().zip([127, -127]) {
                let expected = [low, high].map(|activation| 2 * PASSES as i32 * activation * weight);
                assert_eq!([whole.wrapping_sub(upper << 16), upper], expected);
            }
        }
    }
}
