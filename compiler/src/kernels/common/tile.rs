//! The search for a matrix product's register tile, on one instruction set.

use crate::ir::DType;
use crate::kernels::cheapest;
use crate::machine::{InstructionSet, Instructions, Machine};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// What the runtime's tiles can be.
const MOST_ROWS: usize = 16;
/// Each row of a tile that runs across lines keeps its place in a register.
const MOST_PLACED_ROWS: usize = 8;
pub const MOST_VECTORS: usize = 8;
const CHAINS: [usize; 3] = [1, 2, 4];
/// Beyond this many sums, more chains hide no latency.
const MOST_CHAINED_SUMS: usize = 12;

/// To count and branch at the end of a pass, and to move its two pointers.
const LOOP_INSTRUCTIONS: f32 = 3.0;
/// To find a tile's operands and check their bounds.
const TILE_INSTRUCTIONS: f32 = 24.0;
/// To clear a sum, and to pass it to the formula through memory.
const SUM_INSTRUCTIONS: f32 = 3.0;
/// To find the line of a row, in a tile that runs across lines.
const PLACING_INSTRUCTIONS: f32 = 10.0;
/// A load that the ports have room for is still not quite free.
const LOAD_CYCLES: f32 = 1.0 / 16.0;
/// A tile with only just enough sums to hide the latency of products never makes up for a late load.
const LATENCY_MARGIN: f32 = 1.5;
/// Weights arrive this many times slower unless a tile reads them as one whole panel.
pub const SCATTERED_SLOWDOWN: f32 = 1.3;

/// `rows` by `vectors` sums, each split over `chains` registers to hide latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub rows: usize,
    pub vectors: usize,
    pub chains: usize,
}

