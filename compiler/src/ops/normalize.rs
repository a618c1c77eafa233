//! Softmax and the other normalisations along the last axis, each a few reductions and formulas.

use super::elementwise::arithmetic::reciprocal;
use super::elementwise::tables;
use super::prelude::*;
use super::quantized::Multiplier;
use tflite_aot_runtime::prelude::{Fixed, Scalar};

/// The reduction of each row, with an axis of length one in the row's place.
pub fn of_rows(builder: &mut Builder, family: [Op; 4], values: &Expr) -> Result<Expr> {
    let last = values.dims()?.len().checked_sub(1).ok_or_else(|| error!("its input is a scalar"))?;
    let reduced = builder.reduce(family, values, &[last])?;
    Ok(builder.read(&reduced))
}

/// The sum of each row of natural numbers, shifted right by an even count to fit 32 bits, and that count.
fn row_sums(builder: &mut Builder, values: &Expr) -> Result<(Expr, Expr)> {
    let sum = of_rows(builder, Op::ADD, &values.summable(values.dims()?.last().copied().unwrap_or(1)))?;
    if sum.lane() == Lane::I32 {
        return Ok((sum, Expr::int(0)));
    }
    let excess = (Expr::int(33) - (&sum >> 31).to(Lane::I32).then(Op::LeadingZeros)) & 30;
    Ok((builder.keep(&(sum >> excess.to(Lane::I64)).to(Lane::I32))?, builder.keep(&excess)?))
}

fn below_max(builder: &mut Builder, x: &Tensor) -> Result<Expr> {
    let (low, high) = x.dtype.range();
    Ok((builder.read(x) - of_rows(builder, Op::MAX, &builder.read(x))?).known_within((low.saturating_sub(high), 0)))
}

/// How the reference turns a difference of 8-bit logits into Q5, and the lowest difference that counts.
fn logit_scaling(x: &Tensor, beta: f32) -> Result<(Multiplier, i32)> {
    let real = (f64::from(beta) * f64::from(x.affine()?.scale) * f64::from(1 << 26)).min(f64::from(i32::MAX));
    ensure!(real > 1.0 && x.dtype.size() == 1, "its input's type or scale is not supported");
    let multiplier = Multiplier::new(real)?;
    Ok((multiplier, -((31_i64 << 26) >> multiplier.shift) as i32))
}

/// The Q0 exponentials of differences, and their [`row_sums`] in Q12.
fn exponentials(
    builder: &mut Builder,
    differences: &Expr,
    (multiplier, lowest): (Multiplier, i32),
) -> Result<[Expr; 3]> {
    let exp = |below: i32| if -below < lowest { 0 } else { Scalar.exp_q5(multiplier.evaluate(-below)).into() };
    let table = builder.ints(DType::I32, (0..256).map(exp))?;
    let exps = builder.keep(&(-differences).lookup(&table, (0, i32::MAX.into())))?;
    let (sum, excess) = row_sums(builder, &exps.with(Op::RoundingShift, 12))?;
    Ok([exps, sum, excess])
}

pub fn softmax(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, options::Softmax { beta }, dtype) = (call.input(0)?, call.options()?, call.output_dtype()?);
    ensure!(x.dtype.is_float() == dtype.is_float(), "it is not supported from {} to {dtype}", x.dtype);
    let differences = below_max(builder, &x)?;
    let result = if x.dtype.is_float() {
        let exps = builder.keep(&(differences * beta).then(Op::Exp))?;
        let sum = of_rows(builder, Op::ADD, &exps)?;
        exps * builder.keep(&(Expr::float(1.0) / sum))?
    } else if x.dtype == DType::I16 {
        softmax_i16(builder, &x, &differences, beta)?
    } else {
        let [exps, sum, excess] = exponentials(builder, &differences, logit_scaling(&x, beta)?)?;
        let (inverse, zeros) = reciprocal(&sum);
        let (inverse, shift) =
            (builder.keep(&inverse)?, builder.keep(&(Expr::int(43 - 8 * dtype.size() as i32) - zeros + excess))?);
        // The product is never negative, so halves round up.
        let halves = shift.less(33).select(&(exps.with(Op::MulQ31, inverse) >> (&shift - 1).clamp(0, 31)), 0);
        (((halves + 1) >> 1) + dtype.range().0).saturate(dtype)
    };
    builder.map(dtype, &result)
}

