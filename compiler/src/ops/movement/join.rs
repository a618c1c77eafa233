//! Tensors put together from pieces.

use super::scatter::overwritten;
use crate::ops::control::list;
use crate::ops::prelude::*;

/// The inputs at the output's scale.
fn pieces(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let rescaled = |(index, view): (usize, View)| {
        let (Ok(input), Ok(output)) = (call.input(index).and_then(|x| x.affine()), call.output_affine()) else {
            return Ok(view);
        };
        // The reference rescales uint8 alone, and copies other types as they are.
        if input == output || input.dtype != DType::U8 {
            return Ok(view);
        }
        let scale = input.scale * (1.0 / output.scale);
        let steps = (builder.read(&view).to(Lane::F32) * scale).unfused() + -input.zero as f32 * scale;
        builder.map(DType::U8, &(steps.then(Op::RoundToInt) + output.zero).saturate(DType::U8))
    };
    call.views()?.into_iter().enumerate().map(rescaled).collect()
}

pub fn concatenation(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::Concatenation { axis, activation } = call.options()?;
    ensure!(activation == Activation::None, "a fused activation is not supported");
    if let (0, [Some(before), Some(Item::Tensor(rows)), Some(after)]) = (axis, &call.items[..])
        && let Some(list) = list::rejoin(builder, before, rows, after)?
    {
        return Ok(list);
    }
    let axis = axis_of(axis, call.view(0)?.rank())?;
    let pieces = pieces(builder, call)?;
    builder.concatenate(&pieces, axis)
}

pub fn pack(builder: &mut Builder, call: &Call) -> Result<View> {
    let rank = call.view(0)?.rank();
    let axis = axis_of(call.options::<options::PackOrUnpack>()?.axis, rank + 1)?;
    let pieces = pieces(builder, call)?;
    ensure!(pieces.iter().all(|piece| piece.rank() == rank), "its inputs differ in rank");
    builder.concatenate(&Vec::from_iter(pieces.iter().map(|piece| piece.insert_axis(axis, 1))), axis)
}

/// The elements before and after each of `rank` axes.
pub fn margins(builder: &Builder, call: &Call, input: usize, rank: usize) -> Result<Vec<(usize, usize)>> {
    let sizes = call.sizes(builder, input)?;
    ensure!(sizes.len() == 2 * rank, "it has {} margins for {rank} axes", sizes.len());
    Ok(sizes.chunks(2).map(|pair| (pair[0], pair[1])).collect())
}

pub fn pad(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let value = if call.has(2) { builder.read(&call.scalar(2)?) } else { call.padding_value()? };
    builder.pad(&x, &margins(builder, call, 1, x.rank())?, &value)
}

pub fn mirror_pad(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut x = call.view(0)?;
    // A reflection leaves out the element at the edge.
    let skip = usize::from(!call.options::<options::MirrorPad>()?.symmetric);
    for (axis, (before, after)) in margins(builder, call, 1, x.rank())?.into_iter().enumerate() {
        if (before, after) == (0, 0) {
            continue;
        }
        ensure!(before.max(after) + skip <= x.dims[axis], "a margin is longer than axis {axis} of shape {:?}", x.dims);
        let mirrored = [x.slice(axis, skip, before).reverse(axis), x.clone(), x.reverse(axis).slice(axis, skip, after)];
        x = builder.concatenate(&mirrored, axis)?;
    }
    Ok(x)
}

pub fn dilate(builder: &mut Builder, call: &Call) -> Result<View> {
    dilated(builder, &call.view(0)?, &call.sizes(builder, 1)?, &builder.read(&call.scalar(2)?))
}

/// `x` with its neighbours `factors` apart, and `value` between them.
pub fn dilated(builder: &mut Builder, x: &View, factors: &[usize], value: &Expr) -> Result<View> {
    ensure!(factors.len() == x.rank() && !factors.contains(&0), "it needs one positive factor for each axis");
    if factors.iter().all(|&factor| factor == 1) {
        return Ok(x.clone());
    }
    let dims =
        Vec::from_iter(x.dims.iter().zip(factors).map(|(len, factor)| (len * factor + 1).saturating_sub(*factor)));
    overwritten(builder, x.dtype, &dims, value, |builder, whole| {
        let places = (0..x.rank())
            .fold(whole.clone(), |places, axis| places.stride(axis, 0, x.dims[axis], factors[axis] as isize));
        Ok((places.into(), builder.read(x)))
    })
}
