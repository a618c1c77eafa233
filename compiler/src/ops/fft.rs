//! Fourier transforms of any length.

use super::complex::{Complex, complex_input};
use super::linear::dense::multiply;
use super::prelude::*;
use std::f64::consts::TAU;
use std::ops::Range;

/// `exp(-2πi k / period)` for the first `len` values of `k`, along the first of `rank` axes.
fn twiddles(builder: &mut Builder, len: usize, period: usize, rank: usize) -> Result<Complex<Expr>> {
    let angles = (0..len).map(|k| -TAU * k as f64 / period as f64);
    let real = builder.floats(angles.clone().map(|angle| angle.cos() as f32))?;
    let imaginary = builder.floats(angles.map(|angle| angle.sin() as f32))?;
    Ok(Complex { real, imaginary }.map(|table| builder.read(&table.along(0, rank))))
}

/// The same as [`transform`], by one matrix product.
fn by_matrix(builder: &mut Builder, data: &Complex<View>) -> Result<Complex<View>> {
    let len = data.real.dims[0];
    // Rows and columns have the real parts first, and then the imaginary ones.
    let entry = |at: usize| {
        let (row, column) = (at / (2 * len), at % (2 * len));
        let quarters = (column / len) as f64 - (row / len) as f64;
        libm::cos(TAU * (quarters / 4.0 - (row * column % len) as f64 / len as f64)) as f32
    };
    let matrix = builder.once(("fourier", len), |builder| builder.floats((0..4 * len * len).map(entry)))?;
    let parts = builder.concatenate(&[data.real.clone(), data.imaginary.clone()], 0)?;
    let result = multiply(builder, &matrix.split_axis(0, 2 * len), &parts.permute(&[1, 0]))?;
    Ok(Complex { real: result.slice(0, 0, len), imaginary: result.slice(0, len, len) })
}

/// Transforms along the first axis of `[len, batch]`, by Stockham's algorithm. Vectors run along the batch.
fn transform(builder: &mut Builder, mut data: Complex<View>) -> Result<Complex<View>> {
    let [len, batch] = data.real.shape()?;
    let odd = len >> len.trailing_zeros();
    if odd > 1 {
        let interleaved = data.try_map(|part| builder.reshape(part, &[odd, len / odd * batch]))?;
        data = by_matrix(builder, &interleaved)?.try_map(|part| builder.reshape(part, &[len, batch]))?;
    }
    for done in (0..len.trailing_zeros()).map(|stage| odd << stage) {
        // Row k holds frequency k of `len / done` interleaved transforms of length `done`.
        let pairs = len / done / 2;
        let halves = data.map(|part| part.split_axis(0, 2 * pairs).split_axis(1, pairs));
        let even = halves.map(|part| part.index(1, 0)).read(builder);
        let odd = halves.map(|part| part.index(1, 1)).read(builder);
        let turned = if done == 1 { odd } else { odd.times(&twiddles(builder, done, 2 * done, 3)?) };
        let next = builder.buffer(DType::F32, &[2, 2, done, pairs, batch])?;
        let place = |part: usize, half: usize| Access::from(next.index(0, part).index(0, half));
        let pieces = vec![
            (place(0, 0), &even.real + &turned.real),
            (place(0, 1), &even.real - &turned.real),
            (place(1, 0), &even.imaginary + &turned.imaginary),
            (place(1, 1), &even.imaginary - &turned.imaginary),
        ];
        builder.assemble(&next, pieces)?;
        let next = builder.reshape(&next, &[2, len, batch])?;
        data = Complex { real: next.index(0, 0), imaginary: next.index(0, 1) };
    }
    Ok(data)
}

/// The first `len / 2 + 1` frequencies of real columns, from a complex transform of half the length.
pub fn real_transform(builder: &mut Builder, x: &View) -> Result<Complex<View>> {
    let half = x.dims[0] / 2;
    if !x.dims[0].is_multiple_of(2) {
        let imaginary = builder.zeros(DType::F32, &x.dims)?;
        return Ok(transform(builder, Complex { real: x.clone(), imaginary })?.map(|part| part.slice(0, 0, half + 1)));
    }
    let packed = transform(builder, Complex { real: x.stride(0, 0, half, 2), imaginary: x.stride(0, 1, half, 2) })?;
    // Frequency `half` is frequency zero again.
    let wrapped = packed.try_map(|part| builder.concatenate(&[part.clone(), part.slice(0, 0, 1)], 0))?;
    let ahead = wrapped.read(builder);
    let behind = wrapped.map(|part| part.reverse(0)).read(builder);
    let odd = Complex { real: &ahead.imaginary + &behind.imaginary, imaginary: &behind.real - &ahead.real };
    let turned = odd.times(&twiddles(builder, half + 1, 2 * half, 2)?);
    Ok(Complex {
        real: builder.map(DType::F32, &((ahead.real + behind.real + turned.real) * 0.5))?,
        imaginary: builder.map(DType::F32, &((ahead.imaginary - behind.imaginary + turned.imaginary) * 0.5))?,
    })
}

