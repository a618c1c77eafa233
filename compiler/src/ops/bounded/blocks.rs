//! Makes the work on a large tensor follow its count: a loop takes a chain of operators through one block of rows at a
//! time, and stops at the count.
//!
//! Each result of the chain is stored by a loop of its own, and keeps its recipe. A later loop follows the recipes, so
//! the earlier loops become dead code unless an operator needs their whole tensor.

use super::Bounded;
use super::sets::Coordinates;
use super::size::Size;
use crate::ir::{Kind, Node, Origin};
use crate::ops::elementwise::arithmetic::keeping_nan;
use crate::ops::lowering::Lowering;
use crate::ops::movement::gather::{access, at_offsets};
use crate::ops::prelude::*;
use crate::ops::table;
use crate::tflite::TensorType;
use std::collections::HashMap;
use std::rc::Rc;

/// Less work does not repay a loop.
const FEWEST_ELEMENTS: usize = 4096;
const FEWEST_BLOCKS: usize = 8;
/// With more, most of a block would be unused where little is found.
const MOST_ROWS: usize = 64;
/// Each operator of a chain lowers all those before it again.
const MOST_OPERATORS: usize = 24;

/// How to compute a block of a tensor's rows.
#[derive(Debug)]
pub enum Recipe {
    Coordinates(Coordinates),
    Operator { origin: Origin, operands: Vec<Option<Item>>, output: usize, chain_len: usize },
}

/// The rows of one pass of a loop.
struct Block {
    start: View,
    len: usize,
    /// Those that have been computed, by their whole tensor and its axis.
    known: HashMap<(View, usize), View>,
}

/// The rows of a block, if a loop over `capacity` of them is worthwhile for tensors of so many `elements`.
pub fn block_len(capacity: usize, elements: usize) -> Option<usize> {
    let most = (capacity / FEWEST_BLOCKS).min(MOST_ROWS);
    (elements >= FEWEST_ELEMENTS && most > 1).then(|| 1 << most.ilog2())
}

fn chain_len(call: &Call) -> usize {
    let recipes = call.bounded_inputs().filter_map(|bounded| bounded.recipe.as_deref());
    let lens = recipes.map(|recipe| if let Recipe::Operator { chain_len, .. } = recipe { *chain_len } else { 0 });
    1 + lens.sum::<usize>()
}

fn has_one_reader(call: &Call, output: usize) -> bool {
    let tensor = Some(call.operator.outputs[output]);
    let readers = call.subgraph.operators.iter().filter(|operator| operator.inputs.contains(&tensor));
    readers.filter(|operator| table::kind(operator.opcode) != "SHAPE").count() <= 1
}

