//! Plain recurrent layers.

use super::{Direction, Scanned, Source, activate, both, save, scan, state};
use crate::ops::linear::dense::project;
use crate::ops::prelude::*;
use crate::ops::quantized;

// Where a direction's operands are among the inputs, counted from its input weights.
const RECURRENT_WEIGHTS: usize = 1;
const BIAS: usize = 2;
const STATE: usize = 3;

fn run(
    builder: &mut Builder,
    call: &Call,
    sources: &[Source],
    activation: Activation,
    direction: Direction,
) -> Result<View> {
    let first = sources[0].weights;
    let sequences = sources.iter().map(|source| Ok(direction.enter(&source.x)?.view)).collect::<Result<Vec<_>>>()?;
    ensure!(sequences[0].dtype == DType::F32, "operands of type {} are not supported", sequences[0].dtype);
    let batch = sequences[0].dims[1];
    let start = state(builder, call, first + STATE, batch)?;
    let bias = call.input(first + BIAS)?;
    let step = |builder: &mut Builder, rows: &[View], hidden: &[View]| {
        let mut sum = quantized::real(builder, &bias)?;
        let inputs = rows.iter().zip(sources.iter().map(|source| source.weights));
        for (row, weights) in inputs.chain([(&hidden[0], first + RECURRENT_WEIGHTS)]) {
            sum = sum + project(builder, &start.with_view(row.clone()), &call.weights(weights, 0)?)?.value;
        }
        Ok(vec![builder.map(DType::F32, &activate(activation, &sum)?)?])
    };
    let Scanned { last, history } = scan(builder, &sequences, std::slice::from_ref(&start.view), step)?;
    save(builder, call, first + STATE, &last[0])?;
    Ok(direction.leave(&history))
}

pub fn single_step(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::Fused { activation } = call.options()?;
    Ok(run(builder, call, &[Source::single_step(call)?], activation, Direction::SINGLE_STEP)?.index(0, 0))
}

pub fn sequence(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::SequenceRnn { time_major, activation } = call.options()?;
    run(builder, call, &[Source::only(call)?], activation, Direction { time_major, backwards: false })
}

pub fn bidirectional(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    const AUXILIARY_INPUT: usize = 9;
    let options::BidirectionalRnn { time_major, activation, merge_outputs } = call.options()?;
    let mut pass = |backwards: bool| {
        let weights = if backwards { 5 } else { 1 };
        let auxiliary_weights = if backwards { 11 } else { 10 };
        let auxiliary_weights = call.optional(auxiliary_weights)?.map(|_| auxiliary_weights);
        let sources = super::sources(call, AUXILIARY_INPUT, weights, auxiliary_weights, backwards)?;
        run(builder, call, &sources, activation, Direction { time_major, backwards })
    };
    let outputs = [pass(false)?, pass(true)?];
    both(builder, outputs, merge_outputs)
}
