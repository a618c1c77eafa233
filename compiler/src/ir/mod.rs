//! The program between reading and emitting: a few primitives that read and write strided views of flat buffers.
//!
//! Slices, transposes, reshapes and broadcasts are only [`View`]s. Most buffers are written once, in one or several
//! disjoint pieces, before they are read; [`Storage`] names the exceptions.

mod buffer;
mod builder;
mod compute;
mod dtype;
mod dump;
mod evaluate;
mod expr;
mod fold;
mod formula;
#[cfg(test)]
pub mod interpreter;
mod loops;
mod node;
mod op;
mod program;
mod verify;
mod view;
mod weights;

pub use buffer::{Buffer, BufferId, Storage};
pub use builder::Builder;
pub use compute::{Compute, Leeway, Product, Reduction, Source, Store};
pub use dtype::{DType, Lane, Number};
pub use evaluate::position;
pub use expr::Expr;
pub use formula::{Access, Formula, Term};
pub use loops::{Beat, Counter, Loop, LoopId, Purpose};
pub use node::{Block, Callee, Failure, Kind, Node, Note, Origin, Use, operator_names};
pub use op::Op;
pub use program::{Function, Port, Program};
pub use view::{View, broadcast_dims, coalesce, for_each_index};
pub use weights::{WeightTotals, less_zeros};

/// A short list. A large program has millions, which on the heap would make each pass wait for memory.
pub type Few<T> = smallvec::SmallVec<[T; 4]>;
