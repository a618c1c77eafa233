//! The multiply-accumulate of each pair of activation and weight types.

use crate::F16;
use crate::element::{Access, Element};
use crate::memory::bytes::{self, first_lane};
use crate::simd::Simd;
use bytemuck::Pod;
use core::num::Wrapping;

/// Activations that can be multiplied by weights `W`. One lane holds a group of consecutive terms of a sum.
///
/// With plain `i8` weights, `i8` activations count as `value + 128`, because x86 multiplies unsigned bytes by signed
/// ones. With [`Signed`] and [`Single`] weights, `u8` activations count as `value - 128`.
pub trait Dot<W>: Element {
    /// The number of terms in a lane.
    const GROUP: usize;

    /// One group in every lane.
    fn repeat<S: Simd>(simd: S, group: &[Self]) -> Self::Vector<S>;
    /// Lane `i` gets element `i` of each of the first `GROUP` rows. Missing elements are arbitrary.
    fn interleave<S: Simd>(simd: S, rows: [&[Self]; 4]) -> Self::Vector<S>;
    /// One group for each lane.
    fn weights<S: Simd>(simd: S, weights: &[W]) -> Self::Vector<S>;
    fn accumulate<S: Simd>(simd: S, sum: Self::Vector<S>, a: Self::Vector<S>, w: Self::Vector<S>) -> Self::Vector<S>;
    fn add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
}

/// An `i8` weight for processors that multiply signed bytes, four to a lane.
pub type Signed = Wrapping<i8>;
/// An `i8` weight for processors that do best with one product at a time.
pub type Single = [i8; 1];

#[inline(always)]
fn bytes<S: Simd, T: Pod>(simd: S, values: &[T]) -> S::I {
    simd.load_bytes(bytes::of(values))
}

#[inline(always)]
fn repeat_lane<S: Simd, T: Pod>(simd: S, group: &[T]) -> S::I {
    simd.int(first_lane(group))
}

#[inline(always)]
fn quads<S: Simd, T: Pod>(simd: S, [a, b, c, d]: [&[T]; 4]) -> S::I {
    simd.interleave_bytes([bytes(simd, a), bytes(simd, b), bytes(simd, c), bytes(simd, d)])
}

#[inline(always)]
fn pairs<S: Simd>(simd: S, low: S::I, high: S::I) -> S::I {
    simd.or(simd.and(low, simd.int(0xffff)), simd.shift_left(high, simd.int(16)))
}

macro_rules! dots {
    ($($a:ty, $w:ty: $group:literal by $accumulate:ident and $add:ident,
       |$simd:ident, $x:ident| $repeat:expr, $interleave:expr, $weights:expr;)*) => {$(
        impl Dot<$w> for $a {
            const GROUP: usize = $group;

            #[inline(always)]
            fn repeat<S: Simd>($simd: S, $x: &[Self]) -> Self::Vector<S> {
                $repeat
            }

            #[inline(always)]
            fn interleave<S: Simd>($simd: S, $x: [&[Self]; 4]) -> Self::Vector<S> {
                $interleave
            }

            #[inline(always)]
            fn weights<S: Simd>($simd: S, $x: &[$w]) -> Self::Vector<S> {
                $weights
            }

            #[inline(always)]
            fn accumulate<S: Simd>(simd: S, sum: Self::Vector<S>, a: Self::Vector<S>, w: Self::Vector<S>) -> Self::Vector<S> {
                dots!($accumulate, simd, sum, a, w)
            }

            #[inline(always)]
            fn add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S> {
                simd.$add(a, b)
            }
        }
    )*};
    (mul_add, $simd:ident, $sum:ident, $a:ident, $w:ident) => { $simd.mul_add($a, $w, $sum) };
    ($dot:ident, $simd:ident, $sum:ident, $a:ident, $w:ident) => { $simd.$dot($sum, $a, $w) };
}

dots! {
    f32, f32: 1 by mul_add and add, |s, x| s.broadcast(x, 0), f32::load(s, x[0]), f32::load(s, x);
    f32, F16: 1 by mul_add and add, |s, x| s.broadcast(x, 0), f32::load(s, x[0]), s.widen_f16(bytes(s, x));
    f32, i8: 1 by mul_add and add, |s, x| s.broadcast(x, 0), f32::load(s, x[0]), s.to_float(i8::load(s, x));
    u8, i8: 4 by dot_quads and add_i32, |s, x| repeat_lane(s, x), quads(s, x), bytes(s, x);
    i8, i8: 4 by dot_quads and add_i32,
        |s, x| s.offset_binary(repeat_lane(s, x)), s.offset_binary(quads(s, x)), bytes(s, x);
    i8, Signed: 4 by dot_signed_quads and add_i32, |s, x| repeat_lane(s, x), quads(s, x), bytes(s, x);
    u8, Signed: 4 by dot_signed_quads and add_i32,
        |s, x| s.offset_binary(repeat_lane(s, x)), s.offset_binary(quads(s, x)), bytes(s, x);
    i8, Single: 1 by dot_singles and add_i32, |s, x| s.broadcast(x, 0), i8::load(s, x[0]), i8::load(s, x.as_flattened());
    u8, Single: 1 by dot_singles and add_i32, |s, x| s.sub_i32(s.broadcast(x, 0), s.int(128)),
        s.sub_i32(u8::load(s, x[0]), s.int(128)), i8::load(s, x.as_flattened());
    u8, i16: 2 by dot_pairs and add_i32,
        |s, x| pairs(s, s.broadcast(x, 0), s.broadcast(x, 1)), pairs(s, u8::load(s, x[0]), u8::load(s, x[1])), bytes(s, x);
    i16, i8: 2 by dot_pairs and add_i32,
        |s, x| repeat_lane(s, x), pairs(s, i16::load(s, x[0]), i16::load(s, x[1])), s.widen_i8_pairs(bytes(s, x));
    i16, i16: 2 by dot_pairs and add_i32,
        |s, x| repeat_lane(s, x), pairs(s, i16::load(s, x[0]), i16::load(s, x[1])), bytes(s, x);
}
