//! Adds nodes to a program. Shapes are inferred and constants are folded as each one is added.

mod computing;
mod constants;
mod copies;
mod memo;

use super::{
    Block, Buffer, BufferId, Counter, DType, Expr, Kind, Loop, LoopId, Node, Op, Origin, Purpose, Storage, View,
};
use crate::error::Result;
use crate::limits::{Budget, Cost};
use std::cmp::Reverse;
use std::collections::HashSet;

#[derive(Default)]
pub struct Builder {
    pub buffers: Vec<Buffer>,
    block: Block,
    memo: memo::Memo,
    /// What holds only in the current block.
    of_block: memo::Memo,
    /// The buffers whose values come from activations that were rounded to 8 bits.
    pub coarse: HashSet<BufferId>,
    /// The operator that new nodes come from.
    pub origin: Option<Origin>,
    pub budget: Budget,
    /// Folds even what makes a constant much larger than its operands.
    pub folds_any_size: bool,
    /// How many loops have been named.
    pub loops: usize,
    /// The counter of the innermost loop that is being built.
    pub innermost: Option<Counter>,
}

impl Builder {
    /// A new buffer, with its axes in `order`.
    pub fn dense(&mut self, dtype: DType, dims: &[usize], order: &[usize]) -> Result<View> {
        self.budget.work(1, 64)?;
        let view = View::dense(BufferId(self.buffers.len()), dtype, dims, order).checked()?;
        self.buffers.push(Buffer { bytes: view.len() * dtype.size(), storage: Storage::WrittenOnce, range: None });
        Ok(view)
    }

    pub fn buffer(&mut self, dtype: DType, dims: &[usize]) -> Result<View> {
        self.dense(dtype, dims, &Vec::from_iter(0..dims.len()))
    }

    /// A buffer that will be overwritten, laid out as `like` is.
    pub fn slot(&mut self, like: &View) -> Result<View> {
        let view = self.dense(like.dtype, &like.dims, &layout_of([like], like.rank()))?;
        self.buffers[view.buffer.0].make_mutable();
        Ok(view)
    }

    pub fn push(&mut self, kind: Kind) {
        // The caller of a lowering or a pass checks the budget.
        _ = self.budget.spend(Cost::Nodes, 1);
        let node = Node { origins: self.origin.iter().cloned().collect(), ..kind.into() };
        if let Some(compute) = node.compute().filter(|_| !self.coarse.is_empty()) {
            let mut is_coarse = false;
            compute.visit(&mut |view, _| is_coarse |= self.coarse.contains(&view.buffer));
            self.coarse.extend(compute.stores.iter().map(|store| store.to.view.buffer).filter(|_| is_coarse));
        }
        self.block.push(node);
    }

    /// The nodes that `build` adds, as a block of their own.
    pub fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Block, T)> {
        let outer = self.swap_block(Vec::new());
        let result = build(self);
        let block = self.swap_block(outer);
        Ok((block, result?))
    }

    pub fn new_loop(&mut self, count: usize, purpose: Purpose) -> Loop {
        self.loops += 1;
        Loop { id: LoopId(self.loops - 1), count, purpose }
    }

    /// Adds a recurrent loop with the nodes of `build`, which gets its counter.
    pub fn repeat<T>(&mut self, count: usize, build: impl FnOnce(&mut Self, Counter) -> Result<T>) -> Result<T> {
        let head = self.new_loop(count, Purpose::Recurrence);
        let outer = self.innermost.replace(head.counter());
        let built = self.nested(|builder| build(builder, head.counter()));
        self.innermost = outer;
        let (body, result) = built?;
        self.push(Kind::Repeat { head, body });
        Ok(result)
    }

    /// A mutable buffer that starts as `view`.
    pub fn slot_with(&mut self, view: &View) -> Result<View> {
        let slot = self.slot(view)?;
        self.store(&slot, &self.read(view))?;
        Ok(slot)
    }

    pub fn zeros(&mut self, dtype: DType, dims: &[usize]) -> Result<View> {
        self.map(dtype, &Expr::int(0).broadcast(dims))
    }

    pub fn extend(&mut self, block: Block) {
        self.block.extend(block);
    }

    pub fn swap_block(&mut self, block: Block) -> Block {
        self.of_block = memo::Memo::default();
        std::mem::replace(&mut self.block, block)
    }
}

fn decoded(loaded: Expr, dtype: DType) -> Expr {
    if dtype == DType::F16 { loaded.then(Op::DecodeF16) } else { loaded }
}

/// The order in memory of the newest view that is no broadcast, since the result may join its writer.
/// Axes of length one keep their row-major place.
fn layout_of<'a>(views: impl IntoIterator<Item = &'a View>, rank: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..rank);
    if let Some(view) = views.into_iter().filter(|view| !view.is_broadcast()).min_by_key(|view| Reverse(view.buffer)) {
        let mut long = view.order().into_iter().filter(|&axis| view.dims[axis] != 1);
        order.iter_mut().filter(|axis| view.dims[**axis] != 1).for_each(|axis| *axis = long.next().unwrap_or(*axis));
    }
    order
}
