//! Mathematical functions of one operand.

use super::tables;
use crate::ops::prelude::*;
use crate::ops::quantized::{Affine, Multiplier};
use tflite_aot_runtime::prelude::{Fixed, Scalar};

/// A function of the stored values, whatever they stand for.
pub fn plain(builder: &mut Builder, call: &Call, function: impl Fn(&Expr) -> Expr) -> Result<View> {
    let x = call.input(0)?;
    builder.map(x.dtype, &function(&builder.read(&x)))
}

pub fn unquantized(builder: &mut Builder, call: &Call, function: impl Fn(&Expr) -> Expr) -> Result<View> {
    ensure!(!call.input(0)?.is_quantized(), "quantised operands are not supported");
    plain(builder, call, function)
}

pub fn float(builder: &mut Builder, call: &Call, function: impl Fn(&Expr) -> Expr) -> Result<View> {
    let dtype = call.input(0)?.dtype;
    ensure!(matches!(dtype, DType::F16 | DType::F32), "operands of type {dtype} are not supported");
    plain(builder, call, function)
}

/// `function` for floats, and a table of `real` for quantised values.
pub fn tabulated(
    builder: &mut Builder,
    call: &Call,
    function: impl Fn(&Expr) -> Expr,
    real: impl Fn(f32) -> f32,
) -> Result<View> {
    let x = call.input(0)?;
    if x.dtype.is_float() {
        return float(builder, call, function);
    }
    let result = tables::of_reals(builder, &x, call.output_affine()?, real)?;
    builder.map(x.dtype, &result)
}

pub fn abs(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    if !x.is_quantized() {
        return plain(builder, call, Expr::abs);
    }
    let input = x.affine()?;
    let output = call.output_affine()?;
    let magnitude = input.centred(builder, &x).abs();
    let result = Multiplier::between(input, output)?.requantize(builder, &magnitude, output, x.dtype.range())?;
    builder.map(x.dtype, &result)
}

pub fn sign(builder: &mut Builder, call: &Call) -> Result<View> {
    unquantized(builder, call, |x| {
        let sign = (x.greater(0) - x.less(0)).to(x.lane());
        // NaN passes through.
        if x.lane().is_float() { x.equal(x).select(&sign, x) } else { sign }
    })
}

pub fn round(builder: &mut Builder, call: &Call) -> Result<View> {
    if call.operator.is_flex() && !call.input(0)?.dtype.is_float() {
        return call.view(0);
    }
    float(builder, call, |x| x.then(Op::RoundTiesEven))
}

pub fn exp(builder: &mut Builder, call: &Call) -> Result<View> {
    tabulated(builder, call, |x| x.then(Op::Exp), f32::exp)
}

pub fn log(builder: &mut Builder, call: &Call) -> Result<View> {
    let lowest_real = |output: Affine| (output.dtype.range().0 - i64::from(output.zero)) as f32 * output.scale;
    let lowest = call.output_affine().map_or(0.0, lowest_real);
    tabulated(builder, call, |x| x.then(Op::Log), |x| if x <= 0.0 { lowest } else { x.ln() })
}

pub fn sqrt(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    if !x.is_quantized() {
        return float(builder, call, |x| x.then(Op::Sqrt));
    }
    let input = x.affine()?;
    let output = call.output_affine()?;
    let root = (input.centred(builder, &x).max(0).to(Lane::F32) * input.scale).then(Op::Sqrt);
    builder.map(x.dtype, &((root / output.scale).min(1e9).to(Lane::I32) + output.zero).saturate(x.dtype))
}

pub fn rsqrt(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    if x.dtype != DType::I8 {
        let highest = call.output_affine().map_or(0.0, |output| 32767.0 * output.scale);
        let real = |x: f32| if x <= 0.0 { highest } else { 1.0 / x.sqrt() };
        return tabulated(builder, call, |x| x.then(Op::ReciprocalSqrt), real);
    }
    let input = x.affine()?;
    let output = call.output_affine()?;
    let factor = Multiplier::new(1.0 / (input.wide_scale().sqrt() * output.wide_scale()))?;
    let result = tables::of_bytes(builder, &x, x.dtype, |stored| {
        let value = stored - input.zero;
        let inverse = Multiplier {
            mantissa: Scalar.inverse_sqrt_multiplier(value),
            shift: Scalar.inverse_sqrt_shift(value) + 20,
        };
        let scaled = Multiplier { shift: factor.shift - 20, ..factor }.evaluate(inverse.evaluate(1));
        if value <= 0 { i64::MAX } else { i64::from(scaled) + i64::from(output.zero) }
    })?;
    builder.map(x.dtype, &result)
}

pub fn bucketize(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let options::Bucketize { boundaries } = call.options()?;
    let lane = if x.dtype == DType::F64 { Lane::F64 } else { Lane::F32 };
    let boundaries = builder.floats(boundaries)?;
    let boundary_axis = x.rank();
    let value = builder.read(&x.insert_axis(boundary_axis, 1)).to(lane);
    let is_passed = value.less(builder.read(&boundaries).to(lane)).not();
    Ok(builder.reduce(Op::ADD, &is_passed, &[boundary_axis])?.index(boundary_axis, 0))
}
