//! The operators whose results are as long as what they find.

use super::Bounded;
use super::blocks::Recipe;
use super::size::Size;
use crate::ir::Callee;
use crate::ops::lowering::Lowering;
use crate::ops::movement::gather::take;
use crate::ops::prelude::*;
use std::rc::Rc;

fn kernel(name: &'static str) -> Callee {
    Callee::Runtime { module: "sets", name, settings: Vec::new() }
}

/// Notes that a kernel's result holds numbers from zero to `highest`.
fn at_most(builder: &mut Builder, view: &View, highest: usize) {
    builder.buffers[view.buffer.0].range = Some((0, highest as i64));
}

/// The positions of the true elements in row-major order, and their number.
fn true_positions(builder: &mut Builder, mask: &View) -> Result<(View, Size)> {
    if let Some(values) = builder.values(mask) {
        let positions = (0..).zip(values).filter(|(_, value)| value.int() != 0).map(|(position, _)| position);
        let positions = builder.ints(DType::I32, Vec::from_iter(positions))?;
        return Ok((positions.clone(), Size::Known(positions.len() as i64)));
    }
    let outputs = [(DType::I32, &[mask.len()][..]), (DType::I32, &[])];
    let results = builder.call(kernel("true_positions"), std::slice::from_ref(mask), &outputs)?;
    at_most(builder, &results[0], mask.len() - 1);
    at_most(builder, &results[1], mask.len());
    Ok((results[0].clone(), Size::Data(results[1].clone())))
}

/// Positions in a mask, in row-major order, that are to be spelled out by axis.
#[derive(Debug)]
pub struct Coordinates {
    pub positions: View,
    dims: Vec<usize>,
    dtype: DType,
}

impl Coordinates {
    /// A row for each of `positions`.
    pub fn of(&self, builder: &mut Builder, positions: &View) -> Result<View> {
        let mut rest = builder.read(&positions.insert_axis(1, 1));
        let mut columns = Vec::new();
        for (axis, &len) in self.dims.iter().enumerate().rev() {
            let len = len.max(1) as i64;
            let coordinate = if axis == 0 { rest.clone() } else { &rest % len };
            columns.insert(0, builder.map(self.dtype, &coordinate.known_within((0, len - 1)))?);
            rest = rest / len;
        }
        builder.concatenate(&columns, 1)
    }
}

pub fn coordinates(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let cause = format!("what {} finds", lowering.current_operator()).into();
    let x = call.bounded(0).map_or_else(|| call.view(0), |bounded| lowering.filled(bounded, &Expr::int(0)))?;
    let builder = &mut lowering.builder;
    ensure!(x.rank() > 0 && !call.is_complex(0), "its input must be real, and have an axis");
    let mask = if x.dtype == DType::Bool { x } else { builder.map(DType::Bool, &builder.read(&x))? };
    let (positions, count) = true_positions(builder, &mask)?;
    let coordinates = Coordinates { positions, dims: mask.dims.to_vec(), dtype: call.output_dtype()? };
    let all = coordinates.of(builder, &coordinates.positions)?;
    let mut found = Bounded::item(builder, &all, 0, count, &cause)?;
    if let Item::Bounded(bounded) = &mut found {
        bounded.recipe = Some(Rc::new(Recipe::Coordinates(coordinates)));
    }
    Ok(vec![found])
}

pub fn unique(lowering: &mut Lowering, call: &Call) -> Result<Vec<Item>> {
    let cause = format!("what {} finds", lowering.current_operator()).into();
    let builder = &mut lowering.builder;
    let (mut x, given) = call.along(0, 0)?;
    let [len] = x.shape()?;
    ensure!(len > 0 && !call.is_complex(0), "its input must be real, and not empty");
    if let Some(bounded) = call.bounded(0) {
        x = bounded.masked(builder, &builder.read(&x.index(0, 0)))?;
    }
    let table = (DType::I32, &[(2 * len).next_power_of_two()][..]);
    let outputs = [(DType::I32, &[len][..]), (DType::I32, &[len]), (DType::I32, &[]), table];
    let results = builder.call(kernel("unique"), std::slice::from_ref(&x), &outputs)?;
    for (result, highest) in results.iter().zip([len - 1, len - 1, len]) {
        at_most(builder, result, highest);
    }
    let values = take(builder, &x, 0, &results[0], 0)?;
    let ids = builder.map(call.output(1)?.dtype()?, &builder.read(&results[1]))?;
    let count = Size::Data(results[2].clone()).with(Op::MinI64, &given);
    let given_cause = call.bounded(0).map_or(&cause, |bounded| &bounded.cause);
    Ok(vec![Bounded::item(builder, &values, 0, count, &cause)?, Bounded::item(builder, &ids, 0, given, given_cause)?])
}
