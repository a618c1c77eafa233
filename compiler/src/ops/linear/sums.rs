//! From the sums of a product to an operator's output: the bias, the rescale and the activation.

use crate::ir::Number;
use crate::ops::prelude::*;
use crate::ops::quantized::{self, Affine, Channel, I32_RANGE, Multiplier, column};

/// The sums of an operator, in real numbers for float activations and else without the zero points.
pub struct Sums {
    pub value: Expr,
    /// For integers: what each channel still lacks, and its range with that.
    pub channels: Vec<(i64, (i64, i64))>,
}

/// How the reference scales an integer sum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// By a 32-bit multiplier, rounding twice.
    Twice,
    /// By a 16-bit multiplier, in 64 bits.
    Wide,
    /// By an `f64`.
    Exact,
}

impl Sums {
    /// The complete integer sums.
    pub fn exact(&self, builder: &mut Builder) -> Result<Expr> {
        if self.channels.is_empty() {
            return Ok(self.value.clone());
        }
        let range =
            self.channels.iter().fold((0, 0), |(low, high), (_, bounds)| (bounds.0.min(low), bounds.1.max(high)));
        let lane = if self.value.lane() == Lane::I32 && range.0 >= I32_RANGE.0 && range.1 <= I32_RANGE.1 {
            Lane::I32
        } else {
            Lane::I64
        };
        let offsets = builder.per_channel(lane, &Vec::from_iter(self.channels.iter().map(|channel| channel.0)))?;
        Ok((self.value.to(lane) + offsets).known_within(range))
    }

    pub fn add_bias(&mut self, builder: &mut Builder, bias: Option<&Tensor>) -> Result<()> {
        let Some(bias) = bias else { return Ok(()) };
        let channel_dims = Vec::from_iter(self.value.dims()?.last().copied());
        let bias = bias.with_view(builder.reshape(bias, &channel_dims)?);
        if self.value.lane().is_float() {
            self.value = &self.value + quantized::real(builder, &bias)?;
            return Ok(());
        }
        ensure!(!bias.dtype.is_float(), "a bias of type {} is not supported with quantised activations", bias.dtype);
        quantized::require_no_zero_point(&bias, "bias")?;
        let lowest = bias.dtype.range().0.max(-1 << 48);
        let highest = bias.dtype.range().1.min(1 << 48);
        let Some(known) = builder.values(&bias) else {
            for (_, (low, high)) in &mut self.channels {
                *low += lowest;
                *high += highest;
            }
            let lane = if self.value.lane() == Lane::I64 { Lane::I64 } else { bias.dtype.lane() };
            self.value = self.value.to(lane) + builder.read(&bias).to(lane);
            return Ok(());
        };
        for ((offset, (low, high)), added) in self.channels.iter_mut().zip(known.into_iter().map(Number::int)) {
            ensure!((lowest..=highest).contains(&added), "a bias is too large");
            *offset += added;
            *low += added;
            *high += added;
        }
        Ok(())
    }

    /// Each channel times its multiplier, plus `zero`, within `limits`.
    pub fn rescale(
        &self,
        builder: &mut Builder,
        multipliers: &[Multiplier],
        zero: i32,
        limits: (i64, i64),
    ) -> Result<Expr> {
        quantized::rescale(builder, &self.value, 0, &self.with(multipliers), zero, limits)
    }

    fn with(&self, multipliers: &[Multiplier]) -> Vec<Channel> {
        let channel = |(&(offset, bounds), &multiplier)| Channel { multiplier, offset, bounds };
        self.channels.iter().zip(multipliers).map(channel).collect()
    }

