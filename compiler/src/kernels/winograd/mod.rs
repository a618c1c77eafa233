//! 3x3 convolutions by Winograd's F(4x4, 3x3), with a quarter of the multiplications.

pub mod float;
pub mod integer;

use super::Cuts;
use super::common::shape::{Axes, Shape};
use crate::ir::Compute;

/// The outputs along each side of a tile.
const SIDE: usize = 4;
pub const POINTS: usize = 36;
const TAPS: usize = 9;

/// Whether the window is 3x3 over dense channels, and steps as the lines and rows do, of which a tile fits.
fn slides_by_one(shape: &Shape) -> bool {
    let window = shape.summed_activations();
    let (&[3, 3, _], &[down, across, 1]) = (&window.dims[..], &window.strides[..]) else { return false };
    let steps_alike = [down, across] == [shape.lines.stride as isize, shape.rows.stride as isize];
    steps_alike && !shape.is_depthwise() && shape.lines.len.min(shape.rows.len) >= SIDE
}

fn channels(shape: &Shape) -> usize {
    shape.product.depth / TAPS
}

fn tiles(shape: &Shape) -> usize {
    shape.lines.len.div_ceil(SIDE) * shape.rows.len.div_ceil(SIDE)
}

fn between_tiles(compute: &Compute, axis: usize, panel_columns: usize) -> Cuts {
    let axes = Axes::of(compute);
    match axis {
        _ if axis == axes.columns => Cuts::every(panel_columns),
        _ if axis >= axes.lines => Cuts { every: SIDE, shortest: SIDE },
        _ => Cuts::ANYWHERE,
    }
}
