//! `f32` functions. The coefficients are minimax fits for relative error; `tests/ulp.rs` holds the bounds.

use crate::simd::{EXPONENT_BIAS, F16_INFINITY, F16_MISSING_BITS, F16_SIGN, MANTISSA_BITS, Simd};
use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

/// Adding and then subtracting this rounds a small number to a whole one.
const ROUNDER: f32 = 12_582_912.0;
/// From this number on, every `f32` is whole.
const TWO_TO_THE_23: f32 = 8_388_608.0;
/// Up to here, three floats hold enough of π.
const LARGEST_ANGLE: f32 = 8192.0;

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

    #[inline(always)]
    fn exp(self, x: Self::F) -> Self::F {
        // At the lower limit the power of two is plainly zero. A product that underflows is slow, and masks are full of them.
        let x = self.limit(x, -176.0, 89.0);
        // exp(x) = 2^exponent exp(remainder), for a whole exponent.
        let exponent = self.sub(self.mul_add(x, self.float(LOG2_E), self.float(ROUNDER)), self.float(ROUNDER));
        // ln 2 in two parts, the first so short that its product is exact.
        let remainder = self.mul_add(exponent, self.float(-0.693_359_4), x);
        let remainder = self.mul_add(exponent, self.float(2.121_944_4e-4), remainder);
        let higher_terms =
            self.quartic(remainder, [0.499_999_94, 0.166_665_21, 0.041_668_39, 0.008_368_716, 0.001_381_460_2]);
        let less_one = self.mul_add(self.mul(remainder, remainder), higher_terms, remainder);
        self.scale_by_power_of_two(self.add(less_one, self.float(1.0)), exponent)
    }

    #[inline(always)]
    fn log(self, x: Self::F) -> Self::F {
        let is_subnormal = self.less(x, self.float(f32::MIN_POSITIVE));
        let normal = self.bits(self.select(is_subnormal, self.mul(x, self.float(TWO_TO_THE_23)), x));
        // x = mantissa 2^exponent, with the mantissa between the square roots of a half and of two.
        let exponent =
            self.shift_right(self.sub_i32(normal, self.bits(self.float(FRAC_1_SQRT_2))), self.int(MANTISSA_BITS));
        let mantissa = self.with_bits(self.sub_i32(normal, self.shift_left(exponent, self.int(MANTISSA_BITS))));
        let exponent =
            self.to_float(self.select_i32(is_subnormal, self.sub_i32(exponent, self.int(MANTISSA_BITS)), exponent));
        let ratio = self.div(self.sub(mantissa, self.float(1.0)), self.add(mantissa, self.float(1.0)));
        let series = self.quartic(self.mul(ratio, ratio), [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
        let finite = self.mul_add(exponent, self.float(LN_2), self.mul(ratio, series));
        let positive = self.select(self.less(x, self.float(f32::INFINITY)), finite, x);
        let not_positive =
            self.select(self.equal(x, self.float(0.0)), self.float(f32::NEG_INFINITY), self.float(f32::NAN));
        self.select(self.less_equal(x, self.float(0.0)), not_positive, positive)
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
        let is_saturated = self.less(self.float(9.0), self.abs(x));
        let saturated = self.copy_sign(self.float(1.0), x);
        let unsaturated = self.limit(self.tanh_within(x, 9.0), -1.0, 1.0);
        self.select(is_saturated, saturated, unsaturated)
    }

    #[inline(always)]
    fn sigmoid(self, x: Self::F) -> Self::F {
        self.div(self.float(1.0), self.add(self.float(1.0), framed!(self, self.exp(self.negate(x)))))
    }

    /// `2^x` for an `x` that is not positive. It is zero where that would be subnormal.
    #[inline(always)]
    fn fractional_power_of_two(self, x: Self::F) -> Self::F {
        let x = self.max(self.float(-EXPONENT_BIAS as f32), x);
        let biased_rounder = self.float(ROUNDER + EXPONENT_BIAS as f32);
        let rounded = self.add(x, biased_rounder);
        let whole_power = self.with_bits(self.shift_left(self.bits(rounded), self.int(MANTISSA_BITS)));
        let remainder = self.sub(x, self.sub(rounded, biased_rounder));
        let series =
            self.quartic(remainder, [LN_2 - 1.8e-7, 0.240_222_42, 0.055_507_336, 0.009_671_516, 0.001_326_473_5]);
        self.mul(self.mul_add(remainder, series, self.float(1.0)), whole_power)
    }

    /// The standard normal distribution function, which GELU multiplies by.
    #[inline(always)]
    fn normal_cdf(self, x: Self::F) -> Self::F {
        // Beyond these the result is zero or one.
        let distance = self.abs(self.limit(x, -16.0, 6.0));
        // The tail's logarithm is a polynomial of degree eight.
        let square = self.mul(distance, distance);
        let linear = self.mul_add(distance, self.float(-1.151_122_8), self.float(-1.0));
        let low =
            self.mul_add(square, self.mul_add(distance, self.float(-0.052_990_507), self.float(-0.459_044_55)), linear);
        let high =
            self.quartic(distance, [7.743_757_7e-3, -6.200_619e-4, -3.614_505_7e-6, 4.636_684e-6, -2.245_434_4e-7]);
        let tail = self.fractional_power_of_two(self.mul_add(self.mul(square, square), high, low));
        self.select(self.less(x, self.float(0.0)), tail, self.sub(self.float(1.0), tail))
    }

    #[inline(always)]
    fn exp_minus_one(self, x: Self::F) -> Self::F {
        let series = self.quartic(x, [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0]);
        let is_small = self.less(self.abs(x), self.float(0.125));
        self.select(is_small, self.mul(x, series), self.sub(self.exp(x), self.float(1.0)))
    }

    #[inline(always)]
    fn sin(self, x: Self::F) -> Self::F {
        let near = framed!(self, self.sine_after_quarters(self.abs(x), 0));
        let near = self.with_bits(self.xor(self.bits(near), self.and(self.bits(x), self.int(i32::MIN))));
        self.or_far_from_zero(x, near, libm::sinf)
    }

    #[inline(always)]
    fn cos(self, x: Self::F) -> Self::F {
        self.or_far_from_zero(x, framed!(self, self.sine_after_quarters(self.abs(x), 1)), libm::cosf)
    }

    /// The sine of `x` plus so many quarters of a turn, for `x` up to `LARGEST_ANGLE`.
    #[inline(always)]
    fn sine_after_quarters(self, x: Self::F, quarters: i32) -> Self::F {
        let rounded = self.mul_add(x, self.float(FRAC_2_PI), self.float(ROUNDER));
        let whole = self.sub(rounded, self.float(ROUNDER));
        // A quarter of a turn in three parts, the first two so short that their products are exact.
        let mut angle = x;
        for part in [201.0 / 128.0, 2029.0 / 4_194_304.0, 7.549_79e-8] {
            angle = self.mul_add(whole, self.float(-part), angle);
        }
        // Within an eighth of a turn, short series do.
        let square = self.mul(angle, angle);
        let sine = self.quadratic(square, [-0.166_666_54, 8.332_151e-3, -1.951_396_4e-4]);
        let sine = self.mul_add(self.mul(square, angle), sine, angle);
        let cosine = self.quadratic(square, [0.041_666_646, -1.388_730_4e-3, 2.443_165_6e-5]);
        let cosine = self.mul_add(square, self.mul_add(square, cosine, self.float(-0.5)), self.float(1.0));
        let quadrant = self.add_i32(self.bits(rounded), self.int(quarters));
        let value = self.select(self.and(quadrant, self.int(1)), cosine, sine);
        let sign = self.shift_left(self.and(quadrant, self.int(2)), self.int(30));
        self.with_bits(self.xor(self.bits(value), sign))
    }

    /// `near`, but `function(x)` in the lanes past `LARGEST_ANGLE`.
    #[inline(always)]
    fn or_far_from_zero(self, x: Self::F, near: Self::F, function: fn(f32) -> f32) -> Self::F {
        // Far angles overflow, and infinity times zero is NaN.
        if !self.has_nan(self.mul(self.mul(x, self.float(f32::MAX / LARGEST_ANGLE)), self.float(0.0))) {
            return near;
        }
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
