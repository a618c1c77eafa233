//! The model as its file has it, with what lowering found out.

use super::Step;
use crate::ops::{self, Survey};
use crate::tflite::{self, Model, TensorType};
use std::collections::BTreeMap;

/// An entry point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// Empty if the model has no signatures.
    pub name: String,
    /// Names and tensors, in the order of the subgraph's list.
    pub inputs: Vec<(String, usize)>,
    /// Names and tensors, in the order of the subgraph's list.
    pub outputs: Vec<(String, usize)>,
    /// The positions of the inputs that are state, and so are no arguments of its method.
    pub state_inputs: Vec<usize>,
    /// The same for its outputs.
    pub state_outputs: Vec<usize>,
}

/// A tensor of the file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tensor {
    /// Its subgraph, and its position there.
    pub place: (usize, usize),
    /// Its name in the file.
    pub name: String,
    /// The type of its elements, such as `f32`.
    pub dtype: String,
    /// Its shape in the file, with `None` for an open axis.
    pub declared: Vec<Option<usize>>,
    /// Its shape under the given options, if that is known.
    pub shape: Option<Vec<usize>>,
    /// Its scale and zero point, if it has one of each.
    pub quantization: Option<(f32, i32)>,
    /// What leaves its size open. It is empty for a tensor of fixed size.
    pub causes: Vec<usize>,
    /// Present if its size depends on data. `shape` is then its capacity.
    pub bound: Option<Bound>,
}

/// The axis of a tensor whose length depends on data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bound {
    /// Which axis it is.
    pub axis: usize,
    /// The length that it has room for.
    pub capacity: usize,
    /// What its length depends on, in printable words.
    pub cause: String,
}

/// An operator of the file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Operator {
    /// Its subgraph, and its position there.
    pub place: (usize, usize),
    /// Its kind, such as `CONV_2D`. It is printable.
    pub name: String,
    /// The tensors that it reads.
    pub inputs: Vec<usize>,
    /// The tensors that it writes.
    pub outputs: Vec<usize>,
    /// Its multiply-accumulates in one call, before optimisation. `None` if its shapes are not known.
    pub macs: Option<u64>,
    /// What became of it.
    pub fate: Fate,
    /// The steps that do its work.
    pub steps: Vec<usize>,
}

/// What became of an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It runs in steps of its own.
    Kept,
    /// It shares a step with another operator.
    Fused,
    /// Its result is computed at build time.
    Folded,
    /// Its result is another view of the same memory.
    View,
    /// Its result is unused, or other operators write it in place.
    Removed,
    /// It runs subgraphs, whose operators have fates of their own.
    Control,
    /// It cannot be compiled.
    Refused,
    /// The model does not compile, for another reason.
    Unknown,
}

/// Positions in the lists of an inspection, for the subgraphs that can run.
pub struct Numbering {
    /// The first tensor and the first operator of each subgraph.
    starts: BTreeMap<usize, (usize, usize)>,
}

impl Numbering {
    pub fn of(model: &Model, survey: &Survey) -> Self {
        let subgraphs = ops::reachable(model, survey.signatures.iter().map(|signature| signature.subgraph));
        let starts = subgraphs.into_iter().scan((0, 0), |next, subgraph| {
            let graph = &model.subgraphs[subgraph];
            Some((subgraph, std::mem::replace(next, (next.0 + graph.tensors.len(), next.1 + graph.operators.len()))))
        });
        Self { starts: starts.collect() }
    }

    pub fn tensor(&self, (subgraph, index): (usize, usize)) -> usize {
        self.starts[&subgraph].0 + index
    }

    pub fn operator(&self, (subgraph, position): (usize, usize)) -> usize {
        self.starts[&subgraph].1 + position
    }

    fn placed<'a, T: 'a>(&self, list: impl Fn(usize) -> &'a [T]) -> impl Iterator<Item = ((usize, usize), &'a T)> {
        self.starts.keys().flat_map(move |&subgraph| (0..).map(move |index| (subgraph, index)).zip(list(subgraph)))
    }

    pub fn tensors<'a>(&self, model: &'a Model) -> impl Iterator<Item = ((usize, usize), &'a tflite::Tensor<'a>)> {
        self.placed(|subgraph| &model.subgraphs[subgraph].tensors)
    }
}

