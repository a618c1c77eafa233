//! One block, with who reads and writes each buffer, kept current while a pass edits it.

use crate::error::Result;
use crate::ir::{Block, Buffer, BufferId, Builder, Compute, Counter, Loop, Node, Note, Program, View};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

#[derive(Default)]
pub struct Users {
    pub readers: BTreeSet<usize>,
    pub writers: BTreeSet<usize>,
}

impl Users {
    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.readers.union(&self.writers).copied()
    }
}

/// What lies around a block.
#[derive(Default)]
pub struct Surroundings {
    /// The buffers that something beyond it uses.
    pub outside: HashSet<BufferId>,
    /// For a function's body: its inputs, which it may overwrite.
    pub inputs: Option<HashSet<BufferId>>,
    /// The loop whose body it is.
    pub head: Option<Loop>,
}

/// What an edit asks of those surroundings.
#[derive(Default)]
pub struct Effects {
    /// Nodes to run before the loop.
    pub hoisted: Block,
    /// Inputs that now arrive in another buffer.
    pub moved_inputs: HashMap<BufferId, BufferId>,
}

pub struct Graph<'a> {
    pub builder: &'a mut Builder,
    pub around: &'a Surroundings,
    pub effects: Effects,
    nodes: Vec<Option<Node>>,
    users: HashMap<BufferId, Users>,
    /// The nodes that can fail. No pass moves them.
    checks: BTreeSet<usize>,
    /// Nodes to run just after the one at an index.
    after: HashMap<usize, Block>,
}

pub type Edit<'a> = &'a mut dyn FnMut(&mut Graph) -> Result<()>;

/// Lets `edit` change every block of the functions, inner ones first.
pub fn edit_blocks(program: &mut Program, edit: Edit) -> Result<()> {
    program.edit(|builder, program| {
        let state =
            Vec::from_iter((0..builder.buffers.len()).filter(|&id| builder.buffers[id].is_state()).map(BufferId));
        for function in &mut program.functions {
            let inputs = HashSet::from_iter(function.inputs.iter().map(|port| port.view.buffer));
            let outputs = function.outputs.iter().map(|port| port.view.buffer);
            let outside = inputs.iter().chain(&state).copied().chain(outputs).collect();
            let around = Surroundings { outside, inputs: Some(inputs), head: None };
            let effects = edit_block(builder, &mut function.body, &around, edit)?;
            for input in function.inputs.iter_mut().map(|port| &mut port.view.buffer) {
                *input = effects.moved_inputs.get(input).copied().unwrap_or(*input);
            }
        }
        Ok(())
    })
}

fn count_uses(block: &Block) -> HashMap<BufferId, usize> {
    let mut counts = HashMap::new();
    block.iter().for_each(|node| node.visit(&mut |view, _| *counts.entry(view.buffer).or_default() += 1));
    counts
}

pub fn edit_block(builder: &mut Builder, block: &mut Block, around: &Surroundings, edit: Edit) -> Result<Effects> {
    let has_inner_blocks = block.iter().any(|node| !node.blocks().is_empty());
    let all_uses = if has_inner_blocks { count_uses(block) } else { HashMap::new() };
    let mut nodes = Vec::new();
    for mut node in std::mem::take(block) {
        let head = node.head();
        for inner in node.blocks_mut() {
            let is_shared = |(id, count): &(BufferId, usize)| around.outside.contains(id) || all_uses[id] > *count;
            let outside = count_uses(inner).into_iter().filter(is_shared).map(|(id, _)| id).collect();
            nodes.extend(edit_block(builder, inner, &Surroundings { outside, inputs: None, head }, edit)?.hoisted);
        }
        nodes.push(node);
    }
    let mut graph = Graph {
        builder,
        around,
        effects: Effects::default(),
        nodes: vec![None; nodes.len()],
        users: HashMap::new(),
        checks: (0..nodes.len()).filter(|&index| nodes[index].can_fail()).collect(),
        after: HashMap::new(),
    };
    nodes.into_iter().enumerate().for_each(|(index, node)| graph.put(index, node));
    edit(&mut graph)?;
    for (index, node) in graph.nodes.into_iter().enumerate() {
        block.extend(node);
        block.extend(graph.after.remove(&index).into_iter().flatten());
    }
    Ok(graph.effects)
}

