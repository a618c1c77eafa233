//! Operators that only move elements.

use super::generator::Generator;
use crate::Field::{Byte, Int};
use crate::schema::*;
use crate::{Id, Tensor};
use std::array::from_fn;

impl Generator {
    pub fn pad(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let most = [0, 2, 2, self.pick(&[0, 0, 3])];
        let margins: [[i32; 2]; 4] =
            from_fn(|axis| from_fn(|_| self.rng.i32(0..=most[axis].min(shape[axis] as i32 - 1))));
        let padded: [usize; 4] = from_fn(|axis| shape[axis] + margins[axis].iter().sum::<i32>() as usize);
        let inputs = [x, self.graph.tensor(Tensor::i32(&[4, 2]).holding(&margins))];
        let builtin = self.pick(&[PAD, PAD, MIRROR_PAD]);
        let mirror_mode = Byte(self.rng.u8(..2));
        self.rearrange(builtin, &[mirror_mode], &inputs, &padded)
    }

    /// With earlier tensors that fit, `x` itself among them, or with a new input.
    pub fn concatenate(&mut self, x: Id) -> Id {
        let axis = self.pick(&[0, 1, 2, 3, 3, 3]);
        let mut shape = self.shape(x);
        if self.rng.bool() {
            shape[axis] = self.rng.usize(1..6);
            self.input(shape);
        }
        let fits = |&part: &Id| (0..4).all(|other| other == axis || self.shape(part)[other] == shape[other]);
        let fitting = Vec::from_iter(self.earlier.iter().copied().filter(fits));
        let mut inputs = vec![x];
        for _ in 0..self.pick(&[1, 1, 2]) {
            let part = self.pick(&fitting);
            inputs.push(self.requantize(part, x));
        }
        self.rng.shuffle(&mut inputs);
        shape[axis] = inputs.iter().map(|&input| self.shape(input)[axis]).sum();
        self.rearrange(CONCATENATION, &[Int(axis)], &inputs, &shape)
    }

    pub fn transpose(&mut self, x: Id) -> Id {
        let order = self.pick(&[[0, 3, 1, 2], [0, 2, 3, 1], [0, 2, 1, 3], [0, 1, 3, 2], [2, 1, 0, 3], [3, 2, 1, 0]]);
        let inputs = [x, self.graph.ints(&order)];
        self.rearrange(TRANSPOSE, &[], &inputs, &order.map(|axis| self.shape(x)[axis]))
    }

    pub fn slice(&mut self, x: Id) -> Id {
        let ranges = self.shape(x).map(|len| {
            let len = len as i32;
            let step = self.pick(&[1, 1, 1, 1, 2, 3, -1, -2]);
            let [low, cut] = from_fn(|_| self.rng.i32(0..=len / 3) * self.rng.i32(0..2));
            // A negative bound counts from the end.
            if step > 0 { [low, len - cut, step] } else { [-1 - cut, low - 1 - len, step] }
        });
        let [begin, end, steps] =
            from_fn(|part| self.graph.tensor(Tensor::i32(&[4]).holding(&ranges.map(|range| range[part]))));
        let shape = ranges.map(|[begin, end, step]| begin.abs_diff(end).div_ceil(step.unsigned_abs()) as usize);
        self.rearrange(STRIDED_SLICE, &[], &[x, begin, end, steps], &shape)
    }

    pub fn reshape(&mut self, x: Id) -> Id {
        let [batch, height, width, channels] = self.shape(x);
        let shape = self.pick(&[
            [batch, width, height, channels],
            [1, batch * height, width, channels],
            [batch, height * width, 1, channels],
            [batch, channels, height, width],
            [batch, 1, height, width * channels],
        ]);
        self.reshaped(x, &shape)
    }

    pub fn tile(&mut self, x: Id) -> Id {
        let times = self.pick(&[[1, 2, 1, 1], [1, 1, 1, 3], [2, 1, 2, 1]]);
        let shape: [usize; 4] = from_fn(|axis| self.shape(x)[axis] * times[axis]);
        let inputs = [x, self.graph.ints(&times)];
        self.rearrange(TILE, &[], &inputs, &shape)
    }
}
