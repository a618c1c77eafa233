//! What a compiled model costs.

use crate::ir::{Block, Compute, Kind, Node, operator_names};
use crate::plan::Plan;

/// What a compiled model costs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The size of an instance.
    pub arena_bytes: usize,
    /// The most bytes that are alive at once, in the chosen order of steps.
    pub arena_lower_bound_bytes: usize,
    /// The part of the arena that lives from call to call.
    pub state_bytes: usize,
    /// The constants in the binary.
    pub weight_bytes: usize,
    /// The steps of all signatures, in order.
    pub steps: Vec<StepReport>,
}

/// One use of a generated function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepReport {
    /// The operators of the model that it does the work of.
    pub operators: Vec<String>,
    /// The one among those that does its products, or else the first.
    pub main_operator: Option<String>,
    /// Whether it computes nothing, and only pads or copies for those operators.
    pub only_moves: bool,
    /// The shape that it loops over. For a step that runs in strips, that of one strip.
    pub dims: Vec<usize>,
    /// How often one call of the model runs it. A loop of unknown length counts once.
    pub runs: u64,
    /// Its multiply-accumulates in all those runs.
    pub macs: u64,
}

impl StepReport {
    fn of(body: &Block, runs: u64) -> Self {
        let moves = |node: &Node| {
            let is_fill = |compute: &Compute| compute.source.is_none() && compute.formula.loads().next().is_none();
            node.is_slide() || node.compute().is_some_and(|compute| is_fill(compute) || compute.as_copy().is_some())
        };
        let mut products = Vec::new();
        body.iter()
            .for_each(|node| node.walk(&mut |node| products.extend(node.origins.first().filter(|_| node.macs() > 0))));
        let operators = operator_names(body);
        Self {
            main_operator: products.first().map(|origin| origin.name.to_string()).or(operators.first().cloned()),
            only_moves: body.iter().all(moves),
            operators,
            dims: body[0].compute().map_or(Vec::new(), |compute| compute.dims.to_vec()),
            runs,
            macs: body.iter().map(Node::macs).fold(0, u64::saturating_add).saturating_mul(runs),
        }
    }
}

impl Report {
    pub(crate) fn of(plan: &Plan) -> Self {
        let mut steps = Vec::new();
        for node in plan.program.functions.iter().flat_map(|function| &function.body) {
            node.walk_counting(1, &mut |node, runs| {
                if let Kind::Step { body } = &node.kind {
                    steps.push(StepReport::of(body, runs));
                }
            });
        }
        Self {
            arena_bytes: plan.arena_bytes,
            arena_lower_bound_bytes: plan.lower_bound_bytes,
            state_bytes: plan.state_bytes,
            weight_bytes: plan.weights.len(),
            steps,
        }
    }
}
