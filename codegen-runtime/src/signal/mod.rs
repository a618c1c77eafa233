//! The arithmetic of TFLite Micro's audio front end, with its roundings and its overflows.
//!
//! Each function takes its settings, then its inputs, then its outputs.

mod channels;
mod fft;
mod sample;

pub use channels::{control_gain, filter_bank, logarithm, square_root, subtract_noise};
pub use fft::{headroom, inverse_real_fft, real_fft};
