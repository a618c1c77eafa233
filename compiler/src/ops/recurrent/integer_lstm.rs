//! The step of the integer LSTM: 8-bit inputs and weights, 16-bit gates and cell state.

use super::gates::Gate;
use super::lstm::{CELL, Cell, FORGET, INPUT, OUTPUT};
use super::require_no_zero_points;
use crate::ops::linear::dense::project;
use crate::ops::normalize::{of_rows, times_inverse_sqrt};
use crate::ops::prelude::*;
use crate::ops::quantized::{Affine, I32_RANGE, Multiplier, require_no_zero_point};

fn intermediate(call: &Call, index: usize) -> Result<Affine> {
    ensure!(call.operator.intermediates.len() == 5, "only the form with five intermediate tensors is supported");
    // Converters declare these with any type, and give only their quantisation a meaning.
    let (scale, zero) = call.subgraph.tensors[call.operator.intermediates[index]].first_quantization()?;
    ensure!(scale > 0.0, "an intermediate tensor lacks quantisation parameters");
    Ok(Affine { dtype: DType::I8, scale, zero })
}

fn layer_norm(builder: &mut Builder, gate: &Expr, weights: &Tensor, bias: &Tensor) -> Result<Expr> {
    let (gate, count, scale) = (builder.keep(gate)?, weights.len() as i64, weights.affine()?.scale);
    let wide = gate.to(Lane::I64);
    let mean = of_rows(builder, Op::ADD, &wide)? * 1024 / count;
    let variance =
        ((of_rows(builder, Op::ADD, &wide.square())? * ((1 << 20) / count) - mean.square()) / (1 << 20)).to(Lane::I32);
    let variance = builder.keep(&variance.less(1).select(&Expr::int(((10000.0 * scale) as i32).max(1)), &variance))?;
    let centred = gate * 1024 - builder.keep(&mean.to(Lane::I32))?;
    let weighted =
        times_inverse_sqrt(builder, &centred, &variance, &Expr::int(0))? * builder.read(weights) + builder.read(bias);
    let multiplier = Multiplier::new(scale)?;
    Ok(Multiplier { shift: multiplier.shift + 12, ..multiplier }
        .apply(builder, &weighted.with(Op::RoundingShift, 10))?
        .saturate(DType::I16))
}

/// The reference walks the cell state in rows as long as the output. With a projection, that reaches only the first
/// cells, and with the weights of others. It steps the whole batch at once only if that is `time_major`.
fn peephole_weights(
    builder: &mut Builder,
    weights: &View,
    dims: &[usize],
    outputs: usize,
    time_major: bool,
) -> Result<View> {
    ensure!(*weights.dims == dims[1..] && outputs <= dims[1], "its peephole weights do not match its state");
    let batch = if time_major { dims[0] } else { 1 };
    let used = builder.reshape(&weights.slice(0, 0, outputs).insert_axis(0, batch), &[batch * outputs])?;
    let all = builder.pad(&used, &[(0, batch * (dims[1] - outputs))], &Expr::int(0))?;
    builder.reshape(&all, &[batch, dims[1]])
}

