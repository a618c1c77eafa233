//! Which types a product multiplies in, so that zero points cost nothing and no sum overflows.

use super::sums::Sums;
use crate::ir::{WeightTotals, less_zeros};
use crate::ops::prelude::*;
use crate::ops::quantized::{self, I32_RANGE, column};

/// With fewer output channels, a second product costs more than weights of 16 bits do.
const FEWEST_CORRECTED_CHANNELS: usize = 16;

/// Multiplies activations by weights, in the shape of one operator. The output channels end up last.
pub type Multiply<'a> = &'a dyn Fn(&mut Builder, &View, &View) -> Result<View>;

/// `shares_activations` tells whether all output channels sum over the same activations.
pub fn sums(
    builder: &mut Builder,
    input: &Tensor,
    weights: &Tensor,
    shares_activations: bool,
    multiply: Multiply,
) -> Result<Sums> {
    if input.dtype.is_float() {
        return float_sums(builder, input, &weights.hybrid()?, multiply);
    }
    ensure!(
        matches!(input.dtype, DType::I8 | DType::U8 | DType::I16),
        "activations of type {} are not supported",
        input.dtype
    );
    if (input.dtype, weights.dtype) == (DType::I16, DType::I16) {
        return by_bytes(builder, input, weights, multiply);
    }
    ensure!(
        matches!(weights.dtype, DType::I8 | DType::U8),
        "weights of type {} are not supported with {}",
        weights.dtype,
        input.dtype
    );
    let zeros = Vec::from_iter(weights.channels(builder)?.into_iter().map(|(_, zero)| i64::from(zero)));
    let Some(totals) = WeightTotals::of(builder, weights, &zeros)? else {
        return runtime_sums(builder, input, weights, &zeros, multiply);
    };
    let narrowest = if totals.iter().all(WeightTotals::fit_i8) { DType::I8 } else { DType::I16 };
    if narrowest == DType::I16 && input.dtype != DType::U8 {
        return runtime_sums(builder, input, weights, &zeros, multiply);
    }
    let (low, high) = input.dtype.range();
    let zero = i64::from(input.affine()?.zero);
    let product =
        |builder: &mut Builder, weights: &View| multiply(builder, input, weights).map(|sums| builder.read(&sums));
    let largest = if input.dtype == DType::I16 { -low } else { high - low };
    let could_overflow = totals.iter().any(|totals| largest * totals.magnitude() > I32_RANGE.1);
    let needs_nine_bits = (narrowest, weights.dtype) == (DType::I16, DType::U8);
    let value = if could_overflow {
        let centred = less_zeros(builder, weights, &zeros, narrowest)?;
        by_digits(builder, input, &centred, &totals, multiply)?
    } else if needs_nine_bits && shares_activations && zeros.len() >= FEWEST_CORRECTED_CHANNELS {
        // Eight bits do, with the sum of the activations as a correction.
        let centred = less_zeros(builder, weights, &vec![128; zeros.len()], DType::I8)?;
        let ones = builder.map(DType::I8, &Expr::int(1).broadcast(&weights.slice(0, 0, 1).dims))?;
        product(builder, &centred)? + product(builder, &ones)? * column(builder, &zeros, |zero| 128 - zero)?
    } else {
        let centred = less_zeros(builder, weights, &zeros, narrowest)?;
        product(builder, &centred)?
    };
    let counted_zero = if could_overflow { zero - low } else { zero };
    let channel = |totals: &WeightTotals| (-counted_zero * totals.sum(), totals.bounds((low - zero, high - zero)));
    Ok(Sums { value, channels: totals.iter().map(channel).collect() })
}

