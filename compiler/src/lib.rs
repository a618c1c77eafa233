//! Compiles .tflite models to Rust. In a build script, use [`Builder`]:
//!
//! ```no_run
//! tflite_aot_compiler::Builder::new("Sine", "models/sine.tflite").compile()?;
//! # Ok::<(), tflite_aot_compiler::Error>(())
//! ```
//!
//! The crate then has `include!(concat!(env!("OUT_DIR"), "/sine.rs"));` and a dependency on `tflite-aot`.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
// Some of the rest is only for those features.
#![cfg_attr(not(all(feature = "inspect", feature = "source")), allow(dead_code, unused_imports))]

#[macro_use]
mod error;
#[cfg(feature = "source")]
mod build_script;
mod compiled;
mod emit;
mod files;
#[cfg(feature = "inspect")]
pub mod inspect;
mod ir;
mod kernels;
mod limits;
mod machine;
mod metadata;
mod ops;
mod options;
mod passes;
mod pipeline;
mod plan;
mod report;
mod schedule;
mod target;
#[cfg(test)]
mod tests;
mod tflite;

#[cfg(feature = "source")]
pub use build_script::Builder;
pub use compiled::{Compiled, compile};
pub use emit::{Api, Method, Slot};
pub use error::{Error, printable};
pub use ir::DType;
pub use metadata::{Metadata, TensorMetadata};
pub use options::{CustomOperator, Input, Options, SimdLimit, State};
pub use report::{Report, StepReport};
pub use target::Target;

// For the macro, the command line and the tests, which are versioned together with this crate.
#[doc(hidden)]
pub use {
    emit::{Context, camel_case, snake_case},
    error::{Interface, shortened},
    files::{read_model, write_files},
    metadata::labels,
};

#[doc(hidden)]
#[cfg(feature = "inspect")]
pub use ops::operators_markdown;

#[cfg(fuzzing)]
pub use tflite::fuzzing::read_everything;
