//! The 16-bit sigmoid and tanh of the integer LSTM.
//!
//! The reference computes them in over a hundred operations. Vectors share that cost, but one lane does better with a
//! line between table points, and four bits for each input that make it exact.

use crate::ir::Number;
use crate::ops::prelude::*;

const SEGMENT_BITS: usize = 6;

/// The values of a function from zero upwards, in units of `1 << coarseness`.
#[derive(Clone)]
struct Table {
    /// The start of each segment in the low half, and its rise in the high half.
    segments: View,
    /// Eight to an entry.
    corrections: View,
    coarseness: i32,
    /// From here on the function is constant.
    last: usize,
}

#[derive(Clone)]
pub struct Gate {
    op: Op,
    integer_bits: i32,
    table: Option<Table>,
}

impl Gate {
    pub fn sigmoid(builder: &mut Builder) -> Result<Self> {
        builder.once((), |builder| Self { op: Op::SigmoidQ3, integer_bits: 3, table: None }.tabulated(builder, 1))
    }

    pub fn tanh(builder: &mut Builder, integer_bits: i32) -> Result<Self> {
        builder.once(integer_bits, |builder| Self { op: Op::TanhQ, integer_bits, table: None }.tabulated(builder, 2))
    }

    /// The results for `x` and `-x` add up to this.
    fn symmetry(&self) -> i64 {
        if self.op == Op::SigmoidQ3 { 32767 } else { 0 }
    }

    fn tabulated(mut self, builder: &mut Builder, coarseness: i32) -> Result<Self> {
        // The tables take about 30 KB, which the smallest cores may not have.
        if !builder.target.has_dsp() {
            return Ok(self);
        }

        let at = |x: i32| {
            self.op
                .evaluate(&[x, self.integer_bits].map(Number::I32)[..self.op.operands().len()])
                .map_or(0, Number::int)
        };
        let exact = Vec::from_iter((0..=32768).map(|x| if x == 0 { at(0) } else { self.symmetry() - at(-x) }));
        let last = exact.iter().rposition(|&value| value != exact[32768]).map_or(0, |position| position + 1);
        let values = Vec::from_iter(
            (0..(last + 1).next_multiple_of(1 << SEGMENT_BITS)).map(|x| (exact[x.min(last)] + 1) >> coarseness),
        );
        let (mut segments, mut corrections) = (Vec::new(), Vec::new());
        for segment in values.chunks(1 << SEGMENT_BITS) {
            let rise = segment[segment.len() - 1] - segment[0];
            let above =
                Vec::from_iter(segment.iter().zip(0..).map(|(value, step)| value - ((rise * step) >> SEGMENT_BITS)));
            let start = above.iter().copied().min().unwrap_or(0);
            segments.push(rise << 16 | start & 0xffff);
            corrections.extend(above.iter().map(|value| value - start));
        }
        let is_exact = values.iter().zip(&exact).all(|(value, exact)| (value << coarseness).min(32767) == *exact);
        if is_exact && corrections.iter().all(|&correction| correction < 16) {
            let packed = corrections
                .chunks(8)
                .map(|eight| eight.iter().rev().fold(0, |entry, correction| entry << 4 | correction));
            self.table = Some(Table {
                segments: builder.ints(DType::I32, segments)?,
                corrections: builder.ints(DType::I32, packed)?,
                coarseness,
                last,
            });
        }
        Ok(self)
    }

    pub fn apply(&self, x: &Expr) -> Expr {
        let Some(table) = &self.table else {
            return if self.op == Op::TanhQ { x.with(self.op, self.integer_bits) } else { x.then(self.op) };
        };
        // The mask shows the Rust compiler that the lookups need no bounds of their own.
        let (at, bits) = ((x.abs() & 0xffff).min(table.last as i64), SEGMENT_BITS as i32);
        let segment = (&at >> bits).lookup(&table.segments, DType::I32.range());
        let correction = ((&at >> 3).lookup(&table.corrections, DType::I32.range()) >> ((&at & 7) << 2)) & 15;
        let line = ((&segment << 16) >> 16) + (((segment >> 16) * (at & ((1 << bits) - 1))) >> bits);
        let value = ((line + correction) << table.coarseness).min(32767);
        x.less(0).select(&(-&value + self.symmetry()), value).known_within((-32767, 32767))
    }
}
