//! Work that needs no arithmetic, on vectors that are full of narrow elements.

use crate::counting::{counted, lesser};
use crate::element::Element;
use crate::memory::{bytes, part, part_mut};
use crate::simd::Simd;

pub trait Bytes: Simd {
    /// Calls `body(start, count)` for each vector of a row of `len` elements of `size` bytes. The last may overlap.
    #[inline(always)]
    fn packed_vectors(self, len: usize, size: usize, mut body: impl FnMut(usize, usize)) {
        let count = lesser(1 << len.ilog2(), size_of::<Self::I>() / size);
        for vector in counted(0..len / count) {
            framed!(self, body(vector * count, count));
        }
        if !len.is_multiple_of(count) {
            framed!(self, body(len - count, count));
        }
    }

    #[inline(always)]
    fn load_packed<T: Element>(self, values: &[T], at: usize, count: usize) -> Self::I {
        self.load_bytes(bytes::of(part(values, at, count)))
    }

    #[inline(always)]
    fn store_packed<T: Element>(self, values: &mut [T], at: usize, count: usize, vector: Self::I) {
        self.store_bytes(vector, bytes::of_mut(part_mut(values, at, count)));
    }
}

impl<S: Simd> Bytes for S {}
