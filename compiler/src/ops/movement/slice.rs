//! Parts of a tensor.

use super::gather;
use crate::ops::prelude::*;

pub fn unpack(_: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let x = call.view(0)?;
    let axis = axis_of(call.options::<options::PackOrUnpack>()?.axis, x.rank())?;
    ensure!(x.dims[axis] == call.operator.outputs.len(), "its outputs do not match axis {axis} of shape {:?}", x.dims);
    Ok((0..x.dims[axis]).map(|position| x.index(axis, position)).collect())
}

pub fn split(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let x = call.view(1)?;
    let count = call.operator.outputs.len();
    let axis = axis_of(call.int(builder, 0)?, x.rank())?;
    ensure!(
        count > 0 && x.dims[axis].is_multiple_of(count),
        "axis {axis} of shape {:?} does not split in {count}",
        x.dims
    );
    Ok(equal_parts(&x, axis, count))
}

pub fn equal_parts(x: &View, axis: usize, count: usize) -> Vec<View> {
    let len = x.dims[axis] / count;
    (0..count).map(|part| x.slice(axis, part * len, len)).collect()
}

pub fn split_v(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let x = call.view(0)?;
    let mut sizes = call.ints(builder, 1)?;
    let axis = axis_of(call.int(builder, 2)?, x.rank())?;
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        sizes[open] = sizes.iter().fold(x.dims[axis] as i64 - 1, |left, &size| left.saturating_sub(size));
    }
    let sizes = lengths(&sizes)?;
    let mut end = 0;
    ensure!(
        sizes.iter().sum::<usize>() == x.dims[axis],
        "its sizes do not add up to axis {axis} of shape {:?}",
        x.dims
    );
    let part = |len: usize| {
        end += len;
        x.slice(axis, end - len, len)
    };
    Ok(sizes.into_iter().map(part).collect())
}

/// The values of `inputs` at each step of the current loop, or once if they do not change.
pub fn known_steps(builder: &Builder, call: &Call, inputs: &[usize]) -> Result<Vec<Vec<Vec<i64>>>> {
    let views = inputs.iter().map(|&input| call.view(input)).collect::<Result<Vec<_>>>()?;
    let counter = builder.innermost.filter(|&counter| views.iter().any(|view| view.stride_with(counter) != 0));
    let at = |step: usize| {
        let values = |(view, &input): (&View, &usize)| {
            let view = counter.map_or(view.clone(), |counter| view.at(counter, step));
            let numbers = (view.len() <= crate::limits::RANK).then(|| builder.values(&view)).flatten();
            Ok(numbers.ok_or_else(|| call.not_constant(input))?.into_iter().map(|number| number.int()).collect())
        };
        views.iter().zip(inputs).map(values).collect()
    };
    (0..counter.map_or(1, |counter| counter.count)).map(at).collect()
}

/// One view that is each of `views` in turn as the loop steps, if they have one shape and are evenly spaced.
pub fn moving(builder: &Builder, views: &[View]) -> Option<View> {
    let first = views.first()?;
    let step = views.get(1).map_or(0, |second| second.offset - first.offset);
    let is_even = views
        .iter()
        .zip(0..)
        .all(|(view, index)| *view == View { offset: first.offset + index * step, ..first.clone() });
    is_even.then(|| builder.innermost.map_or(first.clone(), |counter| first.clone().moving(counter, step)))
}

fn sliced(x: &View, starts: &[i64], sizes: &[i64]) -> Result<View> {
    ensure!(starts.len() == x.rank() && sizes.len() == x.rank(), "its start and size do not match shape {:?}", x.dims);
    let mut part = x.clone();
    for (axis, start) in lengths(starts)?.into_iter().enumerate() {
        let len = if sizes[axis] == -1 { x.dims[axis].saturating_sub(start) } else { length(sizes[axis])? };
        ensure!(start + len <= x.dims[axis], "size {sizes:?} at {starts:?} leaves shape {:?}", x.dims);
        part = part.slice(axis, start, len);
    }
    Ok(part)
}

pub fn slice(builder: &mut Builder, call: &Call) -> Result<Item> {
    let x = call.view(0)?;
    if let Ok(steps) = known_steps(builder, call, &[1, 2]) {
        let parts = steps.iter().map(|step| sliced(&x, &step[0], &step[1])).collect::<Result<Vec<_>>>()?;
        if let Some(part) = moving(builder, &parts) {
            return Ok(Item::Tensor(part));
        }
        // Converters write one row of a list by joining the rows before it, the row, and the rows after it.
        let changes_shape = parts.iter().any(|part| part.dims != parts[0].dims);
        if changes_shape && parts.iter().all(|part| part.dims[1..] == x.dims[1..]) {
            let first_rows = steps.iter().map(|step| step[0][0] as usize);
            let bounds = first_rows.zip(&parts).map(|(first, part)| (first, first + part.dims[0]));
            return Ok(Item::Rows { list: x, bounds: bounds.collect() });
        }
    }
    at_run_time_start(builder, call, &x).map(Item::Tensor)
}

/// A slice of a known size, whose start is data.
fn at_run_time_start(builder: &mut Builder, call: &Call, x: &View) -> Result<View> {
    let starts = call.view(1)?;
    let sizes = call.ints(builder, 2)?;
    let first = sliced(x, &vec![0; starts.shape::<1>()?[0]], &sizes)?;
    // A size of -1 runs to the end, so it is fixed only if the start is. The declared shape tells whether it is zero.
    let declared = call.output(0)?;
    let is_whole = |axis: usize| !declared.open_axes.contains(&axis) && declared.shape.get(axis) == Some(&x.dims[axis]);
    if (0..x.rank()).any(|axis| sizes[axis] == -1 && !is_whole(axis)) {
        return Err(call.not_constant(1));
    }
    let mut offset = Expr::int(0);
    for axis in 0..x.rank() {
        let possible_starts = x.dims[axis] - first.dims[axis] + 1;
        let start = gather::checked(builder, &builder.read(&starts.index(0, axis)), possible_starts)?;
        offset = offset + start * x.strides[axis] as i64;
    }
    gather::at_offsets(builder, &first, &[offset])
}
