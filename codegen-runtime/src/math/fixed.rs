//! Fixed-point functions that round exactly as LiteRT's reference kernels do.
//!
//! `Qn` is a number with `n` integer bits. The 16-bit and 32-bit forms share their code; both compute in 32-bit lanes.

use crate::counting::counted;
use crate::simd::Simd;

pub trait Fixed: Simd {
    /// Rounds towards zero; division by zero gives zero.
    #[inline(always)]
    fn div_i32(self, a: Self::I, b: Self::I) -> Self::I {
        self.each_i32(a, b, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) })
    }

    #[inline(always)]
    fn rem_i32(self, a: Self::I, b: Self::I) -> Self::I {
        self.each_i32(a, b, |a, b| if b == 0 { 0 } else { a.wrapping_rem(b) })
    }

    #[inline(always)]
    fn leading_zeros(self, a: Self::I) -> Self::I {
        self.each_i32(a, a, |a, _| a.leading_zeros() as i32)
    }

    /// `a * b / 2^31`, with halves rounded up.
    #[inline(always)]
    fn mul_q31(self, a: Self::I, b: Self::I) -> Self::I {
        let high = self.mul_high(a, b);
        let top_of_low = self.and(self.shift_right(self.mul_i32(a, b), self.int(30)), self.int(3));
        self.add_i32(self.add_i32(high, high), self.shift_right(self.add_i32(top_of_low, self.int(1)), self.int(1)))
    }

    /// `a / 2^count`, with halves rounded away from zero. `count` must be below 32.
    #[inline(always)]
    fn rounding_shift(self, a: Self::I, count: Self::I) -> Self::I {
        let mask = self.sub_i32(self.shift_left(self.int(1), count), self.int(1));
        let threshold = self.sub_i32(self.shift_right(mask, self.int(1)), self.shift_right(a, self.int(31)));
        self.add_i32(self.shift_right(a, count), self.less_i32(threshold, self.and(a, mask)))
    }

    /// `1 / (1 + x)` for a 32-bit Q0 `x` in `0..1`.
    #[inline(always)]
    fn reciprocal_of_one_plus(self, x: Self::I) -> Self::I {
        let fixed = FixedPoint::<Self, 32> { simd: self };
        fixed.shift_left(fixed.two_over_one_plus(x), 1)
    }

    /// `exp(x)` as Q0, for a 32-bit Q5 `x` that is not positive.
    #[inline(always)]
    fn exp_q5(self, x: Self::I) -> Self::I {
        FixedPoint::<Self, 32> { simd: self }.exp_of_negative(x, 5)
    }

    /// The sigmoid of a 16-bit Q3 number, as Q0.
    #[inline(always)]
    fn sigmoid_q3(self, x: Self::I) -> Self::I {
        let fixed = FixedPoint::<Self, 16> { simd: self };
        let twice = framed!(self, fixed.two_over_one_plus(fixed.exp_of_negative(fixed.negative_magnitude(x), 3)));
        let if_positive = fixed.shift_left(twice, 1);
        let if_negative = self.sub_i32(fixed.one(), if_positive);
        let half = self.int(1 << 14);
        fixed.by_sign(x, if_negative, half, if_positive)
    }

    /// The tanh of a 16-bit number with `integer_bits` (the same in each lane), as Q0.
    #[inline(always)]
    fn tanh_q(self, x: Self::I, integer_bits: Self::I) -> Self::I {
        let fixed = FixedPoint::<Self, 16> { simd: self };
        // Reading the bits with one more integer bit doubles the argument.
        let exp = framed!(self, fixed.exp_of_negative(fixed.negative_magnitude(x), self.lanes(integer_bits)[0] + 1));
        let tanh_plus_one = framed!(self, fixed.two_over_one_plus(exp));
        let one_as_q2 = self.int(1 << 13);
        let if_positive = fixed.shift_left(self.sub_i32(tanh_plus_one, one_as_q2), 2);
        let if_negative = self.sub_i32(self.int(0), if_positive);
        fixed.by_sign(x, if_negative, self.int(0), if_positive)
    }

    /// The Q0 multiplier of `1 / sqrt(x)`; [`Self::inverse_sqrt_shift`] gives its exponent.
    #[inline(always)]
    fn inverse_sqrt_multiplier(self, x: Self::I) -> Self::I {
        self.each_i32(x, x, |x, _| scalar::inverse_sqrt(x).multiplier)
    }

    #[inline(always)]
    fn inverse_sqrt_shift(self, x: Self::I) -> Self::I {
        self.each_i32(x, x, |x, _| scalar::inverse_sqrt(x).left_shift)
    }

    /// `log(x)` as Q5, for a 32-bit Q12 `x` of at least one.
    #[inline(always)]
    fn log_q12(self, x: Self::I) -> Self::I {
        self.each_i32(x, x, |x, _| scalar::log(x))
    }
}

