//! Instruction sets as tokens: holding one proves that the processor has it, so kernels over [`Simd`] are safe code.

/// Implements methods of [`Simd`] as one expression of intrinsics each.
#[cfg(any(x86_vectors, neon_vectors))]
macro_rules! intrinsics {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: the token proves the instruction set, and the intrinsics touch no memory.
            unsafe { $body }
        }
    )*};
}

/// The same, for safe expressions.
macro_rules! expressions {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            $body
        }
    )*};
}

#[cfg(x86_vectors)]
mod avx2;
#[cfg(x86_vectors)]
mod avx512;
#[cfg(cortex_m_assembly)]
mod dsp;
mod dsp_tile;
mod level;
#[cfg(neon_vectors)]
mod neon;
mod scalar;
#[cfg(x86_vectors)]
mod sse2;
#[cfg(target_arch = "wasm32")]
mod wasm;

pub use dsp_tile::DspTile;
pub use level::{Level, dispatch};
pub use scalar::{Dsp, OneLane, Scalar};

use crate::counting::{counted, lesser};
use crate::memory::{bytes, part, part_mut};
use bytemuck::{Pod, bytes_of, bytes_of_mut, cast};

/// The lanes of the widest back end.
pub const MAX_LANES: usize = 16;

/// The bytes within which every back end with vectors can shuffle cheaply.
pub const BLOCK_BYTES: usize = 16;

// The fields of an `f32`.
pub(crate) const MANTISSA_BITS: i32 = 23;
pub(crate) const EXPONENT_BIAS: i32 = 127;

// Those of a half-precision number.
pub(crate) const F16_SIGN: i32 = 0x8000;
pub(crate) const F16_INFINITY: i32 = 0x7c00;
/// How much shorter its mantissa is.
pub(crate) const F16_MISSING_BITS: i32 = 13;

/// Vectors of 32-bit lanes. Integers wrap. Comparisons give 0 or 1 in each lane.
///
/// A provided method is the operation's definition; a back end overrides it where it has an instruction.
pub trait Simd: Copy {
    const LANES: usize;
    /// Whether a product of four bytes to a lane is at least as quick as two of pairs.
    const MULTIPLIES_BYTES: bool = true;
    /// Whether a product can take one factor from a lane of a vector, for nothing. It then has four lanes.
    const MULTIPLIES_BY_LANE: bool = false;
    /// Whether it has [`Self::dot_squares`].
    const MULTIPLIES_SQUARES: bool = false;
    /// Whether [`Self::mul_add`] is known to round once.
    const FUSES_PRODUCTS: bool = false;
    /// `f32` lanes.
    type F: Pod;
    /// `i32` lanes.
    type I: Pod;

    /// Runs `body` in a function compiled for this instruction set. Everything that it calls must be inlined.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    fn float(self, value: f32) -> Self::F;
    fn add(self, a: Self::F, b: Self::F) -> Self::F;
    fn sub(self, a: Self::F, b: Self::F) -> Self::F;
    fn mul(self, a: Self::F, b: Self::F) -> Self::F;
    fn div(self, a: Self::F, b: Self::F) -> Self::F;
    /// `if a < b { a } else { b }`: a NaN in either gives `b`.
    fn min(self, a: Self::F, b: Self::F) -> Self::F;
    /// `if a > b { a } else { b }`: a NaN in either gives `b`.
    fn max(self, a: Self::F, b: Self::F) -> Self::F;
    fn sqrt(self, a: Self::F) -> Self::F;
    fn less(self, a: Self::F, b: Self::F) -> Self::I;
    fn less_equal(self, a: Self::F, b: Self::F) -> Self::I;
    fn equal(self, a: Self::F, b: Self::F) -> Self::I;
    /// Rounds towards zero. NaN and values out of range give `i32::MIN`.
    fn truncate(self, a: Self::F) -> Self::I;
    fn to_float(self, a: Self::I) -> Self::F;

