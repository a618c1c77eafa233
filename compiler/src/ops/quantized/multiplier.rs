//! Real factors in fixed point.

use super::{Affine, Channel, I32_RANGE, rescale};
use crate::ops::prelude::*;
use tflite_aot_runtime::prelude::{Fixed, Scalar};

/// A real factor as `mantissa * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiplier {
    pub mantissa: i32,
    pub shift: i32,
}

impl Multiplier {
    pub fn new(real: impl Into<f64>) -> Result<Self> {
        let real = real.into();
        ensure!(real.abs() < f64::from(1 << 30) * 2.0, "its scales give a factor of {real:e}, which is out of range");
        let exponent = (real.to_bits() >> 52 & 0x7ff) as i32 - 1022;
        let mut mantissa = (real * 2_f64.powi(31 - exponent.max(-64))).round() as i64;
        let mut shift = exponent;
        // Rounding can carry into the next power of two.
        if mantissa.abs() == 1 << 31 {
            mantissa /= 2;
            shift += 1;
        }
        Ok(if shift < -31 {
            Self { mantissa: 0, shift: 0 }
        } else {
            Self { mantissa: mantissa as i32, shift: shift.min(31) }
        })
    }

    /// What turns integers at the scale of `input` into integers at the scale of `output`.
    pub fn between(input: Affine, output: Affine) -> Result<Self> {
        Self::new(input.wide_scale() / output.wide_scale())
    }

    /// The same for products of integers at the scales of `left` and `right`.
    pub fn of_product(left: Affine, right: Affine, output: Affine) -> Result<Self> {
        Self::new(left.wide_scale() * right.wide_scale() / output.wide_scale())
    }

    /// The reference truncates here, after shifting in as many bits as the division takes away.
    pub fn divided_by(self, count: i64) -> Self {
        let bits = (count.ilog2() as i32).min(31 + self.shift);
        Self { mantissa: ((i64::from(self.mantissa) << bits) / count) as i32, shift: self.shift - bits }
    }

    pub fn real(self) -> f64 {
        f64::from(self.mantissa) * 2_f64.powi(self.shift - 31)
    }

    fn is_power_of_two(self) -> bool {
        self.mantissa == 1 << 30
    }

    /// The 16-bit mantissa that 64-bit accumulators are multiplied by.
    pub fn short_mantissa(self) -> i64 {
        ((i64::from(self.mantissa) + (1 << 15)) >> 16).min(0x7fff)
    }

    pub fn evaluate(self, x: i32) -> i32 {
        Scalar.rounding_shift(Scalar.mul_q31(x << self.shift.max(0), self.mantissa), (-self.shift).clamp(0, 31))
    }

    /// `x` times the factor, rounded twice.
    pub fn apply(self, builder: &mut Builder, x: &Expr) -> Result<Expr> {
        self.apply_shifted(builder, x, 0)
    }

    /// The same for `x << left`.
    pub fn apply_shifted(self, builder: &mut Builder, x: &Expr, left: i32) -> Result<Expr> {
        let may_overflow = || (x << (left + self.shift.max(0))).range() == I32_RANGE;
        if self.is_power_of_two() && left + self.shift >= 1 && !may_overflow() {
            return Ok(x << (left + self.shift - 1));
        }
        rescale(builder, x, left, &[Channel { multiplier: self, offset: 0, bounds: x.range() }], 0, I32_RANGE)
    }

    /// `x` times the factor as a value of `output`, within `limits`.
    pub fn requantize(self, builder: &mut Builder, x: &Expr, output: Affine, limits: (i64, i64)) -> Result<Expr> {
        if self.is_power_of_two() && self.shift >= 1 && x.lane() == Lane::I32 {
            return Ok((self.apply(builder, x)? + output.zero).clamp(limits.0, limits.1));
        }
        rescale(builder, x, 0, &[Channel { multiplier: self, offset: 0, bounds: x.range() }], output.zero, limits)
    }

    /// A 64-bit `x` times the factor, rounded once.
    pub fn apply_wide(self, x: &Expr) -> Expr {
        let shift = (15 - self.shift).max(1);
        ((x.to(Lane::I64) * self.short_mantissa() + (1_i64 << (shift - 1))) >> shift).to(Lane::I32)
    }
}
