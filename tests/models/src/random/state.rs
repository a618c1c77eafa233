//! What carries over from call to call: resource variables, and the state of fused recurrent operators.

use super::generator::Generator;
use crate::Field::{Byte, Float, Int};
use crate::schema::*;
use crate::{Graph, Id, Tensor};

/// The two bounded ReLUs, and tanh. Any other would show that LiteRT's LSTM clamps an infinite sum.
const CELL_ACTIVATIONS: [u8; 4] = [2, 3, 4, 4];

/// A tensor of rank 4, read as sequences.
struct Sequences {
    input: Id,
    is_time_major: bool,
    batch: usize,
    features: usize,
    units: usize,
}

impl Generator {
    /// Mixes `x` with a resource variable, and keeps `x`, the mix or a changed old value for the next call.
    pub fn remember(&mut self, x: Id) -> Id {
        let shape = self.shape(x);
        let name = format!("state{}", self.subgraphs.len());
        let mut start = Graph::default();
        start.initialize(&name, self.filled(self.like(x, &shape)));
        let options = [self.subgraph(start)];
        self.graph.push(CALL_ONCE, &options, &[], &[]);

        let handle = self.graph.variable(&name);
        let old = self.graph.apply(READ_VARIABLE, &[], &[handle], self.like(x, &shape));
        self.earlier.push(old);
        let mixed = self.rearrange(ADD, &[], &[x, old], &shape);
        let kept = if self.one_in(3) { self.update_slice(old) } else { self.pick(&[x, mixed]) };
        self.graph.push(ASSIGN_VARIABLE, &[], &[handle, kept], &[]);
        mixed
    }

    fn state(&mut self, shape: &[usize]) -> Id {
        self.graph.tensor(Tensor { is_variable: true, ..Tensor::f32(shape) })
    }

    fn units(&mut self) -> usize {
        self.pick(&[1, 3, 4, 8, 17])
    }

    fn sequences(&mut self, x: Id) -> Sequences {
        let [images, height, width, features] = self.shape(x);
        let is_time_major = self.rng.bool();
        Sequences {
            input: self.reshaped(x, &[images * height, width, features]),
            is_time_major,
            batch: if is_time_major { width } else { images * height },
            features,
            units: self.units(),
        }
    }

    pub fn rnn(&mut self, x: Id) -> Id {
        let [images, height, width, _] = self.shape(x);
        let Sequences { input, is_time_major, batch, features, units } = self.sequences(x);
        let [weights, bias] = self.parameters(x, &[units, features], 0);
        let inputs = [input, weights, self.weights(&[units, units], 0), bias, self.state(&[batch, units])];
        let options = [Byte(is_time_major.into()), Byte(self.pick(&CELL_ACTIVATIONS))];
        let hidden = self.compute(UNIDIRECTIONAL_SEQUENCE_RNN, &options, &inputs, &[images * height, width, units]);
        self.reshaped(hidden, &[images, height, width, units])
    }

    pub fn lstm(&mut self, x: Id) -> Id {
        let [images, height, width, channels] = self.shape(x);
        // LiteRT takes a step of nothing but NaN and zeros for one of zeros, so each gets a feature that is neither.
        let parts = [x, self.constant(&[images, height, width, 1])];
        let widened = self.rearrange(CONCATENATION, &[Int(3)], &parts, &[images, height, width, channels + 1]);
        let Sequences { input, is_time_major, batch, features, units } = self.sequences(widened);
        let input_weights = [(); 4].map(|()| self.weights(&[units, features], 0));
        let recurrent_weights = [(); 4].map(|()| self.weights(&[units, units], 0));
        let peepholes = if self.one_in(3) { [(); 3].map(|()| self.constant(&[units])) } else { [Graph::ABSENT; 3] };
        let biases = [(); 4].map(|()| self.constant(&[units]));
        let projection = if self.one_in(3) { self.parameters(x, &[units, units], 0) } else { [Graph::ABSENT; 2] };
        let states = [(); 2].map(|()| self.state(&[batch, units]));
        let inputs =
            [&[input][..], &input_weights, &recurrent_weights, &peepholes, &biases, &projection, &states].concat();
        let [cell_clip, projection_clip] = [(); 2].map(|()| Float(self.pick(&[0.0, 1.5])));
        let options = [Byte(self.pick(&CELL_ACTIVATIONS)), cell_clip, projection_clip, Byte(is_time_major.into())];
        let hidden = self.compute(UNIDIRECTIONAL_SEQUENCE_LSTM, &options, &inputs, &[images * height, width, units]);
        self.reshaped(hidden, &[images, height, width, units])
    }

    /// Each pixel has a memory of its own.
    pub fn svdf(&mut self, x: Id) -> Id {
        let [images, height, width, features] = self.shape(x);
        let pixels = images * height * width;
        let units = self.units();
        let rank = self.pick(&[1, 2]);
        let memory = self.pick(&[1, 2, 3]);
        let filters = units * rank;
        let inputs = [
            self.reshaped(x, &[pixels, features]),
            self.weights(&[filters, features], 0),
            self.weights(&[filters, memory], 0),
            self.constant(&[units]),
            self.state(&[pixels, memory * filters]),
        ];
        let options = [Int(rank), self.activation()];
        let filtered = self.compute(SVDF, &options, &inputs, &[pixels, units]);
        self.reshaped(filtered, &[images, height, width, units])
    }
}
