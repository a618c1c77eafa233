//! `f32` functions. The coefficients are minimax fits for relative error; `tests/ulp.rs` holds the bounds.

use crate::simd::{EXPONENT_BIAS, F16_INFINITY, F16_MISSING_BITS, F16_SIGN, MANTISSA_BITS, Simd};
use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

/// Adding and then subtracting this rounds a small number to a whole one.
const ROUNDER: f32 = 12_582_912.0;
/// From this number on, every `f32` is whole.
const TWO_TO_THE_23: f32 = 8_388_608.0;
/// Up to here, three floats hold enough of π.
const LARGEST_ANGLE: f32 = 8192.0;
/// `2^x` within ±1/2.
const SMALL_POWER_OF_TWO: [f32; 6] = [1.0, LN_2 - 1.8e-7, 0.240_222_42, 0.055_507_336, 0.009_671_516, 0.001_326_473_5];

/// Tells the compiler that a path is rare, so that it keeps constants in registers for the other.
#[cold]
fn rarely() {}

pub trait Float: Simd {
    #[inline(always)]
    fn negate(self, x: Self::F) -> Self::F {
        self.with_bits(self.xor(self.bits(x), self.int(i32::MIN)))
    }

    #[inline(always)]
    fn abs(self, x: Self::F) -> Self::F {
        self.with_bits(self.and(self.bits(x), self.int(i32::MAX)))
    }

    #[inline(always)]
    fn copy_sign(self, magnitude: Self::F, sign: Self::F) -> Self::F {
        self.with_bits(self.or(self.bits(self.abs(magnitude)), self.and(self.bits(sign), self.int(i32::MIN))))
    }

    /// Limits `x` to `low..=high`. NaN passes through.
    #[inline(always)]
    fn limit(self, x: Self::F, low: f32, high: f32) -> Self::F {
        self.min(self.float(high), self.max(self.float(low), x))
    }

    /// Rounds half away from zero.
    #[inline(always)]
    fn round(self, x: Self::F) -> Self::F {
        self.copy_sign(self.floor(self.add(self.abs(x), self.float(0.5_f32.next_down()))), x)
    }

    /// The same as an integer. NaN and values out of range give `i32::MIN`.
    #[inline(always)]
    fn round_to_int(self, x: Self::F) -> Self::I {
        self.truncate(self.add(x, self.copy_sign(self.float(0.5_f32.next_down()), x)))
    }

    #[inline(always)]
    fn round_ties_even(self, x: Self::F) -> Self::F {
        let magnitude = self.abs(x);
        let all_whole = self.float(TWO_TO_THE_23);
        let rounded = self.sub(self.add(magnitude, all_whole), all_whole);
        self.select(self.less(magnitude, all_whole), self.copy_sign(rounded, x), x)
    }

    /// `c[0] + c[1] x + c[2] x^2`.
    #[inline(always)]
    fn quadratic(self, x: Self::F, c: [f32; 3]) -> Self::F {
        self.mul_add(self.mul_add(x, self.float(c[2]), self.float(c[1])), x, self.float(c[0]))
    }

    /// `c[0] + c[1] x + ... + c[4] x^4`, arranged for a short dependency chain.
    #[inline(always)]
    fn quartic(self, x: Self::F, c: [f32; 5]) -> Self::F {
        framed!(self, {
            let square = self.mul(x, x);
            let low = self.mul_add(x, self.float(c[1]), self.float(c[0]));
            let high = self.mul_add(x, self.float(c[3]), self.float(c[2]));
            self.mul_add(square, self.mul_add(square, self.float(c[4]), high), low)
        })
    }

    /// `c[0] + c[1] x + ...`, in the fewest operations.
    #[inline(always)]
    fn polynomial<const N: usize>(self, x: Self::F, c: [f32; N]) -> Self::F {
        let mut sum = self.float(c[N - 1]);
        let mut power = N - 1;
        while power > 0 {
            power -= 1;
            sum = self.mul_add(sum, x, self.float(c[power]));
        }
        sum
    }

    /// The same for six terms, with one operation more and a shorter dependency chain.
    #[inline(always)]
    fn quintic(self, x: Self::F, c: [f32; 6]) -> Self::F {
        let square = self.mul(x, x);
        let high = self.mul_add(square, self.polynomial(x, [c[4], c[5]]), self.polynomial(x, [c[2], c[3]]));
        self.mul_add(square, high, self.polynomial(x, [c[0], c[1]]))
    }

