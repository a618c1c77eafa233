//! Complex numbers and the Fourier transform. A complex element is two `f32` seen as one `i64`.

use super::prelude::*;
use std::f64::consts::TAU;

/// The two parts of complex numbers, as views or as expressions.
pub struct Complex<Part> {
    pub real: Part,
    pub imaginary: Part,
}

impl Complex<View> {
    fn of_interleaved(complex: &View) -> Self {
        let doubled = complex.with_axes(complex.axes().map(|(len, stride)| (len, 2 * stride)));
        let moves = complex.moves.iter().map(|&(counter, stride)| (counter, 2 * stride)).collect();
        let real = View { dtype: DType::F32, offset: 2 * complex.offset, moves, ..doubled };
        Self { imaginary: View { offset: real.offset + 1, ..real.clone() }, real }
    }

    fn map<Part>(&self, change: impl Fn(&View) -> Part) -> Complex<Part> {
        Complex { real: change(&self.real), imaginary: change(&self.imaginary) }
    }

    fn try_map(&self, mut change: impl FnMut(&View) -> Result<View>) -> Result<Self> {
        Ok(Self { real: change(&self.real)?, imaginary: change(&self.imaginary)? })
    }

    pub fn read(&self, builder: &Builder) -> Complex<Expr> {
        self.map(|part| builder.read(part))
    }
}

impl Complex<Expr> {
    /// A tensor of type complex64.
    pub fn interleaved(self, builder: &mut Builder) -> Result<View> {
        let whole = builder.buffer(DType::I64, &self.real.broadcast(&self.imaginary.dims()?).dims()?)?;
        let places = Complex::of_interleaved(&whole);
        builder.assemble(&whole, vec![(places.real.into(), self.real), (places.imaginary.into(), self.imaginary)])
    }

    fn times(&self, other: &Self) -> Self {
        Self {
            real: &self.real * &other.real - &self.imaginary * &other.imaginary,
            imaginary: &self.real * &other.imaginary + &self.imaginary * &other.real,
        }
    }
}

pub fn complex_input(call: &Call, input: usize) -> Result<Complex<View>> {
    ensure!(call.is_complex(input), "input {input} must have type complex64");
    Ok(Complex::of_interleaved(&call.view(input)?))
}

pub fn complex_abs(builder: &mut Builder, call: &Call) -> Result<View> {
    let Complex { real, imaginary } = complex_input(call, 0)?.read(builder);
    // Scaling by a power of two keeps the squares of huge and tiny numbers in range.
    let size = real.abs().max(imaginary.abs());
    let unless_huge = size.less(1e-18).select(&Expr::float(2_f32.powi(80)), 1);
    let scale = size.greater(1e18).select(&Expr::float(2_f32.powi(-70)), unless_huge);
    let squares = (real * &scale).square() + (imaginary * &scale).square();
    builder.map(DType::F32, &(squares.then(Op::Sqrt) / scale))
}

pub fn complex_mul(builder: &mut Builder, call: &Call) -> Result<View> {
    let left = complex_input(call, 0)?.read(builder);
    let right = complex_input(call, 1)?.read(builder);
    left.times(&right).interleaved(builder)
}

/// `exp(-2πi k / period)` for the first `len` values of `k`, along the first of `rank` axes.
fn twiddles(builder: &mut Builder, len: usize, period: usize, rank: usize) -> Result<Complex<Expr>> {
    let angles = (0..len).map(|k| -TAU * k as f64 / period as f64);
    let real = builder.floats(angles.clone().map(|angle| angle.cos() as f32))?;
    let imaginary = builder.floats(angles.map(|angle| angle.sin() as f32))?;
    Ok(Complex { real, imaginary }.map(|table| builder.read(&table.along(0, rank))))
}

/// Transforms along the first axis of `[len, batch]`, by Stockham's algorithm. Vectors run along the batch.
fn transform(builder: &mut Builder, mut data: Complex<View>) -> Result<Complex<View>> {
    let [len, batch] = data.real.shape()?;
    for done in (0..len.ilog2()).map(|stage| 1 << stage) {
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

/// The images in `x`, cropped or padded with zeros, as `[width, height * batch]`.
fn as_columns(builder: &mut Builder, x: &View, [batch, height, width]: [usize; 3]) -> Result<View> {
    let row_axis = x.rank() - 2;
    let column_axis = x.rank() - 1;
    let kept_height = height.min(x.dims[row_axis]);
    let kept_width = width.min(x.dims[column_axis]);
    let cropped = x.slice(row_axis, 0, kept_height).slice(column_axis, 0, kept_width);
    let turned = builder.reshape(&cropped, &[batch, kept_height, kept_width])?.permute(&[2, 1, 0]);
    let turned = builder.row_major(&turned)?;
    let padded = builder.pad(&turned, &[(0, width - kept_width), (0, height - kept_height), (0, 0)], &Expr::int(0))?;
    builder.reshape(&padded, &[width, height * batch])
}

pub fn rfft_2d(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let lens = call.sizes(builder, 1)?;
    let (&[height, width], [batch_dims @ .., _, _]) = (&lens[..], &x.dims[..]) else {
        bail!("it needs two lengths and two axes")
    };
    ensure!(
        height.is_power_of_two() && width.is_power_of_two() && width > 1,
        "its lengths {lens:?} must be powers of two"
    );
    ensure!(x.dtype == DType::F32, "operands of type {} are not supported", x.dtype);
    let batch = batch_dims.iter().product();
    let bins = width / 2 + 1;
    let columns = as_columns(builder, &x, [batch, height, width])?;
    let across = real_transform(builder, &columns)?;
    let turned = across.try_map(|part| {
        let part = builder.reshape(part, &[bins, height, batch])?;
        builder.reshape(&part.permute(&[1, 0, 2]), &[height, bins * batch])
    })?;
    // The batch stays innermost: whoever needs another order pays for one transpose, of the final values.
    let result = transform(builder, turned)?.read(builder).interleaved(builder)?;
    let result = builder.reshape(&result, &[height, bins, batch])?.permute(&[2, 0, 1]);
    builder.reshape(&result, &[batch_dims, &[height, bins]].concat())
}
