//! The step of the integer LSTM: 8-bit inputs and weights, 16-bit gates and cell state.

use super::lstm::{CELL, Cell, FORGET, INPUT, OUTPUT};
use super::require_no_zero_points;
use crate::ops::linear::dense::project;
use crate::ops::normalize::{of_rows, times_inverse_sqrt};
use crate::ops::prelude::*;
use crate::ops::quantized::{Affine, I32_RANGE, Multiplier, require_no_zero_point};
use crate::tflite::Quantization;
use std::ops::RangeInclusive;

/// The intermediate tensor after those of the four gates.
const UNPROJECTED: usize = 4;

fn intermediate(call: &Call, index: usize) -> Result<Affine> {
    ensure!(call.operator.intermediates.len() == 5, "only the form with five intermediate tensors is supported");
    // Converters declare these with any type, and give only their quantisation a meaning.
    let (scale, zero) = call.subgraph.tensors[call.operator.intermediates[index]].first_quantization()?;
    ensure!(scale > 0.0, "an intermediate tensor lacks quantisation parameters");
    Ok(Affine { dtype: DType::I8, scale, zero })
}

fn layer_norm(builder: &mut Builder, gate: &Expr, weights: &Tensor, bias: &Tensor) -> Result<Expr> {
    let gate = builder.keep(gate)?;
    let count = weights.len() as i64;
    let scale = weights.affine()?.scale;
    // The mean has ten bits after the point, and the squares twenty.
    let wide = gate.to(Lane::I64);
    let mean = of_rows(builder, Op::ADD, &wide)? * 1024 / count;
    let mean_square = of_rows(builder, Op::ADD, &wide.square())? * ((1 << 20) / count);
    let variance = ((mean_square - mean.square()) / (1 << 20)).to(Lane::I32);
    let in_place_of_zero = Expr::int(((10000.0 * scale) as i32).max(1));
    let variance = builder.keep(&variance.less(1).select(&in_place_of_zero, &variance))?;
    let centred = gate * 1024 - builder.keep(&mean.to(Lane::I32))?;
    let normalised = times_inverse_sqrt(builder, &centred, &variance, &Expr::int(0))?;
    let weighted = normalised * builder.read(weights) + builder.read(bias);
    let multiplier = Multiplier::new(scale)?;
    let to_gate = Multiplier { shift: multiplier.shift + 12, ..multiplier };
    Ok(to_gate.apply(builder, &weighted.with(Op::RoundingShift, 10))?.saturate(DType::I16))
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
    const WEIGHTS_AND_BIASES: RangeInclusive<usize> = 1..=17;
    const NORM_WEIGHTS: RangeInclusive<usize> = 20..=23;
    require_no_zero_points(call, WEIGHTS_AND_BIASES.chain(NORM_WEIGHTS), "weights")?;
    require_no_zero_point(memory, "cell state")?;
    let is_supported = |exponent: &i32| memory.dtype == DType::I16 && (-15..=-9).contains(exponent);
    let exponent = memory.affine()?.exponent().filter(is_supported);
    let step = Step {
        call,
        cell,
        hidden: &sources[sources.len() - 1],
        memory,
        memory_exponent: exponent
            .ok_or_else(|| error!("its cell state must be i16, with a scale from 2^-15 to 2^-9"))?,
        unprojected: intermediate(call, UNPROJECTED)?,
        time_major,
    };
    let sums = step.gate_sums(builder, sources)?;
    let (memory, gated) = step.through_gates(builder, &sums)?;
    let hidden = step.new_hidden(builder, &gated)?;
    Ok(vec![builder.map(DType::I8, &hidden)?, memory])
}

struct Step<'a> {
    call: &'a Call<'a>,
    cell: &'a Cell,
    hidden: &'a Tensor,
    memory: &'a Tensor,
    /// The cell state's scale is two to this power.
    memory_exponent: i32,
    /// The type of the new hidden state before its projection.
    unprojected: Affine,
    time_major: bool,
}

