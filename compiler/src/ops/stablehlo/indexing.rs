//! Gathering and scattering windows whose starts are data.

use super::combination;
use crate::ops::lowering::Lowering;
use crate::ops::movement::gather::{access, at_offsets};
use crate::ops::movement::scatter::overwritten;
use crate::ops::prelude::*;
use crate::tflite::options::Longs;

/// How the axes of all windows together, the result of a gather or the updates of a scatter, relate to the operand's.
struct Windows {
    rank: usize,
    /// For each axis of the operand, the one that runs along it inside a window, unless it is dropped.
    along: Vec<Option<usize>>,
    /// For each axis of the operand, where each window starts, unless all start at zero.
    starts: Vec<Option<View>>,
    /// The lengths of the axes that choose a window. The others have one.
    choices: Vec<usize>,
}

/// Axes that must be distinct.
fn axes(list: &Longs, rank: usize) -> Result<Vec<usize>> {
    let axes = list.0.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Vec<_>>>()?;
    ensure!((0..axes.len()).all(|at| !axes[..at].contains(&axes[at])), "axes {axes:?} are not distinct");
    Ok(axes)
}

impl Windows {
    /// The lists are of the axes inside a window, the operand's axes that a window drops, and those that are indexed.
    fn of(call: &Call, [inside, dropped, indexed]: [&Longs; 3], vector_axis: i64) -> Result<Self> {
        let (operand_rank, indices) = (call.view(0)?.rank(), call.view(1)?);
        ensure!(!indices.dtype.is_float(), "indices must be integers");
        let vector_axis = axis_of(vector_axis, indices.rank() + 1)?;
        let vectors = match vector_axis == indices.rank() {
            true => indices.insert_axis(0, 1),
            false => indices.move_axis(vector_axis, 0),
        };
        let rank = vectors.rank() - 1 + inside.0.len();
        let (inside, dropped, indexed) =
            (axes(inside, rank)?, axes(dropped, operand_rank)?, axes(indexed, operand_rank)?);
        ensure!(
            inside.is_sorted() && inside.len() + dropped.len() == operand_rank && indexed.len() == vectors.dims[0],
            "its lists of axes do not match its operands"
        );
        let vectors = inside.iter().fold(vectors, |vectors, axis| vectors.insert_axis(1 + axis, 1));
        let mut inside = inside.into_iter();
        let start = |axis: usize| indexed.iter().position(|&own| own == axis).map(|at| vectors.index(0, at));
        Ok(Self {
            rank,
            along: (0..operand_rank).map(|axis| if dropped.contains(&axis) { None } else { inside.next() }).collect(),
            starts: (0..operand_rank).map(start).collect(),
            choices: vectors.dims[1..].to_vec(),
        })
    }

    /// All windows of `operand` with `sizes`, as if each started at zero.
    fn at_zero(&self, operand: &View, sizes: &[usize]) -> Result<View> {
        let fits = |axis: usize| sizes[axis] <= operand.dims[axis] && (self.along[axis].is_some() || sizes[axis] == 1);
        ensure!(
            sizes.len() == operand.rank() && (0..sizes.len()).all(fits),
            "windows of shape {sizes:?} do not fit shape {:?}",
            operand.dims
        );
        let axis = |axis: usize| match self.along.iter().position(|&along| along == Some(axis)) {
            Some(own) => (sizes[own], operand.strides[own]),
            None => (self.choices[axis], 0),
        };
        operand.with_axes((0..self.rank).map(axis)).checked()
    }
}

/// A window that would leave the operand is moved inside.
pub fn gather(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.view(0)?;
    let options = call.options::<options::StablehloGather>()?;
    let windows = Windows::of(call, [&options.inside, &options.dropped, &options.indexed], options.vector_axis)?;
    let sizes = lengths(&options.sizes.0)?;
    let first = windows.at_zero(&x, &sizes)?;
    let mut offset = Expr::int(0);
    for (axis, start) in windows.starts.iter().enumerate() {
        let Some(start) = start else { continue };
        let start = builder.read(start).clamp(0, (x.dims[axis] - sizes[axis]) as i64).to(Lane::I32);
        offset = offset + start * x.strides[axis] as i64;
    }
    at_offsets(builder, &first, &[offset])
}

/// Updates that fall outside the operand are skipped, element by element.
pub fn scatter(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let (x, updates) = (call.input(0)?, call.input(2)?);
    let options = call.options::<options::StablehloScatter>()?;
    let family = combination(lowering, options.subgraph)?;
    let windows = Windows::of(call, [&options.inside, &options.dropped, &options.indexed], options.vector_axis)?;
    let mismatch = || error!("updates of {}{:?} do not match its other operands", updates.dtype, updates.dims);
    if (updates.dtype, updates.rank()) != (x.dtype, windows.rank) {
        return Err(mismatch());
    }
    if x.len() == 0 {
        return Ok(vec![Item::Tensor(x.view)]);
    }
    let sizes = Vec::from_iter(windows.along.iter().map(|along| along.map_or(1, |axis| updates.dims[axis])));
    let start = lowering.builder.read(&x);
    let result = overwritten(&mut lowering.builder, x.dtype, &x.dims, &start, |builder, whole| {
        let mut first = windows.at_zero(whole, &sizes)?;
        if first.dims != updates.dims {
            return Err(mismatch());
        }
        let mut offset = Expr::int(0);
        let mut is_inside = None;
        for (axis, start) in windows.starts.iter().enumerate() {
            let Some(start) = start else { continue };
            let len = x.dims[axis] as i64;
            let mut position = builder.read(start).clamp(-len, len).to(Lane::I32);
            if let Some(along) = windows.along[axis] {
                position = position + builder.iota(sizes[axis], along, windows.rank)?;
                first.strides[along] = 0;
            }
            let nearest = position.clamp(0, len - 1);
            if !position.fits((0, len - 1)) {
                is_inside = Some(is_inside.unwrap_or(Expr::int(1)) & nearest.equal(&position));
            }
            offset = offset + nearest * whole.strides[axis] as i64;
        }
        let places = access(builder, &first, &[offset])?;
        let (old, new) = (builder.load(places.clone()), builder.read(&updates));
        let new = family.map_or(new.clone(), |family| new.with(Op::of(family, new.lane()), &old));
        Ok((places, is_inside.map_or(new.clone(), |is_inside| is_inside.select(&new, old))))
    })?;
    Ok(vec![Item::Tensor(result)])
}
