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
        if k <= MOST_INSERTED && k > 0 {
            rank(&row[..k], k, positions);
            insert_the_rest(row, positions);
        } else {
            rank(row, k, order);
            positions.copy_from_slice(&order[..k]);
        }
    }
}

/// Beyond this many, values in rising order would take too long to insert.
const MOST_INSERTED: usize = 16;

/// `best` are the ranked positions of the first values. Each later value that beats the last of them takes its place.
fn insert_the_rest<T: PartialOrd + Copy>(values: &[T], best: &mut [i32]) {
    let last = best.len() - 1;
    let mut lowest = values[best[last] as usize];
    for (position, &value) in values.iter().enumerate().skip(best.len()) {
        if value <= lowest || descending(value, lowest).is_ge() {
            continue;
        }
        let mut place = last;
        while place > 0 && descending(value, values[best[place - 1] as usize]).is_lt() {
            best[place] = best[place - 1];
            place -= 1;
        }
        best[place] = position as i32;
        lowest = values[best[last] as usize];
    }
}
