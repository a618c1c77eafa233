//! Walks the subgraphs of a model and calls the lowering function of each operator.

mod diagnosis;
mod signature;
mod survey;

pub use diagnosis::FIX_THE_SIZE;
pub use signature::{Signature, listed};
pub use survey::{Survey, survey};

use super::bounded::{Bounded, Shapes};
use super::call::{Call, Item};
use super::control::variable::{FirstUses, VariableName, ensure_declared};
use super::elementwise::convert::round_to_bfloat16;
use super::table::{self, Lower};
use crate::error::{Result, printable};
use crate::ir::{Block, Builder, DType, Expr, Origin, Program, Storage, View};
use crate::limits;
use crate::options::Options;
use crate::tflite::{Contents, Model, Subgraph, Tensor, TensorType};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub fn lower(model: &Model, options: &Options) -> Result<Program> {
    let signatures = signature::selected(model, options)?;
    signature::require_shapes(model, &signatures)?;
    signatures.iter().try_for_each(|signature| diagnosis::check_ports(&model.subgraphs[signature.subgraph]))?;
    diagnosis::check_operators(model, options, signatures.iter().map(|signature| signature.subgraph))?;
    let mut lowering = Lowering::new(model, options);
    let functions = signatures.iter().map(|signature| lowering.function(signature)).collect::<Result<_>>()?;
    lowering.builder.budget.check()?;
    lowering.first_uses.require_values()?;
    Ok(Program::new(lowering.builder, functions, lowering.start))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VariableKey {
    /// A subgraph, and a tensor in it.
    Tensor(usize, usize),
    Resource(std::rc::Rc<VariableName>),
    /// The place of an operator, and its name for something that it keeps between calls.
    Own((usize, usize), &'static str),
}

#[derive(Clone)]
pub struct Variable {
    /// Where it lives between calls.
    pub state: View,
    /// Its value at this point of the model. It reaches `state` only when the call has succeeded.
    pub value: View,
}

pub struct Lowering<'a> {
    pub model: &'a Model<'a>,
    pub options: &'a Options,
    pub builder: Builder,
    constants: HashMap<Contents<'a>, View>,
    pub variables: BTreeMap<VariableKey, Variable>,
    pub first_uses: FirstUses,
    pub shapes: Shapes,
    /// For each operator that goes through blocks of rows: its multiply-accumulates at full capacity.
    pub macs_at_capacity: HashMap<(usize, usize), u64>,
    start: Block,
    /// The subgraphs of `CALL_ONCE` that have run.
    pub initialised: BTreeSet<usize>,
    callers: Vec<usize>,
    /// What operators gave, by subgraph and tensor. Only a survey keeps it.
    results: Option<HashMap<(usize, usize), Item>>,
}

/// What each tensor of a subgraph stands for, as far as it is known.
pub type Items = HashMap<usize, Item>;

impl<'a> Lowering<'a> {
    fn new(model: &'a Model, options: &'a Options) -> Self {
        let mut builder = Builder::default();
        builder.budget = model.budget();
        Self {
            model,
            options,
            builder,
            constants: HashMap::new(),
            variables: BTreeMap::new(),
            first_uses: FirstUses::default(),
            shapes: Shapes::default(),
            macs_at_capacity: HashMap::new(),
            start: Vec::new(),
            initialised: BTreeSet::new(),
            callers: Vec::new(),
            results: None,
        }
    }

    pub fn graph(&self, index: usize) -> Result<&'a Subgraph<'a>> {
        self.model.subgraphs.get(index).ok_or_else(|| error!("the file is damaged: subgraph {index} does not exist"))
    }

    /// The nodes that `build` adds, as a block of their own.
    pub fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Block, T)> {
        let outer = self.builder.swap_block(Vec::new());
        let origin = self.builder.origin.clone();
        let result = build(self);
        self.builder.origin = origin;
        let block = self.builder.swap_block(outer);
        Ok((block, result?))
    }

    /// Creates a variable, or gives one another first value.
    pub fn declare(&mut self, key: VariableKey, first: &View) -> Result<View> {
        let state = match self.variables.get(&key) {
            Some(variable) => variable.state.clone(),
            None => self.builder.buffer(first.dtype, &first.dims)?,
        };
        self.builder.buffers[state.buffer.0].storage = Storage::State;
        let (block, ()) = self.builder.nested(|builder| builder.store(&state, &builder.read(first)))?;
        self.start.extend(block);
        self.variables.insert(key, Variable { state: state.clone(), value: state.clone() });
        Ok(state)
    }

    pub fn set(&mut self, key: &VariableKey, value: View) -> Result<()> {
        let Some(variable) = self.variables.get_mut(key) else { return Ok(()) };
        let state = &variable.state;
        let fits = (state.dtype, &state.dims) == (value.dtype, &value.dims);
        ensure!(fits, "a variable changes from {}{:?} to {}{:?}", state.dtype, state.dims, value.dtype, value.dims);
        variable.value = value;
        Ok(())
    }

    /// The value of a variable tensor. It starts at zero, or at its zero point if it is `i8`.
    pub fn variable_tensor(&mut self, subgraph: usize, index: usize) -> Result<View> {
        let key = VariableKey::Tensor(subgraph, index);
        if let Some(variable) = self.variables.get(&key) {
            return Ok(variable.value.clone());
        }
        let tensor = &self.model.subgraphs[subgraph].tensors[index];
        let quantization = tensor.quantization()?.filter(|_| tensor.kind == TensorType::Plain(DType::I8));
        let zero = quantization.map_or(0, |quantization| quantization.zero_points[0]);
        let first = Expr::int(zero).broadcast(&tensor.shape);
        let first = self.builder.map(tensor.dtype()?, &first)?;
        self.declare(key, &first)
    }

    /// Something that the current operator keeps between calls, and its value. It starts at zero.
    pub fn own_state(&mut self, name: &'static str, dtype: DType, dims: &[usize]) -> Result<(VariableKey, View)> {
        ensure!(self.callers.len() <= 1, "it has state, which is not supported inside a loop or a branch");
        let key = VariableKey::Own(self.builder.origin.as_ref().map_or((0, 0), |origin| origin.place), name);
        ensure_declared(self, &key, dtype, dims)?;
        let value = self.variables[&key].value.clone();
        ensure!(*value.dims == *dims, "its state changes from shape {:?} to {dims:?}", value.dims);
        Ok((key, value))
    }

    /// `None` for a tensor that an operator has yet to write.
    pub fn item(&mut self, subgraph: usize, index: usize, items: &Items) -> Result<Option<Item>> {
        if let Some(item) = items.get(&index) {
            return Ok(Some(item.clone()));
        }
        let tensor = &self.model.subgraphs[subgraph].tensors[index];
        let view = if tensor.is_variable {
            self.variable_tensor(subgraph, index)?
        } else if !tensor.data.is_empty() || tensor.shape.contains(&0) {
            self.constant(tensor)?
        } else {
            ensure!(
                !tensor.is_external()?,
                "tensor `{}` is stored in another file, which is not supported",
                printable(tensor.name)
            );
            return Ok(None);
        };
        Ok(Some(Item::Tensor(view)))
    }

    /// Tensors with the same contents are one constant, so that signatures share their weights.
    fn constant(&mut self, tensor: &'a Tensor) -> Result<View> {
        let contents = tensor.contents()?;
        if let Some(view) = self.constants.get(&contents) {
            return Ok(view.clone());
        }
        let view = self.builder.constant(tensor.dtype()?, &tensor.shape, tensor.elements(&self.builder.budget)?)?;
        if tensor.kind.packed_bits().is_some() {
            self.builder.buffers[view.buffer.0].range = Some(tensor.range()?);
        }
        Ok(self.constants.entry(contents).or_insert(view).clone())
    }

    fn required(&mut self, subgraph: usize, index: usize, items: &Items) -> Result<Item> {
        let name = self.model.subgraphs[subgraph].tensors[index].name;
        self.item(subgraph, index, items)?
            .ok_or_else(|| error!("tensor `{}` is used before it is written", printable(name)))
    }

    pub fn bind(&self, subgraph: usize, inputs: &[Item]) -> Result<Items> {
        let graph = self.graph(subgraph)?;
        ensure!(
            graph.inputs.len() == inputs.len(),
            "a subgraph takes {} inputs and gets {}",
            graph.inputs.len(),
            inputs.len()
        );
        Ok(graph.inputs.iter().copied().zip(inputs.iter().cloned()).collect())
    }

    pub fn call(&mut self, subgraph: usize, inputs: &[Item]) -> Result<Vec<Item>> {
        let items = self.bind(subgraph, inputs)?;
        self.run(subgraph, items)
    }

    /// Lowers the operators whose results are not in `items` already.
    pub fn run(&mut self, subgraph: usize, mut items: Items) -> Result<Vec<Item>> {
        let graph = self.graph(subgraph)?;
        ensure!(!self.callers.contains(&subgraph), "subgraph {subgraph} calls itself");
        ensure!(self.callers.len() < limits::NESTING, "subgraphs nest past the limit of {} levels", limits::NESTING);
        self.builder.budget.work(graph.operators.len() + items.len() + graph.outputs.len(), 16)?;
        self.callers.push(subgraph);
        let origin = self.builder.origin.clone();
        let mut given = BTreeSet::from_iter(items.keys().copied());
        for input in &graph.inputs {
            given.remove(input);
        }
        let is_needed = |outputs: &[usize]| outputs.is_empty() || !outputs.iter().all(|output| given.contains(output));
        let mut needed = (0..graph.operators.len()).filter(|&position| is_needed(&graph.operators[position].outputs));
        let result = needed.try_for_each(|position| {
            self.operator(subgraph, position, &mut items)
                .map_err(|error| self.locate(error, subgraph, position, &items))
        });
        self.builder.origin = origin;
        self.callers.pop();
        result?;
        graph.outputs.iter().map(|&index| self.required(subgraph, index, &items)).collect()
    }

    /// Lowers an operator by its row in the table.
    pub fn lower_fixed(&mut self, call: &Call) -> Result<Vec<Item>> {
        Ok(match table::find(call.operator, self.options)? {
            Lower::One(lower) => vec![Item::Tensor(lower(&mut self.builder, call)?)],
            Lower::Many(lower) => lower(&mut self.builder, call)?.into_iter().map(Item::Tensor).collect(),
            Lower::Special(lower) => vec![lower(&mut self.builder, call)?],
            Lower::Graph(lower) => lower(self, call)?,
        })
    }

    /// The operator at a position of a subgraph, on the given operands.
    pub fn call_at(&self, (subgraph, position): (usize, usize), items: Vec<Option<Item>>) -> Result<Call<'a>> {
        let subgraph = self.graph(subgraph)?;
        let rounds_activations = !self.options.float_activations;
        Ok(Call {
            operator: &subgraph.operators[position],
            subgraph,
            items,
            rounds_activations,
            updates: RefCell::default(),
        })
    }

    /// Lowers one operator, and adds its results to `items`.
    pub fn operator(&mut self, subgraph: usize, position: usize, items: &mut Items) -> Result<()> {
        let graph = self.graph(subgraph)?;
        let operator = &graph.operators[position];
        let operands = operator.inputs.iter().flatten().chain(&operator.outputs);
        let scales = operands.map(|&index| 16 + graph.tensors[index].scale_count).sum::<usize>();
        self.builder.budget.work(32 + scales + operator.custom_options.len(), 4)?;
        let inputs =
            operator.inputs.iter().map(|index| index.map(|index| self.required(subgraph, index, items)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let call = self.call_at((subgraph, position), inputs)?;
        self.builder.origin = Some(Origin { place: (subgraph, position), name: table::name(operator.opcode).into() });
        let results = self.lower_any(&call, |lowering, tensor| lowering.source_of(tensor, subgraph, position, items));
        // Past the budget, whatever else went wrong is only a consequence.
        let results = self.builder.budget.check().and(results)?;
        ensure!(
            results.len() == operator.outputs.len(),
            "it has {} outputs in place of {}",
            operator.outputs.len(),
            results.len()
        );
        for (index, value) in call.updates.into_inner() {
            self.set(&VariableKey::Tensor(subgraph, index), value)?;
        }
        for (&index, mut result) in operator.outputs.iter().zip(results) {
            check_result(&result, &graph.tensors[index])?;
            match &mut result {
                Item::Bounded(bounded) if self.callers.len() <= 1 && graph.outputs.contains(&index) => {
                    return Err(bounded.refusal("an output of the model"));
                }
                Item::Tensor(view) | Item::Bounded(Bounded { view, .. })
                    if graph.tensors[index].kind == TensorType::BFloat16 =>
                {
                    *view = round_to_bfloat16(&mut self.builder, view)?;
                }
                _ => {}
            }
            if let Some(results) = &mut self.results {
                results.insert((subgraph, index), result.clone());
            }
            items.insert(index, result);
        }
        Ok(())
    }
}

fn check_result(result: &Item, declared: &Tensor) -> Result<()> {
    let view = if let Item::Bounded(bounded) = result { Some(&bounded.view) } else { result.view() };
    let Some(view) = view.filter(|_| declared.kind != TensorType::Variant) else { return Ok(()) };
    let dtype = declared.dtype()?;
    ensure!(
        view.dtype == dtype,
        "a result of type {dtype} is not supported for these operands, which give {}",
        view.dtype
    );
    ensure!(view.rank() <= limits::RANK, "its result has more than {} axes", limits::RANK);
    view.clone().checked().map(drop)
}