impl<S: Simd> Fixed for S {}

/// Arithmetic on fixed-point numbers of `BITS` bits.
#[derive(Clone, Copy)]
struct FixedPoint<S, const BITS: i32> {
    simd: S,
}

impl<S: Simd, const BITS: i32> FixedPoint<S, BITS> {
    const MAX: i32 = i32::MAX >> (32 - BITS);

    /// The Q0 number nearest to one.
    #[inline(always)]
    fn one(self) -> S::I {
        self.simd.int(Self::MAX)
    }

    /// A constant, given by its 32-bit form.
    #[inline(always)]
    fn constant(self, bits: i32) -> S::I {
        self.simd.int(if BITS == 32 { bits } else { (bits + (1 << 15) - i32::from(bits < 0)) >> 16 })
    }

    #[inline(always)]
    fn mul(self, a: S::I, b: S::I) -> S::I {
        let simd = self.simd;
        framed!(
            simd,
            if BITS == 32 {
                simd.mul_q31(a, b)
            } else {
                simd.shift_right(simd.add_i32(simd.mul_i32(a, b), simd.int(1 << 14)), simd.int(15))
            }
        )
    }

    /// Saturates.
    #[inline(always)]
    fn shift_left(self, a: S::I, count: i32) -> S::I {
        let simd = self.simd;
        let largest = Self::MAX >> count;
        if BITS == 16 {
            return simd.min_i32(simd.max_i32(simd.shift_left(a, simd.int(count)), simd.int(!Self::MAX)), self.one());
        }
        let shifted = simd.shift_left(simd.max_i32(a, simd.int(!largest)), simd.int(count));
        simd.select_i32(simd.less_i32(simd.int(largest), a), self.one(), shifted)
    }

    #[inline(always)]
    fn negative_magnitude(self, x: S::I) -> S::I {
        self.simd.min_i32(x, self.simd.sub_i32(self.simd.int(0), x))
    }

    #[inline(always)]
    fn by_sign(self, x: S::I, negative: S::I, zero: S::I, positive: S::I) -> S::I {
        let simd = self.simd;
        simd.select_i32(x, simd.select_i32(simd.less_i32(x, simd.int(0)), negative, positive), zero)
    }

    /// `exp(x)` for a Q0 `x` in `-1/4..0`: a Taylor series around -1/8.
    #[inline(always)]
    fn exp_near_zero(self, x: S::I) -> S::I {
        let simd = self.simd;
        let at_centre = self.constant(1_895_147_668);
        let third = self.constant(715_827_883);
        let x = simd.add_i32(x, simd.int(1 << (BITS - 4)));
        let square = self.mul(x, x);
        let higher = simd.add_i32(simd.rounding_shift(self.mul(square, square), simd.int(2)), self.mul(square, x));
        let rest = simd.rounding_shift(simd.add_i32(self.mul(higher, third), square), simd.int(1));
        simd.min_i32(simd.add_i32(at_centre, self.mul(at_centre, simd.add_i32(x, rest))), self.one())
    }

    /// `exp(x)` as Q0, for `x <= 0`: the series for the part below a quarter, and one factor for each higher bit.
    #[inline(always)]
    fn exp_of_negative(self, x: S::I, integer_bits: i32) -> S::I {
        let simd = self.simd;
        let quarter_bit = BITS - 3 - integer_bits;
        let fraction = simd.sub_i32(simd.and(x, simd.int((1 << quarter_bit) - 1)), simd.int(1 << quarter_bit));
        let quarters = simd.sub_i32(fraction, x);
        let mut result = self.exp_near_zero(simd.shift_left(fraction, simd.int(integer_bits)));
        // exp(-1/4), exp(-1/2), ... exp(-16).
        macro_rules! factors {
            ($($bit:literal: $factor:literal),*) => {$(
                if $bit - 2 < integer_bits {
                    let is_set = simd.and(quarters, simd.int(1 << (quarter_bit + $bit)));
                    result = simd.select_i32(is_set, self.mul(result, self.constant($factor)), result);
                }
            )*};
        }
        factors!(0: 1_672_461_947, 1: 1_302_514_674, 2: 790_015_084, 3: 290_630_308, 4: 39_332_535, 5: 720_401, 6: 242);
        if integer_bits > 5 {
            result = simd.select_i32(simd.less_i32(x, simd.int(-(1 << (quarter_bit + 7)))), simd.int(0), result);
        }
        simd.select_i32(x, result, self.one())
    }

