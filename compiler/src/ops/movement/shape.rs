//! Changes of shape, and arithmetic on shapes.

use crate::ir::{Number, broadcast_dims};
use crate::limits;
use crate::ops::prelude::*;

pub fn shape(builder: &mut Builder, call: &Call) -> Result<View> {
    builder.ints(call.output_dtype()?, call.view(0)?.dims.iter().map(|&dim| dim as i64))
}

pub fn rank(builder: &mut Builder, call: &Call) -> Result<View> {
    builder.map(DType::I32, &Expr::int(call.view(0)?.rank() as i32))
}

pub fn reshape(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let has_operand = call.view(1).is_ok_and(|shape| shape.rank() == 1 && !shape.dtype.is_float());
    let mut wanted = if has_operand { call.ints(builder, 1)? } else { call.options::<options::Reshape>()?.new_shape };
    // Early converters wrote a scalar's shape as [0].
    if !has_operand && wanted == [0] {
        wanted.clear();
    }
    ensure!(wanted.len() <= limits::RANK, "its result has more than {} axes", limits::RANK);
    if let Some(open) = wanted.iter().position(|&dim| dim == -1) {
        let others = wanted.iter().filter(|&&dim| dim > 0).fold(1_i64, |len, &dim| len.saturating_mul(dim));
        let len = if wanted.contains(&0) { x.dims.iter().map(|&dim| dim.max(1)).product() } else { x.len() };
        wanted[open] = len as i64 / others;
    }
    builder.reshape(&x, &lengths(&wanted)?)
}

pub fn expand_dims(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    Ok(x.insert_axis(axis_of(call.int(builder, 1)?, x.rank() + 1)?, 1))
}

/// The distinct axes of a list, in ascending order.
pub fn axes_of(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes = axes.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Vec<_>>>()?;
    Ok((0..rank).filter(|axis| axes.contains(axis)).collect())
}

pub fn squeeze(_: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let axes = axes_of(&call.options::<options::Squeeze>()?.axes, x.rank())?;
    ensure!(
        axes.iter().all(|&axis| x.dims[axis] == 1),
        "axes {axes:?} of shape {:?} are not all of length one",
        x.dims
    );
    let stays = |axis: &usize| if axes.is_empty() { x.dims[*axis] != 1 } else { !axes.contains(axis) };
    Ok(x.permute(&Vec::from_iter((0..x.rank()).filter(stays))))
}

pub fn transpose(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let order = call.ints(builder, 1)?;
    ensure!(
        order.len() == x.rank() && axes_of(&order, x.rank())?.len() == x.rank(),
        "its order is no permutation of {} axes",
        x.rank()
    );
    Ok(x.permute(&order.iter().map(|&axis| axis_of(axis, x.rank())).collect::<Result<Vec<_>>>()?))
}

pub fn reverse(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    Ok(axes_of(&call.ints(builder, 1)?, x.rank())?.into_iter().fold(x, |x, axis| x.reverse(axis)))
}

pub fn tile(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let counts = call.sizes(builder, 1)?;
    ensure!(counts.len() == x.rank(), "it has {} counts for {} axes", counts.len(), x.rank());
    let repeated = x.with_axes(x.axes().zip(&counts).flat_map(|(axis, &count)| [(count, 0), axis])).checked()?;
    builder.reshape(&repeated, &Vec::from_iter(x.dims.iter().zip(counts).map(|(dim, count)| dim * count)))
}

/// How many steps of `delta` lead from `start` to `limit` or past it, in the arithmetic of their type.
fn steps_to(limit: Number, start: Number, delta: Number) -> Option<i64> {
    let steps = match (limit, start, delta) {
        (Number::F32(limit), Number::F32(start), Number::F32(delta)) => f64::from((limit - start) / delta),
        _ if start.lane().is_float() => (limit.float() - start.float()) / delta.float(),
        _ => {
            let distance = i128::from(limit.int()) - i128::from(start.int());
            let delta = i128::from(delta.int());
            let approaches = delta != 0 && distance.signum() != -delta.signum();
            return approaches
                .then(|| distance.unsigned_abs().div_ceil(delta.unsigned_abs()).try_into().unwrap_or(i64::MAX));
        }
    };
    (steps.is_finite() && steps >= 0.0).then_some(steps.ceil() as i64)
}

pub fn range(builder: &mut Builder, call: &Call) -> Result<View> {
    let dtype = call.view(0)?.dtype;
    let number = |input| builder.uniform(&call.scalar(input)?).ok_or_else(|| call.not_constant(input));
    let start = number(0)?;
    let limit = number(1)?;
    let delta = number(2)?;
    let len = length(steps_to(limit, start, delta).ok_or_else(|| error!("it never reaches its limit"))?)?;
    // The reference adds step by step, which floats show.
    let add = Op::of(Op::ADD, start.lane());
    let mut next = start;
    let element = |_| {
        let after = add.evaluate(&[next, delta]).unwrap_or(next);
        std::mem::replace(&mut next, after)
    };
    builder.numbers(dtype, (0..len).map(element))
}

pub fn broadcast_args(builder: &mut Builder, call: &Call) -> Result<View> {
    let left = call.view(0)?;
    let right = call.view(1)?;
    if let (Ok(left), Ok(right)) = (call.sizes(builder, 0), call.sizes(builder, 1)) {
        ensure!(broadcast_dims(&left, &right).is_some(), "shapes {left:?} and {right:?} cannot be broadcast together");
    }
    let rank = left.shape::<1>()?[0].max(right.shape::<1>()?[0]);
    let left = builder.pad(&left, &[(rank - left.len(), 0)], &Expr::int(1))?;
    let right = builder.pad(&right, &[(rank - right.len(), 0)], &Expr::int(1))?;
    builder.map(left.dtype, &builder.read(&left).equal(1).select(&builder.read(&right), builder.read(&left)))
}
