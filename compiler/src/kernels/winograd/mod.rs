//! 3x3 convolutions by Winograd's F(4x4, 3x3), with a quarter of the multiplications.

pub mod chunked;
pub mod stored;

use super::common::shape::{Axes, Shape};
use super::{Cuts, Job};
use crate::ir::{Compute, DType};
use crate::machine::Caches;

/// The outputs along each side of a tile.
const SIDE: usize = 4;
pub const POINTS: usize = 36;
const TAPS: usize = 9;
/// To transform one vector of a tile's float inputs and test it, and to transform one of its outputs. Their loads and
/// stores count too.
const INPUT_INSTRUCTIONS: f32 = 400.0;
const OUTPUT_INSTRUCTIONS: f32 = 220.0;
/// In floats the method loses a few bits, so it has to be this many times as fast.
const LEAST_GAIN: f32 = 1.25;
/// Transformed floats are stored while they fill at most so many second-level caches.
const STORED_CACHES: usize = 4;

/// Whether a product of floats may take the method. Narrow weights stay narrow.
fn suits_floats(job: &mut Job) -> bool {
    let shape = Shape::of(job.compute);
    let weights = shape.weights();
    let has_weights = shares_weights(&shape) && weights.dtype == DType::F32 && job.builder.is_constant(&weights);
    !job.is_sensitive && has_weights && slides_by_one(&shape) && job.builder.is_finite(&weights)
}

/// Whether transforming its float weights is quicker than loading them transformed.
fn is_deep(shape: &Shape, caches: Caches) -> bool {
    point_bytes(shape) > STORED_CACHES * caches.second_bytes
}

fn point_bytes(shape: &Shape) -> usize {
    POINTS * size_of::<f32>() * channels(shape) * shape.columns
}

fn shares_weights(shape: &Shape) -> bool {
    shape.weights().dims[..shape.axes.lines].iter().all(|&len| len == 1)
}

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
