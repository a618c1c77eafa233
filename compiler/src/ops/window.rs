//! Windows that slide along the spatial axes of a tensor: those after the batch and before the channels.

use super::prelude::*;
use std::ops::Range;

// The axes of an image.
pub const BATCH: usize = 0;
pub const HEIGHT: usize = 1;
pub const WIDTH: usize = 2;
pub const CHANNELS: usize = 3;
pub const IMAGE_RANK: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the input.
    pub before: usize,
    /// The number of positions.
    pub count: usize,
}

impl Window {
    pub fn new(input: usize, size: usize, stride: usize, dilation: usize, padding: Padding) -> Result<Self> {
        ensure!(size > 0 && stride > 0 && dilation > 0, "sizes, strides and dilations must be positive");
        let span = (size - 1) * dilation + 1;
        let count = if padding == Padding::Same {
            input.div_ceil(stride)
        } else {
            (input + stride).saturating_sub(span) / stride
        };
        let window = Self { size, stride, dilation, before: 0, count };
        Ok(Self { before: window.reach().saturating_sub(input) / 2, ..window })
    }

    /// One for each spatial axis of `x`.
    pub fn all(
        x: &View,
        sizes: &[usize],
        strides: &[usize],
        dilations: &[usize],
        padding: Padding,
    ) -> Result<Vec<Self>> {
        ensure!(x.rank() == sizes.len() + 2, "expected an input of rank {}, found shape {:?}", sizes.len() + 2, x.dims);
        (0..sizes.len())
            .map(|axis| Self::new(x.dims[axis + 1], sizes[axis], strides[axis], dilations[axis], padding))
            .collect()
    }

    /// The cells of an input of `len` that it covers at `position`, if it has no dilation.
    pub fn inside(&self, position: usize, len: usize) -> Range<usize> {
        let start = position * self.stride;
        start.saturating_sub(self.before)..(start + self.size - self.before).min(len)
    }

    /// The same positions as windows that need no padding, each after its first cell. `None` if that takes over `most`.
    pub fn runs(&self, len: usize, most: usize) -> Option<Vec<(usize, Self)>> {
        let mut runs: Vec<(usize, Self)> = Vec::new();
        for cells in (0..self.count).map(|position| self.inside(position, len)) {
            match runs.last_mut() {
                Some((start, run)) if run.size == cells.len() && *start + run.count * run.stride == cells.start => {
                    run.count += 1;
                }
                _ => runs.push((cells.start, Self { size: cells.len(), before: 0, count: 1, ..*self })),
            }
            (runs.len() <= most).then_some(())?;
        }
        Some(runs).filter(|runs| !runs.is_empty())
    }

    /// The length of padded input that all positions cover.
    pub fn reach(&self) -> usize {
        if self.count == 0 { 0 } else { (self.count - 1) * self.stride + (self.size - 1) * self.dilation + 1 }
    }
}

/// `x` with the padding that the windows need.
pub fn padded(builder: &mut Builder, x: &View, windows: &[Window], value: &Expr) -> Result<View> {
    let margin =
        |(window, &len): (&Window, &usize)| (window.before, window.reach().saturating_sub(window.before + len));
    let margins = [(0, 0)].into_iter().chain(windows.iter().zip(&x.dims[1..]).map(margin)).chain([(0, 0)]);
    builder.pad(x, &Vec::from_iter(margins), value)
}

/// Padded `x` as `[batch, positions.., channels, window..]`.
pub fn patches(x: &View, windows: &[Window]) -> View {
    let spatial = || windows.iter().zip(&x.strides[1..]);
    let positions = spatial().map(|(window, stride)| (window.count, stride * window.stride as isize));
    let taps = spatial().map(|(window, stride)| (window.size, stride * window.dilation as isize));
    x.with_axes([x.axis(0)].into_iter().chain(positions).chain([x.axis(x.rank() - 1)]).chain(taps))
}
