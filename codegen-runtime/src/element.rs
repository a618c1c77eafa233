//! How each element type moves between memory and the 32-bit lanes of a vector.

use crate::counting::counted;
use crate::memory::{bytes, part, part_mut};
use crate::simd::{MAX_LANES, Simd};
use bytemuck::{Pod, cast};

/// The bits of an IEEE 754 half-precision number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F16(pub u16);

/// A type that is stored in memory and computed on in 32-bit lanes.
pub trait Element: Pod {
    /// `S::F` or `S::I`.
    type Vector<S: Simd>: Pod;
    const IS_SIGNED_BYTE: bool;
    const ZERO: Self;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    /// Fills the first lanes from `values`.
    fn load<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    /// Writes the first lanes to `values`. `i8` and `i16` saturate; other integers must fit.
    fn store<S: Simd>(simd: S, vector: Self::Vector<S>, values: &mut [Self]);
}

macro_rules! elements {
    ($($type:ty: $vector:ident, $zero:expr, |$simd:ident, $x:ident| $splat:expr, $load:expr, $store:expr;)*) => {$(
        impl Element for $type {
            type Vector<S: Simd> = S::$vector;
            const ZERO: Self = $zero;
            const IS_SIGNED_BYTE: bool = matches!(stringify!($type).as_bytes(), b"i8");

            #[inline(always)]
            fn splat<S: Simd>(self, $simd: S) -> S::$vector {
                let $x = self;
                $splat
            }

            #[inline(always)]
            fn load<S: Simd>($simd: S, values: &[Self]) -> S::$vector {
                let $x = $simd.load_bytes(bytes::of(values));
                $load
            }

            #[inline(always)]
            fn store<S: Simd>($simd: S, $x: S::$vector, values: &mut [Self]) {
                $simd.store_bytes($store, bytes::of_mut(values));
            }
        }
    )*};
}

elements! {
    f32: F, 0.0, |simd, x| simd.float(x), simd.with_bits(x), simd.bits(x);
    i32: I, 0, |simd, x| simd.int(x), x, x;
    i16: I, 0, |simd, x| simd.int(i32::from(x)), simd.widen_i16(x), simd.narrow_i16(x);
    u16: I, 0, |simd, x| simd.int(i32::from(x)), simd.widen_u16(x), simd.narrow_u16(x);
    F16: I, F16(0), |simd, x| simd.int(i32::from(x.0)), simd.widen_u16(x), simd.narrow_u16(x);
    i8: I, 0, |simd, x| simd.int(i32::from(x)), simd.widen_i8(x), simd.narrow_i8(x);
    u8: I, 0, |simd, x| simd.int(i32::from(x)), simd.widen_u8(x), simd.narrow_u8(x);
}

/// Shorter rows overlap with their neighbours well enough.
const CHAINED_LEN: usize = 64;

/// Checked vector loads and stores. With constant shapes the checks fold away.
pub trait Access: Simd {
    #[inline(always)]
    fn load<T: Element>(self, values: &[T], at: usize, lanes: usize) -> T::Vector<Self> {
        T::load(self, part(values, at, lanes))
    }

    #[inline(always)]
    fn store<T: Element>(self, values: &mut [T], at: usize, lanes: usize, vector: T::Vector<Self>) {
        T::store(self, vector, part_mut(values, at, lanes));
    }

    #[inline(always)]
    fn get<T: Copy>(self, values: &[T], at: usize) -> T {
        part(values, at, 1)[0]
    }

    #[inline(always)]
    fn set<T>(self, values: &mut [T], at: usize, value: T) {
        part_mut(values, at, 1)[0] = value;
    }

    #[inline(always)]
    fn broadcast<T: Element>(self, values: &[T], at: usize) -> T::Vector<Self> {
        self.get(values, at).splat(self)
    }

    /// Lane `i` comes from `values[at(i)]`.
    #[inline(always)]
    fn gather<T: Element>(self, values: &[T], lanes: usize, at: impl Fn(usize) -> usize) -> T::Vector<Self> {
        let mut gathered = [T::ZERO; MAX_LANES];
        for (lane, value) in part_mut(&mut gathered, 0, lanes).iter_mut().enumerate() {
            *value = self.get(values, at(lane));
        }
        self.load(&gathered, 0, Self::LANES)
    }

