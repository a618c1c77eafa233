//! Reductions along axes.

use super::movement::shape::axes_of;
use super::prelude::*;
use super::quantized::{Affine, Multiplier};
use super::recurrent::scan;
use std::slice::from_ref;

/// So many running sums fill vectors, once their terms lie side by side.
const FEWEST_TRANSPOSED_SUMS: usize = 8;

struct Reduction {
    x: Tensor,
    axes: Vec<usize>,
    keep_dims: bool,
}

impl Reduction {
    fn of(builder: &Builder, call: &Call) -> Result<Self> {
        let x = call.input(0)?;
        let axes = if x.rank() == 0 { Vec::new() } else { axes_of(&call.ints(builder, 1)?, x.rank())? };
        Ok(Self { x, axes, keep_dims: call.options::<options::Reducer>()?.keep_dims })
    }

    fn count(&self) -> usize {
        self.axes.iter().map(|&axis| self.x.dims[axis]).product()
    }

    fn of_values(&self, builder: &mut Builder, family: [Op; 4], values: &Expr) -> Result<Expr> {
        let reduced = builder.reduce(family, values, &self.axes)?;
        Ok(builder.read(&reduced))
    }

    /// The sum, divided by `divisor`.
    fn quantized_sum(&self, builder: &mut Builder, output: Affine, divisor: i64) -> Result<Expr> {
        let input = self.x.affine()?;
        let multiplier = Multiplier::between(input, output)?.divided_by(divisor);
        let lane = input.centred(builder, &self.x).summable(self.count()).lane();
        let stored_sum = self.of_values(builder, Op::ADD, &builder.read(&self.x).to(lane))?;
        let sum = stored_sum - i64::from(input.zero) * self.count() as i64;
        multiplier.requantize(builder, &sum, output, self.x.dtype.range())
    }

    /// The reference rescales after every factor, so their order matters.
    fn quantized_product(&self, builder: &mut Builder, output: Affine) -> Result<Expr> {
        let Self { x, axes, .. } = self;
        let count = self.count();
        ensure!(count > 0, "a quantised product of nothing is not defined");
        let input = x.affine()?;
        let multiplier = Multiplier::new(input.wide_scale() / output.wide_scale().powf(1.0 / count as f64))?;
        let result_dims = Vec::from_iter((0..x.rank()).map(|axis| if axes.contains(&axis) { 1 } else { x.dims[axis] }));
        let kept_axes = Vec::from_iter((0..x.rank()).filter(|axis| !axes.contains(axis)));
        let reduced_axes_first = x.permute(&[&axes[..], &kept_axes].concat());
        let factors = builder.reshape(&reduced_axes_first, &[&[count], &result_dims[..]].concat())?;
        let first = builder.map(DType::I32, &input.centred(builder, &factors.index(0, 0)))?;
        let multiply = |builder: &mut Builder, factor: &[View], product: &[View]| {
            let next = builder.read(&product[0]).to(Lane::I64) * input.centred(builder, &factor[0]).to(Lane::I64);
            Ok(vec![builder.map(DType::I32, &multiplier.apply_wide(&next))?])
        };
        let product = scan(builder, &[factors.slice(0, 1, count - 1)], &[first], multiply)?.last;
        Ok((multiplier.apply_wide(&builder.read(&product[0])) + output.zero).saturate(x.dtype))
    }

    fn finish(&self, builder: &mut Builder, dtype: DType, value: &Expr) -> Result<View> {
        let stays = |axis: &usize| self.keep_dims || !self.axes.contains(axis);
        Ok(builder.map(dtype, value)?.permute(&Vec::from_iter((0..self.x.rank()).filter(stays))))
    }
}

pub fn sum(builder: &mut Builder, call: &Call) -> Result<View> {
    let reduction = Reduction::of(builder, call)?;
    let x = &reduction.x;
    let result = if x.is_quantized() {
        reduction.quantized_sum(builder, call.output_affine()?, 1)?
    } else {
        reduction.of_values(builder, Op::ADD, &builder.read(x))?
    };
    reduction.finish(builder, x.dtype, &result)
}

pub fn mean(builder: &mut Builder, call: &Call) -> Result<View> {
    let reduction = Reduction::of(builder, call)?;
    let x = &reduction.x;
    let count = reduction.count() as i64;
    let result = if x.is_quantized() {
        reduction.quantized_sum(builder, call.output_affine()?, count.max(1))?
    } else {
        let values = if x.dtype.is_float() { builder.read(x) } else { builder.read(x).to(Lane::I64) };
        reduction.of_values(builder, Op::ADD, &values)? / count
    };
    reduction.finish(builder, x.dtype, &result)
}

