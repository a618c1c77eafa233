//! A convolution as a product of overlapping views.

use crate::ir::Kind;
use crate::ops::prelude::*;
use crate::ops::window::{Window, padded, patches};

pub struct Convolution {
    pub windows: Vec<Window>,
    pub groups: usize,
}

impl Convolution {
    /// The sums of padded `input` and `weights` of shape `[outputs, window.., inputs]`, as `[batch, positions.., outputs]`.
    pub fn multiply(&self, builder: &mut Builder, input: &View, weights: &View) -> Result<View> {
        let has_dense_channels = input.strides[input.rank() - 1] <= 1;
        let runs_forwards = input.strides.iter().all(|&stride| stride >= 0);
        let is_readable = has_dense_channels && runs_forwards && !input.is_broadcast();
        let input = if is_readable { input.clone() } else { builder.row_major(input)? };
        let (activations, spread_weights, rank) = self.factors(&input, weights);
        let sums = builder.product(activations, spread_weights, rank)?;
        builder.reshape(&sums, &self.dims(&input, weights))
    }

    /// The reference skips the taps that lie outside the input, and zero times an infinite weight is not zero. So
    /// unless the `weights` are finite, this replaces the `sums` of unpadded `input` by slower ones that skip those taps.
    pub fn without_padded_taps(&self, builder: &mut Builder, input: &View, weights: &View, sums: Expr) -> Result<Expr> {
        let lengths = &input.dims[1..input.rank() - 1];
        let is_padded =
            self.windows.iter().zip(lengths).any(|(window, &len)| window.before > 0 || window.reach() > len);
        if !is_padded || builder.is_finite(weights) {
            return Ok(sums);
        }
        let is_finite = builder.read(weights).abs().less(f32::INFINITY);
        let are_all_finite = builder.reduce(Op::MIN, &is_finite, &Vec::from_iter(0..weights.rank()))?;
        let result = builder.slot(&View::row_major(input.buffer, DType::F32, &self.dims(input, weights)))?;
        builder.store(&result, &sums)?;
        let (otherwise, ()) = builder.nested(|builder| {
            let exact = self.sums_inside(builder, input, weights)?;
            builder.store(&result, &builder.read(&exact))
        })?;
        builder.push(Kind::If { condition: are_all_finite.with_axes([]), then: Vec::new(), otherwise });
        Ok(builder.read(&result))
    }

    fn sums_inside(&self, builder: &mut Builder, input: &View, weights: &View) -> Result<View> {
        let one_channel = [&[1], &input.dims[1..input.rank() - 1], &[1]].concat();
        let ones = builder.map(DType::Bool, &Expr::int(1).broadcast(&one_channel))?;
        let input = padded(builder, input, &self.windows, &Expr::int(0))?;
        let is_inside = padded(builder, &ones, &self.windows, &Expr::int(0))?.spread(&input.dims);
        let (is_inside, ..) = self.factors(&is_inside, weights);
        let (activations, spread_weights, rank) = self.factors(&input, weights);
        let terms = builder.read(&is_inside).select(&(builder.read(&activations) * builder.read(&spread_weights)), 0);
        let sums = builder.reduce(Op::ADD, &terms, &Vec::from_iter(rank..activations.rank()))?;
        builder.reshape(&sums, &self.dims(&input, weights))
    }

    fn dims(&self, input: &View, weights: &View) -> Vec<usize> {
        let positions = self.windows.iter().map(|window| window.count);
        [input.dims[0]].into_iter().chain(positions).chain([weights.dims[0]]).collect()
    }

    /// The two factors of each term, and the number of their axes that are not summed over.
    fn factors(&self, input: &View, weights: &View) -> (View, View, usize) {
        let channel_axis = self.windows.len() + 1;
        let outputs = weights.dims[0];
        let inputs = weights.dims[channel_axis];
        let cells = patches(input, &self.windows);
        if self.groups > 1 && self.groups == outputs && inputs == 1 {
            let weights = weights.index(channel_axis, 0).spread(&cells.dims);
            return (cells, weights, channel_axis + 1);
        }
        let channel_stride = cells.strides[channel_axis];
        let outputs_per_group = outputs / self.groups;
        let group_axis = (self.groups, channel_stride * inputs as isize);
        let activations = cells.splice(channel_axis, 1, &[group_axis, (outputs_per_group, 0)]);
        let activations = activations.splice(activations.rank(), 0, &[(inputs, channel_stride)]);
        let weights = weights.split_axis(0, outputs_per_group).spread(&activations.dims);
        (activations, weights, channel_axis + 2)
    }
}
