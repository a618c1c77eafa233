//! Weights, and the layers that have no sliding window.

use super::generator::Generator;
use crate::Field::{Byte, Float, Int};
use crate::schema::*;
use crate::{Id, Tensor};

impl Generator {
    /// Weights whose output channels lie along `axis`. Their sums are about as large as what they multiply.
    pub fn weights(&mut self, shape: &[usize], axis: usize) -> Id {
        let len: usize = shape.iter().product();
        let largest = (3.0 * shape[axis] as f32 / len as f32).sqrt();
        let scale_count = if self.kind == Type::I8 && !self.one_in(3) { shape[axis] } else { 1 };
        let scales = Vec::from_iter((0..scale_count).map(|_| largest / 127.0 * (0.3 + self.rng.f32())));
        let weights = match self.kind {
            Type::I8 => Tensor { scales, quantized_axis: axis, ..Tensor::new(Type::I8, shape) }
                .holding(&Vec::from_iter((0..len).map(|_| self.rng.i8(-127..=127)))),
            Type::U8 => {
                let zero_point = self.rng.i64(120..136);
                self.filled(Tensor { scales, zero_point, ..Tensor::new(Type::U8, shape) })
            }
            _ => Tensor::f32(shape).holding(&Vec::from_iter((0..len).map(|_| largest * (2.0 * self.rng.f32() - 1.0)))),
        };
        self.graph.tensor(weights)
    }

    /// Weights to multiply `x` by, and a bias. A bias of zeros leaves a window of zeros exactly zero.
    pub fn parameters(&mut self, x: Id, shape: &[usize], axis: usize) -> [Id; 2] {
        let weights = self.weights(shape, axis);
        let channels = shape[axis];
        let bias = if self.is_float() {
            self.filled(Tensor::f32(&[channels]))
        } else {
            let input_scale = self.graph.tensors[x].scales[0];
            let scales = self.graph.tensors[weights].scales.iter().map(|scale| scale * input_scale).collect();
            let values = Vec::from_iter((0..channels).map(|_| self.rng.i32(-3000..3000)));
            Tensor { scales, ..Tensor::i32(&[channels]) }.holding(&values)
        };
        let bias = if self.one_in(3) { bias.holding(&vec![0_u32; channels]) } else { bias };
        [weights, self.graph.tensor(bias)]
    }

    pub fn dense(&mut self, x: Id) -> Id {
        let units = self.channels();
        self.dense_with(x, units)
    }

    pub fn dense_with(&mut self, x: Id, units: usize) -> Id {
        let [batch, height, width, channels] = self.shape(x);
        let [weights, bias] = self.parameters(x, &[units, channels], 0);
        let keeps_rank = Byte(1);
        let options = [self.activation(), Byte(0), keeps_rank];
        self.compute(FULLY_CONNECTED, &options, &[x, weights, bias], &[batch, height, width, units])
    }

    /// Products of the matrices of `x` with others, which may be data too, as in attention.
    pub fn matmul(&mut self, x: Id) -> Id {
        // LiteRT has no kernel for uint8.
        if self.kind == Type::U8 {
            return self.dense(x);
        }
        let [batch, heads, rows, depth] = self.shape(x);
        let columns = if rows <= 48 && self.rng.bool() { rows } else { self.channels() };
        let is_transposed = self.rng.bool();
        let other = if is_transposed {
            self.operand([batch, heads, columns, depth])
        } else {
            self.operand([1, heads, depth, columns])
        };
        let shape = [batch, heads, rows, columns];
        let output = self.typed(&shape, 0.03 * (depth as f32).sqrt(), 0);
        self.graph.apply(BATCH_MATMUL, &[Byte(0), Byte(is_transposed.into())], &[x, other], output)
    }

    pub fn softmax(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        // LiteRT's int8 kernel aborts if a row's exponentials sum to 512 or more.
        if shape[3] >= 256 {
            return self.unary(x);
        }
        self.graph.apply(SOFTMAX, &[Float(1.0)], &[x], self.typed(&shape, 1.0 / 256.0, -128))
    }

    /// Often followed by a broadcast back, as normalisation and squeeze-and-excite do.
    pub fn reduce(&mut self, x: Id) -> Id {
        let axes = self.pick::<&[usize]>(&[&[1, 2], &[3], &[1], &[2], &[0, 2, 3]]);
        let mut shape = self.shape(x);
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let inputs = [x, self.graph.ints(axes)];
        let keeps_rank = [Byte(1)];
        let reduced = match self.pick(&[MEAN, MEAN, SUM, REDUCE_MAX]) {
            REDUCE_MAX => {
                let largest = self.rearrange(REDUCE_MAX, &keeps_rank, &inputs, &shape);
                // With nothing finite to choose, LiteRT gives the lowest float, on which any later sum may overflow.
                if self.is_float() { self.map_with(MAXIMUM, largest, -1e9) } else { largest }
            }
            builtin => self.compute(builtin, &keeps_rank, &inputs, &shape),
        };
        if self.rng.bool() { reduced } else { self.compute(SUB, &[], &[x, reduced], &self.shape(x)) }
    }

    pub fn resize(&mut self, x: Id) -> Id {
        let [batch, height, width, channels] = self.shape(x);
        let size =
            if self.rng.bool() { [2 * height, 2 * width] } else { [self.rng.usize(2..20), self.rng.usize(2..20)] };
        let inputs = [x, self.graph.ints(&size)];
        let shape = [batch, size[0], size[1], channels];
        let [corners, centers] = self.pick(&[[0, 0], [1, 0], [0, 1]]).map(Byte);
        if self.rng.bool() {
            self.rearrange(RESIZE_BILINEAR, &[Int(0), Int(0), corners, centers], &inputs, &shape)
        } else {
            self.rearrange(RESIZE_NEAREST_NEIGHBOR, &[corners, centers], &inputs, &shape)
        }
    }
}
