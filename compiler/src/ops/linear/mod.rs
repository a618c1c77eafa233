//! Operators that sum products of activations and weights, in every quantisation.
//!
//! Weights here have their output channels first.

mod attention;
pub mod blockwise;
pub mod conv;
pub mod dense;
mod dynamic_range;
mod products;
mod sliding;
pub mod sums;
pub mod transposed;
