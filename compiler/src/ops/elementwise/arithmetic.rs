//! Arithmetic on two operands, with broadcasting.

use crate::ops::complex::complex_mul;
use crate::ops::prelude::*;
use crate::ops::quantized::linear_sum::{Addend, Sum};
use crate::ops::quantized::{Affine, Multiplier};

pub type Binary = fn(&Expr, &Expr) -> Expr;

pub fn operands(call: &Call) -> Result<[Tensor; 2]> {
    let [left, right] = call.inputs()?;
    ensure!(left.dtype == right.dtype, "its operands have types {} and {}", left.dtype, right.dtype);
    Ok([left, right])
}

/// A function of the stored values, whatever they stand for.
pub fn plain(builder: &mut Builder, call: &Call, function: impl Fn(&Expr, &Expr) -> Expr) -> Result<View> {
    let [left, right] = operands(call)?;
    builder.map(left.dtype, &function(&builder.read(&left), &builder.read(&right)))
}

/// With a NaN, the reference gives the second operand, and TensorFlow gives NaN.
pub fn extreme(builder: &mut Builder, call: &Call, family: [Op; 4]) -> Result<View> {
    plain(builder, call, |x, y| {
        if call.operator.is_flex() { keeping_nan(family, x, y) } else { x.with(Op::of(family, x.lane()), y) }
    })
}

/// A sum, product, minimum or maximum that is NaN if either operand is.
pub fn keeping_nan(family: [Op; 4], x: &Expr, y: &Expr) -> Expr {
    let result = x.with(Op::of(family, x.lane()), y);
    if x.lane().is_float() && [Op::MIN, Op::MAX].contains(&family) { x.equal(x).select(&result, x) } else { result }
}

fn activated(builder: &mut Builder, call: &Call, activation: Activation, function: Binary) -> Result<View> {
    let [left, right] = operands(call)?;
    let dtype = left.dtype;
    let result = function(&builder.read(&left), &builder.read(&right));
    // Integers wrap before the activation sees them.
    let stored = if dtype.is_float() { result } else { result.stored_as(dtype) };
    builder.map(dtype, &activation.clamp(&stored)?)
}

/// Two quantised operands at one scale.
struct Aligned {
    left: Expr,
    right: Expr,
    multipliers: [Multiplier; 2],
    scale: f64,
}

/// Both operands at twice the larger of their scales, with `extra_bits` more bits of precision.
fn at_common_scale(builder: &mut Builder, left: &Tensor, right: &Tensor, extra_bits: i32) -> Result<Aligned> {
    let coarse_scale = 2.0 * left.affine()?.wide_scale().max(right.affine()?.wide_scale());
    let multiplier = |x: &Tensor| Multiplier::new(x.affine()?.wide_scale() / coarse_scale);
    let multipliers = [multiplier(left)?, multiplier(right)?];
    let mut rescaled = |x: &Tensor, multiplier: Multiplier| {
        multiplier.apply_shifted(builder, &x.affine()?.centred(builder, x), extra_bits)
    };
    Ok(Aligned {
        left: rescaled(left, multipliers[0])?,
        right: rescaled(right, multipliers[1])?,
        multipliers,
        scale: coarse_scale / f64::from(1 << extra_bits),
    })
}

/// A smaller sum does not repay the search for a shorter form.
const FEWEST_SEARCHED_ELEMENTS: usize = 1024;

pub fn add_or_sub(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    let [left, right] = operands(call)?;
    let options = call.options::<options::AddOrSub>()?;
    if !left.is_quantized() {
        return activated(builder, call, options.activation, function);
    }
    let output = call.output_affine()?;
    let limits = output.limits(options.activation.bounds()?);
    let exponents = [left.affine()?, right.affine()?, output].map(Affine::exponent);
    if left.dtype == DType::I16
        && options.power_of_two_scales
        && let [Some(left_exponent), Some(right_exponent), Some(output_exponent)] = exponents
    {
        ensure!(
            left_exponent.max(right_exponent) == output_exponent,
            "with scales that are powers of two, one operand must have the result's"
        );
        let shifted =
            |x: &Tensor, exponent: i32| builder.read(x).with(Op::RoundingShift, (output_exponent - exponent).min(31));
        let result = function(&shifted(&left, left_exponent), &shifted(&right, right_exponent));
        return builder.map(left.dtype, &result.clamp(limits.0, limits.1));
    }
    let extra_bits = if left.dtype == DType::I16 { 15 } else { 20 };
    let aligned = at_common_scale(builder, &left, &right, extra_bits)?;
    let multiplier = Multiplier::new(aligned.scale / output.wide_scale())?;
    if left.len().max(right.len()) >= FEWEST_SEARCHED_ELEMENTS {
        builder.budget.work(1, 4096)?;
        let right_sign = function(&Expr::int(0), &Expr::int(1)).range().0 as i32;
        let addends = [
            Addend { affine: left.affine()?, multiplier: aligned.multipliers[0], sign: 1 },
            Addend { affine: right.affine()?, multiplier: aligned.multipliers[1], sign: right_sign },
        ];
        let sum = Sum { addends, extra_bits, multiplier, zero: output.zero, limits };
        if let Some(result) = sum.short_form([builder.read(&left), builder.read(&right)]) {
            return builder.map(output.dtype, &result);
        }
    }
    let result = multiplier.requantize(builder, &function(&aligned.left, &aligned.right), output, limits)?;
    builder.map(output.dtype, &result)
}

