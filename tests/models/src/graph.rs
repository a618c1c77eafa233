//! One subgraph of a model, in memory.

use crate::schema::{self, Builtin, Type};
use bytemuck::{NoUninit, cast_slice};

/// A tensor's position in its graph.
pub type Id = usize;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub name: String,
    pub kind: Type,
    pub shape: Vec<usize>,
    pub open_axes: Vec<usize>,
    /// Empty, or one for the tensor, or one for each position along `quantized_axis`.
    pub scales: Vec<f32>,
    pub zero_point: i64,
    pub quantized_axis: usize,
    /// For blockwise quantisation: the size of a block, and the tensor of scales.
    pub blocks: Option<(usize, Id)>,
    pub data: Vec<u8>,
    /// Whether it is the state of a fused recurrent operator.
    pub is_variable: bool,
}

impl Tensor {
    pub fn new(kind: Type, shape: &[usize]) -> Self {
        Self {
            name: String::new(),
            kind,
            shape: shape.to_vec(),
            open_axes: Vec::new(),
            scales: Vec::new(),
            zero_point: 0,
            quantized_axis: 0,
            blocks: None,
            data: Vec::new(),
            is_variable: false,
        }
    }

    pub fn f32(shape: &[usize]) -> Self {
        Self::new(Type::F32, shape)
    }

    pub fn i32(shape: &[usize]) -> Self {
        Self::new(Type::I32, shape)
    }

    pub fn i8(shape: &[usize], scale: f32, zero_point: i64) -> Self {
        Self { scales: vec![scale], zero_point, ..Self::new(Type::I8, shape) }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn open(self, axes: &[usize]) -> Self {
        Self { open_axes: axes.to_vec(), ..self }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn holding<T: NoUninit>(self, values: &[T]) -> Self {
        Self { data: cast_slice(values).to_vec(), ..self }
    }
}

/// One field of an operator's options. Fields are listed in the order of their slots.
#[derive(Clone, Debug)]
pub enum Field {
    Byte(u8),
    Int(usize),
    Float(f32),
    Text(String),
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub builtin: Builtin,
    pub version: u32,
    /// The name and the options of a custom operator.
    pub custom: Option<(String, Vec<u8>)>,
    pub options: Vec<Field>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The signature that runs it, if any. That names the inputs and outputs as their tensors are named.
    pub signature: Option<String>,
    pub tensors: Vec<Tensor>,
    pub operators: Vec<Operator>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
}

impl Graph {
    /// In place of an optional input.
    pub const ABSENT: Id = Id::MAX;

    pub fn tensor(&mut self, tensor: Tensor) -> Id {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    pub fn input(&mut self, tensor: Tensor) -> Id {
        self.inputs.push(self.tensors.len());
        self.tensor(tensor)
    }

    /// A constant vector of sizes or axes.
    pub fn ints(&mut self, values: &[usize]) -> Id {
        self.tensor(Tensor::i32(&[values.len()]).holding(&Vec::from_iter(values.iter().map(|&value| value as i32))))
    }

    pub fn push(&mut self, builtin: Builtin, options: &[Field], inputs: &[Id], outputs: &[Id]) {
        let (options, inputs, outputs) = (options.to_vec(), inputs.to_vec(), outputs.to_vec());
        // LiteRT has no version 1 of it.
        let version = if builtin == schema::BROADCAST_TO { 2 } else { 1 };
        self.operators.push(Operator { builtin, version, custom: None, options, inputs, outputs });
    }

    /// Adds an operator with one output.
    pub fn apply(&mut self, builtin: Builtin, options: &[Field], inputs: &[Id], output: Tensor) -> Id {
        let output = self.tensor(output);
        self.push(builtin, options, inputs, &[output]);
        output
    }

    pub fn custom(&mut self, name: &str, options: &[u8], inputs: &[Id], outputs: &[Id]) {
        self.push(schema::CUSTOM, &[], inputs, outputs);
        self.operators.last_mut().unwrap().custom = Some((name.to_owned(), options.to_vec()));
    }

    /// The handle of a resource variable.
    pub fn variable(&mut self, name: &str) -> Id {
        let options = [Field::Text(String::new()), Field::Text(name.to_owned())];
        self.apply(schema::VAR_HANDLE, &options, &[], Tensor::new(Type::Resource, &[]))
    }

    /// Gives a resource variable its first value.
    pub fn initialize(&mut self, name: &str, value: Tensor) {
        let inputs = [self.variable(name), self.tensor(value)];
        self.push(schema::ASSIGN_VARIABLE, &[], &inputs, &[]);
    }

    pub fn returning(self, outputs: &[Id]) -> Self {
        Self { outputs: outputs.to_vec(), ..self }
    }

    pub fn signed(self, signature: &str) -> Self {
        Self { signature: Some(signature.to_owned()), ..self }
    }
}
