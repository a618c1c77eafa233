//! The graph under construction, the choice of its steps, and what all steps share.

use super::{Size, inputs, pick};
use crate::schema::{Builtin, QUANTIZE, RESHAPE, Type};
use crate::{Field, Graph, Id, Tensor};
use fastrand::Rng;

/// Batch, height, width and channels.
pub type Shape = [usize; 4];

/// Adds a few operators that read the given tensor, and gives their result.
pub type Step = fn(&mut Generator, Id) -> Id;

/// Each step, and how often it is chosen.
const STEPS: &[(Step, usize)] = &[
    (Generator::conv, 3),
    (Generator::conv_3x3, 2),
    (Generator::depthwise, 2),
    (Generator::transpose_conv, 1),
    (Generator::pool, 1),
    (Generator::residual, 2),
    (Generator::dense, 1),
    (Generator::matmul, 1),
    (Generator::softmax, 1),
    (Generator::reduce, 1),
    (Generator::resize, 1),
    (Generator::binary, 2),
    (Generator::broadcast, 1),
    (Generator::unary, 1),
    (Generator::pad, 2),
    (Generator::concatenate, 2),
    (Generator::transpose, 1),
    (Generator::slice, 1),
    (Generator::reshape, 1),
    (Generator::tile, 1),
    (Generator::overwrite_among_others, 2),
    (Generator::update_slice, 1),
    (Generator::set_diagonal, 1),
    (Generator::scatter, 1),
    (Generator::repeat, 2),
    (Generator::branch, 1),
    (Generator::remember, 1),
];

const FLOAT_STEPS: &[(Step, usize)] = &[(Generator::rnn, 1), (Generator::lstm, 1), (Generator::svdf, 1)];

const SENSITIVE_STEPS: &[(Step, usize)] = &[(Generator::magnify, 3), (Generator::gated_loop, 2)];

pub struct Generator {
    pub rng: Rng,
    /// The type of every tensor that passes between steps.
    pub kind: Type,
    pub graph: Graph,
    /// The graphs after the main one.
    pub subgraphs: Vec<Graph>,
    /// Tensors that later operators may read again.
    pub earlier: Vec<Id>,
    /// The number of the pass, in the body of a loop.
    pub counter: Option<Id>,
    /// Only the main graph can take more inputs.
    pub is_main: bool,
    is_harsh: bool,
}

