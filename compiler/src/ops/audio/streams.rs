//! Operators that keep samples from one call for the next. A result that is not yet valid is zero.

use super::{ending_in, rows, vector};
use crate::ops::lowering::Lowering;
use crate::ops::prelude::*;

/// The last `kept` elements of the earlier calls' rows, and then those of `x`.
fn with_history(lowering: &mut Lowering, x: &View, kept: usize) -> Result<View> {
    if kept == 0 {
        return Ok(x.clone());
    }
    let last = x.rank() - 1;
    let (key, history) = lowering.own_state("history", x.dtype, &ending_in(x, &[kept]))?;
    let joined = lowering.builder.concatenate(&[history, x.clone()], last)?;
    lowering.set(&key, joined.slice(last, x.dims[last], kept))?;
    Ok(joined)
}

/// A scalar that starts at zero. `next` gives its value for the call after this one.
fn counter(lowering: &mut Lowering, next: impl Fn(&Expr) -> Expr) -> Result<Expr> {
    let (key, count) = lowering.own_state("count", DType::I32, &[])?;
    let count = lowering.builder.read(&count);
    let after = lowering.builder.map(DType::I32, &next(&count))?;
    lowering.set(&key, after).map(|()| count)
}

pub fn delay(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let x = rows(call, 0, &[DType::I16])?;
    let joined = with_history(lowering, &x, call.size("delay_length")?)?;
    Ok(vec![Item::Tensor(joined.slice(x.rank() - 1, 0, x.last_dim()?))])
}

pub fn framer(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let x = rows(call, 0, &[DType::I16])?;
    let (size, step) = (call.size("frame_size")?, call.size("frame_step")?);
    let prefills = call.size("prefill")? != 0;
    ensure!(x.last_dim()?.is_multiple_of(step), "steps of {step} do not divide rows of shape {:?}", x.dims);
    ensure!(size >= if prefills { step } else { 1 }, "frames of {size} are too short for steps of {step}");
    let (last, count) = (x.rank() - 1, x.last_dim()? / step);
    // Without zeros before it, the first frame starts at the first sample, and comes with the step that completes it.
    let waits = if prefills { 0 } else { size.div_ceil(step) - 1 };
    let joined = with_history(lowering, &x, if prefills { size - step } else { waits * step })?;
    let stride = joined.strides[last];
    let frames = joined.splice(last, 1, &[(count, stride * step as isize), (size, stride)]).checked()?;
    if waits == 0 {
        return Ok(vec![Item::Tensor(frames), Item::Tensor(lowering.builder.map(DType::Bool, &Expr::int(1))?)]);
    }
    let steps = counter(lowering, |steps| (steps + count as i64).min(waits as i64))?;
    let builder = &mut lowering.builder;
    let is_early = (builder.iota(count, last, frames.rank())? + &steps).less(waits as i64);
    let frames = builder.map(DType::I16, &is_early.not().select(&builder.read(&frames), 0))?;
    Ok(vec![Item::Tensor(frames), Item::Tensor(builder.map(DType::Bool, &steps.equal(waits as i64))?)])
}

pub fn stacker(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let x = vector(call, 0, DType::I16)?;
    ensure!(x.len() == call.size("num_channels")?, "its channels do not match shape {:?}", x.dims);
    let (before, after) = (call.size("stacker_left_context")?, call.size("stacker_right_context")?);
    let (frames, step) = (before + 1 + after, call.size("stacker_step")?);
    ensure!((1..=frames).contains(&step), "its step {step} must be from 1 to its {frames} frames");
    // Calls count up to the first result, and then go round from one result to the next.
    let first_result = after as i64;
    let second_result = first_result + step as i64;
    let calls = counter(lowering, |calls| calls.equal(second_result).select(&Expr::int(after as i32), calls) + 1)?;
    let is_valid = calls.equal(first_result) | calls.equal(second_result);
    let newest = x.insert_axis(0, 1);
    let mut stack = newest.clone();
    if frames > 1 {
        let (key, history) = lowering.own_state("history", DType::I16, &[frames - 1, x.len()])?;
        let builder = &mut lowering.builder;
        // The first frame stands for those before it.
        let history =
            builder.map(DType::I16, &calls.equal(0).select(&builder.read(&newest), builder.read(&history)))?;
        stack = builder.concatenate(&[history, newest], 0)?;
        lowering.set(&key, stack.slice(0, 1, frames - 1))?;
    }
    let builder = &mut lowering.builder;
    let stack = builder.map(DType::I16, &is_valid.select(&builder.read(&stack), 0))?;
    Ok(vec![Item::Tensor(builder.reshape(&stack, &[stack.len()])?), Item::Tensor(builder.map(DType::Bool, &is_valid)?)])
}

pub fn overlap_add(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let x = rows(call, 0, &[DType::I16, DType::F32])?;
    let step = call.size("frame_step")?;
    let &[ref outer @ .., count, size] = &x.dims[..] else { bail!("it needs frames, and has shape {:?}", x.dims) };
    ensure!((1..=size).contains(&step), "its step {step} must be from 1 to its frames' {size} samples");
    let (axis, done) = (outer.len(), count * step);
    let (key, unfinished) = lowering.own_state("unfinished", x.dtype, &[outer, &[size - step]].concat())?;
    let builder = &mut lowering.builder;
    let start = builder.pad(&unfinished, &[vec![(0, 0); axis], vec![(0, done)]].concat(), &Expr::int(0))?;
    let sums = builder.slot_with(&start)?;
    // Integers saturate after each frame.
    builder.repeat(count, |builder, frame| {
        let place = sums.slice(axis, 0, size).moving(frame, sums.strides[axis] * step as isize);
        let sum = builder.read(&place) + builder.read(&x.following(axis, frame));
        builder.store(&place, &if x.dtype.is_float() { sum } else { sum.saturate(x.dtype) })
    })?;
    lowering.set(&key, sums.slice(axis, done, size - step))?;
    Ok(vec![Item::Tensor(sums.slice(axis, 0, done))])
}