    fn int(self, value: i32) -> Self::I;
    fn add_i32(self, a: Self::I, b: Self::I) -> Self::I;
    fn sub_i32(self, a: Self::I, b: Self::I) -> Self::I;
    fn and(self, a: Self::I, b: Self::I) -> Self::I;
    fn or(self, a: Self::I, b: Self::I) -> Self::I;
    fn xor(self, a: Self::I, b: Self::I) -> Self::I;
    fn less_i32(self, a: Self::I, b: Self::I) -> Self::I;
    fn equal_i32(self, a: Self::I, b: Self::I) -> Self::I;
    /// `a` where `condition` is not zero, else `b`.
    fn select_i32(self, condition: Self::I, a: Self::I, b: Self::I) -> Self::I;

    /// The bytes of the first lanes, in memory order. The rest is zero.
    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> Self::I {
        let mut vector = [self.int(0)];
        bytes::copy(bytes, bytes::of_mut(&mut vector));
        vector[0]
    }

    #[inline(always)]
    fn store_bytes(self, vector: Self::I, bytes: &mut [u8]) {
        bytes::copy(part(bytes::of(&[vector]), 0, bytes.len()), bytes);
    }

    // Widening spreads the first bytes of a vector over its lanes; narrowing is the reverse.
    fn widen_i8(self, packed: Self::I) -> Self::I;
    fn widen_u8(self, packed: Self::I) -> Self::I;
    fn widen_i16(self, packed: Self::I) -> Self::I;
    fn widen_u16(self, packed: Self::I) -> Self::I;
    /// Saturates.
    fn narrow_i8(self, a: Self::I) -> Self::I;
    /// The lanes must be in range.
    fn narrow_u8(self, a: Self::I) -> Self::I;
    /// Saturates.
    fn narrow_i16(self, a: Self::I) -> Self::I;
    /// Spreads the first bytes of a vector over 16-bit half lanes.
    fn widen_i8_pairs(self, packed: Self::I) -> Self::I;
    /// The sum of the products of the two `i16` in each lane.
    fn multiply_pairs(self, a: Self::I, b: Self::I) -> Self::I;

    /// The lanes must be in range.
    #[inline(always)]
    fn narrow_u16(self, a: Self::I) -> Self::I {
        self.narrow_i16(self.shift_right(self.shift_left(a, self.int(16)), self.int(16)))
    }

    #[inline(always)]
    fn widen_f16(self, packed: Self::I) -> Self::F {
        self.decode_f16(self.widen_u16(packed))
    }

    /// Half-precision bits in each lane, as numbers.
    #[inline(always)]
    fn decode_f16(self, half: Self::I) -> Self::F {
        let magnitude = self.shift_left(self.and(half, self.int(F16_SIGN - 1)), self.int(F16_MISSING_BITS));
        // The product moves the exponent's bias, and normalises subnormals too.
        let finite = self.bits(self.mul(self.with_bits(magnitude), self.float(f32::from_bits(0x7780_0000))));
        let is_finite = self.less_i32(magnitude, self.int(F16_INFINITY << F16_MISSING_BITS));
        let infinity_or_nan = self.or(magnitude, self.bits(self.float(f32::INFINITY)));
        let unsigned = self.select_i32(is_finite, finite, infinity_or_nan);
        let sign = self.shift_left(self.and(half, self.int(F16_SIGN)), self.int(16));
        self.with_bits(self.or(unsigned, sign))
    }

    #[inline(always)]
    fn bits(self, a: Self::F) -> Self::I {
        cast(a)
    }

    #[inline(always)]
    fn with_bits(self, a: Self::I) -> Self::F {
        cast(a)
    }

    /// `a * b + c`, rounded once where the processor can.
    #[inline(always)]
    fn mul_add(self, a: Self::F, b: Self::F, c: Self::F) -> Self::F {
        self.add(self.mul(a, b), c)
    }

    #[inline(always)]
    fn select(self, condition: Self::I, a: Self::F, b: Self::F) -> Self::F {
        self.with_bits(self.select_i32(condition, self.bits(a), self.bits(b)))
    }

    #[inline(always)]
    fn has_nan(self, a: Self::F) -> bool {
        self.lanes(self.equal(a, a))[..Self::LANES].iter().fold(1, |all, lane| all & lane) == 0
    }

    #[inline(always)]
    fn floor(self, a: Self::F) -> Self::F {
        self.each_f32(a, a, |a, _| libm::floorf(a))
    }

    #[inline(always)]
    fn reciprocal_sqrt(self, a: Self::F) -> Self::F {
        self.div(self.float(1.0), self.sqrt(a))
    }

