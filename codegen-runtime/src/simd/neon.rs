use super::Simd;
use bytemuck::cast;
use core::arch::aarch64::*;

/// Four lanes, on every 64-bit Arm processor. `DOT` adds the 8-bit dot product of Armv8.2, and `SQUARES` the 8-bit
/// matrix product of Armv8.6 (i8mm).
#[derive(Clone, Copy, Debug)]
pub struct Neon<const DOT: bool, const SQUARES: bool = false>(());

impl Neon<false> {
    pub const BASELINE: Self = Self(());
}

impl Neon<true> {
    #[inline]
    pub fn detect() -> Option<Self> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        {
            const HWCAP_ASIMDDP: libc::c_ulong = 1 << 20;
            // SAFETY: `getauxval` has no requirements.
            (unsafe { libc::getauxval(libc::AT_HWCAP) } & HWCAP_ASIMDDP != 0).then_some(Self(()))
        }
        #[cfg(any(target_vendor = "apple", windows))]
        {
            extern crate std;
            std::arch::is_aarch64_feature_detected!("dotprod").then_some(Self(()))
        }
        #[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
        cfg!(target_feature = "dotprod").then_some(Self(()))
    }

    #[inline]
    pub fn with_squares(self) -> Option<Neon<true, true>> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        {
            const HWCAP2_I8MM: libc::c_ulong = 1 << 13;
            // SAFETY: as above.
            (unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_I8MM != 0).then_some(Neon(()))
        }
        #[cfg(not(any(target_os = "linux", target_os = "android")))]
        cfg!(target_feature = "i8mm").then_some(Neon(()))
    }
}

type F = float32x4_t;
type I = int32x4_t;

