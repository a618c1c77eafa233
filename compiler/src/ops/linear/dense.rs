//! Matrix products.

use super::blockwise::BlockWeights;
use super::sums::{Layer, Rounding, Sums};
use super::{attention, dynamic_range, products};
use crate::ir::broadcast_dims;
use crate::ops::prelude::*;
use crate::ops::quantized::{Affine, I32_RANGE, Multiplier};

/// `[.., rows, depth]` times `[.., columns, depth]`, with the leading axes broadcast.
pub fn multiply(builder: &mut Builder, left: &View, right: &View) -> Result<View> {
    let (activations, weights) = factors(builder, left, right)?;
    let rank = weights.rank() - 1;
    builder.product(activations, weights, rank)
}

/// The operands of [`multiply`], each as `[.., rows, columns, depth]`.
pub fn factors(builder: &mut Builder, left: &View, right: &View) -> Result<(View, View)> {
    let (&[ref left_batch @ .., rows, depth], &[ref right_batch @ .., columns, right_depth]) =
        (&left.dims[..], &right.dims[..])
    else {
        bail!("expected matrices, found shapes {:?} and {:?}", left.dims, right.dims);
    };
    let batch = broadcast_dims(left_batch, right_batch).filter(|_| depth == right_depth);
    let batch = batch.ok_or_else(|| error!("shapes {:?} and {:?} cannot be multiplied", left.dims, right.dims))?;
    let dims = [&batch[..], &[rows, columns, depth]].concat();
    // Integers are multiplied in groups of neighbours.
    let depth_axis = left.rank() - 1;
    let runs_forwards = left.strides.iter().all(|&stride| stride >= 0);
    let is_readable = runs_forwards && (left.strides[depth_axis] <= 1 || left.dtype.is_float());
    let left = if is_readable { left.clone() } else { builder.row_major(left)? };
    let activations = left.insert_axis(depth_axis, 1).spread(&dims);
    let weights = right.insert_axis(right.rank() - 2, 1).spread(&dims);
    Ok((activations, weights))
}

/// The sums of `[rows, depth]` times weights `[columns, depth]`.
pub fn project(builder: &mut Builder, x: &Tensor, w: &Tensor) -> Result<Sums> {
    w.shape::<2>()?;
    products::sums(builder, x, w, true, &multiply)
}

pub fn fully_connected(builder: &mut Builder, call: &Call) -> Result<View> {
    let options = call.options::<options::FullyConnected>()?;
    ensure!(options.weights_format == 0, "shuffled weights are not supported");
    ensure!(options.quant_spec.is_empty(), "a quantisation spec is not supported");
    let blocks = BlockWeights::of(builder, call, 1)?;
    let w = match &blocks {
        Some(blocks) => Tensor { view: blocks.values.clone(), quantization: None },
        None => call.weights(1, 0)?,
    };
    let layer = Layer { x: call.input(0)?, w, bias: call.optional(2)?, activation: options.activation };
    let [columns, depth] = layer.w.shape()?;
    let x = &layer.x;
    ensure!(
        depth > 0 && x.len().is_multiple_of(depth),
        "an input of shape {:?} does not fit weights of shape {:?}",
        x.dims,
        layer.w.dims
    );
    let rows = x.len() / depth;
    let matrix = if x.dims.last() == Some(&depth) && x.rank() > 1 {
        x.view.clone()
    } else {
        builder.reshape(x, &[rows, depth])?
    };
    let sums = if let Some(blocks) = blocks {
        blocks.project(builder, &matrix, call.rounds_activations)?
    } else if let Some(weights) = dynamic_range::weights(builder, call, &layer, rows)? {
        dynamic_range::sums(builder, &matrix, &[matrix.rank() - 1], &weights, &multiply)?
    } else {
        project(builder, &x.with_view(matrix), &layer.w)?
    };
    let rounding = if layer.w.dtype == DType::I16 { Rounding::Wide } else { Rounding::Exact };
    let result = sums.finish(builder, call, &layer, rounding)?;
    let leading = if options.keep_dims && x.rank() > 0 { x.dims[..x.rank() - 1].to_vec() } else { vec![rows] };
    builder.reshape(&result, &[&leading[..], &[columns]].concat())
}