    /// Rounds towards zero, into `0..=255`. NaN gives 0. `a` must be below 2^31.
    #[inline(always)]
    fn truncate_to_byte(self, a: Self::F) -> Self::I {
        self.min_i32(self.max_i32(self.truncate(a), self.int(0)), self.int(255))
    }

    /// `a * 2^n` for a whole `n` within ±254, overflowing and underflowing as a product does.
    #[inline(always)]
    fn scale_by_power_of_two(self, a: Self::F, n: Self::F) -> Self::F {
        // In two factors, because 2^n itself may be out of range.
        let exponent = self.truncate(n);
        let half = self.shift_right(exponent, self.int(1));
        let other_half = self.sub_i32(exponent, half);
        let first_bits = self.shift_left(self.add_i32(half, self.int(EXPONENT_BIAS)), self.int(MANTISSA_BITS));
        let second_bits = self.shift_left(self.add_i32(other_half, self.int(EXPONENT_BIAS)), self.int(MANTISSA_BITS));
        self.mul(self.mul(a, self.with_bits(first_bits)), self.with_bits(second_bits))
    }

    #[inline(always)]
    fn mul_i32(self, a: Self::I, b: Self::I) -> Self::I {
        self.each_i32(a, b, i32::wrapping_mul)
    }

    /// The upper half of the 64-bit product.
    #[inline(always)]
    fn mul_high(self, a: Self::I, b: Self::I) -> Self::I {
        self.each_i32(a, b, |a, b| ((i64::from(a) * i64::from(b)) >> 32) as i32)
    }

    #[inline(always)]
    fn mul_high_by_constant(self, a: Self::I, b: Self::I) -> Self::I {
        self.mul_high(a, b)
    }

    #[inline(always)]
    fn min_i32(self, a: Self::I, b: Self::I) -> Self::I {
        self.select_i32(self.less_i32(a, b), a, b)
    }

    #[inline(always)]
    fn max_i32(self, a: Self::I, b: Self::I) -> Self::I {
        self.select_i32(self.less_i32(a, b), b, a)
    }

    /// `count` must be below 32.
    #[inline(always)]
    fn shift_left(self, a: Self::I, count: Self::I) -> Self::I {
        self.each_i32(a, count, |a, count| a.wrapping_shl(count as u32))
    }

    /// Keeps the sign. `count` must be below 32.
    #[inline(always)]
    fn shift_right(self, a: Self::I, count: Self::I) -> Self::I {
        self.each_i32(a, count, |a, count| a.wrapping_shr(count as u32))
    }

    #[inline(always)]
    fn shift_right_by_variable(self, a: Self::I, count: Self::I) -> Self::I {
        self.shift_right(a, count)
    }

    /// `a` times the `f64` whose bits are `high` and `low`, rounded half away from zero and limited to ±2^30.
    #[inline(always)]
    fn scale_by_f64(self, a: Self::I, high: Self::I, low: Self::I) -> Self::I {
        let mut lanes = self.lanes(a);
        let high = self.lanes(high);
        let low = self.lanes(low);
        for lane in counted(0..Self::LANES) {
            let scale = f64::from_bits((high[lane] as u64) << 32 | u64::from(low[lane] as u32));
            let product = (f64::from(lanes[lane]) * scale).clamp(-SCALED_LIMIT, SCALED_LIMIT);
            lanes[lane] = (product + BELOW_HALF.copysign(product)) as i32;
        }
        self.with_lanes(&lanes)
    }

    /// The even (`parity` 0) or the odd `i8` of each lane, as two `i16`.
    #[inline(always)]
    fn alternate_i8(self, quads: Self::I, parity: usize) -> Self::I {
        self.each_i32(quads, quads, |quad, _| {
            let bytes: [i8; 4] = cast(quad);
            cast([i16::from(bytes[parity]), i16::from(bytes[parity + 2])])
        })
    }

    /// For each two `i16`.
    #[inline(always)]
    fn add_i16(self, a: Self::I, b: Self::I) -> Self::I {
        self.each_i16(a, b, i16::wrapping_add)
    }

    #[inline(always)]
    fn sub_i16(self, a: Self::I, b: Self::I) -> Self::I {
        self.each_i16(a, b, i16::wrapping_sub)
    }

