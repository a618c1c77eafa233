//! What several kernels share.

pub mod call;
pub mod cost;
pub mod install;
pub mod layout;
mod offset;
pub mod shape;
pub mod tile;
#[cfg(test)]
pub mod unpack;
