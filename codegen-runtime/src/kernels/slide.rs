//! Moves the rows that a ring keeps to its start.

use crate::memory::{part, part_mut, tail, tail_mut};
use bytemuck::{Pod, cast_slice, cast_slice_mut, try_cast_slice, try_cast_slice_mut};

type Block = [u32; 8];

/// Moves the elements from `by` on to the start, in pieces that do not overlap, so that firmware needs no `memmove`.
#[inline(always)]
pub fn slide<T: Pod>(by: usize, values: &mut [T]) {
    let kept = values.len() - by;
    for start in (0..kept.div_ceil(by)).map(|piece| piece * by) {
        let len = by.min(kept - start);
        let Some((to, from)) = tail_mut(values, start).split_at_mut_checked(by) else { return };
        copy(cast_slice(part(from, 0, len)), cast_slice_mut(part_mut(to, 0, len)));
    }
}

/// Firmware's `memcpy` goes word by word, at twice the cost of whole blocks.
#[inline(always)]
fn copy(from: &[u8], to: &mut [u8]) {
    let len = if cfg!(target_os = "none") { from.len() - from.len() % size_of::<Block>() } else { 0 };
    let blocks = (try_cast_slice::<_, Block>(part(from, 0, len)), try_cast_slice_mut(part_mut(to, 0, len)));
    let mut copied = 0;
    if let (Ok(from), Ok(to)) = blocks {
        for (from, to) in from.iter().zip(to) {
            *to = *from;
            // Keeps the optimiser from turning the loop into that call.
            core::hint::black_box(());
        }
        copied = len;
    }
    tail_mut(to, copied).copy_from_slice(tail(from, copied));
}
