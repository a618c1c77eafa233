//! 8-bit matrix products on Cortex-M's DSP extension, whose innermost loop is assembly.

use super::common::call::Call;
use super::common::cost;
use super::common::install::Needs;
use super::common::layout::{Layout, Panels};
use super::common::shape::Shape;
use super::matmul::{between_panels, is_int8};
use super::{Cuts, Job, Kernel, Offer, cheapest};
use crate::emit::{Scope, int, spelled};
use crate::error::Result;
use crate::ir::{Builder, Compute, Number, View};
use crate::machine::{Extension, Machine};
use proc_macro2::TokenStream;
use quote::quote;
use std::rc::Rc;

const GROUP: usize = 4;
/// The columns that the assembly has a loop for. Only the narrowest can have several rows.
const WIDTHS: [usize; 3] = [2, 4, 6];
const MOST_ROWS: usize = 3;
/// What the instructions can encode: the distance of a load, and the count of a loop.
const LOAD_REACH: usize = 4096;
const MOST_GROUPS: usize = 1 << 14;

/// In each pass: to load and split a row's four bytes, and the same for two columns.
const ROW_INSTRUCTIONS: usize = 3;
const COLUMN_PAIR_INSTRUCTIONS: usize = 3;
const PRODUCT_INSTRUCTIONS: usize = 2;
/// To store a tile and move on, to separate each sum, and to load a column's constants for a block.
const TILE_INSTRUCTIONS: usize = 8;
const SUM_INSTRUCTIONS: f32 = 1.0;
const COLUMN_INSTRUCTIONS: usize = 8;
/// They lie on the stack.
const MOST_BLOCK_SUMS: usize = 48;
/// The rows whose formula is written out.
const MOST_STEP: usize = 6;

#[derive(Clone, Copy, Debug)]
struct Dsp {
    columns: usize,
    is_paired: bool,
}

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let applies = machine.extension >= Extension::Dsp && is_int8(&shape);
    let Some(window) = shape.window().filter(|window| applies && window.run < GROUP * MOST_GROUPS) else {
        return Vec::new();
    };
    let offer = |columns: usize| {
        Offer::new(job, Dsp { columns, is_paired: true }, move |builder, compute, kernel| {
            let shape = Shape::of(&compute);
            let mut needs = Needs::dense(builder, &shape, window, kernel.panels())?;
            let passes = window.tap_count() * window.run.div_ceil(GROUP);
            // Separating the sums takes as long as one pass for each row saves.
            let pairs = match &needs.packed {
                Some((panels, _)) if passes > MOST_ROWS => column_pairs(builder, panels, passes, columns)?,
                _ => None,
            };
            let kernel = Dsp { columns, is_paired: pairs.is_some() };
            needs.packed = pairs.map(|pairs| (pairs, columns)).or(needs.packed);
            needs.install(builder, compute, Rc::new(kernel), &machine)
        })
    };
    WIDTHS.map(offer).into()
}

impl Dsp {
    fn panels(self) -> Panels {
        Panels::new(self.columns, GROUP)
    }

    fn rows(self, shape: &Shape) -> usize {
        let most = if self.columns == WIDTHS[0] { MOST_ROWS.min(shape.rows.len) } else { 1 };
        let reachable = (1..=most).filter(|rows| (rows - 1) * shape.rows.stride < LOAD_REACH);
        cheapest(reachable, |&rows| self.instructions(shape, rows)).unwrap_or(1)
    }

    /// The rows whose sums are finished together.
    fn block(self, shape: &Shape) -> usize {
        let rows = self.rows(shape);
        let tiles = shape.rows.len.div_ceil(rows);
        let blocks = tiles.div_ceil(MOST_BLOCK_SUMS / (rows * self.columns));
        (rows * tiles.div_ceil(blocks)).min(shape.rows.len)
    }

    fn instructions(self, shape: &Shape, rows: usize) -> f32 {
        let passes = shape.window().map_or(0, |window| window.tap_count() * window.run.div_ceil(GROUP));
        // One instruction loads the weights of two pairs.
        let loading = COLUMN_PAIR_INSTRUCTIONS * self.columns / 2 - usize::from(self.columns > 2);
        let pass = PRODUCT_INSTRUCTIONS * rows * self.columns + ROW_INSTRUCTIONS * rows + loading;
        let finishing = (rows * self.columns) as f32 * (SUM_INSTRUCTIONS + cost::of_finishing(shape.compute, 1));
        let tile = (passes * pass + TILE_INSTRUCTIONS) as f32 + finishing;
        let tiles = shape.rows.len.div_ceil(rows) * shape.columns.div_ceil(self.columns);
        let constants = shape.rows.len.div_ceil(MOST_BLOCK_SUMS / self.columns) * shape.columns * COLUMN_INSTRUCTIONS;
        (shape.batches * shape.lines.len) as f32 * (tiles as f32 * tile + constants as f32)
    }
}

