//! 8-bit matrix products for Arm's i8mm, which rearrange both operands in scratch memory.

use super::common::call::Call;
use super::common::install::Needs;
use super::common::layout::Layout;
use super::common::shape::Shape;
use super::matmul::Matmul;
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::ir::{Compute, DType};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels as runtime;

const SIDE: usize = runtime::Squares::SIDE;
const GROUP: usize = 4;
/// The share of the second-level cache for a block of activations.
const BLOCK_SHARE: usize = 4;
/// With more tiles in a block, rearranging the weights for it costs nothing any more.
const MOST_BLOCK_TILES: usize = 16;

/// What its products take, as a share of the plain kernel's.
const PRODUCT_SHARE: f32 = 0.55;
/// To rearrange one activation or weight costs as much as so many of the plain kernel's products with it.
const ACTIVATION_PRODUCTS: f32 = 4.0;
const WEIGHT_PRODUCTS: f32 = 2.0;

/// Processors without i8mm run the plain product.
#[derive(Debug)]
struct Squares(Matmul);

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let has_bytes = matches!(shape.dtypes(), (DType::I8 | DType::U8, DType::I8));
    let may_have_squares = machine.may_extend_products && !machine.has_unsigned_products;
    if !has_bytes || !may_have_squares || shape.lines.len * shape.rows.len < SIDE {
        return Vec::new();
    }
    let offer = |product: Matmul| {
        Offer::new(job, Squares(product), move |builder, compute, kernel| {
            let (description, _) = kernel.arguments(&Shape::of(&compute), &machine);
            let scratch = builder.buffer(DType::I32, &[description.scratch_len()])?;
            let needs = Needs { scratch: Some(scratch), ..kernel.0.needs(builder, &compute)? };
            needs.install(builder, compute, kernel, &machine)
        })
    };
    let is_constant = job.builder.is_constant(&shape.product.weights);
    Matmul::for_job(job).into_iter().filter(|_| is_constant).map(offer).collect()
}

fn block_tiles(shape: &Shape, machine: &Machine) -> usize {
    let block_bytes = machine.caches.map_or(0, |caches| caches.second_bytes / BLOCK_SHARE);
    let tiles = (shape.lines.len * shape.rows.len).div_ceil(SIDE);
    (block_bytes / (SIDE * shape.product.depth.max(1))).clamp(1, MOST_BLOCK_TILES).min(tiles)
}

impl Squares {
    fn arguments(&self, shape: &Shape, machine: &Machine) -> (runtime::Squares, TokenStream) {
        let (product, tiles) = self.0.arguments(shape, machine);
        (runtime::Squares { product, block_tiles: block_tiles(shape, machine) }, tiles)
    }
}

impl Kernel for Squares {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        let block_rows = block_tiles(&shape, machine) * SIDE;
        let rearranging = ACTIVATION_PRODUCTS / shape.columns as f32 + WEIGHT_PRODUCTS / block_rows as f32;
        // Half of the processors have the instructions.
        self.0.cycles(compute, machine) * (1.0 + PRODUCT_SHARE + rearranging) / 2.0
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let (shape, tiles) = self.arguments(&Shape::of(compute), scope.machine);
        Call::new(compute, scope).in_groups_of(GROUP).of(quote!(squares::<_, #tiles, _, _>), spelled(&shape))
    }

    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        self.0.cuts(compute, axis)
    }
}