/// Whether the survey made up the shape of an input, so that the sizes that it found mean nothing.
fn is_guessed(survey: &Survey) -> bool {
    survey.signatures.iter().any(|signature| !signature.missing_shapes.is_empty())
}

pub fn signatures(model: &Model, survey: &Survey, numbering: &Numbering) -> Vec<Signature> {
    let signature = |signature: &ops::Signature| {
        let named = |names: &[&str], indices: &[usize]| {
            let tensors = indices.iter().map(|&index| numbering.tensor((signature.subgraph, index)));
            names.iter().map(|&name| name.to_owned()).zip(tensors).collect()
        };
        let graph = &model.subgraphs[signature.subgraph];
        Signature {
            name: signature.name.to_owned(),
            inputs: named(&signature.input_names, &graph.inputs),
            outputs: named(&signature.output_names, &graph.outputs),
            state_inputs: signature.state_inputs.keys().copied().collect(),
            state_outputs: signature.state_outputs.keys().copied().collect(),
        }
    };
    survey.signatures.iter().map(signature).collect()
}

pub fn tensors(model: &Model, survey: &Survey, numbering: &Numbering) -> Vec<Tensor> {
    let is_guessed = is_guessed(survey);
    let tensor = |(place, tensor): (_, &tflite::Tensor)| {
        let dims = tensor.shape.iter().enumerate();
        let declared = Vec::from_iter(dims.map(|(axis, &dim)| (!tensor.open_axes.contains(&axis)).then_some(dim)));
        let quantization = tensor.quantization().ok().flatten().filter(|q| q.scales.len() == 1);
        Tensor {
            place,
            name: tensor.name.to_owned(),
            dtype: match tensor.kind {
                TensorType::Plain(dtype) => dtype.to_string(),
                TensorType::Unsupported(name) => name.to_owned(),
                other => format!("{other:?}").to_lowercase(),
            },
            shape: survey.shapes.get(&place).filter(|_| !is_guessed).cloned().or(declared.iter().copied().collect()),
            declared,
            quantization: quantization.map(|q| (q.scales[0], q.zero_points[0])),
            causes: Vec::new(),
            bound: survey.bounded.get(&place).map(|bounded| Bound {
                axis: bounded.axis,
                capacity: bounded.view.dims[bounded.axis],
                cause: bounded.cause.to_string(),
            }),
        }
    };
    numbering.tensors(model).map(tensor).collect()
}

/// There are `steps` if the model compiles.
pub fn operators(model: &Model, survey: &Survey, numbering: &Numbering, steps: Option<&Vec<Step>>) -> Vec<Operator> {
    let is_guessed = is_guessed(survey);
    let operator = |(place, operator): ((usize, usize), &tflite::Operator)| {
        let results = || operator.outputs.iter().map(|&index| (place.0, index));
        let work = survey.work.get(&place);
        let is_reached = results().all(|result| survey.shapes.contains_key(&result));
        let fate = match steps {
            _ if survey.failures.contains_key(&place) => Fate::Refused,
            _ if ops::callees(operator).is_ok_and(|callees| !callees.is_empty()) => Fate::Control,
            _ if results().len() > 0 && results().all(|result| survey.constants.contains(&result)) => Fate::Folded,
            _ if work.is_none() && is_reached => Fate::View,
            Some(_) => Fate::Removed,
            None => Fate::Unknown,
        };
        let macs = work.copied().or((fate != Fate::Refused && (is_reached || steps.is_some())).then_some(0));
        Operator {
            place,
            name: ops::name(operator.opcode),
            inputs: operator.inputs.iter().flatten().map(|&index| numbering.tensor((place.0, index))).collect(),
            outputs: results().map(|result| numbering.tensor(result)).collect(),
            macs: macs.filter(|_| !is_guessed),
            fate,
            steps: Vec::new(),
        }
    };
    let mut operators = Vec::from_iter(numbering.placed(|subgraph| &model.subgraphs[subgraph].operators).map(operator));
    for (index, step) in steps.into_iter().flatten().enumerate() {
        for &operator in &step.operators {
            let operator = &mut operators[operator];
            operator.steps.push(index);
            operator.fate = match operator.fate {
                Fate::Control => Fate::Control,
                fate if fate == Fate::Fused || step.operators.len() > 1 => Fate::Fused,
                _ => Fate::Kept,
            };
        }
    }
    operators
}
