//! Convolutions, pooling and patches, along any number of spatial axes.

use super::{floats, has_channels_first};
use crate::ops::linear::conv::{Geometry, convolve};
use crate::ops::linear::sums::Layer;
use crate::ops::linear::transposed::transposed;
use crate::ops::prelude::*;
use crate::ops::window::{Window, padded, patches};

/// An operator's images, with their channels last, and how it lays out its axes.
struct Images<'a> {
    call: &'a Call<'a>,
    x: View,
    channels_first: bool,
}

impl<'a> Images<'a> {
    fn of(call: &'a Call, input: usize, x: View) -> Result<Self> {
        ensure!(x.rank() > 2, "input {input} has shape {:?}, which has too few axes", x.dims);
        let channels_first = has_channels_first(call)?;
        Ok(Self { call, x: if channels_first { x.move_axis(1, x.rank() - 1) } else { x }, channels_first })
    }

    /// Of a list with an entry for each axis, those of the spatial axes.
    fn spatial<T: Clone>(&self, list: &[T]) -> Result<Vec<T>> {
        ensure!(list.len() == self.x.rank(), "an attribute does not match shape {:?}", self.x.dims);
        Ok(list[1 + usize::from(self.channels_first)..][..list.len() - 2].to_vec())
    }

    /// An attribute that is 1 for the batch and the channels, and everywhere if it is absent.
    fn sizes(&self, name: &str) -> Result<Vec<usize>> {
        let list = lengths(&self.call.operator.attributes()?.ints(name)?)?;
        if list.is_empty() {
            return Ok(vec![1; self.x.rank() - 2]);
        }
        let spatial = self.spatial(&list)?;
        let others = |list: &[usize]| list.iter().filter(|&&size| size != 1).count();
        ensure!(others(&spatial) == others(&list), "its `{name}` must be 1 for the batch and the channels");
        Ok(spatial)
    }

    fn padding(&self) -> Result<Padding> {
        match self.call.operator.attributes()?.text("padding") {
            Some("SAME") => Ok(Padding::Same),
            Some("VALID") => Ok(Padding::Valid),
            _ => bail!("its padding is not supported"),
        }
    }

    /// The windows of `sizes`. Explicit padding is added to the images, as `border`.
    fn windows(&mut self, builder: &mut Builder, sizes: &[usize], dilations: &str, border: f32) -> Result<Vec<Window>> {
        let attributes = self.call.operator.attributes()?;
        let is_explicit = attributes.text("padding") == Some("EXPLICIT");
        if is_explicit {
            let margins = self.spatial(lengths(&attributes.ints("explicit_paddings")?)?.as_chunks::<2>().0)?;
            let margins = [(0, 0)].into_iter().chain(margins.into_iter().map(Into::into)).chain([(0, 0)]);
            self.x = builder.pad(&self.x, &Vec::from_iter(margins), &Expr::float(border))?;
        }
        let padding = if is_explicit { Padding::Valid } else { self.padding()? };
        Window::all(&self.x, sizes, &self.sizes("strides")?, &self.sizes(dilations)?, padding)
    }

    /// The cells of each window, as `[batch, positions.., channels, window..]`.
    fn cells(&mut self, builder: &mut Builder, sizes: &[usize], border: f32) -> Result<View> {
        let windows = self.windows(builder, sizes, "rates", border)?;
        Ok(patches(&padded(builder, &self.x, &windows, &Expr::float(border))?, &windows))
    }

    fn reduced(&self, builder: &mut Builder, family: [Op; 4], cells: &Expr) -> Result<Expr> {
        let rank = self.x.rank();
        let reduced = builder.reduce(family, cells, &Vec::from_iter(rank..2 * rank - 2))?;
        Ok(builder.read(&reduced.permute(&Vec::from_iter(0..rank))))
    }

    fn in_own_layout(&self, result: View) -> View {
        if self.channels_first { result.move_axis(result.rank() - 1, 1) } else { result }
    }