    #[inline(always)]
    fn shift_left_i16(self, a: Self::I, count: i32) -> Self::I {
        self.each_i16(a, a, |a, _| a << count)
    }

    /// The larger of each two unsigned bytes.
    #[inline(always)]
    fn max_u8(self, mut a: Self::I, b: Self::I) -> Self::I {
        bytes_of_mut(&mut a).iter_mut().zip(bytes_of(&b)).for_each(|(a, &b)| *a = b.max(*a));
        a
    }

    /// `sum` plus the products of the two `i16` in each lane.
    #[inline(always)]
    fn dot_pairs(self, sum: Self::I, a: Self::I, b: Self::I) -> Self::I {
        self.add_i32(sum, self.multiply_pairs(a, b))
    }

    /// `sum` plus the products of the four `u8` of `a` and the four `i8` of `b` in each lane.
    /// A back end implements this, the signed form, or both.
    #[inline(always)]
    fn dot_quads(self, sum: Self::I, a: Self::I, b: Self::I) -> Self::I {
        // Making the bytes signed moves each by 128, whose products are then taken out again.
        let offset_products = self.dot_signed_quads(self.int(0), self.offset_binary(self.int(0)), b);
        self.sub_i32(self.dot_signed_quads(sum, self.offset_binary(a), b), offset_products)
    }

    /// The same with four `i8` in `a`.
    #[inline(always)]
    fn dot_signed_quads(self, sum: Self::I, a: Self::I, b: Self::I) -> Self::I {
        let offset_products = self.dot_quads(self.int(0), self.offset_binary(self.int(0)), b);
        self.sub_i32(self.dot_quads(sum, self.offset_binary(a), b), offset_products)
    }

    #[inline(always)]
    fn repeat_lane(self, a: Self::I, lane: usize) -> Self::I {
        self.int(self.lanes(a)[lane])
    }

    /// [`Self::dot_signed_quads`] with one lane of `a` in every lane.
    #[inline(always)]
    fn dot_signed_quads_by_lane(self, sum: Self::I, a: Self::I, lane: usize, b: Self::I) -> Self::I {
        self.dot_signed_quads(sum, self.repeat_lane(a, lane), b)
    }

    /// For four lanes: `sum` plus the product of two matrices of `i8`, each with two rows of eight terms.
    #[inline(always)]
    fn dot_squares(self, _sum: Self::I, _rows: Self::I, _columns: Self::I) -> Self::I {
        unreachable!("only a back end that multiplies squares is asked to")
    }

    /// As [`Self::dot_signed_quads`], for bytes of `nibbles` in `0..16`. `partial` starts at zero, takes at most eight
    /// products, and is then for [`Self::finish_nibbles`].
    #[inline(always)]
    fn dot_nibbles(self, partial: Self::I, nibbles: Self::I, b: Self::I) -> Self::I {
        self.dot_signed_quads(partial, nibbles, b)
    }

    #[inline(always)]
    fn finish_nibbles(self, partial: Self::I) -> Self::I {
        partial
    }

    #[inline(always)]
    fn dot_singles(self, sum: Self::I, a: Self::I, b: Self::I) -> Self::I {
        self.add_i32(sum, self.mul_i32(a, b))
    }

    /// Adds 128 to each byte.
    #[inline(always)]
    fn offset_binary(self, quads: Self::I) -> Self::I {
        self.xor(quads, self.int(0x8080_8080_u32 as i32))
    }

    /// Starts to bring `values[at]` into the second-level cache. `at` may be out of range.
    #[inline(always)]
    fn prefetch<T>(self, values: &[T], at: usize) {
        #[cfg(x86_vectors)]
        // SAFETY: a prefetch never faults, and every x86-64 processor has it.
        unsafe {
            core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(
                values.as_ptr().wrapping_add(at).cast(),
            );
        }
        #[cfg(not(x86_vectors))]
        let _ = (values, at);
    }

    /// Lane `i` gets byte `i` of each of the four vectors.
    #[inline(always)]
    fn interleave_bytes(self, [a, b, c, d]: [Self::I; 4]) -> Self::I {
        let low = self.or(self.widen_u8(a), self.shift_left(self.widen_u8(b), self.int(8)));
        let high = self.or(self.widen_u8(c), self.shift_left(self.widen_u8(d), self.int(8)));
        self.or(low, self.shift_left(high, self.int(16)))
    }