fn softmax_i16(builder: &mut Builder, x: &Tensor, differences: &Expr, beta: f32) -> Result<Expr> {
    const SPAN: f64 = 65535.0;
    let scaled =
        Multiplier::new(x.affine()?.wide_scale() * f64::from(beta) / (10.0 / SPAN))?.apply(builder, differences)?;
    let points = tables::sample_f64(10.0 / SPAN, 32767, 2.0 / SPAN, 0, f64::exp);
    let exps = tables::interpolate(builder, &(scaled + 32767).saturate(DType::I16), &points)?;
    let exps = builder.keep(&exps)?;
    let (sum, excess) = row_sums(builder, &exps)?;
    let zeros = builder.keep(&sum.then(Op::LeadingZeros).clamp(1, 30))?;
    let normalised = ((((sum << (&zeros - 1)) >> 13) + 1) >> 1) - (3 << 15);
    let points = tables::sample_f64(1.0 / SPAN, -32768, 2.0 / SPAN, 0, |x| 1.0 / (1.0 + x));
    let inverse = tables::interpolate(builder, &normalised.saturate(DType::I16), &points)?;
    Ok(((((exps * builder.keep(&inverse)?) >> (Expr::int(30) - zeros + excess).min(31)) + 1) >> 1).clamp(0, 32767))
}

pub fn log_softmax(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let differences = below_max(builder, &x)?;
    if x.dtype.is_float() {
        let log_sum = of_rows(builder, Op::ADD, &differences.then(Op::Exp))?.then(Op::Log);
        let result = differences - builder.keep(&log_sum)?;
        return builder.map(x.dtype, &result);
    }
    let (multiplier, lowest) = logit_scaling(&x, 1.0)?;
    let [_, sum, excess] = exponentials(builder, &differences, (multiplier, lowest))?;
    let log_sum = builder.keep(&(sum.then(Op::LogQ12) + excess * (std::f64::consts::LN_2 * f64::from(1 << 26))))?;
    let inverse = Multiplier::new(2_f64.powi(31 - multiplier.shift) / f64::from(multiplier.mantissa))?;
    let cutoff = inverse.apply(builder, &(&log_sum + i32::MIN))?.max(lowest - 1);
    let value = (multiplier.apply(builder, &differences)? - log_sum).with(Op::RoundingShift, 22) + x.dtype.range().1;
    builder.map(x.dtype, &differences.greater(cutoff).select(&value.saturate(x.dtype), x.dtype.range().0))
}

/// `x` times the inverse square root of `square`, shifted left, as the reference rounds it.
pub fn times_inverse_sqrt(builder: &mut Builder, x: &Expr, square: &Expr, left: &Expr) -> Result<Expr> {
    let mantissa = builder.keep(&square.then(Op::InverseSqrtMultiplier))?;
    let shift = builder.keep(&(square.then(Op::InverseSqrtShift) + left))?;
    Ok((x << shift.clamp(0, 31)).with(Op::MulQ31, mantissa).with(Op::RoundingShift, (-&shift).clamp(0, 31)))
}

pub fn l2(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    ensure!(call.options::<options::Fused>()?.activation == Activation::None, "a fused activation is not supported");
    if x.dtype.is_float() {
        let norm = of_rows(builder, Op::ADD, &builder.read(&x).square())?.then(Op::Sqrt).max(1e-6);
        let result = builder.read(&x) / builder.keep(&norm)?;
        return builder.map(x.dtype, &result);
    }
    let value = x.affine()?.centred(builder, &x);
    let (squares, excess) = row_sums(builder, &value.square())?;
    let left = -&(excess >> 1);
    let result = match x.dtype {
        DType::I8 => times_inverse_sqrt(builder, &value, &squares, &(left + 7))?,
        DType::U8 => times_inverse_sqrt(builder, &(value << 7), &squares, &left)? + 128,
        other => bail!("operands of type {other} are not supported"),
    };
    builder.map(x.dtype, &result.saturate(x.dtype))
}

pub fn local_response(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, options) = (call.input(0)?, call.options::<options::LocalResponseNormalization>()?);
    let [.., channels] = x.shape::<4>()?;
    let radius = options.radius.min(channels);
    let padded = builder.pad(&x, &[(0, 0), (0, 0), (0, 0), (radius, radius)], &Expr::int(0))?;
    let stride = padded.strides[3];
    let neighbours = padded.splice(3, 1, &[(channels, stride), (2 * radius + 1, stride)]);
    let squares = builder.reduce(Op::ADD, &builder.read(&neighbours).square(), &[4])?.index(4, 0);
    builder.map(
        x.dtype,
        &(builder.read(&x) * (builder.read(&squares) * options.alpha + options.bias).with(Op::Pow, -options.beta)),
    )
}