    /// Each channel times its real factor, as a value of `output` within `limits`.
    pub fn scaled(
        &self,
        builder: &mut Builder,
        factors: &[f64],
        rounding: Rounding,
        output: Affine,
        limits: (i64, i64),
    ) -> Result<Expr> {
        let multipliers = factors.iter().map(|&factor| Multiplier::new(factor)).collect::<Result<Vec<_>>>()?;
        if rounding == Rounding::Twice {
            return self.rescale(builder, &multipliers, output.zero, limits);
        }
        if rounding == Rounding::Exact
            && self.value.lane() == Lane::I32
            && let Some(result) =
                quantized::round_product(builder, &self.value, &self.with(&multipliers), factors, output.zero, limits)?
        {
            return Ok(result);
        }
        let sums = self.exact(builder)?;
        let scaled = if rounding == Rounding::Exact {
            times_factors(builder, &sums, factors)?
        } else if sums.lane() == Lane::I32 && multipliers.iter().all(|multiplier| multiplier.shift < -1) {
            times_small_multipliers(builder, &sums, &multipliers)?
        } else {
            self.times_short_multipliers(builder, &multipliers)?
        };
        Ok((scaled + output.zero).clamp(limits.0, limits.1))
    }

    /// [`Rounding::Wide`] in 64 bits.
    fn times_short_multipliers(&self, builder: &mut Builder, multipliers: &[Multiplier]) -> Result<Expr> {
        ensure!(
            multipliers.iter().all(|multiplier| multiplier.shift < 8),
            "its scales give a factor that is too large"
        );
        let mantissa = column(builder, multipliers, |multiplier| multiplier.short_mantissa())?.to(Lane::I64);
        let shift = column(builder, multipliers, |multiplier| (14 - multiplier.shift).into())?.to(Lane::I64);
        let halves = (self.exact(builder)?.to(Lane::I64) * mantissa) >> shift;
        Ok((halves + 1) >> 1)
    }

    /// Adds the bias and applies the activation, giving the operator's output.
    pub fn finish(mut self, builder: &mut Builder, call: &Call, layer: &Layer, rounding: Rounding) -> Result<View> {
        self.add_bias(builder, layer.bias.as_ref())?;
        if layer.x.dtype.is_float() {
            return builder.map(layer.x.dtype, &layer.activation.clamp(&self.value)?);
        }
        let input = layer.x.affine()?;
        let output = call.output_affine()?;
        // Signed weights may have a zero point only in a dense layer, and only with one scale.
        let is_per_channel = layer.w.quantization.as_ref().is_some_and(|quantization| quantization.scales.len() > 1);
        if layer.w.dtype == DType::I8 && (rounding != Rounding::Exact || is_per_channel) {
            quantized::require_no_zero_point(&layer.w, "weights")?;
        }
        let factor = |(scale, _): (f32, i32)| input.wide_scale() * f64::from(scale) / output.wide_scale();
        let factors = Vec::from_iter(layer.w.channels(builder)?.into_iter().map(factor));
        let result = self.scaled(builder, &factors, rounding, output, output.limits(layer.activation.bounds()?))?;
        builder.map(output.dtype, &result)
    }
}

/// [`Rounding::Exact`].
fn times_factors(builder: &mut Builder, sums: &Expr, factors: &[f64]) -> Result<Expr> {
    if sums.lane() == Lane::I32 {
        let high_bits = column(builder, factors, |factor| (factor.to_bits() >> 32) as i64)?;
        let low_bits = column(builder, factors, |factor| factor.to_bits() as i64)?;
        return Ok(Expr::apply(Op::ScaleByF64, &[sums, &high_bits, &low_bits]));
    }
    let factors = builder.numbers(DType::F64, factors.iter().map(|&factor| Number::F64(factor)))?;
    Ok((sums.to(Lane::F64) * builder.read(&factors)).then(Op::RoundF64).clamp(-1e9, 1e9).to(Lane::I32))
}

/// [`Rounding::Wide`] in 32 bits. Below 1/4, the upper half of the product holds every bit that the rounding looks at.
fn times_small_multipliers(builder: &mut Builder, sums: &Expr, multipliers: &[Multiplier]) -> Result<Expr> {
    let mantissa = column(builder, multipliers, |multiplier| multiplier.short_mantissa() << 16)?;
    let half = column(builder, multipliers, |multiplier| 1 << (-multiplier.shift - 2))?;
    let shift = column(builder, multipliers, |multiplier| i64::from(-multiplier.shift - 1))?;
    Ok((sums.with(Op::MulHigh, mantissa) + half) >> shift)
}

/// The operands of a dense or convolutional layer.
pub struct Layer {
    pub x: Tensor,
    pub w: Tensor,
    pub bias: Option<Tensor>,
    pub activation: Activation,
}
