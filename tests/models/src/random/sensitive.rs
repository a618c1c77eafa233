//! Float steps that turn a small error near zero into a large one.

use super::generator::Generator;
use crate::schema::*;
use crate::{Id, Tensor};

/// What models add to a divisor that may be zero.
const EPSILON: f32 = 1e-6;

/// A comparison with zero itself would tell where a sigmoid underflows, which kernels do at different points.
const NEARLY_ZERO: f32 = 1e-30;

impl Generator {
    fn one_minus(&mut self, x: Id) -> Id {
        let one = self.scalar(1.0);
        self.compute(SUB, &[], &[one, x], &self.shape(x))
    }

    /// A root, a division or a comparison of `x`.
    pub fn magnify(&mut self, x: Id) -> Id {
        self.any_of(&[Self::root, Self::soft_sign, Self::normalize, Self::threshold], x)
    }

    fn root(&mut self, x: Id) -> Id {
        // The root of a negative number is a NaN that no input brought.
        let radicand = if self.one_in(8) { x } else { self.map(ABS, &[x]) };
        self.map(SQRT, &[radicand])
    }

    fn soft_sign(&mut self, x: Id) -> Id {
        let magnitude = self.map(ABS, &[x]);
        let divisor = self.map_with(ADD, magnitude, EPSILON);
        self.map(DIV, &[x, divisor])
    }

    fn normalize(&mut self, x: Id) -> Id {
        let square = self.map(SQUARE, &[x]);
        let radicand = self.map_with(ADD, square, EPSILON * EPSILON);
        let factor = self.map(RSQRT, &[radicand]);
        self.map(MUL, &[x, factor])
    }

    fn threshold(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let (comparison, limit) = self.pick(&[(GREATER, NEARLY_ZERO), (LESS, -NEARLY_ZERO)]);
        let limit = self.scalar(limit);
        let holds = self.graph.apply(comparison, &[], &[x, limit], Tensor::new(Type::Bool, &shape));
        if self.rng.bool() {
            return self.compute(CAST, &[], &[holds], &shape);
        }
        let other = self.operand(shape);
        self.compute(SELECT_V2, &[], &[holds, other, x], &shape)
    }

    /// A loop whose body is a recurrent cell.
    pub fn gated_loop(&mut self, x: Id) -> Id {
        let cell = self.pick(&[Self::magnified_cell, Self::magnified_cell, Self::blending_cell, Self::decaying_cell]);
        self.repeat_with(x, cell)
    }

    /// A sigmoid that is often far into its tails.
    fn gate(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let sums = if self.rng.bool() { self.dense_with(x, shape[3]) } else { self.binary(x) };
        let steepness = self.pick(&[1.0, -6.0, -12.0]);
        let logits = self.map_with(MUL, sums, steepness);
        self.map(LOGISTIC, &[logits])
    }

    fn magnified_cell(&mut self, state: Id) -> Id {
        let gate = self.gate(state);
        let value = self.operand(self.shape(state));
        let gated = self.map(MUL, &[gate, value]);
        self.magnify(gated)
    }

    /// As in a GRU.
    fn blending_cell(&mut self, state: Id) -> Id {
        let gate = self.gate(state);
        let complement = self.one_minus(gate);
        let sums = self.binary(state);
        let candidate = self.map(TANH, &[sums]);
        let terms = [self.map(MUL, &[gate, state]), self.map(MUL, &[complement, candidate])];
        self.map(ADD, &terms)
    }

    /// As in an RG-LRU, whose root is NaN if the gate falls below zero.
    fn decaying_cell(&mut self, state: Id) -> Id {
        let gate = self.gate(state);
        let exponent = self.map_with(MUL, gate, -8.0);
        let decay = self.map(EXP, &[exponent]);
        let square = self.map(SQUARE, &[decay]);
        let rest = self.one_minus(square);
        let share = self.map(SQRT, &[rest]);
        let value = self.operand(self.shape(state));
        let terms = [self.map(MUL, &[decay, state]), self.map(MUL, &[share, value])];
        self.map(ADD, &terms)
    }
}
