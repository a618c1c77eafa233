//! Blockwise weights in the one layout that products and lookups share.

use super::BlockWeights;
use crate::ir::{Compute, Kind, Product, Source};
use crate::ops::movement::gather::at_offsets;
use crate::ops::prelude::*;
use tflite_aot_runtime::prelude::{Blocks, Scalar, Simd};

const PANEL: usize = Blocks::PANEL;
/// rustc needs many times the size of its largest static.
const LARGEST_PIECE_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Packed {
    pub pieces: Vec<Piece>,
    /// The sum of the real weights of each row.
    pub totals: View,
}

/// Some rows of the weights, as a constant of their own.
#[derive(Clone)]
pub struct Piece {
    pub first_row: usize,
    pub rows: usize,
    bytes: View,
    layout: Blocks,
}

impl BlockWeights {
    pub(super) fn packed(&self, builder: &mut Builder) -> Result<Packed> {
        builder.once(self.clone(), |builder| {
            builder.budget.work(self.values.len() / 2, 1)?;
            let all_rows = self.values.dims[0];
            let most_rows = (LARGEST_PIECE_BYTES / self.layout.panel_bytes()).max(1) * PANEL;
            let mut pieces = Vec::new();
            let mut totals = Vec::new();
            for first_row in (0..all_rows).step_by(most_rows) {
                let rows = most_rows.min(all_rows - first_row);
                let mut bytes = vec![0; rows.div_ceil(PANEL) * self.layout.panel_bytes()];
                totals.extend((0..rows).map(|row| self.pack_row(builder, first_row + row, row, &mut bytes)));
                let bytes = builder.constant(DType::U8, &[bytes.len()], bytes)?;
                pieces.push(Piece { first_row, rows, bytes, layout: self.layout });
            }
            Ok(Packed { pieces, totals: builder.floats(totals)? })
        })
    }

    /// Makes `row` the column `column` of `packed`, and gives its total. Builds often run these loops unoptimised.
    fn pack_row(&self, builder: &Builder, row: usize, column: usize, packed: &mut [u8]) -> f32 {
        const ONES: u32 = 0x0101_0101;
        let layout = self.layout;
        let (groups, _) = stored(builder, &self.values.index(0, row)).as_chunks::<4>();
        let (scales, _) = stored(builder, &self.scales.index(0, row)).as_chunks::<2>();
        let (bits, words) = (layout.bits(), layout.words());
        let (mask, zeros) = (ONES * ((1 << bits) - 1), ONES * layout.zero() as u32);
        let mut total = 0.0;
        let mut group = 0;
        for block in 0..layout.count {
            let mut byte_sums = 0;
            let mut at = layout.word_at(column, block * words);
            let end = group + words * layout.packing;
            while group < end {
                let mut word = 0;
                let mut shift = 0;
                while shift < 8 {
                    let terms = u32::from_le_bytes(groups[group]) & mask ^ zeros;
                    word |= terms << shift;
                    byte_sums += terms;
                    shift += bits;
                    group += 1;
                }
                packed[at..at + 4].copy_from_slice(&word.to_le_bytes());
                at += 4 * PANEL;
            }
            let scale = scales[block * scales.len() / layout.count];
            packed[layout.scale_at(column, block)..][..2].copy_from_slice(&scale);
            let sum = byte_sums.to_le_bytes().iter().map(|&sum| i32::from(sum)).sum::<i32>();
            let scale = Scalar.decode_f16(u16::from_le_bytes(scale).into());
            total += f64::from(sum - layout.zero() * Blocks::TERMS as i32) * f64::from(scale);
        }
        total as f32
    }
}

/// The bytes of a row-major constant.
fn stored<'a>(builder: &'a Builder, view: &View) -> &'a [u8] {
    let size = view.dtype.size();
    builder.data(view).map_or(&[], |data| &data[view.offset as usize * size..][..view.len() * size])
}

impl Piece {
    /// Writes the products of `[.., depth]` with each row to `sums`.
    pub fn multiply(&self, builder: &mut Builder, activations: &View, sums: &View) {
        let column_axis = activations.rank() - 1;
        let activations = activations.insert_axis(column_axis, self.rows);
        // Each column stands for its share of a panel, so that the view follows when the product is cut between panels.
        let share = self.layout.panel_bytes() / PANEL;
        let positions = activations.dims[..column_axis].iter().map(|&len| (len, 0));
        let weights = self.bytes.with_axes(positions.chain([(self.rows, share as isize), (share, 1)]));
        let weight_overread = self.bytes.len() - self.rows * share;
        let product =
            Product { blocks: Some(self.layout), weight_overread, ..Product::new(activations, weights, sums.rank()) };
        builder.push(Kind::Compute(Compute::of_source(Source::Product(Box::new(product)), sums.clone())));
    }

    /// `[indices, depth]`: the real weights of the rows at `indices`, or of the nearest that the piece has.
    pub fn look_up(&self, builder: &mut Builder, indices: &View) -> Result<View> {
        const GROUP_AXIS: usize = 3;
        let layout = self.layout;
        let count = indices.dims[0];
        let row = (builder.read(&indices.along(0, 5)) - self.first_row as i64).clamp(0, self.rows as i64 - 1);
        let panel = (&row >> PANEL.ilog2() as i32) * layout.panel_bytes() as i64;
        let column = row & (PANEL as i32 - 1);
        // Both are `[indices, blocks, words, groups, terms]`.
        let halves = View { dtype: DType::F16, offset: layout.scale_at(0, 0) as isize / 2, ..self.bytes.clone() };
        let halves = halves.with_axes([(count, 0), (layout.count, PANEL as isize), (1, 0), (1, 0), (1, 0)]);
        let scales = at_offsets(builder, &halves, &[(&panel >> 1) + &column])?;
        let word_bytes = layout.word_at(0, 1) as isize;
        let blocks = (layout.count, word_bytes * layout.words() as isize);
        let words = self.bytes.with_axes([(count, 0), blocks, (layout.words(), word_bytes), (1, 0), (4, 1)]);
        let words = at_offsets(builder, &words, &[panel + column * 4])?;
        let shifts = builder.iota(layout.packing, GROUP_AXIS, words.rank())? * layout.bits() as i64;
        let values = ((builder.read(&words) >> shifts) & ((1 << layout.bits()) - 1)) - layout.zero();
        let real = builder.map(DType::F32, &(values.to(Lane::F32) * builder.read(&scales)))?;
        builder.reshape(&real, &[count, layout.count * Blocks::TERMS])
    }
}
