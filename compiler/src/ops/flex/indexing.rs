//! Operators that move elements.

use super::floats;
use crate::ops::movement::gather::{access, at_offsets, checked, slices};
use crate::ops::movement::scatter::overwritten;
use crate::ops::prelude::*;

/// Its last input is the axis.
pub fn concat(builder: &mut Builder, call: &Call) -> Result<View> {
    let mut parts = call.views()?;
    parts.pop();
    let axis = axis_of(call.int(builder, parts.len())?, call.view(0)?.rank())?;
    builder.concatenate(&parts, axis)
}

/// A copy of a tensor, in which `combine` makes the indexed slices from what they hold and from their updates.
pub fn tensor_scatter(builder: &mut Builder, call: &Call, combine: fn(Expr, Expr) -> Expr) -> Result<View> {
    let [x, indices, updates] = call.inputs()?;
    overwritten(builder, x.dtype, &x.dims, &builder.read(&x), |builder, whole| {
        let (first, offset) = slices(builder, whole, &indices)?;
        let places = access(builder, &first, &[offset])?;
        Ok((places.clone(), combine(builder.load(places), builder.read(&updates))))
    })
}

/// How often each value below the size occurs, or the sum of its weights. `by_row` counts each row of a matrix alone.
pub fn bincount(builder: &mut Builder, call: &Call, by_row: bool) -> Result<View> {
    let values = call.input(0)?;
    let (size, dtype) = (call.count(builder, 1)?, call.output_dtype()?);
    let outer = if by_row && values.rank() == 2 { &values.dims[..1] } else { &[] };
    let weight = call.optional(2)?.map_or(Expr::int(1).to(dtype.lane()), |weights| builder.read(&weights));
    let is_binary = call.operator.attributes()?.flag("binary_output") == Some(true);
    // Larger values go to one more bin.
    let bins = overwritten(builder, dtype, &[outer, &[size + 1]].concat(), &Expr::int(0), |builder, whole| {
        let bin = checked(builder, &builder.read(&values).min(size as i64), size + 1)?;
        let places = access(builder, &whole.splice(outer.len(), 1, &[(1, 0)][..outer.len()]), &[bin])?;
        Ok((places.clone(), if is_binary { Expr::int(1) } else { builder.load(places) + weight }))
    })?;
    Ok(bins.slice(outer.len(), 0, size))
}

/// One diagonal of each matrix. Those above the main one count upwards.
pub fn diagonal(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let band = if call.has(1) { call.ints(builder, 1)? } else { vec![0] };
    let &[.., rows, columns] = &x.dims[..] else { bail!("expected matrices, found shape {:?}", x.dims) };
    ensure!(!band.is_empty() && band.iter().all(|&other| other == band[0]), "a band of diagonals is not supported");
    let (top, left) = (length(band[0].saturating_neg().max(0))?, length(band[0].max(0))?);
    ensure!(top < rows && left < columns, "its diagonal lies outside shape {:?}", x.dims);
    let (len, axis) = ((rows - top).min(columns - left), x.rank() - 2);
    let square = x.slice(axis, top, len).slice(axis + 1, left, len);
    Ok(square.splice(axis, 2, &[(len, x.strides[axis] + x.strides[axis + 1])]))
}

/// Where the samples of each box lie along one axis of the images.
struct Samples {
    is_inside: Expr,
    /// The offsets of the two neighbours, and the second's weight.
    ends: [Expr; 2],
    weight: Expr,
}

impl Samples {
    fn of(builder: &mut Builder, x: &View, boxes: &View, axis: usize, count: usize, is_nearest: bool) -> Result<Self> {
        let last = x.dims[axis] as i64 - 1;
        let [start, end] = [axis - 1, axis + 1].map(|corner| builder.read(&boxes.index(1, corner).along(0, 4)));
        let position = match count {
            1 => (start + end) * 0.5 * last,
            _ => {
                let step = (end - &start) * last / (count as i64 - 1);
                (start * last).unfused() + (builder.iota(count, axis, 4)?.to(Lane::F32) * step).unfused()
            }
        };
        let position = builder.keep(&position)?;
        let is_inside = Expr::float(0.0).less_equal(&position) & position.less_equal(last);
        let position = is_inside.select(&if is_nearest { position.then(Op::Round) } else { position }, 0);
        let (floor, ceiling) = (position.then(Op::Floor), -&(-&position).then(Op::Floor));
        let ends = [&floor, &ceiling].map(|end| end.to(Lane::I32).clamp(0, last) * x.strides[axis] as i64);
        Ok(Self { is_inside, ends, weight: position - floor })
    }

    fn between(&self, first: Expr, second: Expr) -> Expr {
        (second - &first) * &self.weight + first
    }
}

pub fn crop_and_resize(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, boxes, owners) = (call.input(0)?, floats(call, 1)?, call.view(2)?);
    let attributes = call.operator.attributes()?;
    let [images, _, _, _] = x.shape()?;
    let [count] = owners.shape()?;
    let &[height, width] = &call.sizes(builder, 3)?[..] else { bail!("its size must be two numbers") };
    ensure!(*boxes.dims == [count, 4] && x.len() > 0 && height * width > 0, "its operands do not match");
    let is_nearest = attributes.text("method") == Some("nearest");
    let image = checked(builder, &builder.read(&owners.along(0, 4)), images)? * x.strides[0] as i64;
    let rows = Samples::of(builder, &x, &boxes, 1, height, is_nearest)?;
    let columns = Samples::of(builder, &x, &boxes, 2, width, is_nearest)?;
    let first = x.splice(0, 3, &[(1, 0); 3]);
    let mut corner = |row: usize, column: usize| {
        let cells = at_offsets(builder, &first, &[&image + &rows.ends[row], columns.ends[column].clone()])?;
        Ok::<_, crate::Error>(builder.read(&cells).to(Lane::F32))
    };
    let value =
        rows.between(columns.between(corner(0, 0)?, corner(0, 1)?), columns.between(corner(1, 0)?, corner(1, 1)?));
    let outside = attributes.number("extrapolation_value").unwrap_or(0.0);
    builder.map(DType::F32, &(rows.is_inside & columns.is_inside).select(&value, outside))
}
