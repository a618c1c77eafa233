//! Operators that treat each position of a bounded axis alike, or reduce it. Their ordinary lowering runs at capacity,
//! or on blocks of rows.
//!
//! A trial with one more position shows which axis of each result follows the count.

use super::Bounded;
use super::blocks::block_len;
use super::size::Size;
use crate::ir::{Compute, Node, Number};
use crate::ops::lowering::Lowering;
use crate::ops::movement::gather::picked_axis;
use crate::ops::prelude::*;
use std::rc::Rc;

/// No result depends on a position past the count, and none of those can make the call fail.
const KEEP_ROWS_APART: &str = "ABS ADD ADD_N ATAN2 AVERAGE_POOL_2D BITWISE_XOR BROADCAST_TO CAST CEIL CONCATENATION \
    CONV_2D COS DEPTHWISE_CONV_2D DEQUANTIZE ELU EQUAL EXP EXPAND_DIMS FILL FLOOR FULLY_CONNECTED FlexErf FlexIdentity GELU GREATER \
    GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM \
    MAX_POOL_2D MINIMUM MUL NEG NOT_EQUAL ONE_HOT PACK PRELU QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE ROUND \
    RSQRT SELECT SELECT_V2 SIGN SIN SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB TANH TOPK_V2 \
    TRANSPOSE UNPACK ZEROS_LIKE";

/// What to put past the count, so that it changes no result and makes no call fail.
fn neutral(name: &str, dtype: DType) -> Option<Number> {
    let extreme = |float: f32, integer: i64| if dtype.is_float() { Number::F32(float) } else { Number::I64(integer) };
    Some(match name {
        "SUM" | "MEAN" | "CUMSUM" | "L2_NORMALIZATION" | "BATCH_MATMUL" | "SCATTER_ND" | "UNSORTED_SEGMENT_SUM" => {
            Number::I32(0)
        }
        "GATHER" | "GATHER_ND" | "EMBEDDING_LOOKUP" => Number::I32(0),
        "REDUCE_PROD" | "DIV" | "FLOOR_DIV" | "FLOOR_MOD" | "POW" => Number::I32(1),
        "REDUCE_MAX" | "REDUCE_ANY" | "ARG_MAX" | "SOFTMAX" | "LOG_SOFTMAX" => {
            extreme(f32::NEG_INFINITY, dtype.range().0)
        }
        "REDUCE_MIN" | "REDUCE_ALL" | "ARG_MIN" => extreme(f32::INFINITY, dtype.range().1),
        _ => return None,
    })
}

/// What combines the results of a reduction's parts.
fn family(name: &str) -> Option<[Op; 4]> {
    match name {
        "SUM" | "MEAN" => Some(Op::ADD),
        "REDUCE_PROD" => Some(Op::MUL),
        "REDUCE_MAX" | "REDUCE_ANY" => Some(Op::MAX),
        "REDUCE_MIN" | "REDUCE_ALL" => Some(Op::MIN),
        _ => None,
    }
}

/// The input that gives the shape of the result.
fn shape_input(name: &str) -> Option<usize> {
    match name {
        "FILL" => Some(0),
        "RESHAPE" | "BROADCAST_TO" => Some(1),
        _ => None,
    }
}

/// What the operands of one operator depend on.
struct Count {
    size: Size,
    capacity: usize,
}