pub fn batch_matmul(builder: &mut Builder, call: &Call) -> Result<View> {
    let [x, y] = call.inputs()?;
    let options = call.options::<options::BatchMatMul>()?;
    ensure!(x.rank() >= 2 && y.rank() >= 2, "expected matrices, found shapes {:?} and {:?}", x.dims, y.dims);
    // Both get the axis of the sums last.
    let transposed = |view: &View| view.move_axis(view.rank() - 1, view.rank() - 2);
    let left = if options.adjoint_x { transposed(&x) } else { x.view.clone() };
    let right = if options.adjoint_y { y.view.clone() } else { transposed(&y) };
    if (x.dtype, y.dtype) == (DType::F32, DType::F32) && matches!(call.item(1)?, Item::Tensor(_)) {
        let sums = attention::multiply(builder, &left, &right)?;
        return builder.map(x.dtype, &sums);
    }
    if x.dtype.is_float() {
        let column_axis = y.rank() - 1 - usize::from(options.adjoint_y);
        let w = call.weights(1, column_axis)?;
        let product = |builder: &mut Builder, x: &View, w: &View| multiply(builder, x, &w.move_axis(0, w.rank() - 2));
        let sums = products::sums(builder, &x.with_view(left), &w, false, &product)?;
        return builder.map(x.dtype, &sums.value);
    }
    let dtype = call.output_dtype()?;
    // For a 32-bit result, the reference multiplies the stored values.
    let counted = |operand: Affine| if dtype == DType::I32 { Affine { zero: 0, ..operand } } else { operand };
    let left_type = counted(x.affine()?);
    let right_type = counted(y.affine()?);
    ensure!(x.is_quantized() && y.dtype.size() <= x.dtype.size(), "{} times {} is not supported", x.dtype, y.dtype);
    ensure!(left.last_dim()? == right.last_dim()?, "shapes {:?} and {:?} cannot be multiplied", x.dims, y.dims);
    let sums = centred_sums(builder, &left, left_type, &right, right_type)?;
    if dtype == DType::I32 {
        return builder.map(dtype, &sums.saturate(dtype));
    }
    let output = call.output_affine()?;
    let multiplier = Multiplier::of_product(left_type, right_type, output)?;
    let result = match x.dtype {
        DType::I8 => multiplier.requantize(builder, &sums, output, dtype.range())?,
        _ => (multiplier.apply_wide(&sums) + output.zero).saturate(dtype),
    };
    builder.map(dtype, &result)
}

/// [`multiply`] for integers less their zero points, in 64 bits where 32 could overflow.
fn centred_sums(
    builder: &mut Builder,
    left: &View,
    left_type: Affine,
    right: &View,
    right_type: Affine,
) -> Result<Expr> {
    let bound = 255 * 255 * left.last_dim()? as i64;
    if left.dtype == DType::I8 && bound <= I32_RANGE.1 {
        let left = builder.map(DType::I16, &left_type.centred(builder, left))?;
        let right = builder.map(DType::I16, &right_type.centred(builder, right))?;
        let sums = multiply(builder, &left, &right)?;
        return Ok(builder.read(&sums).known_within((-bound, bound)));
    }
    let rows = left_type.centred(builder, &left.insert_axis(left.rank() - 1, 1));
    let columns = right_type.centred(builder, &right.insert_axis(right.rank() - 2, 1));
    let terms = rows.to(Lane::I64) * columns.to(Lane::I64);
    let sum_axis = terms.dims()?.len() - 1;
    let sums = builder.reduce(Op::ADD, &terms, &[sum_axis])?;
    Ok(builder.read(&sums.index(sum_axis, 0)))
}
