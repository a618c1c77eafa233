//! One module for each subcommand.

pub mod add;
pub mod bench;
pub mod compile;
pub mod inspect;
pub mod run;
