//! A convolution as a product of overlapping views, arranged so that its vectors are full.

use super::dense;
use crate::ops::prelude::*;
use crate::ops::window::{Window, patches};
use crate::passes::winograd;

pub struct Convolution {
    pub windows: Vec<Window>,
    pub groups: usize,
    /// How many neighbouring pixels are computed as one, with all their channels side by side.
    pixels: usize,
    /// Whether vectors run along each sum, which suits very few outputs with long sums.
    is_thin: bool,
}

impl Convolution {
    /// For weights `[outputs, window.., inputs / groups]`. It may add positions at the end of the last window.
    pub fn new(builder: &Builder, x: &View, w: &View, mut windows: Vec<Window>, groups: usize) -> Self {
        let (last, lanes) = (windows.len() - 1, builder.target.lanes());
        let (window, outputs, inputs) = (windows[last], w.dims[0], w.dims[w.rank() - 1]);
        let is_depthwise = groups > 1 && groups == outputs && inputs == 1;
        let other_taps: usize = windows[..last].iter().map(|window| window.size).product();
        // In multiply-accumulates of a vector; finishing a vector costs about as much as a dozen.
        let cost = |pixels: usize| {
            let width = window.size + if is_depthwise { 0 } else { (pixels - 1) * window.stride };
            let per_vector = other_taps * (width * inputs * x.dtype.size()).div_ceil(4) + 12;
            let separate_pass = if window.count.is_multiple_of(pixels) { 0 } else { 4 * window.count };
            window.count.div_ceil(pixels) * (pixels * outputs).div_ceil(lanes) * per_vector + separate_pass
        };
        let suits_winograd = matches!(&windows[..], [down, across] if [down, across].iter().all(|window| (window.stride, window.dilation) == (1, 1))
 && winograd::pays(builder, w, down.count, across.count));
        let can_fold =
            if is_depthwise { window.stride == 1 } else { groups == 1 && window.dilation == 1 && !suits_winograd };
        let choices =
            1..=if can_fold && builder.is_constant(w) && outputs < 2 * lanes && x.len() > 0 { lanes } else { 1 };
        let pixels = choices.min_by_key(|&pixels| cost(pixels) * if pixels == 1 { 9 } else { 10 }).unwrap_or(1);
        let along_sums = window.count * outputs * (2 * other_taps * (window.size * inputs).div_ceil(lanes) + 24);
        let is_thin = lanes > 1 && x.dtype.is_float() && groups == 1 && 3 * along_sums < 2 * cost(pixels);
        let pixels = if is_thin { 1 } else { pixels };
        windows[last].count = window.count.next_multiple_of(pixels);
        Self { windows, groups, pixels, is_thin }
    }

    /// The sums of padded `x`, as `[batch, positions.., outputs]`.
    pub fn multiply(&self, builder: &mut Builder, x: &View, w: &View) -> Result<View> {
        let (spatial, last) = (self.windows.len(), self.windows.len() - 1);
        let (channels, outputs, inputs) = (x.dims[spatial + 1], w.dims[0], w.dims[spatial + 1]);
        let is_depthwise = self.groups > 1 && self.groups == outputs && inputs == 1;
        let has_packed_rows = self.pixels == 1 || !is_depthwise || x.strides[spatial] == channels as isize;
        let is_readable = x.strides[spatial + 1] <= 1
            && has_packed_rows
            && !x.is_broadcast()
            && x.strides.iter().all(|&stride| stride >= 0);
        let x = if is_readable { x.clone() } else { builder.row_major(x)? };
        let (mut windows, mut w) = (self.windows.clone(), w.clone());
        let window = windows[last];
        (windows[last].count, windows[last].stride) = (window.count / self.pixels, window.stride * self.pixels);
        if self.pixels > 1 {
            // Each pixel has its own copy of the weights, moved along by its place.
            let shift = if is_depthwise { 0 } else { window.stride };
            windows[last].size += (self.pixels - 1) * shift;
            let mut dims = [&[self.pixels], &w.dims[..]].concat();
            dims[spatial + 1] = windows[last].size;
            let whole = builder.buffer(w.dtype, &dims)?;
            let piece = |pixel: usize| (whole.index(0, pixel).slice(spatial, pixel * shift, window.size), w.clone());
            let copies = builder.rearranged(&whole, (0..self.pixels).map(piece).collect())?;
            w = builder.reshape(&copies, &[&[self.pixels * outputs], &dims[2..]].concat())?;
        }
        let (cells, positions, columns) = (patches(&x, &windows), spatial + 1, w.dims[0]);
        let stride = cells.strides[positions];
        let (a, b, rank) = if is_depthwise {
            (cells.splice(positions, 1, &[(columns, 1)]), w.index(spatial + 1, 0), positions + 1)
        } else {
            let per_group = columns / self.groups;
            let a = cells.splice(positions, 1, &[(self.groups, stride * inputs as isize), (per_group, 0)]);
            (a.splice(a.rank(), 0, &[(inputs, stride)]), w.split_axis(0, per_group), positions + 2)
        };
        let b = b.spread(&a.dims);
        let sums =
            if self.is_thin { dense::along_sums(builder, &a, &b, rank)? } else { builder.product(a, b, rank)? };
        let counts = self.windows.iter().map(|window| window.count);
        builder.reshape(&sums, &Vec::from_iter([x.dims[0]].into_iter().chain(counts).chain([outputs])))
    }
}
