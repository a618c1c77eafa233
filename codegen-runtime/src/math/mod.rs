//! The functions of element-wise expressions, each written once over [`Simd`](crate::simd::Simd).

mod fixed;
mod float;
mod power;
mod wide;

pub use fixed::Fixed;
pub use float::Float;
