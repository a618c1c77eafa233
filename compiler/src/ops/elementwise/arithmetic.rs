//! Operators on two operands, with broadcasting.

use crate::ops::fft;
use crate::ops::prelude::*;
use crate::ops::quantized::{Affine, Multiplier};

type Binary = fn(&Expr, &Expr) -> Expr;

fn operands(call: &Call) -> Result<[Tensor; 2]> {
    let [a, b] = call.inputs()?;
    ensure!(a.dtype == b.dtype, "its operands have types {} and {}", a.dtype, b.dtype);
    Ok([a, b])
}

/// A function of the stored values, whatever they stand for.
pub fn plain(builder: &mut Builder, call: &Call, function: impl Fn(&Expr, &Expr) -> Expr) -> Result<View> {
    let [a, b] = operands(call)?;
    builder.map(a.dtype, &function(&builder.read(&a), &builder.read(&b)))
}

fn activated(builder: &mut Builder, call: &Call, activation: Activation, function: Binary) -> Result<View> {
    let [a, b] = operands(call)?;
    let result = function(&builder.read(&a), &builder.read(&b));
    // Integers wrap before the activation sees them.
    builder.map(a.dtype, &activation.clamp(&if a.dtype.is_float() { result } else { result.stored_as(a.dtype) })?)
}

/// Both operands at twice the larger of their scales, after a shift to the left. Also gives that scale.
fn at_common_scale(builder: &mut Builder, [a, b]: &[Tensor; 2], left: i32) -> Result<(Expr, Expr, f64)> {
    let scale = f64::from(2.0 * a.affine()?.scale.max(b.affine()?.scale));
    let mut rescaled = |x: &Tensor| {
        let input = x.affine()?;
        Multiplier::new(f64::from(input.scale) / scale)?.apply_shifted(builder, &input.centred(builder, x), left)
    };
    Ok((rescaled(a)?, rescaled(b)?, scale))
}

pub fn add_or_sub(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    let (operands, options) = (operands(call)?, call.options::<options::AddOrSub>()?);
    let [a, b] = &operands;
    if !a.is_quantized() {
        return activated(builder, call, options.activation, function);
    }
    let output = call.output_affine()?;
    let limits = output.limits(options.activation.bounds()?);
    let exponents = [a.affine()?, b.affine()?, output].map(Affine::exponent);
    if let (DType::I16, true, [Some(first), Some(second), Some(result)]) =
        (a.dtype, options.power_of_two_scales, exponents)
    {
        ensure!(first.max(second) == result, "with scales that are powers of two, one operand must have the result's");
        let aligned = |x: &Tensor, exponent: i32| builder.read(x).with(Op::RoundingShift, (result - exponent).min(31));
        return builder.map(a.dtype, &function(&aligned(a, first), &aligned(b, second)).clamp(limits.0, limits.1));
    }
    let left = if a.dtype == DType::I16 { 15 } else { 20 };
    let (a, b, scale) = at_common_scale(builder, &operands, left)?;
    let result = Multiplier::new(scale / f64::from((1 << left) as f32 * output.scale))?.requantize(
        builder,
        &function(&a, &b),
        output,
        limits,
    )?;
    builder.map(output.dtype, &result)
}

pub fn add_n(builder: &mut Builder, call: &Call) -> Result<View> {
    let first = call.input(0)?;
    ensure!(!first.is_quantized(), "quantised operands are not supported");
    call.views()?[1..]
        .iter()
        .try_fold(first.view, |sum, x| builder.map(sum.dtype, &(builder.read(&sum) + builder.read(x))))
}

pub fn mul(builder: &mut Builder, call: &Call) -> Result<View> {
    if call.is_complex(0) {
        return fft::complex_mul(builder, call);
    }
    let ([a, b], options::Fused { activation }) = (operands(call)?, call.options()?);
    if !a.is_quantized() {
        return activated(builder, call, activation, |a, b| a * b);
    }
    let (first, second, output) = (a.affine()?, b.affine()?, call.output_affine()?);
    ensure!(output.dtype == a.dtype, "a product of {} as {} is not supported", a.dtype, output.dtype);
    let product = first.centred(builder, &a) * second.centred(builder, &b);
    let result = Multiplier::of_product(first, second, output)?.requantize(
        builder,
        &product,
        output,
        output.limits(activation.bounds()?),
    )?;
    builder.map(output.dtype, &result)
}

pub fn squared_difference(builder: &mut Builder, call: &Call) -> Result<View> {
    let operands = operands(call)?;
    if !operands[0].is_quantized() {
        return plain(builder, call, |a, b| (a - b).square());
    }
    let output = call.output_affine()?;
    ensure!(output.dtype == DType::I8, "quantised operands of type {} are not supported", output.dtype);
    let (a, b, scale) = at_common_scale(builder, &operands, 7)?;
    let square = (a - b).square().known_within((0, i64::MAX));
    let result = Multiplier::new(scale * scale / f64::from(16384.0 * output.scale))?.requantize(
        builder,
        &square,
        output,
        output.dtype.range(),
    )?;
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
    let ([a, b], options::Fused { activation }) = (operands(call)?, call.options()?);
    if !a.is_quantized() {
        require_divisor(builder, &builder.read(&b))?;
        return activated(builder, call, activation, |a, b| a / b);
    }
    let (first, second, output) = (a.affine()?, b.affine()?, call.output_affine()?);
    let (dividend, divisor) = (first.centred(builder, &a), second.centred(builder, &b));
    require_divisor(builder, &divisor)?;
    let dividend = divisor.less(0).select(&-&dividend, &dividend);
    let (reciprocal, zeros) = reciprocal(&divisor.abs().max(1));
    let headroom = dividend.abs().then(Op::LeadingZeros) - 1;
    // A negative power of two has one more sign bit than its magnitude.
    let headroom = dividend.less(0).select(&((&dividend ^ -1).then(Op::LeadingZeros) - 1), headroom);
    let multiplier = Multiplier::new(first.wide_scale() / (second.wide_scale() * output.wide_scale()))?;
    let quotient = (dividend << &headroom).with(Op::MulQ31, reciprocal).with(Op::MulQ31, multiplier.mantissa);
    let right = headroom - zeros + (31 - multiplier.shift);
    let rounded = right.less(32).select(&quotient.with(Op::RoundingShift, right.clamp(0, 31)), 0);
    let (low, high) = output.limits(activation.bounds()?);
    builder.map(output.dtype, &(rounded + output.zero).clamp(low, high))
}

