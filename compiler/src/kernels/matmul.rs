//! Matrix products and dense convolutions, in register tiles whose vectors run along the columns.

use super::common::call::Call;
use super::common::cost;
use super::common::install::Needs;
use super::common::layout::{Layout, Panels};
use super::common::low_bit;
use super::common::shape::{Axes, Shape, Window};
use super::common::tile::{MOST_VECTORS, Problem, Tile, tile_type};
use super::{Cuts, Job, Kernel, Offer};
use crate::emit::{Scope, spelled};
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Few};
use crate::machine::{Extension, InstructionSet, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use tflite_aot_runtime::kernels as runtime;

/// Without vectors, the widest tile that is tried.
const MOST_SCALAR_COLUMNS: usize = 4;
/// To move one lane of weights into its panel at run time, if its neighbours along the columns lie apart.
const TRANSPOSING_CYCLES: f32 = 0.25;
/// The share of the second-level cache for a block of activations, which all the columns pass over.
const BLOCK_SHARE: usize = 4;

#[derive(Clone, Debug)]
pub struct Matmul {
    /// `None` if the weights are read where they are.
    panels: Option<Panels>,
    /// For each instruction set. They decide the order of the additions, so every part of a node keeps them.
    chains: Few<usize>,
    /// How many weights share a byte.
    packing: usize,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let is_constant = job.builder.is_constant(&shape.product.weights);
    let offer = |kernel: Matmul| {
        let packing = if is_constant || kernel.panels.is_none() { 0.0 } else { packing_cycles(&shape, &machine) };
        let offer = Offer::new(job, kernel, move |builder, compute, kernel| {
            kernel.needs(builder, &compute)?.install(builder, compute, kernel, &machine)
        });
        Offer { cycles: offer.cycles + packing, ..offer }
    };
    let in_place = (!is_constant && can_read_in_place(&shape, &machine)).then(|| Matmul::new(&shape, &machine, None));
    in_place.flatten().into_iter().chain(Matmul::for_job(job)).map(offer).collect()
}

fn can_read_in_place(shape: &Shape, machine: &Machine) -> bool {
    let weights = &shape.product.weights;
    let has_whole_vectors = weights.strides[shape.axes.columns] == 1 && shape.columns >= machine.lanes();
    shape.group() == 1 && has_whole_vectors && weights.strides.iter().all(|&stride| stride >= 0)
}

/// Without vectors, finding the line of each row costs more than whole tiles save.
fn joins_lines(shape: &Shape, machine: &Machine) -> bool {
    shape.lines.len > 1 && machine.lanes() > 1
}

pub fn packing_cycles(shape: &Shape, machine: &Machine) -> f32 {
    let has_whole_vectors = shape.product.weights.strides[shape.axes.columns] == 1;
    let each = if has_whole_vectors { 1.0 / machine.lanes() as f32 } else { TRANSPOSING_CYCLES / shape.group() as f32 };
    shape.weights().len() as f32 * each
}

impl Matmul {
    /// As [`Self::packed`], but low-bit weights keep their size.
    pub(super) fn for_job(job: &Job) -> Vec<Self> {
        let shape = Shape::of(job.compute);
        let packing = job.builder.packing(&shape.product.weights);
        if packing == 1 || shape.group() != low_bit::GROUP || shape.product.depth > low_bit::LONGEST_SUM {
            return Self::packed(&shape, job.machine);
        }
        let kernels = Self::in_groups_of(low_bit::GROUP, &shape, job.machine);
        kernels.into_iter().map(|kernel| Self { packing, ..kernel }).collect()
    }

    /// One for each layout of panels that suits the machine.
    pub fn packed(shape: &Shape, machine: &Machine) -> Vec<Self> {
        // Without instructions for it, taking bytes out of a group costs more than it saves.
        let has_byte_products = machine.panel_columns.is_some() || machine.extension >= Extension::Dsp;
        let group = if shape.group() == 4 && !has_byte_products { 1 } else { shape.group() };
        Self::in_groups_of(group, shape, machine)
    }

    fn in_groups_of(group: usize, shape: &Shape, machine: &Machine) -> Vec<Self> {
        let (narrowest, widest) = match machine.panel_columns {
            None => (1, MOST_SCALAR_COLUMNS),
            // A single row waits for its weights, which come soonest as one stream.
            Some(columns) if shape.lines.len * shape.rows.len == 1 => (columns, MOST_VECTORS * machine.lanes()),
            Some(columns) => (columns, columns),
        };
        let widest = widest.max(narrowest).min(shape.columns.next_multiple_of(narrowest));
        let widths = (narrowest..=widest).step_by(narrowest);
        widths.filter_map(|columns| Self::new(shape, machine, Some(Panels::new(columns, group)))).collect()
    }

    fn new(shape: &Shape, machine: &Machine, panels: Option<Panels>) -> Option<Self> {
        let mut kernel = Self { panels, chains: Few::new(), packing: 1 };
        let problem = kernel.problem(shape, machine)?;
        kernel.chains = machine.sets.iter().map(|set| problem.best_tile(machine, set, None).chains).collect();
        Some(kernel)
    }

    pub fn needs(&self, builder: &mut Builder, compute: &Compute) -> Result<Needs> {
        let shape = Shape::of(compute);
        match self.panels.zip(shape.window()) {
            Some((panels, window)) => {
                Needs::dense(builder, &shape, window, panels)?.with_packing(builder, self.packing)
            }
            None => Ok(Needs { packed: None, activation_overread: 0, scratch: None }),
        }
    }

    /// The window, and where its weights lie.
    fn operands(&self, shape: &Shape) -> Option<(Window, runtime::Panels)> {
        if let Some(panels) = self.panels {
            return shape.window().map(|window| (window, strides_with_packing(window, panels, self.packing)));
        }
        let mut windows = [shape.summed_activations(), shape.product.weights.axes_from(shape.axes.window)];
        let window = Window::of(&mut windows).filter(|_| !shape.is_depthwise())?;
        let [outer, middle, inner, group_stride] = [0, 1, 2, 3].map(|axis| windows[1].strides[axis] as usize);
        let tap_strides = [outer, middle, inner];
        Some((
            window,
            runtime::Panels { columns: shape.columns, panel_stride: 0, tap_strides, group_stride, packing: 1 },
        ))
    }

    fn group(&self) -> usize {
        self.panels.map_or(1, |panels| panels.group)
    }

    fn problem(&self, shape: &Shape, machine: &Machine) -> Option<Problem> {
        let (window, weights) = self.operands(shape)?;
        Some(Problem {
            rows: shape.rows.len,
            joined_lines: if joins_lines(shape, machine) { shape.lines.len } else { 1 },
            columns: shape.columns,
            panel_columns: weights.columns,
            is_one_panel: self.panels.is_none(),
            passes: window.passes(self.group()),
            innermost_passes: window.run.div_ceil(self.group()),
            activations: shape.product.activations.dtype,
            weights: shape.product.weights.dtype,
            group: self.group(),
            finishing: cost::of_finishing(shape.compute, machine.lanes()),
        })
    }

    fn tile(&self, problem: &Problem, machine: &Machine, set: &InstructionSet) -> Tile {
        let chains = machine.sets.iter().position(|other| other == set).map(|index| self.chains[index]);
        problem.best_tile(machine, set, chains)
    }

    pub fn cycles_on(&self, shape: &Shape, machine: &Machine, set: &InstructionSet) -> f32 {
        let Some(problem) = self.problem(shape, machine) else { return f32::INFINITY };
        let repeats = shape.batches * shape.lines.len / problem.joined_lines;
        repeats as f32 * problem.cycles(machine, set, self.tile(&problem, machine, set))
    }

    /// The runtime's description of the product, and the type of its tiles.
    pub fn arguments(&self, shape: &Shape, machine: &Machine) -> (runtime::Matmul, TokenStream) {
        let operands = self.operands(shape).zip(self.problem(shape, machine));
        let ((window, weights), problem) = operands.expect("it was offered for such a window");
        let tiles = tile_type(machine, |set| self.tile(&problem, machine, set));
        (description(shape, machine, window, weights, self.group()), tiles)
    }
}

/// Where the runtime finds weights that are packed in `panels`.
pub fn packed_strides(window: Window, panels: Panels) -> runtime::Panels {
    strides_with_packing(window, panels, 1)
}

fn strides_with_packing(window: Window, panels: Panels, packing: usize) -> runtime::Panels {
    let group_stride = panels.columns * panels.group / packing;
    let inner = window.run.div_ceil(panels.group) * group_stride;
    let middle = window.taps[2].len * inner;
    let outer = window.taps[1].len * middle;
    let panel_stride = window.taps[0].len * outer;
    runtime::Panels {
        columns: panels.columns,
        panel_stride,
        tap_strides: [outer, middle, inner],
        group_stride,
        packing,
    }
}

pub fn description(
    shape: &Shape,
    machine: &Machine,
    window: Window,
    weights: runtime::Panels,
    group: usize,
) -> runtime::Matmul {
    let all_rows = shape.lines.len * shape.rows.len;
    let block_rows = match machine.caches {
        // What counts there is that a panel's biases and multipliers are fetched once.
        None => all_rows,
        Some(caches) if shape.weight_bytes() <= caches.first_bytes => 1,
        Some(caches) => all_rows.div_ceil(shape.activation_bytes().div_ceil(caches.second_bytes / BLOCK_SHARE)),
    };
    // A layer's weights have been pushed out by those of all the others, unless they are few.
    let are_distant = machine.caches.is_some_and(|caches| shape.weight_bytes() > caches.second_bytes / BLOCK_SHARE);
    runtime::Matmul {
        lines: shape.lines,
        rows: shape.rows,
        columns: shape.columns,
        taps: window.taps,
        groups: window.run.div_ceil(group),
        weights,
        block_rows,
        joins_lines: joins_lines(shape, machine),
        prefetch: are_distant && weights.panel_stride > 0 && all_rows > 1,
    }
}

/// The cuts of a product that reads panels of so many columns.
pub fn between_panels(compute: &Compute, axis: usize, panel_columns: usize) -> Cuts {
    Cuts::every(if axis == Axes::of(compute).columns { panel_columns } else { 1 })
}

/// Whether both factors are `i8`.
pub fn is_int8(shape: &Shape) -> bool {
    shape.dtypes() == (DType::I8, DType::I8)
}

impl Kernel for Matmul {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        let shape = Shape::of(compute);
        machine.cycles(|set| self.cycles_on(&shape, machine, set))
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let (shape, tiles) = self.arguments(&Shape::of(compute), scope.machine);
        Call::new(compute, scope).in_groups_of(self.group()).of(quote!(matmul::<_, #tiles, _, _>), spelled(&shape))
    }

    fn layout(&self) -> Layout {
        match (self.panels, self.packing) {
            (None, _) => Layout::AsGiven,
            (Some(panels), 1) => Layout::Panels(panels),
            (Some(panels), packing) => Layout::LowBit(panels, packing),
        }
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        let widest = tflite_aot_runtime::simd::MAX_LANES;
        match self.panels {
            Some(panels) => between_panels(compute, axis, panels.columns),
            None if axis == Axes::of(compute).columns => Cuts { every: widest, shortest: widest },
            None => Cuts::ANYWHERE,
        }
    }
}
