//! Int4 weights with a scale for each block of a row, as language models have them.

use super::dense::{factors, multiply};
use super::dynamic_range::Rounded;
use super::sums::Sums;
use crate::ir::Product;
use crate::ops::movement::gather::take;
use crate::ops::prelude::*;
use crate::tflite::TensorType;
use tflite_aot_runtime::prelude::{Blockwise, Scalar, Simd};

const BLOCK: usize = Blockwise::BLOCK;

pub struct BlockWeights {
    /// `[rows, depth]` of `i8`.
    pub values: View,
    /// `[rows, blocks]` of `f16`.
    scales: View,
}

impl BlockWeights {
    /// `None` unless that input is blockwise.
    pub fn of(builder: &mut Builder, call: &Call, input: usize) -> Result<Option<Self>> {
        let declared = call.declared(input)?;
        let Some(blocks) = declared.blocks()? else { return Ok(None) };
        let values = call.view(input)?;
        let [rows, depth] = values.shape()?;
        let is_plain = builder.is_constant(&values) && values.is_row_major() && values.len() > 0;
        ensure!(declared.kind == TensorType::Int4 && is_plain, "blockwise weights must be constant int4");
        ensure!(
            blocks.size > 0 && blocks.size.is_multiple_of(BLOCK) && depth.is_multiple_of(blocks.size),
            "blocks of {} weights are not supported: their size must be a multiple of {BLOCK} that divides {depth}",
            blocks.size
        );
        let dims = [rows, depth / blocks.size];
        let scales = call.subgraph.tensors.get(blocks.scales).filter(|scales| {
            scales.kind == TensorType::Plain(DType::F16)
                && scales.shape.iter().try_fold(1_usize, |len, &dim| len.checked_mul(dim)) == Some(dims[0] * dims[1])
        });
        let scales = scales.ok_or_else(|| error!("blockwise weights need a float16 scale for each block"))?;
        let scales = builder.once(("block scales", scales.data.as_ptr(), dims), |builder| {
            let data = scales.elements(&builder.budget)?;
            builder.constant(DType::F16, &dims, data)
        })?;
        ensure!(builder.is_finite(&scales), "blockwise weights have an invalid scale");
        Ok(Some(Self { values, scales }))
    }

    fn block_size(&self) -> usize {
        self.values.dims[1] / self.scales.dims[1]
    }

    /// The sums of `[.., depth]` with each row of the weights.
    pub fn project(&self, builder: &mut Builder, input: &View, rounds_activations: bool) -> Result<Sums> {
        ensure!(input.dtype == DType::F32, "blockwise weights need float32 activations");
        if !rounds_activations {
            let values = builder.read(&self.values.split_axis(1, self.block_size())).to(Lane::F32);
            let real = builder.map(DType::F32, &(values * builder.read(&self.scales.insert_axis(2, 1))))?;
            let real = builder.reshape(&real, &self.values.dims)?;
            let sums = multiply(builder, input, &real)?;
            return Ok(Sums { value: builder.read(&sums), channels: Vec::new() });
        }
        let depth_axis = input.rank() - 1;
        let rounded = Rounded::of(builder, input, &[depth_axis])?;
        let rows = builder.row_major(&rounded.values)?;
        let (activations, weights) = factors(builder, &rows, &self.values)?;
        let rank = weights.rank() - 1;
        let scales = self.scales.spread(&[&weights.dims[..rank], &self.scales.dims[1..]].concat());
        let sums = builder
            .sums_of(Product { block_scales: Some(scales), ..Product::new(activations, weights, rank) }, rank)?;
        let totals =
            builder.once(("block totals", self.values.clone(), self.scales.clone()), |builder| self.totals(builder))?;
        let centred = builder.read(&sums) - rounded.zero.to(Lane::F32) * builder.read(&totals);
        Ok(Sums { value: centred * rounded.scale, channels: Vec::new() })
    }

    /// The sum of the real weights of each row.
    fn totals(&self, builder: &mut Builder) -> Result<View> {
        builder.budget.work(self.values.len() / 2, 1)?;
        let halves = stored(builder, &self.scales).as_chunks::<2>().0.iter();
        let scales = halves.map(|half| Scalar.decode_f16(u16::from_le_bytes(*half).into()));
        let blocks = stored(builder, &self.values).chunks(self.block_size()).zip(scales);
        let block_totals = Vec::from_iter(blocks.map(|(block, scale)| {
            f64::from(block.iter().map(|&weight| i32::from(weight as i8)).sum::<i32>()) * f64::from(scale)
        }));
        builder.floats(block_totals.chunks(self.scales.dims[1]).map(|row| row.iter().sum::<f64>() as f32))
    }

    /// The real weights of the rows at `indices`.
    pub fn look_up(&self, builder: &mut Builder, indices: &View) -> Result<View> {
        const HALF_AXIS: usize = 2;
        let [rows, blocks] = self.scales.shape()?;
        let half_block = self.block_size() / 2;
        // A byte holds a weight from each half of a block, so that vectors unpack neighbours.
        let table = builder.once(("block table", self.values.clone(), half_block), |builder| {
            builder.budget.work(self.values.len() / 2, 1)?;
            let pairs = stored(builder, &self.values)
                .chunks(2 * half_block)
                .flat_map(|block| block.iter().zip(&block[half_block..]));
            let bytes = pairs.map(|(low, high)| low & 0xf | high << 4).collect();
            builder.constant(DType::U8, &[rows, blocks, 1, half_block], bytes)
        })?;
        let bytes = take(builder, &table, 0, indices, 0)?;
        let scales = take(builder, &self.scales, 0, indices, 0)?.splice(HALF_AXIS, 0, &[(1, 0); 2]);
        let to_top = builder.ints(DType::I32, [28, 24])?.along(HALF_AXIS, bytes.rank());
        let values = (builder.read(&bytes) << builder.read(&to_top)) >> 28;
        let real = builder.map(DType::F32, &(values.to(Lane::F32) * builder.read(&scales)))?;
        builder.reshape(&real, &[indices.dims[0], self.values.dims[1]])
    }
}

/// The bytes of a row-major constant.
fn stored<'a>(builder: &'a Builder, view: &View) -> &'a [u8] {
    let size = view.dtype.size();
    builder.data(view).map_or(&[], |data| &data[view.offset as usize * size..][..view.len() * size])
}
