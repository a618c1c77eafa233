//! Exchanges between blocks of space and the batch or the channels.
//!
//! Each is a split, a transpose and a merge. Around a convolution, fusion turns the copies back into a dilation.

use super::join::margins;
use crate::ops::prelude::*;

fn block_size(call: &Call) -> Result<usize> {
    let size = call.options::<options::BlockSize>()?.size;
    ensure!((1..1 << 15).contains(&size), "a block size of {size} is out of range");
    Ok(size)
}

/// Turns `[batch, rows, block rows, columns, block columns, channels]` into
/// `[batch, rows, columns, block rows, block columns, channels]`, and back.
const SWAP_MIDDLE_AXES: [usize; 6] = [0, 1, 3, 2, 4, 5];

pub fn space_to_depth(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let size = block_size(call)?;
    let [batch, height, width, channels] = x.shape()?;
    let rows = height / size;
    let columns = width / size;
    let blocks = builder.reshape(&x, &[batch, rows, size, columns, size, channels])?;
    builder.reshape(&blocks.permute(&SWAP_MIDDLE_AXES), &[batch, rows, columns, size * size * channels])
}

pub fn depth_to_space(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let size = block_size(call)?;
    let [batch, rows, columns, depth] = x.shape()?;
    let channels = depth / (size * size);
    let blocks = builder.reshape(&x, &[batch, rows, columns, size, size, channels])?;
    builder.reshape(&blocks.permute(&SWAP_MIDDLE_AXES), &[batch, rows * size, columns * size, channels])
}

fn block_shape(builder: &Builder, call: &Call, x: &View) -> Result<Vec<usize>> {
    let block = call.sizes(builder, 1)?;
    ensure!(block.len() < x.rank() && !block.contains(&0), "blocks of {block:?} do not fit shape {:?}", x.dims);
    View::row_major(x.buffer, x.dtype, &block).checked()?;
    Ok(block)
}

pub fn space_to_batch(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let block = block_shape(builder, call, &x)?;
    let mut all_margins = vec![(0, 0); x.rank()];
    all_margins[1..=block.len()].copy_from_slice(&margins(builder, call, 2, block.len())?);
    let mut blocks = builder.pad(&x, &all_margins, &call.padding_value()?)?;
    for (index, &size) in block.iter().enumerate() {
        let axis = 2 * index + 1;
        ensure!(
            blocks.dims[axis].is_multiple_of(size),
            "a padded length of {} is no multiple of {size}",
            blocks.dims[axis]
        );
        blocks = blocks.split_axis(axis, size).move_axis(axis + 1, index);
    }
    let (batch, rest) = blocks.dims.split_at(block.len() + 1);
    builder.reshape(&blocks, &[&[batch.iter().product()], rest].concat())
}

pub fn batch_to_space(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let block = block_shape(builder, call, &x)?;
    let mut dims = x.dims.clone();
    dims[0] /= block.iter().product::<usize>();
    // As `[block.., batch, space.., rest..]`. Each axis of the block then moves behind its axis of space.
    let blocks = builder.reshape(&x, &[&block[..], &dims].concat())?;
    let batch_axis = block.len();
    let pairs = (0..block.len()).flat_map(|index| [batch_axis + 1 + index, index]);
    let rest = batch_axis + 1 + block.len()..blocks.rank();
    let order = Vec::from_iter([batch_axis].into_iter().chain(pairs).chain(rest));
    dims[1..].iter_mut().zip(&block).for_each(|(dim, size)| *dim *= size);
    let mut result = builder.reshape(&blocks.permute(&order), &dims)?;
    for ((before, after), axis) in margins(builder, call, 2, block.len())?.into_iter().zip(1..) {
        ensure!(before + after <= dims[axis], "it crops more than axis {axis} of shape {dims:?} holds");
        result = result.slice(axis, before, dims[axis] - before - after);
    }
    Ok(result)
}
