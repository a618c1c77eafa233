//! LSTM in all its fused forms, with float or dynamic-range weights. [`integer_lstm`] has the integer step.

use super::{Direction, Scanned, Source, activate, both, integer_lstm, save, scan, state};
use crate::ops::linear::dense::project;
use crate::ops::movement::slice::equal_parts;
use crate::ops::normalize::of_rows;
use crate::ops::prelude::*;
use crate::ops::quantized::real;
use crate::tflite::Quantization;

// The gates.
pub const INPUT: usize = 0;
pub const FORGET: usize = 1;
pub const CELL: usize = 2;
pub const OUTPUT: usize = 3;

// Where a direction's operands start among the inputs, counted from its input weights.
const RECURRENT_WEIGHTS: usize = 4;
const PEEPHOLES: usize = 8;
const BIASES: usize = 11;
const PROJECTION_WEIGHTS: usize = 15;
const PROJECTION_BIAS: usize = 16;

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
    /// The cell state follows it.
    hidden_state: usize,
    norms: Option<usize>,
}

/// The weights of the gates, one below the other. Those of the input gate are input `first`.
fn stacked(builder: &mut Builder, call: &Call, first: usize, gates: &[usize]) -> Result<Tensor> {
    let parts = gates.iter().map(|gate| call.weights(first + gate, 0)).collect::<Result<Vec<_>>>()?;
    ensure!(parts.iter().all(|part| part.dims == parts[0].dims && part.rank() <= 2), "its gates differ in shape");
    let views = Vec::from_iter(parts.iter().map(|part| part.view.clone()));
    let view = builder.once(("gates", views.clone()), |builder| builder.concatenate(&views, 0))?;
    if view.dtype.is_float() {
        return Ok(Tensor { view, quantization: None });
    }
    let channels = parts.iter().map(|part| part.channels(builder)).collect::<Result<Vec<_>>>()?;
    let (scales, zero_points) = channels.concat().into_iter().unzip();
    Ok(Tensor { view, quantization: Some(Quantization { scales, zero_points, axis: 0 }) })
}

impl Cell {
    fn read(builder: &mut Builder, call: &Call, slots: &Slots, sources: &[Source]) -> Result<Self> {
        let first = slots.first;
        let gates = Vec::from_iter(if call.optional(first)?.is_some() { INPUT..=OUTPUT } else { FORGET..=OUTPUT });
        let weights = sources.iter().map(|source| source.weights).chain([first + RECURRENT_WEIGHTS]);
        let of_each_gate = |first: usize| {
            let of = |gate: usize| call.optional(first + gate);
            Ok::<_, crate::Error>([of(INPUT)?, of(FORGET)?, of(CELL)?, of(OUTPUT)?])
        };
        let peephole = |index: usize| call.optional(first + PEEPHOLES + index);
        Ok(Self {
            weights: weights.map(|first| stacked(builder, call, first, &gates)).collect::<Result<_>>()?,
            // The cell gate has none.
            peepholes: [peephole(0)?, peephole(1)?, None, peephole(2)?],
            biases: of_each_gate(first + BIASES)?,
            norms: slots.norms.map(of_each_gate).transpose()?.unwrap_or_default(),
            projection: match call.optional(first + PROJECTION_WEIGHTS)? {
                Some(_) => {
                    Some((call.weights(first + PROJECTION_WEIGHTS, 0)?, call.optional(first + PROJECTION_BIAS)?))
                }
                None => None,
            },
            options: call.options()?,
            gates,
        })
    }

    pub fn has_input_gate(&self) -> bool {
        self.gates[0] == INPUT
    }

    pub fn has_layer_norm(&self) -> bool {
        self.norms[FORGET].is_some()
    }

    /// The biases of all gates side by side, unless layer normalisation adds them later.
    pub fn early_bias(&self, builder: &mut Builder) -> Result<Option<Tensor>> {
        let bias_of = |&gate: &usize| Some(self.biases[gate].as_ref().filter(|bias| bias.rank() == 1)?.view.clone());
        let biases = self.gates.iter().map(bias_of).collect::<Option<Vec<_>>>();
        let biases = biases.ok_or_else(|| error!("a gate has no bias"))?;
        if self.has_layer_norm() {
            return Ok(None);
        }
        Ok(Some(Tensor { view: builder.concatenate(&biases, 0)?, quantization: None }))
    }

    /// One gate's part of the sums of all.
    pub fn part(&self, builder: &Builder, sums: &View, gate: usize) -> Expr {
        builder.read(&equal_parts(sums, 1, self.gates.len())[gate - self.gates[0]])
    }

    /// `sources` are this step's inputs and the hidden state. Gives the new hidden state and cell state.
    fn float_step(&self, builder: &mut Builder, sources: &[Tensor], memory: &View) -> Result<Vec<View>> {
        let mut total = self.early_bias(builder)?.map_or(Expr::float(0.0), |bias| builder.read(&bias));
        for (source, weights) in sources.iter().zip(&self.weights) {
            let sums = if weights.rank() == 1 {
                self.diagonal_sums(builder, source, weights)?
            } else {
                project(builder, source, weights)?.value
            };
            total = builder.keep(&(total + sums))?;
        }
        let sums = builder.map(DType::F32, &total)?;

        let old = builder.read(memory);
        let forget = self.float_gate(builder, &sums, FORGET, &old)?.then(Op::Sigmoid);
        let input = if self.has_input_gate() {
            self.float_gate(builder, &sums, INPUT, &old)?.then(Op::Sigmoid)
        } else {
            Expr::float(1.0) - &forget
        };
        let candidate = activate(self.options.activation, &self.float_gate(builder, &sums, CELL, &old)?)?;
        let memory = builder.map(DType::F32, &clip(forget * &old + input * candidate, self.options.cell_clip))?;

        let output = self.float_gate(builder, &sums, OUTPUT, &builder.read(&memory))?.then(Op::Sigmoid);
        let mut hidden = output * activate(self.options.activation, &builder.read(&memory))?;
        if let Some((weights, bias)) = &self.projection {
            let unprojected = Tensor { view: builder.map(DType::F32, &hidden)?, quantization: None };
            let mut sums = project(builder, &unprojected, weights)?;
            sums.add_bias(builder, bias.as_ref())?;
            hidden = clip(sums.value, self.options.projection_clip);
        }
        Ok(vec![builder.map(DType::F32, &hidden)?, memory])
    }

