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

pub fn space_to_depth(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, size) = (call.view(0)?, block_size(call)?);
    let [batch, height, width, channels] = x.shape()?;
    let blocks = builder.reshape(&x, &[batch, height / size, size, width / size, size, channels])?;
    builder.reshape(&blocks.permute(&[0, 1, 3, 2, 4, 5]), &[batch, height / size, width / size, size * size * channels])
}

pub fn depth_to_space(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, size) = (call.view(0)?, block_size(call)?);
    let [batch, height, width, channels] = x.shape()?;
    let blocks = builder.reshape(&x, &[batch, height, width, size, size, channels / (size * size)])?;
    builder
        .reshape(&blocks.permute(&[0, 1, 3, 2, 4, 5]), &[batch, height * size, width * size, channels / (size * size)])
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
    let (count, mut dims) = (block.len(), x.dims.clone());
    dims[0] /= block.iter().product::<usize>();
    let blocks = builder.reshape(&x, &[&block[..], &dims].concat())?;
    let pairs = (0..count).flat_map(|index| [count + 1 + index, index]);
    let order = Vec::from_iter([count].into_iter().chain(pairs).chain(2 * count + 1..blocks.rank()));
    dims[1..].iter_mut().zip(&block).for_each(|(dim, size)| *dim *= size);
    let whole = builder.reshape(&blocks.permute(&order), &dims)?;
    margins(builder, call, 2, count)?.into_iter().zip(1..).try_fold(whole, |part, ((before, after), axis)| {
        ensure!(before + after <= dims[axis], "it crops more than axis {axis} of shape {dims:?} holds");
        Ok(part.slice(axis, before, dims[axis] - before - after))
    })
}