pub fn extreme(builder: &mut Builder, call: &Call, family: [Op; 4]) -> Result<View> {
    let reduction = Reduction::of(builder, call)?;
    let dtype = reduction.x.dtype;
    let result = reduction.of_values(builder, family, &builder.read(&reduction.x))?;
    let result = match dtype {
        // TensorFlow does not pass over NaN.
        _ if dtype.is_float() && call.operator.is_flex() => {
            let values = builder.read(&reduction.x);
            reduction.of_values(builder, Op::MIN, &values.equal(&values))?.select(&result, f32::NAN)
        }
        // The reference starts from the type's finite extreme, which shows when nothing beats it.
        DType::F32 if family == Op::MAX => result.max(f32::MIN),
        DType::F32 => result.min(f32::MAX),
        _ if dtype.is_float() => result,
        _ => result.saturate(dtype),
    };
    reduction.finish(builder, dtype, &result)
}

pub fn product(builder: &mut Builder, call: &Call) -> Result<View> {
    let reduction = Reduction::of(builder, call)?;
    let x = &reduction.x;
    let result = if x.is_quantized() {
        reduction.quantized_product(builder, call.output_affine()?)?
    } else {
        reduction.of_values(builder, Op::MUL, &builder.read(x))?
    };
    reduction.finish(builder, x.dtype, &result)
}

/// The first position of the extreme along `axis`, which stays with length one.
pub fn position_of_extreme(builder: &mut Builder, x: &View, axis: usize, family: [Op; 4]) -> Result<Expr> {
    let len = x.dims[axis] as i64;
    ensure!(len > 0, "an empty axis has no extreme");
    let extreme = builder.reduce(family, &builder.read(x), &[axis])?;
    let is_extreme = builder.read(x).equal(builder.read(&extreme));
    // The reduction passes over NaN, so where all values are NaN none equals it. The answer is then the first.
    let none = if x.dtype.is_float() { len } else { len - 1 };
    let positions = is_extreme.select(&builder.iota(x.dims[axis], axis, x.rank())?, none);
    let first = builder.reduce(Op::MIN, &positions, &[axis])?;
    let first = builder.read(&first);
    Ok(if x.dtype.is_float() { first.less(len).select(&first, 0).known_within((0, len - 1)) } else { first })
}

pub fn arg(builder: &mut Builder, call: &Call, family: [Op; 4]) -> Result<View> {
    let x = call.input(0)?;
    let axis = axis_of(call.int(builder, 1)?, x.rank())?;
    let position = position_of_extreme(builder, &x, axis, family)?;
    Ok(builder.map(call.output_dtype()?, &position)?.index(axis, 0))
}

pub fn cumsum(builder: &mut Builder, call: &Call) -> Result<View> {
    cumulative(builder, call, &Expr::int(0), |sum, term| sum + term)
}

/// The running results of `combine` along an axis, from `start`.
pub fn cumulative(builder: &mut Builder, call: &Call, start: &Expr, combine: fn(&Expr, &Expr) -> Expr) -> Result<View> {
    let x = call.input(0)?;
    let options = call.options::<options::Cumsum>()?;
    ensure!(!x.is_quantized(), "quantised operands are not supported");
    let axis = axis_of(call.int(builder, 1)?, x.rank())?;
    let directed = |view: &View| if options.reverse { view.reverse(0) } else { view.clone() };
    let mut terms = directed(&x.move_axis(axis, 0));
    if terms.strides[0].abs() == 1 && terms.axes_from(1).len() >= FEWEST_TRANSPOSED_SUMS {
        terms = directed(&builder.row_major(&x.move_axis(axis, 0))?);
    }
    let zero = builder.map(x.dtype, &start.broadcast(&terms.dims[1..]))?;
    let add = |builder: &mut Builder, term: &[View], sum: &[View]| {
        Ok(vec![builder.map(x.dtype, &combine(&builder.read(&sum[0]), &builder.read(&term[0])))?])
    };
    let mut sums = scan(builder, from_ref(&terms), from_ref(&zero), add)?.history;
    if options.exclusive {
        sums = builder.concatenate(&[zero.insert_axis(0, 1), sums], 0)?.slice(0, 0, terms.dims[0]);
    }
    Ok(directed(&sums).move_axis(0, axis))
}
