//! Follows sizes through the small integer tensors that a model does its arithmetic on shapes in.

use super::size::Size;
use crate::limits::RANK;
use crate::ops::lowering::Lowering;
use crate::ops::prelude::*;
use crate::ops::table;
use std::collections::HashMap;

/// The elements, in row-major order, of the tensors that are more than opaque data.
#[derive(Default)]
pub struct Shapes(HashMap<View, Vec<Size>>);

fn could_be_shape(view: &View) -> bool {
    matches!(view.dtype, DType::I32 | DType::I64) && view.len() <= 2 * RANK && view.moves.is_empty()
}

impl Shapes {
    /// `None` unless it is a small tensor of integers.
    pub fn sizes(&self, builder: &Builder, view: &View) -> Option<Vec<Size>> {
        could_be_shape(view).then_some(())?;
        if let Some(sizes) = self.0.get(view) {
            return Some(sizes.clone());
        }
        let mut sizes = Vec::new();
        crate::ir::for_each_index(&view.dims, |index| {
            sizes.push(Size::of(builder, &index.iter().fold(view.clone(), |rest, &at| rest.index(0, at))));
            Some(())
        });
        Some(sizes)
    }

    /// A tensor that holds `sizes`.
    pub fn tensor(&mut self, builder: &mut Builder, dtype: DType, dims: &[usize], sizes: Vec<Size>) -> Result<View> {
        let whole = builder.buffer(dtype, &[sizes.len()])?;
        let piece = |(at, size): (usize, &Size)| (whole.index(0, at).into(), size.read(builder));
        let pieces = sizes.iter().enumerate().map(piece).collect();
        builder.assemble(&whole, pieces)?;
        let view = builder.reshape(&whole, dims)?;
        self.0.insert(view.clone(), sizes);
        Ok(view)
    }
}

impl Lowering<'_> {
    /// The sizes in an input of `call`.
    pub(super) fn sizes(&self, call: &Call, input: usize) -> Result<Vec<Size>> {
        self.shapes.sizes(&self.builder, &call.view(input)?).ok_or_else(|| call.not_constant(input))
    }

    /// Notes the sizes in the result of `call`, and makes it a constant if they are all known.
    pub fn follow_sizes(&mut self, call: &Call, results: &mut [Item]) -> Result<()> {
        let [Item::Tensor(result)] = results else { return Ok(()) };
        if !could_be_shape(result) || self.builder.is_constant(result) || self.builder.innermost.is_some() {
            return Ok(());
        }
        let (low, high) = result.dtype.range();
        let is_usable =
            |size: &Size| size.is_simple() && size.known().is_none_or(|value| (low..=high).contains(&value));
        let Some(sizes) = self.sizes_of_result(call, result).filter(|sizes| sizes.iter().all(is_usable)) else {
            return Ok(());
        };
        match sizes.iter().map(Size::known).collect::<Option<Vec<_>>>() {
            Some(known) => *result = self.constant_like(result, known)?,
            None => _ = self.shapes.0.insert(result.clone(), sizes),
        }
        Ok(())
    }

    pub(super) fn constant_like(&mut self, like: &View, values: Vec<i64>) -> Result<View> {
        let flat = self.builder.ints(like.dtype, values)?;
        self.builder.reshape(&flat, &like.dims)
    }

    fn sizes_of_result(&mut self, call: &Call, result: &View) -> Option<Vec<Size>> {
        let op = match table::kind(call.operator.opcode) {
            "ADD" | "SUB" if call.options::<options::AddOrSub>().ok()?.activation != Activation::None => return None,
            "MUL" if call.options::<options::Fused>().ok()?.activation != Activation::None => return None,
            "ADD" => Op::AddI64,
            "SUB" => Op::SubI64,
            "MUL" => Op::MulI64,
            "MINIMUM" => Op::MinI64,
            "MAXIMUM" => Op::MaxI64,
            "CAST" | "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" => return self.sizes(call, 0).ok(),
            "REDUCE_PROD" if result.len() == 1 => {
                return self
                    .sizes(call, 0)
                    .ok()?
                    .into_iter()
                    .reduce(|product, size| product.times(size))
                    .map(|product| vec![product]);
            }
            "PACK" | "CONCATENATION" => return self.moved(call, call.items.len()),
            "STRIDED_SLICE" | "SLICE" | "GATHER" => return self.moved(call, 1),
            _ => return None,
        };
        let repeated = |input: usize| {
            let sizes = self.sizes(call, input).ok().filter(|sizes| [1, result.len()].contains(&sizes.len()))?;
            Some(sizes.into_iter().cycle().take(result.len()))
        };
        Some(repeated(0)?.zip(repeated(1)?).map(|(left, right)| left.with(op, right)).collect())
    }

    /// For an operator that moves the elements of its first `count` inputs. It is run on their numbers.
    fn moved(&mut self, call: &Call, count: usize) -> Option<Vec<Size>> {
        let mut sizes = Vec::new();
        let mut items = call.items.clone();
        for (input, item) in items.iter_mut().enumerate().take(count) {
            let first = sizes.len() as i64;
            sizes.extend(self.sizes(call, input).ok()?);
            *item = Some(Item::Tensor(
                self.constant_like(&call.view(input).ok()?, (first..sizes.len() as i64).collect()).ok()?,
            ));
        }
        let (_, results) = self.nested(|lowering| lowering.lower_fixed(&call.with_items(items))).ok()?;
        let numbers = self.builder.values(results.first()?.view()?)?;
        numbers.into_iter().map(|number| sizes.get(number.int() as usize).cloned()).collect()
    }
}
