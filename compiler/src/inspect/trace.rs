//! A build of a model whose outputs are its intermediate tensors.

use super::{Fate, Inspection, Operator, inspect};
use crate::compiled::{Compiled, compile_model};
use crate::error::Result;
use crate::options::Options;
use crate::tflite::Model;

/// As [`compile`](crate::compile), but each signature returns the tensors of its own subgraph that survive fusion.
///
/// They are in the order of their operators, under their names in the file. One without a name is `tensor_INDEX`.
pub fn compile_traced(file: &[u8], options: &Options) -> Result<Compiled> {
    let mut model = Model::read(file)?;
    let inspection = inspect(file, options)?;
    let survivors = survivors(&inspection);
    inspection.compiled?;
    let mut entries = Vec::from_iter(model.signatures.iter().map(|signature| signature.subgraph));
    entries.extend(entries.is_empty().then_some(0));
    let names = Vec::from_iter(survivors.iter().map(|place| format!("tensor_{}", place.1)));
    let model = &mut model;
    // Options name the outputs that are state, so those must keep their names and their positions.
    let keeps_outputs = !options.state.is_empty();
    if !keeps_outputs {
        model.signatures.iter_mut().for_each(|signature| signature.outputs.clear());
        entries.iter().for_each(|&subgraph| model.subgraphs[subgraph].outputs.clear());
    }
    for (&(subgraph, index), name) in survivors.iter().zip(&names).filter(|(place, _)| entries.contains(&place.0)) {
        let graph = &mut model.subgraphs[subgraph];
        if keeps_outputs && graph.outputs.contains(&index) {
            continue;
        }
        graph.outputs.push(index);
        if graph.tensors[index].name.is_empty() {
            graph.tensors[index].name = name;
        }
    }
    compile_model(model, &inspection.metadata, options)
}

fn survivors(inspection: &Inspection) -> Vec<(usize, usize)> {
    let mut readers = vec![Vec::new(); inspection.tensors.len()];
    for operator in &inspection.operators {
        operator.inputs.iter().for_each(|&input| readers[input].push(operator));
    }
    let is_output = |id: usize| inspection.signatures.iter().flat_map(|s| &s.outputs).any(|output| output.1 == id);
    let survives = |writer: &Operator, id: usize| {
        // A reader that has no step of its own takes the value straight from a register.
        let is_fused = |reader: &&Operator| {
            !reader.steps.is_empty() && reader.steps.iter().all(|step| writer.steps.binary_search(step).is_ok())
        };
        let is_plain = !matches!(
            inspection.tensors[id].dtype.as_str(),
            "variant" | "resource" | "int4" | "uint4" | "int2" | "uint64" | "bfloat16"
        );
        let is_fixed = inspection.tensors[id].bound.is_none();
        is_plain && is_fixed && !matches!(writer.fate, Fate::Folded | Fate::View) && !readers[id].iter().all(is_fused)
    };
    let results = inspection.operators.iter().flat_map(|writer| writer.outputs.iter().map(move |&id| (writer, id)));
    let kept = results.filter(|&(writer, id)| is_output(id) || survives(writer, id));
    kept.map(|(_, id)| inspection.tensors[id].place).collect()
}
