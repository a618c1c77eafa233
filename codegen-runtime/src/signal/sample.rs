//! The numbers that a Fourier transform works on: floats, and fractions in 16 or 32 bits.

use bytemuck::Pod;

pub trait Sample: Pod {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `a * b + c * d`. Fractions round once.
    fn sum_of_products(factors: [Self; 4]) -> Self;
    /// `a * b - c * d`, likewise.
    fn difference_of_products(factors: [Self; 4]) -> Self;
    fn half_sum(self, other: Self) -> Self;
    fn half_difference(self, other: Self) -> Self;
    /// Makes room in a fraction for a sum of `terms`. A float stays as it is.
    fn shrunk(self, terms: u8) -> Self;

    #[inline(always)]
    fn negated(self) -> Self {
        Self::zeroed().minus(self)
    }
}

macro_rules! fractions {
    ($($type:ty, $wide:ty;)*) => {$(
        impl Sample for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                Self::sum_of_products([self, other, 0, 0])
            }

            #[inline(always)]
            fn sum_of_products(factors: [Self; 4]) -> Self {
                let [a, b, c, d] = factors.map(<$wide>::from);
                ((a * b + (1 << (Self::BITS - 2))).wrapping_add(c * d) >> (Self::BITS - 1)) as Self
            }

            #[inline(always)]
            fn difference_of_products(factors: [Self; 4]) -> Self {
                let [a, b, c, d] = factors.map(<$wide>::from);
                ((a * b + (1 << (Self::BITS - 2))).wrapping_sub(c * d) >> (Self::BITS - 1)) as Self
            }

            #[inline(always)]
            fn half_sum(self, other: Self) -> Self {
                (i32::from(self).wrapping_add(other.into()) >> 1) as Self
            }

            #[inline(always)]
            fn half_difference(self, other: Self) -> Self {
                (i32::from(self).wrapping_sub(other.into()) >> 1) as Self
            }

            #[inline(always)]
            fn shrunk(self, terms: u8) -> Self {
                self.times(Self::MAX / Self::from(terms))
            }
        }
    )*};
}

fractions! {
    i16, i32;
    i32, i64;
}

impl Sample for f32 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self - other
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn sum_of_products([a, b, c, d]: [Self; 4]) -> Self {
        a * b + c * d
    }

    #[inline(always)]
    fn difference_of_products([a, b, c, d]: [Self; 4]) -> Self {
        a * b - c * d
    }

    #[inline(always)]
    fn half_sum(self, other: Self) -> Self {
        (self + other) * 0.5
    }

    #[inline(always)]
    fn half_difference(self, other: Self) -> Self {
        (self - other) * 0.5
    }

    #[inline(always)]
    fn shrunk(self, _: u8) -> Self {
        self
    }
}

/// Its real and its imaginary part.
pub type Complex<T> = [T; 2];

#[inline(always)]
pub fn add<T: Sample>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    [a[0].plus(b[0]), a[1].plus(b[1])]
}

#[inline(always)]
pub fn subtract<T: Sample>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    [a[0].minus(b[0]), a[1].minus(b[1])]
}

#[inline(always)]
pub fn multiply<T: Sample>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    [T::difference_of_products([a[0], b[0], a[1], b[1]]), T::sum_of_products([a[0], b[1], a[1], b[0]])]
}

#[inline(always)]
pub fn scale<T: Sample>(a: Complex<T>, by: T) -> Complex<T> {
    [a[0].times(by), a[1].times(by)]
}

#[inline(always)]
pub fn shrink<T: Sample>(a: Complex<T>, terms: u8) -> Complex<T> {
    [a[0].shrunk(terms), a[1].shrunk(terms)]
}

#[inline(always)]
pub fn conjugate<T: Sample>(a: Complex<T>) -> Complex<T> {
    [a[0], a[1].negated()]
}

#[inline(always)]
pub fn times_i<T: Sample>(a: Complex<T>) -> Complex<T> {
    [a[1].negated(), a[0]]
}