    /// `2 / (1 + x)` as Q2, for a Q0 `x` in `0..1`: three Newton steps from the line 48/17 - 32/17 d.
    #[inline(always)]
    fn two_over_one_plus(self, x: S::I) -> S::I {
        let simd = self.simd;
        let half_sum = simd.add_i32(simd.shift_right(x, simd.int(1)), simd.int(1 << (BITS - 2)));
        let mut estimate =
            simd.add_i32(self.constant(1_515_870_810), self.mul(half_sum, self.constant(-1_010_580_540)));
        for _ in counted(0..3) {
            let error = simd.sub_i32(simd.int(1 << (BITS - 3)), self.mul(half_sum, estimate));
            estimate = simd.add_i32(estimate, simd.shift_left(self.mul(estimate, error), simd.int(2)));
        }
        estimate
    }
}

/// Functions that run once per row, not once per element.
mod scalar {
    use super::{Fixed, FixedPoint};
    use crate::simd::Scalar;

    const Q32: FixedPoint<Scalar, 32> = FixedPoint { simd: Scalar };
    const SQRT_HALF: i32 = 1_518_500_250;

    pub struct Scaled {
        /// Q0.
        pub multiplier: i32,
        pub left_shift: i32,
    }

    /// Five Newton steps in Q3.
    pub fn inverse_sqrt(x: i32) -> Scaled {
        if x <= 1 {
            return Scaled { multiplier: i32::MAX, left_shift: 0 };
        }
        let spare_bit_pairs = (x.leading_zeros() as i32 - 1) / 2 - 1;
        let normalised = if spare_bit_pairs < 0 { x >> 2 } else { x << (2 * spare_bit_pairs) };
        let half = Scalar.rounding_shift(normalised >> 1, 1);
        let mut estimate = 1 << 28;
        for _ in 0..5 {
            let cube = Q32.shift_left(Q32.mul(Q32.mul(estimate, estimate), estimate), 6);
            estimate = Q32.shift_left(Q32.mul(3 << 27, estimate).wrapping_sub(Q32.mul(half, cube)), 3);
        }
        let right_shift = 11 - spare_bit_pairs;
        let multiplier = Q32.mul(estimate, SQRT_HALF) << (-right_shift).max(0);
        Scaled { multiplier, left_shift: -right_shift.max(0) }
    }

    /// Splits off a power of the square root of two, and takes a rational function of the rest.
    pub fn log(x: i32) -> i32 {
        const FOURTH_ROOT_OF_HALF: i32 = 1_805_811_301;
        const LN_2: i32 = 1_488_522_236;
        // Sums are Q6.
        const QUARTER: i32 = 1 << 23;
        let x = x.max(2);
        let headroom = |x: i32| x.leading_zeros() as i32 - 1;
        // There are two candidates for the power, and the one that leaves the smaller rest is used.
        let first_shift = headroom(x);
        let second_shift = headroom(Q32.mul(x, SQRT_HALF));
        let first_rest = Q32.shift_left(Q32.mul(Q32.shift_left(x, first_shift), SQRT_HALF), 1);
        let second_rest = Q32.shift_left(x, second_shift);
        let rest = first_rest.min(second_rest);
        let exponent = (((11 - first_shift) << 25) + QUARTER).max(((12 - second_shift) << 25) - QUARTER);

        let mean = ((i64::from(rest) + i64::from(FOURTH_ROOT_OF_HALF) + 1) / 2) as i32;
        let distance = rest.wrapping_sub(FOURTH_ROOT_OF_HALF).wrapping_mul(2);
        let square = Q32.mul(distance, distance);
        let cube = Q32.mul(distance, square);
        let numerator = Q32.mul(distance, rest).wrapping_add(Q32.mul(cube, 117_049_297));
        let factor = distance.wrapping_add(1_057_819_769).wrapping_add(Q32.mul(127_690_142, square));
        let denominator_less_one = Q32.mul(mean, factor).wrapping_add(Q32.mul(638_450_708, distance));
        let inverse = Scalar.reciprocal_of_one_plus(denominator_less_one);
        let log_of_rest = Q32.mul(Scalar.rounding_shift(numerator, 6), inverse);
        let sum = Q32.mul(exponent, LN_2).wrapping_add(log_of_rest);
        Q32.shift_left(sum, 1)
    }
}
