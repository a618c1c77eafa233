//! What the compiler knows of processors: a row of figures for each instruction set, and one for each kind of machine.
//!
//! Costs everywhere are in cycles of these models. They only rank choices, so the figures are round ones for a
//! typical core. For a core that runs one instruction at a time, a cycle is an instruction.

use crate::options::{Options, SimdLimit};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InstructionSet {
    /// Of 32 bits each.
    pub lanes: usize,
    /// The registers that are left for the sums of a tile and its operands.
    pub tile_registers: usize,
    /// The most outputs of a depthwise tile, whose inputs stay in registers too.
    pub depthwise_rows: usize,
    /// Instructions of any kind.
    pub instructions_per_cycle: f32,
    /// Arithmetic instructions.
    pub operations_per_cycle: f32,
    pub multiplies_per_cycle: f32,
    pub loads_per_cycle: f32,
    /// The cycles until a sum can take its next product.
    pub product_latency: f32,
    /// One multiply-accumulate of a vector of floats.
    pub float_product: Instructions,
    /// The same with two 16-bit products in each lane.
    pub pair_product: Instructions,
    /// The same with four 8-bit products in each lane.
    pub quad_product: Instructions,
    /// Whether it can look up a vector full of bytes in a table, quicker than one by one.
    pub looks_up_bytes: bool,
}

impl InstructionSet {
    /// Whether its vectors multiply bytes as pairs of 16 bits.
    pub fn widens_bytes(&self) -> bool {
        self.lanes > 1 && self.quad_product.unpacking > 0.0
    }
}

/// What one multiply-accumulate of a vector takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instructions {
    pub multiplies: f32,
    /// Additions and shuffles.
    pub others: f32,
    /// To unpack a vector of either operand, which a tile then uses several times.
    pub unpacking: f32,
    /// The registers that hold an unpacked operand.
    pub registers: usize,
}

const FUSED: Instructions = Instructions { multiplies: 1.0, others: 0.0, unpacking: 0.0, registers: 1 };
const MULTIPLY_THEN_ADD: Instructions = Instructions { others: 1.0, ..FUSED };
/// The even and the odd bytes, each as pairs of 16 bits.
const TWO_PAIRS: Instructions = Instructions { multiplies: 2.0, others: 2.0, unpacking: 3.0, registers: 2 };

const AVX512: InstructionSet = InstructionSet {
    lanes: 16,
    tile_registers: 30,
    depthwise_rows: 14,
    instructions_per_cycle: 6.0,
    operations_per_cycle: 3.0,
    multiplies_per_cycle: 2.0,
    loads_per_cycle: 2.0,
    product_latency: 4.0,
    float_product: FUSED,
    pair_product: FUSED,
    quad_product: FUSED,
    looks_up_bytes: true,
};

const AVX2: InstructionSet = InstructionSet {
    lanes: 8,
    tile_registers: 15,
    depthwise_rows: 4,
    operations_per_cycle: 4.0,
    pair_product: MULTIPLY_THEN_ADD,
    quad_product: TWO_PAIRS,
    ..AVX512
};

const SSE2: InstructionSet = InstructionSet {
    lanes: 4,
    instructions_per_cycle: 4.0,
    operations_per_cycle: 3.0,
    float_product: MULTIPLY_THEN_ADD,
    looks_up_bytes: false,
    ..AVX2
};

const NEON: InstructionSet = InstructionSet {
    lanes: 4,
    tile_registers: 25,
    depthwise_rows: 8,
    instructions_per_cycle: 2.0,
    operations_per_cycle: 2.0,
    multiplies_per_cycle: 2.0,
    loads_per_cycle: 2.0,
    product_latency: 4.0,
    float_product: FUSED,
    pair_product: Instructions { multiplies: 2.0, others: 2.0, ..FUSED },
    quad_product: FUSED,
    looks_up_bytes: true,
};

/// An engine maps it to SSE or NEON, and keeps some registers for itself.
const SIMD128: InstructionSet = InstructionSet { tile_registers: 13, ..SSE2 };

/// A core that runs one instruction at a time.
const SIMPLE_SCALAR: InstructionSet = InstructionSet {
    lanes: 1,
    tile_registers: 7,
    depthwise_rows: 4,
    instructions_per_cycle: 1.0,
    operations_per_cycle: 1.0,
    multiplies_per_cycle: 1.0,
    loads_per_cycle: 1.0,
    product_latency: 1.0,
    float_product: MULTIPLY_THEN_ADD,
    pair_product: Instructions { multiplies: 2.0, others: 2.0, unpacking: 2.0, ..FUSED },
    quad_product: Instructions { multiplies: 4.0, others: 4.0, unpacking: 4.0, ..FUSED },
    looks_up_bytes: false,
};

/// The same with 31 registers.
const RISC_V: InstructionSet = InstructionSet { tile_registers: 22, depthwise_rows: 6, ..SIMPLE_SCALAR };

/// An application core without vectors: a 32-bit Raspberry Pi, or a RISC-V server.
const PIPELINED_SCALAR: InstructionSet = InstructionSet {
    tile_registers: 12,
    instructions_per_cycle: 2.0,
    operations_per_cycle: 2.0,
    product_latency: 4.0,
    ..SIMPLE_SCALAR
};

const DSP: InstructionSet = InstructionSet {
    depthwise_rows: 6,
    pair_product: FUSED,
    quad_product: Instructions { multiplies: 2.0, others: 0.0, unpacking: 2.0, ..FUSED },
    ..SIMPLE_SCALAR
};