impl Lowering<'_> {
    /// `None` if the operator could mix in what lies past the count.
    pub(super) fn row_by_row(&mut self, call: &Call, name: &str, cause: &Rc<str>) -> Result<Option<Vec<Item>>> {
        let is_known =
            neutral(name, DType::F32).is_some() || KEEP_ROWS_APART.split_whitespace().any(|known| known == name);
        if !is_known || !self.keeps_order(call, name)? {
            return Ok(None);
        }
        let call = &self.with_checked_indices(call, name)?;
        let Some(count) = self.common_count(call, name)? else { return self.lower_fixed(call).map(Some) };
        let (nodes, results) = self.nested(|lowering| lowering.lower_at_length(call, name, count.capacity))?;
        let trial = self.nested(|lowering| lowering.lower_at_length(call, name, count.capacity + 1));
        let Ok((_, longer)) = trial else { return Ok(None) };
        let mut fates = Vec::new();
        for (result, longer) in results.iter().zip(&longer) {
            let result = result.require_view()?;
            let Some(fate) = Fate::of(call, name, result, longer.require_view()?, count.capacity) else {
                return Ok(None);
            };
            fates.push((result, fate));
        }
        let len = block_len_for(call, name, &fates, count.capacity);
        match self.builder.origin.as_ref().filter(|_| len.is_some()) {
            Some(origin) => {
                let macs = nodes.iter().filter_map(Node::compute).map(Compute::macs).sum();
                self.macs_at_capacity.insert(origin.place, macs);
            }
            None => self.builder.extend(nodes),
        }
        let mut items = Vec::new();
        for (output, (result, fate)) in fates.into_iter().enumerate() {
            items.push(match (fate, len) {
                (Fate::Reduced, _) => Item::Tensor(self.without_axis(call, name, result, &count, len)?),
                (Fate::Kept { axis, .. }, Some(len)) => {
                    let count = count.size.clone().settled(&mut self.builder)?;
                    let whole = Bounded { view: result.clone(), axis, count, cause: cause.clone(), recipe: None };
                    Item::Bounded(self.in_blocks(call, output, whole, len)?)
                }
                (Fate::Kept { axis, each }, None) => {
                    Bounded::item(&mut self.builder, result, axis, count.size.times(each as i64), cause)?
                }
            });
        }
        Ok(Some(items))
    }

    /// The result of an operator that reduces the bounded axis: `at_capacity`, or that of blocks of `len` rows.
    fn without_axis(
        &mut self,
        call: &Call,
        name: &str,
        at_capacity: &View,
        count: &Count,
        len: Option<usize>,
    ) -> Result<View> {
        let result = match len.zip(family(name)) {
            Some((len, family)) => self.reduced(call, &count.size, len, family, at_capacity)?,
            None => at_capacity.clone(),
        };
        if name != "MEAN" {
            return Ok(result);
        }
        // It has been divided by all the rows that it saw at once, with zeros past the count.
        ensure!(result.dtype.is_float(), "a mean of integers needs a fixed size");
        let mean_of_all = self.builder.read(&result);
        let counted = self.builder.keep(&count.size.read(&self.builder).to(Lane::I32))?.to(mean_of_all.lane());
        self.builder.map(result.dtype, &(mean_of_all * len.unwrap_or(count.capacity) as i64 / counted))
    }

    /// Whether the operator's types and options leave the bounded axis as the lists above suppose.
    fn keeps_order(&self, call: &Call, name: &str) -> Result<bool> {
        let is_quantized = |input: usize| {
            call.bounded(input).is_some() && call.declared(input).is_ok_and(|tensor| tensor.scale_count > 0)
        };
        Ok(match name {
            "CONV_2D" | "DEPTHWISE_CONV_2D" | "AVERAGE_POOL_2D" | "MAX_POOL_2D" => {
                call.bounded(0).is_some_and(|bounded| bounded.axis == 0)
            }
            "STRIDED_SLICE" => call.ints(&self.builder, 3)?.iter().all(|&stride| stride > 0),
            "SQUEEZE" => !call.options::<options::Squeeze>()?.axes.is_empty(),
            "SOFTMAX" if call.options::<options::Softmax>()?.beta <= 0.0 => false,
            "GATHER" | "GATHER_ND" | "EMBEDDING_LOOKUP" | "REDUCE_MAX" | "REDUCE_MIN" | "ARG_MAX" | "ARG_MIN" => true,
            _ => neutral(name, DType::F32).is_none() || !(0..call.items.len()).any(is_quantized),
        })
    }

    /// If a gather picks along its bounded axis: the same call on the whole capacity, once its indices are checked.
    fn with_checked_indices<'a>(&mut self, call: &Call<'a>, name: &str) -> Result<Call<'a>> {
        let mut items = call.items.clone();
        let (source, picks) = if name == "EMBEDDING_LOOKUP" { (1, 0) } else { (0, 1) };
        let (Some(x), "GATHER" | "GATHER_ND" | "EMBEDDING_LOOKUP") = (call.bounded(source), name) else {
            return Ok(call.with_items(items));
        };
        let indices = call.bounded(picks).map_or_else(|| call.view(picks), |own| self.filled(own, &Expr::int(-1)))?;
        let along_axis = match name {
            "GATHER_ND" => (x.axis < indices.last_dim()?).then(|| indices.index(indices.rank() - 1, x.axis)),
            _ => (picked_axis(&self.builder, call, x.view.rank())? == x.axis).then_some(indices),
        };
        if let Some(indices) = along_axis {
            let is_counted = self.builder.read(&indices).to(Lane::I64).less(x.count.read(&self.builder));
            self.builder.require(&is_counted, Failure::IndexOutOfRange)?;
            items[source] = Some(Item::Tensor(x.view.clone()));
        }
        Ok(call.with_items(items))
    }

    /// The shape that the result is to have. It is empty for an operator that takes none.
    fn asked_shape(&self, call: &Call, name: &str) -> Result<Vec<Size>> {
        let Some(input) = shape_input(name).filter(|&input| call.has(input)) else { return Ok(Vec::new()) };
        let mut sizes = self.sizes(call, input)?;
        let mut open = sizes.iter_mut().filter(|size| size.known().is_none_or(|len| len < 0));
        // A single open size follows from the number of elements.
        if let ("RESHAPE", Some(_), Some(size), None) = (name, call.bounded(0), open.next(), open.next()) {
            *size = Size::Known(-1);
        }
        Ok(sizes)
    }

    /// The count of the bounded operands, or of the shape that is asked for. The call fails if they differ.
    fn common_count(&mut self, call: &Call, name: &str) -> Result<Option<Count>> {
        let mut counts = Vec::from_iter(call.bounded_inputs().map(|bounded| bounded.count.clone()));
        for size in self.asked_shape(call, name)?.into_iter().filter(|size| size.known().is_none()) {
            let is_same =
                counts.first().is_none_or(|count| *count == size || count.minus(&size).range(&self.builder) == (0, 0));
            ensure!(is_same, "its shape has sizes that depend on data in different ways");
            counts.push(size);
        }
        let Some(size) = counts.first().cloned() else { return Ok(None) };
        size.require_natural(&mut self.builder)?;
        counts.iter().try_for_each(|count| self.require_equal(&size, count))?;
        let capacity = counts.iter().map(|count| count.range(&self.builder).1).min().unwrap_or(0);
        Ok(Some(Count { capacity: length(capacity)?, size: size.clamp(0, capacity) }))
    }

    /// Lowers the call as it would be if the count were `len`.
    pub(super) fn lower_at_length(&mut self, call: &Call, name: &str, len: usize) -> Result<Vec<Item>> {
        let mut items = call.items.clone();
        for (input, item) in items.iter_mut().enumerate() {
            if let Some(bounded @ Bounded { view, axis, .. }) = call.bounded(input) {
                let is_trial = len > bounded.capacity();
                *item = Some(Item::Tensor(match neutral(name, view.dtype) {
                    _ if is_trial => self.builder.buffer(view.dtype, &view.splice(*axis, 1, &[(len, 0)]).dims)?,
                    Some(value) => self.filled(bounded, &Expr::literal(value))?.slice(*axis, 0, len),
                    None => view.slice(*axis, 0, len),
                }));
            } else if shape_input(name) == Some(input) && call.has(input) {
                let dims =
                    self.asked_shape(call, name)?.iter().map(|size| size.known().unwrap_or(len as i64)).collect();
                *item = Some(Item::Tensor(self.constant_like(&call.view(input)?, dims)?));
            }
        }
        self.lower_fixed(&call.with_items(items))
    }
}

