//! Depthwise convolutions, with vectors along the channels. The outputs of a tile share their loads.

use super::common::call::Call;
use super::common::cost;
use super::common::install::Needs;
use super::common::layout::{Layout, Panels};
use super::common::shape::{Shape, axis};
use super::common::tile::{Tile, product_instructions, tile_type};
use super::matmul::between_panels;
use super::{Cuts, Job, Kernel, Offer, cheapest};
use crate::emit::{Scope, spelled};
use crate::error::Result;
use crate::ir::{Builder, Compute, View};
use crate::machine::{InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use std::cmp::Reverse;
use std::rc::Rc;
use tflite_aot_runtime::kernels as runtime;

/// The most taps along `x` that the runtime unrolls.
const MOST_UNROLLED_TAPS: usize = 5;
/// To load the rows of a group and interleave them, for each row.
const GATHERING_INSTRUCTIONS: f32 = 1.5;
/// To find a tile's operands and check their bounds.
const TILE_INSTRUCTIONS: f32 = 8.0;

/// Its window has the axes `y` and `x`.
#[derive(Clone, Copy, Debug)]
pub struct Depthwise {
    panels: Panels,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let machine = *job.machine;
    let Some((compute, kernel)) = Depthwise::prepare(job.compute, &machine) else { return Vec::new() };
    let cycles = kernel.cycles(&compute, &machine);
    let install = Box::new(move |builder: &mut Builder, _| kernel.install(builder, compute, &machine));
    vec![Offer { cycles, layout: kernel.layout(), growth_bytes: 0, install }]
}

impl Depthwise {
    /// The node with the window that the kernel takes, if it applies.
    pub fn prepare(compute: &Compute, machine: &Machine) -> Option<(Compute, Self)> {
        let shape = Shape::of(compute);
        let activations = &shape.product.activations;
        if activations.strides[shape.axes.columns] != 1 {
            return None;
        }
        // Without vectors, interleaving bytes costs more than it saves.
        let group = if shape.group() == 4 && machine.panel_columns.is_none() { 1 } else { shape.group() };
        let mut window =
            Vec::from_iter((shape.axes.window..activations.rank()).filter(|&axis| activations.dims[axis] > 1));
        // `x` is the axis that the rows run along. Integers group a lone axis all the same, which saves more.
        let row_stride = shape.rows.stride as isize;
        window.sort_by_key(|&axis| Reverse(activations.strides[axis].abs_diff(row_stride)));
        let runs_along_rows = |axis: usize| group == 1 && shape.rows.len > 1 && activations.strides[axis] <= row_stride;
        let y_and_x = match window[..] {
            [y, x] => [Some(y), Some(x)],
            [x] if runs_along_rows(x) => [None, Some(x)],
            [y] => [Some(y), None],
            [] => [None, None],
            _ => return None,
        };
        let rank = compute.rank();
        let with_window = |view: &View| {
            view.with_axes(
                view.axes().take(rank).chain(y_and_x.map(|axis| axis.map_or((1, 0), |axis| view.axis(axis)))),
            )
        };
        let columns = machine.panel_columns.map_or(1, |_| machine.lanes());
        let mut compute = compute.clone();
        let product = compute.product_mut()?;
        product.activations = with_window(&product.activations);
        product.weights = with_window(&product.weights);
        Some((compute, Self { panels: Panels { columns, group, groups_first_axis: true } }))
    }

    pub fn install(self, builder: &mut Builder, compute: Compute, machine: &Machine) -> Result<()> {
        let shape = Shape::of(&compute);
        let needs = Needs {
            packed: Some((self.panels.pack(builder, &shape.weights(), shape.axes.lines)?, self.panels.columns)),
            activation_overread: shape.columns.next_multiple_of(machine.lanes()) - shape.columns,
            scratch: None,
        };
        needs.install(builder, compute, Rc::new(self), machine)
    }

    fn description(self, shape: &Shape) -> runtime::Depthwise {
        let window = shape.summed_activations();
        let taps = [axis(&window, 0), axis(&window, 1)];
        runtime::Depthwise {
            lines: shape.lines,
            rows: shape.rows,
            channels: shape.columns,
            taps,
            panel: self.panels.columns,
        }
    }

    /// For one line of one vector of channels.
    fn instructions(self, shape: &Shape, set: &InstructionSet, rows: usize) -> f32 {
        let [y, x] = self.description(shape).taps;
        let product = product_instructions(set, self.panels.group);
        // Each tile loads a few columns that its neighbour loads too.
        let loading = (rows + x.len - 1) as f32 * (y.len as f32 * GATHERING_INSTRUCTIONS + product.unpacking);
        let passes = (y.len.div_ceil(self.panels.group) * x.len) as f32;
        let multiplying = passes * (1.0 + rows as f32 * (product.multiplies + product.others));
        let finishing = rows as f32 * cost::of_finishing(shape.compute, set.lanes);
        // Without vectors, a sum competes with the pointers for its register.
        let spills =
            if set.lanes == 1 { (rows + 2).saturating_sub(set.tile_registers) as f32 * 2.0 * passes } else { 0.0 };
        shape.rows.len.div_ceil(rows) as f32 * (TILE_INSTRUCTIONS + loading + multiplying + spills + finishing)
    }

    fn tile(self, shape: &Shape, set: &InstructionSet) -> Tile {
        let [_, x] = self.description(shape).taps;
        let unrolled_taps = (1..=MOST_UNROLLED_TAPS).rev().find(|&taps| x.len.is_multiple_of(taps)).unwrap_or(1);
        let rows = cheapest(1..=shape.rows.len.min(set.depthwise_rows), |&rows| self.instructions(shape, set, rows));
        Tile { rows: rows.unwrap_or(1), vectors: 1, chains: unrolled_taps }
    }
}

impl Kernel for Depthwise {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        machine.cycles(|set| {
            let vectors = shape.batches * shape.lines.len * shape.columns.div_ceil(set.lanes);
            vectors as f32 * self.instructions(&shape, set, self.tile(&shape, set).rows) / set.operations_per_cycle
        })
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let tiles = tile_type(scope.machine, |set| self.tile(&shape, set));
        let call = Call::new(compute, scope).in_groups_of(self.panels.group);
        call.of(quote!(depthwise::<_, #tiles, _, _>), spelled(&self.description(&shape)))
    }

    fn layout(&self) -> Layout {
        Layout::Panels(self.panels)
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, self.panels.columns)
    }
}
