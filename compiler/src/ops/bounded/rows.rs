//! Operators that treat each position of a bounded axis alike, or reduce it. Their ordinary lowering runs at capacity.
//!
//! A trial with one more position shows which axis of each result follows the count.

use super::Bounded;
use super::size::Size;
use crate::ir::Number;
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
        let has_neutral = neutral(name, DType::F32).is_some();
        let is_known = has_neutral || KEEP_ROWS_APART.split_whitespace().any(|known| known == name);
        if !is_known || !self.keeps_order(call, name)? {
            return Ok(None);
        }
        let call = &self.with_checked_indices(call, name)?;
        let Some(count) = self.common_count(call, name)? else { return self.lower_fixed(call).map(Some) };
        let operands = self.at_length(call, name, count.capacity)?;
        let results = self.lower_fixed(&operands)?;
        let trial = self.nested(|lowering| {
            let operands = lowering.at_length(call, name, count.capacity + 1)?;
            lowering.lower_fixed(&operands)
        });
        let Ok((_, longer)) = trial else { return Ok(None) };
        let mut items = Vec::new();
        for (result, longer) in results.iter().zip(&longer) {
            let (result, longer) = (result.require_view()?, longer.require_view()?);
            let follows = |&axis: &usize| result.dims[axis] != longer.dims[axis];
            items.push(match Vec::from_iter((0..result.rank().min(longer.rank())).filter(follows))[..] {
                _ if result.rank() != longer.rank() => return Ok(None),
                [] if name == "MEAN" => Item::Tensor(self.mean_of_fewer(result, &count)?),
                [] if has_neutral => Item::Tensor(result.clone()),
                [axis] => {
                    let each = longer.dims[axis].saturating_sub(result.dims[axis]);
                    if result.dims[axis] != each * count.capacity || !keeps_rows_whole(call, name, result, axis, each) {
                        return Ok(None);
                    }
                    Bounded::item(&mut self.builder, result, axis, count.size.times(each as i64), cause)?
                }
                _ => return Ok(None),
            });
        }
        Ok(Some(items))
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
        let indices = call
            .bounded(picks)
            .map_or_else(|| call.view(picks), |own| own.filled(&mut self.builder, &Expr::int(-1)))?;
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
        let bounded = (0..call.items.len()).filter_map(|input| call.bounded(input));
        let mut counts = Vec::from_iter(bounded.map(|bounded| bounded.count.clone()));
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

    /// The same call, as it would be if the count were `len`.
    fn at_length<'a>(&mut self, call: &Call<'a>, name: &str, len: usize) -> Result<Call<'a>> {
        let mut items = call.items.clone();
        for (input, item) in items.iter_mut().enumerate() {
            if let Some(bounded @ Bounded { view, axis, .. }) = call.bounded(input) {
                let filled = match neutral(name, view.dtype) {
                    Some(value) => bounded.filled(&mut self.builder, &Expr::literal(value))?,
                    None => view.clone(),
                };
                let is_trial = len > view.dims[*axis];
                *item = Some(Item::Tensor(match is_trial {
                    true => self.builder.buffer(view.dtype, &view.splice(*axis, 1, &[(len, 0)]).dims)?,
                    false => filled.slice(*axis, 0, len),
                }));
            } else if shape_input(name) == Some(input) && call.has(input) {
                let dims =
                    self.asked_shape(call, name)?.iter().map(|size| size.known().unwrap_or(len as i64)).collect();
                *item = Some(Item::Tensor(self.constant_like(&call.view(input)?, dims)?));
            }
        }
        Ok(call.with_items(items))
    }

    /// From a mean over the whole capacity, with zeros past the count.
    fn mean_of_fewer(&mut self, mean: &View, count: &Count) -> Result<View> {
        ensure!(mean.dtype.is_float(), "a mean of integers needs a fixed size");
        let mean_of_all = self.builder.read(mean);
        let counted = count.size.read(&self.builder).to(Lane::I32).to(mean_of_all.lane());
        self.builder.map(mean.dtype, &(mean_of_all * count.capacity as i64 / counted))
    }
}

/// Whether each position of the bounded axis has become `each` neighbours along `axis` of the result.
fn keeps_rows_whole(call: &Call, name: &str, result: &View, axis: usize, each: usize) -> bool {
    let before = |view: &View, axis: usize| view.dims[..axis].iter().product::<usize>();
    match (name, call.bounded(0)) {
        ("RESHAPE" | "FULLY_CONNECTED", Some(x)) => before(&x.view, x.axis) == before(result, axis),
        _ => each == 1,
    }
}
