//! One use of an operator, as its lowering function sees it.

use super::bounded::Bounded;
use super::control::variable::VariableName;
use super::quantized::Affine;
use super::tensor::Tensor;
use crate::error::{Error, Result};
use crate::ir::{Builder, DType, Expr, View};
use crate::limits;
use crate::tflite::options::Options;
use crate::tflite::{self, Operator, Subgraph, TensorType, flexbuffer};
use std::cell::RefCell;
use std::rc::Rc;

/// What a tensor of the file stands for.
#[derive(Clone, Debug)]
pub enum Item {
    Tensor(View),
    /// Float weights, with the narrow constant that they come from. Products use the latter.
    Dequantized(View, Tensor),
    /// A tensor whose length along one axis depends on data.
    Bounded(Bounded),
    /// The name of a variable.
    Resource(Rc<VariableName>),
    /// A TensorList of this length before its first element is set. Afterwards it is a tensor.
    EmptyList(usize),
    /// In a loop: the rows of `list` from `bounds[step].0` up to `bounds[step].1`.
    Rows {
        list: View,
        bounds: Vec<(usize, usize)>,
    },
}

impl Item {
    pub fn view(&self) -> Option<&View> {
        if let Self::Tensor(view) | Self::Dequantized(view, _) = self { Some(view) } else { None }
    }

    pub fn require_view(&self) -> Result<&View> {
        if let Self::Bounded(bounded) = self {
            return Err(bounded.refusal("an operand or a result of a subgraph"));
        }
        self.view().ok_or_else(|| error!("an operand is not a tensor of fixed shape"))
    }
}

pub struct Call<'a> {
    pub operator: &'a Operator<'a>,
    pub subgraph: &'a Subgraph<'a>,
    pub items: Vec<Option<Item>>,
    /// Whether a dynamic-range layer may round its activations.
    pub rounds_activations: bool,
    /// New values for the inputs that are variable tensors.
    pub updates: RefCell<Vec<(usize, View)>>,
}

impl<'a> Call<'a> {
    /// The same operator on other operands.
    pub fn with_items(&self, items: Vec<Option<Item>>) -> Self {
        Self { items, updates: RefCell::default(), ..*self }
    }

    pub fn options<T: Options>(&self) -> Result<T> {
        T::read(self.operator)
    }

    /// An option of a custom operator.
    pub fn number(&self, key: &str) -> Result<f64> {
        flexbuffer::number(self.operator.custom_options, key).ok_or_else(|| error!("it lacks the option `{key}`"))
    }

    /// An option of a custom operator that counts something.
    pub fn size(&self, key: &str) -> Result<usize> {
        length(self.number(key)? as i64).map_err(|error| error.within(format!("option `{key}`")))
    }

    pub fn has(&self, input: usize) -> bool {
        self.items.get(input).is_some_and(Option::is_some)
    }

    pub fn item(&self, input: usize) -> Result<&Item> {
        self.items.get(input).and_then(Option::as_ref).ok_or_else(|| error!("input {input} is missing"))
    }

    fn tensor_index(&self, input: usize) -> Option<usize> {
        self.operator.inputs.get(input).copied().flatten()
    }

    pub fn declared(&self, input: usize) -> Result<&'a tflite::Tensor<'a>> {
        self.tensor_index(input)
            .map(|index| &self.subgraph.tensors[index])
            .ok_or_else(|| error!("input {input} is missing"))
    }

    /// An input whose elements are only moved, so that its type does not matter.
    pub fn view(&self, input: usize) -> Result<View> {
        self.item(input)?.require_view().cloned()
    }

    pub fn views(&self) -> Result<Vec<View>> {
        (0..self.items.len()).map(|input| self.view(input)).collect()
    }

    pub fn is_complex(&self, input: usize) -> bool {
        self.declared(input).is_ok_and(|tensor| tensor.kind == TensorType::Complex64)
    }

    pub fn input(&self, input: usize) -> Result<Tensor> {
        ensure!(!self.is_complex(input), "complex64 operands are not supported");
        ensure!(self.declared(input)?.kind != TensorType::UInt64, "uint64 operands are not supported");
        Ok(Tensor { view: self.view(input)?, quantization: self.declared(input)?.quantization()? })
    }

