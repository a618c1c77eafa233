//! What the compiler needs to know about the processor.

use crate::ir::DType;
use tflite_aot_runtime::helium_support;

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
    /// Cortex-M52, M55 and M85, which add vectors to that. Rust reaches them through assembly and plain loops.
    Helium,
    /// Anything else.
    Scalar,
}

impl Target {
    /// For a Rust target, and the `-Ctarget-cpu` that the code will be built with, if any.
    pub fn new(triple: &str, cpu: Option<&str>) -> Self {
        match triple.split('-').next().unwrap_or_default() {
            _ if tflite_aot_runtime::soft_float::is_soft_float(triple) => Self::Scalar,
            "x86_64" | "x86_64h" => Self::X86_64,
            "aarch64" | "arm64e" => Self::Aarch64,
            "wasm32" => Self::Wasm32,
            "thumbv7em" => Self::CortexDsp,
            "thumbv8m.main" | "arm" => match cpu {
                Some("cortex-m33" | "cortex-m35p") => Self::CortexDsp,
                Some(cpu) if helium_support::CORES.contains(&cpu) => Self::Helium,
                _ => Self::Scalar,
            },
            _ => Self::Scalar,
        }
    }

    /// The lanes of its widest vectors. Weights are packed in multiples of it, which narrower ones can read too.
    pub(crate) fn lanes(self) -> usize {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 | Self::Wasm32 => 4,
            Self::CortexDsp | Self::Helium | Self::Scalar => 1,
        }
    }

    /// The registers for the sums of a tile and one row of its weights.
    pub(crate) fn tile_registers(self) -> usize {
        match self {
            Self::X86_64 => 29,
            Self::Aarch64 => 24,
            Self::Wasm32 => 12,
            Self::CortexDsp | Self::Helium | Self::Scalar => 6,
        }
    }

    /// The most rows of a depthwise tile, for its widest and for narrower instruction sets.
    pub(crate) fn depthwise_rows(self) -> [usize; 2] {
        match self {
            Self::X86_64 => [14, 4],
            Self::Aarch64 => [8; 2],
            Self::Helium => [1; 2],
            Self::CortexDsp => [5; 2],
            Self::Wasm32 | Self::Scalar => [4; 2],
        }
    }

    pub(crate) fn is_64_bit(self) -> bool {
        matches!(self, Self::X86_64 | Self::Aarch64)
    }

    pub(crate) fn has_dsp(self) -> bool {
        matches!(self, Self::CortexDsp | Self::Helium)
    }

    /// Whether memory and code size come before speed.
    pub(crate) fn is_small(self) -> bool {
        self.lanes() == 1
    }

    /// What a product adds to each activation. x86 multiplies unsigned bytes by signed ones, and the others signed.
    pub(crate) fn activation_offset(self, activations: DType, weights: DType) -> i64 {
        match (self, activations, weights) {
            (Self::X86_64, DType::I8, DType::I8) => 128,
            (Self::X86_64, ..) => 0,
            (_, DType::U8, DType::I8) => -128,
            _ => 0,
        }
    }
}
