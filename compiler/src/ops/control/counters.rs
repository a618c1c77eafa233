//! Finds how often a loop runs, by running just its integer bookkeeping at build time.

use super::truth;
use crate::ir::{Counter, Number};
use crate::limits;
use crate::ops::lowering::{Items, Lowering};
use crate::ops::prelude::*;
use crate::ops::table::{self, Lower};
use crate::tflite::TensorType;
use std::collections::BTreeMap;

pub struct Counters {
    pub steps: usize,
    /// The tensors of the body that are known at each step.
    history: BTreeMap<usize, Vec<View>>,
    /// The operands that are known after the loop.
    pub last: Vec<Option<Item>>,
}

fn is_counter(builder: &Builder, item: &Item) -> bool {
    item.view()
        .is_some_and(|view| builder.is_constant(view) && !view.dtype.is_float() && view.len() <= 2 * limits::RANK)
}

/// Lowers the integer operators of `subgraph` that need only the operands that are present.
/// Gives all tensors that are then known, and the outputs among them.
fn partly(lowering: &mut Lowering, subgraph: usize, operands: &[Option<Item>]) -> Result<(Items, Vec<Option<Item>>)> {
    let graph = lowering.graph(subgraph)?;
    lowering.builder.budget.work(graph.size, 2)?;
    let mut items: Items =
        graph.inputs.iter().zip(operands).filter_map(|(&index, item)| Some((index, item.clone()?))).collect();
    for (position, operator) in graph.operators.iter().enumerate() {
        let is_integer = |&index: &usize| {
            matches!(graph.tensors[index].kind, TensorType::Plain(DType::I32 | DType::I64 | DType::Bool))
        };
        let is_present =
            |index: &usize| items.contains_key(index) || (1..=1024).contains(&graph.tensors[*index].data.len());
        if operator.outputs.iter().all(is_integer)
            && operator.inputs.iter().flatten().all(is_present)
            && !matches!(table::find(operator, lowering.options)?, Lower::Graph(_))
        {
            // What fails here is simply unknown. Lowering the body in full reports it.
            let _ = lowering.operator(subgraph, position, &mut items);
        }
    }
    let outputs = graph.outputs.iter().map(|&index| lowering.item(subgraph, index, &items)).collect::<Result<_>>()?;
    Ok((items, outputs))
}

/// What the subgraph `condition` says, if the operands that are present decide it.
fn goes_on(lowering: &mut Lowering, condition: usize, operands: &[Option<Item>]) -> Result<Option<bool>> {
    let (_, outputs) = partly(lowering, condition, operands)?;
    let Some(Some(verdict)) = outputs.first() else { return Ok(None) };
    truth(&lowering.builder, verdict.require_view()?)
}

impl Counters {
    /// `None` if the condition depends on data, or the loop is very long.
    pub fn find(
        lowering: &mut Lowering,
        options: &options::While,
        start: &[Item],
        invariant: &[bool],
    ) -> Result<Option<Self>> {
        let starts_known = |(item, &is_invariant): (&Item, &bool)| is_invariant || is_counter(&lowering.builder, item);
        let mut known = Vec::from_iter(start.iter().zip(invariant).map(starts_known));
        // It starts again whenever an operand turns out to depend on data.
        'restart: loop {
            let mut operands =
                Vec::from_iter(start.iter().zip(&known).map(|(item, &known)| known.then(|| item.clone())));
            let mut history: BTreeMap<usize, Vec<View>> = BTreeMap::new();
            for steps in 0..=limits::COUNTED_STEPS {
                match goes_on(lowering, options.condition, &operands)? {
                    None => return Ok(None),
                    Some(false) => return Ok(Some(Self { steps, history, last: operands })),
                    Some(true) => {}
                }
                let (items, next) = partly(lowering, options.body, &operands)?;
                for (index, item) in items.iter().filter(|(_, item)| is_counter(&lowering.builder, item)) {
                    history.entry(*index).or_default().extend(item.view().cloned());
                }
                for (index, next) in next.into_iter().enumerate().filter(|(index, _)| !invariant[*index]) {
                    operands[index] = next.filter(|item| known[index] && is_counter(&lowering.builder, item));
                    if known[index] && operands[index].is_none() {
                        known[index] = false;
                        continue 'restart;
                    }
                }
            }
            return Ok(None);
        }
    }

    /// The known tensors of the body, as constants or as views that step through a table.
    pub fn tables(&self, builder: &mut Builder, counter: Counter) -> Result<Items> {
        let mut items = Items::new();
        for (&index, views) in self.history.iter().filter(|(_, views)| views.len() == self.steps) {
            ensure!(views.iter().all(|view| view.dims == views[0].dims), "a counter changes shape");
            let rows: Vec<Vec<Number>> = views.iter().filter_map(|view| builder.values(view)).collect();
            let view = if rows.iter().all(|row| *row == rows[0]) {
                views[0].clone()
            } else {
                let table = builder.numbers(views[0].dtype, rows.concat().into_iter())?;
                builder.reshape(&table, &[&[self.steps], &views[0].dims[..]].concat())?.following(0, counter)
            };
            items.insert(index, Item::Tensor(view));
        }
        Ok(items)
    }
}
