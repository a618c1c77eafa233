//! The families of processors, and which one a Rust target belongs to.

use tflite_aot_runtime::{helium_support, soft_float};

/// A family of processors. Code for any of them gives the same integers on all; it is just slower on the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// SSE2, AVX2 or AVX-512, chosen at run time.
    #[default]
    X86_64,
    /// NEON, with the dot product where the processor has it.
    Aarch64,
    /// WebAssembly's SIMD.
    Wasm32,
    /// Cortex-M4, M7 and M33: no vectors, but two 16-bit products at once.
    CortexDsp,
    /// Cortex-M52, M55 and M85, which add vectors to that. Rust reaches them through assembly.
    Helium,
    /// RISC-V microcontrollers, which have twice the registers of a Cortex-M.
    RiscV,
    /// Any other core that runs an operating system, such as 32-bit Arm or RISC-V under Linux.
    Application,
    /// Any other microcontroller.
    Scalar,
}

impl Target {
    /// For a Rust target, and the `-Ctarget-cpu` that the code will be built with, if any.
    pub fn new(triple: &str, cpu: Option<&str>) -> Self {
        let architecture = triple.split('-').next().unwrap_or_default();
        let is_bare_metal = ["-none", "-espidf", "-nuttx", "-zephyr"].iter().any(|system| triple.contains(system));
        match (architecture, cpu) {
            _ if soft_float::is_soft_float(triple) => Self::Application,
            ("x86_64" | "x86_64h", _) => Self::X86_64,
            ("aarch64" | "arm64e", _) => Self::Aarch64,
            ("wasm32", _) => Self::Wasm32,
            ("thumbv7em", _) | ("thumbv8m.main" | "arm", Some("cortex-m33" | "cortex-m35p")) => Self::CortexDsp,
            ("thumbv8m.main" | "arm", Some(cpu)) if helium_support::CORES.contains(&cpu) => Self::Helium,
            _ if is_bare_metal && architecture.starts_with("riscv32i") => Self::RiscV,
            _ if is_bare_metal => Self::Scalar,
            _ => Self::Application,
        }
    }
}
