//! Audio front ends: TFLite Micro's `Signal*` operators, and LiteRT's `AudioSpectrogram` and `Mfcc`.

pub mod channels;
pub mod mfcc;
pub mod spectrum;
pub mod streams;

use super::prelude::*;
use crate::ir::Callee;

/// An input that must have one of `dtypes`, an axis, and some elements.
fn rows(call: &Call, input: usize, dtypes: &[DType]) -> Result<View> {
    let view = call.view(input)?;
    ensure!(dtypes.contains(&view.dtype), "input {input} must have type {}, not {}", dtypes[0], view.dtype);
    ensure!(view.rank() > 0 && view.len() > 0, "input {input} is a scalar or is empty");
    Ok(view)
}

/// The same with a single axis.
fn vector(call: &Call, input: usize, dtype: DType) -> Result<View> {
    let view = rows(call, input, &[dtype])?;
    view.shape::<1>().map(|_| view)
}

/// The shape of `view`, with `last` in place of its last axis.
fn ending_in(view: &View, last: &[usize]) -> Vec<usize> {
    [&view.dims[..view.rank() - 1], last].concat()
}

/// An option that counts the bits of a shift.
fn bits(call: &Call, key: &str, width: usize) -> Result<u32> {
    let bits = call.size(key)?;
    ensure!(bits < width, "option `{key}` is {bits}, and must be below {width}");
    Ok(bits as u32)
}

fn kernel(name: &'static str, settings: &[u32]) -> Callee {
    Callee::Runtime { module: "signal", name, settings: settings.to_vec() }
}
