//! Register tiles: the sums that a kernel keeps in registers at once.

use crate::simd::Simd;
use core::marker::PhantomData;

/// A loop of a kernel: its length, and how far each step moves in the activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub len: usize,
    pub stride: usize,
}

impl Axis {
    pub const ONE: Self = Self { len: 1, stride: 0 };
}

/// `ROWS` by `VECTORS` sums, each split over `CHAINS` registers to hide latency.
pub struct Tile<const ROWS: usize, const VECTORS: usize, const CHAINS: usize>;

/// One tile for the instruction set of `LANES` lanes, and another for the rest.
pub struct ForLanes<const LANES: usize, Own, Other>(PhantomData<(Own, Other)>);

pub trait Tiling<S: Simd> {
    const ROWS: usize;
    const VECTORS: usize;
    const CHAINS: usize;
}

impl<S: Simd, const R: usize, const V: usize, const C: usize> Tiling<S> for Tile<R, V, C> {
    const ROWS: usize = R;
    const VECTORS: usize = V;
    const CHAINS: usize = C;
}

impl<S: Simd, const LANES: usize, Own: Tiling<S>, Other: Tiling<S>> Tiling<S> for ForLanes<LANES, Own, Other> {
    const ROWS: usize = if S::LANES == LANES { Own::ROWS } else { Other::ROWS };
    const VECTORS: usize = if S::LANES == LANES { Own::VECTORS } else { Other::VECTORS };
    const CHAINS: usize = if S::LANES == LANES { Own::CHAINS } else { Other::CHAINS };
}

/// The length of block `index`, when `len` things are cut into blocks of `size`.
#[inline(always)]
pub fn block_len(index: usize, size: usize, len: usize) -> usize {
    if len.is_multiple_of(size) || (index + 1) * size < len { size } else { len % size }
}

/// The first row or column of tile `index`. The last tile overlaps the one before it, so that all tiles run the same code.
#[inline(always)]
pub fn tile_start(index: usize, size: usize, len: usize) -> usize {
    if len.is_multiple_of(size) || index * size < len - size { index * size } else { len - size }
}

/// How many lanes of the vector at `column` are inside a row of `columns`.
#[inline(always)]
pub fn lanes_at<S: Simd>(column: usize, columns: usize) -> usize {
    if columns.is_multiple_of(S::LANES) || column + S::LANES <= columns { S::LANES } else { columns % S::LANES }
}
