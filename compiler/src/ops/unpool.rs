//! MediaPipe's pooling that remembers where each maximum was, and the way back.
//!
//! As in LiteRT, positions count down the columns of a window, and are the bits of integers in a float tensor.

use super::elementwise::convert::reinterpreted;
use super::prelude::*;
use super::reduce::position_of_extreme;
use super::window::{IMAGE_RANK, Window, padded, patches};

/// The height and the width of a window, and the padding.
fn window(call: &Call) -> Result<([usize; 2], Padding)> {
    let numbers = call.operator.custom_options.as_chunks().0.iter().map(|bytes| i64::from(i32::from_le_bytes(*bytes)));
    let &[padding @ (1 | 2), stride_w, stride_h, width, height, 0] = &lengths(&Vec::from_iter(numbers.take(6)))?[..]
    else {
        bail!("its options are not a padding, two strides and a window, with no activation");
    };
    ensure!([stride_h, stride_w] == [height, width] && height * width > 0, "its strides must equal its window");
    ensure!(call.view(0)?.dtype == DType::F32, "its input must be f32");
    Ok(([height, width], if padding == 1 { Padding::Same } else { Padding::Valid }))
}

pub fn max_with_positions(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let x = call.view(0)?;
    let (sizes, padding) = window(call)?;
    let windows = Window::all(&x, &sizes, &sizes, &[1, 1], padding)?;
    ensure!(windows.iter().all(|window| window.before == 0), "padding before the image is not supported");
    let cells = patches(&padded(builder, &x, &windows, &Expr::float(f32::NEG_INFINITY))?, &windows);
    // With the cells outermost, vectors run along the channels.
    let by_column = cells.permute(&[IMAGE_RANK + 1, IMAGE_RANK, 0, 1, 2, 3]);
    let cells = builder.reshape(&by_column, &[&[sizes[0] * sizes[1]], &cells.dims[..IMAGE_RANK]].concat())?;
    let largest = builder.reduce(Op::MAX, &builder.read(&cells), &[0])?.index(0, 0);
    let positions = position_of_extreme(builder, &cells, 0, Op::MAX)?;
    let positions = builder.map(DType::I32, &positions)?.index(0, 0);
    Ok(vec![largest, reinterpreted(builder, &positions, DType::F32)?])
}

pub fn unpool(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, positions) = (call.view(0)?, call.view(1)?);
    let ([window_h, window_w], _) = window(call)?;
    let [batch, height, width, channels] = x.shape()?;
    ensure!((positions.dtype, &positions.dims) == (x.dtype, &x.dims), "its positions do not match its input");
    let positions = reinterpreted(builder, &positions, DType::I32)?;
    let whole = builder.buffer(DType::F32, &[batch, height, window_h, width, window_w, channels])?;
    let position = builder.iota(window_w, 4, 6)? * window_h as i64 + builder.iota(window_h, 2, 6)?;
    let of_each_cell = |view: &View| builder.read(&view.insert_axis(3, 1).insert_axis(2, 1));
    let value = of_each_cell(&positions).equal(position).select(&of_each_cell(&x), 0);
    builder.assemble(&whole, vec![(whole.clone().into(), value)])?;
    builder.reshape(&whole, &[batch, height * window_h, width * window_w, channels])
}
