//! Writes at indices that are data.

use super::gather;
use crate::ir::Number;
use crate::ops::prelude::*;

/// A new tensor that starts as `start`. `change` gives what to write over it, in order.
pub fn overwritten(
    builder: &mut Builder,
    dtype: DType,
    dims: &[usize],
    start: &Expr,
    change: impl FnOnce(&mut Builder, &View) -> Result<(Access, Expr)>,
) -> Result<View> {
    let whole = builder.buffer(dtype, dims)?;
    builder.buffers[whole.buffer.0].make_mutable();
    let change = change(builder, &whole)?;
    builder.assemble(&whole, vec![(whole.clone().into(), start.clone()), change])
}

pub fn scatter_nd(builder: &mut Builder, call: &Call) -> Result<View> {
    let [indices, updates] = call.inputs()?;
    overwritten(builder, updates.dtype, &call.sizes(builder, 2)?, &Expr::int(0), |builder, whole| {
        let (first, offset) = gather::slices(builder, whole, &indices)?;
        let places = gather::access(builder, &first, &[offset])?;
        Ok((places.clone(), builder.load(places) + builder.read(&updates)))
    })
}

pub fn sparse_to_dense(builder: &mut Builder, call: &Call) -> Result<View> {
    let indices = call.view(0)?;
    let values = call.view(2)?;
    let default = call.scalar(3)?;
    let indices = (indices.rank()..2).fold(indices, |indices, axis| indices.insert_axis(axis, 1));
    overwritten(builder, values.dtype, &call.sizes(builder, 1)?, &builder.read(&default), |builder, whole| {
        let (first, offset) = gather::slices(builder, whole, &indices)?;
        Ok((gather::access(builder, &first, &[offset])?, builder.read(&values)))
    })
}

pub fn dynamic_update_slice(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let update = call.view(1)?;
    let starts = call.view(2)?;
    let fits = update.rank() == x.rank()
        && *starts.dims == [x.rank()]
        && update.dims.iter().zip(&x.dims).all(|(part, all)| part <= all);
    ensure!(fits && update.dtype == x.dtype, "an update of shape {:?} does not fit shape {:?}", update.dims, x.dims);
    overwritten(builder, x.dtype, &x.dims, &builder.read(&x), |builder, whole| {
        let start = |axis: usize| {
            builder.read(&starts.index(0, axis)).clamp(0, (x.dims[axis] - update.dims[axis]) as i64).to(Lane::I32)
        };
        let offset = (0..x.rank()).fold(Expr::int(0), |offset, axis| offset + start(axis) * whole.strides[axis] as i64);
        let first = whole.with_axes(update.dims.iter().copied().zip(whole.strides.iter().copied()));
        Ok((gather::access(builder, &first, &[offset])?, builder.read(&update)))
    })
}

/// Combines the slices of `values` that have the same id. Negative ids are skipped.
fn segments(
    builder: &mut Builder,
    family: [Op; 4],
    dtype: DType,
    values: &Expr,
    ids: &View,
    count: usize,
) -> Result<View> {
    let dims = values.dims()?;
    let op = Op::of(family, values.lane());
    ensure!(dims.starts_with(&ids.dims), "its ids of shape {:?} do not match data of shape {dims:?}", ids.dims);
    let start = match op.identity() {
        Some(Number::F32(identity)) => Expr::float(identity.clamp(f32::MIN, f32::MAX)),
        identity => identity.map_or(Expr::int(0), Expr::literal),
    };
    // Skipped slices go to one more row, before the others.
    let rows = builder.map(DType::I32, &(builder.read(ids).clamp(-1, count as i64) + 1))?;
    let all = overwritten(builder, dtype, &[&[count + 1], &dims[ids.rank()..]].concat(), &start, |builder, whole| {
        let (first, offset) = gather::slices(builder, whole, &rows.insert_axis(ids.rank(), 1))?;
        let places = gather::access(builder, &first, &[offset])?;
        Ok((places.clone(), values.with(op, builder.load(places))))
    })?;
    Ok(all.slice(0, 1, count))
}

