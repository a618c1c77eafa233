//! Rewrites a model so that LiteRT rounds it differently, and keeps its infinities.

use crate::schema::*;
use crate::{Graph, Id, Tensor};
use bytemuck::pod_collect_to_vec;
use fastrand::Rng;

/// The most that a float is changed, relative to itself. Far above one rounding, since a sum has many.
const RELATIVE: f32 = 1.0 / (1 << 18) as f32;

/// Below -9, LiteRT's sigmoid is `exp(x)`, which is too large by up to this share.
const RELATIVE_OF_SIGMOID: f32 = 1.3e-4;

/// Anything beyond this was infinite before LiteRT clamped it, and noise moved it.
const CLAMPED: f32 = 0.999 * f32::MAX;

pub fn disturbed(graphs: &[Graph], draw: u64) -> Vec<Graph> {
    let mut noise = Noise { rng: Rng::with_seed(draw), strength: if draw == 0 { 0.0 } else { 1.0 } };
    graphs.iter().map(|graph| noise.disturb_graph(graph)).collect()
}

struct Noise {
    rng: Rng,
    strength: f32,
}

impl Noise {
    fn disturb_graph(&mut self, original: &Graph) -> Graph {
        let mut graph = Graph { operators: Vec::new(), ..original.clone() };
        for tensor in graph.tensors.iter_mut().filter(|tensor| tensor.kind == Type::F32) {
            let values: Vec<f32> = pod_collect_to_vec(&tensor.data);
            tensor.data = values.iter().flat_map(|value| (value * self.factor(RELATIVE)).to_le_bytes()).collect();
        }
        graph.inputs = original.inputs.iter().map(|&input| self.intercept(&mut graph, input, RELATIVE)).collect();
        for operator in &original.operators {
            let relative = if operator.builtin == LOGISTIC { RELATIVE_OF_SIGMOID } else { RELATIVE };
            let position = graph.operators.len();
            graph.operators.push(operator.clone());
            let outputs = operator.outputs.iter().map(|&output| self.intercept(&mut graph, output, relative));
            graph.operators[position].outputs = outputs.collect();
        }
        graph
    }

    fn factor(&mut self, relative: f32) -> f32 {
        1.0 + self.strength * relative * (2.0 * self.rng.f32() - 1.0)
    }

    /// The tensor to write in place of `target`. Adds the operators that make a float `target` from it.
    fn intercept(&mut self, graph: &mut Graph, target: Id, relative: f32) -> Id {
        let tensor = graph.tensors[target].clone();
        if tensor.kind != Type::F32 {
            return target;
        }
        let exact = graph.tensor(tensor.clone());
        let factors = Vec::from_iter((0..tensor.elements()).map(|_| self.factor(relative)));
        let factors = graph.tensor(tensor.clone().holding(&factors));
        let noisy = graph.apply(MUL, &[], &[exact, factors], tensor.clone());
        let unclamped_above = graph.tensor(tensor);
        unclamp(graph, GREATER, CLAMPED, noisy, unclamped_above);
        unclamp(graph, LESS, -CLAMPED, unclamped_above, target);
        exact
    }
}

/// Copies `source` to `target`, with infinity for what is beyond `limit`.
fn unclamp(graph: &mut Graph, comparison: Builtin, limit: f32, source: Id, target: Id) {
    let flags = Tensor::new(Type::Bool, &graph.tensors[source].shape);
    let [limit, infinity] =
        [limit, limit * f32::INFINITY].map(|value| graph.tensor(Tensor::f32(&[]).holding(&[value])));
    let is_beyond = graph.apply(comparison, &[], &[source, limit], flags);
    graph.push(SELECT_V2, &[], &[is_beyond, infinity, source], &[target]);
}
