//! Tensors with one axis whose length depends on data, but has a bound.
//!
//! Such a tensor is stored at its capacity. What lies past its count means nothing, and gets a neutral value before
//! any operator that would mix it in.

mod blocks;
mod lengths;
mod rows;
pub mod sets;
mod shapes;
mod size;

pub use shapes::Shapes;

use super::lowering::{FIX_THE_SIZE, Lowering};
use super::prelude::*;
use super::table;
use crate::error::Error;
use blocks::Recipe;
use size::Size;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Bounded {
    /// At its capacity.
    pub view: View,
    pub axis: usize,
    count: Size,
    /// Where the count comes from, in words.
    pub cause: Rc<str>,
    recipe: Option<Rc<Recipe>>,
}

impl Bounded {
    /// The first `count` positions of `view` along `axis`. It is a plain tensor if that count is fixed.
    fn item(builder: &mut Builder, view: &View, axis: usize, count: Size, cause: &Rc<str>) -> Result<Item> {
        let count = count.settled(builder)?;
        let view = view.slice(axis, 0, length(count.range(builder).1.min(view.dims[axis] as i64))?);
        Ok(match count {
            Size::Known(_) => Item::Tensor(view),
            _ => Item::Bounded(Self { view, axis, count, cause: cause.clone(), recipe: None }),
        })
    }

    fn capacity(&self) -> usize {
        self.view.dims[self.axis]
    }

    /// Its view, with `value` past its count.
    fn masked(&self, builder: &mut Builder, value: &Expr) -> Result<View> {
        let count = builder.keep(&self.count.read(builder).to(Lane::I32))?;
        let is_counted = builder.iota(self.capacity(), self.axis, self.view.rank())?.less(count);
        let own = builder.read(&self.view);
        builder.map(self.view.dtype, &is_counted.select(&own, value.to(own.lane())))
    }

    /// The error for a `place` that needs a fixed size.
    pub fn refusal(&self, place: &str) -> Error {
        let mut error =
            error!("{place} must have a fixed size, and this one's depends on {}: {FIX_THE_SIZE}", self.cause);
        error.sized_by = Some(self.cause.to_string());
        error
    }
}

impl Call<'_> {
    fn bounded(&self, input: usize) -> Option<&Bounded> {
        if let Ok(Item::Bounded(bounded)) = self.item(input) { Some(bounded) } else { None }
    }

    fn bounded_inputs(&self) -> impl Iterator<Item = &Bounded> {
        (0..self.items.len()).filter_map(|input| self.bounded(input))
    }

    /// An input at its capacity, and its length along `axis`, which no other axis of it may be bounded on.
    fn along(&self, input: usize, axis: usize) -> Result<(View, Size)> {
        let Some(bounded) = self.bounded(input) else {
            let view = self.view(input)?;
            let len = view.dims[axis_of(axis as i64, view.rank())?];
            return Ok((view, Size::Known(len as i64)));
        };
        ensure!(bounded.axis == axis, "two axes of its result would depend on data");
        Ok((bounded.view.clone(), bounded.count.clone()))
    }

    fn at_capacity(&self, input: usize) -> Result<View> {
        self.bounded(input).map_or_else(|| self.view(input), |bounded| Ok(bounded.view.clone()))
    }
}

impl Lowering<'_> {
    /// Lowers an operator, whether or not the sizes of its operands and results are fixed.
    pub fn lower_any(&mut self, call: &Call, inputs_behind: impl Fn(&Self, usize) -> String) -> Result<Vec<Item>> {
        if let Some(bounded) = call.bounded_inputs().next() {
            return self.lower_bounded(call, &bounded.cause)?.ok_or_else(|| bounded.refusal("its operand"));
        }
        let error = match self.lower_fixed(call) {
            Ok(mut results) => return self.follow_sizes(call, &mut results).map(|()| results),
            Err(error) => error,
        };
        // A counted loop whose sizes change is unrolled instead.
        let Some(tensor) = error.needs_constant.filter(|_| self.builder.innermost.is_none()) else { return Err(error) };
        let cause = format!("{}, which {} reads", inputs_behind(self, tensor), self.current_operator());
        self.lower_bounded(call, &cause.into()).ok().flatten().ok_or(error)
    }

    /// `None` if the operator needs fixed sizes.
    fn lower_bounded(&mut self, call: &Call, cause: &Rc<str>) -> Result<Option<Vec<Item>>> {
        let name = table::kind(call.operator.opcode);
        let result = match name {
            "WHERE" | "UNIQUE" => return self.lower_fixed(call).map(Some),
            "NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5" => return self.suppress(call).map(Some),
            "TOPK_V2" => return self.top_k(call, cause).map(Some),
            "SHAPE" => Some(self.shape(call)?),
            "RANGE" => Some(self.count_up(call, cause)?),
            "PAD" | "PADV2" => self.pad(call, cause)?,
            "CONCATENATION" => self.concatenate(call, cause)?,
            "STRIDED_SLICE" | "SLICE" => self.cut(call, name, cause)?,
            _ => None,
        };
        match result {
            Some(result) => Ok(Some(vec![result])),
            None => self.row_by_row(call, name, cause),
        }
    }

    fn current_operator(&self) -> String {
        self.builder
            .origin
            .as_ref()
            .map_or(String::new(), |origin| format!("{} (operator {})", origin.name, origin.place.1))
    }
}
