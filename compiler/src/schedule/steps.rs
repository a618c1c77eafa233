//! Groups nodes into steps. A step is one generated function, with everything in it inlined.

use crate::ir::{Block, Kind, Node, Program, Purpose};
use std::collections::HashMap;

/// A recurrent loop of at most this many nodes is one step, so that small values stay in registers from pass to pass.
const LARGEST_INLINED_LOOP: usize = 12;
const MOST_PIECES: usize = 8;

pub fn group_steps(program: &mut Program) {
    program.blocks_mut().for_each(group);
}

fn group(block: &mut Block) {
    for mut node in std::mem::take(block) {
        if !is_work(&node) {
            node.blocks_mut().into_iter().for_each(group);
            block.push(node);
            continue;
        }
        // They would keep equal steps from sharing a function.
        node.walk_mut(&mut |node| node.notes.clear());
        match block.last_mut().map(|last| &mut last.kind) {
            Some(Kind::Step { body }) if is_continued_by(body, &node) => body.push(node),
            _ => block.push(Kind::Step { body: vec![node] }.into()),
        }
    }
}

fn is_work(node: &Node) -> bool {
    match &node.kind {
        Kind::Compute(_) | Kind::Call { .. } => true,
        Kind::Repeat { head, body } => {
            let is_short = body.len() <= LARGEST_INLINED_LOOP && body.iter().all(|node| node.compute().is_some());
            head.purpose == Purpose::Recurrence && is_short && has_one_type_each(body)
        }
        _ => false,
    }
}

/// A step sees each buffer as one type.
fn has_one_type_each<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> bool {
    let mut types = HashMap::new();
    nodes
        .into_iter()
        .flat_map(Node::uses)
        .all(|(view, _)| *types.entry(view.buffer).or_insert(view.dtype) == view.dtype)
}

/// The pieces of one tensor, such as the borders of a padded image, share a step.
fn is_continued_by(step: &Block, node: &Node) -> bool {
    let target = |node: &Node| {
        node.compute().filter(|compute| compute.source.is_none()).map(|compute| compute.stores[0].to.view.buffer)
    };
    let is_piece = target(node).is_some() && target(node) == target(&step[0]);
    is_piece && step.len() < MOST_PIECES && has_one_type_each(step.iter().chain([node]))
}
