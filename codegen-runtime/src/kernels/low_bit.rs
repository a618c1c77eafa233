//! Groups of four weights of 4 or 2 bits, in two bytes or in one.

use crate::simd::Simd;

/// The lowest bit of a group's `term`, when `packing` weights share a byte.
pub const fn packed_position(packing: usize, term: usize) -> usize {
    if packing == 2 { [4, 12, 0, 8][term] } else { 2 * term }
}

/// A group in each lane, with each weight in the top bits of its own byte.
#[inline(always)]
pub fn unpack<S: Simd>(simd: S, groups: &[u8], packing: usize) -> S::I {
    let packed = simd.load_bytes(groups);
    if packing == 2 {
        let group = simd.widen_u16(packed);
        return simd.and(simd.or(group, simd.shift_left(group, simd.int(20))), simd.int(0xf0f0_f0f0_u32 as i32));
    }
    let group = simd.widen_u8(packed);
    let twice = simd.or(group, simd.shift_left(group, simd.int(12)));
    let spread = simd.or(simd.shift_left(twice, simd.int(6)), simd.shift_left(twice, simd.int(12)));
    simd.and(spread, simd.int(0xc0c0_c0c0_u32 as i32))
}
