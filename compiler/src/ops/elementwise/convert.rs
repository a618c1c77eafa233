//! Changes of type.

use crate::ops::complex::{Complex, complex_input};
use crate::ops::prelude::*;
use crate::ops::quantized::{self, Affine, Multiplier};
use crate::tflite::{Quantization, TensorType};

pub fn cast(builder: &mut Builder, call: &Call) -> Result<View> {
    let output = call.output(0)?;
    let dtype = output.dtype()?;
    ensure!(![call.declared(0)?.kind, output.kind].contains(&TensorType::UInt64), "uint64 is not supported");
    let truncates = call.operator.is_flex() && call.operator.attributes()?.flag("Truncate") == Some(true);
    ensure!(!(truncates && dtype.is_float()), "its attribute `Truncate` is not supported");
    let from_complex = call.is_complex(0);
    let to_complex = output.kind == TensorType::Complex64;
    let x = if from_complex && !to_complex { complex_input(call, 0)?.real } else { call.view(0)? };
    if to_complex && !from_complex {
        return Complex { real: builder.read(&x), imaginary: Expr::float(0.0) }.interleaved(builder);
    }
    let range = output.range()?;
    if x.dtype.is_float() && !dtype.is_float() && dtype != DType::Bool {
        return builder.map(dtype, &truncated(&builder.read(&x), dtype.lane(), range));
    }
    ensure!(range == dtype.range(), "a cast from {} to fewer than 8 bits is not supported", x.dtype);
    if x.dtype == dtype { Ok(x) } else { builder.map(dtype, &builder.read(&x)) }
}

/// A float as an integer that saturates at `low` and `high`. NaN gives `high`, as it does in the reference.
fn truncated(value: &Expr, lane: Lane, (low, high): (i64, i64)) -> Expr {
    // It is a power of two, which a float holds exactly.
    let past_high = high as f64 + 1.0;
    value.less(past_high).select(&value.max(low).to(lane), high).known_within((low, high))
}

pub fn bitcast(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let dtype = call.output_dtype()?;
    ensure!(dtype != DType::Bool, "a cast of bits to bool is not supported");
    ensure!(
        ![call.declared(0)?.kind, call.output(0)?.kind].contains(&TensorType::BFloat16),
        "bfloat16 is not supported"
    );
    let from = x.dtype.size();
    let to = dtype.size();
    let mut dims = x.dims.clone();
    if from > to {
        dims.push(from / to);
    } else if from < to {
        ensure!(dims.pop() == Some(to / from), "shape {:?} does not end in {}", x.dims, to / from);
    }
    if from == to && builder.buffers[x.buffer.0].range.is_none() {
        return Ok(View { dtype, ..x });
    }
    Ok(View::row_major(reinterpreted(builder, &x, dtype)?.buffer, dtype, &dims))
}

/// The bits of `x` as another type, in row-major order.
pub fn reinterpreted(builder: &mut Builder, x: &View, dtype: DType) -> Result<View> {
    // A buffer of its own, so that nothing known of the old type's values applies to the new.
    let copy = builder.copy(x, &Vec::from_iter(0..x.rank()))?;
    builder.buffers[copy.buffer.0].range = None;
    Ok(View { dtype, ..copy })
}

/// Floats with only their upper 16 bits, rounded to the nearest even.
pub fn round_to_bfloat16(builder: &mut Builder, x: &View) -> Result<View> {
    const NAN: i32 = 0x7fc0_0000;
    let bits = reinterpreted(builder, x, DType::I32).map(|bits| builder.read(&bits))?;
    let rounded = (&bits + 0x7fff + ((&bits >> 16) & 1)) & !0xffff;
    let is_number = (&bits & i32::MAX).less_equal(f32::INFINITY.to_bits() as i32);
    let rounded = builder.map(DType::I32, &is_number.select(&rounded, NAN))?;
    reinterpreted(builder, &rounded, DType::F32)
}

pub fn dequantize(builder: &mut Builder, call: &Call) -> Result<Item> {
    let x = call.input(0)?;
    let real = quantized::real(builder, &x)?;
    if call.output_dtype()? == DType::F16 {
        return builder.map(DType::F16, &real).map(Item::Tensor);
    }
    let view = builder.map(DType::F32, &real)?;
    Ok(if builder.is_constant(&x) { Item::Dequantized(view, x) } else { Item::Tensor(view) })
}

pub fn quantize(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let declared = call.output(0)?;
    let (low, high) = declared.range()?;
    if let Some(channels) = declared.quantization()?.filter(|channels| channels.scales.len() > 1 && x.dtype.is_float())
    {
        ensure!(declared.dtype()?.size() <= 2, "a result of type {} is not supported", declared.dtype()?);
        let steps = quantized_by_channel(builder, &x, &channels, (low, high))?;
        return builder.map(declared.dtype()?, &steps);
    }
    let output = Affine::of(declared.dtype()?, declared.quantization()?.as_ref())?;
    let result = if x.dtype.is_float() {
        let fewest_steps = low - i64::from(output.zero);
        // The largest float below 2^31.
        let most_steps = (high - i64::from(output.zero)).min(i64::from(i32::MAX) - 127);
        // NaN ends at the lowest value, as it does in the reference.
        let steps = (builder.read(&x) / output.scale).with(Op::Max, fewest_steps).min(most_steps);
        steps.then(Op::RoundToInt).known_within((fewest_steps, most_steps)) + output.zero
    } else {
        let input = x.affine()?;
        Multiplier::between(input, output)?.requantize(builder, &input.centred(builder, &x), output, (low, high))?
    };
    builder.map(output.dtype, &result)
}

fn quantized_by_channel(
    builder: &mut Builder,
    x: &View,
    channels: &Quantization,
    (low, high): (i64, i64),
) -> Result<Expr> {
    let Quantization { scales, zero_points, axis } = channels;
    ensure!(x.dims.get(*axis) == Some(&scales.len()), "the number of scales does not match shape {:?}", x.dims);
    let scales = builder.floats(scales.iter().copied())?.along(*axis, x.rank());
    let zeros = builder.ints(DType::I32, zero_points.iter().map(|&zero| zero.into()))?.along(*axis, x.rank());
    let steps = (builder.read(x) / builder.read(&scales)).with(Op::Max, low - high).min(high - low);
    Ok((steps.then(Op::RoundToInt) + builder.read(&zeros)).clamp(low, high))
}

pub fn fake_quant(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::FakeQuant { min, max, bits, narrow_range } = call.options()?;
    ensure!(!narrow_range && (2..=16).contains(&bits) && min < max, "only a full range of 2 to 16 bits is supported");
    let top = ((1 << bits) - 1) as f32;
    let scale = (max - min) / top;
    let zero = (-min / scale).clamp(0.0, top).round();
    let low = -zero * scale;
    let high = (top - zero) * scale;
    super::unary::float(builder, call, |x| {
        // NaN ends at the lowest value, as it does in the reference.
        let clamped = x.with(Op::Max, low).min(high);
        ((clamped - low) * (1.0 / scale)).then(Op::Round) * scale + low
    })
}
