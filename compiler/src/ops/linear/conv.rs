//! Convolutions: dense, grouped and depthwise.

use super::sliding::Convolution;
use super::sums::{Layer, Rounding, Sums};
use super::{dynamic_range, products};
use crate::ops::prelude::*;
use crate::ops::quantized::zero_of;
use crate::ops::window::{CHANNELS, Window, padded};

/// `weights` have the shape `[outputs, window.., inputs]`, where `inputs` counts the channels of one group.
pub fn convolve(builder: &mut Builder, input: &Tensor, weights: &Tensor, windows: Vec<Window>) -> Result<Sums> {
    let channels = input.last_dim()?;
    let inputs = weights.last_dim()?;
    let outputs = weights.dims[0];
    let has_whole_groups = weights.len() > 0 && channels > 0 && channels.is_multiple_of(inputs);
    ensure!(
        has_whole_groups && outputs.is_multiple_of(channels / inputs),
        "an input of shape {:?} does not fit weights of shape {:?}",
        input.dims,
        weights.dims
    );
    let groups = channels / inputs;
    let channel_axis = input.rank() - 1;
    let batch = input.dims[0];
    if input.dtype.is_float() && (channels, outputs) == (1, 1) && batch > 1 && input.strides[0] == 1 {
        // One filter over a batch that is innermost in memory: a depthwise convolution in disguise.
        let mut swap = Vec::from_iter(0..input.rank());
        swap.swap(0, channel_axis);
        let weights = weights.with_view(weights.splice(0, 1, &[(batch, 0)]));
        let sums = convolve(builder, &input.with_view(input.permute(&swap)), &weights, windows)?;
        let sums = builder.map(DType::F32, &sums.value)?.permute(&swap);
        return Ok(Sums { value: builder.read(&sums), channels: Vec::new() });
    }
    if inputs == 1 && groups > 1 && outputs > groups {
        // Each channel once for each of its filters makes it a plain depthwise convolution.
        let repeated = input.insert_axis(channel_axis + 1, outputs / groups);
        let repeated = builder.reshape(&repeated, &[&input.dims[..channel_axis], &[outputs]].concat())?;
        return convolve(builder, &input.with_view(repeated), weights, windows);
    }
    let convolution = Convolution { windows, groups };
    let surrounded = input.with_view(padded(builder, input, &convolution.windows, &zero_of(input)?)?);
    let multiply = |builder: &mut Builder, input: &View, weights: &View| convolution.multiply(builder, input, weights);
    let sums = products::sums(builder, &surrounded, weights, groups == 1, &multiply)?;
    Ok(Sums { value: convolution.without_padded_taps(builder, input, weights, sums.value)?, ..sums })
}

/// `bias_type` is the schema's number for the accumulator's type.
pub fn rounding(layer: &Layer, bias_type: u8) -> Rounding {
    const INT32: u8 = 2;
    let sums_in_32_bits = bias_type == INT32 || layer.bias.as_ref().is_some_and(|bias| bias.dtype == DType::I32);
    if layer.x.dtype == DType::I16 && !sums_in_32_bits { Rounding::Wide } else { Rounding::Twice }
}

/// The strides and the dilations along the spatial axes.
pub struct Geometry<'a>(pub &'a [usize], pub &'a [usize], pub Padding);

impl Geometry<'_> {
    pub fn windows(&self, x: &View, w: &View) -> Result<Vec<Window>> {
        let Self(strides, dilations, padding) = *self;
        let rank = strides.len() + 2;
        ensure!(w.rank() == rank, "expected weights of rank {rank}, found shape {:?}", w.dims);
        Window::all(x, &w.dims[1..rank - 1], strides, dilations, padding)
    }
}

fn forward(
    builder: &mut Builder,
    call: &Call,
    w: Tensor,
    activation: Activation,
    geometry: Geometry,
    bias_type: u8,
) -> Result<View> {
    let layer = Layer { x: call.input(0)?, w, bias: call.optional(2)?, activation };
    let windows = geometry.windows(&layer.x, &layer.w)?;
    let positions = windows.iter().fold(layer.x.dims[0], |positions, window| positions.saturating_mul(window.count));
    let is_one_group = layer.x.dims.last() == layer.w.dims.last();
    let sums = match dynamic_range::weights(builder, call, &layer, positions)?.filter(|_| is_one_group) {
        Some(weights) => convolve_rounded(builder, &layer.x, &weights, windows)?,
        None => convolve(builder, &layer.x, &layer.w, windows)?,
    };
    sums.finish(builder, call, &layer, rounding(&layer, bias_type))
}

/// [`convolve`] for one group, with each image of `input` rounded to 8 bits.
fn convolve_rounded(builder: &mut Builder, input: &View, weights: &Tensor, windows: Vec<Window>) -> Result<Sums> {
    let convolution = Convolution { windows, groups: 1 };
    let surrounded = padded(builder, input, &convolution.windows, &Expr::int(0))?;
    let multiply = |builder: &mut Builder, input: &View, weights: &View| convolution.multiply(builder, input, weights);
    dynamic_range::sums(builder, &surrounded, &Vec::from_iter(1..input.rank()), weights, &multiply)
}

pub fn conv_2d(builder: &mut Builder, call: &Call) -> Result<View> {
    let options = call.options::<options::Conv2D>()?;
    let strides = [options.stride_h, options.stride_w];
    let dilations = [options.dilation_h, options.dilation_w];
    let geometry = Geometry(&strides, &dilations, options.padding);
    forward(builder, call, call.weights(1, 0)?, options.activation, geometry, options.bias_type)
}

pub fn depthwise_conv_2d(builder: &mut Builder, call: &Call) -> Result<View> {
    let options = call.options::<options::DepthwiseConv2D>()?;
    let w = call.weights(1, CHANNELS)?;
    ensure!(w.rank() == 4 && w.dims[1] == 1, "its weights must have shape [1, height, width, channels]");
    // Its axis of length one becomes the input channels of each filter.
    let w = w.with_view(w.move_axis(1, CHANNELS));
    let strides = [options.stride_h, options.stride_w];
    let dilations = [options.dilation_h, options.dilation_w];
    forward(builder, call, w, options.activation, Geometry(&strides, &dilations, options.padding), 0)
}

pub fn conv_3d(builder: &mut Builder, call: &Call) -> Result<View> {
    const OUTPUT_CHANNELS: usize = 4;
    let options = call.options::<options::Conv3D>()?;
    let strides = [options.stride_d, options.stride_h, options.stride_w];
    let dilations = [options.dilation_d, options.dilation_h, options.dilation_w];
    let geometry = Geometry(&strides, &dilations, options.padding);
    forward(builder, call, call.weights(1, OUTPUT_CHANNELS)?, options.activation, geometry, 0)
}
