//! 8-bit matrix products by instructions that multiply two rows of eight bytes by two such columns, as Arm's i8mm has.
//!
//! The weights keep the layout that other instruction sets read. A block of activations, and then the weights of a few
//! columns at a time, are rearranged in scratch memory.

use super::Dot;
use super::matmul::{Matmul, matmul, place};
use super::tile::{Tiling, block_len, lanes_at};
use crate::counting::{counted, lesser};
use crate::element::{Access, Element};
use crate::memory::{bytes, part, part_mut};
use crate::simd::Simd;
use bytemuck::Pod;

/// The terms in a lane, and the lanes of a vector.
const GROUP: usize = 4;
const LANES: usize = 4;
/// The rows and the columns of a tile.
const SIDE: usize = 8;
/// The lanes that two groups of either operand of a tile take. A vector has two rows or columns of them.
const STEP: usize = 2 * SIDE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Squares {
    pub product: Matmul,
    /// The tiles whose activations are rearranged together.
    pub block_tiles: usize,
}

impl Squares {
    pub const SIDE: usize = SIDE;

    /// The groups of a sum.
    #[inline(always)]
    const fn passes(self) -> usize {
        let [outer, middle, inner] = self.product.taps;
        outer.len * middle.len * inner.len * self.product.groups
    }

    /// The lanes of one operand of one tile.
    #[inline(always)]
    const fn operand_len(self) -> usize {
        self.passes().div_ceil(2) * STEP
    }

    pub const fn scratch_len(self) -> usize {
        (1 + self.block_tiles) * self.operand_len()
    }
}

/// As [`matmul`], which it leaves the work to without such instructions.
#[inline(always)]
pub fn squares<S: Simd, T: Tiling<S>, A: Dot<W> + Element<Vector<S> = S::I>, W: Pod>(
    simd: S,
    shape: Squares,
    activations: &[A],
    weights: &[W],
    scratch: &mut [i32],
    mut finish: impl FnMut(S::I, usize, usize, usize, usize),
) {
    if const { !S::MULTIPLIES_SQUARES } {
        return matmul::<S, T, A, W>(simd, shape.product, activations, weights, finish);
    }
    let Matmul { lines, rows, columns, .. } = shape.product;
    let len = shape.operand_len();
    let (column_pairs, row_pairs) = part_mut(scratch, 0, shape.scratch_len()).split_at_mut(len);
    let positions = lines.len * rows.len;
    let tiles = positions.div_ceil(SIDE);
    let mut sums = [[simd.int(0); SIDE / LANES]; SIDE];
    for block in counted(0..tiles.div_ceil(shape.block_tiles)) {
        let tiles_in_block = block_len(block, shape.block_tiles, tiles);
        let first_position = block * shape.block_tiles * SIDE;
        for index in counted(0..tiles_in_block * SIDE) {
            let position = lesser(first_position + index, positions - 1);
            let start = position / rows.len * lines.stride + position % rows.len * rows.stride;
            let tile = part_mut(row_pairs, index / SIDE * len, len);
            framed!(simd, place_row(simd, shape.product, (activations, start), tile, index % SIDE));
        }
        for column_tile in counted(0..columns.div_ceil(SIDE)) {
            framed!(simd, pair_columns::<S, A, W>(simd, shape, weights, column_tile * SIDE, column_pairs));
            for tile in counted(0..tiles_in_block) {
                framed!(simd, tile_sums(simd, part(row_pairs, tile * len, len), column_pairs, &mut sums));
                let first_position = first_position + tile * SIDE;
                let tile_rows =
                    if positions.is_multiple_of(SIDE) { SIDE } else { lesser(SIDE, positions - first_position) };
                for tile_row in counted(0..tile_rows) {
                    let position = first_position + tile_row;
                    let (line, row) =
                        if lines.len == 1 { (0, position) } else { (position / rows.len, position % rows.len) };
                    for vector in counted(0..SIDE / LANES) {
                        let column = column_tile * SIDE + vector * LANES;
                        if columns.is_multiple_of(SIDE) || column < columns {
                            let sum = shape.product.weights.true_sum::<S, A, W>(simd, sums[tile_row][vector]);
                            finish(sum, line, row, column, lanes_at::<S>(column, columns));
                        }
                    }
                }
            }
        }
    }
}

