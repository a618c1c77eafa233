//! From the energy of each frequency to a feature for each channel.

use super::{bits, kernel, vector};
use crate::ops::lowering::Lowering;
use crate::ops::prelude::*;
use crate::tflite::TensorType;

/// The entries that `SignalPCAN` reads for noise of 32 bits.
const GAINS: usize = 125;

pub fn filter_bank(builder: &mut Builder, call: &Call) -> Result<View> {
    let energy = vector(call, 0, DType::U32)?;
    let (weights, unweights) = (vector(call, 1, DType::I16)?, vector(call, 2, DType::I16)?);
    let channels = call.size("num_channels")?;
    let column = |input: usize| vector(call, input, DType::I16).and_then(|_| lengths(&call.ints(builder, input)?));
    let (frequencies, first_weights, widths) = (column(3)?, column(4)?, column(5)?);
    let bands = frequencies.into_iter().zip(first_weights).zip(widths).take(channels + 1);
    let bands = Vec::from_iter(bands.map(|((frequency, weight), width)| [frequency, weight, width]));
    let fits = |&[frequency, weight, width]: &[usize; 3]| {
        frequency + width <= energy.len() && weight + width <= weights.len().min(unweights.len())
    };
    ensure!(bands.len() > channels && bands.iter().all(fits), "its bands do not match its input and its weights");
    let bands = builder.ints(DType::I16, bands.as_flattened().iter().map(|&number| number as i64))?;
    let inputs = [energy, weights, unweights, bands];
    Ok(builder.call(kernel("filter_bank", &[]), &inputs, &[(DType::I64, &[channels])])?.remove(0))
}

pub fn square_root(builder: &mut Builder, call: &Call) -> Result<View> {
    let (squares, bits) = (call.view(0)?, call.scalar(1)?);
    ensure!(call.declared(0)?.kind == TensorType::UInt64 && bits.dtype == DType::I32, "it needs uint64 and int32");
    let roots = (DType::U32, &squares.dims[..]);
    Ok(builder.call(kernel("square_root", &[]), &[squares.clone(), bits], &[roots])?.remove(0))
}

pub fn spectral_subtraction(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let signal = vector(call, 0, DType::U32)?;
    ensure!(signal.len() == call.size("num_channels")?, "its channels do not match shape {:?}", signal.dims);
    let (key, old_noise) = lowering.own_state("noise", DType::U32, &signal.dims)?;
    let keys = ["smoothing", "one_minus_smoothing", "alternate_smoothing", "alternate_one_minus_smoothing"];
    let shares = keys.iter().map(|key| Ok(call.size(key)? as i64)).collect::<Result<Vec<_>>>()?;
    let shares = lowering.builder.ints(DType::U32, shares)?;
    let settings = [
        bits(call, "smoothing_bits", 32)?,
        bits(call, "spectral_subtraction_bits", 64)?,
        call.size("min_signal_remaining")? as u32,
        call.size("clamping")? as u32,
    ];
    let outputs = [(DType::U32, &signal.dims[..]); 2];
    let results =
        lowering.builder.call(kernel("subtract_noise", &settings), &[signal.clone(), old_noise, shares], &outputs)?;
    lowering.set(&key, results[1].clone())?;
    Ok(results.into_iter().map(Item::Tensor).collect())
}

pub fn pcan(builder: &mut Builder, call: &Call) -> Result<View> {
    let inputs = [vector(call, 0, DType::U32)?, vector(call, 1, DType::U32)?, vector(call, 2, DType::I16)?];
    let [signal, noise, gains] = &inputs;
    ensure!(signal.dims == noise.dims, "noise of shape {:?} does not match shape {:?}", noise.dims, signal.dims);
    ensure!(gains.len() >= GAINS, "its table has {} gains, and needs {GAINS}", gains.len());
    let function = kernel("control_gain", &[bits(call, "snr_shift", 64)?]);
    Ok(builder.call(function, &inputs, &[(DType::U32, &signal.dims)])?.remove(0))
}

pub fn log(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = vector(call, 0, DType::U32)?;
    let function = kernel("logarithm", &[bits(call, "input_correction_bits", 32)?, call.size("output_scale")? as u32]);
    let bulge = |position: f64| ((libm::log2(1.0 + position) - position) * 65536.0).round() as i64;
    let bulges = builder.ints(DType::U16, (0..129).map(|point| bulge(f64::from(point) / 128.0)))?;
    Ok(builder.call(function, &[x.clone(), bulges], &[(DType::I16, &x.dims)])?.remove(0))
}