    fn finish(&self, builder: &mut Builder, value: &Expr) -> Result<View> {
        builder.map(self.x.dtype, value).map(|result| self.in_own_layout(result))
    }
}

fn plain(view: View) -> Tensor {
    Tensor { view, quantization: None }
}

fn convolved(builder: &mut Builder, call: &Call, weights: View) -> Result<View> {
    let mut images = Images::of(call, 0, floats(call, 0)?)?;
    ensure!(weights.rank() == images.x.rank(), "weights of shape {:?} do not match its input", weights.dims);
    let weights = weights.move_axis(weights.rank() - 1, 0);
    let windows = images.windows(builder, &weights.dims[1..weights.rank() - 1], "dilations", 0.0)?;
    let sums = convolve(builder, &plain(images.x.clone()), &plain(weights), windows)?;
    images.finish(builder, &sums.value)
}

pub fn conv(builder: &mut Builder, call: &Call) -> Result<View> {
    convolved(builder, call, floats(call, 1)?)
}

pub fn depthwise_conv(builder: &mut Builder, call: &Call) -> Result<View> {
    let weights = floats(call, 1)?;
    let [height, width, channels, each] = weights.shape()?;
    let weights = builder.reshape(&weights, &[height, width, 1, channels * each])?;
    convolved(builder, call, weights)
}

pub fn transposed_conv(builder: &mut Builder, call: &Call) -> Result<View> {
    let images = Images::of(call, 2, floats(call, 2)?)?;
    let weights = floats(call, 1)?;
    let weights = weights.move_axis(axis_of(-2, weights.rank())?, 0);
    let dims = [&[0], &images.spatial(&call.sizes(builder, 0)?)?[..], &[0]].concat();
    let layer = Layer { x: plain(images.x.clone()), w: plain(weights), bias: None, activation: Activation::None };
    let geometry = Geometry(&images.sizes("strides")?, &images.sizes("dilations")?, images.padding()?);
    transposed(builder, call, &layer, &dims, geometry, 0).map(|result| images.in_own_layout(result))
}

pub fn max_pool(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut images = Images::of(call, 0, floats(call, 0)?)?;
    let cells = images.cells(builder, &images.sizes("ksize")?, f32::NEG_INFINITY)?;
    let largest = images.reduced(builder, Op::MAX, &builder.read(&cells))?;
    images.finish(builder, &largest)
}

/// Only the cells inside the images count.
pub fn average_pool(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut images = Images::of(call, 0, floats(call, 0)?)?;
    let sizes = images.sizes("ksize")?;
    let one_image = [&[1], &images.x.dims[1..=sizes.len()], &[1]].concat();
    let mut ones = Images { x: builder.map(DType::F32, &Expr::float(1.0).broadcast(&one_image))?, ..images };
    let mut sums = |images: &mut Images| {
        let cells = images.cells(builder, &sizes, 0.0)?;
        images.reduced(builder, Op::ADD, &builder.read(&cells))
    };
    let mean = sums(&mut images)? / sums(&mut ones)?;
    images.finish(builder, &mean)
}

/// The largest sum of a cell and its weight.
pub fn dilation(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut images = Images::of(call, 0, floats(call, 0)?)?;
    let weights = floats(call, 1)?;
    let [height, width, _] = weights.shape()?;
    let cells = images.cells(builder, &[height, width], f32::NEG_INFINITY)?;
    let largest = images.reduced(builder, Op::MAX, &(builder.read(&cells) + builder.read(&weights.move_axis(2, 0))))?;
    images.finish(builder, &largest)
}

pub fn extract_patches(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut images = Images::of(call, 0, call.input(0)?.view)?;
    let cells = images.cells(builder, &images.sizes("ksizes")?, 0.0)?.checked()?;
    let (outer, inner) = cells.dims.split_at(images.x.rank() - 1);
    builder.reshape(&cells.move_axis(outer.len(), cells.rank() - 1), &[outer, &[inner.iter().product()]].concat())
}
