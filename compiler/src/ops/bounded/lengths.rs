//! The operators that read or change a length that depends on data.

use super::Bounded;
use super::size::Size;
use crate::ops::lowering::Lowering;
use crate::ops::movement::gather::{access, at_offsets, checked};
use crate::ops::prelude::*;
use std::rc::Rc;

/// An axis that depends on data, because the first input is bounded on it or because `is_fixed` does not hold for it.
fn open_axis(call: &Call, rank: usize, is_fixed: impl Fn(usize) -> bool) -> Option<usize> {
    call.bounded(0).map(|bounded| bounded.axis).or((0..rank).find(|&axis| !is_fixed(axis)))
}

impl Lowering<'_> {
    /// Lowers `call` on `first` in place of its first input, with the given constants in some of the others.
    fn lower_with(&mut self, call: &Call, first: View, constants: &[(usize, &[Size])]) -> Result<Vec<Item>> {
        let mut items = call.items.clone();
        items[0] = Some(Item::Tensor(first));
        for &(input, sizes) in constants {
            let known = sizes.iter().map(Size::known).collect::<Option<_>>().ok_or_else(|| call.not_constant(input))?;
            items[input] = Some(Item::Tensor(self.constant_like(&call.view(input)?, known)?));
        }
        self.lower_fixed(&call.with_items(items))
    }

    fn capacity(&self, size: &Size) -> Result<usize> {
        length(size.range(&self.builder).1)
    }

    pub(super) fn shape(&mut self, call: &Call) -> Result<Item> {
        let x = call.at_capacity(0)?;
        let mut sizes = Vec::from_iter(x.dims.iter().map(|&len| Size::Known(len as i64)));
        if let Some(bounded) = call.bounded(0) {
            sizes[bounded.axis] = bounded.count.clone();
        }
        self.shapes.tensor(&mut self.builder, call.output_dtype()?, &[x.rank()], sizes).map(Item::Tensor)
    }

    pub(super) fn count_up(&mut self, call: &Call, cause: &Rc<str>) -> Result<Item> {
        let start = call.int(&self.builder, 0)?;
        let (limit, 1) = (&self.sizes(call, 1)?[..], call.int(&self.builder, 2)?) else { bail!("its step must be 1") };
        let count = limit.first().ok_or_else(|| error!("it has no limit"))?.minus(start);
        count.require_natural(&mut self.builder)?;
        let limit = Size::Known(start).plus(self.capacity(&count)? as i64);
        let all = self.lower_with(call, call.view(0)?, &[(1, &[limit])])?;
        Bounded::item(&mut self.builder, all[0].require_view()?, 0, count.with(Op::MaxI64, 0), cause)
    }

    pub(super) fn pad(&mut self, call: &Call, cause: &Rc<str>) -> Result<Option<Item>> {
        let mut margins = self.sizes(call, 1)?;
        let rank = call.at_capacity(0)?.rank();
        ensure!(margins.len() == 2 * rank, "it has {} margins for {rank} axes", margins.len());
        let Some(axis) = open_axis(call, rank, |axis| margins[2 * axis + 1].known().is_some()) else { return Ok(None) };
        let (mut x, count) = call.along(0, axis)?;
        let (before, after) = (margins[2 * axis].clone(), margins[2 * axis + 1].clone());
        if let Some(bounded) = call.bounded(0) {
            let fixed = call.with_items(vec![Some(Item::Tensor(x))]);
            let value = if call.has(2) { self.builder.read(&call.scalar(2)?) } else { fixed.padding_value()? };
            x = self.filled(bounded, &value)?;
        }
        after.require_natural(&mut self.builder)?;
        let rest = count.plus(after);
        margins[2 * axis + 1] = Size::Known(self.capacity(&rest)?.saturating_sub(x.dims[axis]) as i64);
        let padded = self.lower_with(call, x, &[(1, &margins)])?;
        Bounded::item(&mut self.builder, padded[0].require_view()?, axis, rest.plus(before), cause).map(Some)
    }

    /// `None` unless the bounded axis is the one that is joined.
    pub(super) fn concatenate(&mut self, call: &Call, cause: &Rc<str>) -> Result<Option<Item>> {
        let options::Concatenation { axis, activation } = call.options()?;
        let first = call.at_capacity(0)?;
        let axis = axis_of(axis, first.rank())?;
        if call.bounded_inputs().any(|bounded| bounded.axis != axis) {
            return Ok(None);
        }
        // The reference rescales uint8.
        ensure!(activation == Activation::None && first.dtype != DType::U8, "its activation or type is not supported");
        let parts = (0..call.items.len()).map(|input| call.along(input, axis)).collect::<Result<Vec<_>>>()?;
        let builder = &mut self.builder;
        let mut dims = first.dims.clone();
        dims[axis] = parts.iter().map(|(part, _)| part.dims[axis]).sum();
        let whole = builder.buffer(first.dtype, &dims)?;
        builder.buffers[whole.buffer.0].make_mutable();
        // Each part overwrites what lies past the count of the one before it.
        let mut pieces = vec![(whole.clone().into(), Expr::int(0))];
        let mut count = Size::Known(0);
        for (part, len) in parts {
            let place = whole.slice(axis, 0, part.dims[axis]);
            ensure!((place.dtype, &place.dims) == (part.dtype, &part.dims), "its inputs cannot be joined");
            let start = count.read(builder).clamp(0, (dims[axis] - part.dims[axis]) as i64).to(Lane::I32);
            pieces.push((access(builder, &place, &[start * whole.strides[axis] as i64])?, builder.read(&part)));
            count = len.plus(count).settled(builder)?;
        }
        builder.assemble(&whole, pieces)?;
        Bounded::item(builder, &whole, axis, count, cause).map(Some)
    }

    /// A slice along the axis that depends on data. `None` if it takes all of it, or names axes in another way.
    pub(super) fn cut(&mut self, call: &Call, name: &str, cause: &Rc<str>) -> Result<Option<Item>> {
        let masks = call.options::<options::StridedSlice>()?;
        let has = |mask: i32, axis: usize| mask >> axis & 1 != 0;
        let (mut begins, mut ends) = (self.sizes(call, 1)?, self.sizes(call, 2)?);
        let rank = begins.len().min(ends.len()).min(call.at_capacity(0)?.rank());
        let is_plain = masks.ellipsis_mask | masks.new_axis_mask == 0 && !masks.offset;
        let axis = open_axis(call, rank, |axis| begins[axis].known().and(ends[axis].known()).is_some());
        let Some(axis) = axis.filter(|&axis| is_plain && axis < rank) else { return Ok(None) };
        let (x, count) = call.along(0, axis)?;
        let len = x.dims[axis] as i64;
        let from_start = |at: &Size| at.minus(at.clamp(-1, 0).times(&count));
        let begin = if has(masks.begin_mask, axis) { Size::Known(0) } else { from_start(&begins[axis]) };
        let is_index = has(masks.shrink_axis_mask, axis);
        let (begin, end) = match name {
            _ if is_index => (begin.clone(), begin.plus(1)),
            "SLICE" if ends[axis] == Size::Known(-1) => (begins[axis].clone(), count.clone()),
            "SLICE" => (begins[axis].clone(), begins[axis].plus(&ends[axis])),
            _ if call.ints(&self.builder, 3)?.get(axis) != Some(&1) => bail!("its stride along that axis must be 1"),
            _ if has(masks.end_mask, axis) => (begin.clamp(0, &count), count.clone()),
            _ => (begin.clamp(0, &count), from_start(&ends[axis]).clamp(0, &count)),
        };
        let builder = &mut self.builder;
        if is_index || name == "SLICE" {
            for margin in [begin.clone(), end.minus(&begin), count.minus(&end)] {
                margin.require_natural(builder)?;
            }
        }
        // A fixed begin may lie past the count, where nothing is taken.
        let fixed_begin =
            if has(masks.begin_mask, axis) { Some(0) } else { begins[axis].known().filter(|&at| at >= 0) };
        let shifted = match fixed_begin {
            Some(begin) => x.slice(axis, begin.min(len) as usize, (len - begin).max(0) as usize),
            None => {
                let position = builder.iota(x.dims[axis], axis, x.rank())? + begin.read(builder).to(Lane::I32);
                let position = checked(builder, &position.clamp(0, len - 1), x.dims[axis])?;
                at_offsets(builder, &x.slice(axis, 0, 1), &[position * x.strides[axis] as i64])?
            }
        };
        (begins[axis], ends[axis]) = (Size::Known(0), Size::Known(shifted.dims[axis] as i64));
        let result = self.lower_with(call, shifted, &[(1, &begins), (2, &ends)])?.remove(0);
        if is_index {
            return Ok(Some(result));
        }
        let axis = (0..axis).filter(|&earlier| !has(masks.shrink_axis_mask, earlier)).count();
        Bounded::item(&mut self.builder, result.require_view()?, axis, end.minus(begin).clamp(0, len), cause).map(Some)
    }

    /// Along the last axis, whose length or `k` depends on data. For another axis, it goes row by row.
    pub(super) fn top_k(&mut self, call: &Call, cause: &Rc<str>) -> Result<Vec<Item>> {
        let last = axis_of(-1, call.at_capacity(0)?.rank())?;
        if let Some(bounded) = call.bounded(0).filter(|bounded| bounded.axis != last) {
            return self.row_by_row(call, "TOPK_V2", cause)?.ok_or_else(|| bounded.refusal("its operand"));
        }
        let (mut x, count) = call.along(0, last)?;
        let [k] = &self.sizes(call, 1)?[..] else { bail!("input 1 must hold one number") };
        if let Some(bounded) = call.bounded(0) {
            // NaN comes last, and of equal values the earlier ones come first.
            let lowest = if x.dtype.is_float() {
                Expr::float(f32::NAN)
            } else {
                Size::Known(x.dtype.range().0).read(&self.builder)
            };
            x = self.filled(bounded, &lowest)?;
        }
        k.require_natural(&mut self.builder)?;
        count.minus(k).require_natural(&mut self.builder)?;
        let k = k.clamp(0, x.dims[last] as i64);
        let results = self.lower_with(call, x, &[(1, &[Size::Known(self.capacity(&k)? as i64)])])?;
        results
            .iter()
            .map(|all| Bounded::item(&mut self.builder, all.require_view()?, last, k.clone(), cause))
            .collect()
    }

    /// Boxes past the count get a score that is never chosen.
    pub(super) fn suppress(&mut self, call: &Call) -> Result<Vec<Item>> {
        let (Some(boxes), Some(scores)) = (call.bounded(0), call.bounded(1)) else { return Err(call.not_constant(2)) };
        ensure!(boxes.axis == 0, "its boxes must have four corners");
        self.require_equal(&boxes.count, &scores.count)?;
        let mut items = call.items.clone();
        items[0] = Some(Item::Tensor(boxes.view.clone()));
        items[1] = Some(Item::Tensor(self.filled(scores, &Expr::float(f32::NEG_INFINITY))?));
        self.lower_fixed(&call.with_items(items))
    }

    pub(super) fn require_equal(&mut self, first: &Size, second: &Size) -> Result<()> {
        if first == second {
            return Ok(());
        }
        first.minus(second).require_natural(&mut self.builder)?;
        second.minus(first).require_natural(&mut self.builder)
    }
}
