//! Complex numbers. A complex element is two `f32` seen as one `i64`.

use super::elementwise::arithmetic::{self, Binary};
use super::prelude::*;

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

    pub fn map<Part>(&self, change: impl Fn(&View) -> Part) -> Complex<Part> {
        Complex { real: change(&self.real), imaginary: change(&self.imaginary) }
    }

    pub fn try_map(&self, mut change: impl FnMut(&View) -> Result<View>) -> Result<Self> {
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
        self.stored_in(builder, whole)
    }

    /// The same, with the shape and the layout of `like`.
    pub fn interleaved_like(self, builder: &mut Builder, like: &View) -> Result<View> {
        let whole = builder.dense(DType::I64, &like.dims, &like.order())?;
        self.stored_in(builder, whole)
    }

    fn stored_in(self, builder: &mut Builder, whole: View) -> Result<View> {
        let places = Complex::of_interleaved(&whole);
        builder.assemble(&whole, vec![(places.real.into(), self.real), (places.imaginary.into(), self.imaginary)])
    }

    pub fn times(&self, other: &Self) -> Self {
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

pub fn from_parts(builder: &mut Builder, call: &Call) -> Result<View> {
    let [real, imaginary] = call.inputs()?.map(|part| builder.read(&part));
    let dims = real.broadcast(&imaginary.dims()?).dims()?;
    ensure!(real.lane() == Lane::F32 && imaginary.lane() == Lane::F32, "its parts must be f32");
    Complex { real: real.broadcast(&dims), imaginary }.interleaved(builder)
}

pub fn conjugate(builder: &mut Builder, call: &Call) -> Result<View> {
    let Complex { real, imaginary } = complex_input(call, 0)?.read(builder);
    Complex { real, imaginary: -&imaginary }.interleaved(builder)
}

pub fn angle(builder: &mut Builder, call: &Call) -> Result<View> {
    let Complex { real, imaginary } = complex_input(call, 0)?.read(builder);
    builder.map(DType::F32, &imaginary.with(Op::Atan2, real))
}

/// Of real or of complex numbers.
pub fn add_or_sub(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    if !call.is_complex(0) {
        return arithmetic::add_or_sub(builder, call, function);
    }
    let (left, right) = (complex_input(call, 0)?.read(builder), complex_input(call, 1)?.read(builder));
    Complex { real: function(&left.real, &right.real), imaginary: function(&left.imaginary, &right.imaginary) }
        .interleaved(builder)
}
