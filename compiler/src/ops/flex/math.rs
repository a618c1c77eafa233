//! Functions of single elements, and running totals.

use super::{floats, has_channels_first};
use crate::ops::elementwise::arithmetic;
use crate::ops::prelude::*;
use crate::ops::reduce::cumulative;
use std::f32::consts::{FRAC_2_SQRT_PI, SQRT_2};

pub fn erf(x: &Expr) -> Expr {
    // Near zero the distribution function loses the result's digits, and the series is quick.
    let square = x.square();
    let series = [1.0 / 10.0, -1.0 / 3.0, 1.0].iter().fold(Expr::float(-1.0 / 42.0), |sum, &term| sum * &square + term);
    x.abs().less(0.25).select(&(series * x * FRAC_2_SQRT_PI), (x * SQRT_2).then(Op::NormalCdf) * 2 - 1)
}

pub fn cosh(x: &Expr) -> Expr {
    // The square of this root overflows no sooner than the result does.
    let root = (x.abs() * 0.5).then(Op::Exp);
    &root * 0.5 * &root + Expr::float(0.5) / &root / &root
}

pub fn sinh(x: &Expr) -> Expr {
    x.then(Op::Tanh) * cosh(x)
}

/// `ln(exp(a) + exp(b))`
fn log_of_sum(a: &Expr, b: &Expr) -> Expr {
    let larger = a.max(b);
    let ratio = a.equal(b).select(&Expr::float(1.0), (-&(a - b).abs()).then(Op::Exp));
    larger + ratio.less(1e-3).select(&(&ratio - ratio.square() * 0.5), (&ratio + 1).then(Op::Log))
}

pub fn softplus(x: &Expr) -> Expr {
    log_of_sum(x, &Expr::float(0.0))
}

pub fn selu(x: &Expr) -> Expr {
    x.less(0).select(&(x.then(Op::ExpMinusOne) * 1.673_263_2), x) * 1.050_701
}

pub fn bitwise_or(builder: &mut Builder, call: &Call) -> Result<View> {
    arithmetic::plain(builder, call, |x, y| x ^ y ^ (x & y))
}

pub fn bias_add(builder: &mut Builder, call: &Call) -> Result<View> {
    let [x, bias] = arithmetic::operands(call)?;
    bias.shape::<1>()?;
    let axis = axis_of(if has_channels_first(call)? { 1 } else { -1 }, x.rank())?;
    builder.map(x.dtype, &(builder.read(&x) + builder.read(&bias.along(axis, x.rank()))))
}

pub fn cumprod(builder: &mut Builder, call: &Call) -> Result<View> {
    cumulative(builder, call, &Expr::int(1), |product, factor| product * factor)
}

pub fn cumulative_logsumexp(builder: &mut Builder, call: &Call) -> Result<View> {
    let lowest = if floats(call, 0)?.dtype == DType::F16 { -65504.0 } else { f32::MIN };
    cumulative(builder, call, &Expr::float(lowest), log_of_sum)
}
