//! Resource variables.

use crate::ops::lowering::{Lowering, VariableKey};
use crate::ops::prelude::*;

pub fn handle(builder: &mut Builder, call: &Call) -> Result<Item> {
    let options::VarHandle { container, name } = call.options()?;
    builder.budget.work(container.len() + name.len(), 16)?;
    Ok(Item::Resource(format!("{container:?}{name:?}").into()))
}

fn key(call: &Call) -> Result<VariableKey> {
    let Item::Resource(name) = call.item(0)? else { bail!("its variable is not known at build time") };
    Ok(VariableKey::Resource(name.clone()))
}

/// Declares a variable that nothing has initialised, with zeros.
fn ensure_declared(lowering: &mut Lowering, key: &VariableKey, dtype: DType, dims: &[usize]) -> Result<()> {
    if !lowering.variables.contains_key(key) {
        let zeros = lowering.builder.zeros(dtype, dims)?;
        lowering.declare(key.clone(), &zeros)?;
    }
    Ok(())
}

pub fn read(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let key = key(call)?;
    ensure_declared(lowering, &key, call.output_dtype()?, &call.output(0)?.shape)?;
    Ok(vec![Item::Tensor(lowering.variables[&key].value.clone())])
}

pub fn assign(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let (key, value) = (key(call)?, call.view(1)?);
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
        lowering.nested(|lowering| lowering.call(subgraph, &[]))?;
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
