//! The 16-bit sigmoid and tanh of the integer LSTM, from tables.
//!
//! The reference computes them in over a hundred operations. Wide vectors share that cost, but a few lanes do better with
//! a line between table points, and four bits for each input that make it exact.
//!
//! Both scale one curve, `2 / (1 + exp(-x))`, so they mostly share a table.

use crate::error::Result;
use crate::ir::{Builder, DType, Expr, View};
use tflite_aot_runtime::prelude::{Fixed, Scalar};

const SEGMENT_BITS: usize = 6;
const CORRECTION_BITS: usize = 4;
const CORRECTIONS_PER_ENTRY: usize = 8;
const LARGEST: i64 = i16::MAX as i64;
/// The curve's value at zero.
const ONE: i64 = 1 << 13;
/// A tanh with so many integer bits goes along the curve as the sigmoid does.
const CURVE_BITS: i32 = 2;

/// The sigmoid of `x`, or the tanh with so many `integer_bits`, from `x = 0` on.
fn exact(integer_bits: Option<i32>) -> Vec<i64> {
    let at = |x: i32| i64::from(integer_bits.map_or_else(|| Scalar.sigmoid_q3(x), |bits| Scalar.tanh_q(x, bits)));
    let symmetry = Scaling::of(integer_bits).symmetry;
    let mut values = Vec::from_iter((0..=1 << 15).map(|x| if x == 0 { at(0) } else { symmetry - at(-x) }));
    // From there on the function is constant.
    let last = values.iter().rposition(|value| Some(value) != values.last()).map_or(0, |position| position + 1);
    values.truncate(last + 1);
    values
}

/// How a function follows from the curve: `(curve - base) << coarseness`, up to the largest `i16`.
#[derive(Clone, Copy)]
struct Scaling {
    base: i64,
    coarseness: i32,
    /// The results for `x` and `-x` add up to this.
    symmetry: i64,
}

impl Scaling {
    fn of(integer_bits: Option<i32>) -> Self {
        match integer_bits {
            None => Self { base: 0, coarseness: 1, symmetry: LARGEST },
            Some(_) => Self { base: ONE, coarseness: 2, symmetry: 0 },
        }
    }

    fn curve(self, exact: &[i64]) -> Vec<i64> {
        exact.iter().map(|value| ((value + 1) >> self.coarseness) + self.base).collect()
    }

    fn result(self, curve: i64) -> i64 {
        ((curve - self.base) << self.coarseness).min(LARGEST)
    }
}

/// The sigmoid's points of the curve, and then those that only a tanh reaches.
fn shared_curve() -> Vec<i64> {
    let [mut curve, wider] = [None, Some(CURVE_BITS + 1)].map(|bits| Scaling::of(bits).curve(&exact(bits)));
    let end = 2 * wider.len() + (1 << SEGMENT_BITS);
    curve.extend((curve.len()..end).map(|x| wider[(x / 2).min(wider.len() - 1)]));
    curve
}

#[derive(Clone)]
pub struct Gate {
    table: Table,
    scaling: Scaling,
    /// The largest magnitude that matters, and the shift from a magnitude to its point of the table.
    last: usize,
    stretch: i32,
}

impl Gate {
    /// The sigmoid, or the tanh with so many `integer_bits`. It is `None` if no table is exact.
    pub fn of(builder: &mut Builder, integer_bits: Option<i32>) -> Result<Option<Self>> {
        builder.once(("gate", integer_bits), |builder| {
            let scaling = Scaling::of(integer_bits);
            let exact = exact(integer_bits);
            let shared = builder.once("curve", |_| Ok(shared_curve()))?;
            let stretch = integer_bits.map_or(0, |bits| (bits - CURVE_BITS).max(0));
            let is_exact = |(curve, stretch): &(Vec<i64>, i32)| {
                let result = |x: usize| curve.get(x << stretch).map(|&point| scaling.result(point));
                exact.iter().enumerate().all(|(x, &value)| result(x) == Some(value))
            };
            let Some((curve, stretch)) = [(shared, stretch), (scaling.curve(&exact), 0)].into_iter().find(is_exact)
            else {
                return Ok(None);
            };
            let table = builder.once(curve.clone(), |builder| Table::fit(builder, curve))?;
            Ok(table.map(|table| Self { table, scaling, last: exact.len() - 1, stretch }))
        })
    }

    pub fn apply(&self, x: &Expr) -> Expr {
        let Scaling { base, coarseness, symmetry } = self.scaling;
        // The mask shows the Rust compiler that the lookups need no bounds of their own.
        let at = (x.abs() & 0xffff).min(self.last as i64) << self.stretch;
        let value = ((self.table.at(&at) - base) << coarseness).min(LARGEST);
        x.less(0).select(&(-&value + symmetry), value)
    }
}

#[derive(Clone)]
struct Table {
    /// The start of each segment in the low half, and its rise in the high half.
    segments: View,
    corrections: View,
}

impl Table {
    fn fit(builder: &mut Builder, mut curve: Vec<i64>) -> Result<Option<Self>> {
        curve.resize(curve.len().next_multiple_of(1 << SEGMENT_BITS), curve[curve.len() - 1]);
        let mut segments = Vec::new();
        let mut corrections = Vec::new();
        for segment in curve.chunks(1 << SEGMENT_BITS) {
            let rise = segment[segment.len() - 1] - segment[0];
            let above =
                Vec::from_iter(segment.iter().zip(0..).map(|(value, step)| value - ((rise * step) >> SEGMENT_BITS)));
            let start = above.iter().copied().min().unwrap_or(0);
            segments.push(rise << 16 | start & 0xffff);
            corrections.extend(above.iter().map(|value| value - start));
        }
        if corrections.iter().any(|&correction| correction >> CORRECTION_BITS != 0) {
            return Ok(None);
        }
        let entry =
            |corrections: &[i64]| corrections.iter().rev().fold(0, |entry, next| entry << CORRECTION_BITS | next);
        Ok(Some(Self {
            segments: builder.ints(DType::I32, segments)?,
            corrections: builder.ints(DType::I32, corrections.chunks(CORRECTIONS_PER_ENTRY).map(entry))?,
        }))
    }

    fn at(&self, at: &Expr) -> Expr {
        let bits = SEGMENT_BITS as i32;
        let segment = (at >> bits).lookup(&self.segments, DType::I32.range());
        let correction = ((at >> 3).lookup(&self.corrections, DType::I32.range()) >> ((at & 7) << 2)) & 15;
        (&segment & 0xffff) + (((segment >> 16) * (at & ((1 << bits) - 1))) >> bits) + correction
    }
}
