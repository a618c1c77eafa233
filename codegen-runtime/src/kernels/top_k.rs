//! The largest values of each row.

use core::cmp::Ordering;

/// Orders larger values first and NaN last, so that sorting sees a total order.
pub(super) fn descending<T: PartialOrd>(a: T, b: T) -> Ordering {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    b.partial_cmp(&a).unwrap_or_else(|| is_nan(&a).cmp(&is_nan(&b)))
}

/// Puts the positions of the `k` largest of `values` first in `order`, largest first; earlier positions win ties.
pub(super) fn rank<T: PartialOrd + Copy>(values: &[T], k: usize, order: &mut [i32]) {
    for (slot, position) in order.iter_mut().zip(0..) {
        *slot = position;
    }
    let compare = |first: &i32, second: &i32| {
        let by_value = descending(values[*first as usize], values[*second as usize]);
        by_value.then(first.cmp(second))
    };
    if k < order.len() {
        order.select_nth_unstable_by(k, compare);
    }
    order[..k].sort_unstable_by(compare);
}

/// The positions of the `k` largest values of each row. `order` is scratch space, as long as a row.
pub fn top_k<T: PartialOrd + Copy>(k: usize, values: &[T], positions: &mut [i32], order: &mut [i32]) {
    for (row, positions) in values.chunks_exact(order.len()).zip(positions.chunks_exact_mut(k)) {
        rank(row, k, order);
        positions.copy_from_slice(&order[..k]);
    }
}
