//! Plain recurrent layers, and SVDF.

use super::{Direction, activate, both, require_no_zero_points, require_settled_weights, save, scan, state};
use crate::ir::Number;
use crate::ops::linear::dense::project;
use crate::ops::prelude::*;
use crate::ops::quantized::{self, Multiplier};

/// `sources` pairs each input sequence with the number of its weights. Recurrent weights, bias and state follow `first`.
fn run(
    builder: &mut Builder,
    call: &Call,
    sources: &[(Tensor, usize)],
    first: usize,
    activation: Activation,
    direction: Direction,
) -> Result<View> {
    require_settled_weights(call)?;
    let sequences = sources.iter().map(|(x, _)| Ok(direction.enter(x)?.view)).collect::<Result<Vec<_>>>()?;
    ensure!(sequences[0].dtype == DType::F32, "operands of type {} are not supported", sequences[0].dtype);
    let (start, bias) = (state(builder, call, first + 3, sequences[0].dims[1])?, call.input(first + 2)?);
    let (last, history) = scan(builder, &sequences, std::slice::from_ref(&start.view), |builder, rows, hidden| {
        let mut sum = quantized::real(builder, &bias)?;
        for (row, weights) in rows.iter().zip(sources.iter().map(|source| source.1)).chain([(&hidden[0], first + 1)]) {
            sum = sum + project(builder, &start.with_view(row.clone()), &call.weights(weights, 0)?)?.value;
        }
        Ok(vec![builder.map(DType::F32, &activate(activation, &sum)?)?])
    })?;
    save(builder, call, first + 3, &last[0])?;
    Ok(direction.leave(&history))
}

pub fn single_step(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, options::Fused { activation }) = (call.input(0)?, call.options()?);
    let direction = Direction { time_major: true, backwards: false };
    Ok(run(builder, call, &[(x.with_view(x.insert_axis(0, 1)), 1)], 1, activation, direction)?.index(0, 0))
}

pub fn sequence(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::SequenceRnn { time_major, activation } = call.options()?;
    run(builder, call, &[(call.input(0)?, 1)], 1, activation, Direction { time_major, backwards: false })
}

pub fn bidirectional(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let options::BidirectionalRnn { time_major, activation, merge_outputs } = call.options()?;
    let mut pass = |backwards: bool| {
        let (first, auxiliary) = if backwards { (5, 11) } else { (1, 10) };
        let sources = super::sources(call, 9, (first, auxiliary), call.optional(auxiliary)?.is_some(), backwards)?;
        run(builder, call, &sources, first, activation, Direction { time_major, backwards })
    };
    let outputs = [pass(false)?, pass(true)?];
    both(builder, outputs, merge_outputs)
}

pub fn svdf(builder: &mut Builder, call: &Call) -> Result<View> {
    let ([x, features, time], options::Svdf { rank, activation }) = (call.inputs()?, call.options()?);
    let ([batch, _], [filters, memory]) = (x.shape()?, time.shape()?);
    ensure!(
        rank > 0 && memory > 0 && filters.is_multiple_of(rank),
        "its {filters} filters do not fit a rank of {rank}"
    );
    let (old, sums) = (call.input(4)?, project(builder, &x, &features)?);
    let newest = if x.dtype.is_float() {
        sums.value
    } else {
        let multiplier = Multiplier::of_product(x.affine()?, features.affine()?, old.affine()?)?;
        ensure!(old.dtype == DType::I16 && time.dtype == DType::I16, "its state and time weights must be i16");
        require_no_zero_points(call, 1..=3, "weights")?;
        require_no_zero_points(call, [4], "state")?;
        sums.rescale(builder, &vec![multiplier; features.dims[0]], 0, old.dtype.range())?
    };
    let kept = builder.reshape(&old, &[batch, filters, memory])?.slice(2, 1, memory - 1);
    let newest = builder.map(old.dtype, &newest)?.insert_axis(2, 1);
    let recent = builder.concatenate(&[kept, newest], 2)?;
    save(builder, call, 4, &recent)?;
    let time = time.with_view(time.split_axis(0, rank));
    let weights = if x.dtype.is_float() { quantized::real(builder, &time.hybrid()?)? } else { builder.read(&time) };
    let mut terms = builder.read(&recent.split_axis(1, rank)) * weights;
    let fits = |unit: &[Number]| unit.iter().map(|weight| weight.int().abs()).sum::<i64>() < 1 << 16;
    if !x.dtype.is_float() && !builder.values(&time).is_some_and(|weights| weights.chunks(rank * memory).all(fits)) {
        terms = terms.to(Lane::I64);
    }
    let total = builder.reduce(Op::ADD, &terms, &[2, 3]).map(|sums| builder.read(&sums.permute(&[0, 1])))?;
    let total = call.optional(3)?.map_or(total.clone(), |bias| &total + builder.read(&bias).to(total.lane()));
    if x.dtype.is_float() {
        return builder.map(x.dtype, &activate(activation, &total)?);
    }
    // The integer kernel has no activation; converters put a ReLU's range into the output's quantisation.
    ensure!(matches!(activation, Activation::None | Activation::Relu), "its activation is not supported with integers");
    let output = call.output_affine()?;
    let result = Multiplier::of_product(old.affine()?, time.affine()?, output)?.requantize(
        builder,
        &total,
        output,
        output.dtype.range(),
    )?;
    builder.map(output.dtype, &result)
}
