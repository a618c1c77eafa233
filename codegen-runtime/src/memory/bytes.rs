//! Elements as bytes, at any alignment. In a debug build the like in `core` and `bytemuck` check their pointers in calls
//! that stay calls however well the model's crate is optimised, and those would be most of a kernel's time.

#![expect(clippy::manual_slice_size_calculation, reason = "`size_of_val` would be such a call")]

use super::{part, part_mut};
use bytemuck::Pod;
use core::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

#[inline(always)]
pub(crate) fn of<T: Pod>(values: &[T]) -> &[u8] {
    // From this form LLVM sees more, such as that a loop fills memory.
    if cfg!(not(debug_assertions)) {
        return bytemuck::cast_slice(values);
    }
    // SAFETY: a `Pod` has no padding.
    unsafe { &*slice_from_raw_parts(values.as_ptr().cast(), values.len() * size_of::<T>()) }
}

#[inline(always)]
pub(crate) fn of_mut<T: Pod>(values: &mut [T]) -> &mut [u8] {
    if cfg!(not(debug_assertions)) {
        return bytemuck::cast_slice_mut(values);
    }
    // SAFETY: as above, and any bytes are a `Pod`.
    unsafe { &mut *slice_from_raw_parts_mut(values.as_mut_ptr().cast(), values.len() * size_of::<T>()) }
}

#[repr(C, packed)]
struct Unaligned<T>(T);

/// # Safety
/// `from` points to the bytes of a `T`.
#[inline(always)]
pub(crate) unsafe fn load<T: Pod>(from: *const u8) -> T {
    // SAFETY: the caller promises the bytes, and any bytes are a `T`.
    unsafe { (*from.cast::<Unaligned<T>>()).0 }
}

/// # Safety
/// `to` points to room for a `T`.
#[inline(always)]
pub(crate) unsafe fn store<T: Pod>(to: *mut u8, value: T) {
    // SAFETY: the caller promises the room.
    unsafe { (*to.cast::<Unaligned<T>>()).0 = value }
}

/// The first four bytes of `values`.
#[inline(always)]
pub(crate) fn first_lane<T: Pod>(values: &[T]) -> i32 {
    // SAFETY: `part` checks that they are there.
    unsafe { load(part(of(values), 0, 4).as_ptr()) }
}

/// Copies `from`, which is at most a vector, to the start of `to`.
#[cfg(not(debug_assertions))]
#[inline(always)]
pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    part_mut(to, 0, from.len()).copy_from_slice(from);
}

/// The same, as one array for each bit of the length.
#[cfg(debug_assertions)]
#[inline]
pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    assert!(from.len() < 128);
    let to = part_mut(to, 0, from.len());
    macro_rules! arrays { ($($len:literal)*) => {$(
        if from.len() & $len != 0 {
            let at = from.len() & !(2 * $len - 1);
            // SAFETY: the higher bits and this one add up to no more than the length of both.
            unsafe { store::<[u8; $len]>(to.as_mut_ptr().add(at), load(from.as_ptr().add(at))) }
        }
    )*}; }
    arrays!(64 32 16 8 4 2 1);
}

#[test]
fn every_length_is_copied_and_no_more() {
    let from: [u8; 64] = core::array::from_fn(|at| at as u8 + 1);
    for len in 0..=from.len() {
        let mut to = [0; 65];
        copy(&from[..len], &mut to);
        assert_eq!(to[..len], from[..len]);
        assert!(to[len..].iter().all(|&byte| byte == 0));
    }
}
