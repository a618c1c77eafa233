//! Searches whose results are as long as what they find. The rest of each is filled with valid positions.

use bytemuck::{Pod, bytes_of};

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
/// `table` is scratch space for a hash table of those numbers. Its length is a power of two, above that of `values`.
pub fn unique<T: Pod + PartialEq>(
    []: [u32; 0],
    values: &[T],
    firsts: &mut [i32],
    ids: &mut [i32],
    count: &mut [i32],
    table: &mut [i32],
) {
    const FREE: i32 = -1;
    table.fill(FREE);
    firsts.fill(0);
    let mut found = 0;
    for ((position, &value), id) in (0..).zip(values).zip(ids) {
        let mut slot = (hash(value) >> (32 - table.len().ilog2())) as usize;
        while table[slot] != FREE && values[firsts[table[slot] as usize] as usize] != value {
            slot = (slot + 1) & (table.len() - 1);
        }
        if table[slot] == FREE {
            table[slot] = found;
            firsts[found as usize] = position;
            found += 1;
        }
        *id = table[slot];
    }
    count.fill(found);
}

/// Its upper bits are the best mixed.
fn hash<T: Pod + PartialEq>(value: T) -> u32 {
    // The two zeros of a float are equal, and their bits are not.
    let value = if value == T::zeroed() { T::zeroed() } else { value };
    bytes_of(&value).iter().fold(0, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b9))
}
