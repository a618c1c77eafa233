//! Float activations with 8-bit weights, multiplied as integers. The activations are rounded to 8 bits at run time.

use super::products::Multiply;
use super::sums::{Layer, Sums};
use crate::ir::WeightTotals;
use crate::ops::call::Item;
use crate::ops::prelude::*;
use crate::ops::quantized::{I32_RANGE, column};

/// Smaller products do not repay the rounding.
const FEWEST_POSITIONS: usize = 8;
const FEWEST_CHANNELS: usize = 48;
const SHORTEST_SUM: usize = 48;

/// With this many weights, even one row is quicker in integers.
const MANY_WEIGHTS: usize = 1 << 16;
const STEPS: f32 = u8::MAX as f32;

/// The layer's weights, if it may round its activations and is faster for it. It computes `positions` of each channel.
pub fn weights(builder: &Builder, call: &Call, layer: &Layer, positions: usize) -> Result<Option<Tensor>> {
    // Behind a DEQUANTIZE, the model asks for float arithmetic.
    let is_allowed = call.rounds_activations && matches!(call.item(1)?, Item::Tensor(_));
    if !is_allowed || layer.x.dtype != DType::F32 || !builder.is_constant(&layer.w) {
        return Ok(None);
    }
    let weights = layer.w.hybrid()?;
    let channels = weights.dims[0];
    let depth = weights.len() / channels.max(1);
    let has_much_work = positions >= FEWEST_POSITIONS || weights.len() >= MANY_WEIGHTS;
    let is_large = has_much_work && channels >= FEWEST_CHANNELS && depth >= SHORTEST_SUM;
    // Only integer products keep low-bit weights packed.
    let is_low_bit = builder.packing(&weights) > 1;
    let could_overflow = depth as i64 * DType::U8.range().1 * -DType::I8.range().0 > I32_RANGE.1;
    Ok(((is_large || is_low_bit) && !could_overflow && weights.is_symmetric()).then_some(weights))
}

/// Floats as `(values - zero) * scale`.
#[derive(Clone)]
pub struct Rounded {
    pub values: View,
    pub zero: Expr,
    pub scale: Expr,
}

impl Rounded {
    /// The elements of `input` along `axes` share a scale and a zero point, as in LiteRT. `dtype` has 8 bits.
    pub fn of(builder: &mut Builder, input: &View, axes: &[usize], dtype: DType) -> Result<Self> {
        // Queries, keys and values have one input.
        let key = (input.clone(), axes.to_vec(), dtype);
        if let Some(rounded) = builder.recall(&key).filter(|_| !builder.buffers[input.buffer.0].is_mutable()) {
            return Ok(rounded);
        }
        let rounded = Self::round(builder, input, axes, dtype)?;
        builder.coarse.insert(rounded.values.buffer);
        builder.remember(key, rounded.clone());
        Ok(rounded)
    }

    fn round(builder: &mut Builder, input: &View, axes: &[usize], dtype: DType) -> Result<Self> {
        let values = builder.read(input);
        let lowest = builder.reduce(Op::MIN, &values, axes)?;
        let highest = builder.reduce(Op::MAX, &values, axes)?;
        // The range includes zero, which then stays exact.
        let lowest = builder.read(&lowest).min(0.0);
        let highest = builder.read(&highest).max(0.0);
        let scale = builder.keep(&(highest * STEPS.recip() - &lowest * STEPS.recip()).max(f32::MIN_POSITIVE))?;
        let inverse = builder.keep(&(Expr::float(1.0) / &scale))?;
        let zero = builder.keep(&(lowest * &inverse * -1.0 + 0.5).clamp(0.0, STEPS).then(Op::Truncate))?;
        let offset = builder.keep(&(zero.to(Lane::F32) + 0.5))?;
        let rounded = (values * inverse + offset).then(Op::TruncateToByte);
        let lowest = dtype.range().0;
        Ok(Self { values: builder.map(dtype, &(rounded + lowest))?, zero: zero + lowest, scale })
    }
}

/// Rounds `input` by [`Rounded::of`].
pub fn sums(builder: &mut Builder, input: &View, axes: &[usize], weights: &Tensor, multiply: Multiply) -> Result<Sums> {
    let rounded = Rounded::of(builder, input, axes, DType::U8)?;
    let scales = weights.channels(builder)?;
    let totals = WeightTotals::of(builder, weights, &vec![0; scales.len()])?.unwrap_or_default();
    let totals = column(builder, &totals, WeightTotals::sum)?;
    let scales = builder.floats(scales.into_iter().map(|(scale, _)| scale))?;
    let sums = multiply(builder, &rounded.values, weights)?;
    let centred = builder.read(&sums) - rounded.zero * totals;
    Ok(Sums { value: centred.to(Lane::F32) * rounded.scale * builder.read(&scales), channels: Vec::new() })
}
