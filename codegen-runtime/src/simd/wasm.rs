use super::Simd;
use core::arch::wasm32::*;

/// Four lanes of WebAssembly's SIMD. An engine without it refuses the module, so there is nothing to detect.
#[derive(Clone, Copy, Debug)]
pub struct Simd128;

#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(never))]
#[target_feature(enable = "simd128")]
fn enabled<R>(body: impl FnOnce() -> R) -> R {
    body()
}

impl Simd for Simd128 {
    const LANES: usize = 4;
    type F = v128;
    type I = v128;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        enabled(body)
    }

    expressions! {
        float(value: f32) -> v128 = f32x4_splat(value);
        add(a: v128, b: v128) -> v128 = f32x4_add(a, b);
        sub(a: v128, b: v128) -> v128 = f32x4_sub(a, b);
        mul(a: v128, b: v128) -> v128 = f32x4_mul(a, b);
        div(a: v128, b: v128) -> v128 = f32x4_div(a, b);
        min(a: v128, b: v128) -> v128 = f32x4_pmin(b, a);
        max(a: v128, b: v128) -> v128 = f32x4_pmax(b, a);
        sqrt(a: v128) -> v128 = f32x4_sqrt(a);
        floor(a: v128) -> v128 = f32x4_floor(a);
        less(a: v128, b: v128) -> v128 = u32x4_shr(f32x4_lt(a, b), 31);
        less_equal(a: v128, b: v128) -> v128 = u32x4_shr(f32x4_le(a, b), 31);
        equal(a: v128, b: v128) -> v128 = u32x4_shr(f32x4_eq(a, b), 31);
        truncate(a: v128) -> v128 =
            v128_bitselect(i32x4_trunc_sat_f32x4(a), i32x4_splat(i32::MIN), f32x4_lt(a, f32x4_splat(-(i32::MIN as f32))));
        to_float(a: v128) -> v128 = f32x4_convert_i32x4(a);

        int(value: i32) -> v128 = i32x4_splat(value);
        add_i32(a: v128, b: v128) -> v128 = i32x4_add(a, b);
        sub_i32(a: v128, b: v128) -> v128 = i32x4_sub(a, b);
        mul_i32(a: v128, b: v128) -> v128 = i32x4_mul(a, b);
        mul_high(a: v128, b: v128) -> v128 =
            i32x4_shuffle::<1, 3, 5, 7>(i64x2_extmul_low_i32x4(a, b), i64x2_extmul_high_i32x4(a, b));
        min_i32(a: v128, b: v128) -> v128 = i32x4_min(a, b);
        max_i32(a: v128, b: v128) -> v128 = i32x4_max(a, b);
        and(a: v128, b: v128) -> v128 = v128_and(a, b);
        or(a: v128, b: v128) -> v128 = v128_or(a, b);
        xor(a: v128, b: v128) -> v128 = v128_xor(a, b);
        less_i32(a: v128, b: v128) -> v128 = u32x4_shr(i32x4_lt(a, b), 31);
        equal_i32(a: v128, b: v128) -> v128 = u32x4_shr(i32x4_eq(a, b), 31);
        select_i32(condition: v128, a: v128, b: v128) -> v128 = v128_bitselect(b, a, i32x4_eq(condition, i32x4_splat(0)));

        widen_i8(packed: v128) -> v128 = i32x4_extend_low_i16x8(i16x8_extend_low_i8x16(packed));
        widen_u8(packed: v128) -> v128 = i32x4_extend_low_u16x8(i16x8_extend_low_u8x16(packed));
        widen_i16(packed: v128) -> v128 = i32x4_extend_low_i16x8(packed);
        widen_u16(packed: v128) -> v128 = i32x4_extend_low_u16x8(packed);
        widen_i8_pairs(packed: v128) -> v128 = i16x8_extend_low_i8x16(packed);
        narrow_i8(a: v128) -> v128 = i8x16_narrow_i16x8(i16x8_narrow_i32x4(a, a), a);
        narrow_u8(a: v128) -> v128 = u8x16_narrow_i16x8(i16x8_narrow_i32x4(a, a), a);
        narrow_i16(a: v128) -> v128 = i16x8_narrow_i32x4(a, a);
        zip(size: usize, a: v128, b: v128) -> [v128; 2] = match size {
            1 => [
                i8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
                i8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
            ],
            2 => [i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(a, b), i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(a, b)],
            _ => [i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b)],
        };
        max_u8(a: v128, b: v128) -> v128 = u8x16_max(a, b);
        multiply_pairs(a: v128, b: v128) -> v128 = i32x4_dot_i16x8(a, b);
        dot_signed_quads(sum: v128, a: v128, b: v128) -> v128 = {
            let even = i32x4_dot_i16x8(i16x8_shr(i16x8_shl(a, 8), 8), i16x8_shr(i16x8_shl(b, 8), 8));
            let odd = i32x4_dot_i16x8(i16x8_shr(a, 8), i16x8_shr(b, 8));
            i32x4_add(sum, i32x4_add(even, odd))
        };
    }
}
