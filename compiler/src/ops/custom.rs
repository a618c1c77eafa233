//! Operators that the user implements.

use super::lowering::Lowering;
use super::prelude::*;
use crate::ir::Callee;
use crate::limits::{Cost, PORTS};
use crate::tflite::Opcode;

pub fn call(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let supplied =
        lowering.options.custom_operators.iter().find(|custom| Opcode::Custom(&custom.name) == call.operator.opcode);
    let custom = supplied.ok_or_else(|| error!("no function is supplied for it"))?;
    ensure!(call.items.len() + call.operator.outputs.len() <= PORTS, "it is past the limit of {PORTS} operands");
    lowering.builder.budget.spend(Cost::Constants, 16 * call.operator.custom_options.len())?;
    let output = |output: usize| {
        let tensor = call.output(output)?;
        let declared = (tensor.has_rank && tensor.open_axes.is_empty()).then_some(&tensor.shape);
        let dims = custom.output_shapes.get(output).or(declared);
        let dims = dims
            .ok_or_else(|| error!("the file does not fix the shape of output {output}: give it with the function"))?;
        Ok((tensor.dtype()?, &dims[..]))
    };
    let outputs = (0..call.operator.outputs.len()).map(output).collect::<Result<Vec<_>>>()?;
    let present = (0..call.items.len()).filter(|&input| call.has(input));
    let inputs = present.map(|input| Ok(call.input(input)?.view)).collect::<Result<Vec<_>>>()?;
    let function = Callee::Custom { path: custom.function.clone(), options: call.operator.custom_options.to_vec() };
    Ok(lowering.builder.call(function, &inputs, &outputs)?.into_iter().map(Item::Tensor).collect())
}
