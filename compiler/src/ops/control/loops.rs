//! WHILE: a counted loop if its trip count is known, unrolled if its shapes change, and else tested at run time.

use super::counters::Counters;
use super::{Effects, operands, same_type, truth};
use crate::ir::{Kind, Purpose};
use crate::ops::lowering::{Items, Lowering};
use crate::ops::prelude::*;

struct Loop {
    options: options::While,
    effects: Effects,
    /// The operands, and then the variables.
    start: Vec<Item>,
    /// Whether each of those needs no place to be carried in.
    fixed: Vec<bool>,
}

pub fn while_loop(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let options = call.options::<options::While>()?;
    let operands = operands(call, 0)?;
    let test = lowering.graph(options.condition)?;
    let body = lowering.graph(options.body)?;
    let counts = [test.inputs.len(), body.inputs.len(), body.outputs.len()];
    ensure!(counts == [operands.len(); 3] && test.outputs.len() == 1, "its subgraphs do not match its operands");
    let is_invariant =
        |index: usize| body.inputs[index] == body.outputs[index] || matches!(operands[index], Item::Resource(_));
    let invariant = Vec::from_iter((0..operands.len()).map(is_invariant));
    let (_, counters) = lowering.nested(|lowering| Counters::find(lowering, &options, &operands, &invariant))?;
    let effects = Effects::of(lowering, &[options.condition, options.body])?;
    let start = [operands, effects.values(lowering)].concat();
    let known = counters.as_ref().map_or(invariant, |counters| counters.last.iter().map(Option::is_some).collect());
    let fixed = Vec::from_iter((0..start.len()).map(|index| known.get(index) == Some(&true)));
    let plan = Loop { options, effects, start, fixed };
    let results = match counters {
        None => plan.tested(lowering)?,
        Some(counters) if counters.steps < 2 => plan.unrolled(lowering, counters.steps)?,
        Some(counters) => match lowering.nested(|lowering| plan.counted(lowering, &counters)) {
            Ok((block, results)) => {
                lowering.builder.extend(block);
                results
            }
            Err(_) => plan.unrolled(lowering, counters.steps)?,
        },
    };
    Ok(plan.effects.take(lowering, &results)?.to_vec())
}

impl Loop {
    fn unrolled(&self, lowering: &mut Lowering, steps: usize) -> Result<Vec<Item>> {
        (0..steps).try_fold(self.start.clone(), |items, _| {
            self.effects.run(lowering, self.options.body, &items, Items::new())
        })
    }

    /// The operands as the body sees them, with those that change in places of their own.
    fn enter(&self, lowering: &mut Lowering, known: &Items) -> Result<Vec<Item>> {
        let mut items = self.start.clone();
        if items.iter().any(|item| matches!(item, Item::EmptyList(_))) {
            // A list learns the shape of its items from a trial of the body.
            let (_, trial) =
                lowering.nested(|lowering| self.effects.run(lowering, self.options.body, &items, known.clone()))?;
            for (item, filled) in items.iter_mut().zip(trial) {
                if let (Item::EmptyList(_), Some(filled)) = (&item, filled.view()) {
                    *item = Item::Tensor(lowering.builder.zeros(filled.dtype, &filled.dims)?);
                }
            }
        }
        let place = |(item, &fixed): (Item, &bool)| match item {
            _ if fixed && !matches!(item, Item::Rows { .. }) => Ok(item),
            _ => lowering.builder.slot_with(item.require_view()?).map(Item::Tensor),
        };
        items.into_iter().zip(&self.fixed).map(place).collect()
    }

    fn body(&self, lowering: &mut Lowering, items: &[Item], known: Items) -> Result<()> {
        let next = self.effects.run(lowering, self.options.body, items, known)?;
        let mut assignments = Vec::new();
        for index in (0..items.len()).filter(|&index| !self.fixed[index]) {
            let slot = items[index].require_view()?;
            let value = next[index].require_view()?;
            let from = &slot.dims;
            let to = &value.dims;
            ensure!(
                same_type(slot, value),
                "operand {index} changes from shape {from:?} to {to:?}, and the number of steps depends on data"
            );
            assignments.push((slot.clone(), value.clone()));
        }
        lowering.builder.assign(&assignments)
    }

    fn counted(&self, lowering: &mut Lowering, counters: &Counters) -> Result<Vec<Item>> {
        let head = lowering.builder.new_loop(counters.steps, Purpose::Recurrence);
        let known = counters.tables(&mut lowering.builder, head.counter())?;
        let outer = lowering.builder.innermost.replace(head.counter());
        let built = self
            .enter(lowering, &known)
            .and_then(|items| Ok((lowering.nested(|lowering| self.body(lowering, &items, known))?.0, items)));
        lowering.builder.innermost = outer;
        let (body, mut items) = built?;
        lowering.builder.push(Kind::Repeat { head, body });
        items.iter_mut().zip(&counters.last).for_each(|(item, last)| last.iter().for_each(|last| *item = last.clone()));
        Ok(items)
    }

    fn tested(&self, lowering: &mut Lowering) -> Result<Vec<Item>> {
        let items = self.enter(lowering, &Items::new())?;
        let (test, results) =
            lowering.nested(|lowering| self.effects.run(lowering, self.options.condition, &items, Items::new()))?;
        let condition = results[0].require_view()?;
        ensure!(truth(&lowering.builder, condition)? != Some(true), "the loop never ends");
        let variables_after = &results[1..];
        let variables_before = &items[items.len() - variables_after.len()..];
        let is_unchanged = variables_after.iter().map(Item::view).eq(variables_before.iter().map(Item::view));
        ensure!(is_unchanged, "its condition changes a variable");
        let (body, ()) = lowering.nested(|lowering| self.body(lowering, &items, Items::new()))?;
        lowering.builder.push(Kind::While { test, condition: condition.with_axes([]), body });
        Ok(items)
    }
}
