//! Searches whose results are as long as what they find. The rest of each is filled with valid positions.

/// The positions at which `mask` is not zero.
pub fn true_positions([]: [u32; 0], mask: &[u8], positions: &mut [i32], count: &mut [i32]) {
    let mut found = 0;
    for (position, &flag) in (0..).zip(mask) {
        // Writing every time spares a branch that cannot be predicted.
        positions[found] = position;
        found += usize::from(flag != 0);
    }
    positions[found..].fill(0);
    count.fill(found as i32);
}

/// Numbers the distinct values as they first appear. `firsts` gets where each does, and `ids` each element's number.
/// `order` sorts the values, with equal ones in their own order.
pub fn unique<T: PartialEq>(
    []: [u32; 0],
    values: &[T],
    order: &[i32],
    firsts: &mut [i32],
    ids: &mut [i32],
    count: &mut [i32],
) {
    // At first, `ids` holds where each element's value first appears.
    for run in order.chunk_by(|&a, &b| values[a as usize] == values[b as usize]) {
        run.iter().for_each(|&position| ids[position as usize] = run[0]);
    }
    let mut found = 0;
    firsts.fill(0);
    for position in 0..ids.len() {
        let first = ids[position] as usize;
        if first == position {
            (firsts[found], ids[position]) = (position as i32, found as i32);
            found += 1;
        } else {
            ids[position] = ids[first];
        }
    }
    count.fill(found as i32);
}
