//! The inputs that steps read where the caller has them, which saves a copy into the arena.

use crate::ir::{BufferId, Function, Port};
use crate::passes::place::FEWEST_BORROWED_BYTES;
use crate::plan::Plan;
use std::collections::{HashMap, HashSet};

/// Their positions among the function's inputs.
pub fn borrowed_inputs(plan: &Plan, function: &Function) -> Vec<usize> {
    let bytes = |port: &Port| port.view.len() * port.view.dtype.size();
    // A place that is larger than its input is read past the end.
    let is_candidate =
        |port: &&Port| bytes(port) >= FEWEST_BORROWED_BYTES && plan.place(port.view.buffer).len() == bytes(port);
    let candidates = function.inputs.iter().filter(is_candidate);
    let alignments =
        HashMap::<BufferId, _>::from_iter(candidates.map(|port| (port.view.buffer, port.view.dtype.size())));
    if plan.machine.is_microcontroller() || alignments.is_empty() {
        return Vec::new();
    }
    let mut needs_arena = HashSet::<BufferId>::from_iter(function.outputs.iter().map(|port| port.view.buffer));
    for node in &function.body {
        node.walk(&mut |node| needs_arena.extend(node.condition().map(|condition| condition.buffer)));
        node.visit(&mut |view, usage| {
            if alignments.get(&view.buffer).is_some_and(|&alignment| usage.writes || view.dtype.size() > alignment) {
                needs_arena.insert(view.buffer);
            }
        });
    }
    let is_borrowed = |buffer: BufferId| alignments.contains_key(&buffer) && !needs_arena.contains(&buffer);
    (0..function.inputs.len()).filter(|&position| is_borrowed(function.inputs[position].view.buffer)).collect()
}
