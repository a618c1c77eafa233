//! LSTM in all its fused forms, with float or dynamic-range weights. [`integer_lstm`] has the integer step.

use super::{Direction, activate, both, integer_lstm, require_settled_weights, save, scan, state};
use crate::ops::linear::dense::project;
use crate::ops::movement::slice::equal_parts;
use crate::ops::normalize::of_rows;
use crate::ops::prelude::*;
use crate::ops::quantized::real;
use crate::tflite::Quantization;

pub const INPUT: usize = 0;
pub const FORGET: usize = 1;
pub const CELL: usize = 2;
pub const OUTPUT: usize = 3;

/// The operands of one direction. Arrays have an entry for each gate.
pub struct Cell {
    /// The gates that have weights. Without its own, the input gate is one less the forget gate.
    pub gates: Vec<usize>,
    /// The weights of all gates, one below the other: for each input sequence, and then for the hidden state.
    pub weights: Vec<Tensor>,
    pub peepholes: [Option<Tensor>; 4],
    pub biases: [Option<Tensor>; 4],
    pub norms: [Option<Tensor>; 4],
    pub projection: Option<(Tensor, Option<Tensor>)>,
    pub options: options::LstmCell,
}

/// Where one direction's operands are among the inputs.
struct Slots {
    /// The input gate's input weights, which the other weights, the biases and the projection follow.
    first: usize,
    hidden_state: usize,
    norms: Option<usize>,
}

fn stacked(builder: &mut Builder, call: &Call, first: usize, gates: &[usize]) -> Result<Tensor> {
    let parts = gates.iter().map(|gate| call.weights(first + gate, 0)).collect::<Result<Vec<_>>>()?;
    ensure!(parts.iter().all(|part| part.dims == parts[0].dims && part.rank() == 2), "its gates differ in shape");
    let views = Vec::from_iter(parts.iter().map(|part| part.view.clone()));
    let view = builder.once(("gates", views.clone()), |builder| builder.concatenate(&views, 0))?;
    if view.dtype.is_float() {
        return Ok(Tensor { view, quantization: None });
    }
    let (scales, zero_points) =
        parts.iter().map(|part| part.channels(builder)).collect::<Result<Vec<_>>>()?.concat().into_iter().unzip();
    Ok(Tensor { view, quantization: Some(Quantization { scales, zero_points, axis: 0 }) })
}

impl Cell {
    fn read(builder: &mut Builder, call: &Call, slots: &Slots, input_weights: &[usize]) -> Result<Self> {
        let first = slots.first;
        let gates = Vec::from_iter(if call.optional(first)?.is_some() { INPUT..4 } else { FORGET..4 });
        let optional = |inputs: [Option<usize>; 4]| {
            let [a, b, c, d] = inputs.map(|input| input.map_or(Ok(None), |input| call.optional(input)));
            Ok::<_, crate::Error>([a?, b?, c?, d?])
        };
        Ok(Self {
            weights: input_weights
                .iter()
                .chain([&(first + 4)])
                .map(|&first| stacked(builder, call, first, &gates))
                .collect::<Result<_>>()?,
            peepholes: optional([Some(first + 8), Some(first + 9), None, Some(first + 10)])?,
            biases: optional([0, 1, 2, 3].map(|gate| Some(first + 11 + gate)))?,
            norms: optional([0, 1, 2, 3].map(|gate| slots.norms.map(|norms| norms + gate)))?,
            projection: match call.optional(first + 15)? {
                Some(_) => Some((call.weights(first + 15, 0)?, call.optional(first + 16)?)),
                None => None,
            },
            options: call.options()?,
            gates,
        })
    }

    /// The biases of all gates side by side, unless layer normalisation adds them later.
    pub fn early_bias(&self, builder: &mut Builder) -> Result<Option<Tensor>> {
        let biases = self
            .gates
            .iter()
            .map(|&gate| self.biases[gate].as_ref().filter(|bias| bias.rank() == 1).map(|bias| bias.view.clone()));
        let biases = biases.collect::<Option<Vec<_>>>().ok_or_else(|| error!("a gate has no bias"))?;
        if self.norms[FORGET].is_some() {
            Ok(None)
        } else {
            Ok(Some(Tensor { view: builder.concatenate(&biases, 0)?, quantization: None }))
        }
    }

    /// One gate's part of the sums of all.
    pub fn part(&self, builder: &Builder, sums: &View, gate: usize) -> Expr {
        builder.read(&equal_parts(sums, 1, self.gates.len())[gate - self.gates[0]])
    }

