//! The bytes that are alive over a function's nodes.

use crate::passes::graph::Graph;

pub struct Alive {
    /// For each node: those that it starts with, and those that all earlier nodes have brought to life.
    pub before: Vec<usize>,
    born_before: Vec<usize>,
}

impl Alive {
    pub fn of(graph: &Graph) -> Self {
        let nodes = graph.indices().end;
        let mut born = vec![0; nodes + 1];
        let mut died = vec![0; nodes + 1];
        let mut alive = 0;
        for (id, users) in graph.all_users().filter(|(id, _)| !graph.buffer(*id).is_constant()) {
            let buffer = graph.buffer(id);
            let Some(last_use) = users.all().last() else { continue };
            match users.writers.first().filter(|_| !buffer.is_state()) {
                Some(&writer) => born[writer] += buffer.bytes,
                None => alive += buffer.bytes,
            }
            died[if graph.is_local(id) || graph.is_input(id) { last_use } else { nodes }] += buffer.bytes;
        }
        let mut bytes = Self { before: vec![alive], born_before: vec![0] };
        for node in 0..nodes {
            bytes.before.push(bytes.before[node] + born[node] - died[node]);
            bytes.born_before.push(bytes.born_before[node] + born[node]);
        }
        bytes
    }

    pub fn peak(&self) -> usize {
        (1..self.before.len()).map(|end| self.during(end - 1..end)).max().unwrap_or(0)
    }

    /// All that is alive at some time in `nodes`.
    pub fn during(&self, nodes: std::ops::Range<usize>) -> usize {
        self.before[nodes.start] + self.born_before[nodes.end] - self.born_before[nodes.start]
    }
}
