//! State that a model takes as an input and returns as an output. It becomes a variable.

use super::{Signature, listed};
use crate::error::{Result, printable};
use crate::ir::{Expr, View};
use crate::ops::lowering::{Lowering, VariableKey};
use crate::options::{Input, Options, State, matches_pattern};
use crate::tflite::{Model, Tensor};
use std::collections::BTreeMap;

/// One tensor of such state, as the first input that takes it.
#[derive(Clone)]
pub struct Passed<'a> {
    name: &'a str,
    subgraph: usize,
    index: usize,
    dims: Vec<usize>,
}

/// The inputs or the outputs of a signature that are state, by their positions.
pub type PassedPorts<'a> = BTreeMap<usize, Passed<'a>>;

/// For each signature: the position of the input that takes a tensor, and that of the output that returns it.
type Positions = Vec<(Option<usize>, Option<usize>)>;

/// Marks the inputs and outputs that the options make state.
pub fn resolve<'a>(model: &'a Model, options: &Options, signatures: &mut [Signature<'a>]) -> Result<()> {
    let mut known: Vec<Positions> = Vec::new();
    for state in &options.state {
        for (input, output) in pairs(state, signatures)? {
            let positions = locate(model, signatures, &input, &output)?;
            if !known.contains(&positions) {
                mark(model, signatures, &positions)?;
                known.push(positions);
            }
        }
    }
    Ok(())
}

fn input_names<'a>(signatures: &[Signature<'a>]) -> Vec<&'a str> {
    distinct(signatures.iter().flat_map(|signature| &signature.input_names))
}

fn distinct<'a: 'b, 'b>(names: impl Iterator<Item = &'b &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.copied().filter(|name| seen.insert(*name)).collect()
}

fn names(signatures: &[Signature]) -> String {
    let outputs = distinct(signatures.iter().flat_map(|signature| &signature.output_names));
    format!("The model's inputs are: {}. Its outputs are: {}", listed(input_names(signatures)), listed(outputs))
}

fn pairs(state: &State, signatures: &[Signature]) -> Result<Vec<(Input, Input)>> {
    match state {
        State::Pair { input, output } => Ok(vec![(input.clone(), output.clone())]),
        State::Matching(pattern) => {
            let matching = input_names(signatures).into_iter().filter(|name| matches_pattern(pattern, name));
            let pairs = Vec::from_iter(matching.map(|name| (name.into(), name.into())));
            ensure!(!pairs.is_empty(), "the state `{}` matches no input. {}", printable(pattern), names(signatures));
            Ok(pairs)
        }
    }
}

/// A signature may only read the state, or only write it.
fn locate(model: &Model, signatures: &[Signature], input: &Input, output: &Input) -> Result<Positions> {
    let positions = Positions::from_iter(signatures.iter().map(|signature| {
        let graph = &model.subgraphs[signature.subgraph];
        let find = |wanted: &Input, names: &[&str], tensors: &[usize]| match wanted {
            Input::Index(position) => (*position < names.len()).then_some(*position),
            Input::Name(name) => (names.iter().position(|own| own == name))
                .or_else(|| tensors.iter().position(|&index| graph.tensors[index].name == name)),
        };
        (find(input, &signature.input_names, &graph.inputs), find(output, &signature.output_names, &graph.outputs))
    }));
    ensure!(
        positions.iter().any(|(input, _)| input.is_some()),
        "input {input} is given as state, and the model does not have it. {}",
        names(signatures)
    );
    ensure!(
        positions.iter().any(|(_, output)| output.is_some()),
        "input {input} is given as state, and there is no output {output} to pair it with. Name both, as INPUT=OUTPUT. {}",
        names(signatures)
    );
    Ok(positions)
}

fn mark<'a>(model: &Model, signatures: &mut [Signature<'a>], positions: &Positions) -> Result<()> {
    let first = signatures.iter().zip(positions).find_map(|(signature, (input, _))| Some((signature, (*input)?)));
    let Some((signature, position)) = first else { return Ok(()) };
    let passed = Passed {
        name: signature.input_names[position],
        subgraph: signature.subgraph,
        index: model.subgraphs[signature.subgraph].inputs[position],
        dims: signature.input_shapes[position].clone(),
    };
    for (signature, &(input, output)) in signatures.iter_mut().zip(positions) {
        for (role, position, names, ports) in [
            ("input", input, &signature.input_names, &mut signature.state_inputs),
            ("output", output, &signature.output_names, &mut signature.state_outputs),
        ] {
            if let Some(position) = position {
                let is_free = ports.insert(position, passed.clone()).is_none();
                ensure!(is_free, "{role} `{}` is in two different pairs of state", printable(names[position]));
            }
        }
    }
    Ok(())
}

/// The scales and the zero points, which are a part of an integer's type.
fn quantization(tensor: &Tensor) -> Result<Option<(Vec<f32>, Vec<i32>)>> {
    let is_integer = !tensor.dtype()?.is_float();
    Ok(tensor.quantization()?.filter(|_| is_integer).map(|own| (own.scales.to_vec(), own.zero_points.to_vec())))
}

fn described(tensor: &Tensor, dims: &[usize]) -> Result<String> {
    let quantization =
        quantization(tensor)?.map(|(scales, zeros)| format!(" with scale {} and zero point {}", scales[0], zeros[0]));
    Ok(format!("{}{dims:?}{}", tensor.dtype()?, quantization.unwrap_or_default()))
}

impl Passed<'_> {
    fn key(&self) -> VariableKey {
        VariableKey::Tensor(self.subgraph, self.index)
    }

    /// Its value, for the input or output `name`, which is `tensor` with the shape `dims`.
    pub fn read(&self, lowering: &mut Lowering, name: &str, tensor: &Tensor, dims: &[usize]) -> Result<View> {
        let own = &lowering.model.subgraphs[self.subgraph].tensors[self.index];
        ensure!(
            (own.kind, quantization(own)?, &self.dims[..]) == (tensor.kind, quantization(tensor)?, dims),
            "input `{}` is {} and `{}` is {}, so they cannot be one state",
            printable(self.name),
            described(own, &self.dims)?,
            printable(name),
            described(tensor, dims)?
        );
        if let Some(variable) = lowering.variables.get(&self.key()) {
            return Ok(variable.value.clone());
        }
        let zero = quantization(own)?.map_or(0, |(_, zero_points)| zero_points[0]);
        let first = lowering.builder.map(own.dtype()?, &Expr::int(zero).broadcast(dims))?;
        lowering.declare(self.key(), &first)
    }

    /// Makes the output `name` its next value.
    pub fn write(&self, lowering: &mut Lowering, name: &str, tensor: &Tensor, value: &View) -> Result<()> {
        self.read(lowering, name, tensor, &value.dims)?;
        lowering.set(&self.key(), value.clone())
    }
}