    /// `sources` are this step's inputs and the hidden state. Gives the new hidden state and cell state.
    fn float_step(&self, builder: &mut Builder, sources: &[Tensor], cell: &View) -> Result<Vec<View>> {
        let mut total = self.early_bias(builder)?.map_or(Expr::float(0.0), |bias| builder.read(&bias));
        for (source, weights) in sources.iter().zip(&self.weights) {
            let sums = project(builder, source, weights)?.value;
            total = builder.keep(&(total + sums))?;
        }
        let sums = builder.map(DType::F32, &total)?;
        let gate = |builder: &mut Builder, gate: usize, cell: &Expr| {
            let mut sum = self.part(builder, &sums, gate);
            if let Some(peephole) = &self.peepholes[gate] {
                sum = sum + real(builder, &peephole.hybrid()?)? * cell;
            }
            if let (Some(norm), Some(bias)) = (&self.norms[gate], &self.biases[gate]) {
                let (sum, count) = (builder.keep(&sum)?, norm.len() as i64);
                let centred = &sum - of_rows(builder, Op::ADD, &sum)? / count;
                let deviation = (of_rows(builder, Op::ADD, &centred.square())? / count + 1e-8).then(Op::Sqrt);
                return Ok(centred / deviation * real(builder, norm)? + builder.read(bias));
            }
            Ok::<_, crate::Error>(sum)
        };
        // The reference clips NaN to the upper limit.
        let clip =
            |value: Expr, limit: f32| if limit > 0.0 { Expr::float(limit).min(value).max(-limit) } else { value };
        let old = builder.read(cell);
        let forget = gate(builder, FORGET, &old)?.then(Op::Sigmoid);
        let input = if self.gates[0] == INPUT {
            gate(builder, INPUT, &old)?.then(Op::Sigmoid)
        } else {
            Expr::float(1.0) - &forget
        };
        let new = clip(
            forget * &old + input * activate(self.options.activation, &gate(builder, CELL, &old)?)?,
            self.options.cell_clip,
        );
        let cell = builder.map(DType::F32, &new)?;
        let mut hidden = gate(builder, OUTPUT, &builder.read(&cell))?.then(Op::Sigmoid)
            * activate(self.options.activation, &builder.read(&cell))?;
        if let Some((weights, bias)) = &self.projection {
            let unprojected = Tensor { view: builder.map(DType::F32, &hidden)?, quantization: None };
            let mut sums = project(builder, &unprojected, weights)?;
            sums.add_bias(builder, bias.as_ref())?;
            hidden = clip(sums.value, self.options.projection_clip);
        }
        Ok(vec![builder.map(DType::F32, &hidden)?, cell])
    }
}

/// `sources` pairs each input sequence with the number of its first weights.
fn run(
    builder: &mut Builder,
    call: &Call,
    sources: &[(Tensor, usize)],
    slots: &Slots,
    direction: Direction,
) -> Result<View> {
    require_settled_weights(call)?;
    let cell = Cell::read(builder, call, slots, &Vec::from_iter(sources.iter().map(|source| source.1)))?;
    let sequences = sources.iter().map(|(x, _)| Ok(direction.enter(x)?.view)).collect::<Result<Vec<_>>>()?;
    let batch = sequences[0].dims[1];
    let (hidden, memory) =
        (state(builder, call, slots.hidden_state, batch)?, state(builder, call, slots.hidden_state + 1, batch)?);
    let (last, history) =
        scan(builder, &sequences, &[hidden.view.clone(), memory.view.clone()], |builder, rows, state| {
            let inputs = sources.iter().zip(rows).map(|((x, _), row)| x.with_view(row.clone()));
            let sources = Vec::from_iter(inputs.chain([hidden.with_view(state[0].clone())]));
            match sequences[0].dtype {
                DType::F32 => cell.float_step(builder, &sources, &state[1]),
                DType::I8 => integer_lstm::step(
                    builder,
                    call,
                    &cell,
                    &sources,
                    &memory.with_view(state[1].clone()),
                    direction.time_major,
                ),
                other => bail!("inputs of type {other} are not supported"),
            }
        })?;
    save(builder, call, slots.hidden_state, &last[0])?;
    save(builder, call, slots.hidden_state + 1, &last[1])?;
    Ok(direction.leave(&history))
}

const ONE_DIRECTION: Slots = Slots { first: 1, hidden_state: 18, norms: Some(20) };

pub fn sequence(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::SequenceLstm { time_major, diagonal_recurrent } = call.options()?;
    ensure!(!diagonal_recurrent, "diagonal recurrent weights are not supported");
    run(builder, call, &[(call.input(0)?, 1)], &ONE_DIRECTION, Direction { time_major, backwards: false })
}

pub fn single_step(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    if call.options::<options::Lstm>()?.is_basic {
        return basic(builder, call);
    }
    let x = call.input(0)?;
    let direction = Direction { time_major: true, backwards: false };
    Ok(vec![run(builder, call, &[(x.with_view(x.insert_axis(0, 1)), 1)], &ONE_DIRECTION, direction)?.index(0, 0)])
}

pub fn bidirectional(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let options::BidirectionalLstm { merge_outputs, time_major } = call.options()?;
    let mut pass = |backwards: bool| {
        let (first, hidden_state, auxiliary) = if backwards { (18, 37, 44) } else { (1, 35, 40) };
        let sources =
            super::sources(call, 39, (first, auxiliary), call.optional(auxiliary + FORGET)?.is_some(), backwards)?;
        run(builder, call, &sources, &Slots { first, hidden_state, norms: None }, Direction { time_major, backwards })
    };
    let outputs = [pass(false)?, pass(true)?];
    both(builder, outputs, merge_outputs)
}

/// The early form, with one matrix for the input and the hidden state side by side.
fn basic(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let [x, hidden, weights, bias, cell] = call.inputs()?;
    ensure!(x.dtype == DType::F32 && x.rank() == 2, "the basic kernel is supported for f32 matrices only");
    let joined = builder.concatenate(&[x.view.clone(), hidden.view], 1)?;
    let mut sums = project(builder, &x.with_view(joined.clone()), &weights)?;
    sums.add_bias(builder, Some(&bias))?;
    ensure!(weights.dims[0].is_multiple_of(4), "its weights are not those of four gates");
    let sums = builder.map(DType::F32, &sums.value)?;
    let gate = |index: usize, op: Op| builder.read(&equal_parts(&sums, 1, 4)[index]).then(op);
    let (new, output) =
        (gate(0, Op::Sigmoid) * gate(1, Op::Tanh) + gate(2, Op::Sigmoid) * builder.read(&cell), gate(3, Op::Sigmoid));
    let cell = builder.map(DType::F32, &new)?;
    let hidden = builder.map(DType::F32, &(output * builder.read(&cell).then(Op::Tanh)))?;
    call.update(1, hidden.clone());
    call.update(4, cell.clone());
    Ok(vec![hidden, cell, joined, sums])
}