/// What becomes of the bounded axis in a result.
#[derive(Clone, Copy)]
enum Fate {
    Reduced,
    /// Each of its positions has become `each` along `axis`.
    Kept {
        axis: usize,
        each: usize,
    },
}

impl Fate {
    /// From a result at `capacity`, and the one with a position more. `None` if it is mixed with another axis.
    fn of(call: &Call, name: &str, result: &View, longer: &View, capacity: usize) -> Option<Self> {
        (result.rank() == longer.rank()).then_some(())?;
        match Vec::from_iter((0..result.rank()).filter(|&axis| result.dims[axis] != longer.dims[axis]))[..] {
            [] => neutral(name, DType::F32).map(|_| Self::Reduced),
            [axis] => {
                let each = longer.dims[axis].saturating_sub(result.dims[axis]);
                let is_whole = result.dims[axis] == each * capacity && keeps_rows_whole(call, name, result, axis, each);
                is_whole.then_some(Self::Kept { axis, each })
            }
            _ => None,
        }
    }
}

/// The rows of a block, if the operator can go block by block and gains by it.
fn block_len_for(call: &Call, name: &str, results: &[(&View, Fate)], capacity: usize) -> Option<usize> {
    let is_along_last_axis = call.bounded(0).is_some_and(|x| x.axis + 1 == x.view.rank());
    let suits = |&(result, fate): &(&View, Fate)| match (fate, name) {
        (Fate::Reduced, _) => family(name).is_some() && result.dtype != DType::F16,
        (_, "CUMSUM") => false,
        (_, "SOFTMAX" | "LOG_SOFTMAX" | "L2_NORMALIZATION") => !is_along_last_axis,
        (Fate::Kept { each, .. }, _) => each == 1,
    };
    let views = results.iter().map(|(result, _)| *result).chain(call.bounded_inputs().map(|bounded| &bounded.view));
    block_len(capacity, views.map(View::len).max()?).filter(|_| results.iter().all(suits))
}

/// Whether each position of the bounded axis has become `each` neighbours along `axis` of the result.
fn keeps_rows_whole(call: &Call, name: &str, result: &View, axis: usize, each: usize) -> bool {
    let before = |view: &View, axis: usize| view.dims[..axis].iter().product::<usize>();
    match (name, call.bounded(0)) {
        ("RESHAPE" | "FULLY_CONNECTED", Some(x)) => before(&x.view, x.axis) == before(result, axis),
        _ => each == 1,
    }
}
