//! The entry points of a model, with the shapes of their inputs.

use super::Lowering;
use crate::error::{Result, printable};
use crate::ir::{DType, Function, Port, View};
use crate::limits;
use crate::ops::call::Item;
use crate::options::{Input, Options};
use crate::tflite::{Model, Tensor, TensorType};

pub struct Signature<'a> {
    pub name: &'a str,
    pub subgraph: usize,
    /// In the order of the subgraph's lists.
    pub input_names: Vec<&'a str>,
    pub output_names: Vec<&'a str>,
    pub input_shapes: Vec<Vec<usize>>,
    /// The positions of the inputs whose shape the user has yet to give. Until then theirs are examples.
    pub missing_shapes: Vec<usize>,
}

pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().take(40).map(|name| format!("`{}`", printable(name))).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

pub fn selected<'a>(model: &'a Model, options: &Options) -> Result<Vec<Signature<'a>>> {
    let mut declared = Vec::from_iter(model.signatures.iter().map(Some));
    if let Some(wanted) = &options.signature {
        declared.retain(|signature| signature.is_some_and(|signature| signature.name == wanted));
        let names = listed(model.signatures.iter().map(|signature| signature.name));
        ensure!(!declared.is_empty(), "the model has no signature `{}`. It has: {names}", printable(wanted));
    } else if declared.is_empty() {
        declared.push(None);
    }
    let graphs = declared.iter().map(|signature| &model.subgraphs[signature.map_or(0, |signature| signature.subgraph)]);
    let ports: usize = graphs.map(|graph| graph.inputs.len() + graph.outputs.len()).sum();
    ensure!(ports <= limits::PORTS, "the model is past the limit of {} inputs and outputs", limits::PORTS);
    let mut signatures = Vec::new();
    for signature in declared {
        let subgraph = signature.map_or(0, |signature| signature.subgraph);
        let graph = &model.subgraphs[subgraph];
        let names = |indices: &[usize], aliases: Option<&Vec<(&'a str, usize)>>| {
            // One tensor can be several outputs, each under its own name.
            let mut aliases = aliases.cloned().unwrap_or_default();
            let name = |&index: &usize| match aliases.iter().position(|alias| alias.1 == index) {
                Some(position) => aliases.remove(position).0,
                None => graph.tensors[index].name,
            };
            indices.iter().map(name).collect()
        };
        signatures.push(Signature {
            name: signature.map_or("", |signature| signature.name),
            subgraph,
            input_names: names(&graph.inputs, signature.map(|signature| &signature.inputs)),
            output_names: names(&graph.outputs, signature.map(|signature| &signature.outputs)),
            input_shapes: Vec::new(),
            missing_shapes: Vec::new(),
        });
    }
    resolve_shapes(model, options, &mut signatures)?;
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
        tensor.kind != TensorType::Int4,
        "`{}` has type int4, which is supported for weights only",
        printable(name)
    );
    let quantization = tensor.quantization()?.filter(|q| q.scales.len() == 1).map(|q| (q.scales[0], q.zero_points[0]));
    let view =
        if complex { View::row_major(view.buffer, DType::F32, &[&view.dims[..], &[2]].concat()) } else { view.clone() };
    Ok(Port { name: name.to_owned(), view, complex, quantization })
}

impl Lowering<'_> {
    pub(super) fn function(&mut self, signature: &Signature) -> Result<Function> {
        let graph = self.graph(signature.subgraph)?;
        self.first_uses.begin_signature();
        let (mut inputs, mut outputs, mut items) = (Vec::new(), Vec::new(), Vec::new());
        for ((&index, name), dims) in graph.inputs.iter().zip(&signature.input_names).zip(&signature.input_shapes) {
            let view = self.builder.buffer(graph.tensors[index].dtype()?, dims)?;
            inputs.push(port(name, &graph.tensors[index], &view)?);
            items.push(Item::Tensor(view));
        }
        let (body, ()) = self.nested(|lowering| {
            let results = lowering.call(signature.subgraph, &items)?;
            let builder = &mut lowering.builder;
            for ((&index, name), result) in graph.outputs.iter().zip(&signature.output_names).zip(results) {
                let (tensor, result) = (&graph.tensors[index], result.require_view()?);
                ensure!(tensor.dtype()? == result.dtype, "output `{}` has the wrong type", printable(name));
                let view = builder.buffer(result.dtype, &result.dims)?;
                builder.store(&view, &builder.read(result))?;
                outputs.push(port(name, tensor, &view)?);
            }
            builder.budget.work(lowering.variables.len(), 16)?;
            let commit = |variable: &mut super::Variable| {
                (variable.state.clone(), std::mem::replace(&mut variable.value, variable.state.clone()))
            };
            builder.assign(&Vec::from_iter(lowering.variables.values_mut().map(commit)))
        })?;
        Ok(Function { name: signature.name.to_owned(), inputs, outputs, body })
    }
}
