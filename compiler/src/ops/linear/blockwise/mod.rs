//! Int4 and int2 weights with a scale for each block of a row, as language models have them.

mod packed;

use super::dense::multiply;
use super::dynamic_range::Rounded;
use super::sums::Sums;
use crate::ops::prelude::*;
use packed::Piece;
use tflite_aot_runtime::kernels::Blocks;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BlockWeights {
    /// `[rows, depth]` of `i8`.
    pub values: View,
    /// `[rows, blocks]` of `f16`.
    scales: View,
    /// How they lie once they are packed. The model's blocks may be longer than those.
    layout: Blocks,
}

impl BlockWeights {
    /// `None` unless that input is blockwise.
    pub fn of(builder: &mut Builder, call: &Call, input: usize) -> Result<Option<Self>> {
        const TERMS: usize = Blocks::TERMS;
        let declared = call.declared(input)?;
        let Some(blocks) = declared.blocks()? else { return Ok(None) };
        let values = call.view(input)?;
        let [rows, depth] = values.shape()?;
        let is_plain = builder.is_constant(&values) && values.is_row_major() && values.len() > 0;
        let bits = declared.kind.packed_bits().filter(|_| is_plain && values.dtype == DType::I8);
        let bits = bits.ok_or_else(|| error!("blockwise weights must be constant int4 or int2"))?;
        ensure!(
            blocks.size > 0 && blocks.size.is_multiple_of(TERMS) && depth.is_multiple_of(blocks.size),
            "blocks of {} weights are not supported: their size must be a multiple of {TERMS} that divides {depth}",
            blocks.size
        );
        let dims = [rows, depth / blocks.size];
        let scales = call.subgraph.tensors.get(blocks.scales).filter(|scales| {
            scales.kind == crate::tflite::TensorType::Plain(DType::F16)
                && scales.shape.iter().try_fold(1_usize, |len, &dim| len.checked_mul(dim)) == Some(dims[0] * dims[1])
        });
        let scales = scales.ok_or_else(|| error!("blockwise weights need a float16 scale for each block"))?;
        let scales = builder.once(("block scales", scales.data.as_ptr(), dims), |builder| {
            let data = scales.elements(&builder.budget)?;
            builder.constant(DType::F16, &dims, data)
        })?;
        ensure!(builder.is_finite(&scales), "blockwise weights have an invalid scale");
        Ok(Some(Self { values, scales, layout: Blocks { count: depth / TERMS, packing: 8 / bits as usize } }))
    }

    fn block_size(&self) -> usize {
        self.values.dims[1] / self.scales.dims[1]
    }

    /// The sums of `[.., depth]` with each row of the weights.
    pub fn project(&self, builder: &mut Builder, input: &View, rounds_activations: bool) -> Result<Sums> {
        ensure!(input.dtype == DType::F32, "blockwise weights need float32 activations");
        if !rounds_activations || input.len() == 0 {
            let values = builder.read(&self.values.split_axis(1, self.block_size())).to(Lane::F32);
            let real = builder.map(DType::F32, &(values * builder.read(&self.scales.insert_axis(2, 1))))?;
            let real = builder.reshape(&real, &self.values.dims)?;
            let sums = multiply(builder, input, &real)?;
            return Ok(Sums { value: builder.read(&sums), channels: Vec::new() });
        }
        let depth_axis = input.rank() - 1;
        let rounded = Rounded::of(builder, input, &[depth_axis], DType::I8)?;
        let rows = builder.row_major(&rounded.values)?;
        let sums = builder.buffer(DType::F32, &[&input.dims[..depth_axis], &self.values.dims[..1]].concat())?;
        let packed = self.packed(builder)?;
        for piece in &packed.pieces {
            piece.multiply(builder, &rows, &sums.slice(depth_axis, piece.first_row, piece.rows));
        }
        let centred = builder.read(&sums) - rounded.zero.to(Lane::F32) * builder.read(&packed.totals);
        Ok(Sums { value: centred * rounded.scale, channels: Vec::new() })
    }

    /// The real weights of the rows at `indices`.
    pub fn look_up(&self, builder: &mut Builder, indices: &View) -> Result<View> {
        let index = crate::ops::movement::gather::checked(builder, &builder.read(indices), self.values.dims[0])?;
        let index = builder.map(DType::I32, &index)?;
        let mut result: Option<View> = None;
        // Each piece overrules the earlier ones for the indices from its start on.
        for piece @ Piece { first_row, .. } in &self.packed(builder)?.pieces {
            let rows = piece.look_up(builder, &index)?;
            let is_earlier = builder.read(&index.along(0, 2)).less(*first_row as i64);
            result = Some(match result {
                Some(earlier) => {
                    builder.map(DType::F32, &is_earlier.select(&builder.read(&earlier), builder.read(&rows)))?
                }
                None => rows,
            });
        }
        result.ok_or_else(|| error!("its table is empty"))
    }
}