/// The runtime's type that gives each of the machine's instruction sets its tile.
pub fn tile_type(machine: &Machine, tile: impl Fn(&InstructionSet) -> Tile) -> TokenStream {
    let own_type = |set: &InstructionSet| {
        let Tile { rows, vectors, chains } = tile(set);
        let sizes = [rows, vectors, chains].map(Literal::usize_unsuffixed);
        (Literal::usize_unsuffixed(set.lanes), quote!(Tile<#(#sizes),*>))
    };
    let mut types = machine.sets.iter().rev().map(own_type);
    let narrowest = types.next().map(|(_, own)| own).unwrap_or_default();
    types.fold(narrowest, |others, (lanes, own)| quote!(ForLanes<#lanes, #own, #others>))
}

/// What multiplies a vector of activations by one of weights, with `group` terms in each lane.
pub fn product_instructions(set: &InstructionSet, group: usize) -> Instructions {
    match group {
        4 => set.quad_product,
        2 => set.pair_product,
        _ => set.float_product,
    }
}

/// A matrix product, as far as its cost goes.
#[derive(Clone, Copy)]
pub struct Problem {
    pub rows: usize,
    /// The lines of so many rows each, which a tile can run across.
    pub joined_lines: usize,
    pub columns: usize,
    /// The columns of a panel, and whether the weights are all one, so that a tile can start anywhere.
    pub panel_columns: usize,
    pub is_one_panel: bool,
    /// The multiply-accumulates of each sum, and how many of them run in the innermost loop.
    pub passes: usize,
    pub innermost_passes: usize,
    pub activations: DType,
    pub weights: DType,
    pub group: usize,
    /// The instructions from a vector of sums to its stores.
    pub finishing: f32,
}

impl Problem {
    /// With `chains` given, the result's bits do not depend on the tile.
    pub fn best_tile(&self, machine: &Machine, set: &InstructionSet, chains: Option<usize>) -> Tile {
        let mut tiles = Vec::new();
        for vectors in (1..=MOST_VECTORS).filter(|&vectors| self.suits_panels(vectors, set)) {
            for chains in CHAINS.into_iter().filter(|&count| chains.is_none_or(|chains| chains == count)) {
                let all = (1..=self.all_rows().min(MOST_ROWS))
                    .filter(|&rows| rows <= MOST_PLACED_ROWS || !self.crosses_lines(rows))
                    .map(|rows| Tile { rows, vectors, chains });
                tiles.extend(all.take_while(|&tile| self.fits_registers(tile, set)));
            }
        }
        let smallest = Tile { rows: 1, vectors: 1, chains: chains.unwrap_or(1) };
        cheapest(tiles, |&tile| self.cycles(machine, set, tile)).unwrap_or(smallest)
    }

    fn all_rows(&self) -> usize {
        self.rows * self.joined_lines
    }

    fn crosses_lines(&self, tile_rows: usize) -> bool {
        self.joined_lines > 1 && !self.rows.is_multiple_of(tile_rows)
    }

    fn suits_panels(&self, vectors: usize, set: &InstructionSet) -> bool {
        let width = vectors * set.lanes;
        let spans_panels = set.lanes > 1 && width.is_multiple_of(self.panel_columns);
        let is_aligned = spans_panels || self.panel_columns.is_multiple_of(width);
        width <= self.columns.next_multiple_of(self.panel_columns) && (is_aligned || self.is_one_panel)
    }

    fn fits_registers(&self, Tile { rows, vectors, chains }: Tile, set: &InstructionSet) -> bool {
        let sums = rows * vectors * chains;
        // With one row, weights are used as soon as they are loaded.
        let operands = 1 + if rows == 1 { vectors.min(2) } else { vectors };
        let registers = sums + operands * product_instructions(set, self.group).registers;
        let chains_help = sums <= MOST_CHAINED_SUMS && self.innermost_passes >= 2 * chains && set.product_latency > 1.0;
        registers <= set.tile_registers && (chains == 1 || chains_help)
    }

    pub fn cycles(&self, machine: &Machine, set: &InstructionSet, tile: Tile) -> f32 {
        let tiles = self.all_rows().div_ceil(tile.rows) * self.columns.div_ceil(tile.vectors * set.lanes);
        let sums = (tile.rows * tile.vectors) as f32;
        let placing = if self.crosses_lines(tile.rows) { tile.rows as f32 * PLACING_INSTRUCTIONS } else { 0.0 };
        let around =
            TILE_INSTRUCTIONS + placing + sums * (SUM_INSTRUCTIONS + self.finishing + (tile.chains - 1) as f32);
        tiles as f32 * (self.passes as f32 * self.pass_cycles(machine, set, tile) + around / set.operations_per_cycle)
    }

    /// One multiply-accumulate for each sum takes as long as the busiest part of the core needs.
    fn pass_cycles(&self, machine: &Machine, set: &InstructionSet, tile: Tile) -> f32 {
        let product = product_instructions(set, self.group);
        let sums = (tile.rows * tile.vectors) as f32;
        let loads = (tile.rows + tile.vectors) as f32;
        let lane_bytes = self.group * self.weights.size();
        // A scalar load widens for free, but a float still has to be converted.
        let is_converted = set.lanes > 1 || self.activations.is_float();
        let widening = if lane_bytes < size_of::<i32>() && is_converted { tile.vectors as f32 } else { 0.0 };
        let operations = sums * (product.multiplies + product.others) + loads * product.unpacking + widening;
        let streaming = machine.caches.map_or(0.0, |caches| {
            let width = tile.vectors * set.lanes;
            let weight_bytes = self.passes * self.columns * lane_bytes;
            // What a single row reads is not read again before other layers have pushed it out of the first level.
            let working_bytes =
                if self.all_rows() == 1 { caches.second_bytes } else { weight_bytes.min(caches.second_bytes) };
            let is_scattered = self.all_rows() == 1 && width != self.panel_columns;
            caches.cycles(width * lane_bytes, working_bytes) * if is_scattered { SCATTERED_SLOWDOWN } else { 1.0 }
        });
        let margin = if self.all_rows() > 1 { LATENCY_MARGIN } else { 1.0 };
        let limits = [
            sums * product.multiplies / set.multiplies_per_cycle,
            operations / set.operations_per_cycle,
            loads / set.loads_per_cycle,
            (operations + loads + LOOP_INSTRUCTIONS / tile.chains as f32) / set.instructions_per_cycle,
            set.product_latency * margin / tile.chains as f32,
            streaming,
        ];
        limits.into_iter().fold(0.0, f32::max) + loads * LOAD_CYCLES
    }
}