impl Kernel for Dsp {
    fn cycles(&self, compute: &Compute, _: &Machine) -> f32 {
        let shape = Shape::of(compute);
        self.instructions(&shape, self.rows(&shape))
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let shape = Shape::of(compute);
        let window = shape.window().expect("it was offered for such a window");
        let tile = [self.rows(&shape), self.columns, shape.rows.stride].into_iter();
        let taps = window.taps.into_iter().flat_map(|taps| [taps.len, taps.stride]);
        let sizes = tile.chain(taps).chain([window.run.div_ceil(GROUP)]).map(int);
        let is_paired = self.is_paired;
        let function = match shape.rows.len {
            1 => quote!(by_columns),
            _ => {
                let block = self.block(&shape);
                let last_block = (shape.rows.len - (shape.rows.len - 1) / block * block).max(self.rows(&shape));
                let divides = |step: &usize| block.is_multiple_of(*step) && last_block.is_multiple_of(*step);
                let [block, step] = [block, (1..=MOST_STEP).rfind(divides).unwrap_or(1)].map(int);
                quote!(by_rows::<#block, #step>)
            }
        };
        let function = quote!(DspTile::<#is_paired, #(#sizes),*>::#function);
        Call::new(compute, scope).of(function, spelled(&(shape.lines, shape.rows.len, shape.columns)))
    }

    fn layout(&self) -> Layout {
        if self.is_paired { Layout::ColumnPairs(self.panels()) } else { Layout::Panels(self.panels()) }
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        between_panels(compute, axis, self.columns)
    }
}

/// Constant `panels` as a paired `DspTile` reads them, if no input can overflow that form.
fn column_pairs(builder: &mut Builder, panels: &View, passes: usize, columns: usize) -> Result<Option<View>> {
    builder.once(("pairs", panels.clone()), |builder| {
        let Some(weights) = builder.values(panels) else { return Ok(None) };
        let weights = Vec::from_iter(weights.into_iter().map(Number::int));
        let Some(pairs) = paired(&weights, passes, columns / 2) else { return Ok(None) };
        builder.constant(panels.dtype, &panels.dims, bytemuck::cast_slice(&pairs).to_vec()).map(Some)
    })
}

/// The order of a group's terms, in which each pair of them is one operand.
pub const PAIRED_ORDER: [usize; GROUP] = [0, 2, 1, 3];

/// For weights `[panels, passes, pairs, 2, 4]`.
fn paired(weights: &[i64], passes: usize, pairs: usize) -> Option<Vec<i16>> {
    /// The second column's sum lies above eight bits of the first's.
    const LARGEST_SUM: i64 = 1 << 23;
    let mut result = Vec::with_capacity(weights.len() / 2);
    for panel in weights.as_chunks::<{ 2 * GROUP }>().0.chunks(passes * pairs) {
        let mut largest_sums = vec![0; pairs];
        for (index, groups) in panel.iter().enumerate() {
            let (first, second) = groups.split_at(GROUP);
            for term in PAIRED_ORDER {
                result.push(i16::try_from(first[term] + 256 * second[term]).ok()?);
                largest_sums[index % pairs] += 128 * second[term].abs();
            }
        }
        if largest_sums.iter().any(|&sum| sum >= LARGEST_SUM) {
            return None;
        }
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::paired;

    #[test]
    fn the_low_byte_of_a_pair_is_the_first_column() {
        let pairs = paired(&[-1, 2, -128, 127, 5, -127, 0, 127], 1, 1).unwrap();
        assert_eq!(pairs, [5 * 256 - 1, -128, -127 * 256 + 2, 127 * 257]);
        assert_eq!(Vec::from_iter(pairs.iter().map(|&pair| pair as i8)), [-1, -128, 2, 127]);
    }

    #[test]
    fn weights_that_could_overflow_stay_apart() {
        assert_eq!(paired(&[-1, 0, 0, 0, -128, 0, 0, 0], 1, 1), None);
        // 128 quads of -128 times inputs of -128 are 2^23.
        let quads = |passes| [0, 0, 0, 0, -128, -128, -128, -128].repeat(passes);
        assert!(paired(&quads(127), 127, 1).is_some());
        assert_eq!(paired(&quads(128), 128, 1), None);
    }
}
