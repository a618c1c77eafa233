//! From a frame of samples to the energy of each frequency, and back.

use super::{bits, ending_in, kernel, rows, vector};
use crate::ir::Number;
use crate::ops::prelude::*;
use std::f64::consts::{PI, TAU};

const SAMPLES: [DType; 3] = [DType::I16, DType::I32, DType::F32];

pub fn window(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = rows(call, 0, &[DType::I16])?;
    let weights = vector(call, 1, DType::I16)?;
    let frames = builder.reshape(&x, &[x.len() / weights.len(), weights.len()])?;
    let weighted = (builder.read(&frames) * builder.read(&weights)) >> bits(call, "shift", 32)? as i32;
    let result = builder.map(DType::I16, &weighted.saturate(DType::I16))?;
    builder.reshape(&result, &x.dims)
}

pub fn auto_scale(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let x = vector(call, 0, DType::I16)?;
    let bits = builder.call(kernel("headroom", &[]), std::slice::from_ref(&x), &[(DType::I32, &[])])?.remove(0);
    builder.buffers[bits.buffer.0].range = Some((0, 14));
    Ok(vec![builder.map(DType::I16, &(builder.read(&x) << builder.read(&bits)))?, bits])
}

/// The length of a transform.
fn fft_length(call: &Call) -> Result<usize> {
    let len = call.size("fft_length")?;
    let without = |len: usize, factor: usize| {
        std::iter::successors(Some(len), |len| len.is_multiple_of(factor).then(|| len / factor)).last()
    };
    let is_smooth = len > 0 && len.is_multiple_of(2) && [2, 3, 5].into_iter().try_fold(len, without) == Some(1);
    ensure!(is_smooth, "its length {len} must be even, and have no prime factor above 5");
    Ok(len)
}

/// The roots and the turns that the runtime's transforms take. `direction` is the sign of their angles.
fn tables(builder: &mut Builder, dtype: DType, len: usize, direction: f64) -> Result<[View; 2]> {
    let half = len / 2;
    let mut table = |count: usize, angle: &dyn Fn(f64) -> f64| {
        let part = |at: usize| {
            let angle = direction * angle((at / 2) as f64);
            let value = if at.is_multiple_of(2) { libm::cos(angle) } else { libm::sin(angle) };
            let stored = if dtype.is_float() { value } else { (0.5 + dtype.range().1 as f64 * value).floor() };
            Number::of_float(dtype.lane(), stored)
        };
        builder.numbers(dtype, (0..2 * count).map(part))
    };
    let roots = table(half, &|at| TAU * at / half as f64)?;
    Ok([roots, table(half / 2, &|at| PI * ((at + 1.0) / half as f64 + 0.5))?])
}

pub fn rfft(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = rows(call, 0, &SAMPLES)?;
    let len = fft_length(call)?;
    ensure!(x.last_dim()? <= len, "rows of shape {:?} are longer than its length {len}", x.dims);
    let mut margins = vec![(0, 0); x.rank() - 1];
    margins.push((0, len - x.last_dim()?));
    let padded = builder.pad(&x, &margins, &Expr::int(0))?;
    let [roots, turns] = tables(builder, x.dtype, len, -1.0)?;
    let spectra = (x.dtype, &ending_in(&x, &[len + 2])[..]);
    Ok(builder.call(kernel("real_fft", &[]), &[padded, roots, turns], &[spectra])?.remove(0))
}

pub fn irfft(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = rows(call, 0, &SAMPLES)?;
    let len = fft_length(call)?;
    ensure!(x.last_dim()? == len + 2, "rows of shape {:?} do not match its length {len}", x.dims);
    let [roots, turns] = tables(builder, x.dtype, len, 1.0)?;
    let outputs = [(x.dtype, &ending_in(&x, &[len])[..]), (x.dtype, &[len])];
    let samples = builder.call(kernel("inverse_real_fft", &[]), &[x, roots, turns], &outputs)?.remove(0);
    if samples.dtype.is_float() { builder.map(DType::F32, &(builder.read(&samples) / len as i64)) } else { Ok(samples) }
}

/// Outside its range it gives zeros, where TFLite Micro leaves what the memory held.
pub fn energy(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = vector(call, 0, DType::I16)?;
    let (start, end) = (call.size("start_index")?, call.size("end_index")?);
    let bins = x.len() / 2;
    ensure!(start <= end && end <= bins, "its range {start}..{end} leaves the {bins} frequencies");
    let square = |part: usize| builder.read(&x.stride(0, 2 * start + part, end - start, 2)).square().to(Lane::I64);
    let energy = (square(0) + square(1)).known_within((0, 1 << 31));
    let energy = builder.map(DType::U32, &energy)?;
    builder.pad(&energy, &[(start, bins - end)], &Expr::int(0))
}