    /// For weights that are only the diagonal of each gate's matrix.
    fn diagonal_sums(&self, builder: &mut Builder, hidden: &View, weights: &Tensor) -> Result<Expr> {
        let [batch, _] = hidden.shape()?;
        let for_each_gate = builder.reshape(&hidden.insert_axis(1, self.gates.len()), &[batch, weights.len()])?;
        Ok(builder.read(&for_each_gate) * real(builder, &weights.hybrid()?)?)
    }

    /// A gate before its activation. Its peephole looks at `memory`.
    fn float_gate(&self, builder: &mut Builder, sums: &View, gate: usize, memory: &Expr) -> Result<Expr> {
        let mut sum = self.part(builder, sums, gate);
        if let Some(peephole) = &self.peepholes[gate] {
            sum = sum + real(builder, &peephole.hybrid()?)? * memory;
        }
        let (Some(norm), Some(bias)) = (&self.norms[gate], &self.biases[gate]) else { return Ok(sum) };
        let sum = builder.keep(&sum)?;
        let count = norm.len() as i64;
        let centred = &sum - of_rows(builder, Op::ADD, &sum)? / count;
        let deviation = (of_rows(builder, Op::ADD, &centred.square())? / count + 1e-8).then(Op::Sqrt);
        Ok(centred / deviation * real(builder, norm)? + builder.read(bias))
    }
}

/// A limit of zero means none. The reference clips NaN to the upper limit.
fn clip(value: Expr, limit: f32) -> Expr {
    if limit > 0.0 { Expr::float(limit).min(value).max(-limit) } else { value }
}

fn run(builder: &mut Builder, call: &Call, sources: &[Source], slots: &Slots, direction: Direction) -> Result<View> {
    let cell = Cell::read(builder, call, slots, sources)?;
    let sequences = sources.iter().map(|source| Ok(direction.enter(&source.x)?.view)).collect::<Result<Vec<_>>>()?;
    let batch = sequences[0].dims[1];
    let hidden = state(builder, call, slots.hidden_state, batch)?;
    let memory = state(builder, call, slots.hidden_state + 1, batch)?;
    let step = |builder: &mut Builder, rows: &[View], state: &[View]| {
        let inputs = sources.iter().zip(rows).map(|(source, row)| source.x.with_view(row.clone()));
        let operands = Vec::from_iter(inputs.chain([hidden.with_view(state[0].clone())]));
        let memory = memory.with_view(state[1].clone());
        match sequences[0].dtype {
            DType::F32 => cell.float_step(builder, &operands, &memory),
            DType::I8 => integer_lstm::step(builder, call, &cell, &operands, &memory, direction.time_major),
            other => bail!("inputs of type {other} are not supported"),
        }
    };
    let Scanned { last, history } = scan(builder, &sequences, &[hidden.view.clone(), memory.view.clone()], step)?;
    save(builder, call, slots.hidden_state, &last[0])?;
    save(builder, call, slots.hidden_state + 1, &last[1])?;
    Ok(direction.leave(&history))
}

const ONE_DIRECTION: Slots = Slots { first: 1, hidden_state: 18, norms: Some(20) };

pub fn sequence(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::SequenceLstm { time_major } = call.options()?;
    run(builder, call, &[Source::only(call)?], &ONE_DIRECTION, Direction { time_major, backwards: false })
}

pub fn single_step(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    if call.options::<options::Lstm>()?.is_basic {
        return basic(builder, call);
    }
    let history = run(builder, call, &[Source::single_step(call)?], &ONE_DIRECTION, Direction::SINGLE_STEP)?;
    Ok(vec![history.index(0, 0)])
}

pub fn bidirectional(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    const FORWARDS: Slots = Slots { first: 1, hidden_state: 35, norms: None };
    const BACKWARDS: Slots = Slots { first: 18, hidden_state: 37, norms: None };
    const AUXILIARY_INPUT: usize = 39;
    let options::BidirectionalLstm { merge_outputs, time_major } = call.options()?;
    let mut pass = |backwards: bool| {
        let slots = if backwards { BACKWARDS } else { FORWARDS };
        let auxiliary_weights = if backwards { 44 } else { 40 };
        let auxiliary_weights = call.optional(auxiliary_weights + FORGET)?.map(|_| auxiliary_weights);
        let sources = super::sources(call, AUXILIARY_INPUT, slots.first, auxiliary_weights, backwards)?;
        run(builder, call, &sources, &slots, Direction { time_major, backwards })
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
    let input = gate(0, Op::Sigmoid);
    let candidate = gate(1, Op::Tanh);
    let forget = gate(2, Op::Sigmoid);
    let output = gate(3, Op::Sigmoid);
    let cell = builder.map(DType::F32, &(input * candidate + forget * builder.read(&cell)))?;
    let hidden = builder.map(DType::F32, &(output * builder.read(&cell).then(Op::Tanh)))?;
    call.update(1, hidden.clone());
    call.update(4, cell.clone());
    Ok(vec![hidden, cell, joined, sums])
}
