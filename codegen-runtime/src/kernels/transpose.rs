//! Copies a matrix with its rows and columns exchanged, in tiles that are a cache line wide on both sides.

use super::tile::{Axis, block_len, tile_start};
use crate::counting::{counted, lesser};
use crate::memory::{bytes, part, part_mut};
use crate::simd::{BLOCK_BYTES, Simd};
use bytemuck::Pod;

/// `to[column * columns.stride + row] = from[row * rows.stride + column]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transpose {
    pub rows: Axis,
    pub columns: Axis,
}

impl Transpose {
    /// The bytes along each side of a tile.
    pub const SIDE_BYTES: usize = 64;

    /// Whether it weaves a few planes into dense pixels, as a picture's colours are.
    #[inline(always)]
    pub const fn weaves(self) -> bool {
        self.rows.len <= MOST_WOVEN_ROWS && self.columns.stride == self.rows.len
    }
}

const SIDE_BYTES: usize = Transpose::SIDE_BYTES;
/// So many tiles follow each other along the source's rows, which lets the processor fetch those ahead.
const RUN_TILES: usize = 16;
const MOST_WOVEN_ROWS: usize = 4;

/// `T` has one, two or four bytes.
#[inline(always)]
pub fn transpose<S: Simd, T: Pod>(simd: S, shape: Transpose, from: &[T], to: &mut [T]) {
    if shape.weaves() {
        return weave(shape, from, to);
    }
    let Transpose { rows, columns } = shape;
    let size = size_of::<T>();
    // The elements of a block. So many rows are a band, and each square of a band is transposed in registers.
    let block = BLOCK_BYTES / size;
    let height = lesser(rows.len, SIDE_BYTES / size);
    let width = lesser(columns.len, SIDE_BYTES / size);
    let mut squares = [0_u8; SIDE_BYTES * SIDE_BYTES];
    let column_tiles = columns.len.div_ceil(width);
    for run in counted(0..column_tiles.div_ceil(RUN_TILES)) {
        for row_tile in counted(0..rows.len.div_ceil(height)) {
            let row = tile_start(row_tile, height, rows.len);
            for tile_in_run in counted(0..block_len(run, RUN_TILES, column_tiles)) {
                let column = tile_start(run * RUN_TILES + tile_in_run, width, columns.len);
                let from = part(from, row * rows.stride + column, (height - 1) * rows.stride + width);
                for band in counted(0..height.div_ceil(block)) {
                    let squares = part_mut(&mut squares, band * block * SIDE_BYTES, block * SIDE_BYTES);
                    framed!(
                        simd,
                        transpose_band(
                            simd,
                            #[inline(always)]
                            |row| part(from, lesser(band * block + row, height - 1) * rows.stride, width),
                            squares,
                        )
                    );
                }
                let to = part_mut(to, column * columns.stride + row, (width - 1) * columns.stride + height);
                for column in counted(0..width) {
                    let to = bytes::of_mut(part_mut(to, column * columns.stride, height));
                    let at = column % block * SIDE_BYTES + column / block * BLOCK_BYTES;
                    unroll!(band < SIDE_BYTES / BLOCK_BYTES, {
                    if band * block < height {
                        let len = lesser(block, height - band * block) * size;
                        let square_row = part(&squares, band * block * SIDE_BYTES + at, len);
                        bytes::copy(square_row, part_mut(to, band * BLOCK_BYTES, len));
                    }
                }, 0 1 2 3);
                }
            }
        }
    }
}

/// A plain loop, for which LLVM knows each instruction set's shuffles.
#[inline(always)]
fn weave<T: Pod>(Transpose { rows, columns }: Transpose, from: &[T], to: &mut [T]) {
    let from = part(from, 0, (rows.len - 1) * rows.stride + columns.len);
    let to = part_mut(to, 0, columns.len * rows.len);
    for column in 0..columns.len {
        unroll!(row < MOST_WOVEN_ROWS, {
            if row < rows.len {
                part_mut(to, column * rows.len + row, 1)[0] = part(from, row * rows.stride + column, 1)[0];
            }
        }, 0 1 2 3);
    }
}

/// Writes the rows of a band to `squares`, with each square transposed where it lies.
#[inline(always)]
fn transpose_band<'a, S: Simd, T: Pod>(simd: S, row: impl Fn(usize) -> &'a [T], squares: &mut [u8]) {
    let vector_bytes = size_of::<S::I>();
    let row_bytes = size_of_val(row(0));
    for vector in counted(0..row_bytes.div_ceil(vector_bytes)) {
        let start = vector * vector_bytes;
        let len = lesser(vector_bytes, row_bytes - start);
        let mut vectors = [simd.int(0); BLOCK_BYTES];
        unroll!(index < BLOCK_BYTES / size_of::<T>(), {
            vectors[index] = simd.load_bytes(part(bytes::of(row(index)), start, len));
        }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        // Each perfect shuffle moves one bit of the row's number into the column's.
        unroll!(_round < (BLOCK_BYTES / size_of::<T>()).ilog2(), { vectors = shuffled::<S, T>(simd, vectors); }, 0 1 2 3);
        unroll!(index < BLOCK_BYTES / size_of::<T>(), {
            simd.store_bytes(vectors[index], part_mut(squares, index * SIDE_BYTES + start, vector_bytes));
        }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
}

#[inline(always)]
fn shuffled<S: Simd, T>(simd: S, vectors: [S::I; BLOCK_BYTES]) -> [S::I; BLOCK_BYTES] {
    let half = BLOCK_BYTES / size_of::<T>() / 2;
    let mut result = vectors;
    unroll!(pair < BLOCK_BYTES / size_of::<T>() / 2, {
        [result[2 * pair], result[2 * pair + 1]] = simd.zip(size_of::<T>(), vectors[pair], vectors[pair + half]);
    }, 0 1 2 3 4 5 6 7);
    result
}