impl Graph<'_> {
    pub fn indices(&self) -> Range<usize> {
        0..self.nodes.len()
    }

    pub fn node(&self, index: usize) -> Option<&Node> {
        self.nodes[index].as_ref()
    }

    pub fn compute(&self, index: usize) -> Option<&Compute> {
        self.node(index)?.compute()
    }

    /// For changes that leave each view on its buffer.
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.nodes.iter_mut().flatten()
    }

    /// Replaces any earlier note on the same thing.
    pub fn note(&mut self, index: usize, note: Note) {
        if let Some(node) = &mut self.nodes[index] {
            node.notes.retain(|earlier| (earlier.what, earlier.buffer) != (note.what, note.buffer));
            node.notes.push(note);
        }
    }

    pub fn take(&mut self, index: usize) -> Option<Node> {
        let node = self.nodes[index].take()?;
        node.visit(&mut |view, _| {
            let users = self.users.entry(view.buffer).or_default();
            users.readers.remove(&index);
            users.writers.remove(&index);
        });
        Some(node)
    }

    pub fn put(&mut self, index: usize, node: Node) {
        node.visit(&mut |view, usage| {
            let users = self.users.entry(view.buffer).or_default();
            if usage.writes { &mut users.writers } else { &mut users.readers }.insert(index);
        });
        self.nodes[index] = Some(node);
    }

    /// Adds nodes that the rest of the pass does not see.
    pub fn insert_after(&mut self, index: usize, block: Block) {
        self.after.entry(index).or_default().extend(block);
    }

    /// Gives each count of `counter` a copy of a buffer, `stride_bytes` after the one before.
    pub fn copy_for_each_pass(&mut self, buffer: BufferId, counter: Counter, stride_bytes: usize) {
        self.builder.buffers[buffer.0].bytes = stride_bytes * counter.count;
        for user in self.users[&buffer].all() {
            self.nodes[user].iter_mut().for_each(|node| {
                node.visit_mut(&mut |view| {
                    if view.buffer == buffer {
                        *view = view.clone().moving(counter, (stride_bytes / view.dtype.size()) as isize);
                    }
                })
            });
        }
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.builder.buffers[id.0]
    }

    /// For a buffer that this block uses, or has used.
    pub fn users(&self, buffer: BufferId) -> &Users {
        &self.users[&buffer]
    }

    /// All those buffers, in no order.
    pub fn all_users(&self) -> impl Iterator<Item = (BufferId, &Users)> {
        self.users.iter().map(|(&buffer, users)| (buffer, users))
    }

    pub fn is_local(&self, buffer: BufferId) -> bool {
        !self.around.outside.contains(&buffer)
    }

    pub fn is_input(&self, buffer: BufferId) -> bool {
        self.around.inputs.as_ref().is_some_and(|inputs| inputs.contains(&buffer))
    }

    pub fn is_mutable(&self, buffer: BufferId) -> bool {
        self.buffer(buffer).is_mutable()
    }

    /// Whether a view is all of its buffer, once.
    pub fn is_whole(&self, view: &View) -> bool {
        let has_size = view.len() * view.dtype.size() == self.buffer(view.buffer).bytes;
        view.offset == 0 && view.moves.is_empty() && has_size && view.is_dense()
    }

    /// The one node that writes all of a buffer.
    pub fn producer(&self, buffer: BufferId) -> Option<usize> {
        let writers = &self.users(buffer).writers;
        let index = *writers.first().filter(|_| writers.len() == 1 && !self.is_mutable(buffer))?;
        let stores = &self.compute(index)?.stores;
        let view = stores.iter().find(|store| store.to.view.buffer == buffer)?.to.direct()?;
        self.is_whole(view).then_some(index)
    }

    /// Whether the node at `from` could run at `to` in place of there.
    pub fn can_move(&self, from: usize, to: usize) -> bool {
        let between = from.min(to) + 1..from.max(to);
        let is_clear = |nodes: &BTreeSet<usize>| nodes.range(between.clone()).next().is_none();
        self.node(from).into_iter().flat_map(Node::uses).all(|(view, usage)| {
            let users = self.users(view.buffer);
            if !usage.writes {
                return is_clear(&users.writers);
            }
            // Pieces of a buffer that is written once are disjoint.
            let passes_writers = is_clear(&users.writers) || !self.is_mutable(view.buffer);
            passes_writers && is_clear(&users.readers) && !self.changes_state_early(view.buffer, between.clone())
        })
    }

    /// Whether a write moved across `nodes` could leave the state changed by a call that fails.
    pub fn changes_state_early(&self, buffer: BufferId, nodes: Range<usize>) -> bool {
        self.buffer(buffer).is_state() && self.checks.range(nodes).next().is_some()
    }
}
