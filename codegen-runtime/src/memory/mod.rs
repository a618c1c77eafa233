//! The arena and the weights: bytes that generated code sees as typed, disjoint slices.

pub(crate) mod bytes;
mod grid;
mod instance;
pub mod tensor;

pub(crate) use grid::Grid;
#[cfg(not(target_os = "none"))]
pub use instance::zeroed_box;
pub use instance::{Instance, padded};

use crate::{F16, Tensor};
use bytemuck::Pod;
use core::ops::Range;
use core::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

#[cfg(not(target_os = "none"))]
pub use alloc::boxed::Box;

// SAFETY: `F16` is a transparent `u16`.
unsafe impl bytemuck::Zeroable for F16 {}
// SAFETY: as above.
unsafe impl Pod for F16 {}

/// Bytes aligned for any element, and to a cache line where there is a cache.
#[derive(Clone)]
#[cfg_attr(target_os = "none", repr(C, align(8)))]
#[cfg_attr(not(target_os = "none"), repr(C, align(64)))]
pub struct Aligned<Bytes>(pub Bytes);

/// Memory that models which never run at once can share; see each model's `in_arena`.
pub type Arena<const BYTES: usize> = Aligned<[u8; BYTES]>;

impl<const BYTES: usize> Arena<BYTES> {
    /// Zeroed memory. As a `static` it lies in `.bss`, unless a `link_section` puts it elsewhere.
    #[must_use]
    pub const fn new() -> Self {
        Self([0; BYTES])
    }
}

impl<const BYTES: usize> Default for Arena<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

/// Reached only through a fault in the compiler. It formats nothing, which keeps `core::fmt` out of firmware.
#[cold]
#[inline(never)]
fn out_of_bounds() -> ! {
    panic!("tflite-aot generated an access out of bounds")
}

macro_rules! or_out_of_bounds {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => out_of_bounds(),
        }
    };
}

/// `values[at..at + len]`. This and the next three index as slices do, but format no message.
#[inline(always)]
pub fn part<T>(values: &[T], at: usize, len: usize) -> &[T] {
    if len > values.len() || at > values.len() - len {
        out_of_bounds();
    }
    // SAFETY: checked just above, in a form that takes one comparison when both lengths are constant.
    unsafe { &*slice_from_raw_parts(values.as_ptr().add(at), len) }
}

#[inline(always)]
pub fn part_mut<T>(values: &mut [T], at: usize, len: usize) -> &mut [T] {
    part(values, at, len);
    // SAFETY: `part` checked the range.
    unsafe { &mut *slice_from_raw_parts_mut(values.as_mut_ptr().add(at), len) }
}

#[inline(always)]
pub fn tail<T>(values: &[T], at: usize) -> &[T] {
    or_out_of_bounds!(values.get(at..))
}

#[inline(always)]
pub fn tail_mut<T>(values: &mut [T], at: usize) -> &mut [T] {
    or_out_of_bounds!(values.get_mut(at..))
}

/// Disjoint ranges of the arena.
#[inline(always)]
pub fn parts<const N: usize>(arena: &mut [u8], ranges: [Range<usize>; N]) -> [&mut [u8]; N] {
    or_out_of_bounds!(arena.get_disjoint_mut(ranges).ok())
}

/// The `N` elements that start `at` bytes into `bytes`.
#[inline(always)]
pub fn read<T: Pod, const N: usize>(bytes: &[u8], at: usize) -> &[T; N] {
    or_out_of_bounds!(elements(part(bytes, at, N * size_of::<T>())).first_chunk())
}

/// As [`read`], for writing.
#[inline(always)]
pub fn write<T: Pod, const N: usize>(bytes: &mut [u8], at: usize) -> &mut [T; N] {
    or_out_of_bounds!(elements_mut(part_mut(bytes, at, N * size_of::<T>())).first_chunk_mut())
}

/// Weights as the type that selects their kernel.
#[inline(always)]
pub fn weights_as<T: Pod>(weights: &[i8]) -> &[T] {
    elements(bytemuck::cast_slice(weights))
}

#[inline(always)]
fn elements<T: Pod>(bytes: &[u8]) -> &[T] {
    or_out_of_bounds!(bytemuck::try_cast_slice(bytes).ok())
}

#[inline(always)]
fn elements_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    or_out_of_bounds!(bytemuck::try_cast_slice_mut(bytes).ok())
}

/// Bytes as nested arrays.
#[inline(always)]
pub fn shaped<T: Tensor<Element: Pod>>(bytes: &[u8]) -> &T {
    or_out_of_bounds!(T::from_flat(elements(bytes)))
}

#[inline(always)]
pub fn shaped_mut<T: Tensor<Element: Pod>>(bytes: &mut [u8]) -> &mut T {
    or_out_of_bounds!(T::from_flat_mut(elements_mut(bytes)))
}

/// Bytes as `bool`s. Whatever they held before becomes valid first.
#[inline]
pub fn bools<T: Tensor<Element = bool>>(bytes: &mut [u8]) -> &mut T {
    bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    // SAFETY: each byte is now 0 or 1. A checked cast would go over them again, one by one.
    let flags = unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast::<bool>(), bytes.len()) };
    or_out_of_bounds!(T::from_flat_mut(flags))
}
