//! Complex numbers and the Fourier transform. A complex element is two `f32` seen as one `i64`.

use super::prelude::*;
use std::f64::consts::TAU;

/// The real and the imaginary parts.
type Parts = (View, View);

fn parts(complex: &View) -> Parts {
    let doubled = complex.with_axes(complex.axes().map(|(len, stride)| (len, 2 * stride)));
    let real = View { dtype: DType::F32, offset: 2 * complex.offset, step: 2 * complex.step, ..doubled };
    (real.clone(), View { offset: real.offset + 1, ..real })
}

pub fn complex_input(call: &Call, input: usize) -> Result<Parts> {
    ensure!(call.is_complex(input), "input {input} must have type complex64");
    Ok(parts(&call.view(input)?))
}

pub fn complex(builder: &mut Builder, real: &Expr, imaginary: &Expr) -> Result<View> {
    let whole = builder.buffer(DType::I64, &real.broadcast(&imaginary.dims()?).dims()?)?;
    let (first, second) = parts(&whole);
    builder.assemble(&whole, vec![(first.into(), real.clone()), (second.into(), imaginary.clone())])
}

fn read(builder: &Builder, parts: &Parts) -> (Expr, Expr) {
    (builder.read(&parts.0), builder.read(&parts.1))
}

fn times((a, b): &(Expr, Expr), (c, d): &(Expr, Expr)) -> (Expr, Expr) {
    (a * c - b * d, a * d + b * c)
}

pub fn complex_abs(builder: &mut Builder, call: &Call) -> Result<View> {
    let (real, imaginary) = read(builder, &complex_input(call, 0)?);
    // Scaling by a power of two keeps the squares of huge and tiny numbers in range.
    let size = real.abs().max(imaginary.abs());
    let scale = size
        .greater(1e18)
        .select(&Expr::float(2_f32.powi(-70)), size.less(1e-18).select(&Expr::float(2_f32.powi(80)), 1));
    builder.map(DType::F32, &(((real * &scale).square() + (imaginary * &scale).square()).then(Op::Sqrt) / scale))
}

pub fn complex_mul(builder: &mut Builder, call: &Call) -> Result<View> {
    let (real, imaginary) = times(&read(builder, &complex_input(call, 0)?), &read(builder, &complex_input(call, 1)?));
    complex(builder, &real, &imaginary)
}

/// `exp(-2πi k / period)` for the first `len` values of `k`, along the first of `rank` axes.
fn twiddles(builder: &mut Builder, len: usize, period: usize, rank: usize) -> Result<(Expr, Expr)> {
    let mut table =
        |function: fn(f64) -> f64| builder.floats((0..len).map(|k| function(-TAU * k as f64 / period as f64) as f32));
    let tables = (table(f64::cos)?.along(0, rank), table(f64::sin)?.along(0, rank));
    Ok(read(builder, &tables))
}

/// Transforms along the first axis of `[len, batch]`, by Stockham's algorithm. Vectors run along the batch.
fn transform(builder: &mut Builder, mut data: Parts) -> Result<Parts> {
    let [len, batch] = data.0.shape()?;
    for done in (0..len.ilog2()).map(|stage| 1 << stage) {
        // Row k holds frequency k of `len / done` interleaved transforms of length `done`.
        let half =
            |view: &View, which: usize| view.split_axis(0, len / done).split_axis(1, len / done / 2).index(1, which);
        let (even, odd) = (
            read(builder, &(half(&data.0, 0), half(&data.1, 0))),
            read(builder, &(half(&data.0, 1), half(&data.1, 1))),
        );
        let turned = if done == 1 { odd } else { times(&odd, &twiddles(builder, done, 2 * done, 3)?) };
        let next = builder.buffer(DType::F32, &[2, 2, done, len / done / 2, batch])?;
        let place = |part: usize, which: usize| Access::from(next.index(0, part).index(0, which));
        let (sums, differences) =
            ([&even.0 + &turned.0, &even.1 + &turned.1], [&even.0 - &turned.0, &even.1 - &turned.1]);
        let pieces =
            (0..2).flat_map(|part| [(place(part, 0), sums[part].clone()), (place(part, 1), differences[part].clone())]);
        builder.assemble(&next, pieces.collect())?;
        let next = builder.reshape(&next, &[2, len, batch])?;
        data = (next.index(0, 0), next.index(0, 1));
    }
    Ok(data)
}

/// The first `len / 2 + 1` frequencies of real columns, from a complex transform of half the length.
fn real_transform(builder: &mut Builder, x: &View) -> Result<Parts> {
    let half = x.dims[0] / 2;
    let packed = transform(builder, (x.stride(0, 0, half, 2), x.stride(0, 1, half, 2)))?;
    // Frequency `half` is frequency zero again.
    let mut wrapped = |view: &View| builder.concatenate(&[view.clone(), view.slice(0, 0, 1)], 0);
    let packed = (wrapped(&packed.0)?, wrapped(&packed.1)?);
    let (ahead, behind) = (read(builder, &packed), read(builder, &(packed.0.reverse(0), packed.1.reverse(0))));
    let odd = times(&(&ahead.1 + &behind.1, &behind.0 - &ahead.0), &twiddles(builder, half + 1, 2 * half, 2)?);
    let (real, imaginary) = ((ahead.0 + behind.0 + odd.0) * 0.5, (ahead.1 - behind.1 + odd.1) * 0.5);
    Ok((builder.map(DType::F32, &real)?, builder.map(DType::F32, &imaginary)?))
}

pub fn rfft_2d(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, lens) = (call.input(0)?, call.sizes(builder, 1)?);
    let (&[height, width], Some(rank)) = (&lens[..], x.rank().checked_sub(2)) else {
        bail!("it needs two lengths and two axes")
    };
    ensure!(
        height.is_power_of_two() && width.is_power_of_two() && width > 1,
        "its lengths {lens:?} must be powers of two"
    );
    ensure!(x.dtype == DType::F32, "operands of type {} are not supported", x.dtype);
    let (batch, bins) = (x.dims[..rank].iter().product(), width / 2 + 1);
    let cropped = x.slice(rank, 0, height.min(x.dims[rank])).slice(rank + 1, 0, width.min(x.dims[rank + 1]));
    let cropped = builder.reshape(&cropped, &[batch, cropped.dims[rank], cropped.dims[rank + 1]])?.permute(&[2, 1, 0]);
    let columns = builder.row_major(&cropped)?;
    let columns =
        builder.pad(&columns, &[(0, width - columns.dims[0]), (0, height - columns.dims[1]), (0, 0)], &Expr::int(0))?;
    let columns = builder.reshape(&columns, &[width, height * batch])?;
    let across = real_transform(builder, &columns)?;
    let mut turned = |view: &View| {
        builder
            .reshape(view, &[bins, height, batch])
            .and_then(|view| builder.reshape(&view.permute(&[1, 0, 2]), &[height, bins * batch]))
    };
    let turned = (turned(&across.0)?, turned(&across.1)?);
    let down = transform(builder, turned)?;
    // The batch stays innermost: whoever needs another order pays for one transpose, of the final values.
    let (real, imaginary) = read(builder, &down);
    let result = complex(builder, &real, &imaginary)?;
    let result = builder.reshape(&result, &[height, bins, batch])?.permute(&[2, 0, 1]);
    builder.reshape(&result, &[&x.dims[..rank], &[height, bins]].concat())
}