impl Lowering<'_> {
    /// `whole`, which is a result of `call` at capacity, computed by blocks of `len` rows instead.
    pub(super) fn in_blocks(&mut self, call: &Call, output: usize, whole: Bounded, len: usize) -> Result<Bounded> {
        let origin = self.builder.origin.clone().ok_or_else(|| error!("it is no operator of the model"))?;
        let recipe = Recipe::Operator { origin, operands: call.items.clone(), output, chain_len: chain_len(call) };
        let whole = Bounded { recipe: Some(Rc::new(recipe)), ..whole };
        let (nodes, view) = self.nested(|lowering| lowering.stored(&whole, len, &Expr::int(0)))?;
        self.builder.budget.work(call.subgraph.size, 1)?;
        // A check keeps its loop alive, and a product is too dear to repeat for each reader.
        let is_final = nodes.iter().any(Node::can_fail)
            || nodes.iter().any(|node| node.macs() > 0) && !has_one_reader(call, output)
            || chain_len(call) >= MOST_OPERATORS
            || call.output(output)?.kind == TensorType::BFloat16;
        self.builder.extend(nodes);
        Ok(Bounded { view, recipe: whole.recipe.filter(|_| !is_final), ..whole })
    }

    /// The tensor at its capacity, with `value` past its count.
    pub(super) fn filled(&mut self, x: &Bounded, value: &Expr) -> Result<View> {
        match block_len(x.capacity(), x.view.len()).filter(|_| x.recipe.is_some()) {
            Some(len) => self.stored(x, len, value),
            None => x.masked(&mut self.builder, value),
        }
    }

    /// The result of `call`, which reduces the bounded axis by `family`, from those of its blocks. It is like `like`.
    pub(super) fn reduced(
        &mut self,
        call: &Call,
        count: &Size,
        len: usize,
        family: [Op; 4],
        like: &View,
    ) -> Result<View> {
        let lane = like.dtype.lane();
        let identity = Op::of(family, lane).identity().ok_or_else(|| error!("it has no neutral value"))?;
        let start = self.builder.map(lane.dtype(), &Expr::literal(identity).broadcast(&like.dims))?;
        let total = self.builder.slot_with(&start)?;
        self.for_blocks(count, len, |lowering, block| {
            let part = lowering.results_in(block, call)?.remove(0);
            let builder = &mut lowering.builder;
            builder.store(&total, &keeping_nan(family, &builder.read(&total), &builder.read(part.require_view()?)))
        })?;
        self.builder.map(like.dtype, &self.builder.read(&total))
    }

    fn stored(&mut self, x: &Bounded, len: usize, value: &Expr) -> Result<View> {
        let capacity = x.capacity();
        let whole = self.builder.buffer(x.view.dtype, &x.view.dims)?;
        self.builder.buffers[whole.buffer.0].make_mutable();
        self.builder.store(&whole, value)?;
        let mut range = None;
        self.for_blocks(&x.count, len, |lowering, block| {
            // The last block ends at the capacity, and so repeats some rows.
            let start = lowering.builder.read(&block.start).min((capacity - len) as i64);
            block.start = lowering.builder.map(DType::I32, &start)?;
            let rows = lowering.rows_in(block, x)?.masked(&mut lowering.builder, value)?;
            let builder = &mut lowering.builder;
            range = builder.buffers[rows.buffer.0].range;
            let offset = builder.read(&block.start) * whole.strides[x.axis] as i64;
            let place = access(builder, &whole.slice(x.axis, 0, len), &[offset])?;
            builder.assemble(&whole, vec![(place, builder.read(&rows))]).map(drop)
        })?;
        self.builder.buffers[whole.buffer.0].range = range;
        Ok(whole)
    }

    /// Adds a loop with the nodes of `build`. It makes one pass even for a count of zero.
    fn for_blocks(
        &mut self,
        count: &Size,
        len: usize,
        build: impl FnOnce(&mut Self, &mut Block) -> Result<()>,
    ) -> Result<()> {
        let end = self.builder.keep(&count.read(&self.builder).to(Lane::I32).max(1))?;
        let zero = self.builder.zeros(DType::I32, &[])?;
        let next = self.builder.slot_with(&zero)?;
        let (test, condition) =
            self.builder.nested(|builder| builder.map(DType::Bool, &builder.read(&next).less(&end)))?;
        let (body, ()) = self.nested(|lowering| {
            let start = lowering.builder.read(&next).clamp(0, end.range().1);
            let start = lowering.builder.map(DType::I32, &start)?;
            build(lowering, &mut Block { start, len, known: HashMap::new() })?;
            lowering.builder.store(&next, &(lowering.builder.read(&next) + len as i64))
        })?;
        self.builder.push(Kind::While { test, condition, body });
        Ok(())
    }

    /// A block of `x`, whose count is that of the rows from its start on.
    fn rows_in(&mut self, block: &mut Block, x: &Bounded) -> Result<Bounded> {
        let key = (x.view.clone(), x.axis);
        if !block.known.contains_key(&key) {
            let rows = self.follow_recipe(block, x)?;
            block.known.insert(key.clone(), rows);
        }
        let count = x.count.minus(Size::Data(block.start.clone()));
        Ok(Bounded { view: block.known[&key].clone(), count, recipe: None, ..x.clone() })
    }

    fn follow_recipe(&mut self, block: &mut Block, x: &Bounded) -> Result<View> {
        match x.recipe.as_deref() {
            None => block.copied(&mut self.builder, &x.view, x.axis),
            Some(Recipe::Coordinates(coordinates)) => {
                let positions = block.copied(&mut self.builder, &coordinates.positions, 0)?;
                coordinates.of(&mut self.builder, &positions)
            }
            Some(Recipe::Operator { origin, operands, output, .. }) => {
                let call = self.call_at(origin.place, operands.clone())?;
                let outer = self.builder.origin.replace(origin.clone());
                let results = self.results_in(block, &call);
                self.builder.origin = outer;
                results?[*output].require_view().cloned()
            }
        }
    }

    fn results_in(&mut self, block: &mut Block, call: &Call) -> Result<Vec<Item>> {
        let mut items = call.items.clone();
        for item in items.iter_mut().flatten() {
            if let Item::Bounded(bounded) = item {
                *bounded = self.rows_in(block, bounded)?;
            }
        }
        self.lower_at_length(&call.with_items(items), table::kind(call.operator.opcode), block.len)
    }
}

impl Block {
    /// From a tensor in memory, whose last row stands for those past its end.
    fn copied(&self, builder: &mut Builder, x: &View, axis: usize) -> Result<View> {
        let row = builder.iota(self.len, axis, x.rank())? + builder.read(&self.start);
        at_offsets(builder, &x.slice(axis, 0, 1), &[row.min(x.dims[axis] as i64 - 1) * x.strides[axis] as i64])
    }
}
