//! SVDF: each filter weighs the features of one step, and then its own recent results over time.

use super::{activate, require_no_zero_points, save};
use crate::ir::Number;
use crate::ops::linear::dense::project;
use crate::ops::prelude::*;
use crate::ops::quantized::{self, Affine, Multiplier};

// The inputs.
const FEATURE_WEIGHTS: usize = 1;
const BIAS: usize = 3;
const STATE: usize = 4;

// The axes of the state, after the batch.
const FILTERS: usize = 1;
const TIME: usize = 2;

pub fn svdf(builder: &mut Builder, call: &Call) -> Result<View> {
    let [x, feature_weights, time_weights] = call.inputs()?;
    let options::Svdf { rank, activation } = call.options()?;
    let [batch, _] = x.shape()?;
    let [filters, memory] = time_weights.shape()?;
    ensure!(
        rank > 0 && memory > 0 && filters.is_multiple_of(rank),
        "its {filters} filters do not fit a rank of {rank}"
    );
    let state = call.input(STATE)?;
    let sums = project(builder, &x, &feature_weights)?;
    let newest = if x.dtype.is_float() {
        sums.value
    } else {
        ensure!(
            matches!(state.dtype, DType::I8 | DType::I16) && time_weights.dtype == state.dtype,
            "its state and time weights must both be i8 or i16"
        );
        require_no_zero_points(call, FEATURE_WEIGHTS..=BIAS, "weights")?;
        require_no_zero_points(call, (state.dtype == DType::I16).then_some(STATE), "state")?;
        let multiplier = multiplier(&state, [x.affine()?, feature_weights.affine()?, state.affine()?])?;
        // TFLite Micro clamps before it adds the zero point, so that the sum can wrap.
        sums.rescale(builder, &vec![multiplier; feature_weights.dims[0]], 0, state.dtype.range())?
            + state.affine()?.zero
    };
    let kept = builder.reshape(&state, &[batch, filters, memory])?.slice(TIME, 1, memory - 1);
    let newest = builder.map(state.dtype, &newest)?.insert_axis(TIME, 1);
    let recent = builder.concatenate(&[kept, newest], TIME)?;
    save(builder, call, STATE, &recent)?;

    let mut total = unit_sums(builder, &state.with_view(recent), &time_weights, rank, x.dtype.is_float())?;
    if let Some(bias) = call.optional(BIAS)? {
        total = &total + builder.read(&bias).to(total.lane());
    }
    if x.dtype.is_float() {
        return builder.map(x.dtype, &activate(activation, &total)?);
    }
    // The integer kernel has no activation; converters put a ReLU's range into the output's quantisation.
    ensure!(matches!(activation, Activation::None | Activation::Relu), "its activation is not supported with integers");
    let output = call.output_affine()?;
    let multiplier = multiplier(&state, [state.affine()?, time_weights.affine()?, output])?;
    let result = multiplier.requantize(builder, &total, output, output.dtype.range())?;
    builder.map(output.dtype, &result)
}

/// For products of the first two types as the third. Only TFLite Micro runs 8-bit state, and it divides in `f32`.
fn multiplier(state: &View, [left, right, output]: [Affine; 3]) -> Result<Multiplier> {
    match state.dtype {
        DType::I8 => Multiplier::new(left.scale * right.scale / output.scale),
        _ => Multiplier::of_product(left, right, output),
    }
}

/// For each unit, the weighted sum over time and over its `rank` filters.
fn unit_sums(builder: &mut Builder, recent: &Tensor, weights: &Tensor, rank: usize, is_float: bool) -> Result<Expr> {
    let terms_per_unit = rank * recent.dims[TIME];
    let weights = weights.with_view(weights.split_axis(0, rank));
    let weight = if is_float { quantized::real(builder, &weights.hybrid()?)? } else { builder.read(&weights) };
    let zero = if is_float { 0 } else { recent.affine()?.zero };
    let mut terms = (builder.read(&recent.split_axis(FILTERS, rank)) - zero) * weight;
    let fits_32_bits = |unit: &[Number]| unit.iter().map(|weight| weight.int().abs()).sum::<i64>() < 1 << 16;
    if !is_float && !builder.values(&weights).is_some_and(|values| values.chunks(terms_per_unit).all(fits_32_bits)) {
        terms = terms.to(Lane::I64);
    }
    // The split has put one more axis before these two.
    let sums = builder.reduce(Op::ADD, &terms, &[FILTERS + 1, TIME + 1])?;
    Ok(builder.read(&sums.permute(&[0, 1])))
}
