//! The reference adds two bytes with three rescales. Often two products and a shift give the same for all their values.

use super::{Affine, Multiplier};
use crate::ops::prelude::*;

/// In units of the last bit: how far the constant may move, and a bound on all of the short form's error.
const MOST_NUDGE: i64 = 512;
const MOST_ERROR: f64 = 2048.0;
/// With more sums than this next to a tie, the search is hopeless.
const MOST_CLOSE_PAIRS: usize = 1024;
const FEWEST_FRACTION_BITS: i32 = 16;

/// One operand of `(left ± right) * output`, each of which is first shifted by `extra_bits` and rescaled.
#[derive(Clone, Copy)]
pub struct Addend {
    pub affine: Affine,
    pub multiplier: Multiplier,
    pub sign: i32,
}

pub struct Sum {
    pub addends: [Addend; 2],
    pub extra_bits: i32,
    pub multiplier: Multiplier,
    pub zero: i32,
    pub limits: (i64, i64),
}

impl Addend {
    /// Its values, less the zero point.
    fn values(self) -> std::ops::RangeInclusive<i32> {
        let (low, high) = self.affine.dtype.range();
        low as i32 - self.affine.zero..=high as i32 - self.affine.zero
    }
}

impl Sum {
    /// The result for the stored values `operands`, if the short form can be proved to give it.
    pub fn short_form(&self, operands: [Expr; 2]) -> Option<Expr> {
        let is_byte = |addend: &Addend| addend.affine.dtype.size() == 1 && addend.values().contains(&0);
        let largest = 256.0 * (1.0 + self.slopes().iter().map(|slope| slope.abs()).sum::<f64>());
        let bits = 30 - largest.log2() as i32;
        if !self.addends.iter().all(is_byte) || bits < FEWEST_FRACTION_BITS || self.zero.abs() > 255 {
            return None;
        }
        let unit = f64::from(1 << bits);
        // The reference's roundings before its last move the sum by three units at most.
        let close_pairs = self.close_pairs(3.0 * self.multiplier.real() + MOST_ERROR / unit)?;
        let [left, right] = self.slopes().map(|slope| (slope * unit).round() as i64);
        let mut candidates =
            [0, 1, -1].into_iter().flat_map(|first| [0, 1, -1].map(|second| [left + first, right + second]));
        let (factors, half) =
            candidates.find_map(|factors| Some((factors, self.half(factors, bits, &close_pairs)?)))?;
        let mut constant = half + (i64::from(self.zero) << bits);
        let mut sum = Expr::int(0);
        for ((operand, factor), addend) in operands.iter().zip(factors).zip(self.addends) {
            sum = sum + operand * factor;
            constant -= factor * i64::from(addend.affine.zero);
        }
        Some(((sum + constant) >> bits).clamp(self.limits.0, self.limits.1))
    }

    /// What one step of each operand adds to the result.
    fn slopes(&self) -> [f64; 2] {
        let shared = f64::from(1 << self.extra_bits) * self.multiplier.real();
        self.addends.map(|addend| f64::from(addend.sign) * addend.multiplier.real() * shared)
    }

    /// The values whose real result is within `margin` of a tie. For all others, both forms round alike.
    fn close_pairs(&self, margin: f64) -> Option<Vec<[i32; 2]>> {
        let [left_slope, right_slope] = self.slopes();
        let fraction = |right: i32| (f64::from(right) * right_slope).rem_euclid(1.0);
        // Twice, so that no search wraps round.
        let mut rights = Vec::from_iter(
            self.addends[1].values().flat_map(|right| [0.0, 1.0].map(|lap| (fraction(right) + lap, right))),
        );
        rights.sort_by(|first, second| first.0.total_cmp(&second.0));
        let mut pairs = Vec::new();
        for left in self.addends[0].values() {
            let lowest = (0.5 - margin - f64::from(left) * left_slope).rem_euclid(1.0);
            let from_lowest = &rights[rights.partition_point(|&(fraction, _)| fraction < lowest)..];
            let close = from_lowest.iter().take_while(|&&(fraction, _)| fraction <= lowest + 2.0 * margin);
            pairs.extend(close.map(|&(_, right)| [left, right]));
            if pairs.len() > MOST_CLOSE_PAIRS {
                return None;
            }
        }
        Some(pairs)
    }

    /// A number near a half, with which the short form gives the reference's result for each of `pairs`.
    fn half(&self, factors: [i64; 2], bits: i32, pairs: &[[i32; 2]]) -> Option<i64> {
        let mut lowest = (1 << (bits - 1)) - MOST_NUDGE;
        let mut highest = (1 << (bits - 1)) + MOST_NUDGE;
        for pair in pairs {
            let rescaled = |side: usize| {
                self.addends[side].sign * self.addends[side].multiplier.evaluate(pair[side] << self.extra_bits)
            };
            let result = i64::from(self.multiplier.evaluate(rescaled(0) + rescaled(1)));
            let needed = (result << bits) - factors[0] * i64::from(pair[0]) - factors[1] * i64::from(pair[1]);
            // The clamp hides a result that goes further beyond a limit.
            if result + i64::from(self.zero) > self.limits.0 {
                lowest = lowest.max(needed);
            }
            if result + i64::from(self.zero) < self.limits.1 {
                highest = highest.min(needed + (1 << bits) - 1);
            }
        }
        (lowest <= highest).then_some(lowest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_form_is_exact_for_all_pairs() {
        let mut found = 0;
        for seed in 1..=16_u32 {
            let scale = |salt: u32| 0.01 + (seed * salt % 997) as f32 / 5003.0;
            let affine =
                |salt: u32| Affine { dtype: DType::I8, scale: scale(salt), zero: (seed * salt % 256) as i32 - 128 };
            let [left, right, output] = [7919, 104_729, 15_487].map(affine);
            let coarse = 2.0 * left.wide_scale().max(right.wide_scale());
            let addend = |affine: Affine, sign| Addend {
                affine,
                sign,
                multiplier: Multiplier::new(affine.wide_scale() / coarse).unwrap(),
            };
            let addends = [addend(left, 1), addend(right, if seed % 3 == 0 { -1 } else { 1 })];
            let multiplier = Multiplier::new(coarse / f64::from(1 << 20) / output.wide_scale()).unwrap();
            let limits = (if seed % 2 == 0 { -128 } else { output.zero.into() }, 127);
            let sum = Sum { addends, extra_bits: 20, multiplier, zero: output.zero, limits };
            let mut builder = Builder::default();
            builder.budget = crate::limits::Budget::new(1 << 20, 1);
            builder.folds_any_size = true;
            let operands = [0, 1].map(|axis| builder.iota(256, axis, 2).unwrap() - 128);
            let Some(short) = sum.short_form(operands) else { continue };
            found += 1;
            let results = builder.map(DType::I8, &short).unwrap();
            for (at, result) in builder.values(&results).unwrap().into_iter().enumerate() {
                let rescaled = |addend: Addend, stored: usize| {
                    addend.sign * addend.multiplier.evaluate((stored as i32 - 128 - addend.affine.zero) << 20)
                };
                let exact = multiplier.evaluate(rescaled(addends[0], at / 256) + rescaled(addends[1], at % 256));
                assert_eq!(
                    result.int(),
                    i64::from(exact + output.zero).clamp(limits.0, limits.1),
                    "seed {seed} at {at}"
                );
            }
        }
        assert!(found >= 8, "only {found} have a short form");
    }
}
