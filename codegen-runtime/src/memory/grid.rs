use super::{bytes, out_of_bounds, part};
use crate::element::Element;
use crate::simd::Simd;
use core::marker::PhantomData;
use core::ops::Deref;

/// The index of the last row, and of the last column.
const LAST: usize = 5;

/// Six by six vectors, each full of elements, whose strides are known only at run time. One check covers them all.
pub(crate) struct Grid<S, Slice> {
    values: Slice,
    at: usize,
    row_stride: usize,
    column_stride: usize,
    simd: PhantomData<S>,
}

impl<S: Simd, T: Element, Slice: Deref<Target = [T]>> Grid<S, Slice> {
    const VECTOR_LEN: usize = size_of::<T::Vector<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn new(_simd: S, values: Slice, at: usize, [row_stride, column_stride]: [usize; 2]) -> Self {
        let farthest_vector = row_stride.saturating_add(column_stride).saturating_mul(LAST);
        part(&values, at, farthest_vector.saturating_add(Self::VECTOR_LEN));
        Self { values, at, row_stride, column_stride, simd: PhantomData }
    }

    #[inline(always)]
    fn position(&self, row: usize, column: usize) -> usize {
        if row > LAST || column > LAST {
            out_of_bounds();
        }
        self.at + row * self.row_stride + column * self.column_stride
    }
}

impl<S: Simd, T: Element> Grid<S, &[T]> {
    #[inline(always)]
    fn load(&self, row: usize, column: usize) -> T::Vector<S> {
        // SAFETY: `new` checked the farthest vector, and any bytes are a vector.
        unsafe { bytes::load(self.values.as_ptr().add(self.position(row, column)).cast()) }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> [T::Vector<S>; 6] {
        [
            self.load(row, 0),
            self.load(row, 1),
            self.load(row, 2),
            self.load(row, 3),
            self.load(row, 4),
            self.load(row, 5),
        ]
    }
}

impl<S: Simd, T: Element> Grid<S, &mut [T]> {
    #[inline(always)]
    pub fn store(&mut self, row: usize, column: usize, vector: T::Vector<S>) {
        let at = self.position(row, column);
        // SAFETY: `new` checked the farthest vector, and any bytes are elements.
        unsafe { bytes::store(self.values.as_mut_ptr().add(at).cast(), vector) }
    }
}