/// 64-bit sums with `input` less its type's lowest value, from digits so short that the sums of each fit 32 bits.
fn by_digits(
    builder: &mut Builder,
    input: &View,
    weights: &View,
    totals: &[WeightTotals],
    multiply: Multiply,
) -> Result<Expr> {
    let magnitude = totals.iter().map(WeightTotals::magnitude).max().unwrap_or(1);
    let bits = (I32_RANGE.1 / magnitude + 1).ilog2().min(8) as usize;
    ensure!(bits > 0, "its sums are so long that they could overflow");
    let unsigned = builder.read(input) - input.dtype.range().0;
    let mut sum = Expr::int(0).to(Lane::I64);
    for shift in (0..8 * input.dtype.size() as i32).step_by(bits) {
        let digit = builder.map(DType::U8, &((&unsigned >> shift) & ((1 << bits) - 1)))?;
        let sums = multiply(builder, &digit, weights)?;
        sum = sum + (builder.read(&sums).to(Lane::I64) << shift);
    }
    Ok(sum)
}

/// 64-bit sums of two 16-bit operands, from the four products of their upper and lower bytes.
fn by_bytes(builder: &mut Builder, input: &Tensor, weights: &Tensor, multiply: Multiply) -> Result<Sums> {
    quantized::require_no_zero_point(input, "16-bit activations")?;
    quantized::require_no_zero_point(weights, "16-bit weights")?;
    let channels = weights.channels(builder)?.len();
    let depth = (weights.len() / channels.max(1)) as i64;
    ensure!(255 * 255 * depth <= I32_RANGE.1, "its sums are so long that they could overflow");
    let mut bytes = |x: &View| {
        let value = builder.read(x);
        Ok::<_, crate::Error>([
            (builder.map(DType::I16, &(&value >> 8))?, 8),
            (builder.map(DType::I16, &(value & 255))?, 0),
        ])
    };
    let (input_bytes, weight_bytes) = (bytes(input)?, bytes(weights)?);
    let mut value = Expr::int(0).to(Lane::I64);
    for (input, input_shift) in &input_bytes {
        for (weights, weight_shift) in &weight_bytes {
            let sums = multiply(builder, input, weights)?;
            value = value + (builder.read(&sums).to(Lane::I64) << (input_shift + weight_shift));
        }
    }
    Ok(Sums { value, channels: vec![(0, (-depth << 30, depth << 30)); channels] })
}

fn float_sums(builder: &mut Builder, input: &Tensor, weights: &Tensor, multiply: Multiply) -> Result<Sums> {
    ensure!(input.dtype != DType::F64, "operands of type f64 are not supported");
    let input =
        if input.dtype == DType::F32 { input.view.clone() } else { builder.map(DType::F32, &builder.read(input))? };
    let (weights, scale) = if matches!(weights.dtype, DType::F16 | DType::F32) {
        (weights.view.clone(), Expr::float(1.0))
    } else if weights.is_symmetric() {
        let scales = builder.floats(weights.channels(builder)?.into_iter().map(|(scale, _)| scale))?;
        (weights.view.clone(), builder.read(&scales))
    } else {
        (quantized::real(builder, weights).and_then(|real| builder.map(DType::F32, &real))?, Expr::float(1.0))
    };
    let sums = multiply(builder, &input, &weights)?;
    Ok(Sums { value: builder.read(&sums) * scale, channels: Vec::new() })
}

/// Both operands as `i16` without their zero points, which needs nothing known at build time.
fn runtime_sums(
    builder: &mut Builder,
    input: &Tensor,
    weights: &Tensor,
    zeros: &[i64],
    multiply: Multiply,
) -> Result<Sums> {
    let centred = input.affine()?.centred(builder, input);
    let depth = (weights.len() / zeros.len().max(1)) as i64;
    let bound = centred.abs().range().1.saturating_mul(255 * depth);
    ensure!(
        centred.fits(DType::I16.range()) && bound <= I32_RANGE.1,
        "its sums could overflow with weights that are not constant and symmetric"
    );
    let activations = builder.map(DType::I16, &centred)?;
    let weights = less_zeros(builder, weights, zeros, DType::I16)?;
    let sums = multiply(builder, &activations, &weights)?;
    Ok(Sums { value: builder.read(&sums), channels: vec![(0, (-bound, bound)); zeros.len()] })
}
