use super::{out_of_bounds, part};
use crate::element::Element;
use crate::simd::Simd;
use core::marker::PhantomData;
use core::slice::{from_raw_parts, from_raw_parts_mut};

/// The index of the last row, and of the last column.
const LAST: usize = 5;

/// Six by six vectors whose strides are known only at run time. One check covers them all.
pub(crate) struct Grid<S, Slice> {
    values: Slice,
    at: usize,
    row_stride: usize,
    column_stride: usize,
    simd: PhantomData<S>,
}

impl<S: Simd, Slice: AsRef<[f32]>> Grid<S, Slice> {
    #[inline(always)]
    pub fn new(values: Slice, at: usize, [row_stride, column_stride]: [usize; 2]) -> Self {
        let farthest_vector = row_stride.saturating_add(column_stride).saturating_mul(LAST);
        part(values.as_ref(), at, farthest_vector.saturating_add(S::LANES));
        Self { values, at, row_stride, column_stride, simd: PhantomData }
    }

    #[inline(always)]
    fn position(&self, row: usize, column: usize) -> usize {
        if row.max(column) > LAST {
            out_of_bounds();
        }
        self.at + row * self.row_stride + column * self.column_stride
    }
}

impl<S: Simd> Grid<S, &[f32]> {
    #[inline(always)]
    fn load(&self, simd: S, row: usize, column: usize) -> S::F {
        // SAFETY: `new` checked the farthest vector.
        f32::load(simd, unsafe { from_raw_parts(self.values.as_ptr().add(self.position(row, column)), S::LANES) })
    }

    #[inline(always)]
    pub fn row(&self, simd: S, row: usize) -> [S::F; 6] {
        [
            self.load(simd, row, 0),
            self.load(simd, row, 1),
            self.load(simd, row, 2),
            self.load(simd, row, 3),
            self.load(simd, row, 4),
            self.load(simd, row, 5),
        ]
    }
}

impl<S: Simd> Grid<S, &mut [f32]> {
    #[inline(always)]
    pub fn store(&mut self, simd: S, row: usize, column: usize, vector: S::F) {
        let at = self.position(row, column);
        // SAFETY: `new` checked the farthest vector.
        f32::store(simd, vector, unsafe { from_raw_parts_mut(self.values.as_mut_ptr().add(at), S::LANES) });
    }
}
