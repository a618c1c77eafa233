//! Searches whose results are as long as what they find. The rest of each is filled with valid positions.

use bytemuck::{Pod, bytes_of};

/// The positions at which `mask` is not zero.
pub fn true_positions([]: [u32; 0], mask: &[u8], positions: &mut [i32], count: &mut [i32]) {
    let mut found = 0;
    for (start, flags) in (0..).step_by(u64::BITS as usize).zip(mask.chunks(u64::BITS as usize)) {
        let mut bits = as_bits(flags);
        while bits != 0 {
            positions[found] = start + bits.trailing_zeros() as i32;
            found += 1;
            bits &= bits - 1;
        }
    }
    positions[found..].fill(0);
    count.fill(found as i32);
}

/// A bit for each of up to 64 bytes, which is set if that is not zero.
#[inline(always)]
fn as_bits(flags: &[u8]) -> u64 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    /// A product with this gathers the highest bit of each byte in the highest byte.
    const GATHERER: u64 = 0x0002_0408_1020_4081;
    let (words, rest) = flags.as_chunks();
    let of_rest = rest.iter().rfold(0, |bits, &flag| bits << 1 | u64::from(flag != 0));
    words.iter().map(|&word| u64::from_le_bytes(word)).rfold(of_rest, |bits, word| {
        let highest_bits = (((word & LOW_BITS) + LOW_BITS) | word) & !LOW_BITS;
        bits << 8 | highest_bits.wrapping_mul(GATHERER) >> 56
    })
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