impl Generator {
    pub fn new(seed: u64, is_harsh: bool) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            kind: [Type::F32, Type::I8, Type::F32, Type::U8][(seed % 4) as usize],
            graph: Graph::default(),
            subgraphs: Vec::new(),
            earlier: Vec::new(),
            counter: None,
            is_main: true,
            is_harsh,
        }
    }

    /// A generator for a subgraph.
    pub fn nested(&mut self) -> Self {
        Self { kind: self.kind, is_main: false, ..Self::new(self.rng.u64(..), self.is_harsh) }
    }

    /// All graphs of a model. Its inputs are named `x0`, `x1` and so on, and its outputs `y0`, `y1`.
    pub fn model(&mut self, size: Size) -> Vec<Graph> {
        let outputs = self.chain(size);
        let mut main = self.graph.clone().returning(&outputs);
        for (prefix, ports) in [("x", &main.inputs), ("y", &main.outputs)] {
            for (position, &port) in ports.iter().enumerate() {
                main.tensors[port].name = format!("{prefix}{position}");
            }
        }
        [&[main], &self.subgraphs[..]].concat()
    }

    /// Adds the steps of the main graph, and gives its outputs.
    fn chain(&mut self, size: Size) -> Vec<Id> {
        let (sides, most_elements) = match size {
            Size::Small => (1..23, 10_000),
            Size::Large => (30..70, 250_000),
        };
        let shape = [self.pick(&[1, 1, 1, 2]), self.rng.usize(sides.clone()), self.rng.usize(sides), self.channels()];
        let mut x = self.input(shape);
        let mut outputs = Vec::new();
        for _ in 0..self.rng.usize(3..=7) {
            // Branching makes tensors outlive their first reader.
            if self.one_in(5) {
                outputs.push(x);
                x = pick(&mut self.rng, &self.earlier);
            }
            x = self.step(x);
            while self.graph.tensors[x].elements() > most_elements {
                x = self.slice(x);
            }
            self.earlier.push(x);
        }
        outputs.push(x);
        outputs.retain(|output| !self.graph.inputs.contains(output));
        outputs.sort_unstable();
        outputs.dedup();
        outputs
    }

    fn step(&mut self, x: Id) -> Id {
        let mut steps = STEPS.to_vec();
        if self.is_float() {
            steps.extend(FLOAT_STEPS);
            if self.is_harsh {
                steps.extend(SENSITIVE_STEPS);
            }
        }
        let steps = Vec::from_iter(steps.into_iter().flat_map(|(step, weight)| vec![step; weight]));
        self.any_of(&steps, x)
    }

    pub fn any_of(&mut self, steps: &[Step], x: Id) -> Id {
        self.pick(steps)(self, x)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// Counts around each vector width.
    pub fn channels(&mut self) -> usize {
        self.pick(&[1, 2, 3, 4, 5, 8, 11, 16, 17, 24, 32, 35, 48])
    }

    /// A fused activation: none, or one of the three ReLUs.
    pub fn activation(&mut self) -> Field {
        Field::Byte(self.pick(&[0, 0, 0, 1, 2, 3]))
    }

    pub fn is_float(&self) -> bool {
        self.kind == Type::F32
    }

    pub fn shape(&self, x: Id) -> Shape {
        self.graph.tensors[x].shape[..].try_into().unwrap()
    }

    /// A tensor of the graph's type. The zero point is given as for int8, and floats need neither it nor the scale.
    pub fn typed(&self, shape: &[usize], scale: f32, zero_point: i64) -> Tensor {
        match self.kind {
            Type::I8 => Tensor::i8(shape, scale, zero_point),
            Type::U8 => Tensor { kind: Type::U8, ..Tensor::i8(shape, scale, zero_point + 128) },
            _ => Tensor::f32(shape),
        }
    }

    /// A tensor with a quantisation of its own.
    fn fresh(&mut self, shape: &[usize]) -> Tensor {
        let scale = 0.01 + 0.03 * self.rng.f32();
        let zero_point = self.rng.i64(-40..40);
        self.typed(shape, scale, zero_point)
    }

    /// A tensor with the type and the quantisation of `x`.
    pub fn like(&self, x: Id, shape: &[usize]) -> Tensor {
        let original = &self.graph.tensors[x];
        Tensor { scales: original.scales.clone(), zero_point: original.zero_point, ..Tensor::new(original.kind, shape) }
    }

    pub fn filled(&mut self, tensor: Tensor) -> Tensor {
        Tensor { data: inputs::ordinary(&mut self.rng, &tensor), ..tensor }
    }

    pub fn input(&mut self, shape: Shape) -> Id {
        let tensor = self.fresh(&shape);
        let input = self.graph.input(tensor);
        self.earlier.push(input);
        input
    }

    pub fn constant(&mut self, shape: &[usize]) -> Id {
        let tensor = self.fresh(shape);
        let tensor = self.filled(tensor);
        self.graph.tensor(tensor)
    }

    /// Small whole numbers, which are a constant or arrive with each call.
    pub fn integers(&mut self, shape: &[usize]) -> Id {
        if self.is_main && self.rng.bool() {
            return self.graph.input(Tensor::i32(shape));
        }
        let tensor = self.filled(Tensor::i32(shape));
        self.graph.tensor(tensor)
    }

    pub fn integer(&mut self, value: usize) -> Id {
        self.graph.tensor(Tensor::i32(&[]).holding(&[value as i32]))
    }

    /// A second operand: an earlier tensor, a constant or a new input.
    pub fn operand(&mut self, shape: Shape) -> Id {
        let fitting = Vec::from_iter(self.earlier.iter().copied().filter(|&other| self.shape(other) == shape));
        match self.rng.u32(..3) {
            0 if !fitting.is_empty() => self.pick(&fitting),
            0 | 1 if self.is_main => self.input(shape),
            _ => self.constant(&shape),
        }
    }

    /// Adds an operator that requantises.
    pub fn compute(&mut self, builtin: Builtin, options: &[Field], inputs: &[Id], shape: &[usize]) -> Id {
        let output = self.fresh(shape);
        self.graph.apply(builtin, options, inputs, output)
    }

    /// Adds an operator that keeps the type and the quantisation of its first input.
    pub fn rearrange(&mut self, builtin: Builtin, options: &[Field], inputs: &[Id], shape: &[usize]) -> Id {
        self.graph.apply(builtin, options, inputs, self.like(inputs[0], shape))
    }

    pub fn reshaped(&mut self, x: Id, shape: &[usize]) -> Id {
        let sizes = self.graph.ints(shape);
        self.rearrange(RESHAPE, &[], &[x, sizes], shape)
    }

    /// `x` in the quantisation of `other`.
    pub fn requantize(&mut self, x: Id, other: Id) -> Id {
        if self.is_float() || x == other {
            return x;
        }
        self.graph.apply(QUANTIZE, &[], &[x], self.like(other, &self.shape(x)))
    }
}
