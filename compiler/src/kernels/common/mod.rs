//! What several kernels share.

pub mod call;
pub mod cost;
pub mod install;
pub mod layout;
pub mod low_bit;
mod offset;
pub mod shape;
pub mod tile;
#[cfg(test)]
pub mod unpack;