/// What the levels of memory hold and deliver, for one core.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caches {
    pub line_bytes: usize,
    pub first_bytes: usize,
    pub second_bytes: usize,
    pub second_bytes_per_cycle: f32,
    /// From anywhere beyond the second level.
    pub distant_bytes_per_cycle: f32,
}

const DESKTOP_CACHES: Caches = Caches {
    line_bytes: 64,
    first_bytes: 32 << 10,
    second_bytes: 1 << 20,
    second_bytes_per_cycle: 40.0,
    distant_bytes_per_cycle: 16.0,
};

const MOBILE_CACHES: Caches =
    Caches { second_bytes: 512 << 10, second_bytes_per_cycle: 24.0, distant_bytes_per_cycle: 8.0, ..DESKTOP_CACHES };

/// Instructions that only kernels of their own can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extension {
    None,
    Dsp,
    /// It includes the DSP's.
    Helium,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    /// Those that the code chooses from at run time, widest first. They all read one copy of the weights.
    pub sets: &'static [InstructionSet],
    /// A microcontroller has none. There, memory and the size of the code come before speed.
    pub caches: Option<Caches>,
    pub extension: Extension,
    /// The columns of a panel of weights. Without vectors there is no such number, and a panel is as wide as a tile.
    pub panel_columns: Option<usize>,
    /// Whether its 8-bit products take unsigned activations, and not signed ones.
    pub has_unsigned_products: bool,
    /// Whether steps with integer products get a version for AVX-VNNI or i8mm, with the tiles of the set that it extends.
    pub may_extend_products: bool,
    pub is_64_bit: bool,
    /// The share of a call's time that may be spent on saving memory. With any, strips serve memory and not the caches.
    pub time_for_memory: f32,
    /// Whether some of it may go on patches, which compute parts of an image more than once.
    pub allows_patches: bool,
    /// To hand bands to threads, and to wait for the last.
    pub fork_cycles: f32,
}

const X86_64: Machine = Machine {
    sets: &[AVX512, AVX2, SSE2],
    caches: Some(DESKTOP_CACHES),
    extension: Extension::None,
    panel_columns: Some(16),
    has_unsigned_products: true,
    may_extend_products: true,
    is_64_bit: true,
    time_for_memory: 0.0,
    allows_patches: false,
    fork_cycles: 12_000.0,
};

const AARCH64: Machine = Machine { sets: &[NEON], caches: Some(MOBILE_CACHES), has_unsigned_products: false, ..X86_64 };
const WASM32: Machine = Machine { sets: &[SIMD128], may_extend_products: false, is_64_bit: false, ..AARCH64 };
const APPLICATION_CORE: Machine = Machine { sets: &[PIPELINED_SCALAR], panel_columns: None, ..WASM32 };
const MICROCONTROLLER: Machine =
    Machine { sets: &[SIMPLE_SCALAR], caches: None, time_for_memory: 0.02, ..APPLICATION_CORE };
const CORTEX_DSP: Machine = Machine { sets: &[DSP], extension: Extension::Dsp, ..MICROCONTROLLER };
const CORTEX_HELIUM: Machine = Machine { extension: Extension::Helium, ..CORTEX_DSP };

impl Machine {
    pub fn of(options: &Options) -> Self {
        let machine = match options.target {
            Target::X86_64 => X86_64,
            Target::Aarch64 => AARCH64,
            Target::Wasm32 => WASM32,
            Target::Application => APPLICATION_CORE,
            Target::RiscV => Machine { sets: &[RISC_V], ..MICROCONTROLLER },
            Target::Scalar => MICROCONTROLLER,
            Target::CortexDsp => CORTEX_DSP,
            Target::Helium => CORTEX_HELIUM,
        };
        let may_extend_products =
            machine.may_extend_products && matches!(options.simd, SimdLimit::AvxVnni | SimdLimit::Avx512);
        let machine = Self { may_extend_products, ..machine };
        let too_wide = machine.sets.iter().take_while(|set| set.lanes > options.simd as usize).count();
        match options.simd {
            SimdLimit::Scalar if too_wide > 0 => Self { sets: APPLICATION_CORE.sets, ..machine },
            _ => Self { sets: &machine.sets[too_wide..], ..machine },
        }
    }

    /// The lanes of its widest vectors.
    pub fn lanes(&self) -> usize {
        self.sets[0].lanes
    }

    pub fn is_microcontroller(&self) -> bool {
        self.caches.is_none()
    }

    /// The mean of a cost over the instruction sets that most people run: all but a fallback for old processors.
    pub fn cycles(&self, cost: impl Fn(&InstructionSet) -> f32) -> f32 {
        let common = &self.sets[..(self.sets.len() - 1).max(1)];
        common.iter().map(cost).sum::<f32>() / common.len() as f32
    }

    /// A cache line for what vectors read, and enough for any element otherwise.
    pub fn alignment(&self, bytes: usize) -> usize {
        if bytes >= self.widest_alignment() {
            self.widest_alignment()
        } else {
            bytes.next_power_of_two().min(size_of::<u64>())
        }
    }

    pub fn widest_alignment(&self) -> usize {
        self.caches.map_or(size_of::<u64>(), |caches| caches.line_bytes)
    }
}

impl Caches {
    /// The cycles to bring in `bytes` that are part of a working set of `working_bytes`.
    pub fn cycles(&self, bytes: usize, working_bytes: usize) -> f32 {
        match working_bytes {
            _ if working_bytes <= self.first_bytes => 0.0,
            _ if working_bytes <= self.second_bytes => bytes as f32 / self.second_bytes_per_cycle,
            _ => bytes as f32 / self.distant_bytes_per_cycle,
        }
    }
}
