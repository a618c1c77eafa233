//! Resource variables.

use crate::ops::lowering::{Lowering, VariableKey, listed};
use crate::ops::prelude::*;
use std::collections::BTreeSet;
use std::rc::Rc;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableName {
    container: String,
    name: String,
}

/// What each signature does first with each variable.
#[derive(Default)]
pub struct FirstUses {
    used_in_this_signature: BTreeSet<Rc<VariableName>>,
    read: BTreeSet<Rc<VariableName>>,
    assigned: BTreeSet<Rc<VariableName>>,
}

impl FirstUses {
    pub fn begin_signature(&mut self) {
        self.used_in_this_signature.clear();
    }

    fn note_read(&mut self, name: &Rc<VariableName>) {
        if self.used_in_this_signature.insert(name.clone()) {
            self.read.insert(name.clone());
        }
    }

    fn note_assignment(&mut self, name: &Rc<VariableName>) {
        if self.used_in_this_signature.insert(name.clone()) {
            self.assigned.insert(name.clone());
        }
    }

    /// Refuses the variables that no order of calls assigns before it reads them.
    pub fn require_values(&self) -> Result<()> {
        let unassigned = Vec::from_iter(self.read.difference(&self.assigned).map(|variable| &variable.name[..]));
        ensure!(
            unassigned.is_empty(),
            "the model reads variables that nothing gives a first value: {}. \
             Convert it with its weights frozen, or compile the signature that assigns them too",
            listed(unassigned)
        );
        Ok(())
    }
}

pub fn handle(builder: &mut Builder, call: &Call) -> Result<Item> {
    let options::VarHandle { container, name } = call.options()?;
    builder.budget.work(container.len() + name.len(), 16)?;
    Ok(Item::Resource(Rc::new(VariableName { container, name })))
}

fn name(call: &Call) -> Result<Rc<VariableName>> {
    let Item::Resource(name) = call.item(0)? else { bail!("its variable is not known at build time") };
    Ok(name.clone())
}

/// Declares a variable that nothing has initialised so far, with zeros.
pub fn ensure_declared(lowering: &mut Lowering, key: &VariableKey, dtype: DType, dims: &[usize]) -> Result<()> {
    if !lowering.variables.contains_key(key) {
        let zeros = lowering.builder.zeros(dtype, dims)?;
        lowering.declare(key.clone(), &zeros)?;
    }
    Ok(())
}

pub fn read(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let name = name(call)?;
    lowering.first_uses.note_read(&name);
    let key = VariableKey::Resource(name);
    ensure_declared(lowering, &key, call.output_dtype()?, &call.output(0)?.shape)?;
    Ok(vec![Item::Tensor(lowering.variables[&key].value.clone())])
}

pub fn assign(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let name = name(call)?;
    lowering.first_uses.note_assignment(&name);
    let key = VariableKey::Resource(name);
    let value = call.view(1)?;
    ensure_declared(lowering, &key, value.dtype, &value.dims)?;
    lowering.set(&key, value)?;
    Ok(Vec::new())
}

/// Runs at build time. What it assigns becomes the state that a new instance starts with.
pub fn call_once(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let subgraph = call.options::<options::CallOnce>()?.subgraph;
    if lowering.initialised.insert(subgraph) {
        lowering.builder.budget.work(lowering.variables.len(), 64)?;
        let before = lowering.variables.clone();
        let folded_before = std::mem::replace(&mut lowering.builder.folds_any_size, true);
        let result = lowering.nested(|lowering| lowering.call(subgraph, &[]));
        lowering.builder.folds_any_size = folded_before;
        result?;
        for (key, variable) in lowering.variables.clone() {
            if variable.value != before.get(&key).map_or(variable.state, |old| old.value.clone()) {
                ensure!(
                    lowering.builder.is_constant(&variable.value),
                    "a variable's first value is not known at build time"
                );
                lowering.declare(key, &variable.value)?;
            }
        }
    }
    Ok(Vec::new())
}
