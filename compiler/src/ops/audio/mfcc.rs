//! TensorFlow's front end for speech commands: a spectrogram, and its mel-frequency cepstral coefficients.

use super::rows;
use crate::ops::fft::real_transform;
use crate::ops::linear::dense::multiply;
use crate::ops::prelude::*;
use std::f64::consts::{PI, TAU};

/// What a channel counts as at least, before its logarithm is taken.
const FLOOR: f32 = 1e-12;

pub fn spectrogram(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = rows(call, 0, &[DType::F32])?;
    let [samples, channels] = x.shape()?;
    let (size, step) = (call.size("window_size")?, call.size("stride")?);
    ensure!(size > 1 && step > 0, "it needs a window of two samples or more, and a positive stride");
    let frames = (samples + step).saturating_sub(size) / step;
    let len = size.next_power_of_two();
    let bins = len / 2 + 1;
    if frames == 0 {
        return builder.zeros(DType::F32, &[channels, 0, bins]);
    }
    let columns = x.with_axes([(size, x.strides[0]), x.axis(1), (frames, x.strides[0] * step as isize)]).checked()?;
    let hann = builder.floats((0..size).map(|at| (0.5 - 0.5 * libm::cos(TAU * at as f64 / size as f64)) as f32))?;
    let windowed = builder.buffer(DType::F32, &[len, channels, frames])?;
    let pieces = vec![
        (windowed.slice(0, 0, size).into(), builder.read(&columns) * builder.read(&hann.along(0, 3))),
        (windowed.slice(0, size, len - size).into(), Expr::float(0.0)),
    ];
    builder.assemble(&windowed, pieces)?;
    let windowed = builder.reshape(&windowed, &[len, channels * frames])?;
    let spectrum = real_transform(builder, &windowed)?.read(builder);
    let power = spectrum.real.square() + spectrum.imaginary.square();
    let result =
        builder.map(DType::F32, &if call.size("magnitude_squared")? != 0 { power } else { power.then(Op::Sqrt) })?;
    Ok(result.split_axis(1, frames).move_axis(0, 2))
}

fn mel(hertz: &Expr) -> Expr {
    (hertz / 700.0 + 1.0).then(Op::Log)
}

/// Triangles that are evenly spaced in mel. The sample rate may arrive at run time.
struct MelFilters {
    /// `[channels, bins]`, for the bins from `first` on.
    weights: View,
    first: usize,
    /// Whether the spectrum reaches the upper limit.
    is_covered: Expr,
}

impl MelFilters {
    fn of(builder: &mut Builder, call: &Call, channels: usize, bins: usize) -> Result<Self> {
        // LiteRT drops the limits' fractions.
        let (lower, upper) = (call.size("lower_frequency_limit")? as f64, call.size("upper_frequency_limit")? as f64);
        ensure!(lower < upper && bins > 1, "it needs a rising range of frequencies, and two bins or more");
        let rate = builder.read(&call.scalar(1)?);
        builder.require(&rate.greater(0), Failure::DivisionByZero)?;
        let hertz_per_bin = rate.to(Lane::F64) * 0.5 / (bins - 1) as f64;
        let bin_of = |hertz: f64, ahead: f64| {
            let bin = Expr::float(hertz as f32).to(Lane::F64) / &hertz_per_bin + ahead;
            bin.clamp(0, bins as i64).to(Lane::I32)
        };
        let (start, end) = (bin_of(lower, 1.5), bin_of(upper, 0.0) + 1);
        let known = |bin: &Expr| bin.as_literal().map(|bin| (bin.int() as usize).min(bins));
        let first = known(&start).unwrap_or(0);
        let used = known(&end).unwrap_or(bins).saturating_sub(first);
        let [start, end, hertz_per_bin] = [start, end, hertz_per_bin.to(Lane::F32)].map(|value| builder.keep(&value));
        let (start, end) = (start?, end?);
        let bin = builder.iota(used, 1, 2)? + first as i64;
        let [lowest, highest] = [lower, upper].map(|hertz| mel(&Expr::float(hertz as f32)));
        // Channel c has its peak at position c + 1.
        let position =
            (mel(&(bin.to(Lane::F32) * hertz_per_bin?)) - &lowest) * (channels + 1) as i64 / (highest - lowest);
        let position = builder.keep(&(bin.less(&start).not() & bin.less(&end)).select(&position, -1))?;
        let peak = builder.iota(channels, 0, 2)?.to(Lane::F32) + 1;
        let weights = builder.buffer(DType::F32, &[channels, used])?;
        let triangles = (Expr::float(1.0) - (position - peak).abs()).max(0);
        let folded_before = std::mem::replace(&mut builder.folds_any_size, true);
        let weights = builder.assemble(&weights, vec![(weights.clone().into(), triangles)]);
        builder.folds_any_size = folded_before;
        Ok(Self { weights: weights?, first, is_covered: end.less_equal(bins as i64) })
    }
}

pub fn mfcc(builder: &mut Builder, call: &Call) -> Result<View> {
    let power = rows(call, 0, &[DType::F32])?;
    let [_, _, bins] = power.shape()?;
    let (channels, count) = (call.size("filterbank_channel_count")?, call.size("dct_coefficient_count")?);
    ensure!((1..=channels).contains(&count), "it cannot make {count} coefficients of {channels} channels");
    let filters = MelFilters::of(builder, call, channels, bins)?;
    let used = power.slice(2, filters.first, filters.weights.dims[1]);
    let magnitudes = builder.map(DType::F32, &builder.read(&used).then(Op::Sqrt))?;
    let sums = multiply(builder, &magnitudes, &filters.weights)?;
    // Without the upper frequencies, LiteRT gives zeros.
    let logs = builder.map(DType::F32, &filters.is_covered.select(&builder.read(&sums).max(FLOOR).then(Op::Log), 0))?;
    let cosine = |at: usize| {
        let (coefficient, channel) = ((at / channels) as f64, (at % channels) as f64);
        ((2.0 / channels as f64).sqrt() * libm::cos(PI * coefficient * (channel + 0.5) / channels as f64)) as f32
    };
    let cosines = builder.floats((0..count * channels).map(cosine))?.split_axis(0, channels);
    multiply(builder, &logs, &cosines)
}
