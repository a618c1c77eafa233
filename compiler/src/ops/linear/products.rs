//! Which types a product multiplies in, so that zero points cost nothing and no sum overflows.

use super::sums::Sums;
use super::weights::{Totals, less_zeros};
use crate::ops::prelude::*;
use crate::ops::quantized::{self, I32_RANGE, column};

/// Multiplies activations by weights, in the shape of one operator. The output channels end up last.
pub type Multiply<'a> = &'a dyn Fn(&mut Builder, &View, &View) -> Result<View>;

/// `shares_activations` tells whether all output channels sum over the same activations.
pub fn sums(
    builder: &mut Builder,
    x: &Tensor,
    w: &Tensor,
    shares_activations: bool,
    multiply: Multiply,
) -> Result<Sums> {
    if x.dtype.is_float() {
        return float_sums(builder, x, &w.hybrid()?, multiply);
    }
    ensure!(matches!(x.dtype, DType::I8 | DType::U8 | DType::I16), "activations of type {} are not supported", x.dtype);
    ensure!(matches!(w.dtype, DType::I8 | DType::U8), "weights of type {} are not supported with {}", w.dtype, x.dtype);
    let zeros = Vec::from_iter(w.channels(builder)?.into_iter().map(|channel| i64::from(channel.1)));
    let Some(totals) = Totals::of(builder, w, &zeros)? else { return runtime_sums(builder, x, w, &zeros, multiply) };
    let narrow = if totals.iter().all(Totals::fit_i8) { DType::I8 } else { DType::I16 };
    if narrow == DType::I16 && x.dtype != DType::U8 {
        return runtime_sums(builder, x, w, &zeros, multiply);
    }
    let ((low, high), zero) = (x.dtype.range(), i64::from(x.affine()?.zero));
    let product = |builder: &mut Builder, w: &View| multiply(builder, x, w).map(|sums| builder.read(&sums));
    let largest = if x.dtype == DType::I16 { -low } else { high - low };
    // `added` is what the products add to each activation.
    let (value, added) = if totals.iter().any(|totals| largest * totals.magnitude() > I32_RANGE.1) {
        let w = less_zeros(builder, w, &zeros, narrow)?;
        (by_digits(builder, x, &w, &totals, multiply)?, -low)
    } else if (narrow, w.dtype) == (DType::I16, DType::U8)
        && shares_activations
        && zeros.len() >= 2 * builder.target.lanes().max(4)
    {
        // Weights less their zero point need nine bits. Eight do, with the sum of the activations as a correction.
        let centred = less_zeros(builder, w, &vec![128; zeros.len()], DType::I8)?;
        let ones = builder.map(DType::I8, &Expr::int(1).broadcast(&w.slice(0, 0, 1).dims))?;
        let value =
            product(builder, &centred)? + product(builder, &ones)? * column(builder, &zeros, |zero| 128 - zero)?;
        (value, builder.target.activation_offset(x.dtype, DType::I8))
    } else {
        let w = less_zeros(builder, w, &zeros, narrow)?;
        (product(builder, &w)?, builder.target.activation_offset(x.dtype, narrow))
    };
    let channel = |totals: &Totals| (-(zero + added) * totals.sum(), totals.bounds((low - zero, high - zero)));
    Ok(Sums { value, channels: totals.iter().map(channel).collect() })
}

/// 64-bit sums with `x` less its type's lowest value, from digits so short that the sums of each fit 32 bits.
fn by_digits(builder: &mut Builder, x: &View, w: &View, totals: &[Totals], multiply: Multiply) -> Result<Expr> {
    let magnitude = totals.iter().map(Totals::magnitude).max().unwrap_or(1);
    let bits = (I32_RANGE.1 / magnitude + 1).ilog2().min(8) as usize;
    ensure!(bits > 0, "its sums are so long that they could overflow");
    let (unsigned, offset) =
        (builder.read(x) - x.dtype.range().0, builder.target.activation_offset(DType::U8, w.dtype));
    let (excess, mut sum) = (column(builder, totals, |totals| offset * totals.sum())?, Expr::int(0).to(Lane::I64));
    for shift in (0..8 * x.dtype.size() as i32).step_by(bits) {
        let digit = builder.map(DType::U8, &((&unsigned >> shift) & ((1 << bits) - 1)))?;
        let sums = multiply(builder, &digit, w)?;
        sum = sum + ((builder.read(&sums) - &excess).to(Lane::I64) << shift);
    }
    Ok(sum)
}

fn float_sums(builder: &mut Builder, x: &Tensor, w: &Tensor, multiply: Multiply) -> Result<Sums> {
    ensure!(x.dtype != DType::F64, "operands of type f64 are not supported");
    let x = if x.dtype == DType::F32 { x.view.clone() } else { builder.map(DType::F32, &builder.read(x))? };
    let (w, scale) = if matches!(w.dtype, DType::F16 | DType::F32) {
        (w.view.clone(), Expr::float(1.0))
    } else if w.is_symmetric() {
        let scales = builder.floats(w.channels(builder)?.into_iter().map(|channel| channel.0))?;
        (w.view.clone(), builder.read(&scales))
    } else {
        (quantized::real(builder, w).and_then(|real| builder.map(DType::F32, &real))?, Expr::float(1.0))
    };
    let sums = multiply(builder, &x, &w)?;
    Ok(Sums { value: builder.read(&sums) * scale, channels: Vec::new() })
}

/// Both operands as `i16` without their zero points, which needs nothing known at build time.
fn runtime_sums(builder: &mut Builder, x: &Tensor, w: &Tensor, zeros: &[i64], multiply: Multiply) -> Result<Sums> {
    let (centred, depth) = (x.affine()?.centred(builder, x), (w.len() / zeros.len().max(1)) as i64);
    let bound = centred.abs().range().1.saturating_mul(255 * depth);
    ensure!(
        centred.fits(DType::I16.range()) && bound <= I32_RANGE.1,
        "its sums could overflow with weights that are not constant and symmetric"
    );
    let (x, w) = (builder.map(DType::I16, &centred)?, less_zeros(builder, w, zeros, DType::I16)?);
    let sums = multiply(builder, &x, &w)?;
    Ok(Sums { value: builder.read(&sums), channels: vec![(0, (-bound, bound)); zeros.len()] })
}
