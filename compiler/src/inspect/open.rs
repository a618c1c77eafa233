//! Traces each tensor of open size back to the inputs and operators that make it so.

use super::graph::{Numbering, Tensor};
use crate::error::{Interface, printable};
use crate::ops::{self, Survey};
use crate::tflite::Model;
use std::collections::{BTreeSet, HashMap, VecDeque};

/// A tensor lists no more causes than this, which keeps the work linear in the model's size.
const MOST_CAUSES: usize = 32;

/// An input or an operator that leaves sizes open.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cause {
    /// What it is, as a printable sentence.
    pub reason: String,
    /// The operator, if it is not an input.
    pub operator: Option<usize>,
    /// Whether it keeps the model from compiling.
    pub blocks: bool,
    /// What to do on the command line, or to the model. It is empty if there is nothing to do.
    pub fix: String,
}

/// Lists the causes, and gives each tensor its own.
pub fn causes(model: &Model, survey: &Survey, numbering: &Numbering, tensors: &mut [Tensor]) -> Vec<Cause> {
    let mut causes = Vec::new();
    // Those of open tensors, and of the integers that are computed from their shapes.
    let mut carried: HashMap<usize, Vec<usize>> = HashMap::new();
    for signature in &survey.signatures {
        for (position, &index) in model.subgraphs[signature.subgraph].inputs.iter().enumerate() {
            let id = numbering.tensor((signature.subgraph, index));
            if tensors[id].declared.contains(&None) {
                tensors[id].causes.push(causes.len());
                carried.insert(id, vec![causes.len()]);
                causes.push(of_input(signature, position, &tensors[id]));
            }
        }
    }
    let mut pending = VecDeque::from_iter(survey.signatures.iter().map(|signature| (signature.subgraph, Vec::new())));
    let mut seen = BTreeSet::new();
    while let Some((subgraph, from_caller)) = pending.pop_front() {
        let Some(graph) = model.subgraphs.get(subgraph).filter(|_| seen.insert(subgraph)) else { continue };
        let id = |&index: &usize| numbering.tensor((subgraph, index));
        for input in graph.inputs.iter().map(id).filter(|_| !from_caller.is_empty()) {
            if tensors[input].declared.contains(&None) {
                tensors[input].causes.clone_from(&from_caller);
                carried.insert(input, from_caller.clone());
            }
        }
        for (position, operator) in graph.operators.iter().enumerate() {
            let place = (subgraph, position);
            let name = ops::name(operator.opcode);
            let inputs = || operator.inputs.iter().flatten().map(id).filter(|input| carried.contains_key(input));
            let inherited = BTreeSet::from_iter(inputs().flat_map(|input| &carried[&input]).copied());
            let mut own = Vec::from_iter(inherited.into_iter().take(MOST_CAUSES));
            let passes_sizes = name == "SHAPE" || inputs().any(|input| tensors[input].causes.is_empty());
            let is_sized_by_data = survey.sized_by_data.contains(&place);
            let is_open =
                |tensor: &Tensor| is_sized_by_data || (tensor.declared.contains(&None) && tensor.bound.is_none());
            if operator.outputs.iter().any(|output| is_open(&tensors[id(output)]))
                && (own.is_empty() || is_sized_by_data)
            {
                own.insert(0, causes.len());
                causes.push(Cause { operator: Some(numbering.operator(place)), ..of_operator(survey, place, &name) });
            }
            for output in operator.outputs.iter().map(id).filter(|_| !own.is_empty()) {
                let tensor = &mut tensors[output];
                if is_open(tensor) {
                    tensor.causes.clone_from(&own);
                    tensor.shape.take_if(|_| is_sized_by_data);
                }
                if is_open(tensor) || (passes_sizes && matches!(tensor.dtype.as_str(), "i32" | "i64")) {
                    carried.insert(output, own.clone());
                }
            }
            pending.extend(ops::callees(operator).unwrap_or_default().into_iter().map(|callee| (callee, own.clone())));
        }
    }
    causes
}

fn of_input(signature: &ops::Signature, position: usize, tensor: &Tensor) -> Cause {
    let name = signature.input_names[position];
    let dims = &signature.input_shapes[position];
    let axes = (0..tensor.declared.len()).filter(|&axis| tensor.declared[axis].is_none());
    let axes = match &Vec::from_iter(axes.map(|axis| axis.to_string()))[..] {
        [axis] => format!("axis {axis}"),
        axes => format!("axes {}", axes.join(", ")),
    };
    let blocks = signature.missing_shapes.contains(&position);
    let option = Interface::CommandLine.shape_option(name, dims);
    Cause {
        reason: format!("input `{}` leaves {axes} open", printable(name)),
        operator: None,
        blocks,
        fix: if blocks { format!("give its shape, for example: {option}") } else { format!("it is taken as {option}") },
    }
}

fn of_operator(survey: &Survey, place: (usize, usize), name: &str) -> Cause {
    let subgraph = if place.0 == 0 { String::new() } else { format!(" of subgraph {}", place.0) };
    let operator = format!("{name} (operator {}{subgraph})", place.1);
    let failure = survey.failures.get(&place);
    let (reason, fix) = match failure {
        None => (format!("the converter did not work out the result of {operator}"), String::new()),
        Some(error) => match (&error.sized_by, error.explain(Interface::CommandLine)) {
            (Some(source), _) => (format!("{operator} takes a size from {source}"), ops::FIX_THE_SIZE.to_owned()),
            // A refusal is a reason and then advice.
            (None, message) => {
                let (reason, advice) = message.split_once(". ").unwrap_or((&message, ""));
                let reason = if reason.starts_with(name) { reason.to_owned() } else { format!("{operator}: {reason}") };
                (reason, advice.to_owned())
            }
        },
    };
    Cause { reason, operator: None, blocks: failure.is_some(), fix }
}
