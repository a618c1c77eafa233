//! From the operators of a model to primitives. An operator is one row of [`table`] and one function.

mod audio;
mod bounded;
mod call;
mod complex;
mod control;
mod custom;
mod detection;
mod elementwise;
mod fft;
mod flex;
mod hadamard;
mod linear;
mod lowering;
mod movement;
mod normalize;
mod pool;
mod quantized;
mod recurrent;
mod reduce;
mod resize;
mod selection;
mod stablehlo;
mod table;
mod tensor;
mod unpool;
mod window;

pub use control::{callees, reachable};
pub use lowering::{FIX_THE_SIZE, Signature, Survey, lower, survey};
pub use table::{name, operators_markdown};

/// What most lowering functions need.
mod prelude {
    pub use super::call::{Call, Item, axis_of, length, lengths};
    pub use super::tensor::Tensor;
    pub use crate::error::Result;
    pub use crate::ir::{Access, Builder, DType, Expr, Failure, Lane, Op, View};
    pub use crate::tflite::options::{self, Activation, Padding};
}
