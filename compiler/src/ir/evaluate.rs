//! What a formula or a reduction means. The arithmetic is the runtime's own, through [`Op::evaluate`](super::Op::evaluate).

use super::{Access, Compute, DType, Formula, Number, Term, View, for_each_index};

/// Where the elements of buffers are. `at` counts elements of the view's type, and may be out of range.
pub trait Memory {
    fn read(&self, view: &View, at: isize) -> Option<Number>;
    fn write(&mut self, view: &View, at: isize, value: Number) -> Option<()>;
}

/// The place of an element in its buffer. It is a plain loop because builds often run it unoptimised.
pub fn position(view: &View, index: &[usize]) -> isize {
    let mut at = view.offset;
    let mut axis = 0;
    while axis < index.len() {
        at += view.strides[axis] * index[axis] as isize;
        axis += 1;
    }
    at
}

/// Runs a node that is no product, and whose views do not move. It gives `None` if an access is out of range.
pub fn run(compute: &Compute, memory: &mut impl Memory) -> Option<()> {
    let mut values = Vec::new();
    for_each_index(&compute.dims, |index| {
        let mut sum = None;
        if let Some(reduction) = compute.reduction() {
            sum = reduction.op.identity();
            for_each_index(&reduction.window, |inner| {
                evaluate(&reduction.formula, &[index, inner].concat(), None, memory, &mut values)?;
                sum = Some(reduction.op.evaluate(&[values[reduction.term], sum?])?);
                Some(())
            })?;
        }
        evaluate(&compute.formula, index, sum, memory, &mut values)?;
        compute.stores.iter().try_for_each(|store| {
            let at = address(&store.to, index, memory)?;
            let view = &store.to.view;
            let value = match store.total {
                Some(op) if index.last() == Some(&0) => op.evaluate(&[values[store.term], op.identity()?])?,
                Some(op) => op.evaluate(&[values[store.term], memory.read(view, at)?])?,
                None => values[store.term],
            };
            memory.write(view, at, saturated(value, view.dtype))
        })
    })
}

/// Stores of `i8` and `i16` saturate. Other values must fit.
fn saturated(value: Number, dtype: DType) -> Number {
    match (value, dtype) {
        (Number::I32(value), DType::I8) => Number::I32(value.clamp(i8::MIN.into(), i8::MAX.into())),
        (Number::I32(value), DType::I16) => Number::I32(value.clamp(i16::MIN.into(), i16::MAX.into())),
        _ => value,
    }
}

fn address(access: &Access, index: &[usize], memory: &impl Memory) -> Option<isize> {
    let mut at = position(&access.view, index);
    for offsets in &access.offsets {
        at += memory.read(offsets, position(offsets, index))?.int() as isize;
    }
    Some(at)
}

/// Leaves the value of each term in `values`.
fn evaluate(
    formula: &Formula,
    index: &[usize],
    sum: Option<Number>,
    memory: &impl Memory,
    values: &mut Vec<Number>,
) -> Option<()> {
    values.clear();
    for term in &formula.terms {
        let value = match term {
            Term::Literal(number) => *number,
            Term::Argument(..) => return None,
            Term::Accumulator(_) => sum?,
            Term::Load(access) => memory.read(&access.view, address(access, index, memory)?)?,
            Term::Lookup(table, entry) => {
                memory.read(table, table.offset + values[*entry].int().rem_euclid(table.len() as i64) as isize)?
            }
            Term::Apply(op, operands) => match operands[..] {
                [a] => op.evaluate(&[values[a]])?,
                [a, b] => op.evaluate(&[values[a], values[b]])?,
                [a, b, c] => op.evaluate(&[values[a], values[b], values[c]])?,
                _ => return None,
            },
        };
        values.push(value);
    }
    Some(())
}
