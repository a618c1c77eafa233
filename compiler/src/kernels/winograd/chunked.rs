//! The method with the plain product's weights, which it transforms as it runs. That suits deep layers of floats, and
//! 8-bit products, for which it is exact.

use super::{
    INPUT_INSTRUCTIONS, LEAST_GAIN, OUTPUT_INSTRUCTIONS, POINTS, SIDE, between_tiles, channels, is_deep,
    shares_weights, slides_by_one, suits_floats, tiles,
};
use crate::emit::{Scope, spelled};
use crate::ir::{Compute, DType, WeightTotals};
use crate::kernels::common::call::Call;
use crate::kernels::common::cost;
use crate::kernels::common::install::Needs;
use crate::kernels::common::layout::Layout;
use crate::kernels::common::shape::Shape;
use crate::kernels::common::tile::{Problem, Tile, tile_type};
use crate::kernels::matmul::Matmul;
use crate::kernels::{Cuts, Job, Kernel, Offer, cheapest};
use crate::machine::{InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels as runtime;

const LANE_BYTES: usize = size_of::<i32>();

#[derive(Clone, Copy, Debug)]
struct Arithmetic {
    /// The channels that share a lane, and the transformed lanes that they become.
    group: usize,
    parts: usize,
    lane: DType,
    factor: DType,
    /// To transform one vector of a tile's inputs, of a window's weights and of a tile's outputs.
    input_instructions: f32,
    weight_instructions: f32,
    output_instructions: f32,
    least_gain: f32,
}

const FLOATS: Arithmetic = Arithmetic {
    group: 1,
    parts: 1,
    lane: DType::F32,
    factor: DType::F32,
    input_instructions: INPUT_INSTRUCTIONS,
    weight_instructions: 320.0,
    output_instructions: OUTPUT_INSTRUCTIONS,
    least_gain: LEAST_GAIN,
};

const BYTES: Arithmetic = Arithmetic {
    group: 4,
    parts: 2,
    lane: DType::I32,
    factor: DType::I16,
    weight_instructions: 240.0,
    output_instructions: 320.0,
    least_gain: 1.0,
    ..FLOATS
};

/// The shares of the second-level cache for a batch's inputs, and for a chunk's weights.
const BATCH_SHARE: usize = 4;
const CHUNK_SHARE: usize = 4;
/// Fewer tiles do not pay for the transform of the weights.
const FEWEST_TILES: usize = 16;
const MOST_TILES: usize = 48;
/// The widest tile whose weights a chunk is sized for.
const USUAL_COLUMNS: usize = 32;
/// The most columns that are finished together.
const MOST_COLUMNS: usize = 64;

#[derive(Debug)]
struct Winograd {
    arithmetic: Arithmetic,
    plain: Matmul,
    panel_columns: usize,
    /// The most tiles that are transformed and multiplied together.
    batch: usize,
    /// The groups of channels whose weights are transformed together.
    chunk: usize,
    /// Whether the instruction sets that multiply bytes use the method too.
    is_always_used: bool,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let (Some(caches), Some(panel_columns)) = (machine.caches, machine.panel_columns) else { return Vec::new() };
    let arithmetic = if shape.product.activations.dtype.is_float() { FLOATS } else { BYTES };
    let is_float = arithmetic.lane.is_float();
    let has_whole_groups = channels(&shape).is_multiple_of(arithmetic.group) && shape.rows.stride == channels(&shape);
    let applies =
        has_whole_groups && if is_float { is_deep(&shape, caches) && suits_floats(job) } else { suits_bytes(job) };
    if !applies || machine.lanes() == 1 {
        return Vec::new();
    }
    let groups = channels(&shape) / arithmetic.group;
    let group_bytes = POINTS * arithmetic.parts * LANE_BYTES;
    let batch = (caches.second_bytes / BATCH_SHARE / (groups * group_bytes)).clamp(FEWEST_TILES, MOST_TILES);
    let longest_chunk = caches.second_bytes / CHUNK_SHARE / (USUAL_COLUMNS * group_bytes);
    let chunk = (1..=longest_chunk.min(groups)).rfind(|&chunk| groups.is_multiple_of(chunk)).unwrap_or(1);
    let offer = |plain: Matmul| {
        let kernel = Winograd { arithmetic, plain, panel_columns, batch, chunk, is_always_used: false };
        let widest = &machine.sets[0];
        let is_quicker = kernel.cycles_on(&shape, &machine, widest) < kernel.plain.cycles_on(&shape, &machine, widest);
        let kernel = Winograd { is_always_used: is_float || (is_quicker && !widest.widens_bytes()), ..kernel };
        let offer = Offer::new(job, kernel, move |builder, compute, kernel| {
            let shape = Shape::of(&compute);
            let largest = kernel.description(&shape, &machine, kernel.batch.min(tiles(&shape)));
            let widest = shape.columns.next_multiple_of(panel_columns).min(MOST_COLUMNS);
            let scratch =
                builder.buffer(arithmetic.lane, &[runtime::ChunkedWinograd { widest, ..largest }.scratch_len()])?;
            let activation_overread =
                channels(&shape).next_multiple_of(arithmetic.group * machine.lanes()) - channels(&shape);
            let needs = Needs { scratch: Some(scratch), activation_overread, ..kernel.plain.needs(builder, &compute)? };
            needs.install(builder, compute, kernel, &machine)
        });
        Offer { cycles: offer.cycles * arithmetic.least_gain, ..offer }
    };
    Matmul::packed(&shape, &machine).into_iter().map(offer).collect()
}

/// Whether it is an 8-bit product with constant weights, which prove that every sum has few enough bits.
fn suits_bytes(job: &mut Job) -> bool {
    let shape = Shape::of(job.compute);
    let has_bytes = matches!(shape.dtypes(), (DType::I8 | DType::U8, DType::I8));
    if !has_bytes || !job.machine.has_unsigned_products || !slides_by_one(&shape) || !shares_weights(&shape) {
        return false;
    }
    let weights = shape.weights();
    let totals = WeightTotals::of(job.builder, &weights.axes_from(shape.axes.lines), &vec![0; shape.columns]);
    let is_short = |totals: &WeightTotals| {
        let (lowest, highest) = totals.bounds((0, u8::MAX.into()));
        highest.max(-lowest) < runtime::WINOGRAD_SUM_LIMIT
    };
    totals.is_ok_and(|totals| totals.is_some_and(|totals| totals.iter().all(is_short)))
}

impl Winograd {
    /// The product at one point, for one chunk.
    fn problem(&self, shape: &Shape, batch: usize) -> Problem {
        Problem {
            rows: batch,
            joined_lines: 1,
            columns: shape.columns,
            panel_columns: self.panel_columns,
            is_one_panel: false,
            passes: self.arithmetic.parts * self.chunk,
            innermost_passes: self.chunk,
            activations: self.arithmetic.factor,
            weights: self.arithmetic.factor,
            group: LANE_BYTES / self.arithmetic.factor.size(),
            finishing: 2.0,
        }
    }

    fn tile(&self, shape: &Shape, machine: &Machine, set: &InstructionSet, batch: usize) -> Tile {
        let panels = shape.columns.div_ceil(self.panel_columns);
        let in_block = (1..=MOST_COLUMNS / self.panel_columns).rfind(|&count| panels.is_multiple_of(count));
        let columns = in_block.unwrap_or(1) * self.panel_columns;
        Problem { columns, ..self.problem(shape, batch) }.best_tile(machine, set, Some(1))
    }

    fn best_batch(&self, shape: &Shape, machine: &Machine) -> usize {
        let most = self.batch.min(tiles(shape));
        let cycles = |&batch: &usize| machine.cycles(|set| self.cycles_in_batches(shape, machine, set, batch));
        cheapest((most / 2).max(1)..=most, cycles).unwrap_or(1)
    }

    fn cycles_on(&self, shape: &Shape, machine: &Machine, set: &InstructionSet) -> f32 {
        self.cycles_in_batches(shape, machine, set, self.best_batch(shape, machine))
    }

    fn cycles_in_batches(&self, shape: &Shape, machine: &Machine, set: &InstructionSet, batch: usize) -> f32 {
        let Arithmetic { group, parts, input_instructions, weight_instructions, output_instructions, .. } =
            self.arithmetic;
        let groups = channels(shape) / group;
        let problem = self.problem(shape, batch);
        let products = (POINTS * groups / self.chunk) as f32;
        let multiplying = products * problem.cycles(machine, set, self.tile(shape, machine, set, batch));
        let column_vectors = shape.columns.div_ceil(set.lanes);
        let inputs = (batch * parts * groups.div_ceil(set.lanes)) as f32 * input_instructions;
        let weights = (column_vectors * parts * groups) as f32 * weight_instructions;
        let round = multiplying + (inputs + weights) / set.operations_per_cycle;
        let finishing = (SIDE * SIDE) as f32 * cost::of_finishing(shape.compute, set.lanes);
        let outputs = (tiles(shape) * column_vectors) as f32 * (output_instructions + finishing);
        shape.batches as f32 * (tiles(shape).div_ceil(batch) as f32 * round + outputs / set.operations_per_cycle)
    }

    fn description(&self, shape: &Shape, machine: &Machine, batch: usize) -> runtime::ChunkedWinograd {
        let (plain, _) = self.plain.arguments(shape, machine);
        let widths = machine.sets.iter().map(|set| self.tile(shape, machine, set, batch).vectors * set.lanes);
        let widest = widths.max().unwrap_or(1);
        runtime::ChunkedWinograd { plain, batch, parts: self.arithmetic.parts, chunk: self.chunk, widest }
    }
}

impl Kernel for Winograd {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let batch = self.best_batch(&shape, machine);
        machine.cycles(|set| match self.is_always_used || set.widens_bytes() {
            true => self.cycles_in_batches(&shape, machine, set, batch),
            false => self.plain.cycles_on(&shape, machine, set),
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let machine = scope.machine;
        let batch = self.best_batch(&shape, machine);
        let (_, plain) = self.plain.arguments(&shape, machine);
        let points = tile_type(machine, |set| self.tile(&shape, machine, set, batch));
        let always = self.is_always_used;
        let function = quote!(chunked_winograd::<_, #plain, #points, _, _, #always>);
        let description = spelled(&self.description(&shape, machine, batch));
        Call::new(compute, scope).starting_with(function, description, TokenStream::new())
    }

    fn layout(&self) -> Layout {
        self.plain.layout()
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_tiles(compute, axis, self.panel_columns)
    }
}
