//! The reference's rescale of integers, in the cheapest form that is provably equal to it.

use super::{I32_RANGE, Multiplier};
use crate::ir::Number;
use crate::ops::prelude::*;

/// How to rescale the values at one position of the last axis.
#[derive(Clone, Copy)]
pub struct Channel {
    pub multiplier: Multiplier,
    /// Added first.
    pub offset: i64,
    /// The lowest and highest value with the offset.
    pub bounds: (i64, i64),
}

impl Channel {
    /// Whether its values still fit 32 bits after a shift to the left.
    fn fits_shifted(&self, left: i64) -> bool {
        let (low, high) = self.bounds;
        left < 31 && low >= I32_RANGE.0 >> left && high <= I32_RANGE.1 >> left
    }
}

/// One field of each row, along the last axis.
pub fn column<T>(builder: &mut Builder, rows: &[T], field: impl Fn(&T) -> i64) -> Result<Expr> {
    let column = builder.per_channel(Lane::I32, &Vec::from_iter(rows.iter().map(field)))?;
    Ok(if rows.len() == 1 { column.as_literal().map_or(column, Expr::literal) } else { column })
}

/// `((x + offset) << left) * multiplier + zero`, rounded twice and clamped to `limits`.
pub fn rescale(
    builder: &mut Builder,
    x: &Expr,
    left: i32,
    channels: &[Channel],
    zero: i32,
    limits: (i64, i64),
) -> Result<Expr> {
    if x.lane() == Lane::I64 {
        return rescale_widened(builder, &(x << left), channels, zero, limits);
    }
    let short = channels.iter().map(|channel| Short::of(channel, left, zero, limits)).collect::<Option<Vec<_>>>();
    let Some(short) = short else {
        let lowest = (limits.0 - i64::from(zero)).max(I32_RANGE.0);
        let highest = (limits.1 - i64::from(zero)).min(I32_RANGE.1);
        return Ok(round_twice(builder, x, left, channels)?.clamp(lowest, highest) + zero);
    };
    let has_ties = limits.0 < zero.into() && channels.iter().any(|channel| channel.bounds.0 < 0);
    apply_short(builder, x, &short, has_ties, limits)
}

/// `((x + offset) << left) * multiplier`, step by step as the reference computes it.
fn round_twice(builder: &mut Builder, x: &Expr, left: i32, channels: &[Channel]) -> Result<Expr> {
    let offset = column(builder, channels, |channel| channel.offset)?;
    let left = column(builder, channels, |channel| (left + channel.multiplier.shift.max(0)).min(31).into())?;
    let mantissa = column(builder, channels, |channel| channel.multiplier.mantissa.into())?;
    let right = column(builder, channels, |channel| (-channel.multiplier.shift).clamp(0, 31).into())?;
    Ok(((x + offset) << left).with(Op::MulQ31, mantissa).with(Op::RoundingShift, right))
}

/// The reference's result where a 64-bit sum fits its 32-bit accumulator, and else the rounded product.
fn rescale_widened(
    builder: &mut Builder,
    x: &Expr,
    channels: &[Channel],
    zero: i32,
    limits: (i64, i64),
) -> Result<Expr> {
    let sum = x + builder.per_channel(Lane::I64, &Vec::from_iter(channels.iter().map(|channel| channel.offset)))?;
    let narrow = sum.saturate(DType::I32);
    let whole = Vec::from_iter(channels.iter().map(|&channel| Channel { offset: 0, bounds: I32_RANGE, ..channel }));
    let reference = rescale(builder, &narrow.to(Lane::I32), 0, &whole, zero, limits)?;
    let factors = builder.numbers(DType::F64, channels.iter().map(|channel| Number::F64(channel.multiplier.real())))?;
    let rounded = ((sum.to(Lane::F64) * builder.read(&factors)).then(Op::RoundF64) + zero).clamp(limits.0, limits.1);
    Ok(narrow.equal(sum).select(&reference, rounded.to(Lane::I32)).known_within(limits))
}

/// `round((x + offset) * factor) + zero` for each channel, clamped to `limits`, if integers can be proved to give it.
pub fn round_product(
    builder: &mut Builder,
    x: &Expr,
    channels: &[Channel],
    factors: &[f64],
    zero: i32,
    limits: (i64, i64),
) -> Result<Option<Expr>> {
    let factor_bits = Vec::from_iter(factors.iter().map(|factor| factor.to_bits()));
    let proved = builder.once((factor_bits, zero, limits), |builder| {
        let runs = factors.chunk_by(f64::eq);
        builder.budget.work(runs.clone().count(), 256)?;
        Ok(Vec::from_iter(runs.flat_map(|run| vec![Short::of_factor(run[0], zero, limits); run.len()])))
    })?;
    let for_channel = |(channel, short): (&Channel, Option<Short>)| {
        let short = short.filter(|short| channel.fits_shifted(short.left))?;
        Some(Short { offset: channel.offset, ..short })
    };
    let short = channels.iter().zip(proved).map(for_channel).collect::<Option<Vec<_>>>();
    short.map(|short| apply_short(builder, x, &short, false, limits)).transpose()
}