/// The Q0 reciprocal of a positive integer scaled into `1..2`, and the integer's leading zeros.
pub fn reciprocal(x: &Expr) -> (Expr, Expr) {
    let zeros = x.then(Op::LeadingZeros).min(31);
    (((x << &zeros) ^ i32::MIN).then(Op::ReciprocalOfOnePlus), zeros)
}

/// Whether truncating division of `a` by `b` rounded up, and its remainder.
fn truncation(a: &Expr, b: &Expr) -> (Expr, Expr) {
    let remainder = a % b;
    (remainder.equal(0).not() & (b.less(0) ^ remainder.less(0)), remainder)
}

pub fn floor_div(builder: &mut Builder, call: &Call) -> Result<View> {
    require_divisor(builder, &builder.read(&call.view(1)?))?;
    plain(builder, call, |a, b| {
        if !a.lane().is_float() {
            return a / b - truncation(a, b).0.to(a.lane());
        }
        // The reference divides in double precision, which can stay below a whole number that single precision reaches.
        let rounded = (a / b).then(Op::Floor);
        let is_above = (a.to(Lane::F64) / b.to(Lane::F64)).less(rounded.to(Lane::F64));
        is_above.select(&(&rounded - 1), &rounded)
    })
}

pub fn floor_mod(builder: &mut Builder, call: &Call) -> Result<View> {
    require_divisor(builder, &builder.read(&call.view(1)?))?;
    plain(builder, call, |a, b| {
        let (rounded_up, remainder) = truncation(a, b);
        rounded_up.select(&(&remainder + b), &remainder)
    })
}

pub fn pow(builder: &mut Builder, call: &Call) -> Result<View> {
    ensure!(!call.input(0)?.is_quantized(), "quantised operands are not supported");
    plain(builder, call, |a, b| match b.as_literal().map(|exponent| exponent.float()) {
        Some(2.0) => a.square().broadcast(&b.dims().unwrap_or_default()),
        Some(3.0) => (a.square() * a).broadcast(&b.dims().unwrap_or_default()),
        _ if a.lane().is_float() => a.with(Op::Pow, b),
        _ => {
            let step = |(result, power): (Expr, Expr), bit: i32| {
                (((b >> bit) & 1).select(&(&result * &power), &result), power.square())
            };
            let power = (0..31).fold((Expr::int(1), a.clone()), step).0;
            let is_fraction = b.less(0) & a.clamp(-1, 1).equal(a).not();
            is_fraction.not().select(&power, 0)
        }
    })
}

pub fn atan2(builder: &mut Builder, call: &Call) -> Result<View> {
    plain(builder, call, |y, x| y.with(if y.lane() == Lane::F64 { Op::Atan2F64 } else { Op::Atan2 }, x))
}

pub fn right_shift(builder: &mut Builder, call: &Call) -> Result<View> {
    let bits = 8 * call.view(0)?.dtype.size() as i32;
    plain(builder, call, |a, b| a >> b.clamp(0, bits - 1))
}

/// A comparison of which operand is the larger.
pub fn order(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    let [left, right] = operands(call)?;
    if left.dtype != DType::I16 {
        return compare(builder, call, function);
    }
    // The reference orders 16-bit values as they are stored, whatever their scales.
    builder.map(DType::Bool, &function(&builder.read(&left), &builder.read(&right)))
}

pub fn compare(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    let [a, b] = operands(call)?;
    let mut comparable = |x: &Tensor| {
        if !x.is_quantized() {
            return Ok(builder.read(x));
        }
        let input = x.affine()?;
        Multiplier::new(input.scale)?.apply_shifted(builder, &input.centred(builder, x), 8)
    };
    let result = function(&comparable(&a)?, &comparable(&b)?);
    builder.map(DType::Bool, &result)
}

/// With `by_row`, a vector of conditions chooses along the first axis.
pub fn select(builder: &mut Builder, call: &Call, by_row: bool) -> Result<View> {
    let (mut condition, a, b) = (call.view(0)?, call.view(1)?, call.view(2)?);
    if by_row && condition.rank() == 1 && a.rank() > 1 {
        condition = condition.along(0, a.rank());
    }
    let chosen = builder.map(a.dtype, &builder.read(&condition).select(&builder.read(&a), builder.read(&b)))?;
    // A single element keeps the shape that the file declares, as it does in the reference.
    let declared = &call.output(0)?.shape;
    if chosen.len() == 1 && declared.iter().all(|&len| len == 1) {
        builder.reshape(&chosen, declared)
    } else {
        Ok(chosen)
    }
}
