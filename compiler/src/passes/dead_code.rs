//! Removes stores that no output, state or check depends on.

use crate::error::Result;
use crate::ir::{Block, BufferId, Kind, Node, Program};
use std::collections::HashMap;

pub fn run(program: &mut Program) -> Result<()> {
    let mut live = Vec::from_iter(program.buffers.iter().map(|buffer| buffer.is_state()));
    let mut needs = Needs::default();
    for function in &program.functions {
        function.outputs.iter().for_each(|port| live[port.view.buffer.0] = true);
        needs.collect(&function.body, &mut Vec::new());
    }
    needs.pending.extend((0..live.len()).filter(|&id| live[id]).map(BufferId));
    while let Some(buffer) = needs.pending.pop() {
        live[buffer.0] = true;
        for writer in needs.writers.remove(&buffer).unwrap_or_default() {
            needs.pending.append(&mut needs.reads[writer]);
        }
    }
    program.functions.iter_mut().for_each(|function| sweep(&mut function.body, &live));
    Ok(())
}

/// What each buffer is computed from.
#[derive(Default)]
struct Needs {
    /// For each node without blocks: what it reads, and the conditions that it runs under.
    reads: Vec<Vec<BufferId>>,
    writers: HashMap<BufferId, Vec<usize>>,
    /// Buffers that are needed, and not yet followed.
    pending: Vec<BufferId>,
}

impl Needs {
    fn collect(&mut self, block: &Block, conditions: &mut Vec<BufferId>) {
        for node in block {
            let outer = conditions.len();
            conditions.extend(node.condition().map(|condition| condition.buffer));
            match node.kind {
                Kind::Require { .. } => self.pending.extend(&*conditions),
                Kind::Compute(_) | Kind::Call { .. } => self.add(node, conditions.clone()),
                _ => node.blocks().into_iter().for_each(|inner| self.collect(inner, conditions)),
            }
            conditions.truncate(outer);
        }
    }

    fn add(&mut self, node: &Node, mut reads: Vec<BufferId>) {
        node.visit(&mut |view, usage| match usage.writes {
            true => self.writers.entry(view.buffer).or_default().push(self.reads.len()),
            false => reads.push(view.buffer),
        });
        self.reads.push(reads);
    }
}

fn sweep(block: &mut Block, live: &[bool]) {
    block.retain(|node| {
        let mut is_needed = node.can_fail();
        node.visit(&mut |view, usage| is_needed |= usage.writes && live[view.buffer.0]);
        is_needed
    });
    for node in block {
        if let Kind::Compute(compute) = &mut node.kind
            && compute.stores.iter().any(|store| !live[store.to.view.buffer.0])
        {
            compute.stores.retain(|store| live[store.to.view.buffer.0]);
            compute.tidy();
        }
        node.blocks_mut().into_iter().for_each(|inner| sweep(inner, live));
    }
}
