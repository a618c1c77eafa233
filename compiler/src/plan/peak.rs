//! What is in memory when most is, for a model that does not fit.

use super::lifetimes::Life;
use crate::error::printable;
use crate::ir::{BufferId, Function, Kind, Node, operator_names};
use std::collections::HashMap;

const MOST_LINES: usize = 20;

pub fn describe(lives: &[Life], function: &Function, state_bytes: usize) -> String {
    let names = names(function);
    let step = super::arena::busiest(lives).step;
    let mut alive = Vec::from_iter(lives.iter().filter(|life| (life.first..=life.last).contains(&step)));
    alive.sort_by_key(|life| std::cmp::Reverse(life.bytes));
    let tensors = alive
        .iter()
        .take(MOST_LINES)
        .map(|life| (life.bytes, names.get(&life.buffer).map_or("a tensor", String::as_str)));
    let state = (state_bytes > 0).then_some((state_bytes, "the state"));
    let lines = tensors.chain(state).map(|(bytes, name)| format!("\n  {bytes:>9} bytes: {name}"));
    format!("Alive at the peak:{}", String::from_iter(lines))
}

/// Each buffer by where it comes from.
fn names(function: &Function) -> HashMap<BufferId, String> {
    let inputs = function.inputs.iter().map(|port| (port.view.buffer, format!("input `{}`", printable(&port.name))));
    let mut names = HashMap::from_iter(inputs);
    let mut step = 0;
    let mut name_results = |node: &Node| {
        let Kind::Step { body } = &node.kind else { return };
        let results =
            body.iter().filter(|node| !node.is_slide()).flat_map(Node::uses).filter(|(_, usage)| usage.writes);
        for (view, _) in results {
            let name =
                || format!("{}{:?} from step {step} ({})", view.dtype, view.dims, operator_names(body).join(" "));
            names.entry(view.buffer).or_insert_with(name);
        }
        step += 1;
    };
    function.body.iter().for_each(|node| node.walk(&mut name_results));
    names
}
