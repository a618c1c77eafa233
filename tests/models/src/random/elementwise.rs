//! Activations and arithmetic, with broadcasts.

use super::generator::{Generator, Shape};
use crate::Field::Float;
use crate::schema::*;
use crate::{Id, Tensor};

impl Generator {
    pub fn scalar(&mut self, value: f32) -> Id {
        self.graph.tensor(Tensor::f32(&[]).holding(&[value]))
    }

    /// An operator without options, whose result has the shape of its first input.
    pub fn map(&mut self, builtin: Builtin, inputs: &[Id]) -> Id {
        self.rearrange(builtin, &[], inputs, &self.shape(inputs[0]))
    }

    pub fn map_with(&mut self, builtin: Builtin, x: Id, constant: f32) -> Id {
        let constant = self.scalar(constant);
        self.map(builtin, &[x, constant])
    }

    pub fn unary(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        match self.pick(&[RELU, RELU6, LEAKY_RELU, HARD_SWISH, TANH, LOGISTIC]) {
            // The format prescribes the quantisation of these two.
            TANH => self.graph.apply(TANH, &[], &[x], self.typed(&shape, 1.0 / 128.0, 0)),
            LOGISTIC => self.graph.apply(LOGISTIC, &[], &[x], self.typed(&shape, 1.0 / 256.0, -128)),
            builtin => self.compute(builtin, &[Float(0.2)], &[x], &shape),
        }
    }

    /// With an earlier tensor or a narrower operand. It keeps the shape.
    pub fn binary(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let fits = |&other: &Id| self.shape(other).into_iter().zip(shape).all(|(from, to)| from == 1 || from == to);
        let fitting = Vec::from_iter(self.earlier.iter().copied().filter(fits));
        let other = if fitting.is_empty() || self.rng.bool() { self.narrower(shape) } else { self.pick(&fitting) };
        self.arithmetic(x, other, shape)
    }

    /// Stretches the axes of length 1: by BROADCAST_TO, or by arithmetic in which both operands stretch.
    pub fn broadcast(&mut self, x: Id) -> Id {
        let narrow = self.shape(x);
        let wide = narrow.map(|len| if len == 1 { self.pick(&[1, 2, 3]) } else { len });
        if self.one_in(3) {
            let sizes = self.graph.ints(&wide);
            return self.rearrange(BROADCAST_TO, &[], &[x, sizes], &wide);
        }
        let other = std::array::from_fn(|axis| if narrow[axis] == 1 || self.rng.bool() { wide[axis] } else { 1 });
        let other = self.operand(other);
        self.arithmetic(x, other, wide)
    }

    /// An operand that broadcasts to `shape`, and may have a lower rank.
    fn narrower(&mut self, shape: Shape) -> Id {
        let narrower = shape.map(|len| self.pick(&[1, len]));
        let missing_axes = self.pick(&[0, 0, 0, 1, 3, 4]);
        if missing_axes == 0 { self.operand(narrower) } else { self.constant(&narrower[missing_axes..]) }
    }

    pub fn arithmetic(&mut self, x: Id, other: Id, shape: Shape) -> Id {
        let mut inputs = [x, other];
        self.rng.shuffle(&mut inputs);
        let builtin = self.pick(&[ADD, SUB, MUL]);
        let options = [self.activation()];
        self.compute(builtin, &options, &inputs, &shape)
    }
}
