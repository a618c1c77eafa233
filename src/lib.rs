//! Compiles a .tflite model to Rust while your crate builds. The result is `no_std`, and needs no heap.
//!
//! ```
//! tflite_aot::include_model!(pub Sine, "models/sine.tflite");
//!
//! let mut model = Sine::new();
//! let y = model.predict(&[[0.5]]);
//! assert!((y[0][0] - 0.5_f32.sin()).abs() < 0.03);
//! ```
//!
//! [`include_model!`] describes the generated type. [`Tensor`] converts its nested arrays to and from slices, and
//! [`Quantization`] its integers to and from real numbers. The crate `tflite-aot-compiler` does the same from a build
//! script, and then the default feature `macros` can be off.

#![no_std]
#![warn(missing_docs)]

#[doc(hidden)]
pub use tflite_aot_runtime as runtime;
pub use tflite_aot_runtime::{Arena, Error, F16, Quantization, Tensor};

#[doc(hidden)]
#[cfg(feature = "macros")]
pub use tflite_aot_macros as macros;
#[doc(hidden)]
#[cfg(feature = "macros")]
pub mod target;

/// Compiles a .tflite file into a type.
///
/// The arguments are a visibility and a name for the type, the file's path from the crate's `Cargo.toml`, and options.
///
/// ```
/// tflite_aot::include_model!(pub Sines, "models/sine.tflite", shape(x = [2, 1]));
///
/// let mut model = Sines::new();
/// let [[first], [second]] = model.predict(&[[1.0], [4.0]]);
/// assert!(*first > 0.0 && *second < 0.0);
/// ```
///
/// # Options
///
/// | option | meaning |
/// | --- | --- |
/// | `shape(image = [1, 3, 320, 320], ..)` | Shapes of inputs, by name or position. Every open axis but the first needs one |
/// | `signature = encode` | Compiles only the signatures that are named so. By default each is a method |
/// | `state("kv_cache_*", h_in = h_out)` | Makes inputs state of the instance: those that match, each with the output of its name, or one with the output that is given |
/// | `custom(Name = function, ..)` | Calls `function(options: &[u8], inputs: &[T].., outputs: &mut [U]..)` for a custom operator. `-> [1, 4] [1, 2]` after it gives the outputs' shapes |
/// | `simd = avx2` | The widest instruction set to choose at run time: `scalar`, `sse2`, `avx2`, `avxvnni` or `avx512` |
/// | `threads = true` | Runs large steps on rayon's threads, with the same results. It needs the feature `threads`, and `std` |
/// | `resumable = true` | Adds `begin`, `resume` and `predict_async`, which make a call in short slices |
/// | `slice_cycles = 20000` | The estimated cycles of such a slice |
/// | `max_ram = 65536` | Trades time for memory until an instance fits, or else refuses the model |
/// | `cpu = "cortex-m33"` | The core that `-Ctarget-cpu` builds for, where the Rust target leaves it open |
/// | `float_activations = true` | Keeps float arithmetic in a dynamic-range model, which is slower and closer to the float model |
/// | `unroll_budget = 0` | The most vector operations in one pass of a small recurrent loop |
/// | `optimize = false` | Neither fuses operators nor works in place |
///
/// Quote a name that is not an identifier.
///
/// # The generated type
///
/// - `new()` is a `const fn`, and `boxed()` makes an instance on the heap without passing through the stack.
/// - `predict` takes and returns references to nested arrays, or structs of them where there are several. It returns a
///   `Result` with an [`Error`] only if an index or an integer divisor arrives as data.
/// - A model with state has `step`, `predict_from_start` and `reset` instead.
/// - `input_mut` and `predict_in_place` save the copy of the input.
/// - Constants such as `INPUT_SHAPE`, `OUTPUT_QUANTIZATION` and `ARENA_BYTES` describe it. The model's metadata adds
///   `OUTPUT_LABELS`, `INPUT_MEAN`, `INPUT_DEVIATION` and `INPUT_SAMPLE_RATE`.
///
/// The code is compiled at the including crate's `opt-level`, and is very slow at level 0.
#[macro_export]
#[cfg(feature = "macros")]
macro_rules! include_model {
    ($($arguments:tt)*) => {
        $crate::target::include_model!($($arguments)*);
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../docs/firmware.md")]
struct Firmware;

#[cfg(doctest)]
#[doc = include_str!("../docs/slices.md")]
struct Slices;