pub fn unsorted_segment(builder: &mut Builder, call: &Call, family: [Op; 4]) -> Result<View> {
    let [x, ids] = call.inputs()?;
    segments(builder, family, x.dtype, &builder.read(&x), &ids, call.count(builder, 2)?)
}

pub fn segment_sum(builder: &mut Builder, call: &Call) -> Result<View> {
    let [x, ids] = call.inputs()?;
    let count = length(call.ints(builder, 1)?.last().map_or(0, |last| last.saturating_add(1)))?;
    segments(builder, Op::ADD, x.dtype, &builder.read(&x), &ids, count)
}

pub fn embedding_lookup_sparse(builder: &mut Builder, call: &Call) -> Result<View> {
    let [ids, indices, _, weights, table] = call.inputs()?;
    let dense = call.sizes(builder, 2)?;
    let [count, depth] = indices.shape()?;
    ensure!(
        dense.len() == depth && depth > 0 && *ids.dims == [count] && *weights.dims == [count],
        "its operands do not match"
    );
    ensure!(table.rank() > 0, "its table is a scalar");
    let buckets = View::row_major(ids.buffer, ids.dtype, &dense[..depth - 1]).checked()?;
    let (_, bucket) = gather::slices(builder, &buckets, &indices.slice(1, 0, depth - 1))?;
    let bucket = builder.map(DType::I32, &bucket.broadcast(&[count]))?;
    let rows = gather::take(builder, &table, 0, &ids, 0)?;
    let weight = builder.read(&weights.along(0, table.rank()));
    let weighted = builder.read(&rows) * &weight;
    let mut total = |values: &Expr| {
        segments(builder, Op::ADD, DType::F32, values, &bucket, buckets.len()).map(|sums| builder.read(&sums))
    };
    let sum = total(&weighted)?;
    let used = total(&Expr::float(1.0).broadcast(&weight.dims()?))?;
    // The sum, the mean, or the sum over the root of the squared weights.
    let divisor = match call.options::<options::EmbeddingLookupSparse>()?.combiner {
        0 => Expr::float(1.0),
        1 => total(&weight)?,
        2 => total(&weight.square())?.then(Op::Sqrt),
        other => bail!("combiner {other} is unknown"),
    };
    let result = builder.map(DType::F32, &used.greater(0).select(&(sum / divisor), 0))?;
    builder.reshape(&result, &[&buckets.dims[..], &table.dims[1..]].concat())
}

pub fn one_hot(builder: &mut Builder, call: &Call) -> Result<View> {
    let indices = call.view(0)?;
    let on = call.scalar(2)?;
    let off = call.scalar(3)?;
    let axis = axis_of(call.options::<options::OneHot>()?.axis, indices.rank() + 1)?;
    let index = builder.read(&indices.insert_axis(axis, 1));
    let position = builder.iota(call.count(builder, 1)?, axis, indices.rank() + 1)?;
    builder.map(on.dtype, &index.equal(position.to(index.lane())).select(&builder.read(&on), builder.read(&off)))
}

fn with_diagonal(builder: &mut Builder, dims: &[usize], others: &Expr, diagonal: &View) -> Result<View> {
    let &[.., rows, columns] = dims else { bail!("expected matrices, found shape {dims:?}") };
    let row_axis = dims.len() - 2;
    let column_axis = dims.len() - 1;
    overwritten(builder, diagonal.dtype, dims, others, |builder, whole| {
        let stride = whole.strides[row_axis] + whole.strides[column_axis];
        Ok((whole.splice(row_axis, 2, &[(rows.min(columns), stride)]).into(), builder.read(diagonal)))
    })
}

pub fn matrix_diag(builder: &mut Builder, call: &Call) -> Result<View> {
    let diagonal = call.view(0)?;
    with_diagonal(builder, &[&diagonal.dims[..], &[diagonal.last_dim()?]].concat(), &Expr::int(0), &diagonal)
}

pub fn matrix_set_diag(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    with_diagonal(builder, &x.dims, &builder.read(&x), &call.view(1)?)
}