    /// A whole `n` and a small `r`, such that `x = n ln 2 + r`.
    #[inline(always)]
    fn doublings(self, x: Self::F) -> (Self::F, Self::F) {
        let whole = self.sub(self.mul_add(x, self.float(LOG2_E), self.float(ROUNDER)), self.float(ROUNDER));
        // ln 2 in two parts, the first so short that its product is exact.
        let remainder = self.mul_add(whole, self.float(-0.693_359_4), x);
        (whole, self.mul_add(whole, self.float(2.121_944_4e-4), remainder))
    }

    /// `exp(r) - 1` for a remainder of [`Self::doublings`].
    #[inline(always)]
    fn small_exp_minus_one(self, r: Self::F) -> Self::F {
        let higher_terms = self.quartic(r, [0.499_999_94, 0.166_665_21, 0.041_668_39, 0.008_368_716, 0.001_381_460_2]);
        self.mul_add(self.mul(r, r), higher_terms, r)
    }

    #[inline(always)]
    fn exp(self, x: Self::F) -> Self::F {
        // At the lower limit the power of two is plainly zero. A product that underflows is slow, and masks are full of them.
        let (exponent, remainder) = self.doublings(self.limit(x, -176.0, 89.0));
        self.scale_by_power_of_two(self.add(self.small_exp_minus_one(remainder), self.float(1.0)), exponent)
    }

    #[inline(always)]
    fn exp_minus_one(self, x: Self::F) -> Self::F {
        let (exponent, remainder) = self.doublings(self.limit(x, -32.0, 89.0));
        // Half of the result, since the whole power of two may overflow where the result does not.
        let half_power = self.scale_by_power_of_two(self.float(0.5), exponent);
        let half = self.mul_add(half_power, self.small_exp_minus_one(remainder), self.sub(half_power, self.float(0.5)));
        self.add(half, half)
    }

    #[inline(always)]
    fn log(self, x: Self::F) -> Self::F {
        // Less than these bits leaves those of a NaN, and infinity times zero is one too.
        const LARGEST_SUBNORMAL: f32 = f32::MIN_POSITIVE.next_down();
        let excess = self.sub_i32(self.max_i32(self.bits(x), self.int(0)), self.bits(self.float(LARGEST_SUBNORMAL)));
        if !self.has_nan(self.mul_add(x, self.float(0.0), self.with_bits(excess))) {
            return framed!(self, self.log_of_normal(x, self.int(0)));
        }
        let is_tiny = self.less(x, self.float(LARGEST_SUBNORMAL));
        let normal = self.select(is_tiny, self.mul(x, self.float(TWO_TO_THE_23)), x);
        let halvings = self.select_i32(is_tiny, self.int(MANTISSA_BITS << MANTISSA_BITS), self.int(0));
        let finite = framed!(self, self.log_of_normal(normal, halvings));
        let positive = self.select(self.less(x, self.float(f32::INFINITY)), finite, x);
        let not_positive =
            self.select(self.equal(x, self.float(0.0)), self.float(f32::NEG_INFINITY), self.float(f32::NAN));
        self.select(self.less_equal(x, self.float(0.0)), not_positive, positive)
    }

    /// The logarithm of a positive, normal `x` after some `halvings`, which are shifted as an exponent's bits are.
    #[inline(always)]
    fn log_of_normal(self, x: Self::F, halvings: Self::I) -> Self::F {
        // x = mantissa 2^exponent, with the mantissa between the square roots of a half and of two.
        let above_root = self.sub_i32(self.bits(x), self.bits(self.float(FRAC_1_SQRT_2)));
        let exponent = self.and(above_root, self.int(-1 << MANTISSA_BITS));
        let mantissa = self.with_bits(self.sub_i32(self.bits(x), exponent));
        let ratio = self.div(self.sub(mantissa, self.float(1.0)), self.add(mantissa, self.float(1.0)));
        let series = self.polynomial(self.mul(ratio, ratio), [2.0, 0.666_667_76, 0.399_775_25, 0.298_722_06]);
        let exponent = self.to_float(self.sub_i32(exponent, halvings));
        self.mul_add(exponent, self.float(LN_2 / TWO_TO_THE_23), self.mul(ratio, series))
    }

    /// `tanh` of `x` limited to `±limit`, as a rational function that holds up to 9.
    #[inline(always)]
    fn tanh_within(self, x: Self::F, limit: f32) -> Self::F {
        let x = self.limit(x, -limit, limit);
        let square = self.mul(x, x);
        let numerator = self.quartic(square, [1.0, 0.133_839_8, 3.498_996_6e-3, 2.066_127_1e-5, 1.341_983_3e-8]);
        let denominator = self.quartic(square, [1.0, 0.467_173, 2.589_020_9e-2, 3.291_039_3e-4, 7.804_734_4e-7]);
        self.div(self.mul(x, numerator), denominator)
    }

