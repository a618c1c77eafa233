//! Operators whose every result depends on one element of each operand.

pub mod activation;
pub mod arithmetic;
pub mod comparison;
pub mod convert;
pub mod tables;
pub mod unary;
