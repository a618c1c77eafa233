//! The StableHLO operators that litert-torch and JAX leave in a file.

pub mod indexing;
pub mod windows;

use super::elementwise::arithmetic;
use super::lowering::Lowering;
use super::prelude::*;
use super::table;
use crate::tflite::options::Options;

/// What the subgraph of a scatter or a reduction does with its two scalars. `None` keeps the second.
fn combination(lowering: &Lowering, subgraph: usize) -> Result<Option<[Op; 4]>> {
    let graph = lowering.graph(subgraph)?;
    let unknown = || error!("its subgraph must be one sum, product, minimum or maximum of its two inputs");
    let (&[old, new], &[result]) = (&graph.inputs[..], &graph.outputs[..]) else { return Err(unknown()) };
    if result == new {
        return Ok(None);
    }
    let [operator] = &graph.operators[..] else { return Err(unknown()) };
    let takes_both = operator.inputs == [Some(old), Some(new)] || operator.inputs == [Some(new), Some(old)];
    let activations = [options::AddOrSub::read(operator)?.activation, options::Fused::read(operator)?.activation];
    if !takes_both || operator.outputs != [result] || activations != [Activation::None; 2] {
        return Err(unknown());
    }
    let is_bool = graph.tensors[result].dtype()? == DType::Bool;
    match table::name(operator.opcode).trim_start_matches("STABLEHLO_") {
        "ADD" => Ok(Some(Op::ADD)),
        "MUL" | "MULTIPLY" => Ok(Some(Op::MUL)),
        "MINIMUM" | "LOGICAL_AND" => Ok(Some(Op::MIN)),
        "MAXIMUM" | "LOGICAL_OR" => Ok(Some(Op::MAX)),
        "AND" if is_bool => Ok(Some(Op::MIN)),
        _ => Err(unknown()),
    }
}

/// A count outside the type's width gives zero.
pub fn shift_left(builder: &mut Builder, call: &Call) -> Result<View> {
    let highest = 8 * call.view(0)?.dtype.size() as i64 - 1;
    arithmetic::plain(builder, call, |x, count| {
        let within = count.clamp(0, highest);
        within.equal(count).select(&(x << &within), 0)
    })
}
