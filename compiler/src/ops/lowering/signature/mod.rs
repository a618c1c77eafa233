//! The entry points of a model, with the shapes of their inputs.

mod state;

use super::Lowering;
use crate::error::{Result, printable};
use crate::ir::{DType, Function, Port, View};
use crate::limits;
use crate::ops::call::Item;
use crate::options::{Input, Options};
use crate::tflite::{self, Model, Subgraph, Tensor, TensorType};
use state::PassedPorts;

pub struct Signature<'a> {
    pub name: &'a str,
    pub subgraph: usize,
    /// In the order of the subgraph's lists.
    pub input_names: Vec<&'a str>,
    pub output_names: Vec<&'a str>,
    pub input_shapes: Vec<Vec<usize>>,
    /// The positions of the inputs whose shape the user has yet to give. Until then theirs are examples.
    pub missing_shapes: Vec<usize>,
    pub state_inputs: PassedPorts<'a>,
    pub state_outputs: PassedPorts<'a>,
}

pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().take(40).map(|name| format!("`{}`", printable(name))).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// The names of `tensors`: their aliases in a signature, or else their own.
fn names_of<'a>(graph: &Subgraph<'a>, tensors: &[usize], aliases: &[(&'a str, usize)]) -> Vec<&'a str> {
    // One tensor can be several outputs, each under its own name.
    let mut unused = aliases.to_vec();
    let name = |&tensor: &usize| match unused.iter().position(|&(_, index)| index == tensor) {
        Some(position) => unused.remove(position).0,
        None => graph.tensors[tensor].name,
    };
    tensors.iter().map(name).collect()
}

/// The signatures that the options ask for. A model without any has one with no name, for its first subgraph.
pub fn selected<'a>(model: &'a Model, options: &Options) -> Result<Vec<Signature<'a>>> {
    let unnamed = tflite::Signature { name: "", subgraph: 0, inputs: Vec::new(), outputs: Vec::new() };
    let mut declared = Vec::from_iter(&model.signatures);
    let wanted = Vec::from_iter(options.signature.iter().chain(&options.more_signatures).map(String::as_str));
    if let Some(absent) = wanted.iter().find(|&&name| declared.iter().all(|signature| signature.name != name)) {
        let names = listed(declared.iter().map(|signature| signature.name));
        bail!("the model has no signature `{}`. It has: {names}", printable(absent));
    }
    if !wanted.is_empty() {
        declared.retain(|signature| wanted.contains(&signature.name));
    } else if declared.is_empty() {
        declared.push(&unnamed);
    }
    let graphs = declared.iter().map(|signature| &model.subgraphs[signature.subgraph]);
    let ports: usize = graphs.map(|graph| graph.inputs.len() + graph.outputs.len()).sum();
    ensure!(ports <= limits::PORTS, "the model is past the limit of {} inputs and outputs", limits::PORTS);
    let mut signatures = Vec::new();
    for signature in declared {
        let graph = &model.subgraphs[signature.subgraph];
        signatures.push(Signature {
            name: signature.name,
            subgraph: signature.subgraph,
            input_names: names_of(graph, &graph.inputs, &signature.inputs),
            output_names: names_of(graph, &graph.outputs, &signature.outputs),
            input_shapes: Vec::new(),
            missing_shapes: Vec::new(),
            state_inputs: PassedPorts::new(),
            state_outputs: PassedPorts::new(),
        });
    }
    resolve_shapes(model, options, &mut signatures)?;
    state::resolve(model, options, &mut signatures)?;
    Ok(signatures)
}

fn resolve_shapes(model: &Model, options: &Options, signatures: &mut [Signature]) -> Result<()> {
    let mut unused = Vec::from_iter(options.shapes.iter().map(|(input, _)| input));
    for signature in signatures.iter_mut() {
        let graph = &model.subgraphs[signature.subgraph];
        for (position, (&index, &name)) in graph.inputs.iter().zip(&signature.input_names).enumerate() {
            let tensor = &graph.tensors[index];
            let is_meant = |input: &Input| match input {
                Input::Index(given) => *given == position,
                Input::Name(given) => given == name || given == tensor.name,
            };
            unused.retain(|input| !is_meant(input));
            let given = options.shapes.iter().rev().find(|(input, _)| is_meant(input)).map(|(_, dims)| dims);
            if let Some(dims) = given.filter(|_| tensor.has_rank) {
                let fixed = |axis: usize| tensor.open_axes.contains(&axis) || tensor.shape[axis] == dims[axis];
                let fits = dims.len() == tensor.shape.len() && (0..dims.len()).all(fixed);
                ensure!(
                    fits,
                    "input `{}` has shape {}, which the given {dims:?} contradicts",
                    printable(name),
                    pattern(tensor)
                );
            } else if given.is_none() && tensor.open_axes.iter().any(|&axis| axis > 0) {
                signature.missing_shapes.push(position);
            }
            signature.input_shapes.push(given.cloned().unwrap_or_else(|| example(tensor)));
        }
    }
    if let Some(input) = unused.first() {
        let names = listed(signatures.iter().flat_map(|signature| signature.input_names.iter().copied()));
        bail!("a shape is given for input {input}, which the model does not have. Its inputs are: {names}");
    }
    Ok(())
}

