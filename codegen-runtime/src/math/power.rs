//! Powers in double precision, without branches, so that the compiler vectorises a loop over lanes.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const MANTISSA_BITS: u32 = 52;
/// Adding this leaves the nearest whole number in the lowest bits.
const ROUNDER: f64 = (3_u64 << (MANTISSA_BITS - 1)) as f64;
/// A power of two past the range of `f32`, on either side.
const LARGEST_EXPONENT: f64 = 200.0;

/// `x^y`, within a billionth before it is rounded. It is NaN unless `x` is positive and both are finite.
#[inline(always)]
pub fn of_positive(x: f32, y: f32) -> f32 {
    // x = mantissa 2^exponent, with the mantissa between the square roots of a half and of two.
    let bits = f64::from(x).to_bits() as i64;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i64) >> MANTISSA_BITS;
    let mantissa = f64::from_bits(bits.wrapping_sub(exponent << MANTISSA_BITS) as u64);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(
        ratio * ratio,
        [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, 1.0 / 15.0],
    );
    let logarithm = f64::from(exponent as i32) + 2.0 * LOG2_E * ratio * series;

    let of_result = (logarithm * f64::from(y)).clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
    let rounded = of_result + ROUNDER;
    let remainder = (of_result - (rounded - ROUNDER)) * LN_2;
    let series = polynomial(
        remainder,
        [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0, 1.0 / 40_320.0],
    );
    let power = f64::from_bits((1.0 + remainder * series).to_bits().wrapping_add(rounded.to_bits() << MANTISSA_BITS));
    if (x > 0.0) & x.is_finite() & y.is_finite() { power as f32 } else { f32::NAN }
}

#[inline(always)]
fn polynomial(x: f64, c: [f64; 8]) -> f64 {
    let square = x * x;
    let low = c[0] + c[1] * x + (c[2] + c[3] * x) * square;
    let high = c[4] + c[5] * x + (c[6] + c[7] * x) * square;
    low + high * (square * square)
}
