//! Softmax and the other normalisations along the last axis, each a few reductions and formulas.

use super::elementwise::arithmetic::reciprocal;
use super::elementwise::tables;
use super::prelude::*;
use super::quantized::Multiplier;
use super::window::CHANNELS;
use tflite_aot_runtime::prelude::{Fixed, Scalar};

/// The reduction of each row, with an axis of length one in the row's place.
pub fn of_rows(builder: &mut Builder, family: [Op; 4], values: &Expr) -> Result<Expr> {
    let last = values.dims()?.len().checked_sub(1).ok_or_else(|| error!("its input is a scalar"))?;
    let reduced = builder.reduce(family, values, &[last])?;
    Ok(builder.read(&reduced))
}

/// The sum of each row of natural numbers, in 32 bits.
struct RowSums {
    sum: Expr,
    /// The even count that it was shifted right by, to fit.
    excess: Expr,
}

fn row_sums(builder: &mut Builder, values: &Expr) -> Result<RowSums> {
    let len = values.dims()?.last().copied().unwrap_or(1);
    let sum = of_rows(builder, Op::ADD, &values.summable(len))?;
    if sum.lane() == Lane::I32 {
        return Ok(RowSums { sum, excess: Expr::int(0) });
    }
    let excess = (Expr::int(33) - (&sum >> 31).to(Lane::I32).then(Op::LeadingZeros)) & 30;
    let narrow = (sum >> excess.to(Lane::I64)).to(Lane::I32);
    Ok(RowSums { sum: builder.keep(&narrow)?, excess: builder.keep(&excess)? })
}

fn below_max(builder: &mut Builder, x: &Tensor) -> Result<Expr> {
    let (low, high) = x.dtype.range();
    Ok((builder.read(x) - of_rows(builder, Op::MAX, &builder.read(x))?).known_within((low.saturating_sub(high), 0)))
}

/// How the reference turns a difference of 8-bit logits into Q5.
#[derive(Clone, Copy)]
struct LogitScaling {
    multiplier: Multiplier,
    /// The lowest difference that counts.
    lowest: i32,
}

fn logit_scaling(x: &Tensor, beta: f32) -> Result<LogitScaling> {
    let real = (f64::from(beta) * x.affine()?.wide_scale() * f64::from(1 << 26)).min(f64::from(i32::MAX));
    ensure!(real > 1.0 && x.dtype.size() == 1, "its input's type or scale is not supported");
    let multiplier = Multiplier::new(real)?;
    Ok(LogitScaling { multiplier, lowest: -((31_i64 << 26) >> multiplier.shift) as i32 })
}

/// The Q0 exponentials of differences, and their sums in Q12.
fn exponentials(builder: &mut Builder, differences: &Expr, scaling: LogitScaling) -> Result<(Expr, RowSums)> {
    let exp = |difference: i32| {
        if difference < scaling.lowest { 0 } else { Scalar.exp_q5(scaling.multiplier.evaluate(difference)).into() }
    };
    let table = builder.ints(DType::I32, (0..256).map(|below| exp(-below)))?;
    let exps = builder.keep(&(-differences).lookup(&table, (0, i32::MAX.into())))?;
    let sums = row_sums(builder, &exps.with(Op::RoundingShift, 12))?;
    Ok((exps, sums))
}

/// The two factors of a float softmax's result.
#[derive(Clone)]
pub struct Probabilities {
    pub exponentials: View,
    /// The same all along the last axis.
    pub inverse_sums: View,
}

impl Probabilities {
    /// The softmax of `beta` times `differences`, none of which is positive.
    fn of(builder: &mut Builder, differences: &Expr, beta: f32, dtype: DType) -> Result<View> {
        let exponentials = match beta >= 0.0 {
            true => (differences * (beta * std::f32::consts::LOG2_E)).then(Op::FractionalPowerOfTwo),
            false => (differences * beta).then(Op::Exp),
        };
        let exponentials = builder.map(DType::F32, &exponentials)?;
        let sums = of_rows(builder, Op::ADD, &builder.read(&exponentials))?;
        let inverse_sums = builder.map(DType::F32, &(Expr::float(1.0) / sums))?;
        let result = builder.map(dtype, &(builder.read(&exponentials) * builder.read(&inverse_sums)))?;
        let factors = Self { exponentials, inverse_sums: inverse_sums.spread(&result.dims) };
        builder.remember(result.buffer, (result.clone(), factors));
        Ok(result)
    }

    /// The factors of `view`, if its rows are whole rows of a softmax's result.
    pub fn behind(builder: &mut Builder, view: &View) -> Option<Self> {
        let (result, factors): (View, Self) = builder.recall(&view.buffer)?;
        let has_whole_rows = view.axes().next_back() == result.axes().next_back();
        if !has_whole_rows || !result.is_dense() || result.len() == 0 {
            return None;
        }
        let inverse_sums = view.translate(&result, &factors.inverse_sums)?;
        let exponentials = view.translate(&result, &factors.exponentials)?;
        (inverse_sums.strides.last() == Some(&0)).then_some(Self { exponentials, inverse_sums })
    }
}