pub fn add_n(builder: &mut Builder, call: &Call) -> Result<View> {
    let first = call.input(0)?;
    ensure!(!first.is_quantized(), "quantised operands are not supported");
    let mut sum = first.view;
    for term in &call.views()?[1..] {
        sum = builder.map(sum.dtype, &(builder.read(&sum) + builder.read(term)))?;
    }
    Ok(sum)
}

pub fn mul(builder: &mut Builder, call: &Call) -> Result<View> {
    if call.is_complex(0) {
        return complex_mul(builder, call);
    }
    let [left, right] = operands(call)?;
    let options::Fused { activation } = call.options()?;
    if !left.is_quantized() {
        return activated(builder, call, activation, |left, right| left * right);
    }
    let left_type = left.affine()?;
    let right_type = right.affine()?;
    let output = call.output_affine()?;
    if (left.dtype, output.dtype.size()) == (DType::I16, 1) {
        // The reference takes both as Q15, and the result as Q7, whatever their scales.
        let product = ((builder.read(&left) * builder.read(&right) + (1 << 14)) >> 15).min(32767);
        let (low, high) = output.limits(activation.bounds()?);
        return builder.map(output.dtype, &(product.with(Op::RoundingShift, 8) + output.zero).clamp(low, high));
    }
    ensure!(output.dtype == left.dtype, "a product of {} as {} is not supported", left.dtype, output.dtype);
    let product = left_type.centred(builder, &left) * right_type.centred(builder, &right);
    let multiplier = Multiplier::of_product(left_type, right_type, output)?;
    let result = multiplier.requantize(builder, &product, output, output.limits(activation.bounds()?))?;
    builder.map(output.dtype, &result)
}

pub fn squared_difference(builder: &mut Builder, call: &Call) -> Result<View> {
    let [left, right] = operands(call)?;
    if !left.is_quantized() {
        return plain(builder, call, |left, right| (left - right).square());
    }
    let output = call.output_affine()?;
    ensure!(output.dtype == DType::I8, "quantised operands of type {} are not supported", output.dtype);
    let aligned = at_common_scale(builder, &left, &right, 7)?;
    let square = (aligned.left - aligned.right).square().known_within((0, i64::MAX));
    let multiplier = Multiplier::new(aligned.scale * aligned.scale / output.wide_scale())?;
    let result = multiplier.requantize(builder, &square, output, output.dtype.range())?;
    builder.map(output.dtype, &result)
}

fn require_divisor(builder: &mut Builder, divisor: &Expr) -> Result<()> {
    let (low, high) = divisor.range();
    if divisor.lane().is_float() || low > 0 || high < 0 {
        Ok(())
    } else {
        builder.require(&divisor.equal(0).not(), Failure::DivisionByZero)
    }
}

pub fn div(builder: &mut Builder, call: &Call) -> Result<View> {
    let [left, right] = operands(call)?;
    let options::Fused { activation } = call.options()?;
    if !left.is_quantized() {
        require_divisor(builder, &builder.read(&right))?;
        return activated(builder, call, activation, |left, right| left / right);
    }
    let left_type = left.affine()?;
    let right_type = right.affine()?;
    let output = call.output_affine()?;
    let dividend = left_type.centred(builder, &left);
    let divisor = right_type.centred(builder, &right);
    require_divisor(builder, &divisor)?;
    let multiplier = Multiplier::new(left_type.wide_scale() / (right_type.wide_scale() * output.wide_scale()))?;
    let (low, high) = output.limits(activation.bounds()?);
    builder.map(output.dtype, &(scaled_quotient(&dividend, &divisor, multiplier) + output.zero).clamp(low, high))
}

/// `dividend / divisor * multiplier`, as the reference rounds it.
fn scaled_quotient(dividend: &Expr, divisor: &Expr, multiplier: Multiplier) -> Expr {
    let dividend = divisor.less(0).select(&-dividend, dividend);
    let (reciprocal, divisor_zeros) = reciprocal(&divisor.abs().max(1));
    // A negative power of two has one more sign bit than its magnitude.
    let negative_headroom = (&dividend ^ -1).then(Op::LeadingZeros) - 1;
    let headroom = dividend.less(0).select(&negative_headroom, dividend.abs().then(Op::LeadingZeros) - 1);
    let quotient = (dividend << &headroom).with(Op::MulQ31, reciprocal).with(Op::MulQ31, multiplier.mantissa);
    let shift = headroom - divisor_zeros + (31 - multiplier.shift);
    shift.less(32).select(&quotient.with(Op::RoundingShift, shift.clamp(0, 31)), 0)
}

