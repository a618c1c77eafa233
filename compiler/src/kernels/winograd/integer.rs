//! The method for 8-bit products. It is exact, and reads the plain product's weights.

use super::{POINTS, SIDE, between_tiles, channels, slides_by_one, tiles};
use crate::emit::{Scope, spelled};
use crate::ir::{Builder, Compute, DType, WeightTotals};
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

/// The channels in a lane of bytes.
const GROUP: usize = 4;
const PAIR_BYTES: usize = size_of::<i32>();

/// To transform one vector of a tile's inputs, of a window's weights and of a tile's outputs. The first two hold pairs of
/// channels. Their loads and stores count too.
const INPUT_INSTRUCTIONS: f32 = 380.0;
const WEIGHT_INSTRUCTIONS: f32 = 240.0;
const OUTPUT_INSTRUCTIONS: f32 = 320.0;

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
    let has_bytes = matches!(shape.dtypes(), (DType::I8 | DType::U8, DType::I8));
    let has_whole_groups = channels(&shape).is_multiple_of(GROUP) && shape.rows.stride == channels(&shape);
    let applies = has_bytes && machine.has_unsigned_products && machine.lanes() > 1 && slides_by_one(&shape);
    if !applies || !has_whole_groups || !has_short_sums(job.builder, &shape) {
        return Vec::new();
    }
    let groups = channels(&shape) / GROUP;
    let group_bytes = POINTS * 2 * PAIR_BYTES;
    let batch = (caches.second_bytes / BATCH_SHARE / (groups * group_bytes)).clamp(FEWEST_TILES, MOST_TILES);
    let longest_chunk = caches.second_bytes / CHUNK_SHARE / (USUAL_COLUMNS * group_bytes);
    let chunk = (1..=longest_chunk.min(groups)).rfind(|&chunk| groups.is_multiple_of(chunk)).unwrap_or(1);
    let offer = |plain: Matmul| {
        let kernel = Winograd { plain, panel_columns, batch, chunk, is_always_used: false };
        let widest = &machine.sets[0];
        let is_quicker = kernel.cycles_on(&shape, &machine, widest) < kernel.plain.cycles_on(&shape, &machine, widest);
        let kernel = Winograd { is_always_used: is_quicker && !widest.widens_bytes(), ..kernel };
        Offer::new(job, kernel, move |builder, compute, kernel| {
            let shape = Shape::of(&compute);
            let largest = kernel.description(&shape, &machine, kernel.batch.min(tiles(&shape)));
            let widest = shape.columns.next_multiple_of(panel_columns).min(MOST_COLUMNS);
            let scratch =
                builder.buffer(DType::I32, &[runtime::IntegerWinograd { widest, ..largest }.scratch_len()])?;
            let activation_overread = channels(&shape).next_multiple_of(GROUP * machine.lanes()) - channels(&shape);
            let needs = Needs { scratch: Some(scratch), activation_overread, ..kernel.plain.needs(builder, &compute)? };
            needs.install(builder, compute, kernel, &machine)
        })
    };
    Matmul::packed(&shape, &machine).into_iter().map(offer).collect()
}

/// Whether the weights are constant, and prove that every sum has few enough bits.
fn has_short_sums(builder: &mut Builder, shape: &Shape) -> bool {
    let weights = shape.weights();
    if weights.dims[..shape.axes.lines].iter().any(|&len| len > 1) {
        return false;
    }
    let totals = WeightTotals::of(builder, &weights.axes_from(shape.axes.lines), &vec![0; shape.columns]);
    let is_short = |totals: &WeightTotals| {
        let (lowest, highest) = totals.bounds((0, u8::MAX.into()));
        highest.max(-lowest) < runtime::IntegerWinograd::SUM_LIMIT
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
            passes: 2 * self.chunk,
            innermost_passes: self.chunk,
            activations: DType::I16,
            weights: DType::I16,
            group: 2,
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
        let groups = channels(shape) / GROUP;
        let problem = self.problem(shape, batch);
        let products = (POINTS * groups / self.chunk) as f32;
        let multiplying = products * problem.cycles(machine, set, self.tile(shape, machine, set, batch));
        let column_vectors = shape.columns.div_ceil(set.lanes);
        let inputs = (batch * 2 * groups.div_ceil(set.lanes)) as f32 * INPUT_INSTRUCTIONS;
        let weights = (column_vectors * 2 * groups) as f32 * WEIGHT_INSTRUCTIONS;
        let round = multiplying + (inputs + weights) / set.operations_per_cycle;
        let finishing = (SIDE * SIDE) as f32 * cost::of_finishing(shape.compute, set.lanes);
        let outputs = (tiles(shape) * column_vectors) as f32 * (OUTPUT_INSTRUCTIONS + finishing);
        shape.batches as f32 * (tiles(shape).div_ceil(batch) as f32 * round + outputs / set.operations_per_cycle)
    }

    fn description(&self, shape: &Shape, machine: &Machine, batch: usize) -> runtime::IntegerWinograd {
        let (plain, _) = self.plain.arguments(shape, machine);
        let widths = machine.sets.iter().map(|set| self.tile(shape, machine, set, batch).vectors * set.lanes);
        let widest = widths.max().unwrap_or(1);
        runtime::IntegerWinograd { plain, batch, chunk: self.chunk, widest }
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
        let function = quote!(integer_winograd::<_, #plain, #points, _, #always>);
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
