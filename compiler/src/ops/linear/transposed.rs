//! Transposed convolutions, as one ordinary convolution for each phase of the stride.

use super::conv::{Geometry, convolve, rounding};
use super::sums::{Layer, Sums};
use crate::ir::for_each_index;
use crate::ops::prelude::*;
use crate::ops::quantized::I32_RANGE;
use crate::ops::window::Window;

/// The outputs at `phase` modulo the stride of a transposed convolution, which are an ordinary convolution.
struct Phase {
    /// The first of its taps, which run backwards, and the distance between them.
    taps: (usize, usize),
    window: Window,
    /// How many inputs lie before its first window.
    skipped: usize,
}

impl Phase {
    /// `window` slides over the `len` outputs, and stops at each input.
    fn new(window: Window, len: usize, phase: usize) -> Option<Self> {
        let Window { size, stride, dilation, before, .. } = window;
        let mut taps = (0..size).rev().filter(|tap| (tap * dilation) % stride == (phase + before) % stride);
        let first = taps.next()?;
        let second = taps.next();
        let rest = taps.count();
        let gap = second.map_or(1, |second| first - second);
        let start = ((phase + before) as isize - (first * dilation) as isize) / stride as isize;
        let size = 1 + usize::from(second.is_some()) + rest;
        let count = (len - phase).div_ceil(stride);
        let window = Window {
            size,
            stride: 1,
            dilation: (gap * dilation / stride).max(1),
            before: (-start).max(0) as usize,
            count,
        };
        Some(Self { taps: (first, gap), window, skipped: start.max(0) as usize })
    }
}

pub fn transposed(
    builder: &mut Builder,
    call: &Call,
    layer: &Layer,
    dims: &[usize],
    geometry: Geometry,
    bias_type: u8,
) -> Result<View> {
    let Layer { x, w, .. } = layer;
    ensure!(
        dims.len() == x.rank() && x.rank() == w.rank() && x.last_dim()? == w.last_dim()?,
        "its shapes do not match"
    );
    // Converters store the batch that they saw.
    let dims = [&[x.dims[0]], &dims[1..dims.len() - 1], &[w.dims[0]]].concat();
    // No 8-bit product is beyond 255 * 255.
    let is_long = x.dtype == DType::I16 || w.len() / w.dims[0].max(1) > (I32_RANGE.1 / (255 * 255)) as usize;
    let lane = match (x.dtype.is_float(), is_long) {
        (true, _) => Lane::F32,
        (_, true) => Lane::I64,
        _ => Lane::I32,
    };
    let whole = builder.buffer(lane.dtype(), &dims)?;
    let windows = geometry.windows(&whole, w)?;
    let mut pieces = Vec::new();
    let mut range = (0, 0);
    let mut phases = Vec::new();
    let phase_counts = Vec::from_iter(windows.iter().zip(&dims[1..]).map(|(window, &len)| window.stride.min(len)));
    ensure!(phase_counts.iter().product::<usize>() <= 4096, "its strides are too large");
    builder.budget.work(phase_counts.iter().product(), w.dims.iter().sum())?;
    for_each_index(&phase_counts, |phase| {
        phases.push(phase.to_vec());
        Some(())
    });
    for phase in phases {
        let mut place = whole.clone();
        let mut inputs = x.view.clone();
        let mut taps = w.view.clone();
        let mut phase_windows = Vec::new();
        for ((window, &phase), axis) in windows.iter().zip(&phase).zip(1..) {
            place = place.stride(axis, phase, (dims[axis] - phase).div_ceil(window.stride), window.stride as isize);
            if let Some(phase) = Phase::new(*window, dims[axis], phase).filter(|phase| phase.skipped < x.dims[axis]) {
                inputs = inputs.slice(axis, phase.skipped, x.dims[axis] - phase.skipped);
                taps = taps.stride(axis, phase.taps.0, phase.window.size, -(phase.taps.1 as isize));
                phase_windows.push(phase.window);
            }
        }
        let has_taps = phase_windows.len() == windows.len();
        let value = if has_taps {
            convolve(builder, &x.with_view(inputs), &w.with_view(taps), phase_windows)?.exact(builder)?
        } else {
            Expr::int(0)
        };
        range = (range.0.min(value.range().0), range.1.max(value.range().1));
        pieces.push((place.into(), value));
    }
    let range = if lane == Lane::I32 { (range.0.max(I32_RANGE.0), range.1.min(I32_RANGE.1)) } else { range };
    let value = builder.assemble(&whole, pieces).map(|sums| builder.read(&sums))?;
    let channels = if lane.is_float() { Vec::new() } else { vec![(0, range); w.dims[0]] };
    Sums { value, channels }.finish(builder, call, layer, rounding(layer, bias_type))
}

pub fn transpose_conv(builder: &mut Builder, call: &Call) -> Result<View> {
    let o = call.options::<options::TransposeConv>()?;
    let layer = Layer { x: call.input(2)?, w: call.weights(1, 0)?, bias: call.optional(3)?, activation: o.activation };
    layer.x.shape::<4>()?;
    transposed(
        builder,
        call,
        &layer,
        &call.sizes(builder, 0)?,
        Geometry(&[o.stride_h, o.stride_w], &[1, 1], o.padding),
        o.bias_type,
    )
}

pub fn conv_3d_transpose(builder: &mut Builder, call: &Call) -> Result<View> {
    let o = call.options::<options::Conv3D>()?;
    let layer = Layer { x: call.input(2)?, w: call.weights(1, 3)?, bias: call.optional(3)?, activation: o.activation };
    layer.x.shape::<5>()?;
    let geometry =
        Geometry(&[o.stride_d, o.stride_h, o.stride_w], &[o.dilation_d, o.dilation_h, o.dilation_w], o.padding);
    transposed(builder, call, &layer, &call.sizes(builder, 0)?, geometry, 0)
}

/// MediaPipe's operator. Its options are three integers: the padding (1 for same, 2 for valid) and the strides.
pub fn transpose_conv_with_bias(builder: &mut Builder, call: &Call) -> Result<View> {
    let numbers = call.operator.custom_options.as_chunks().0.iter().map(|bytes| i64::from(i32::from_le_bytes(*bytes)));
    let &[padding @ (1 | 2), stride_w, stride_h, ref rest @ ..] = &lengths(&Vec::from_iter(numbers.take(4)))?[..]
    else {
        bail!("its options are not a padding and two strides");
    };
    ensure!(rest.iter().all(|&activation| activation == 0), "a fused activation is not supported");
    let layer =
        Layer { x: call.input(0)?, w: call.weights(1, 0)?, bias: call.optional(2)?, activation: Activation::None };
    let [batch, height, width, _] = layer.x.shape()?;
    let [channels, taps_h, taps_w, _] = layer.w.shape()?;
    let len = |input: usize, taps: usize, stride: usize| {
        let cropped = if padding == 1 { taps.saturating_sub(input.saturating_sub(1) % stride.max(1) + 1) } else { 0 };
        input.saturating_sub(1) * stride + taps - cropped
    };
    let dims = [batch, len(height, taps_h, stride_h), len(width, taps_w, stride_w), channels];
    let padding = if padding == 1 { Padding::Same } else { Padding::Valid };
    transposed(builder, call, &layer, &dims, Geometry(&[stride_h, stride_w], &[1, 1], padding), 0)
}
