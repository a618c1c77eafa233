//! The 16-bit sigmoid and tanh of the integer LSTM, from tables.
//!
//! The reference computes them in over a hundred operations. Vectors share that cost, but one lane does better with a
//! line between table points, and four bits for each input that make it exact.

use crate::error::Result;
use crate::ir::{Builder, DType, Expr, Number, Op, View};

const SEGMENT_BITS: usize = 6;
const CORRECTION_BITS: usize = 4;
const CORRECTIONS_PER_ENTRY: usize = 8;
const LARGEST: i64 = i16::MAX as i64;

/// The values of a function from zero upwards, in units of `1 << coarseness`.
#[derive(Clone)]
pub struct Table {
    /// The start of each segment in the low half, and its rise in the high half.
    segments: View,
    corrections: View,
    coarseness: i32,
    /// From here on the function is constant.
    last: usize,
    /// The results for `x` and `-x` add up to this.
    symmetry: i64,
}

impl Table {
    /// For [`Op::SigmoidQ3`], or [`Op::TanhQ`] with its `integer_bits`. It is `None` if no table is exact.
    pub fn of(builder: &mut Builder, op: Op, integer_bits: Option<Number>) -> Result<Option<Self>> {
        builder.once((op, integer_bits), |builder| Self::fit(builder, op, integer_bits))
    }

    fn fit(builder: &mut Builder, op: Op, integer_bits: Option<Number>) -> Result<Option<Self>> {
        let (symmetry, coarseness) = if op == Op::SigmoidQ3 { (LARGEST, 1) } else { (0, 2) };
        let at = |x: i32| {
            let result = match integer_bits {
                Some(bits) => op.evaluate(&[Number::I32(x), bits]),
                None => op.evaluate(&[Number::I32(x)]),
            };
            result.map_or(0, Number::int)
        };
        let exact = Vec::from_iter((0..=1 << 15).map(|x| if x == 0 { at(0) } else { symmetry - at(-x) }));
        let last = exact.iter().rposition(|value| Some(value) != exact.last()).map_or(0, |position| position + 1);
        let inputs = 0..(last + 1).next_multiple_of(1 << SEGMENT_BITS);
        let values = Vec::from_iter(inputs.map(|x| (exact[x.min(last)] + 1) >> coarseness));
        let mut segments = Vec::new();
        let mut corrections = Vec::new();
        for segment in values.chunks(1 << SEGMENT_BITS) {
            let rise = segment[segment.len() - 1] - segment[0];
            let above =
                Vec::from_iter(segment.iter().zip(0..).map(|(value, step)| value - ((rise * step) >> SEGMENT_BITS)));
            let start = above.iter().copied().min().unwrap_or(0);
            segments.push(rise << 16 | start & 0xffff);
            corrections.extend(above.iter().map(|value| value - start));
        }
        let is_exact = values.iter().zip(&exact).all(|(value, exact)| (value << coarseness).min(LARGEST) == *exact);
        if !is_exact || corrections.iter().any(|&correction| correction >> CORRECTION_BITS != 0) {
            return Ok(None);
        }
        let entry =
            |corrections: &[i64]| corrections.iter().rev().fold(0, |entry, next| entry << CORRECTION_BITS | next);
        Ok(Some(Self {
            segments: builder.ints(DType::I32, segments)?,
            corrections: builder.ints(DType::I32, corrections.chunks(CORRECTIONS_PER_ENTRY).map(entry))?,
            coarseness,
            last,
            symmetry,
        }))
    }

    pub fn apply(&self, x: &Expr) -> Expr {
        // The mask shows the Rust compiler that the lookups need no bounds of their own.
        let at = (x.abs() & 0xffff).min(self.last as i64);
        let bits = SEGMENT_BITS as i32;
        let segment = (&at >> bits).lookup(&self.segments, DType::I32.range());
        let correction = ((&at >> 3).lookup(&self.corrections, DType::I32.range()) >> ((&at & 7) << 2)) & 15;
        let line = ((&segment << 16) >> 16) + (((segment >> 16) * (at & ((1 << bits) - 1))) >> bits);
        let value = ((line + correction) << self.coarseness).min(LARGEST);
        x.less(0).select(&(-&value + self.symmetry), value)
    }
}
