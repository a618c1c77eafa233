//! Operators that run subgraphs or keep state.

mod counters;
pub mod list;
mod loops;
pub mod variable;

pub use loops::while_loop;

use super::lowering::{Items, Lowering, VariableKey};
use super::prelude::*;
use super::table;
use crate::ir::Kind;
use crate::limits;
use crate::tflite::options::Options;
use crate::tflite::{Model, Operator};
use std::collections::BTreeSet;

pub fn callees(operator: &Operator) -> Result<Vec<usize>> {
    Ok(match table::name(operator.opcode).as_str() {
        "IF" => options::If::read(operator).map(|options| vec![options.then, options.otherwise])?,
        "WHILE" => options::While::read(operator).map(|options| vec![options.condition, options.body])?,
        "STABLEHLO_CASE" => options::Case::read(operator)?.branches.into_iter().take(limits::BRANCHES).collect(),
        "CALL_ONCE" => vec![options::CallOnce::read(operator)?.subgraph],
        "STABLEHLO_COMPOSITE" => vec![options::Composite::read(operator)?.decomposition],
        _ => Vec::new(),
    })
}

/// The subgraphs that can run, starting from `entries`.
pub fn reachable(model: &Model, entries: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    let mut pending = Vec::from_iter(entries);
    let mut found = BTreeSet::new();
    while let Some(index) = pending.pop() {
        if let Some(graph) = model.subgraphs.get(index).filter(|_| found.insert(index)) {
            pending.extend(graph.operators.iter().flat_map(|operator| callees(operator).unwrap_or_default()));
        }
    }
    found
}

fn operands(call: &Call, first: usize) -> Result<Vec<Item>> {
    (first..call.items.len()).map(|input| call.item(input).cloned()).collect()
}

pub fn composite(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    lowering.call(call.options::<options::Composite>()?.decomposition, &operands(call, 0)?)
}

/// The variables that a loop or a branch may change. They travel through it as further operands.
struct Effects(Vec<VariableKey>);

impl Effects {
    fn of(lowering: &mut Lowering, entries: &[usize]) -> Result<Self> {
        let model = lowering.model;
        let mut has_effects = false;
        for subgraph in reachable(model, entries.iter().copied()) {
            let graph = &model.subgraphs[subgraph];
            lowering.builder.budget.work(graph.size, 16)?;
            has_effects |= graph.operators.iter().any(|operator| table::name(operator.opcode) == "ASSIGN_VARIABLE");
            for index in (0..graph.tensors.len()).filter(|&index| graph.tensors[index].is_variable) {
                lowering.variable_tensor(subgraph, index)?;
                has_effects = true;
            }
        }
        Ok(Self(lowering.variables.keys().filter(|_| has_effects).cloned().collect()))
    }

    fn values(&self, lowering: &Lowering) -> Vec<Item> {
        self.0.iter().map(|key| Item::Tensor(lowering.variables[key].value.clone())).collect()
    }

    /// Takes the variables' values off the end of `items`, and gives the rest.
    fn take<'a>(&self, lowering: &mut Lowering, items: &'a [Item]) -> Result<&'a [Item]> {
        let (own, values) = items.split_at(items.len() - self.0.len());
        self.0.iter().zip(values).try_for_each(|(key, value)| lowering.set(key, value.require_view()?.clone()))?;
        Ok(own)
    }

    /// Runs `subgraph` on `inputs`, which end with the variables' values, as its results do.
    fn run(&self, lowering: &mut Lowering, subgraph: usize, inputs: &[Item], known: Items) -> Result<Vec<Item>> {
        lowering.builder.budget.work(inputs.len(), 16)?;
        let before = lowering.variables.len();
        let inputs = self.take(lowering, inputs)?;
        let mut items = lowering.bind(subgraph, inputs)?;
        items.extend(known);
        let results = lowering.run(subgraph, items)?;
        ensure!(lowering.variables.len() == before, "a variable gets its first value inside a loop or a branch");
        Ok([results, self.values(lowering)].concat())
    }
}

/// Whether a scalar is true, if that is known at build time.
fn truth(builder: &Builder, condition: &View) -> Result<Option<bool>> {
    ensure!(condition.len() == 1 && condition.dtype == DType::Bool, "a condition must be one bool");
    Ok(builder.uniform(condition).map(|number| number.int() != 0))
}

fn same_type(first: &View, second: &View) -> bool {
    first.dtype == second.dtype && first.dims == second.dims
}

pub fn branch(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let condition = call.scalar(0)?;
    let options::If { then, otherwise } = call.options()?;
    if let Some(holds) = truth(&lowering.builder, &condition)? {
        return lowering.call(if holds { then } else { otherwise }, &operands(call, 1)?);
    }
    choose(lowering, call, vec![condition], &[then, otherwise])
}

/// An index that names no branch takes the last.
pub fn case(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let index = call.scalar(0)?;
    let options::Case { branches } = call.options()?;
    let Some((last, others)) = branches.split_last() else { bail!("it has no branches") };
    ensure!(index.dtype == DType::I32, "its index must be i32");
    ensure!(branches.len() <= limits::BRANCHES, "it is past the limit of {} branches", limits::BRANCHES);
    let builder = &mut lowering.builder;
    if let Some(known) = builder.uniform(&index).map(|index| index.int() as usize).or(others.is_empty().then_some(0)) {
        return lowering.call(*others.get(known).unwrap_or(last), &operands(call, 1)?);
    }
    let conditions =
        (0..others.len()).map(|branch| builder.map(DType::Bool, &builder.read(&index).equal(branch as i64)));
    let conditions = conditions.collect::<Result<_>>()?;
    choose(lowering, call, conditions, &branches)
}

/// Runs the subgraph of the first condition that holds, or else the last.
fn choose(lowering: &mut Lowering, call: &Call, conditions: Vec<View>, subgraphs: &[usize]) -> Result<Vec<Item>> {
    let outputs = subgraphs
        .iter()
        .map(|&subgraph| Ok(lowering.graph(subgraph)?.outputs.len()))
        .collect::<Result<BTreeSet<_>>>()?;
    ensure!(outputs.len() == 1, "its branches differ in their outputs");
    let effects = Effects::of(lowering, subgraphs)?;
    let inputs = [operands(call, 1)?, effects.values(lowering)].concat();
    let mut slots: Vec<View> = Vec::new();
    let mut arm = |subgraph: usize| {
        let (block, ()) = lowering.nested(|lowering| {
            for (index, result) in effects.run(lowering, subgraph, &inputs, Items::new())?.iter().enumerate() {
                let result = result.require_view()?;
                if index == slots.len() {
                    slots.push(lowering.builder.slot(result)?);
                }
                ensure!(
                    same_type(&slots[index], result),
                    "its branches give shapes {:?} and {:?}, and one is needed",
                    slots[index].dims,
                    result.dims
                );
                lowering.builder.store(&slots[index], &lowering.builder.read(result))?;
            }
            Ok(())
        })?;
        Ok::<_, crate::Error>(block)
    };
    let mut arms = subgraphs.iter().map(|&subgraph| arm(subgraph)).collect::<Result<Vec<_>>>()?;
    let mut rest = arms.pop().unwrap_or_default();
    for (condition, then) in conditions.into_iter().zip(arms).rev() {
        let outer = lowering.builder.swap_block(Vec::new());
        lowering.builder.push(Kind::If { condition, then, otherwise: rest });
        rest = lowering.builder.swap_block(outer);
    }
    lowering.builder.extend(rest);
    Ok(effects.take(lowering, &Vec::from_iter(slots.into_iter().map(Item::Tensor)))?.to_vec())
}
