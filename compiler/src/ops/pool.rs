//! Pooling: a reduction over overlapping views.

use super::prelude::*;
use super::window::{BATCH, CHANNELS, HEIGHT, IMAGE_RANK, WIDTH, Window, padded, patches};
use crate::ir::Number;

/// A smaller copy costs less than the code for each border.
const FEWEST_UNPADDED_ELEMENTS: usize = 1 << 14;
/// One before the windows that lie inside, and one after.
const MOST_RUNS: usize = 3;

struct Pooling {
    x: Tensor,
    vertical: Window,
    horizontal: Window,
    activation: Activation,
    /// Whether it pools a large float input. No operator writes that, so its padding would take a copy.
    spares_padding: bool,
}

impl Pooling {
    fn of(call: &Call) -> Result<Self> {
        let x = call.input(0)?;
        let options = call.options::<options::Pool2D>()?;
        let sizes = [options.height, options.width];
        let strides = [options.stride_h, options.stride_w];
        let windows = Window::all(&x, &sizes, &strides, &[1, 1], options.padding)?;
        let is_input = call.operator.inputs[0].is_some_and(|tensor| call.subgraph.inputs.contains(&tensor));
        let spares_padding = is_input && x.dtype.is_float() && x.len() >= FEWEST_UNPADDED_ELEMENTS;
        Ok(Self { x, vertical: windows[0], horizontal: windows[1], activation: options.activation, spares_padding })
    }

    /// Reduces `term` over each window of `x`. `border` must not change the result.
    fn pooled(
        &self,
        builder: &mut Builder,
        x: &View,
        windows: &[Window; 2],
        family: [Op; 4],
        border: &Expr,
        term: impl Fn(&Expr) -> Expr,
    ) -> Result<Expr> {
        const WINDOW_AXES: [usize; 2] = [IMAGE_RANK, IMAGE_RANK + 1];
        let reduced = |builder: &mut Builder, x: &View, windows: &[Window]| -> Result<View> {
            let reduced = builder.reduce(family, &term(&builder.read(&patches(x, windows))), &WINDOW_AXES)?;
            Ok(reduced.permute(&[BATCH, HEIGHT, WIDTH, CHANNELS]))
        };
        let runs = |window: &Window, axis: usize| self.spares_padding.then(|| window.runs(x.dims[axis], MOST_RUNS))?;
        let (Some(rows), Some(columns)) = (runs(&windows[0], HEIGHT), runs(&windows[1], WIDTH)) else {
            let padded = padded(builder, x, windows, border)?;
            return reduced(builder, &padded, windows).map(|all| builder.read(&all));
        };
        let mut bands = Vec::new();
        for (top, vertical) in rows {
            let part = |&(left, horizontal): &(usize, Window)| {
                reduced(
                    builder,
                    &x.slice(HEIGHT, top, vertical.reach()).slice(WIDTH, left, horizontal.reach()),
                    &[vertical, horizontal],
                )
            };
            let parts = columns.iter().map(part).collect::<Result<Vec<_>>>()?;
            bands.push(builder.concatenate(&parts, WIDTH)?);
        }
        builder.concatenate(&bands, HEIGHT).map(|all| builder.read(&all))
    }

    /// The sum of `term` over each window.
    fn sums(&self, builder: &mut Builder, term: impl Fn(&Expr) -> Expr) -> Result<Expr> {
        self.pooled(builder, &self.x, &[self.vertical, self.horizontal], Op::ADD, &Expr::int(0), term)
    }

    /// How many cells of each window are inside the input.
    fn cell_counts(&self, builder: &mut Builder) -> Result<Expr> {
        let mut product = Expr::int(1);
        for (window, axis) in [(self.vertical, HEIGHT), (self.horizontal, WIDTH)] {
            let inside = |position: usize| window.inside(position, self.x.dims[axis]).len() as i64;
            let counts = builder.ints(DType::I32, (0..window.count).map(inside))?;
            product = product * builder.read(&counts.along(axis, IMAGE_RANK));
        }
        Ok(product)
    }

    fn finish(&self, builder: &mut Builder, call: &Call, value: &Expr) -> Result<View> {
        if !self.x.is_quantized() {
            return builder.map(self.x.dtype, &self.activation.clamp(value)?);
        }
        let (low, high) = call.output_affine()?.limits(self.activation.bounds()?);
        builder.map(self.x.dtype, &value.clamp(low, high))
    }
}

