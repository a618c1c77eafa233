//! What is in memory when most is, for a model that does not fit.

use super::{Life, Plan};
use crate::error::printable;
use crate::ir::{BufferId, Function, Kind, Node, operator_names};
use std::collections::HashMap;

const MOST_LINES: usize = 20;

pub fn describe(plan: &Plan) -> String {
    let functions = plan.program.functions.iter().zip(&plan.lives);
    let top = |lives: &[Life]| lives.iter().map(|life| plan.place(life.buffer).end).max();
    let Some((function, lives)) = functions.max_by_key(|(_, lives)| top(lives)) else { return String::new() };
    let state_bytes = plan.state_bytes;
    let names = names(function);
    let step = super::arena::busiest(lives).step;
    let mut alive = Vec::from_iter(lives.iter().filter(|life| (life.first..=life.last).contains(&step)));
    alive.sort_by_key(|life| std::cmp::Reverse(life.bytes));
    let line = |bytes: usize, what: &str| format!("\n  {bytes:>9} bytes: {what}");
    let tensor = |life: &&Life| {
        let name = names.get(&life.buffer).map_or("a tensor", String::as_str);
        match life.overlap.filter(|overlap| step <= lives[overlap.index].last) {
            Some(overlap) if overlap.shared_bytes == life.bytes => String::new(),
            Some(overlap) => line(life.bytes - overlap.shared_bytes, &format!("{name}, beside what it overwrites")),
            None => line(life.bytes, name),
        }
    };
    let state = (state_bytes > 0).then(|| line(state_bytes, "the state"));
    format!("Alive at the peak:{}", String::from_iter(alive.iter().take(MOST_LINES).map(tensor).chain(state)))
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
