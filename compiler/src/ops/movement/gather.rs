//! Reads at indices that are data.

use super::slice::{known_steps, moving};
use crate::ops::linear::blockwise::BlockWeights;
use crate::ops::prelude::*;
use crate::ops::quantized;

/// An index as `i32`. The call fails if it is not below `len`, and no access leaves its tensor even then.
pub fn checked(builder: &mut Builder, index: &Expr, len: usize) -> Result<Expr> {
    ensure!(!index.lane().is_float(), "indices must be integers");
    ensure!(len > 0 || index.dims()?.contains(&0), "it indexes an empty axis");
    let last = len.saturating_sub(1) as i64;
    if !index.fits((0, last)) {
        builder.require(&index.clamp(0, last).equal(index), Failure::IndexOutOfRange)?;
    }
    Ok(index.clamp(0, last).to(Lane::I32))
}

/// `first`, moved for each element by the sum of `offsets`.
pub fn access(builder: &mut Builder, first: &View, offsets: &[Expr]) -> Result<Access> {
    let mut access = Access::from(first.clone());
    let mut of_all_shapes = Expr::int(0).broadcast(&first.dims);
    for offset in offsets {
        of_all_shapes = of_all_shapes.broadcast(&offset.dims()?);
        let offsets = builder.map(DType::I32, offset)?;
        match builder.uniform(&offsets) {
            Some(offset) => access.view.offset += offset.int() as isize,
            None => access.offsets.push(offsets),
        }
    }
    let dims = of_all_shapes.dims()?;
    access.views_mut().try_for_each(|view| view.broadcast(&dims).map(|spread| *view = spread))?;
    Ok(access)
}

pub fn at_offsets(builder: &mut Builder, first: &View, offsets: &[Expr]) -> Result<View> {
    let access = access(builder, first, offsets)?;
    if let Some(view) = access.direct() {
        return Ok(view.clone());
    }
    // The result keeps the source's innermost axis, so that whole vectors are copied.
    let mut order = Vec::from_iter(0..access.view.rank());
    order.sort_by_key(|&axis| access.view.strides[axis] == 1);
    let whole = builder.dense(first.dtype, &access.view.dims, &order)?;
    builder.buffers[whole.buffer.0].range = builder.buffers[first.buffer.0].range;
    builder.assemble(&whole, vec![(whole.clone().into(), builder.load(access))])
}

/// `x` with `axis` replaced by the axes of `indices` after their first `batch_rank`, which match those of `x`.
pub fn take(builder: &mut Builder, x: &View, axis: usize, indices: &View, batch_rank: usize) -> Result<View> {
    let added = Vec::from_iter(indices.dims[batch_rank..].iter().map(|&len| (len, 0)));
    let first = x.splice(axis, 1, &added).checked()?;
    let placed = indices.splice(indices.rank(), 0, &vec![(1, 0); x.rank() - axis - 1]);
    let placed = placed.splice(batch_rank, 0, &vec![(1, 0); axis - batch_rank]);
    let index = checked(builder, &builder.read(&placed), x.dims[axis])?;
    if let Some((start, steps)) = evenly_spaced(builder, &placed, x.dims[axis]) {
        let axes = first.axes().zip(steps).map(|((len, stride), step)| (len, stride + step * x.strides[axis]));
        return Ok(View { offset: x.offset + start * x.strides[axis], ..first.with_axes(axes) });
    }
    let pieces = builder.pieces(x, axis)?;
    if pieces.len() == 1 {
        return at_offsets(builder, &first, &[index * x.strides[axis] as i64]);
    }
    // Each piece overrules the earlier ones for the indices from its start on.
    let mut result = builder.zeros(x.dtype, &first.dims)?;
    for (start, piece) in pieces {
        let within = (&index - start as i64).clamp(0, piece.dims[axis] as i64 - 1);
        let rows = at_offsets(builder, &piece.splice(axis, 1, &added), &[within * piece.strides[axis] as i64])?;
        result = builder.map(x.dtype, &index.less(start as i64).select(&builder.read(&result), builder.read(&rows)))?;
    }
    Ok(result)
}

/// The first value and the step along each axis, if they describe constant indices, as they do when framing a signal.
fn evenly_spaced(builder: &Builder, indices: &View, len: usize) -> Option<(isize, Vec<isize>)> {
    let values = Vec::from_iter(builder.values(indices)?.into_iter().map(|number| number.int() as isize));
    let layout = View::row_major(indices.buffer, indices.dtype, &indices.dims);
    let first = *values.first().filter(|_| values.iter().all(|&value| (0..len as isize).contains(&value)))?;
    let steps = Vec::from_iter(layout.strides.iter().map(|&stride| values[stride as usize] - first));
    let mut values = values.into_iter();
    crate::ir::for_each_index(&indices.dims, |index| {
        let moved: isize = index.iter().zip(&steps).map(|(&at, step)| at as isize * step).sum();
        (values.next()? == first + moved).then_some(())
    })?;
    Some((first, steps))
}

/// The position along `axis` that `input` names, if it is a constant or moves evenly with the loop.
pub fn row_at_known_index(builder: &Builder, call: &Call, x: &View, axis: usize, input: usize) -> Option<View> {
    let position = |step: &Vec<Vec<i64>>| usize::try_from(*step[0].first()?).ok().filter(|&at| at < x.dims[axis]);
    let steps = known_steps(builder, call, &[input]).ok()?;
    let rows = steps.iter().map(|step| Some(x.index(axis, position(step)?))).collect::<Option<Vec<_>>>();
    moving(builder, &rows?)
}

