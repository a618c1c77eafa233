//! Operators that write over a part of a tensor, or over all of it.

use super::generator::{Generator, Shape};
use crate::schema::*;
use crate::{Id, Tensor};

impl Generator {
    /// Any overwrite, between operators that fusion may join it with. The last of them reads the old values too.
    pub fn overwrite_among_others(&mut self, x: Id) -> Id {
        let old = self.any_of(&[Self::unary, Self::binary], x);
        let new = self.any_of(&[Self::update_slice, Self::update_slice, Self::set_diagonal], old);
        self.arithmetic(new, old, self.shape(x))
    }

    /// New values for `x`. They may come from `x` itself, and may be computed.
    fn update(&mut self, x: Id, shape: Shape) -> Id {
        let old_shape = self.shape(x);
        let is_part = (0..4).all(|axis| shape[axis] <= old_shape[axis]);
        let source = if is_part && !self.one_in(3) {
            let begin = [0, 1, 2, 3].map(|axis| self.rng.usize(..=old_shape[axis] - shape[axis]));
            let inputs = [x, self.graph.ints(&begin), self.graph.ints(&shape)];
            self.rearrange(SLICE, &[], &inputs, &shape)
        } else {
            self.operand(shape)
        };
        let update = if self.one_in(3) { source } else { self.unary(source) };
        self.requantize(update, x)
    }

    /// It keeps the shape. In a loop, it may write one row in each pass.
    pub fn update_slice(&mut self, x: Id) -> Id {
        // LiteRT has no kernel for uint8.
        if self.kind == Type::U8 {
            return self.set_diagonal(x);
        }
        let shape = self.shape(x);
        let mut part = shape;
        let starts = if let Some(counter) = self.counter.filter(|_| self.rng.bool()) {
            part[1] = 1;
            let along_height = self.graph.ints(&[0, 1, 0, 0]);
            self.rearrange(MUL, &[], &[counter, along_height], &[4])
        } else {
            if self.rng.bool() {
                part = shape.map(|len| if self.rng.bool() { len } else { self.rng.usize(1..=len) });
            }
            self.integers(&[4])
        };
        let update = self.update(x, part);
        self.rearrange(DYNAMIC_UPDATE_SLICE, &[], &[x, update, starts], &shape)
    }

    /// It keeps the shape.
    pub fn set_diagonal(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let [batch, height, width, channels] = shape;
        // The diagonal of a 1x1 matrix is all of it.
        let matrices = if self.one_in(3) { [batch, height * width * channels, 1, 1] } else { shape };
        let [_, count, rows, columns] = matrices;
        let old = self.reshaped(x, &matrices);
        let diagonals = self.update(old, [batch, count, 1, rows.min(columns)]);
        let inputs = [old, self.reshaped(diagonals, &[batch, count, rows.min(columns)])];
        let changed = self.rearrange(MATRIX_SET_DIAG, &[], &inputs, &matrices);
        self.reshaped(changed, &shape)
    }

    /// Adds the rows of `x` into zeros: each to a place of its own, or to any, so that some meet and some stay zero.
    pub fn scatter(&mut self, x: Id) -> Id {
        let [batch, height, width, channels] = self.shape(x);
        let rows = batch * height;
        let is_whole = self.rng.bool();
        let places = if is_whole { rows } else { self.rng.usize(1..=rows + 2) };
        let indices = if is_whole {
            let mut order = Vec::from_iter(0..rows as i32);
            if self.rng.bool() {
                self.rng.shuffle(&mut order);
            }
            self.graph.tensor(Tensor::i32(&[batch, height, 1]).holding(&order))
        } else {
            let inputs = [self.integers(&[batch, height, 1]), self.integer(places)];
            self.rearrange(FLOOR_MOD, &[], &inputs, &[batch, height, 1])
        };
        let shape = [places, width, channels];
        let inputs = [indices, x, self.graph.ints(&shape)];
        let scattered = self.graph.apply(SCATTER_ND, &[], &inputs, self.like(x, &shape));
        self.reshaped(scattered, &[1, places, width, channels])
    }
}
