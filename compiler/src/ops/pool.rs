//! Pooling: a reduction over overlapping views.

use super::prelude::*;
use super::window::{Window, padded, patches};
use crate::ir::Number;

fn windows(call: &Call) -> Result<(Tensor, Vec<Window>, Activation)> {
    let (x, options) = (call.input(0)?, call.options::<options::Pool2D>()?);
    let windows = Window::all(
        &x,
        &[options.height, options.width],
        &[options.stride_h, options.stride_w],
        &[1, 1],
        options.padding,
    )?;
    Ok((x, windows, options.activation))
}

fn pooled(
    builder: &mut Builder,
    x: &View,
    windows: &[Window],
    family: [Op; 4],
    border: &Expr,
    term: impl Fn(&Expr) -> Expr,
) -> Result<Expr> {
    let cells = patches(&padded(builder, x, windows, border)?, windows);
    let reduced = builder.reduce(family, &term(&builder.read(&cells)), &[4, 5])?;
    Ok(builder.read(&reduced.permute(&[0, 1, 2, 3])))
}

/// How many cells of each window are inside the input.
fn cell_counts(builder: &mut Builder, x: &View, windows: &[Window]) -> Result<Expr> {
    windows.iter().zip(1..).try_fold(Expr::int(1), |product, (window, axis)| {
        let inside = |position: usize| {
            let start = position * window.stride;
            ((start + window.size).min(window.before + x.dims[axis]) - start.max(window.before)) as i64
        };
        let counts = builder.ints(DType::I32, (0..window.count).map(inside))?;
        Ok(product * builder.read(&counts.along(axis, 4)))
    })
}

fn finish(builder: &mut Builder, call: &Call, x: &Tensor, activation: Activation, value: &Expr) -> Result<View> {
    if !x.is_quantized() {
        return builder.map(x.dtype, &activation.clamp(value)?);
    }
    let (low, high) = call.output_affine()?.limits(activation.bounds()?);
    builder.map(x.dtype, &value.clamp(low, high))
}

pub fn max(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, windows, activation) = windows(call)?;
    let lowest =
        if x.dtype.is_float() { Expr::float(f32::NEG_INFINITY) } else { Expr::literal(Number::I64(x.dtype.range().0)) };
    // A large window is two thin ones.
    let passes = if windows[0].size.min(windows[1].size) > 3 * windows[0].stride {
        let keep = |len: usize| Window { size: 1, stride: 1, dilation: 1, before: 0, count: len };
        vec![vec![windows[0], keep(x.dims[2])], vec![keep(windows[0].count), windows[1]]]
    } else {
        vec![windows]
    };
    let largest = passes.iter().try_fold(x.view.clone(), |x, windows| {
        let largest = pooled(builder, &x, windows, Op::MAX, &lowest, Expr::clone)?;
        builder.map(x.dtype, &largest)
    })?;
    finish(builder, call, &x, activation, &builder.read(&largest))
}

pub fn average(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, windows, activation) = windows(call)?;
    // The factor leaves room for rounding.
    let cells = 2 * windows[0].size * windows[1].size;
    let sum = pooled(builder, &x, &windows, Op::ADD, &Expr::int(0), |value| value.summable(cells))?;
    let count = cell_counts(builder, &x, &windows)?.to(sum.lane());
    let mean = if x.dtype.is_float() {
        sum / count
    } else {
        let nudged = &sum + sum.greater(0).select(&(&count >> 1), -&(&count >> 1));
        // Below 2^23, no quotient of floats rounds up to a whole number.
        if nudged.fits((-1 << 23, 1 << 23)) {
            (nudged.to(Lane::F32) / count.to(Lane::F32)).to(Lane::I32)
        } else {
            nudged / count
        }
    };
    finish(builder, call, &x, activation, &mean)
}

pub fn l2(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, windows, activation) = windows(call)?;
    let squares = pooled(builder, &x, &windows, Op::ADD, &Expr::int(0), Expr::square)?;
    let root = (squares / cell_counts(builder, &x, &windows)?.to(Lane::F32)).then(Op::Sqrt);
    finish(builder, call, &x, activation, &root)
}

pub fn reduce_window(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, start) = (call.input(0)?, call.scalar(1)?);
    let (sizes, strides, dilations) = (call.sizes(builder, 2)?, call.sizes(builder, 3)?, call.sizes(builder, 4)?);
    ensure!(
        [&sizes, &strides, &dilations].iter().all(|list| list.len() == x.rank()),
        "its window does not match shape {:?}",
        x.dims
    );
    let family = match call.options::<options::ReduceWindow>()?.function {
        1 => Op::ADD,
        2 => Op::MUL,
        3 | 5 => Op::MIN,
        4 | 6 => Op::MAX,
        other => bail!("function {other} is unknown"),
    };
    let (rank, spatial) = (x.rank(), x.insert_axis(x.rank(), 1).insert_axis(0, 1));
    let cells = patches(&spatial, &Window::all(&spatial, &sizes, &strides, &dilations, Padding::Valid)?);
    let reduced = builder.reduce(family, &builder.read(&cells), &Vec::from_iter(rank + 2..cells.rank()))?;
    let reduced = builder.read(&reduced.permute(&Vec::from_iter(1..=rank)));
    builder.map(x.dtype, &reduced.with(Op::of(family, reduced.lane()), builder.read(&start)))
}