    /// In each block, the elements of `a` and `b` in turn: those of the lower halves, and those of the upper.
    /// An element has `size` bytes, which is 1, 2 or 4.
    #[inline(always)]
    fn zip(self, size: usize, a: Self::I, b: Self::I) -> [Self::I; 2] {
        let operands = [a, b];
        let mut zipped = operands;
        let block_bytes = BLOCK_BYTES.min(size_of::<Self::I>());
        for (half, zipped) in zipped.iter_mut().enumerate() {
            for (at, byte) in bytes_of_mut(zipped).iter_mut().enumerate() {
                let element = (half * block_bytes + at % block_bytes) / size;
                let from = at - at % block_bytes + element / 2 * size + at % size;
                *byte = bytes_of(&operands[element % 2])[from];
            }
        }
        zipped
    }

    /// The entry for the low byte of each lane.
    #[inline(always)]
    fn lookup_u8(self, table: &[u8; 256], index: Self::I) -> Self::I {
        self.each_i32(index, index, |index, _| table[usize::from(index as u8)].into())
    }

    /// A table in the form that [`Self::lookup_bytes`] reads.
    #[inline(always)]
    fn prepare_table(self, table: &[u8; 256]) -> [u8; 256] {
        *table
    }

    /// The entry for each byte, in a prepared table.
    #[inline(always)]
    fn lookup_bytes(self, table: &[u8; 256], mut indices: Self::I) -> Self::I {
        bytes_of_mut(&mut indices).iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
        indices
    }

    /// The entry for each lane. Lanes out of range get an arbitrary entry.
    #[inline(always)]
    fn lookup_i32<const N: usize>(self, table: &[i32; N], index: Self::I) -> Self::I {
        self.each_i32(index, index, |index, _| table[lesser(index as usize, N - 1)])
    }

    /// Lane `i` gets lane `i ^ distance`.
    #[inline(always)]
    fn swap_lanes(self, a: Self::I, distance: usize) -> Self::I {
        let lanes = self.lanes(a);
        self.each_i32(self.lane_numbers(), a, |lane, _| lanes[(lane as usize ^ distance) % MAX_LANES])
    }

    #[inline(always)]
    fn lane_numbers(self) -> Self::I {
        self.with_lanes(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
    }

    #[inline(always)]
    fn lanes(self, a: Self::I) -> [i32; MAX_LANES] {
        let mut lanes = [0; MAX_LANES];
        self.store_bytes(a, bytes::of_mut(part_mut(&mut lanes, 0, Self::LANES)));
        lanes
    }

    #[inline(always)]
    fn with_lanes(self, lanes: &[i32; MAX_LANES]) -> Self::I {
        self.load_bytes(bytes::of(part(lanes, 0, Self::LANES)))
    }

    /// Applies a scalar function lane by lane.
    #[inline(always)]
    fn each_i32(self, a: Self::I, b: Self::I, function: impl Fn(i32, i32) -> i32) -> Self::I {
        let mut a = self.lanes(a);
        let b = self.lanes(b);
        let mut lane = 0;
        while lane < Self::LANES {
            a[lane] = function(a[lane], b[lane]);
            lane += 1;
        }
        self.with_lanes(&a)
    }

    #[inline(always)]
    fn each_i16(self, a: Self::I, b: Self::I, function: impl Fn(i16, i16) -> i16) -> Self::I {
        self.each_i32(a, b, |a, b| {
            let [a, b]: [[i16; 2]; 2] = cast([a, b]);
            cast([function(a[0], b[0]), function(a[1], b[1])])
        })
    }

    #[inline(always)]
    fn each_f32(self, a: Self::F, b: Self::F, function: impl Fn(f32, f32) -> f32) -> Self::F {
        self.with_bits(self.each_i32(self.bits(a), self.bits(b), |a, b| cast(function(cast(a), cast(b)))))
    }
}

/// Adding this before truncating rounds half away from zero; 0.5 itself would round up the number just below it.
const BELOW_HALF: f64 = 0.5_f64.next_down();
const SCALED_LIMIT: f64 = (1 << 30) as f64;