    pub fn inputs<const N: usize>(&self) -> Result<[Tensor; N]> {
        let inputs = (0..N).map(|input| self.input(input)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|input| inputs[input].clone()))
    }

    pub fn optional(&self, input: usize) -> Result<Option<Tensor>> {
        Ok(self.has(input).then(|| self.input(input)).transpose()?.filter(|tensor| tensor.len() > 0))
    }

    /// An input in its narrowest form that products can use, with its output channels moved first.
    pub fn weights(&self, input: usize, channel_axis: usize) -> Result<Tensor> {
        let wide = self.input(input)?;
        ensure!(channel_axis < wide.rank(), "the weights have shape {:?}, which has too few axes", wide.dims);
        if let Item::Dequantized(_, narrow) = self.item(input)? {
            let narrow = narrow.with_first_axis(channel_axis);
            if narrow.dtype == DType::F16 || narrow.is_symmetric() {
                return Ok(narrow);
            }
        }
        Ok(wide.with_first_axis(channel_axis))
    }

    /// The error for an input that decides a shape and is not known at build time.
    pub fn not_constant(&self, input: usize) -> Error {
        let mut error = error!("the shape of its result depends on the value of input {input}");
        error.needs_constant = self.tensor_index(input);
        error
    }

    /// An input that must be known at build time.
    pub fn ints(&self, builder: &Builder, input: usize) -> Result<Vec<i64>> {
        let view = self.view(input)?;
        ensure!(!view.dtype.is_float(), "input {input} must hold integers, not {}", view.dtype);
        let numbers = builder.values(&view).ok_or_else(|| self.not_constant(input))?;
        Ok(numbers.into_iter().map(|number| number.int()).collect())
    }

    pub fn int(&self, builder: &Builder, input: usize) -> Result<i64> {
        let &[value] = &self.ints(builder, input)?[..] else { bail!("input {input} must hold one number") };
        Ok(value)
    }

    pub fn count(&self, builder: &Builder, input: usize) -> Result<usize> {
        length(self.int(builder, input)?)
    }

    pub fn sizes(&self, builder: &Builder, input: usize) -> Result<Vec<usize>> {
        let sizes = lengths(&self.ints(builder, input)?)?;
        ensure!(sizes.len() <= 2 * limits::RANK, "input {input} describes more than {} axes", limits::RANK);
        Ok(sizes)
    }

    /// An input of one element, as a scalar.
    pub fn scalar(&self, input: usize) -> Result<View> {
        let view = self.view(input)?;
        ensure!(view.len() == 1, "input {input} must hold one value, and has shape {:?}", view.dims);
        Ok(view.with_axes([]))
    }

    pub fn output(&self, output: usize) -> Result<&'a tflite::Tensor<'a>> {
        let index = self.operator.outputs.get(output).ok_or_else(|| error!("output {output} is missing"))?;
        Ok(&self.subgraph.tensors[*index])
    }

    pub fn output_dtype(&self) -> Result<DType> {
        self.output(0)?.dtype()
    }

    pub fn output_affine(&self) -> Result<Affine> {
        let output = self.output(0)?;
        ensure!(output.kind.packed_bits().is_none(), "a result of fewer than 8 bits is not supported");
        Affine::of(output.dtype()?, output.quantization()?.as_ref())
    }

    /// What surrounds a padded copy of the first input. If that is quantised, it is the result's zero point.
    pub fn padding_value(&self) -> Result<Expr> {
        let is_quantized = !self.is_complex(0) && self.input(0)?.is_quantized();
        let quantization = self.output(0)?.quantization()?.filter(|_| is_quantized);
        let Some(quantization) = quantization else { return Ok(Expr::int(0)) };
        Ok(Expr::int(Affine::of(self.output_dtype()?, Some(&quantization))?.zero))
    }

    pub fn update(&self, input: usize, value: View) {
        self.updates.borrow_mut().extend(self.tensor_index(input).map(|index| (index, value)));
    }
}

/// An axis that may count from the end.
pub fn axis_of(axis: impl Into<i64>, rank: usize) -> Result<usize> {
    let axis = axis.into();
    let from_start = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    from_start.ok().filter(|&axis| axis < rank).ok_or_else(|| error!("axis {axis} does not exist at rank {rank}"))
}

pub fn length(value: i64) -> Result<usize> {
    let length = usize::try_from(value).ok().filter(|&len| len <= limits::ELEMENTS);
    length.ok_or_else(|| error!("{value} is not a valid size"))
}

pub fn lengths(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().copied().map(length).collect()
}