pub fn softmax(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let options::Softmax { beta } = call.options()?;
    let dtype = call.output_dtype()?;
    ensure!(x.dtype.is_float() == dtype.is_float(), "it is not supported from {} to {dtype}", x.dtype);
    let differences = below_max(builder, &x)?;
    if x.dtype.is_float() {
        return Probabilities::of(builder, &differences, beta, dtype);
    }
    let result = if x.dtype == DType::I16 {
        softmax_i16(builder, &x, &differences, beta)?
    } else {
        softmax_of_bytes(builder, &differences, logit_scaling(&x, beta)?, dtype)?
    };
    builder.map(dtype, &result)
}

fn softmax_of_bytes(builder: &mut Builder, differences: &Expr, scaling: LogitScaling, output: DType) -> Result<Expr> {
    let (exps, RowSums { sum, excess }) = exponentials(builder, differences, scaling)?;
    let (inverse, zeros) = reciprocal(&sum);
    let inverse = builder.keep(&inverse)?;
    let shift = builder.keep(&(Expr::int(43 - 8 * output.size() as i32) - zeros + excess))?;
    // The product is never negative, so halves round up.
    let halves = shift.less(33).select(&(exps.with(Op::MulQ31, inverse) >> (&shift - 1).clamp(0, 31)), 0);
    Ok((((halves + 1) >> 1) + output.range().0).saturate(output))
}

fn softmax_i16(builder: &mut Builder, x: &Tensor, differences: &Expr, beta: f32) -> Result<Expr> {
    const SPAN: f64 = 65535.0;
    // One table holds exp(x) from -10 to 0, and the other 1 / (1 + x) from 0 to 1.
    let exp_points = tables::sample_f64(10.0 / SPAN, 32767, 2.0 / SPAN, 0, f64::exp);
    let inverse_points = tables::sample_f64(1.0 / SPAN, -32768, 2.0 / SPAN, 0, |x| 1.0 / (1.0 + x));

    let multiplier = Multiplier::new(x.affine()?.wide_scale() * f64::from(beta) / (10.0 / SPAN))?;
    let scaled = multiplier.apply(builder, differences)?;
    let exps = tables::interpolate(builder, &(scaled + 32767).saturate(DType::I16), &exp_points)?;
    let exps = builder.keep(&exps)?;
    let RowSums { sum, excess } = row_sums(builder, &exps)?;
    let zeros = builder.keep(&sum.then(Op::LeadingZeros).clamp(1, 30))?;
    let normalised = ((((sum << (&zeros - 1)) >> 13) + 1) >> 1) - (3 << 15);
    let inverse = tables::interpolate(builder, &normalised.saturate(DType::I16), &inverse_points)?;
    let halves = (exps * builder.keep(&inverse)?) >> (Expr::int(30) - zeros + excess).min(31);
    Ok(((halves + 1) >> 1).clamp(0, 32767))
}

pub fn log_softmax(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let differences = below_max(builder, &x)?;
    if x.dtype.is_float() {
        let log_sum = of_rows(builder, Op::ADD, &differences.then(Op::Exp))?.then(Op::Log);
        let result = differences - builder.keep(&log_sum)?;
        return builder.map(x.dtype, &result);
    }
    let scaling = logit_scaling(&x, 1.0)?;
    let LogitScaling { multiplier, lowest } = scaling;
    let (_, RowSums { sum, excess }) = exponentials(builder, &differences, scaling)?;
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
    let RowSums { sum: squares, excess } = row_sums(builder, &value.square())?;
    let left = -&(excess >> 1);
    let result = match x.dtype {
        DType::I8 => times_inverse_sqrt(builder, &value, &squares, &(left + 7))?,
        DType::U8 => times_inverse_sqrt(builder, &(value << 7), &squares, &left)? + 128,
        other => bail!("operands of type {other} are not supported"),
    };
    builder.map(x.dtype, &result.saturate(x.dtype))
}

pub fn local_response(builder: &mut Builder, call: &Call) -> Result<View> {
    const NEIGHBOURS: usize = CHANNELS + 1;
    let x = call.input(0)?;
    let options = call.options::<options::LocalResponseNormalization>()?;
    let [.., channels] = x.shape::<4>()?;
    let radius = options.radius.min(channels);
    let padded = builder.pad(&x, &[(0, 0), (0, 0), (0, 0), (radius, radius)], &Expr::int(0))?;
    let stride = padded.strides[CHANNELS];
    let neighbours = padded.splice(CHANNELS, 1, &[(channels, stride), (2 * radius + 1, stride)]);
    let squares = builder.reduce(Op::ADD, &builder.read(&neighbours).square(), &[NEIGHBOURS])?.index(NEIGHBOURS, 0);
    let factor = (builder.read(&squares) * options.alpha + options.bias).with(Op::Pow, -options.beta);
    builder.map(x.dtype, &(builder.read(&x) * factor))
}