/// The position along `axis` that the scalar `input` names.
pub fn one(builder: &mut Builder, call: &Call, x: &View, axis: usize, input: usize) -> Result<View> {
    row_at_known_index(builder, call, x, axis, input)
        .map_or_else(|| take(builder, x, axis, &call.scalar(input)?, 0), Ok)
}

/// The axis that a gather picks along. TensorFlow's has it as an input.
pub fn picked_axis(builder: &Builder, call: &Call, rank: usize) -> Result<usize> {
    axis_of(if call.has(2) { call.int(builder, 2)? } else { call.options::<options::Gather>()?.axis.into() }, rank)
}

pub fn gather(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let indices = call.view(1)?;
    let options = call.options::<options::Gather>()?;
    let axis = picked_axis(builder, call, x.rank())?;
    let batch_rank = axis_of(options.batch_dims, indices.rank() + usize::from(options.batch_dims >= 0))?;
    ensure!(batch_rank <= axis && x.dims[..batch_rank] == indices.dims[..batch_rank], "its batch axes do not match");
    if indices.rank() == 0 { one(builder, call, &x, axis, 1) } else { take(builder, &x, axis, &indices, batch_rank) }
}

/// For indices whose last axis holds positions along the first axes of `x`: the slice at position zero, with an axis
/// for each of the other axes of the indices, and the offsets.
pub fn slices(builder: &mut Builder, x: &View, indices: &View) -> Result<(View, Expr)> {
    let depth = indices.last_dim()?;
    ensure!(depth <= x.rank(), "its indices have {depth} coordinates for {} axes", x.rank());
    let last = indices.rank() - 1;
    let mut offset = Expr::int(0);
    for axis in 0..depth {
        let coordinate = indices.slice(last, axis, 1).splice(last, 1, &vec![(1, 0); x.rank() - depth]);
        offset = offset + checked(builder, &builder.read(&coordinate), x.dims[axis])? * x.strides[axis] as i64;
    }
    let index_axes = Vec::from_iter(indices.dims[..last].iter().map(|&len| (len, 0)));
    Ok((x.splice(0, depth, &index_axes).checked()?, offset))
}

pub fn gather_nd(builder: &mut Builder, call: &Call) -> Result<View> {
    let (first, offset) = slices(builder, &call.view(0)?, &call.view(1)?)?;
    at_offsets(builder, &first, &[offset])
}

pub fn embedding_lookup(builder: &mut Builder, call: &Call) -> Result<View> {
    let ids = call.input(0)?;
    ids.shape::<1>()?;
    if let Some(table) = BlockWeights::of(builder, call, 1)? {
        let (rows, dtype) = (table.look_up(builder, &ids)?, call.output_dtype()?);
        ensure!(dtype.is_float(), "a blockwise table needs a float result");
        return if dtype == rows.dtype { Ok(rows) } else { builder.map(dtype, &builder.read(&rows)) };
    }
    let table = call.input(1)?;
    table.last_dim()?;
    let table = if call.output_dtype()?.is_float() { table.hybrid()? } else { table };
    let rows = take(builder, &table, 0, &ids, 0)?;
    if call.output_dtype()? == table.dtype {
        return Ok(rows);
    }
    let real = if table.dtype.is_float() {
        quantized::real(builder, &table.with_view(rows))?
    } else {
        ensure!(table.is_symmetric(), "a quantised table must be symmetric");
        let scales = builder.floats(table.channels(builder)?.into_iter().map(|(scale, _)| scale))?;
        let scales = take(builder, &scales, 0, &ids, 0)?.along(0, rows.rank());
        builder.read(&rows).to(Lane::F32) * builder.read(&scales)
    };
    builder.map(if call.output_dtype()? == DType::F16 { DType::F16 } else { DType::F32 }, &real)
}

pub fn hashtable_lookup(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let [wanted, keys, values] = call.inputs()?;
    let [_] = wanted.shape()?;
    let [count] = keys.shape()?;
    ensure!(values.dims.first() == Some(&count), "it has {count} keys for values of shape {:?}", values.dims);
    let matches = builder.read(&wanted.along(0, 2)).equal(builder.read(&keys)).select(&builder.iota(count, 1, 2)?, -1);
    let found = builder.reduce(Op::MAX, &matches, &[1])?.index(1, 0);
    let rows = builder.map(DType::I32, &builder.read(&found).max(0))?;
    let rows = take(builder, &values, 0, &rows, 0)?;
    let is_found = builder.read(&found.along(0, rows.rank())).greater(-1);
    let result = builder.map(values.dtype, &is_found.select(&builder.read(&rows), 0))?;
    Ok(vec![result, builder.map(DType::U8, &builder.read(&found).greater(-1))?])
}

pub fn reverse_sequence(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let lens = call.view(1)?;
    let options = call.options::<options::ReverseSequence>()?;
    let axis = axis_of(options.sequence_axis, x.rank())?;
    let batch = axis_of(options.batch_axis, x.rank())?;
    ensure!(axis != batch && *lens.dims == [x.dims[batch]], "its lengths do not match shape {:?}", x.dims);
    let len = checked(builder, &builder.read(&lens.along(batch, x.rank())), x.dims[axis] + 1)?;
    let position = builder.iota(x.dims[axis], axis, x.rank())?;
    let source = position.less(&len).select(&(len - 1 - &position), &position);
    at_offsets(builder, &x.slice(axis, 0, x.dims[axis].min(1)), &[source * x.strides[axis] as i64])
}
