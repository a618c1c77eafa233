//! Lowers as much of a model as can be lowered, and notes what each operator does.

use super::{Items, Lowering, Signature, signature};
use crate::error::{Error, Result};
use crate::ir::{Block, DType};
use crate::ops::bounded::Bounded;
use crate::ops::call::Item;
use crate::ops::table;
use crate::options::Options;
use crate::tflite::{Model, Tensor, TensorType};
use std::collections::{HashMap, HashSet};

/// Its keys are a subgraph, and the position of a tensor or an operator there.
#[derive(Default)]
pub struct Survey<'a> {
    pub signatures: Vec<Signature<'a>>,
    /// The shapes of the inputs and of the results that were reached.
    pub shapes: HashMap<(usize, usize), Vec<usize>>,
    /// The results whose size depends on data, but has a bound.
    pub bounded: HashMap<(usize, usize), Bounded>,
    /// The results that are known at build time.
    pub constants: HashSet<(usize, usize)>,
    /// The operators that leave work for run time, with their multiply-accumulates.
    pub work: HashMap<(usize, usize), u64>,
    pub failures: HashMap<(usize, usize), Error>,
    /// The operators that have results whose size depends on data.
    pub sized_by_data: HashSet<(usize, usize)>,
    pub has_state: bool,
}

/// It fails only if the options do not fit the model.
pub fn survey<'a>(model: &'a Model, options: &Options) -> Result<Survey<'a>> {
    let mut lowering = Lowering::new(model, options);
    let mut survey = Survey::default();
    lowering.results = Some(HashMap::new());
    let signatures = signature::selected(model, options)?;
    signatures.iter().for_each(|signature| survey.walk(&mut lowering, signature));
    survey.work.extend(&lowering.macs_at_capacity);
    for (place, item) in lowering.results.unwrap_or_default() {
        survey.shapes.extend(item.view().map(|view| (place, view.dims.to_vec())));
        let is_constant = match &item {
            Item::Tensor(view) | Item::Rows { list: view, .. } => lowering.builder.is_constant(view),
            Item::Bounded(bounded) => {
                survey.shapes.insert(place, bounded.view.dims.to_vec());
                survey.bounded.insert(place, bounded.clone());
                false
            }
            Item::Dequantized(..) | Item::Resource(_) | Item::EmptyList(_) => true,
        };
        if is_constant {
            survey.constants.insert(place);
        }
    }
    Ok(Survey { signatures, has_state: !lowering.variables.is_empty(), ..survey })
}

fn stand_in(lowering: &mut Lowering, tensor: &Tensor, dims: &[usize]) -> Option<Item> {
    tensor.dtype().and_then(|dtype| lowering.builder.buffer(dtype, dims)).ok().map(Item::Tensor)
}

impl Survey<'_> {
    fn walk(&mut self, lowering: &mut Lowering, signature: &Signature) {
        let subgraph = signature.subgraph;
        let graph = &lowering.model.subgraphs[signature.subgraph];
        // A tensor is lost if not even its shape is known.
        let mut items = Items::new();
        let mut lost = HashSet::new();
        for (&index, dims) in graph.inputs.iter().zip(&signature.input_shapes) {
            self.shapes.insert((subgraph, index), dims.clone());
            items.extend(stand_in(lowering, &graph.tensors[index], dims).map(|item| (index, item)));
        }
        if lowering.builder.budget.work(graph.size, 16).is_err() {
            return;
        }
        for (position, operator) in graph.operators.iter().enumerate() {
            let is_reached = !operator.inputs.iter().flatten().any(|input| lost.contains(input));
            let failure = match table::find(operator, lowering.options) {
                Err(refusal) => Some(refusal),
                Ok(_) if !is_reached => None,
                Ok(_) => match lowering.nested(|lowering| lowering.operator(subgraph, position, &mut items)) {
                    Ok((block, ())) => {
                        self.count(&block, 1);
                        continue;
                    }
                    Err(error) => Some(lowering.locate(error, subgraph, position, &items)),
                },
            };
            let is_sized_by_data = failure.as_ref().is_some_and(|error| error.sized_by.is_some());
            self.sized_by_data.extend(is_sized_by_data.then_some((subgraph, position)));
            self.failures.extend(failure.map(|error| ((subgraph, position), error)));
            // The shapes in the file let the survey go on, but integers may be sizes that would have been folded.
            for &index in &operator.outputs {
                let tensor = &graph.tensors[index];
                let may_be_size = !is_reached && matches!(tensor.kind, TensorType::Plain(DType::I32 | DType::I64));
                let is_fixed = tensor.has_rank && tensor.open_axes.is_empty() && !is_sized_by_data && !may_be_size;
                if is_fixed && let Some(item) = stand_in(lowering, tensor, &tensor.shape) {
                    items.insert(index, item);
                } else {
                    lost.insert(index);
                }
            }
        }
    }

    fn count(&mut self, block: &Block, times: u64) {
        for node in block {
            if let Some(origin) = node.origins.first() {
                let total = self.work.entry(origin.place).or_default();
                let macs = node.compute().map_or(0, |compute| compute.macs());
                *total = total.saturating_add(macs.saturating_mul(times));
            }
            let count = node.head().map_or(1, |head| head.count as u64);
            node.blocks().into_iter().for_each(|inner| self.count(inner, times.saturating_mul(count)));
        }
    }
}