/// Copies the activations of one of a tile's rows, as signed bytes, to their places in it.
#[inline(always)]
fn place_row<S: Simd, A: Element>(
    simd: S,
    shape: Matmul,
    (activations, start): (&[A], usize),
    tile: &mut [i32],
    tile_row: usize,
) {
    let [outer, middle, inner] = shape.taps;
    let groups_at_once = if shape.groups.is_multiple_of(2) { 2 } else { 1 };
    let tile = part_mut(tile, 2 * tile_row, tile.len() - STEP + 2);
    for tap in counted(0..outer.len * middle.len * inner.len) {
        let indices = [tap / inner.len / middle.len, tap / inner.len % middle.len, tap % inner.len];
        let run_start = start + place(indices, [outer.stride, middle.stride, inner.stride]);
        let run = part(activations, run_start, shape.groups * GROUP);
        for piece in counted(0..shape.groups / groups_at_once) {
            let terms = simd.load_bytes(bytes::of(part(run, piece * groups_at_once * GROUP, groups_at_once * GROUP)));
            let signed = if A::IS_SIGNED_BYTE { terms } else { simd.offset_binary(terms) };
            let pass = tap * shape.groups + piece * groups_at_once;
            simd.store(tile, pass / 2 * STEP + pass % 2, groups_at_once, signed);
        }
    }
}

/// Writes the weights of a tile's columns. A missing last group is zeros.
#[inline(always)]
fn pair_columns<S: Simd, A: Dot<W> + Element<Vector<S> = S::I>, W: Pod>(
    simd: S,
    shape: Squares,
    weights: &[W],
    first_column: usize,
    pairs: &mut [i32],
) {
    let panels = shape.product.weights;
    let len = (shape.passes() - 1) * panels.group_stride + SIDE * GROUP / panels.packing;
    let weights = part(weights, panels.start(first_column, GROUP), len);
    for step in counted(0..shape.passes().div_ceil(2)) {
        let is_whole = shape.passes().is_multiple_of(2) || 2 * step + 1 < shape.passes();
        unroll!(vector < SIDE / LANES, {
            let at = 2 * step * panels.group_stride + panels.start(vector * LANES, GROUP);
            let first = panels.load::<S, A, W>(simd, weights, at);
            let second = if is_whole { panels.load::<S, A, W>(simd, weights, at + panels.group_stride) } else { simd.int(0) };
            let [left, right] = simd.zip(GROUP, first, second);
            simd.store(pairs, step * STEP + 2 * vector * LANES, LANES, left);
            simd.store(pairs, step * STEP + (2 * vector + 1) * LANES, LANES, right);
        }, 0 1);
    }
}

#[inline(always)]
fn tile_sums<S: Simd>(simd: S, row_pairs: &[i32], column_pairs: &[i32], sums: &mut [[S::I; SIDE / LANES]; SIDE]) {
    /// The steps in one pass of the loop.
    const UNROLLED: usize = 4;
    let mut squares = [[simd.int(0); SIDE / 2]; SIDE / 2];
    let steps = row_pairs.len() / STEP;
    for round in counted(0..steps / UNROLLED) {
        unroll!(step < UNROLLED, {
            framed!(simd, add_step(simd, row_pairs, column_pairs, round * UNROLLED + step, &mut squares));
        }, 0 1 2 3);
    }
    for step in counted(steps - steps % UNROLLED..steps) {
        framed!(simd, add_step(simd, row_pairs, column_pairs, step, &mut squares));
    }
    // A square has two sums of one row, and then the two of the next.
    unroll!(slot < SIDE * SIDE / LANES, {
        let (row, vector) = (slot / 2, slot % 2);
        let [left, right] = [2 * vector, 2 * vector + 1].map(
            #[inline(always)]
            |pair| simd.lanes(squares[row / 2][pair]),
        );
        let at = 2 * (row % 2);
        sums[row][vector] = simd.load_bytes(bytes::of(&[left[at], left[at + 1], right[at], right[at + 1]]));
    }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

#[inline(always)]
fn add_step<S: Simd>(
    simd: S,
    row_pairs: &[i32],
    column_pairs: &[i32],
    step: usize,
    squares: &mut [[S::I; SIDE / 2]; SIDE / 2],
) {
    unroll!(slot < SIDE * SIDE / LANES, {
        let (row, column) = (slot / 4, slot % 4);
        let rows = simd.load(row_pairs, step * STEP + row * LANES, LANES);
        let columns = simd.load(column_pairs, step * STEP + column * LANES, LANES);
        squares[row][column] = simd.dot_squares(squares[row][column], rows, columns);
    }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}