fn apply_short(builder: &mut Builder, x: &Expr, short: &[Short], has_ties: bool, limits: (i64, i64)) -> Result<Expr> {
    // Shifting first lets Arm shift and add in one instruction. Both wrap alike.
    let shifted = (x << column(builder, short, |s| s.left)?) + column(builder, short, |s| s.offset << s.left)?;
    let mut addend = column(builder, short, |s| s.addend)?;
    // Halves round away from zero, which matters only where negative results survive the clamp.
    if has_ties && short.iter().any(|s| s.tie != 0) {
        addend = addend + ((&shifted >> 31) & column(builder, short, |s| s.tie)?);
    }
    let mantissa = column(builder, short, |s| s.mantissa)?;
    let high = shifted.with(Op::MulHigh, mantissa);
    let result = (high + addend) >> column(builder, short, |s| s.right)?;
    let reach = short.iter().fold((i64::MAX, i64::MIN), |(low, high), s| (low.min(s.reach.0), high.max(s.reach.1)));
    // Where the clamp hides a skipped correction, the result can be one higher than the reference's.
    Ok(result.known_within((reach.0, reach.1 + 1)).clamp(limits.0, limits.1))
}

/// Both roundings as one addition: `(mul_high((x + offset) << left, mantissa) + addend) >> right`.
/// It needs two spare bits above `x`.
#[derive(Clone, Copy)]
struct Short {
    offset: i64,
    left: i64,
    mantissa: i64,
    /// Added to negative values, so that their halves round away from zero.
    tie: i64,
    addend: i64,
    right: i64,
    /// The lowest and the highest result before the clamp.
    reach: (i64, i64),
}

impl Short {
    /// One rounding by an `f64`. Both forms are monotonic, so they are equal if they step at the same places.
    fn of_factor(factor: f64, zero: i32, (low, high): (i64, i64)) -> Option<Self> {
        let multiplier = Multiplier::new(factor).ok()?;
        if !(-22..8).contains(&multiplier.shift) || multiplier.mantissa <= 0 || high - low >= 256 {
            return None;
        }
        let zero = i64::from(zero);
        let left = i64::from(multiplier.shift + 2).max(0);
        let right = i64::from(-multiplier.shift - 1).max(1);
        let addend = (1 << (right - 1)) + (zero << right);
        let exact = |x: i64| ((x as f64 * factor).round() as i64 + zero).clamp(low, high);
        let agrees = |&mantissa: &i64| {
            let short = |x: i64| (((((x << left) * mantissa) >> 32) + addend) >> right).clamp(low, high);
            (low..high).all(|result| {
                let step = (((result - zero) as f64 + 0.5) / factor) as i64;
                (step - 1..=step + 1).all(|x| short(x) == exact(x))
            })
        };
        let candidates = [0, 1, -1, 2, -2].map(|nudge| i64::from(multiplier.mantissa) + nudge);
        let mantissa = candidates.into_iter().filter(|&mantissa| mantissa <= I32_RANGE.1).find(agrees)?;
        Some(Self { offset: 0, left, mantissa, tie: 0, addend, right, reach: I32_RANGE })
    }

    /// The same result for every `x`.
    fn constant(result: i64) -> Self {
        Self { offset: 0, left: 2, mantissa: 0, tie: -2, addend: 4 * result + 2, right: 2, reach: (result, result) }
    }

    fn of(channel: &Channel, left: i32, zero: i32, limits: (i64, i64)) -> Option<Self> {
        let Channel { multiplier, offset, bounds: (low, high) } = *channel;
        let total_left = i64::from(left + multiplier.shift.max(0));
        let right = i64::from((-multiplier.shift).max(0));
        if multiplier.mantissa < 0 || !channel.fits_shifted(total_left) {
            return None;
        }
        let [first, last] = [low, high].map(|x| i64::from(multiplier.evaluate((x as i32) << left)) + i64::from(zero));
        let lowest = first.clamp(limits.0, limits.1);
        // Dead channels often have extreme scales and biases, and one result.
        if lowest == last.clamp(limits.0, limits.1) && lowest.abs() < 1 << 28 {
            return Some(Self::constant(lowest));
        }
        let second_rounding = if right > 0 { 1 << right } else { 0 };
        let short = Self {
            offset,
            left: total_left + 2,
            mantissa: multiplier.mantissa.into(),
            tie: if right > 0 { -2 } else { 0 },
            addend: 1 + second_rounding + (i64::from(zero) << (right + 1)),
            right: right + 1,
            reach: (first, last),
        };
        (channel.fits_shifted(short.left) && short.addend.abs() < (1 << 30) - 2).then_some(short)
    }
}
