//! The fused recurrent operators. Each writes one step in primitives, inside the same loop that WHILE becomes.

mod integer_lstm;
pub mod lstm;
pub mod rnn;
pub mod svdf;

use super::prelude::*;
use super::quantized::require_no_zero_point;

pub struct Scanned {
    /// The state after the last step.
    pub last: Vec<View>,
    /// The first tensor of the state after each step.
    pub history: View,
}

/// Runs `step` along the first axis of `sequences`. It gets a row of each and the state, and gives the next state.
pub fn scan(
    builder: &mut Builder,
    sequences: &[View],
    start: &[View],
    step: impl FnOnce(&mut Builder, &[View], &[View]) -> Result<Vec<View>>,
) -> Result<Scanned> {
    let count = sequences[0].dims[0];
    ensure!(sequences.iter().all(|sequence| sequence.dims.first() == Some(&count)), "its sequences differ in length");
    let checked_step = |builder: &mut Builder, rows: &[View], state: &[View]| {
        let next = step(builder, rows, state)?;
        let matches = next.iter().zip(state).all(|(new, old)| new.dims == old.dims && new.dtype == old.dtype);
        ensure!(matches, "its state does not match its weights");
        Ok(next)
    };
    match count {
        0 => return Ok(Scanned { last: start.to_vec(), history: start[0].insert_axis(0, 0) }),
        1 => {
            let rows = Vec::from_iter(sequences.iter().map(|sequence| sequence.index(0, 0)));
            let last = checked_step(builder, &rows, start)?;
            return Ok(Scanned { history: last[0].insert_axis(0, 1), last });
        }
        _ => {}
    }
    let slots = start.iter().map(|view| builder.slot_with(view)).collect::<Result<Vec<_>>>()?;
    let history = builder.buffer(start[0].dtype, &[&[count], &start[0].dims[..]].concat())?;
    builder.repeat(count, |builder, counter| {
        let rows = Vec::from_iter(sequences.iter().map(|sequence| sequence.following(0, counter)));
        let next = checked_step(builder, &rows, &slots)?;
        builder.store(&history.following(0, counter), &builder.read(&next[0]))?;
        builder.assign(&Vec::from_iter(slots.iter().cloned().zip(next)))
    })?;
    Ok(Scanned { last: slots, history })
}

/// How a recurrent operator lays out its sequences.
#[derive(Clone, Copy)]
struct Direction {
    time_major: bool,
    backwards: bool,
}

impl Direction {
    const SINGLE_STEP: Self = Self { time_major: true, backwards: false };

    /// As `[step, batch, features]`, in the order of computation.
    fn enter(self, x: &Tensor) -> Result<Tensor> {
        x.shape::<3>()?;
        let steps = if self.time_major { x.view.clone() } else { x.permute(&[1, 0, 2]) };
        Ok(x.with_view(if self.backwards { steps.reverse(0) } else { steps }))
    }

    fn leave(self, steps: &View) -> View {
        let steps = if self.backwards { steps.reverse(0) } else { steps.clone() };
        if self.time_major { steps } else { steps.permute(&[1, 0, 2]) }
    }
}

/// An input sequence of a recurrent operator.
struct Source {
    x: Tensor,
    /// Which input its first weights are.
    weights: usize,
}

impl Source {
    /// The first input, with its weights after it.
    fn only(call: &Call) -> Result<Self> {
        Ok(Self { x: call.input(0)?, weights: 1 })
    }

    /// The same for an operator that makes one step.
    fn single_step(call: &Call) -> Result<Self> {
        let Self { x, weights } = Self::only(call)?;
        Ok(Self { x: x.with_view(x.insert_axis(0, 1)), weights })
    }
}

/// The input sequences of one direction of a bidirectional operator. `auxiliary` is the number of its second input.
/// Without weights of its own, that input is the backward direction's.
fn sources(
    call: &Call,
    auxiliary: usize,
    weights: usize,
    auxiliary_weights: Option<usize>,
    backwards: bool,
) -> Result<Vec<Source>> {
    let main = Source { x: call.input(0)?, weights };
    Ok(match (call.optional(auxiliary)?, auxiliary_weights) {
        (Some(x), Some(weights)) => vec![main, Source { x, weights }],
        (Some(x), None) if backwards => vec![Source { x, weights }],
        _ => vec![main],
    })
}

/// The outputs of both directions, side by side or apart.
fn both(builder: &mut Builder, outputs: [View; 2], merge: bool) -> Result<Vec<View>> {
    const FEATURES: usize = 2;
    Ok(if merge { vec![builder.concatenate(&outputs, FEATURES)?] } else { outputs.to_vec() })
}

fn activate(activation: Activation, x: &Expr) -> Result<Expr> {
    Ok(match activation {
        Activation::None => x.clone(),
        Activation::Tanh => x.then(Op::Tanh),
        relu => {
            // Unlike those of other operators, the reference's ReLUs here give their lower bound for NaN.
            let (low, high) = relu.bounds()?;
            Expr::float(low).max(x.min(high))
        }
    })
}

/// The integer kernels take these inputs, where present, for symmetric.
fn require_no_zero_points(call: &Call, inputs: impl IntoIterator<Item = usize>, role: &str) -> Result<()> {
    let mut present = inputs.into_iter().filter(|&input| call.has(input));
    present.try_for_each(|input| require_no_zero_point(&call.input(input)?, role))
}

/// A variable input as `[batch, features]`.
fn state(builder: &mut Builder, call: &Call, input: usize, batch: usize) -> Result<Tensor> {
    let state = call.input(input)?;
    let is_whole = batch > 0 && state.len().is_multiple_of(batch) && (state.rank() != 2 || state.dims[0] == batch);
    ensure!(is_whole, "its state has shape {:?}, which does not fit a batch of {batch}", state.dims);
    Ok(state.with_view(builder.reshape(&state, &[batch, state.len() / batch])?))
}

fn save(builder: &mut Builder, call: &Call, input: usize, value: &View) -> Result<()> {
    call.update(input, builder.reshape(value, &call.view(input)?.dims)?);
    Ok(())
}