/// `sources` are this step's input and the hidden state. Gives the new hidden state and cell state.
pub fn step(
    builder: &mut Builder,
    call: &Call,
    cell: &Cell,
    sources: &[Tensor],
    memory: &Tensor,
    time_major: bool,
) -> Result<Vec<View>> {
    require_no_zero_points(call, (1..=17).chain(20..=23), "weights")?;
    require_no_zero_point(memory, "cell state")?;
    let (memory_type, hidden_type, output) =
        (memory.affine()?, intermediate(call, 4)?, sources[sources.len() - 1].affine()?);
    let exponent =
        memory_type.exponent().filter(|exponent| memory.dtype == DType::I16 && (-15..=-9).contains(exponent));
    let exponent = exponent.ok_or_else(|| error!("its cell state must be i16, with a scale from 2^-15 to 2^-9"))?;
    let gate_scale = |gate: usize| {
        if cell.norms[FORGET].is_some() {
            Ok(intermediate(call, gate)?.scale)
        } else {
            Ok::<_, crate::Error>(1.0 / 4096.0)
        }
    };
    let (mut total, mut bias) = (Expr::int(0), cell.early_bias(builder)?);
    for (source, weights) in sources.iter().zip(&cell.weights) {
        let (mut sums, units) = (project(builder, source, weights)?, weights.dims[0] / cell.gates.len());
        sums.add_bias(builder, bias.take().as_ref())?;
        let multiplier = |(row, (scale, _)): (usize, (f32, i32))| {
            Multiplier::new(scale * source.affine()?.scale / gate_scale(cell.gates[row / units])?)
        };
        let multipliers =
            weights.channels(builder)?.into_iter().enumerate().map(multiplier).collect::<Result<Vec<_>>>()?;
        let sum = (total + sums.rescale(builder, &multipliers, 0, I32_RANGE)?).saturate(DType::I16);
        total = builder.map(DType::I16, &sum).map(|sum| builder.read(&sum))?;
    }
    let sums = builder.map(DType::I32, &total)?;
    let gate = |builder: &mut Builder, gate: usize, state: &Expr| {
        let mut sum = cell.part(builder, &sums, gate);
        if let Some(peephole) = &cell.peepholes[gate] {
            let factor =
                (2_f64.powi(exponent) * f64::from(peephole.affine()?.scale) / f64::from(gate_scale(gate)?)) as f32;
            let weights =
                peephole_weights(builder, peephole, &memory.dims, sources[sources.len() - 1].last_dim()?, time_major)?;
            sum = (sum + Multiplier::new(factor)?.apply(builder, &(builder.read(&weights) * state))?)
                .saturate(DType::I16);
        }
        match (&cell.norms[gate], &cell.biases[gate]) {
            (Some(weights), Some(bias)) => layer_norm(builder, &sum, weights, bias),
            _ => Ok(sum),
        }
    };
    // Each product is cut to 16 bits, not saturated.
    let product = |a: &Expr, b: &Expr, shift: i32| ((a * b).with(Op::RoundingShift, shift) << 16) >> 16;
    let (sigmoid, tanh, cell_tanh) =
        (Gate::sigmoid(builder)?, Gate::tanh(builder, 3)?, Gate::tanh(builder, 15 + exponent)?);
    let old = builder.read(memory);
    let forget = sigmoid.apply(&gate(builder, FORGET, &old)?);
    let input =
        if cell.gates[0] == INPUT { sigmoid.apply(&gate(builder, INPUT, &old)?) } else { Expr::int(32767) - &forget };
    let new = (product(&forget, &old, 15) + product(&input, &tanh.apply(&gate(builder, CELL, &old)?), 30 + exponent))
        .saturate(DType::I16);
    let clip = |value: Expr, limit: i32| if limit > 0 { value.clamp(-limit, limit) } else { value };
    let memory =
        builder.map(DType::I16, &clip(new, (cell.options.cell_clip / memory_type.scale).min(32767.0) as i32))?;
    let new = builder.read(&memory);
    let gated = sigmoid.apply(&gate(builder, OUTPUT, &new)?) * cell_tanh.apply(&new);
    let multiplier = Multiplier::new((2_f64.powi(-30) / f64::from(hidden_type.scale)) as f32)?;
    let Some((weights, bias)) = &cell.projection else {
        let hidden = multiplier.requantize(builder, &gated, hidden_type, DType::I8.range())?;
        return Ok(vec![builder.map(DType::I8, &hidden)?, memory]);
    };
    // The reference subtracts the zero point here, and adds it back in the projection's bias.
    let stored = Affine { zero: -hidden_type.zero, ..hidden_type };
    let hidden = multiplier.requantize(builder, &gated, stored, DType::I8.range())?;
    let quantization =
        crate::tflite::Quantization { scales: vec![stored.scale], zero_points: vec![stored.zero], axis: 0 };
    let hidden = Tensor { view: builder.map(DType::I8, &hidden)?, quantization: Some(quantization) };
    let mut sums = project(builder, &hidden, weights)?;
    sums.add_bias(builder, bias.as_ref())?;
    let multiplier = Multiplier::new(weights.affine()?.scale * hidden_type.scale / output.scale)?;
    let projected = sums.rescale(builder, &vec![multiplier; weights.dims[0]], output.zero, DType::I8.range())?;
    let limit = (cell.options.projection_clip / call.output_affine()?.scale).min(127.0) as i32;
    Ok(vec![builder.map(DType::I8, &clip(projected, limit))?, memory])
}
