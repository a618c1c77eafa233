//! What constant 8-bit weights add up to, and the same weights without their zero points.

use super::{Builder, DType, View, coalesce, for_each_index, position};
use crate::error::Result;

/// Of the weights of one output channel, less their zero point.
#[derive(Clone, Copy, Default)]
pub struct WeightTotals {
    pub positive: i64,
    pub negative: i64,
    lowest: i64,
    highest: i64,
}

impl WeightTotals {
    /// `None` unless `w` is a constant.
    pub fn of(builder: &mut Builder, w: &View, zeros: &[i64]) -> Result<Option<Vec<Self>>> {
        builder.once((w.clone(), zeros.to_vec()), |builder| Self::count(builder, w, zeros))
    }

    fn count(builder: &Builder, w: &View, zeros: &[i64]) -> Result<Option<Vec<Self>>> {
        let Some(data) = builder.data(w) else { return Ok(None) };
        builder.budget.work(w.len() / 2, 1)?;
        let of_channel = |(channel, zero): (usize, &i64)| {
            let mut totals = Self::default();
            for_each_weight(data, w, channel, |_, stored| {
                let weight = stored - zero;
                *if weight < 0 { &mut totals.negative } else { &mut totals.positive } += weight;
                if weight < totals.lowest {
                    totals.lowest = weight;
                } else if weight > totals.highest {
                    totals.highest = weight;
                }
            });
            totals
        };
        Ok(Some(zeros.iter().enumerate().map(of_channel).collect()))
    }

    pub fn sum(&self) -> i64 {
        self.positive + self.negative
    }

    pub fn magnitude(&self) -> i64 {
        self.positive - self.negative
    }

    pub fn fit_i8(&self) -> bool {
        self.lowest >= -128 && self.highest <= 127
    }

    /// The lowest and the highest sum of products with activations from `low` to `high`.
    pub fn bounds(&self, (low, high): (i64, i64)) -> (i64, i64) {
        (low * self.positive + high * self.negative, high * self.positive + low * self.negative)
    }
}

/// Visits each 8-bit weight of `channel` of a constant. It is a plain loop because builds often run it unoptimised.
fn for_each_weight(data: &[u8], w: &View, channel: usize, mut visit: impl FnMut(usize, i64)) {
    let mut rest = [w.index(0, channel)];
    coalesce(&mut rest);
    let rest = rest[0].insert_axis(0, 1);
    let last = rest.rank() - 1;
    let is_signed = w.dtype == DType::I8;
    for_each_index(&rest.dims[..last], |index| {
        let mut at = position(&rest, index);
        let (mut left, stride) = rest.axis(last);
        while left > 0 {
            let byte = data[at as usize];
            visit(at as usize, if is_signed { byte as i8 as i64 } else { byte as i64 });
            at += stride;
            left -= 1;
        }
        Some(())
    });
}

pub fn less_zeros(builder: &mut Builder, w: &View, zeros: &[i64], dtype: DType) -> Result<View> {
    if w.dtype == dtype && zeros.iter().all(|&zero| zero == 0) {
        return Ok(w.clone());
    }
    builder.once(("less zeros", w.clone(), zeros.to_vec(), dtype), |builder| subtract(builder, w, zeros, dtype))
}

fn subtract(builder: &mut Builder, w: &View, zeros: &[i64], dtype: DType) -> Result<View> {
    let Some(data) = builder.data(w).filter(|_| !w.is_broadcast()) else {
        let zeros = builder.ints(DType::I32, zeros.iter().copied())?.along(0, w.rank());
        return builder.map(dtype, &(builder.read(w) - builder.read(&zeros)));
    };
    let size = dtype.size();
    let len = data.len();
    builder.budget.work(w.len() / 2, 1)?;
    let mut converted = vec![0; len * size];
    for (channel, zero) in zeros.iter().enumerate() {
        for_each_weight(data, w, channel, |at, stored| {
            converted[at * size + size - 1] = ((stored - zero) >> 8) as u8;
            converted[at * size] = (stored - zero) as u8;
        });
    }
    Ok(View { buffer: builder.constant(dtype, &[len], converted)?.buffer, dtype, ..w.clone() })
}