/// Lets `change` work on `axis` as the first of `[len, batch]`. The batch stays innermost in memory: whoever needs
/// another order pays for one transpose, of the final values.
fn along(
    builder: &mut Builder,
    data: &Complex<View>,
    axis: usize,
    change: impl FnOnce(&mut Builder, Complex<View>) -> Result<Complex<View>>,
) -> Result<Complex<View>> {
    // The other axes keep their order in memory, so that they merge without a copy.
    let others = data.real.order().into_iter().filter(|&other| other != axis);
    let order = Vec::from_iter([axis].into_iter().chain(others));
    let back = Vec::from_iter((0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis)));
    let dims = data.real.permute(&order).dims;
    let columns =
        data.try_map(|part| builder.reshape(&part.permute(&order), &[dims[0], dims[1..].iter().product()]))?;
    let changed = change(builder, columns)?;
    changed.try_map(|part| Ok(builder.reshape(part, &[&part.dims[..1], &dims[1..]].concat())?.permute(&back)))
}

/// [`transform`] along each of `axes`. The inverse lacks its division.
fn along_each(builder: &mut Builder, data: Complex<View>, axes: Range<usize>, inverse: bool) -> Result<Complex<View>> {
    let oriented =
        |data: Complex<View>| if inverse { Complex { real: data.imaginary, imaginary: data.real } } else { data };
    let along_axis = |data: Complex<View>, axis: usize| {
        if data.real.dims[axis] == 1 {
            return Ok(data);
        }
        along(builder, &data, axis, |builder, columns| {
            let columns = columns.try_map(|part| with_rows_whole(builder, part))?;
            transform(builder, columns)
        })
    };
    axes.rev().try_fold(oriented(data), along_axis).map(oriented)
}

fn with_rows_whole(builder: &mut Builder, columns: &View) -> Result<View> {
    if columns.strides[1] > 1 { builder.row_major(columns) } else { Ok(columns.clone()) }
}

/// The last `count` axes of `x`, none of which may be empty.
fn last_axes(x: &View, count: usize) -> Result<Range<usize>> {
    ensure!(count <= x.rank() && x.len() > 0, "shape {:?} is empty or has fewer than {count} axes", x.dims);
    Ok(x.rank() - count..x.rank())
}

/// `x` with its last axes cropped or padded with zeros to `lens`.
fn resized(builder: &mut Builder, x: &View, lens: &[usize]) -> Result<View> {
    let mut cropped = x.clone();
    let mut margins = vec![(0, 0); x.rank()];
    for (axis, &len) in last_axes(x, lens.len())?.zip(lens) {
        cropped = cropped.slice(axis, 0, len.min(x.dims[axis]));
        margins[axis].1 = len - cropped.dims[axis];
    }
    builder.pad(&cropped, &margins, &Expr::int(0))
}

/// The lengths of a real transform along `count` axes.
fn lens_of(builder: &Builder, call: &Call, count: usize) -> Result<Vec<usize>> {
    let lens = call.sizes(builder, 1)?;
    ensure!(lens.len() == count && !lens.contains(&0), "it needs {count} positive lengths, and has {lens:?}");
    Ok(lens)
}

/// Along the last `count` axes.
pub fn fft(builder: &mut Builder, call: &Call, count: usize, inverse: bool) -> Result<View> {
    let x = complex_input(call, 0)?;
    let axes = last_axes(&x.real, count)?;
    let divisor = if inverse { x.real.dims[axes.clone()].iter().product() } else { 1 } as i64;
    let result = along_each(builder, x, axes, inverse)?;
    result.map(|part| builder.read(part) / divisor).interleaved_like(builder, &result.real)
}

pub fn rfft(builder: &mut Builder, call: &Call, count: usize) -> Result<View> {
    let x = call.input(0)?;
    ensure!(x.dtype == DType::F32, "operands of type {} are not supported", x.dtype);
    let lens = lens_of(builder, call, count)?;
    let x = resized(builder, &x, &lens)?;
    let last = x.rank() - 1;
    let rows = Complex { imaginary: x.with_axes(x.axes().map(|(len, _)| (len, 0))), real: x };
    let across = along(builder, &rows, last, |builder, columns| {
        let columns = builder.row_major(&columns.real)?;
        real_transform(builder, &columns)
    })?;
    let result = along_each(builder, across, last + 1 - count..last, false)?;
    result.read(builder).interleaved_like(builder, &result.real)
}

pub fn irfft(builder: &mut Builder, call: &Call, count: usize) -> Result<View> {
    let lens = lens_of(builder, call, count)?;
    let len = lens[count - 1];
    let given = [&lens[..count - 1], &[len / 2 + 1]].concat();
    let x = complex_input(call, 0)?.try_map(|part| resized(builder, part, &given))?;
    let last = x.real.rank() - 1;
    let lower = along_each(builder, x, last + 1 - count..last, true)?;
    // The upper frequencies are the conjugates of the lower ones.
    let mirrored = lower.map(|part| part.slice(last, 1, (len - 1) / 2).reverse(last));
    let negated = builder.map(DType::F32, &-&builder.read(&mirrored.imaginary))?;
    let real = builder.concatenate(&[lower.real, mirrored.real], last)?;
    let imaginary = builder.concatenate(&[lower.imaginary, negated], last)?;
    let samples = along_each(builder, Complex { real, imaginary }, last..last + 1, true)?.real;
    builder.map(DType::F32, &(builder.read(&samples) / lens.iter().product::<usize>() as i64))
}
