//! Integers that stand for real numbers.

pub mod linear_sum;
mod multiplier;
mod rescale;

pub use multiplier::Multiplier;
pub use rescale::{Channel, column, rescale, round_product};

use super::prelude::*;
use crate::tflite::Quantization;

pub const I32_RANGE: (i64, i64) = (i32::MIN as i64, i32::MAX as i64);

/// The type and the per-tensor quantisation of a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub dtype: DType,
    pub scale: f32,
    pub zero: i32,
}

impl Affine {
    pub fn of(dtype: DType, quantization: Option<&Quantization>) -> Result<Self> {
        let Some(quantization) = quantization else {
            bail!("an operand of type {dtype} lacks quantisation parameters")
        };
        let (&[scale], &[zero]) = (&quantization.scales[..], &quantization.zero_points[..]) else {
            bail!("per-channel quantisation is supported for weights only");
        };
        ensure!(scale > 0.0, "an operand has a scale of zero");
        ensure!(dtype.lane() == Lane::I32, "quantised operands of type {dtype} are not supported");
        ensure!(zero.unsigned_abs() < 1 << 16, "a zero point of {zero} is not supported");
        Ok(Self { dtype, scale, zero })
    }

    /// The scale in double precision, in which the reference works out nearly every factor.
    pub fn wide_scale(self) -> f64 {
        self.scale.into()
    }

    /// The stored integers of `tensor`, less the zero point.
    pub fn centred(self, builder: &Builder, tensor: &View) -> Expr {
        builder.read(tensor) - self.zero
    }

    /// The integers that stand for the real numbers between `low` and `high`.
    pub fn limits(self, (low, high): (f32, f32)) -> (i64, i64) {
        let (min, max) = self.dtype.range();
        let quantize =
            |real: f32| ((real / self.scale).round() as i64).saturating_add(self.zero.into()).clamp(min, max);
        (quantize(low), quantize(high))
    }

    /// The exponent of a scale that is a power of two, within the reference's margin and by its arithmetic.
    pub fn exponent(self) -> Option<i32> {
        let exponent = self.scale.ln() * (1.0 / std::f32::consts::LN_2);
        ((exponent - exponent.round()).abs() < 1e-3).then_some(exponent.round() as i32)
    }
}

/// What a tensor's zero is stored as.
pub fn zero_of(tensor: &Tensor) -> Result<Expr> {
    Ok(Expr::int(if tensor.is_quantized() { tensor.affine()?.zero } else { 0 }))
}

/// Refuses a zero point where the reference takes it for zero, and so gives no answer worth having.
pub fn require_no_zero_point(tensor: &Tensor, role: &str) -> Result<()> {
    let mut zero_points = tensor.quantization.iter().flat_map(|quantization| &quantization.zero_points);
    let Some(zero) = zero_points.find(|&&zero| zero != 0) else { return Ok(()) };
    bail!("a zero point of {zero} is not supported for its {role}. Quantise symmetrically there")
}

/// The real numbers that a tensor stands for.
pub fn real(builder: &mut Builder, tensor: &Tensor) -> Result<Expr> {
    real_of(builder, tensor, &builder.read(tensor))
}

/// The same for `stored`, which has `tensor`'s quantisation and rank.
pub fn real_of(builder: &mut Builder, tensor: &Tensor, stored: &Expr) -> Result<Expr> {
    if tensor.dtype.is_float() {
        return Ok(stored.to(Lane::F32));
    }
    let Some(quantization) = &tensor.quantization else {
        bail!("an operand of type {} lacks quantisation parameters", tensor.dtype)
    };
    if let (&[scale], &[zero]) = (&quantization.scales[..], &quantization.zero_points[..]) {
        return Ok((stored - zero).to(Lane::F32) * scale);
    }
    ensure!(
        tensor.dims.get(quantization.axis) == Some(&quantization.scales.len()),
        "the number of scales does not match shape {:?}",
        tensor.dims
    );
    let zeros = builder
        .ints(DType::I32, quantization.zero_points.iter().map(|&zero| zero.into()))?
        .along(quantization.axis, tensor.rank());
    let scales = builder.floats(quantization.scales.iter().copied())?.along(quantization.axis, tensor.rank());
    Ok((stored - builder.read(&zeros)).to(Lane::F32) * builder.read(&scales))
}

impl Activation {
    pub fn bounds(self) -> Result<(f32, f32)> {
        Ok(match self {
            Self::None => (f32::NEG_INFINITY, f32::INFINITY),
            Self::Relu => (0.0, f32::INFINITY),
            Self::ReluN1To1 => (-1.0, 1.0),
            Self::Relu6 => (0.0, 6.0),
            // LiteRT accepts this and then computes without it.
            Self::Tanh => bail!("a fused tanh is supported in recurrent operators only"),
        })
    }

    pub fn clamp(self, x: &Expr) -> Result<Expr> {
        let (low, high) = self.bounds()?;
        Ok(x.clamp(low, high))
    }
}
