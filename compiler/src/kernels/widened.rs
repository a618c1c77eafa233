//! 8-bit matrix products that widen their activations once, on the instruction sets that cannot multiply bytes.

use super::common::call::Call;
use super::common::cost;
use super::common::install::Needs;
use super::common::layout::Layout;
use super::common::shape::Shape;
use super::common::tile::Tile;
use super::matmul::Matmul;
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::ir::{Compute, DType};
use crate::machine::{InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels as runtime;

const TILE: Tile = Tile { rows: runtime::Widened::ROWS, vectors: runtime::Widened::VECTORS, chains: 1 };
const GROUP: usize = 4;
/// To load a vector of activations, split it and store both parts.
const WIDENING_INSTRUCTIONS: f32 = 8.0;
/// To find a row's activations.
const ROW_INSTRUCTIONS: f32 = 8.0;
/// To clear a sum, to pass it to the formula through memory, and to find its place.
const SUM_INSTRUCTIONS: f32 = 5.0;

/// The other instruction sets run the plain product.
#[derive(Debug)]
struct Widened(Matmul);

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let has_bytes = matches!(shape.dtypes(), (DType::I8 | DType::U8, DType::I8));
    let applies = has_bytes && machine.has_unsigned_products && machine.sets.iter().any(InstructionSet::widens_bytes);
    if !applies || shape.lines.len * shape.rows.len < TILE.rows || !job.builder.is_constant(&shape.product.weights) {
        return Vec::new();
    }
    let offer = |product: Matmul| {
        Offer::new(job, Widened(product), move |builder, compute, kernel| {
            let scratch = builder.buffer(DType::I32, &[runtime::Widened::scratch_len(passes(&Shape::of(&compute)))])?;
            let run = Shape::of(&compute).window().map_or(0, |window| window.run);
            let lanes = machine.sets.iter().find(|set| set.widens_bytes()).map_or(1, |set| set.lanes);
            let activation_overread = run.next_multiple_of(GROUP * lanes) - run;
            let needs = Needs { scratch: Some(scratch), activation_overread, ..kernel.0.needs(builder, &compute)? };
            needs.install(builder, compute, kernel, &machine)
        })
    };
    Matmul::for_job(job).into_iter().map(offer).collect()
}

fn passes(shape: &Shape) -> usize {
    shape.window().map_or(0, |window| window.passes(GROUP))
}

fn cycles_widening(shape: &Shape, set: &InstructionSet) -> f32 {
    let vectors_of_row = shape.window().map_or(0, |window| window.passes(GROUP * set.lanes));
    let widening = TILE.rows as f32 * (ROW_INSTRUCTIONS + vectors_of_row as f32 * WIDENING_INSTRUCTIONS);
    let product = set.quad_product;
    let sums = (TILE.rows * TILE.vectors) as f32;
    let pass = sums * (product.multiplies + product.others) + TILE.vectors as f32 * product.unpacking;
    let finishing = sums * (SUM_INSTRUCTIONS + cost::of_finishing(shape.compute, set.lanes));
    let column_tiles = shape.columns.div_ceil(TILE.vectors * set.lanes) as f32;
    let row_tiles = shape.batches * (shape.lines.len * shape.rows.len).div_ceil(TILE.rows);
    let instructions = widening + column_tiles * (passes(shape) as f32 * pass + finishing);
    row_tiles as f32 * instructions / set.operations_per_cycle
}

impl Kernel for Widened {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        machine.cycles(|set| {
            if set.widens_bytes() { cycles_widening(&shape, set) } else { self.0.cycles_on(&shape, machine, set) }
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let (shape, tiles) = self.0.arguments(&Shape::of(compute), scope.machine);
        Call::new(compute, scope).of(quote!(widened::<_, #tiles, _>), spelled(&shape))
    }

    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        self.0.cuts(compute, axis)
    }
}
