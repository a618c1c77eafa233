//! Moves the rows that a ring keeps to its start.

use crate::memory::{part, part_mut, tail_mut};
use bytemuck::Pod;

/// Moves the elements from `by` on to the start, in pieces that do not overlap, so that firmware needs no `memmove`.
#[inline(always)]
pub fn slide<T: Pod>(by: usize, values: &mut [T]) {
    let kept = values.len() - by;
    for start in (0..kept.div_ceil(by)).map(|piece| piece * by) {
        let len = by.min(kept - start);
        let Some((to, from)) = tail_mut(values, start).split_at_mut_checked(by) else { return };
        part_mut(to, 0, len).copy_from_slice(part(from, 0, len));
    }
}
