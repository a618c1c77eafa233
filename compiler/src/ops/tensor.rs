//! An operand of an operator: a view, and what its integers stand for.

use super::quantized::{Affine, require_no_zero_point};
use crate::error::Result;
use crate::ir::{Builder, DType, View};
use crate::tflite::Quantization;
use std::ops::Deref;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub view: View,
    pub quantization: Option<Quantization>,
}

impl Deref for Tensor {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

impl Tensor {
    pub fn with_view(&self, view: View) -> Self {
        Self { view, quantization: self.quantization.clone() }
    }

    /// Moves an axis first, and the quantisation's axis along with it.
    pub fn with_first_axis(&self, axis: usize) -> Self {
        let moved = |other: usize| if other == axis { 0 } else { other + usize::from(other < axis) };
        let quantization = self
            .quantization
            .clone()
            .map(|quantization| Quantization { axis: moved(quantization.axis), ..quantization });
        Self { view: self.move_axis(axis, 0), quantization }
    }

    /// As weights for float activations. Early converters declared those as `u8`, and stored symmetric `i8` in them.
    pub fn hybrid(&self) -> Result<Self> {
        if self.dtype != DType::U8 {
            return Ok(self.clone());
        }
        require_no_zero_point(self, "u8 weights with float activations")?;
        Ok(self.with_view(View { dtype: DType::I8, ..self.view.clone() }))
    }

    /// Whether its integers stand for real numbers.
    pub fn is_quantized(&self) -> bool {
        self.quantization.is_some() && self.dtype.size() <= 2
    }

    pub fn affine(&self) -> Result<Affine> {
        Affine::of(self.dtype, self.quantization.as_ref())
    }

    /// Whether it is `i8` with no zero points, and with one scale or one for each position along the first axis.
    pub fn is_symmetric(&self) -> bool {
        self.dtype == DType::I8
            && self.per_channel().is_ok_and(|quantization| quantization.zero_points.iter().all(|&zero| zero == 0))
    }

    /// The scale and the zero point for each position along the first axis.
    pub fn channels(&self, builder: &Builder) -> Result<Vec<(f32, i32)>> {
        let quantization = self.per_channel()?;
        // This covers what callers then work out for each.
        builder.budget.work(self.dims[0], 32)?;
        Ok(quantization
            .scales
            .iter()
            .copied()
            .zip(quantization.zero_points.iter().copied())
            .cycle()
            .take(self.dims[0])
            .collect())
    }

    fn per_channel(&self) -> Result<&Quantization> {
        let Some(quantization) = &self.quantization else {
            bail!("weights of type {} lack quantisation parameters", self.dtype)
        };

        ensure!(
            quantization.scales.len() == 1 || (quantization.axis, quantization.scales.len()) == (0, self.dims[0]),
            "weights must be quantised along their output channels"
        );
        Ok(quantization)
    }
}