#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(never))]
#[target_feature(enable = "dotprod")]
fn with_dot<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(never))]
#[target_feature(enable = "dotprod,i8mm")]
fn with_squares<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Their intrinsics are not stable.
macro_rules! products {
    ($($name:ident: $feature:literal, $instruction:literal;)*) => {$(
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(mut sum: I, a: I, b: I) -> I {
            // SAFETY: the instruction has the function's feature, and changes nothing but `sum`.
            unsafe {
                core::arch::asm!(
                    $instruction,
                    inout(vreg) sum, in(vreg) a, in(vreg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }
    )*};
}

products! {
    sdot: "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.16b";
    sdot_by_lane_0: "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]";
    sdot_by_lane_1: "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.4b[1]";
    sdot_by_lane_2: "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.4b[2]";
    sdot_by_lane_3: "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.4b[3]";
    smmla: "i8mm", "smmla {:v}.4s, {:v}.16b, {:v}.16b";
}

/// Given the intrinsics, LLVM widens four bytes again before it stores them.
macro_rules! narrowings {
    ($($name:ident: $instruction:literal;)*) => {$(
        #[inline]
        fn $name(mut a: I) -> I {
            // SAFETY: NEON has the instructions, which change only `a` and the flag of saturation.
            unsafe {
                core::arch::asm!(
                    concat!($instruction, " {0:v}.4h, {0:v}.4s"),
                    concat!($instruction, " {0:v}.8b, {0:v}.8h"),
                    inout(vreg) a,
                    options(pure, nomem, nostack),
                );
            }
            a
        }
    )*};
}

narrowings! {
    narrow_signed: "sqxtn";
    narrow_unsigned: "xtn";
}

impl<const DOT: bool, const SQUARES: bool> Simd for Neon<DOT, SQUARES> {
    const LANES: usize = 4;
    const MULTIPLIES_BY_LANE: bool = true;
    const MULTIPLIES_SQUARES: bool = SQUARES;
    type F = F;
    type I = I;

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(never))]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        if const { SQUARES } {
            // SAFETY: only `with_squares` makes that token.
            unsafe { with_squares(body) }
        } else if const { DOT } {
            // SAFETY: only `detect` makes that token.
            unsafe { with_dot(body) }
        } else {
            body()
        }
    }

    expressions! {
        narrow_i8(a: I) -> I = narrow_signed(a);
        narrow_u8(a: I) -> I = narrow_unsigned(a);
    }

    intrinsics! {
        float(value: f32) -> F = vdupq_n_f32(value);
        add(a: F, b: F) -> F = vaddq_f32(a, b);
        sub(a: F, b: F) -> F = vsubq_f32(a, b);
        mul(a: F, b: F) -> F = vmulq_f32(a, b);
        div(a: F, b: F) -> F = vdivq_f32(a, b);
        mul_add(a: F, b: F, c: F) -> F = vfmaq_f32(c, a, b);
        min(a: F, b: F) -> F = vbslq_f32(vcltq_f32(a, b), a, b);
        max(a: F, b: F) -> F = vbslq_f32(vcgtq_f32(a, b), a, b);
        sqrt(a: F) -> F = vsqrtq_f32(a);
        floor(a: F) -> F = vrndmq_f32(a);
        less(a: F, b: F) -> I = vreinterpretq_s32_u32(vshrq_n_u32::<31>(vcltq_f32(a, b)));
        less_equal(a: F, b: F) -> I = vreinterpretq_s32_u32(vshrq_n_u32::<31>(vcleq_f32(a, b)));
        equal(a: F, b: F) -> I = vreinterpretq_s32_u32(vshrq_n_u32::<31>(vceqq_f32(a, b)));
        has_nan(a: F) -> bool = vmaxvq_f32(a).is_nan();
        truncate(a: F) -> I =
            vbslq_s32(vcltq_f32(a, vdupq_n_f32(-(i32::MIN as f32))), vcvtq_s32_f32(a), vdupq_n_s32(i32::MIN));
        truncate_to_byte(a: F) -> I = vreinterpretq_s32_u32(vminq_u32(vcvtq_u32_f32(a), vdupq_n_u32(255)));
        to_float(a: I) -> F = vcvtq_f32_s32(a);

        int(value: i32) -> I = vdupq_n_s32(value);
        add_i32(a: I, b: I) -> I = vaddq_s32(a, b);
        sub_i32(a: I, b: I) -> I = vsubq_s32(a, b);
        mul_i32(a: I, b: I) -> I = vmulq_s32(a, b);
        mul_high(a: I, b: I) -> I = {
            let low = vmull_s32(vget_low_s32(a), vget_low_s32(b));
            let high = vmull_high_s32(a, b);
            vuzp2q_s32(vreinterpretq_s32_s64(low), vreinterpretq_s32_s64(high))
        };
        min_i32(a: I, b: I) -> I = vminq_s32(a, b);
        max_i32(a: I, b: I) -> I = vmaxq_s32(a, b);
        and(a: I, b: I) -> I = vandq_s32(a, b);
        or(a: I, b: I) -> I = vorrq_s32(a, b);
        xor(a: I, b: I) -> I = veorq_s32(a, b);
        shift_left(a: I, count: I) -> I = vshlq_s32(a, count);
        shift_right(a: I, count: I) -> I = vshlq_s32(a, vnegq_s32(count));
        less_i32(a: I, b: I) -> I = vreinterpretq_s32_u32(vshrq_n_u32::<31>(vcltq_s32(a, b)));
        equal_i32(a: I, b: I) -> I = vreinterpretq_s32_u32(vshrq_n_u32::<31>(vceqq_s32(a, b)));
        select_i32(condition: I, a: I, b: I) -> I = vbslq_s32(vceqzq_s32(condition), b, a);

        widen_i8(packed: I) -> I = vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(vreinterpretq_s8_s32(packed)))));
        widen_u8(packed: I) -> I =
            vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8(vreinterpretq_u8_s32(packed))))));
        widen_i16(packed: I) -> I = vmovl_s16(vget_low_s16(vreinterpretq_s16_s32(packed)));
        widen_u16(packed: I) -> I = vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vreinterpretq_u16_s32(packed))));
        widen_i8_pairs(packed: I) -> I = vreinterpretq_s32_s16(vmovl_s8(vget_low_s8(vreinterpretq_s8_s32(packed))));
        narrow_i16(a: I) -> I = vreinterpretq_s32_s16(vcombine_s16(vqmovn_s32(a), vdup_n_s16(0)));
        interleave_bytes(rows: [I; 4]) -> I = {
            let first = vzip1q_s8(vreinterpretq_s8_s32(rows[0]), vreinterpretq_s8_s32(rows[1]));
            let second = vzip1q_s8(vreinterpretq_s8_s32(rows[2]), vreinterpretq_s8_s32(rows[3]));
            vreinterpretq_s32_s16(vzip1q_s16(vreinterpretq_s16_s8(first), vreinterpretq_s16_s8(second)))
        };
        zip(size: usize, a: I, b: I) -> [I; 2] = match size {
            1 => cast([vzip1q_s8(cast(a), cast(b)), vzip2q_s8(cast(a), cast(b))]),
            2 => cast([vzip1q_s16(cast(a), cast(b)), vzip2q_s16(cast(a), cast(b))]),
            _ => [vzip1q_s32(a, b), vzip2q_s32(a, b)],
        };
        lookup_bytes(table: &[u8; 256], indices: I) -> I = {
            // A lookup in 64 entries leaves the bytes whose index is past them as they were.
            let mut entries = vdupq_n_u8(0);
            for (quarter, values) in table.as_chunks::<64>().0.iter().enumerate() {
                let in_quarter = vsubq_u8(cast(indices), vdupq_n_u8(64 * quarter as u8));
                entries = vqtbx4q_u8(entries, cast(*values), in_quarter);
            }
            cast(entries)
        };
        max_u8(a: I, b: I) -> I = cast(vmaxq_u8(cast(a), cast(b)));
        multiply_pairs(a: I, b: I) -> I = {
            let a = vreinterpretq_s16_s32(a);
            let b = vreinterpretq_s16_s32(b);
            vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b))
        };
        dot_signed_quads_by_lane(sum: I, a: I, lane: usize, b: I) -> I = match (DOT, lane) {
            (true, 0) => sdot_by_lane_0(sum, b, a),
            (true, 1) => sdot_by_lane_1(sum, b, a),
            (true, 2) => sdot_by_lane_2(sum, b, a),
            (true, _) => sdot_by_lane_3(sum, b, a),
            (false, _) => Neon::BASELINE.dot_signed_quads(sum, Neon::BASELINE.repeat_lane(a, lane), b),
        };
        dot_squares(sum: I, rows: I, columns: I) -> I = if SQUARES { smmla(sum, rows, columns) } else { unreachable!() };
        dot_signed_quads(sum: I, a: I, b: I) -> I = if DOT {
            sdot(sum, a, b)
        } else {
            let a = vreinterpretq_s8_s32(a);
            let b = vreinterpretq_s8_s32(b);
            let low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
            let high = vmull_high_s8(a, b);
            vaddq_s32(sum, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)))
        };
    }
}
