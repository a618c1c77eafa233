//! Padding, and reductions over windows, along any axes.

use super::combination;
use crate::ops::lowering::Lowering;
use crate::ops::movement::join::dilated;
use crate::ops::pool::over_windows;
use crate::ops::prelude::*;

/// `x` with `value` between its elements and around them. A negative margin takes elements away.
fn spread(builder: &mut Builder, x: &View, factors: &[usize], margins: &[[i64; 2]], value: &View) -> Result<View> {
    ensure!(margins.len() == x.rank() && value.dtype == x.dtype, "its padding does not match its input");
    let value = builder.read(value);
    let part = |margin: i64| length(margin.max(0));
    let added = margins.iter().map(|&[before, after]| Ok((part(before)?, part(after)?))).collect::<Result<Vec<_>>>()?;
    let dilated = dilated(builder, x, factors, &value)?;
    let mut result = builder.pad(&dilated, &added, &value)?;
    for (axis, [before, after]) in margins.iter().enumerate() {
        let (before, after) = (part(before.saturating_neg())?, part(after.saturating_neg())?);
        result = result.slice(axis, before, result.dims[axis].saturating_sub(before + after));
    }
    Ok(result)
}

pub fn pad(builder: &mut Builder, call: &Call) -> Result<View> {
    let options::StablehloPad { before, after, between } = call.options()?;
    let factors = Vec::from_iter(lengths(&between.0)?.into_iter().map(|gap| gap + 1));
    let margins = Vec::from_iter(before.0.into_iter().zip(after.0).map(|(before, after)| [before, after]));
    spread(builder, &call.view(0)?, &factors, &margins, &call.scalar(1)?)
}

pub fn reduce_window(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let (x, start) = (call.input(0)?, call.scalar(1)?);
    let options = call.options::<options::StablehloReduceWindow>()?;
    let family = combination(lowering, options.subgraph)?.ok_or_else(|| error!("its subgraph reduces nothing"))?;
    let or_ones = |list: &options::Longs| if list.0.is_empty() { Ok(vec![1; x.rank()]) } else { lengths(&list.0) };
    let margins = if options.margins.0.is_empty() { vec![0; 2 * x.rank()] } else { options.margins.0 };
    let builder = &mut lowering.builder;
    let padded = spread(builder, &x, &or_ones(&options.factors)?, margins.as_chunks().0, &start)?;
    let window = [lengths(&options.sizes.0)?, or_ones(&options.strides)?, or_ones(&options.dilations)?];
    Ok(vec![Item::Tensor(over_windows(builder, &padded, &start, family, window)?)])
}