    /// `tanh` for a recurrent cell, where latency counts. It stops just short of ±1, before rounding could pass that.
    #[inline(always)]
    fn gate_tanh(self, x: Self::F) -> Self::F {
        self.tanh_within(x, 8.125)
    }

    /// `sigmoid` for a gate, where latency counts. It stays within `0..=1`, and is a few bits less exact.
    #[inline(always)]
    fn gate_sigmoid(self, x: Self::F) -> Self::F {
        // exp(-x) = 2^n 2^r for a whole n. The lower limit makes 2^n infinite, and so the result zero.
        let x = self.limit(x, -88.7, 87.0);
        let biased_rounder = self.float(ROUNDER + EXPONENT_BIAS as f32);
        let rounded = self.mul_add(x, self.float(-LOG2_E), biased_rounder);
        let power = self.with_bits(self.shift_left(self.bits(rounded), self.int(MANTISSA_BITS)));
        let r = self.mul_add(x, self.float(-LOG2_E), self.sub(biased_rounder, rounded));
        // 2^r is a ratio of two quadratics, so that one division serves both it and the sigmoid.
        let linear = 0.346_571_44;
        let quadratic = 0.039_937_74;
        let numerator = self.quadratic(r, [1.0, linear, quadratic]);
        let denominator = self.quadratic(r, [1.0, -linear, quadratic]);
        self.div(denominator, self.mul_add(numerator, power, denominator))
    }

    #[inline(always)]
    fn tanh(self, x: Self::F) -> Self::F {
        // At that limit the rational function has passed one.
        self.limit(self.tanh_within(x, 9.5), -1.0, 1.0)
    }

    #[inline(always)]
    fn sigmoid(self, x: Self::F) -> Self::F {
        // exp(-x) = 2^n exp(r), and exp(r) is a ratio, so that one division serves both it and the sigmoid.
        let (exponent, remainder) = self.doublings(self.negate(self.limit(x, -89.0, 32.0)));
        let square = self.mul(remainder, remainder);
        let even = self.polynomial(square, [1.0, 0.099_978_656]);
        let odd = self.polynomial(square, [0.5, 0.008_322_698]);
        let numerator = self.mul_add(remainder, odd, even);
        let denominator = self.mul_add(self.negate(remainder), odd, even);
        self.div(denominator, self.add(denominator, self.scale_by_power_of_two(numerator, exponent)))
    }

    /// `2^x` for an `x` that is not positive. It is zero where that would be subnormal.
    #[inline(always)]
    fn fractional_power_of_two(self, x: Self::F) -> Self::F {
        let x = self.max(self.float(-EXPONENT_BIAS as f32), x);
        let biased_rounder = self.float(ROUNDER + EXPONENT_BIAS as f32);
        let rounded = self.add(x, biased_rounder);
        let whole_power = self.with_bits(self.shift_left(self.bits(rounded), self.int(MANTISSA_BITS)));
        let remainder = self.sub(x, self.sub(rounded, biased_rounder));
        self.mul(self.quintic(remainder, SMALL_POWER_OF_TWO), whole_power)
    }

    /// The standard normal distribution function, which GELU multiplies by.
    #[inline(always)]
    fn normal_cdf(self, x: Self::F) -> Self::F {
        // The tail is `2^(distance slope - 1)`. At the limit that exponent rounds to -127, whose bits are those of zero.
        let distance = self.min(self.float(14.5), self.abs(x));
        let slope = self.quintic(
            distance,
            [-1.151_115_3, -0.459_069_6, -0.052_998_446, 7.824_855e-3, -7.010_931e-4, 2.715_513_6e-5],
        );
        let biased_rounder = self.float(ROUNDER + (EXPONENT_BIAS - 1) as f32);
        let rounded = self.mul_add(distance, slope, biased_rounder);
        let whole_power = self.with_bits(self.shift_left(self.bits(rounded), self.int(MANTISSA_BITS)));
        let remainder = self.mul_add(distance, slope, self.sub(biased_rounder, rounded));
        // The result is the tail's distance from zero on the left, and from one on the right.
        let is_right = self.xor(self.shift_right(self.bits(x), self.int(31)), self.int(-1));
        let step = self.with_bits(self.and(is_right, self.bits(self.float(-1.0))));
        self.abs(self.mul_add(self.polynomial(remainder, SMALL_POWER_OF_TWO), whole_power, step))
    }

    #[inline(always)]
    fn sin(self, x: Self::F) -> Self::F {
        self.or_far_from_zero(x, framed!(self, self.sine_after_quarters(x, 0.0)), libm::sinf)
    }

    #[inline(always)]
    fn cos(self, x: Self::F) -> Self::F {
        self.or_far_from_zero(x, framed!(self, self.sine_after_quarters(x, 1.0)), libm::cosf)
    }