    /// Lane `i` goes to `values[at(i)]`.
    #[inline(always)]
    fn scatter<T: Element>(self, values: &mut [T], lanes: usize, at: impl Fn(usize) -> usize, vector: T::Vector<Self>) {
        let mut scattered = [T::ZERO; MAX_LANES];
        self.store(&mut scattered, 0, Self::LANES, vector);
        for (lane, &value) in part(&scattered, 0, lanes).iter().enumerate() {
            self.set(values, at(lane), value);
        }
    }

    /// Calls `body(start, lanes)` for each vector of a row of `len` elements; only the last can be partial.
    #[inline(always)]
    fn vectors(self, len: usize, mut body: impl FnMut(usize, usize)) {
        let whole = len / Self::LANES;
        let mut index = 0;
        while index < whole {
            framed!(self, body(index * Self::LANES, Self::LANES));
            index += 1;
        }
        if whole * Self::LANES < len {
            framed!(self, body(whole * Self::LANES, len % Self::LANES));
        }
    }

    /// Folds a row into `sums` by `body(sum, start, lanes)`. A long row takes turns among the four, to hide latency.
    #[inline(always)]
    fn accumulate<V: Copy>(self, len: usize, sums: &mut [V; 4], mut body: impl FnMut(V, usize, usize) -> V) {
        let rounds = if len < CHAINED_LEN { 0 } else { len / (4 * Self::LANES) };
        for round in counted(0..rounds) {
            let at = round * 4 * Self::LANES;
            let [a, b, c, d] = *sums;
            sums[0] = framed!(self, body(a, at, Self::LANES));
            sums[1] = framed!(self, body(b, at + Self::LANES, Self::LANES));
            sums[2] = framed!(self, body(c, at + 2 * Self::LANES, Self::LANES));
            sums[3] = framed!(self, body(d, at + 3 * Self::LANES, Self::LANES));
        }
        let done = rounds * 4 * Self::LANES;
        self.vectors(
            len - done,
            #[inline(always)]
            |at, lanes| sums[0] = body(sums[0], done + at, lanes),
        );
    }

    /// Combines the sums that [`Self::accumulate`] used for rows of `len`.
    #[inline(always)]
    fn merge_chains<V: Copy>(self, len: usize, [a, b, c, d]: [V; 4], combine: impl Fn(V, V) -> V) -> V {
        if len < CHAINED_LEN { a } else { combine(combine(a, b), combine(c, d)) }
    }

    /// The first `lanes` lanes of `a`, and the others of `b`.
    #[inline(always)]
    fn first_lanes<V: Pod>(self, lanes: usize, a: V, b: V) -> V {
        if lanes == Self::LANES {
            return a;
        }
        cast(self.select_i32(self.less_i32(self.lane_numbers(), self.int(lanes as i32)), cast(a), cast(b)))
    }

    /// The sums of lanes `distance` apart: those of `first` where that bit of a lane's number is clear, else of `second`.
    #[inline(always)]
    fn add_neighbours(self, first: Self::F, second: Self::F, distance: usize) -> Self::F {
        let is_second = self.and(self.lane_numbers(), self.int(distance as i32));
        let others = self.bits(self.select(is_second, first, second));
        self.add(self.select(is_second, second, first), self.with_bits(self.swap_lanes(others, distance)))
    }

    /// Every lane gets the combination of all lanes.
    #[inline(always)]
    fn across_i32(self, mut x: Self::I, combine: impl Fn(Self::I, Self::I) -> Self::I) -> Self::I {
        macro_rules! halve { ($($distance:literal)*) => {$(
            if const { $distance < Self::LANES } {
                x = combine(x, self.swap_lanes(x, $distance));
            }
        )*}; }
        halve!(8 4 2 1);
        x
    }

    #[inline(always)]
    fn across_f32(self, x: Self::F, combine: impl Fn(Self::F, Self::F) -> Self::F) -> Self::F {
        self.with_bits(self.across_i32(
            self.bits(x),
            #[inline(always)]
            |a, b| self.bits(combine(self.with_bits(a), self.with_bits(b))),
        ))
    }
}

impl<S: Simd> Access for S {}