pub fn max(builder: &mut Builder, call: &Call) -> Result<View> {
    let pooling = Pooling::of(call)?;
    let Pooling { ref x, vertical, horizontal, .. } = pooling;
    let lowest =
        if x.dtype.is_float() { Expr::float(f32::NEG_INFINITY) } else { Expr::literal(Number::I64(x.dtype.range().0)) };
    // A large window is two thin ones.
    let passes = if vertical.size.min(horizontal.size) > 3 * vertical.stride {
        let keep = |len: usize| Window { size: 1, stride: 1, dilation: 1, before: 0, count: len };
        vec![[vertical, keep(x.dims[WIDTH])], [keep(vertical.count), horizontal]]
    } else {
        vec![[vertical, horizontal]]
    };
    let mut largest = x.view.clone();
    for windows in &passes {
        let value = pooling.pooled(builder, &largest, windows, Op::MAX, &lowest, Expr::clone)?;
        largest = builder.map(x.dtype, &value)?;
    }
    pooling.finish(builder, call, &builder.read(&largest))
}

pub fn average(builder: &mut Builder, call: &Call) -> Result<View> {
    let pooling = Pooling::of(call)?;
    // The factor leaves room for rounding.
    let cells = 2 * pooling.vertical.size * pooling.horizontal.size;
    let sum = pooling.sums(builder, |value| value.summable(cells))?;
    let count = pooling.cell_counts(builder)?.to(sum.lane());
    let mean = if pooling.x.dtype.is_float() { sum / count } else { rounded_quotient(&sum, &count) };
    pooling.finish(builder, call, &mean)
}

/// Of integers, with halves rounded away from zero.
fn rounded_quotient(sum: &Expr, count: &Expr) -> Expr {
    let half = count >> 1;
    let nudged = sum + sum.greater(0).select(&half, -&half);
    // Below 2^23, no quotient of floats rounds up to a whole number.
    if nudged.fits((-1 << 23, 1 << 23)) {
        (nudged.to(Lane::F32) / count.to(Lane::F32)).to(Lane::I32)
    } else {
        nudged / count
    }
}

pub fn l2(builder: &mut Builder, call: &Call) -> Result<View> {
    let pooling = Pooling::of(call)?;
    let squares = pooling.sums(builder, Expr::square)?;
    let root = (squares / pooling.cell_counts(builder)?.to(Lane::F32)).then(Op::Sqrt);
    pooling.finish(builder, call, &root)
}

pub fn reduce_window(builder: &mut Builder, call: &Call) -> Result<View> {
    let family = match call.options::<options::ReduceWindow>()?.function {
        1 => Op::ADD,
        2 => Op::MUL,
        3 | 5 => Op::MIN,
        4 | 6 => Op::MAX,
        other => bail!("function {other} is unknown"),
    };
    let window = [call.sizes(builder, 2)?, call.sizes(builder, 3)?, call.sizes(builder, 4)?];
    over_windows(builder, &call.input(0)?.view, &call.scalar(1)?, family, window)
}

/// Reduces `start` and each window of `x`. `window` has a size, a stride and a dilation for every axis.
pub fn over_windows(
    builder: &mut Builder,
    x: &View,
    start: &View,
    family: [Op; 4],
    window: [Vec<usize>; 3],
) -> Result<View> {
    let rank = x.rank();
    ensure!(window.iter().all(|list| list.len() == rank), "its window does not match shape {:?}", x.dims);
    let [sizes, strides, dilations] = &window;
    // With a batch and a channel around them, all its axes are spatial.
    let image = x.insert_axis(rank, 1).insert_axis(0, 1);
    let cells = patches(&image, &Window::all(&image, sizes, strides, dilations, Padding::Valid)?);
    let reduced = builder.reduce(family, &builder.read(&cells), &Vec::from_iter(image.rank()..cells.rank()))?;
    let reduced = builder.read(&reduced.permute(&Vec::from_iter(1..=rank)));
    builder.map(x.dtype, &reduced.with(Op::of(family, reduced.lane()), builder.read(start)))
}