    /// The sine of `x` plus so many quarters of a turn, for `x` within `±LARGEST_ANGLE`.
    #[inline(always)]
    fn sine_after_quarters(self, x: Self::F, quarters: f32) -> Self::F {
        let rounder = self.float(ROUNDER + quarters);
        let rounded = self.mul_add(x, self.float(FRAC_2_PI), rounder);
        let whole = self.sub(rounded, rounder);
        // A quarter of a turn in parts. Where products are rounded, all but the last are so short that theirs are exact.
        let parts: &[f32] = match Self::FUSES_PRODUCTS {
            true => &[FRAC_PI_2.next_down(), 7.549_79e-8],
            false => &[201.0 / 128.0, 2029.0 / 4_194_304.0, 7.549_79e-8],
        };
        let mut angle = x;
        for part in parts {
            angle = self.mul_add(whole, self.float(-part), angle);
        }
        // Within an eighth of a turn, short series do.
        let square = self.mul(angle, angle);
        let sine = self.mul(angle, self.polynomial(square, [1.0, -0.166_666_54, 8.332_151e-3, -1.951_396_4e-4]));
        let cosine = self.polynomial(square, [1.0, -0.5, 0.041_666_646, -1.388_730_4e-3, 2.443_165_6e-5]);
        let quadrant = self.bits(rounded);
        let value = self.select(self.and(quadrant, self.int(1)), cosine, sine);
        let sign = self.and(self.shift_left(quadrant, self.int(30)), self.int(i32::MIN));
        self.with_bits(self.xor(self.bits(value), sign))
    }

    /// `near`, but `function(x)` in the lanes past `LARGEST_ANGLE`.
    #[inline(always)]
    fn or_far_from_zero(self, x: Self::F, near: Self::F, function: fn(f32) -> f32) -> Self::F {
        // Far angles overflow, and infinity less itself is NaN.
        let huge = self.mul(x, self.float(f32::MAX / LARGEST_ANGLE));
        if !self.has_nan(self.sub(huge, huge)) {
            return near;
        }
        rarely();
        let is_near = self.less_equal(self.abs(x), self.float(LARGEST_ANGLE));
        self.select(is_near, near, self.each_f32(x, x, |x, _| function(x)))
    }

    #[inline(always)]
    fn pow(self, x: Self::F, y: Self::F) -> Self::F {
        if const { Self::LANES > 1 } {
            let power = framed!(self, self.each_f32(x, y, super::power::of_positive));
            if !self.has_nan(power) {
                return power;
            }
            return self.select(self.equal(power, power), power, self.each_f32(x, y, libm::powf));
        }
        self.each_f32(x, y, libm::powf)
    }

    #[inline(always)]
    fn atan2(self, y: Self::F, x: Self::F) -> Self::F {
        self.each_f32(y, x, libm::atan2f)
    }

    #[inline(always)]
    fn rem(self, x: Self::F, y: Self::F) -> Self::F {
        self.each_f32(x, y, libm::fmodf)
    }

    /// The bits of the nearest half-precision number, ties to even.
    #[inline(always)]
    fn encode_f16(self, x: Self::F) -> Self::I {
        const BIAS_CHANGE: i32 = (EXPONENT_BIAS - 15) << MANTISSA_BITS;
        const SMALLEST_NORMAL: i32 = BIAS_CHANGE + (1 << MANTISSA_BITS);
        const JUST_BELOW_HALF_A_STEP: i32 = (1 << (F16_MISSING_BITS - 1)) - 1;
        const NAN: i32 = 0x7e00;
        let magnitude = self.bits(self.abs(x));
        let is_odd = self.and(self.shift_right(magnitude, self.int(F16_MISSING_BITS)), self.int(1));
        let rounded = self.add_i32(self.add_i32(magnitude, self.int(JUST_BELOW_HALF_A_STEP - BIAS_CHANGE)), is_odd);
        let normal = self.min_i32(self.shift_right(rounded, self.int(F16_MISSING_BITS)), self.int(F16_INFINITY));
        // Adding a half leaves the subnormal's bits, rounded, at the bottom of the mantissa.
        let subnormal = self.sub_i32(self.bits(self.add(self.abs(x), self.float(0.5))), self.bits(self.float(0.5)));
        let number = self.select_i32(self.less_i32(magnitude, self.int(SMALLEST_NORMAL)), subnormal, normal);
        let unsigned = self.select_i32(self.equal(x, x), number, self.int(NAN));
        let sign = self.and(self.shift_right(self.bits(x), self.int(16)), self.int(F16_SIGN));
        self.or(unsigned, sign)
    }
}

impl<S: Simd> Float for S {}