/// The stored shape, with a likely size for open axes after the first.
fn example(tensor: &Tensor) -> Vec<usize> {
    let dim = |(axis, &dim): (usize, &usize)| {
        if axis > 0 && dim == 1 && tensor.open_axes.contains(&axis) { 256 } else { dim }
    };
    tensor.shape.iter().enumerate().map(dim).collect()
}

pub fn require_shapes(model: &Model, signatures: &[Signature]) -> Result<()> {
    let open = Vec::from_iter(signatures.iter().flat_map(|signature| {
        let graph = &model.subgraphs[signature.subgraph];
        let input = |&position: &usize| (signature.input_names[position], &graph.tensors[graph.inputs[position]]);
        signature.missing_shapes.iter().map(input)
    }));
    if open.is_empty() {
        return Ok(());
    }
    let inputs = Vec::from_iter(
        open.iter().map(|(name, tensor)| format!("input `{}` has shape {}", printable(name), pattern(tensor))),
    );
    let error = error!("{}, and every size must be known at build time", inputs.join(", "));
    Err(error.asking_for(open.iter().map(|(name, tensor)| ((*name).to_owned(), example(tensor))).collect()))
}

/// A shape with `?` for its open axes.
fn pattern(tensor: &Tensor) -> String {
    let dim =
        |(axis, dim): (usize, &usize)| if tensor.open_axes.contains(&axis) { "?".to_owned() } else { dim.to_string() };
    format!("[{}]", Vec::from_iter(tensor.shape.iter().enumerate().map(dim)).join(", "))
}

fn port(name: &str, tensor: &Tensor, view: &View) -> Result<Port> {
    let complex = tensor.kind == TensorType::Complex64;
    ensure!(
        tensor.kind.packed_bits().is_none(),
        "`{}` has fewer than 8 bits, which is supported for weights only",
        printable(name)
    );
    let per_tensor = tensor.quantization()?.filter(|quantization| quantization.scales.len() == 1);
    let quantization = per_tensor.map(|quantization| (quantization.scales[0], quantization.zero_points[0]));
    let view =
        if complex { View::row_major(view.buffer, DType::F32, &[&view.dims[..], &[2]].concat()) } else { view.clone() };
    Ok(Port { name: name.to_owned(), view, complex, quantization })
}

impl Lowering<'_> {
    pub(super) fn function(&mut self, signature: &Signature) -> Result<Function> {
        let graph = self.graph(signature.subgraph)?;
        self.first_uses.begin_signature();
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        let mut items = Vec::new();
        for (position, (name, dims)) in signature.input_names.iter().zip(&signature.input_shapes).enumerate() {
            let tensor = &graph.tensors[graph.inputs[position]];
            items.push(Item::Tensor(match signature.state_inputs.get(&position) {
                Some(state) => state.read(self, name, tensor, dims)?,
                None => {
                    let view = self.builder.buffer(tensor.dtype()?, dims)?;
                    inputs.push(port(name, tensor, &view)?);
                    view
                }
            }));
        }
        let (body, ()) = self.nested(|lowering| {
            let results = lowering.call(signature.subgraph, &items)?;
            for (position, (name, result)) in signature.output_names.iter().zip(results).enumerate() {
                let tensor = &graph.tensors[graph.outputs[position]];
                let result = result.require_view()?;
                ensure!(tensor.dtype()? == result.dtype, "output `{}` has the wrong type", printable(name));
                if let Some(state) = signature.state_outputs.get(&position) {
                    state.write(lowering, name, tensor, result)?;
                    continue;
                }
                let builder = &mut lowering.builder;
                let view = builder.buffer(result.dtype, &result.dims)?;
                builder.store(&view, &builder.read(result))?;
                outputs.push(port(name, tensor, &view)?);
            }
            lowering.commit_variables()
        })?;
        Ok(Function { name: signature.name.to_owned(), inputs, outputs, body })
    }

    /// Stores the value of each variable as its state, for the next call.
    fn commit_variables(&mut self) -> Result<()> {
        self.builder.budget.work(self.variables.len(), 16)?;
        let mut assignments = Vec::new();
        for variable in self.variables.values_mut() {
            let value = std::mem::replace(&mut variable.value, variable.state.clone());
            assignments.push((variable.state.clone(), value));
        }
        self.builder.assign(&assignments)
    }
}
