//! Moves work that does not depend on earlier passes out of a loop. The products of a recurrent layer's inputs become
//! one matrix product for all passes.

use super::graph::{Graph, edit_blocks};
use crate::error::Result;
use crate::ir::{BufferId, Counter, Program};
use std::collections::HashMap;

/// A smaller product is free inside the loop, which waits on the previous pass anyway.
const WORTHWHILE_MACS: u64 = 512;
/// The most memory to spend on one result for all passes.
const LARGEST_BYTES: usize = 8 << 20;

/// A node that needs nothing from earlier passes.
struct Independent {
    index: usize,
    result: BufferId,
    /// Whether that differs from pass to pass.
    varies: bool,
}

/// Without `spends_memory`, only work that is the same in each pass moves.
pub fn run(program: &mut Program, spends_memory: bool) -> Result<()> {
    if program.blocks().flatten().all(|node| node.blocks().is_empty()) {
        return Ok(());
    }
    edit_blocks(program, &mut |graph| {
        let Some(counter) = graph.around.head.map(|head| head.counter()) else { return Ok(()) };
        let nodes = independent(graph, counter);
        let is_worthwhile = |node: &Independent| {
            node.varies && graph.node(node.index).is_some_and(|node| node.macs() >= WORTHWHILE_MACS)
        };
        let batches = spends_memory && nodes.iter().any(is_worthwhile);
        for node in nodes.iter().filter(|node| batches || !node.varies) {
            hoist(graph, node, counter);
        }
        Ok(())
    })
}

fn independent(graph: &Graph, counter: Counter) -> Vec<Independent> {
    let mut varying: HashMap<BufferId, bool> = HashMap::new();
    let examine = |index: usize| {
        let [store] = &graph.compute(index)?.stores[..] else { return None };
        let result = store.to.view.buffer;
        let mut varies = false;
        for (view, _) in graph.node(index)?.uses().into_iter().filter(|(_, usage)| !usage.writes) {
            let is_written_here = !graph.users(view.buffer).writers.is_empty();
            let has_varying_contents = is_written_here && *varying.get(&view.buffer)?;
            varies |= has_varying_contents || view.stride_with(counter) != 0;
        }
        let fits = !varies || graph.buffer(result).bytes * counter.count <= LARGEST_BYTES;
        graph.producer(result).filter(|_| fits && graph.is_local(result))?;
        varying.insert(result, varies);
        Some(Independent { index, result, varies })
    };
    graph.indices().filter_map(examine).collect()
}

fn hoist(graph: &mut Graph, &Independent { index, result, varies }: &Independent, counter: Counter) {
    if varies {
        graph.copy_for_each_pass(result, counter, graph.buffer(result).bytes);
    }
    let Some(mut node) = graph.take(index) else { return };
    if let (Some(compute), true) = (node.compute_mut(), varies) {
        compute.rearrange(|view| view.at(counter, 0).splice(0, 0, &[(counter.count, view.stride_with(counter))]));
    }
    graph.effects.hoisted.push(node);
}
