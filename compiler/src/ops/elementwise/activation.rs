//! Activation functions.

use super::{tables, unary};
use crate::ops::prelude::*;
use crate::ops::quantized::Multiplier;
use std::f32::consts::FRAC_1_SQRT_2;
use tflite_aot_runtime::prelude::{Fixed, Scalar};

pub fn relu(builder: &mut Builder, call: &Call, low: f32, high: f32) -> Result<View> {
    let x = call.input(0)?;
    if !x.is_quantized() {
        return unary::plain(builder, call, |x| x.clamp(low, high));
    }
    let input = x.affine()?;
    let output = call.output_affine()?;
    let multiplier = Multiplier::between(input, output)?;
    let value = input.centred(builder, &x);
    let result = multiplier.requantize(builder, &value, output, output.limits((low, high)))?;
    builder.map(x.dtype, &result)
}

pub fn logistic(builder: &mut Builder, call: &Call) -> Result<View> {
    sigmoid_or_tanh(builder, call, Op::Sigmoid, |x| 1.0 / (1.0 + (-x).exp()))
}

pub fn tanh(builder: &mut Builder, call: &Call) -> Result<View> {
    sigmoid_or_tanh(builder, call, Op::Tanh, f32::tanh)
}

fn sigmoid_or_tanh(builder: &mut Builder, call: &Call, op: Op, real: fn(f32) -> f32) -> Result<View> {
    let x = call.input(0)?;
    if x.dtype != DType::I16 {
        return unary::tabulated(builder, call, |x| x.then(op), real);
    }
    let result = tables::sigmoid_or_tanh_i16(builder, &x, op == Op::Tanh)?;
    builder.map(x.dtype, &result.known_within(x.dtype.range()))
}

pub fn elu(builder: &mut Builder, call: &Call) -> Result<View> {
    let real = |x: f32| if x < 0.0 { x.exp_m1() } else { x };
    unary::tabulated(builder, call, |x| x.less(0).select(&x.then(Op::ExpMinusOne), x), real)
}

pub fn gelu(builder: &mut Builder, call: &Call) -> Result<View> {
    if call.options::<options::Gelu>()?.approximate {
        return approximate_gelu(builder, call);
    }
    unary::tabulated(builder, call, |x| x * x.then(Op::NormalCdf), |x| 0.5 * x * erfc(x * -FRAC_1_SQRT_2))
}

fn approximate_gelu(builder: &mut Builder, call: &Call) -> Result<View> {
    const CUBIC: f32 = 0.044_715;
    let slope = std::f64::consts::FRAC_2_PI.sqrt() as f32;
    let by_tanh = |x: f32| 0.5 * x * (1.0 + (slope * (x + CUBIC * x * x * x)).tanh());
    // (1 + tanh(y)) / 2 is sigmoid(2y).
    let by_sigmoid = |x: &Expr| x * ((x.square() * (2.0 * slope * CUBIC) + 2.0 * slope) * x).then(Op::Sigmoid);
    unary::tabulated(builder, call, by_sigmoid, by_tanh)
}

/// Rust does not offer the system's `erfcf`. This rounds as that of glibc does, at nearly every float.
fn erfc(x: f32) -> f32 {
    if -1.25 < x && x < 0.0 { 1.0 - libm::erff(x) } else { libm::erfcf(x) }
}

pub fn leaky_relu(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let options::LeakyRelu { alpha } = call.options()?;
    if !x.is_quantized() {
        return unary::float(builder, call, |x| x.greater(0).select(x, x * alpha));
    }
    let input = x.affine()?;
    let output = call.output_affine()?;
    let value = input.centred(builder, &x);
    let positive = Multiplier::between(input, output)?.apply(builder, &value.max(0))?;
    let slope = input.wide_scale() * f64::from(alpha.abs()) / output.wide_scale();
    let negative = Multiplier::new(slope)?.apply(builder, &value.min(0))?;
    let result = if alpha < 0.0 { positive - negative } else { positive + negative };
    builder.map(x.dtype, &(result + output.zero).saturate(x.dtype))
}

pub fn prelu(builder: &mut Builder, call: &Call) -> Result<View> {
    let [x, alpha] = call.inputs()?;
    if !x.is_quantized() {
        let value = builder.read(&x);
        return builder.map(x.dtype, &value.less(0).select(&(&value * builder.read(&alpha)), &value));
    }
    let input = x.affine()?;
    let slope = alpha.affine()?;
    let output = call.output_affine()?;
    let value = input.centred(builder, &x);
    let positive = Multiplier::between(input, output)?.apply(builder, &value.max(0))?;
    let sloped = value.min(0) * slope.centred(builder, &alpha);
    let negative = Multiplier::of_product(input, slope, output)?.apply(builder, &sloped)?;
    builder.map(x.dtype, &(positive + negative + output.zero).saturate(x.dtype))
}

pub fn hard_swish(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    if !x.is_quantized() {
        return unary::float(builder, call, |x| x * (x * (1.0 / 6.0) + 0.5).clamp(0, 1));
    }
    let input = x.affine()?;
    let output = call.output_affine()?;
    // The reference works in 16 bits, on the input shifted left by seven.
    let fine_scale = input.scale / 128.0;
    let to_output = Multiplier::new(fine_scale / output.scale)?;
    let to_gate = Multiplier::new(fine_scale / (3.0 / 32768.0))?;
    ensure!(to_output.shift <= 0, "its output scale is too small for its input scale");
    let times = |value: i64, multiplier: Multiplier| (value * multiplier.short_mantissa() + (1 << 14)) >> 15;
    let shift = |value: i64, left: i32| match left {
        0.. => (value << left).clamp(-32768, 32767),
        _ => Scalar.rounding_shift(value as i32, -left).into(),
    };
    let result = tables::of_bytes(builder, &x, x.dtype, |stored| {
        let fine = i64::from(stored - input.zero) << 7;
        // In Q15: first x / 3 within -1..1, and then that moved to 0..1.
        let third = shift(times(shift(fine, (to_gate.shift - 1).max(0)), to_gate), to_gate.shift.min(1));
        let gate = (third + (1 << 15)) >> 1;
        let gated = gate * times(fine, to_output) / (1 << 15);
        shift(gated, to_output.shift) + i64::from(output.zero)
    })?;
    builder.map(x.dtype, &result)
}
