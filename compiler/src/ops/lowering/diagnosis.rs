//! Refusals that say where the trouble comes from.

use super::{Items, Lowering};
use crate::error::{Error, Result, printable};
use crate::ops::call::Item;
use crate::ops::{control, table};
use crate::options::Options;
use crate::tflite::{Model, Operator, Subgraph, TensorType};
use std::collections::{BTreeMap, BTreeSet};

/// The way out for a size that comes from data.
pub const FIX_THE_SIZE: &str =
    "convert the model with a constant there, or keep the largest size and mask what is unused";

/// Lists every operator that we cannot compile, in one error.
pub fn check_operators(model: &Model, options: &Options, entries: impl IntoIterator<Item = usize>) -> Result<()> {
    let mut refused = BTreeMap::new();
    for subgraph in control::reachable(model, entries) {
        for operator in &model.subgraphs[subgraph].operators {
            if let Err(reason) = table::find(operator, options) {
                let (_, count) = refused.entry(table::name(operator.opcode)).or_insert((reason, 0));
                *count += 1;
            }
        }
    }
    let line = |(name, (reason, count)): (&String, &(Error, usize))| match count {
        1 => format!("\n  {name}: {reason}"),
        _ => format!("\n  {name} ({count} times): {reason}"),
    };
    ensure!(
        refused.is_empty(),
        "the model has operators that cannot be compiled:{}",
        String::from_iter(refused.iter().take(200).map(line))
    );
    Ok(())
}

/// Refuses inputs and outputs of the types that we keep in others.
pub fn check_ports(graph: &Subgraph) -> Result<()> {
    for tensor in graph.inputs.iter().chain(&graph.outputs).map(|&index| &graph.tensors[index]) {
        ensure!(
            !matches!(tensor.kind, TensorType::BFloat16 | TensorType::UInt64),
            "`{}` has type {}, which is supported only inside a model",
            printable(tensor.name),
            format!("{:?}", tensor.kind).to_lowercase()
        );
    }
    Ok(())
}

impl Lowering<'_> {
    /// Names the operator that failed, and the inputs behind a value that it needed at build time.
    pub(super) fn locate(&self, mut error: Error, subgraph: usize, position: usize, items: &Items) -> Error {
        let graph = &self.model.subgraphs[subgraph];
        let operator = &graph.operators[position];
        if let Some(tensor) = error.needs_constant.take() {
            let cause = self.source_of(tensor, subgraph, position, items);
            error = error!("{error}, which comes from {cause}. Every size must be known at build time: {FIX_THE_SIZE}");
            error.sized_by = Some(cause);
        }
        let output = operator.outputs.first().map(|&index| graph.tensors[index].name).filter(|name| !name.is_empty());
        let output = output.map_or(String::new(), |name| format!(", writing `{}`", printable(name)));
        error.within(format!("{} (operator {position}{output})", table::name(operator.opcode)))
    }

    /// In words, the inputs behind `tensor` at the operator in `position`.
    pub(super) fn source_of(&self, tensor: usize, subgraph: usize, position: usize, items: &Items) -> String {
        let graph = &self.model.subgraphs[subgraph];
        let searched = if self.builder.budget.work(graph.size, 1).is_ok() { position } else { 0 };
        let behind = self.unknowns_behind(tensor, &graph.operators[..searched], items);
        let inputs = graph.inputs.iter().filter(|index| behind.contains(index));
        let names = Vec::from_iter(inputs.map(|&index| format!("`{}`", printable(self.input_name(subgraph, index)))));
        if names.is_empty() { "the model's state".to_owned() } else { format!("the data in {}", names.join(" and ")) }
    }

    /// The tensors that `operators` compute `tensor` from, and that are not known at build time.
    fn unknowns_behind(&self, tensor: usize, operators: &[Operator], items: &Items) -> BTreeSet<usize> {
        let is_known = |index: &usize| match items.get(index) {
            Some(Item::Bounded(_)) => false,
            item => item.and_then(Item::view).is_none_or(|view| self.builder.is_constant(view)),
        };
        let mut behind = BTreeSet::from([tensor]);
        for operator in operators.iter().rev() {
            if operator.outputs.iter().any(|output| behind.contains(output)) {
                behind.extend(operator.inputs.iter().flatten().filter(|index| !is_known(index)));
            }
        }
        behind
    }

    /// Its name in a signature, or else the tensor's own.
    fn input_name(&self, subgraph: usize, tensor: usize) -> &str {
        let signatures = self.model.signatures.iter().filter(|signature| signature.subgraph == subgraph);
        let alias = signatures.flat_map(|signature| &signature.inputs).find(|&&(_, index)| index == tensor);
        alias.map_or(self.model.subgraphs[subgraph].tensors[tensor].name, |&(name, _)| name)
    }
}
