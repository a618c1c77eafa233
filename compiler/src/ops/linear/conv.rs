//! Convolutions: dense, grouped and depthwise.

use super::products;
use super::sliding::Convolution;
use super::sums::{Layer, Rounding, Sums};

use crate::ops::prelude::*;
use crate::ops::quantized::zero_of;
use crate::ops::window::{Window, padded};

pub fn convolve(builder: &mut Builder, x: &Tensor, w: &Tensor, windows: Vec<Window>) -> Result<Sums> {
    let (last, channels, inputs, outputs) = (x.rank() - 1, x.last_dim()?, w.last_dim()?, w.dims[0]);
    let fits =
        w.len() > 0 && channels > 0 && channels.is_multiple_of(inputs) && outputs.is_multiple_of(channels / inputs);
    ensure!(fits, "an input of shape {:?} does not fit weights of shape {:?}", x.dims, w.dims);
    let (groups, count) = (channels / inputs, windows[last - 2].count);
    if x.dtype.is_float() && (channels, outputs) == (1, 1) && x.dims[0] > 1 && x.strides[0] == 1 {
        // One filter over a batch that is innermost in memory: a depthwise convolution in disguise.
        let swap = Vec::from_iter((0..=last).map(|axis| if axis % last == 0 { last - axis } else { axis }));
        let w = w.with_view(w.splice(0, 1, &[(x.dims[0], 0)]));
        let sums = convolve(builder, &x.with_view(x.permute(&swap)), &w, windows)?;
        let sums = builder.map(DType::F32, &sums.value)?.permute(&swap);
        return Ok(Sums { value: builder.read(&sums), channels: Vec::new() });
    }
    if inputs == 1 && groups > 1 && outputs > groups {
        // Each channel once for each of its filters makes it a plain depthwise convolution.
        let repeated =
            builder.reshape(&x.insert_axis(last + 1, outputs / groups), &[&x.dims[..last], &[outputs]].concat())?;
        return convolve(builder, &x.with_view(repeated), w, windows);
    }
    let convolution = Convolution::new(builder, x, w, windows, groups);
    let x = x.with_view(padded(builder, x, &convolution.windows, &zero_of(x)?)?);
    products::sums(builder, &x, w, groups == 1, &|builder, x, w| {
        Ok(convolution.multiply(builder, x, w)?.slice(last - 1, 0, count))
    })
}

/// `bias_type` is the schema's number for the accumulator's type.
pub fn rounding(x: &Tensor, bias_type: u8) -> Rounding {
    const INT32: u8 = 2;
    if x.dtype == DType::I16 && bias_type != INT32 { Rounding::Wide } else { Rounding::Twice }
}

/// The strides and the dilations along the spatial axes.
pub struct Geometry<'a>(pub &'a [usize], pub &'a [usize], pub Padding);

impl Geometry<'_> {
    pub fn windows(&self, x: &View, w: &View) -> Result<Vec<Window>> {
        ensure!(
            w.rank() == self.0.len() + 2,
            "expected weights of rank {}, found shape {:?}",
            self.0.len() + 2,
            w.dims
        );
        Window::all(x, &w.dims[1..w.rank() - 1], self.0, self.1, self.2)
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
    convolve(builder, &layer.x, &layer.w, windows)?.finish(builder, call, &layer, rounding(&layer.x, bias_type))
}

pub fn conv_2d(builder: &mut Builder, call: &Call) -> Result<View> {
    let o = call.options::<options::Conv2D>()?;
    let geometry = Geometry(&[o.stride_h, o.stride_w], &[o.dilation_h, o.dilation_w], o.padding);
    forward(builder, call, call.weights(1, 0)?, o.activation, geometry, o.bias_type)
}

pub fn depthwise_conv_2d(builder: &mut Builder, call: &Call) -> Result<View> {
    let (o, w) = (call.options::<options::DepthwiseConv2D>()?, call.weights(1, 3)?);
    ensure!(w.rank() == 4 && w.dims[1] == 1, "its weights must have shape [1, height, width, channels]");
    let geometry = Geometry(&[o.stride_h, o.stride_w], &[o.dilation_h, o.dilation_w], o.padding);
    forward(builder, call, w.with_view(w.move_axis(1, 3)), o.activation, geometry, 0)
}

pub fn conv_3d(builder: &mut Builder, call: &Call) -> Result<View> {
    let o = call.options::<options::Conv3D>()?;
    let geometry =
        Geometry(&[o.stride_d, o.stride_h, o.stride_w], &[o.dilation_d, o.dilation_h, o.dilation_w], o.padding);
    forward(builder, call, call.weights(1, 4)?, o.activation, geometry, 0)
}
