//! Loops and branches.

use super::generator::{Generator, Step};
use crate::Field::{self, Int};
use crate::schema::*;
use crate::{Graph, Id, Tensor};

/// Steps that keep the shape and need no subgraph.
const INNER_STEPS: &[Step] = &[
    Generator::residual,
    Generator::binary,
    Generator::update_slice,
    Generator::overwrite_among_others,
    Generator::mix_row,
];

impl Generator {
    /// Adds a subgraph, and gives the option that refers to it.
    pub fn subgraph(&mut self, graph: Graph) -> Field {
        self.subgraphs.push(graph);
        Int(self.subgraphs.len())
    }

    fn inner_step(&mut self, x: Id) -> Id {
        let changed = self.any_of(INNER_STEPS, x);
        let activated = if self.rng.bool() { self.unary(changed) } else { changed };
        self.requantize(activated, x)
    }

    /// Combines `x` with one row of an earlier tensor. In a loop, that is the row of this pass.
    fn mix_row(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let [batch, height, width, channels] = shape;
        let position = self.counter.unwrap_or_else(|| self.integers(&[]));
        let rows = self.graph.ints(&[height]);
        let index = self.rearrange(FLOOR_MOD, &[], &[position, rows], &[1]);
        let sequence = self.operand(shape);
        let row = self.rearrange(GATHER, &[Int(1)], &[sequence, index], &[batch, 1, width, channels]);
        self.arithmetic(x, row, shape)
    }

    pub fn repeat(&mut self, x: Id) -> Id {
        self.repeat_with(x, Self::inner_step)
    }

    /// A WHILE loop over a counter, its limit and two tensors. The body updates one by `step`, and may swap them.
    pub fn repeat_with(&mut self, x: Id, step: Step) -> Id {
        let shape = self.shape(x);
        let carried = self.like(x, &shape);
        let ports = [Tensor::i32(&[]), Tensor::i32(&[]), carried.clone(), carried];

        let mut condition = Graph::default();
        let [counter, limit, ..] = ports.clone().map(|port| condition.input(port));
        let goes_on = condition.apply(LESS, &[], &[counter, limit], Tensor::new(Type::Bool, &[]));
        let body = self.nested().body(&ports, step);
        let options = [self.subgraph(condition.returning(&[goes_on])), self.subgraph(body)];

        let second = self.operand(shape);
        let inputs = [self.integer(0), self.integers(&[]), x, self.requantize(second, x)];
        let outputs = ports.map(|port| self.graph.tensor(port));
        self.graph.push(WHILE, &options, &inputs, &outputs);
        self.compute(ADD, &[], &outputs[2..], &shape)
    }

    fn body(mut self, ports: &[Tensor; 4], step: Step) -> Graph {
        let [counter, limit, first, second] = ports.clone().map(|port| self.graph.input(port));
        self.earlier = vec![first, second];
        self.counter = Some(counter);
        let one = self.integer(1);
        let next = self.rearrange(ADD, &[], &[counter, one], &[]);
        let updated = step(&mut self, first);
        // LiteRT gives wrong answers if a body returns one of its inputs at another position, so it returns a copy.
        let shape = self.shape(first);
        let [first, second] = match self.rng.u32(..3) {
            0 => [updated, second],
            1 => [updated, self.reshaped(first, &shape)],
            _ => [self.reshaped(second, &shape), updated],
        };
        self.graph.returning(&[next, limit, first, second])
    }

    /// An IF, whose condition may be known at build time.
    pub fn branch(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let options = [(); 2].map(|()| {
            let mut arm = self.nested();
            let input = arm.graph.input(self.like(x, &shape));
            arm.earlier.push(input);
            let output = arm.inner_step(input);
            self.subgraph(arm.graph.returning(&[output]))
        });
        let compared = [self.integers(&[]), self.integer(2)];
        let condition = self.graph.apply(LESS, &[], &compared, Tensor::new(Type::Bool, &[]));
        self.graph.apply(IF, &options, &[condition, x], self.like(x, &shape))
    }
}
