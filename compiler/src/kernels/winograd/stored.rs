//! The method for floats whose weights are transformed here, which takes five times their size.

use super::{
    INPUT_INSTRUCTIONS, LEAST_GAIN, OUTPUT_INSTRUCTIONS, POINTS, SIDE, TAPS, between_tiles, channels, is_deep,
    point_bytes, suits_floats, tiles,
};
use crate::emit::{Scope, spelled};
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Kind, View};
use crate::kernels::common::call::{Call, images};
use crate::kernels::common::cost;
use crate::kernels::common::install::Needs;
use crate::kernels::common::layout::{Layout, Panels};
use crate::kernels::common::shape::{Shape, axis};
use crate::kernels::common::tile::{Problem, tile_type};
use crate::kernels::{Cuts, Job, Kernel, Offer, cheapest};
use crate::machine::{Caches, InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels::{self as runtime, Axis};

const FLOAT_BYTES: usize = size_of::<f32>();

/// To add up a tile's test across the lanes, and now and then to repeat it exactly.
const TEST_INSTRUCTIONS: f32 = 120.0;

/// The tiles of one batch: enough to share the loads of the weights, and no more than the runtime can test.
const BATCHES: std::ops::RangeInclusive<usize> = 12..=48;
/// The share of the second-level cache for them, and that share while the weights fit in the first level.
const BATCH_SHARE: usize = 4;
const SMALL_BATCH_SHARE: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Winograd {
    panels: Panels,
    /// The most tiles that are transformed and multiplied together.
    batch: usize,
    /// The columns of the whole node, with their padding.
    padded_columns: usize,
    /// Whether the whole node's images are larger than the cache. Those of a strip then still come from afar.
    are_images_distant: bool,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let (Some(caches), Some(panel_columns)) = (machine.caches, machine.panel_columns) else { return Vec::new() };
    let weights = shape.weights();
    if is_deep(&shape, caches) || !suits_floats(job) {
        return Vec::new();
    }
    let padded_columns = shape.columns.next_multiple_of(panel_columns);
    let image_bytes = shape.lines.len * shape.rows.len * (channels(&shape) + shape.columns) * FLOAT_BYTES;
    let are_images_distant = image_bytes > caches.second_bytes;
    let kernel = Winograd { panels: Panels::new(panel_columns, 1), batch: 1, padded_columns, are_images_distant };
    let kernel = Winograd { batch: kernel.best_batch(&shape, &machine, largest_batch(&shape, caches)), ..kernel };
    let offer = Offer::new(job, kernel, move |builder, mut compute, kernel| {
        let shape = Shape::of(&compute);
        let weights = shape.weights().axes_from(shape.axes.lines);
        let matrices = builder.once(("winograd", weights.clone()), |builder| transform(builder, &weights))?;
        let packed = kernel.panels.pack(builder, &matrices, 1)?;
        let first_matrix = packed.index(0, 0).splice(0, 0, &vec![(1, 0); shape.axes.lines]);
        let needs = Needs {
            packed: Some((first_matrix, panel_columns)),
            activation_overread: channels(&shape).next_multiple_of(machine.lanes()) - channels(&shape),
            scratch: Some(
                builder.buffer(DType::F32, &[kernel.description(&shape, &machine, kernel.batch).scratch_len()])?,
            ),
        };
        needs.apply(builder, &mut compute, &machine)?;
        if let Some(product) = compute.product_mut() {
            product.weight_overread += (POINTS + TAPS - 1) * packed.strides[0] as usize;
        }
        builder.push(Kind::Compute(Compute { kernel: Some(kernel), ..compute }));
        Ok(())
    });
    vec![Offer {
        cycles: offer.cycles * LEAST_GAIN,
        growth_bytes: weights.len() / TAPS * POINTS * FLOAT_BYTES,
        ..offer
    }]
}

fn largest_batch(shape: &Shape, caches: Caches) -> usize {
    let are_weights_near = point_bytes(shape) <= caches.first_bytes * 5 / 4;
    let bytes = caches.second_bytes / if are_weights_near { SMALL_BATCH_SHARE } else { BATCH_SHARE };
    let tile_bytes = POINTS * FLOAT_BYTES * (channels(shape) + shape.columns);
    (bytes / tile_bytes).clamp(*BATCHES.start(), *BATCHES.end())
}

impl Winograd {
    /// The product at one point.
    fn problem(self, shape: &Shape, batch: usize) -> Problem {
        Problem {
            rows: batch,
            joined_lines: 1,
            columns: shape.columns,
            panel_columns: self.panels.columns,
            is_one_panel: false,
            passes: channels(shape),
            innermost_passes: channels(shape),
            activations: DType::F32,
            weights: DType::F32,
            group: 1,
            finishing: 0.0,
        }
    }

    fn best_batch(self, shape: &Shape, machine: &Machine, most: usize) -> usize {
        // Of the batches that take one number of rounds, a little more than the least may suit the tiles better.
        let tiles = tiles(shape);
        let most = most.min(tiles);
        let batches = (most / 2).max(1)..=most;
        cheapest(batches, |&batch| self.cycles_on(shape, machine, &machine.sets[0], batch)).unwrap_or(1)
    }

    fn cycles_on(self, shape: &Shape, machine: &Machine, set: &InstructionSet, batch: usize) -> f32 {
        let problem = self.problem(shape, batch);
        let multiplying = POINTS as f32 * problem.cycles(machine, set, problem.best_tile(machine, set, Some(1)));
        // Each batch loads all the weights.
        let loading = machine.caches.map_or(0.0, |caches| caches.cycles(point_bytes(shape), point_bytes(shape)));
        let input = channels(shape).div_ceil(set.lanes) as f32 * INPUT_INSTRUCTIONS + TEST_INSTRUCTIONS;
        let finishing = (SIDE * SIDE) as f32 * cost::of_finishing(shape.compute, set.lanes);
        let output = shape.columns.div_ceil(set.lanes) as f32 * (OUTPUT_INSTRUCTIONS + finishing);
        let round = multiplying + loading + batch as f32 * input / set.operations_per_cycle;
        tiles(shape).div_ceil(batch) as f32 * round + tiles(shape) as f32 * output / set.operations_per_cycle
    }

    fn description(self, shape: &Shape, machine: &Machine, batch: usize) -> runtime::StoredWinograd {
        let window = shape.summed_activations();
        let cache_bytes = machine.caches.map_or(usize::MAX, |caches| caches.second_bytes);
        runtime::StoredWinograd {
            lines: Axis { len: shape.lines.len, ..axis(&window, 0) },
            rows: Axis { len: shape.rows.len, ..axis(&window, 1) },
            channels: channels(shape),
            columns: shape.columns,
            batch,
            panel: self.panels.columns,
            matrix_stride: self.padded_columns * channels(shape),
            prefetch_images: self.are_images_distant,
            prefetch_weights: point_bytes(shape) > cache_bytes / 2,
        }
    }
}

impl Kernel for Winograd {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let batch = self.best_batch(&shape, machine, self.batch);
        // Nothing fetches the lines of the first tiles ahead, which counts where a node runs in strips.
        let first_bytes = (SIDE + 2) * (shape.lines.stride + shape.rows.len * shape.columns) * FLOAT_BYTES;
        let caches = machine.caches.filter(|_| self.are_images_distant);
        let starting = caches.map_or(0.0, |caches| caches.cycles(first_bytes, usize::MAX));
        shape.batches as f32 * (starting + machine.cycles(|set| self.cycles_on(&shape, machine, set, batch)))
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let machine = scope.machine;
        let batch = self.best_batch(&shape, machine, self.batch);
        let tiles = tile_type(machine, |set| self.problem(&shape, batch).best_tile(machine, set, Some(1)));
        let call = Call::new(compute, scope);
        let prefetches = images(compute).map(|view| call.scope.prefetch(view));
        let prologue = quote!(let Some(sum) = sum else { #(#prefetches)* return };);
        call.starting_with(
            quote!(stored_winograd::<_, #tiles>),
            spelled(&self.description(&shape, machine, batch)),
            prologue,
        )
    }

    fn layout(&self) -> Layout {
        Layout::Winograd { panels: self.panels, columns: self.padded_columns }
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_tiles(compute, axis, self.panels.columns)
    }
}

/// Constant weights `[columns, 3, 3, channels]` as `[matrix, columns, channels]`: the points, and then the taps.
fn transform(builder: &mut Builder, weights: &View) -> Result<View> {
    let [columns, .., channels] = weights.shape::<4>()?;
    let factors = runtime::winograd_weight_factors();
    let values = builder.values(&weights.permute(&[0, 3, 1, 2])).unwrap_or_default();
    let matrix_len = columns * channels;
    let mut matrices = vec![0_f32; (POINTS + TAPS) * matrix_len];
    let dot = |factors: &[f64; 3], x: &[f64; 3]| factors[0] * x[0] + factors[1] * x[1] + factors[2] * x[2];
    for (filter, taps) in values.as_chunks::<TAPS>().0.iter().enumerate() {
        let rows = [0, 3, 6].map(|start| [taps[start].float(), taps[start + 1].float(), taps[start + 2].float()]);
        for (tap, weight) in rows.as_flattened().iter().enumerate() {
            matrices[(POINTS + tap) * matrix_len + filter] = *weight as f32;
        }
        for (x, across) in factors.iter().enumerate() {
            let column = [dot(across, &rows[0]), dot(across, &rows[1]), dot(across, &rows[2])];
            for (y, down) in factors.iter().enumerate() {
                matrices[(factors.len() * y + x) * matrix_len + filter] = dot(down, &column) as f32;
            }
        }
    }
    builder.constant(DType::F32, &[POINTS + TAPS, columns, channels], bytemuck::cast_slice(&matrices).to_vec())
}
