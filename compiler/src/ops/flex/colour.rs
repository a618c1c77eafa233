//! Colours, which lie along the last axis.

use super::floats;
use crate::ops::prelude::*;

/// `change` makes the three components of each colour from the three that it has.
pub fn converted(builder: &mut Builder, call: &Call, change: impl FnOnce([Expr; 3]) -> [Expr; 3]) -> Result<View> {
    let x = floats(call, 0)?;
    ensure!(x.last_dim()? == 3, "its last axis must have three colours, and shape {:?} has not", x.dims);
    let whole = builder.buffer(x.dtype, &x.dims)?;
    let components = change([0, 1, 2].map(|at| builder.read(&x.index(x.rank() - 1, at))));
    let places = (0..3).map(|at| whole.index(x.rank() - 1, at).into());
    builder.assemble(&whole, places.zip(components).collect())
}

pub fn to_hsv([red, green, blue]: [Expr; 3]) -> [Expr; 3] {
    let value = red.max(&green).max(&blue);
    let range = &value - red.min(&green).min(&blue);
    let near = |ahead: &Expr, behind: &Expr, sixths: f32| ((ahead - behind) / &range + sixths) / 6;
    let unless_red = green.equal(&value).select(&near(&blue, &red, 2.0), near(&red, &green, 4.0));
    let hue = range.greater(0).select(&red.equal(&value).select(&near(&green, &blue, 0.0), unless_red), 0);
    [hue.less(0).select(&(&hue + 1), &hue), value.greater(0).select(&(&range / &value), 0), value]
}

/// The red, green and blue of a hue at its fullest.
fn pure(hue: &Expr) -> [Expr; 3] {
    let distance = |sixths: i32| (hue * 6 - sixths).abs();
    [distance(3) - 1, Expr::float(2.0) - distance(2), Expr::float(2.0) - distance(4)].map(|share| share.clamp(0, 1))
}

pub fn to_rgb([hue, saturation, value]: [Expr; 3]) -> [Expr; 3] {
    pure(&hue).map(|share| ((share - 1) * &saturation + 1) * &value)
}

/// It keeps the lowest and the highest component, whatever their signs.
pub fn adjust_hue(builder: &mut Builder, call: &Call) -> Result<View> {
    let turn = builder.read(&call.scalar(1)?);
    converted(builder, call, |rgb| {
        let lowest = rgb[0].min(&rgb[1]).min(&rgb[2]);
        let [hue, _, highest] = to_hsv(rgb);
        let hue = hue + turn;
        pure(&(&hue - hue.then(Op::Floor))).map(|share| share * (&highest - &lowest) + &lowest)
    })
}

pub fn adjust_saturation(builder: &mut Builder, call: &Call) -> Result<View> {
    let factor = builder.read(&call.scalar(1)?);
    converted(builder, call, |rgb| {
        let [hue, saturation, value] = to_hsv(rgb);
        to_rgb([hue, (saturation * factor).clamp(0, 1), value])
    })
}

/// Scales each channel's distance from its mean over the image.
pub fn adjust_contrast(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = floats(call, 0)?;
    let axes = [axis_of(-3, x.rank())?, x.rank() - 2];
    let sum = builder.reduce(Op::ADD, &builder.read(&x), &axes)?;
    let mean = builder.keep(&(builder.read(&sum) / (x.dims[axes[0]] * x.dims[axes[1]]) as i64))?;
    builder.map(x.dtype, &((builder.read(&x) - &mean) * builder.read(&call.scalar(1)?) + mean))
}