impl Step<'_> {
    fn gate_scale(&self, gate: usize) -> Result<f32> {
        Ok(if self.cell.has_layer_norm() { intermediate(self.call, gate)?.scale } else { 1.0 / 4096.0 })
    }

    /// The weighted sums of all gates side by side, each at its gate's scale.
    fn gate_sums(&self, builder: &mut Builder, sources: &[Tensor]) -> Result<View> {
        let mut total = Expr::int(0);
        let mut bias = self.cell.early_bias(builder)?;
        for (source, weights) in sources.iter().zip(&self.cell.weights) {
            let mut sums = project(builder, source, weights)?;
            sums.add_bias(builder, bias.take().as_ref())?;
            let units = weights.dims[0] / self.cell.gates.len();
            let mut multipliers = Vec::new();
            for (row, (scale, _)) in weights.channels(builder)?.into_iter().enumerate() {
                let gate_scale = self.gate_scale(self.cell.gates[row / units])?;
                multipliers.push(Multiplier::new(scale * source.affine()?.scale / gate_scale)?);
            }
            let sum = (total + sums.rescale(builder, &multipliers, 0, I32_RANGE)?).saturate(DType::I16);
            total = builder.map(DType::I16, &sum).map(|sum| builder.read(&sum))?;
        }
        builder.map(DType::I32, &total)
    }

    /// A gate before its activation. Its peephole looks at `memory`.
    fn gate(&self, builder: &mut Builder, sums: &View, gate: usize, memory: &Expr) -> Result<Expr> {
        let mut sum = self.cell.part(builder, sums, gate);
        if let Some(peephole) = &self.cell.peepholes[gate] {
            let product_scale = 2_f64.powi(self.memory_exponent) * peephole.affine()?.wide_scale();
            let multiplier = Multiplier::new((product_scale / f64::from(self.gate_scale(gate)?)) as f32)?;
            let weights =
                peephole_weights(builder, peephole, &self.memory.dims, self.hidden.last_dim()?, self.time_major)?;
            sum = (sum + multiplier.apply(builder, &(builder.read(&weights) * memory))?).saturate(DType::I16);
        }
        match (&self.cell.norms[gate], &self.cell.biases[gate]) {
            (Some(weights), Some(bias)) => layer_norm(builder, &sum, weights, bias),
            _ => Ok(sum),
        }
    }

    /// The new cell state, and in Q30 what the output gate lets through of it.
    fn through_gates(&self, builder: &mut Builder, sums: &View) -> Result<(View, Expr)> {
        let sigmoid = |x: &Expr| x.then(Op::SigmoidQ3);
        let tanh = |x: &Expr| x.with(Op::TanhQ, 3);
        let memory_tanh = |x: &Expr| x.with(Op::TanhQ, 15 + self.memory_exponent);

        let old = builder.read(self.memory);
        let forget = sigmoid(&self.gate(builder, sums, FORGET, &old)?);
        let input = if self.cell.has_input_gate() {
            sigmoid(&self.gate(builder, sums, INPUT, &old)?)
        } else {
            Expr::int(32767) - &forget
        };
        let candidate = tanh(&self.gate(builder, sums, CELL, &old)?);
        let sum = cut_product(&forget, &old, 15) + cut_product(&input, &candidate, 30 + self.memory_exponent);
        let limit = (self.cell.options.cell_clip / self.memory.affine()?.scale).min(32767.0) as i32;
        let memory = builder.map(DType::I16, &clip(sum.saturate(DType::I16), limit))?;

        let new = builder.read(&memory);
        let output = sigmoid(&self.gate(builder, sums, OUTPUT, &new)?);
        Ok((memory, output * memory_tanh(&new)))
    }

    fn new_hidden(&self, builder: &mut Builder, gated: &Expr) -> Result<Expr> {
        let output = self.hidden.affine()?;
        let from_q30 = Multiplier::new((2_f64.powi(-30) / self.unprojected.wide_scale()) as f32)?;
        let Some((weights, bias)) = &self.cell.projection else {
            return from_q30.requantize(builder, gated, self.unprojected, DType::I8.range());
        };
        // The reference subtracts the zero point here, and adds it back in the projection's bias.
        let stored = Affine { zero: -self.unprojected.zero, ..self.unprojected };
        let unprojected = from_q30.requantize(builder, gated, stored, DType::I8.range())?;
        let quantization = Quantization { scales: vec![stored.scale], zero_points: vec![stored.zero], axis: 0 };
        let unprojected = Tensor { view: builder.map(DType::I8, &unprojected)?, quantization: Some(quantization) };
        let mut sums = project(builder, &unprojected, weights)?;
        sums.add_bias(builder, bias.as_ref())?;
        let multiplier = Multiplier::new(weights.affine()?.scale * stored.scale / output.scale)?;
        let projected = sums.rescale(builder, &vec![multiplier; weights.dims[0]], output.zero, DType::I8.range())?;
        let limit = (self.cell.options.projection_clip / self.call.output_affine()?.scale).min(127.0) as i32;
        Ok(clip(projected, limit))
    }
}

/// The product, shifted right with rounding. It is cut to 16 bits, not saturated.
fn cut_product(left: &Expr, right: &Expr, shift: i32) -> Expr {
    ((left * right).with(Op::RoundingShift, shift) << 16) >> 16
}

/// A limit of zero means none.
fn clip(value: Expr, limit: i32) -> Expr {
    if limit > 0 { value.clamp(-limit, limit) } else { value }
}
