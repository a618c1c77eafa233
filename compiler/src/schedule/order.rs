//! Finishes one branch of a model before it starts the next, where that lowers the peak of memory.

use super::alive::Alive;
use crate::ir::{BufferId, Kind, Node};
use crate::passes::graph::Graph;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

pub fn for_the_peak(graph: &mut Graph) {
    let nodes = Vec::from_iter(graph.indices().filter_map(|index| graph.node(index)));
    // A check guards what follows it.
    if nodes.len() < graph.indices().len() || nodes.iter().any(|node| node.can_fail()) {
        return;
    }
    let mut sources = sources(&nodes);
    hungriest_first(graph, &nodes, &mut sources);
    let order = depth_first(&sources);
    if order.is_sorted() {
        return;
    }
    let peak = Alive::of(graph).peak();
    rearrange(graph, &order);
    if Alive::of(graph).peak() >= peak {
        let mut back = Vec::from_iter(graph.indices());
        back.sort_by_key(|&index| order[index]);
        rearrange(graph, &back);
    }
}

/// For each node, the nodes that must run before it.
fn sources(nodes: &[&Node]) -> Vec<Vec<usize>> {
    let mut last_writers = HashMap::<BufferId, usize>::new();
    let mut readers_since = HashMap::<BufferId, Vec<usize>>::new();
    // A custom operator may have effects of its own.
    let mut last_call = None;
    let sources_of = |(index, node): (usize, &&Node)| {
        let mut sources = BTreeSet::new();
        if !matches!(node.kind, Kind::Compute(_)) {
            sources.extend(last_call.replace(index));
        }
        for (view, usage) in node.uses() {
            sources.extend(last_writers.get(&view.buffer));
            let readers = readers_since.entry(view.buffer).or_default();
            if usage.writes {
                sources.extend(readers.drain(..));
                last_writers.insert(view.buffer, index);
            } else {
                readers.push(index);
            }
        }
        sources.into_iter().filter(|&source| source != index).collect()
    };
    nodes.iter().enumerate().map(sources_of).collect()
}

/// Sorts each node's sources by how much more they need on the way than they leave, as Sethi and Ullman do for registers.
fn hungriest_first(graph: &Graph, nodes: &[&Node], sources: &mut [Vec<usize>]) {
    let result_bytes = |node: &&Node| {
        let written = node.uses().into_iter().filter(|(_, usage)| usage.writes).map(|(view, _)| view.buffer);
        BTreeSet::from_iter(written).into_iter().map(|buffer| graph.buffer(buffer).bytes).sum::<usize>()
    };
    let results = Vec::from_iter(nodes.iter().map(result_bytes));
    let mut needs = Vec::<usize>::new();
    for (index, sources) in sources.iter_mut().enumerate() {
        sources.sort_by_key(|&source| Reverse(needs[source] - results[source]));
        let mut held = 0;
        let mut need = 0;
        for &source in sources.iter() {
            need = need.max(needs[source].saturating_add(held));
            held += results[source];
        }
        needs.push(need.max(held + results[index]));
    }
}

/// Each node straight after the last of its sources.
fn depth_first(sources: &[Vec<usize>]) -> Vec<usize> {
    let needed = BTreeSet::from_iter(sources.iter().flatten().copied());
    let ends = (0..sources.len()).filter(|index| !needed.contains(index));
    let mut pending = Vec::from_iter(ends.rev().map(|index| (index, false)));
    let mut is_seen = vec![false; sources.len()];
    let mut order = Vec::new();
    while let Some((index, is_ready)) = pending.pop() {
        if is_ready {
            order.push(index);
        } else if !std::mem::replace(&mut is_seen[index], true) {
            pending.push((index, true));
            pending.extend(sources[index].iter().rev().map(|&source| (source, false)));
        }
    }
    order
}

fn rearrange(graph: &mut Graph, order: &[usize]) {
    let nodes = Vec::from_iter(order.iter().filter_map(|&index| graph.take(index)));
    nodes.into_iter().enumerate().for_each(|(index, node)| graph.put(index, node));
}
