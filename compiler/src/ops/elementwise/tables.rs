//! Functions of quantised values as tables, filled as the reference fills them: in `f32`, with the system's maths
//! library, whose last bit can decide an entry.

use crate::ops::prelude::*;
use crate::ops::quantized::Affine;

/// `function` of each stored 8-bit integer, saturated to `output`.
pub fn of_bytes(builder: &mut Builder, x: &Tensor, output: DType, function: impl Fn(i32) -> i64) -> Result<Expr> {
    ensure!(x.dtype.size() == 1 && output.size() == 1, "it is not supported from {} to {output}", x.dtype);
    let (low, high) = output.range();
    let stored = |byte: u8| if x.dtype == DType::I8 { i32::from(byte as i8) } else { byte.into() };
    let table = builder.ints(DType::U8, (0..=255).map(|byte| function(stored(byte)).clamp(low, high) - low))?;
    Ok(builder.read(x).lookup(&table, (0, 255)) + low)
}

/// A real function: exact for 8-bit values, and interpolated between 513 points for 16-bit ones.
pub fn of_reals(builder: &mut Builder, x: &Tensor, output: Affine, function: impl Fn(f32) -> f32) -> Result<Expr> {
    let input = x.affine()?;
    if x.dtype == DType::I16 {
        ensure!(output.dtype == DType::I16, "it is not supported from i16 to {}", output.dtype);
        let points = sample_f32(input.scale, input.zero, output.scale, output.zero, function);
        return interpolate(builder, &builder.read(x), &points);
    }
    let inverse = 1.0 / output.scale;
    of_bytes(builder, x, output.dtype, |stored| {
        ((function(input.scale * (stored - input.zero) as f32) * inverse).round() + output.zero as f32) as i64
    })
}

macro_rules! sampler {
    ($name:ident, $float:ty) => {
        /// 513 points, each moved by half the error that interpolation would make after it.
        pub fn $name(
            scale: $float,
            zero: i32,
            output_scale: $float,
            output_zero: i32,
            function: impl Fn($float) -> $float,
        ) -> Vec<i64> {
            let ends = |scale: $float, zero: i32| (scale * (-32768 - zero) as $float, scale * (32767 - zero) as $float);
            let (first, last) = ends(scale, zero);
            let (low, high) = ends(output_scale, output_zero);
            let step = (last - first) / 512.0;
            let inverse = 65536.0 / (high - low);
            let point = |index: u16| {
                let at = |index: u16| first + <$float>::from(index) * step;
                let value = (function(at(index)) * inverse).round();
                let interpolated = ((function(at(index + 1)) * inverse + value) / 2.0).round();
                let midpoint = (function(at(index) + step / 2.0) * inverse).round();
                value - ((interpolated - midpoint) / 2.0).round()
            };
            let points = (0..512).map(point).chain([(function(last) * inverse).round()]);
            points.map(|point| point.clamp(-32768.0, 32767.0) as i64).collect()
        }
    };
}

sampler!(sample_f32, f32);
sampler!(sample_f64, f64);

/// The 16-bit point at `index` and the step to the next, from one lookup.
fn segment(builder: &mut Builder, index: &Expr, points: &[i64]) -> Result<(Expr, Expr)> {
    let table = builder.ints(DType::I32, points.windows(2).map(|pair| (pair[1] - pair[0]) << 16 | pair[0] & 0xffff))?;
    let entry = index.lookup(&table, DType::I32.range());
    Ok((&entry & 0xffff, entry >> 16))
}

pub fn interpolate(builder: &mut Builder, x: &Expr, points: &[i64]) -> Result<Expr> {
    let (base, slope) = segment(builder, &((x >> 7) + 256), points)?;
    let value = base + ((slope * (x & 127) + 64) >> 7);
    // The base came without its sign.
    Ok((value << 16) >> 16)
}

/// The 16-bit sigmoid or tanh. Both interpolate in one table of the sigmoid at 24 points to the unit.
pub fn sigmoid_or_tanh_i16(builder: &mut Builder, x: &Tensor, is_tanh: bool) -> Result<Expr> {
    let (multiplier, shift) = to_table_scale(x.affine()?, is_tanh);
    let scaled = (builder.read(x) * multiplier + (1_i64 << shift >> 1)) >> shift;
    let fraction_bits = if is_tanh { 8 } else { 9 };
    let past_the_table = if is_tanh { 0xffff << 8 } else { 0x7fff << 10 };
    let magnitude = scaled.abs().max(0);
    let index = &magnitude >> fraction_bits;
    let fraction = magnitude & ((1 << fraction_bits) - 1);
    let (base, slope) = segment(builder, &index.min(254), &sigmoid_points())?;
    let value = index.less(255).select(&((base << fraction_bits) + slope * fraction), past_the_table);
    // Negative inputs mirror the value. The constants also round it.
    let is_negative = scaled.less(0);
    Ok(if is_tanh {
        is_negative.select(&(Expr::int((1 << 23) + 127) - &value), value - ((1 << 23) - 128)) >> 8
    } else {
        is_negative.select(&(Expr::int((1 << 25) + 511) - &value), value + 512) >> 10
    })
}

/// The multiplier and the shift to the right that bring an input to 3 * 4096 steps to the unit.
fn to_table_scale(input: Affine, is_tanh: bool) -> (i32, i32) {
    if let Some(left) = input.exponent().map(|exponent| exponent + 12)
        && (left == 0 || (left == 1 && is_tanh))
    {
        return (3 << left, 0);
    }
    let mut multiplier = input.wide_scale() * 4096.0 * 3.0;
    let mut shift = 0;
    while multiplier <= 32767.0 / 2.0 && shift <= 30 {
        multiplier *= 2.0;
        shift += 1;
    }
    (multiplier as i32, shift)
}

/// 256 points of the sigmoid in Q16, each moved by half the error that interpolation would make after it.
fn sigmoid_points() -> Vec<i64> {
    let sigmoid = |index: f64| 65536.0 / (1.0 + (-index / 24.0).exp());
    let point = |index: f64| {
        let interpolated = (sigmoid(index) + sigmoid(index + 1.0)) / 2.0;
        sigmoid(index) + (sigmoid(index + 0.5) - interpolated) / 2.0
    };
    Vec::from_iter((0..255).map(|index| point(index.into()).round() as i64).chain([65535]))
}
