//! Helium. Stable Rust has no types for its vectors, so products are assembly that leaves a block of sums in memory,
//! and formulas are single instructions on [`Vectors`].
//!
//! Each has a plain definition too, so that the same generated code runs on other processors.

#![allow(unsafe_code)]

mod depthwise;
mod matmul;
mod vectors;

pub use depthwise::{MOST_HELIUM_TAPS, helium_depthwise};
pub use matmul::helium_matmul;
pub use vectors::Vectors;

/// The 32-bit lanes of a register.
type Vector = [i32; 4];

/// An integer that a load can widen.
pub trait Integer: bytemuck::Pod + Into<i32> + sealed::Sealed {
    const IS_SIGNED: bool;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl Integer for $type {
            const IS_SIGNED: bool = <$type>::MIN != 0;
        }
    )*};
}

integers!(i8, u8, i16, i32);

/// On a Cortex-M, the plain definitions would run, but far slower than code for the DSP extension.
#[cfg(not(helium))]
const fn refuse_other_cortex_cores<const ANY: usize>() {
    const { assert!(ANY == usize::MAX || !cfg!(lacks_helium), "the model's `cpu` needs the same -Ctarget-cpu in rustflags") };
}