/// The Q0 reciprocal of a positive integer scaled into `1..2`, and the integer's leading zeros.
pub fn reciprocal(x: &Expr) -> (Expr, Expr) {
    let zeros = x.then(Op::LeadingZeros).min(31);
    let fraction = (x << &zeros) ^ i32::MIN;
    (fraction.then(Op::ReciprocalOfOnePlus), zeros)
}

/// Whether the truncating division that left `remainder` rounded up.
fn rounded_up(remainder: &Expr, divisor: &Expr) -> Expr {
    remainder.equal(0).not() & (divisor.less(0) ^ remainder.less(0))
}

pub fn floor_div(builder: &mut Builder, call: &Call) -> Result<View> {
    require_divisor(builder, &builder.read(&call.view(1)?))?;
    let [left, right] = operands(call)?;
    let [dividend, divisor] = [&left, &right].map(|operand| builder.read(operand));
    if left.dtype.size() <= 2 && !left.dtype.is_float() {
        // No quotient of such short integers rounds to a whole number.
        let quotient = (dividend.to(Lane::F32) / divisor.to(Lane::F32)).then(Op::Floor);
        return builder.map(left.dtype, &quotient.to(Lane::I32));
    }
    if !dividend.lane().is_float() {
        let rounded_up = rounded_up(&(&dividend % &divisor), &divisor).to(dividend.lane());
        return builder.map(left.dtype, &(&dividend / &divisor - rounded_up));
    }
    // The reference divides in double precision, which can stay below a whole number that single precision reaches.
    let rounded = builder.keep(&(&dividend / &divisor).then(Op::Floor))?;
    let is_above = (dividend.to(Lane::F64) / divisor.to(Lane::F64)).less(rounded.to(Lane::F64));
    builder.map(left.dtype, &is_above.select(&(&rounded - 1), &rounded))
}

pub fn floor_mod(builder: &mut Builder, call: &Call) -> Result<View> {
    require_divisor(builder, &builder.read(&call.view(1)?))?;
    plain(builder, call, |dividend, divisor| {
        let remainder = dividend % divisor;
        rounded_up(&remainder, divisor).select(&(&remainder + divisor), &remainder)
    })
}

pub fn pow(builder: &mut Builder, call: &Call) -> Result<View> {
    ensure!(!call.input(0)?.is_quantized(), "quantised operands are not supported");
    plain(builder, call, |base, exponent| match exponent.as_literal().map(|literal| literal.float()) {
        Some(2.0) => base.square().broadcast(&exponent.dims().unwrap_or_default()),
        Some(3.0) => (base.square() * base).broadcast(&exponent.dims().unwrap_or_default()),
        Some(power) if base.lane() == Lane::F32 && power.fract() != 0.0 && power.abs() < LARGEST_QUICK_POWER => {
            fractional_power(base, exponent)
        }
        _ if base.lane().is_float() => base.with(Op::Pow, exponent),
        _ => integer_power(base, exponent),
    })
}

/// The error of [`fractional_power`] grows with the logarithm of its result.
const LARGEST_QUICK_POWER: f64 = 4.0;

/// Through the logarithm, which has vectors. Negative numbers give NaN, but negative infinity counts as positive.
fn fractional_power(base: &Expr, exponent: &Expr) -> Expr {
    let base = base.equal(f32::NEG_INFINITY).select(&Expr::float(f32::INFINITY), base);
    (base.then(Op::Log) * exponent).then(Op::Exp)
}

/// By repeated squaring, one step for each bit of the exponent.
fn integer_power(base: &Expr, exponent: &Expr) -> Expr {
    let mut power = Expr::int(1);
    let mut square = base.clone();
    for bit in 0..31 {
        power = ((exponent >> bit) & 1).select(&(&power * &square), &power);
        square = square.square();
    }
    let is_fraction = exponent.less(0) & base.clamp(-1, 1).equal(base).not();
    is_fraction.not().select(&power, 0)
}

pub fn atan2(builder: &mut Builder, call: &Call) -> Result<View> {
    plain(builder, call, |y, x| y.with(if y.lane() == Lane::F64 { Op::Atan2F64 } else { Op::Atan2 }, x))
}

pub fn right_shift(builder: &mut Builder, call: &Call) -> Result<View> {
    let bits = 8 * call.view(0)?.dtype.size() as i32;
    plain(builder, call, |value, count| value >> count.clamp(0, bits - 1))
}
