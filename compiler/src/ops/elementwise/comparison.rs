//! Comparisons, and choices by their results.

use super::arithmetic::{Binary, operands};
use crate::ops::prelude::*;
use crate::ops::quantized::Multiplier;

pub fn compare(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    let [left, right] = operands(call)?;
    let mut comparable = |x: &Tensor| {
        if !x.is_quantized() {
            return Ok(builder.read(x));
        }
        // The reference compares real numbers in steps of 1/256.
        let input = x.affine()?;
        Multiplier::new(input.scale)?.apply_shifted(builder, &input.centred(builder, x), 8)
    };
    let result = function(&comparable(&left)?, &comparable(&right)?);
    builder.map(DType::Bool, &result)
}

/// A comparison of which operand is the larger.
pub fn order(builder: &mut Builder, call: &Call, function: Binary) -> Result<View> {
    let [left, right] = operands(call)?;
    if left.dtype != DType::I16 {
        return compare(builder, call, function);
    }
    // The reference orders 16-bit values as they are stored, whatever their scales.
    builder.map(DType::Bool, &function(&builder.read(&left), &builder.read(&right)))
}

/// A vector of conditions chooses along the first axis.
pub fn select(builder: &mut Builder, call: &Call) -> Result<View> {
    let condition = call.view(0)?;
    let rank = call.view(1)?.rank();
    let is_by_row = condition.rank() == 1 && rank > 1;
    choose(builder, call, &if is_by_row { condition.along(0, rank) } else { condition })
}

/// The condition is broadcast like any operand.
pub fn select_v2(builder: &mut Builder, call: &Call) -> Result<View> {
    choose(builder, call, &call.view(0)?)
}

fn choose(builder: &mut Builder, call: &Call, condition: &View) -> Result<View> {
    let if_true = call.view(1)?;
    let if_false = call.view(2)?;
    let value = builder.read(condition).select(&builder.read(&if_true), builder.read(&if_false));
    let chosen = builder.map(if_true.dtype, &value)?;
    // A single element keeps the shape that the file declares, as it does in the reference.
    let declared = &call.output(0)?.shape;
    if chosen.len() == 1 && declared.iter().all(|&len| len == 1) {
        return builder.reshape(&chosen, declared);
    }
    Ok(chosen)
}
