//! The emulated machine for each target: how to build for it, start it and read its clock.

use crate::cache::Toolchain;
use crate::package::Files;
use anyhow::{Result, bail};
use std::path::Path;
use std::process::Command;

pub enum Machine {
    Board(Board),
    /// 64-bit Arm Linux under qemu-user.
    Linux,
    /// A 64-bit target without an operating system, as a process under this emulator of qemu-user.
    Freestanding(&'static str),
    Node,
}

pub struct Board {
    emulator: &'static str,
    debian_package: &'static str,
    name: &'static str,
    /// Where the core starts.
    entry: u32,
    flash: Region,
    ram: Region,
    /// The bodies of the guest's functions of these names.
    start_clock: &'static str,
    ticks: &'static str,
    /// The clock's frequency, if it counts time and not instructions.
    megahertz: Option<u32>,
}

struct Region {
    origin: u32,
    bytes: u32,
}

const MPS2: Board = Board {
    emulator: "qemu-system-arm",
    debian_package: "qemu-system-arm",
    name: "mps2-an386",
    entry: 0,
    flash: Region { origin: 0, bytes: 4 << 20 },
    ram: Region { origin: 0x2100_0000, bytes: 16 << 20 },
    start_clock: "",
    ticks: "register(0x4002_8018).read_volatile()",
    megahertz: Some(25),
};

const MPS3: Board = Board {
    name: "mps3-an547",
    flash: Region { origin: 0x6000_0000, bytes: 256 << 20 },
    ram: Region { origin: 0x7000_0000, bytes: 256 << 20 },
    ticks: "register(0x4930_2018).read_volatile()",
    megahertz: Some(20),
    ..MPS2
};

/// QEMU's only Cortex-M0 has 16 KiB of RAM. A Cortex-M3 runs the same code.
const MPS2_AS_M0: Board = Board {
    name: "mps2-an385",
    // The clock always runs. This sets `UNALIGN_TRP`, so that an unaligned access faults as on an M0.
    start_clock: "register(0xe000_ed14).write_volatile(0x208)",
    ..MPS2
};

const VIRT: Board = Board {
    emulator: "qemu-system-riscv32",
    debian_package: "qemu-system-misc",
    name: "virt",
    entry: 0x8000_0000,
    flash: Region { origin: 0x8000_0000, bytes: 64 << 20 },
    ram: Region { origin: 0x8400_0000, bytes: 48 << 20 },
    start_clock: "",
    ticks: "let count; core::arch::asm!(\"csrr {}, minstret\", out(reg) count); count",
    megahertz: None,
};

/// On a board whose clock counts time, each instruction takes 2 to this power nanoseconds.
const INSTRUCTION_SHIFT: u32 = 7;
/// As `guest/wasm.js` counts.
const NANOSECONDS_PER_NODE_TICK: u64 = 100;

impl Board {
    fn linker_script(&self) -> String {
        let symbols = [
            ("entry_origin", self.entry),
            ("flash_origin", self.flash.origin),
            ("flash_size", self.flash.bytes),
            ("ram_origin", self.ram.origin),
            ("ram_size", self.ram.bytes),
        ];
        let definitions = symbols.map(|(name, value)| format!("{name} = {value:#x};\n"));
        definitions.concat() + include_str!("guest/link.ld")
    }

    fn platform(&self) -> String {
        let Self { start_clock, ticks, .. } = self;
        let common = include_str!("guest/bare_metal.rs.in");
        format!(
            "{common}fn start_clock() {{ unsafe {{ {start_clock} }} }} fn ticks() -> u32 {{ unsafe {{ {ticks} }} }}"
        )
    }

    /// The emulator's arguments, up to the program's path.
    fn add_arguments(&self, command: &mut Command) {
        command.args(["-M", self.name, "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "none"]);
        command.args(["-semihosting-config", "enable=on,target=native"]);
        if self.name == VIRT.name {
            command.args(["-bios", "none"]);
        }
        let shift = if self.megahertz.is_some() { INSTRUCTION_SHIFT } else { 0 };
        command.args(["-icount", &format!("shift={shift},align=off,sleep=off"), "-kernel"]);
    }

    fn instructions(&self, ticks: u32) -> u64 {
        let Some(megahertz) = self.megahertz else { return ticks.into() };
        let instructions_per_tick = 1000.0 / f64::from(megahertz << INSTRUCTION_SHIFT);
        (f64::from(ticks) * instructions_per_tick).round() as u64
    }
}

impl Machine {
    pub fn of(triple: &str) -> Result<Self> {
        Ok(match triple {
            "thumbv7em-none-eabihf" | "thumbv7em-none-eabi" | "thumbv7m-none-eabi" => Self::Board(MPS2),
            "thumbv8m.main-none-eabihf" | "thumbv8m.main-none-eabi" => Self::Board(MPS3),
            "thumbv6m-none-eabi" => Self::Board(MPS2_AS_M0),
            "riscv32imac-unknown-none-elf" | "riscv32imc-unknown-none-elf" => Self::Board(VIRT),
            "aarch64-unknown-linux-gnu" => Self::Linux,
            "aarch64-unknown-none-softfloat" => Self::Freestanding("qemu-aarch64"),
            "x86_64-unknown-none" => Self::Freestanding("qemu-x86_64"),
            "wasm32-unknown-unknown" => Self::Node,
            _ => bail!(
                "there is no emulator for {triple}. `compile` writes a crate for any target; `run` and `bench` know \
                 thumbv6m-none-eabi, thumbv7em-none-eabihf, thumbv8m.main-none-eabihf, riscv32imac-unknown-none-elf, \
                 aarch64-unknown-linux-gnu, aarch64-unknown-none-softfloat, x86_64-unknown-none and wasm32-unknown-unknown"
            ),
        })
    }

    /// Adds the guest's platform layer, and the flags that link it.
    pub fn prepare(&self, files: &mut Files, toolchain: &mut Toolchain) {
        let platform = match self {
            Self::Board(board) => {
                files.push(("link.ld".into(), board.linker_script().into()));
                toolchain.link_flags.push("-Clink-arg=-Tlink.ld".into());
                board.platform()
            }
            Self::Linux => {
                let linker = std::env::var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER");
                toolchain.link_flags.push(format!("-Clinker={}", linker.as_deref().unwrap_or("aarch64-linux-gnu-gcc")));
                toolchain.link_flags.push("-Ctarget-feature=+crt-static".into());
                include_str!("guest/linux.rs.in").into()
            }
            Self::Freestanding(_) => {
                // Nothing would relocate it.
                toolchain.link_flags.push("-Crelocation-model=static".into());
                include_str!("guest/freestanding.rs.in").into()
            }
            Self::Node => {
                toolchain.link_flags.push("--crate-type=cdylib".into());
                include_str!("guest/wasm.rs.in").into()
            }
        };
        files.push(("platform.rs".into(), platform.into()));
    }

    pub fn emulator(&self) -> &'static str {
        match self {
            Self::Board(board) => board.emulator,
            Self::Linux => "qemu-aarch64",
            Self::Freestanding(emulator) => emulator,
            Self::Node => "node",
        }
    }

    pub fn debian_package(&self) -> &'static str {
        match self {
            Self::Board(board) => board.debian_package,
            Self::Linux | Self::Freestanding(_) => "qemu-user",
            Self::Node => "nodejs",
        }
    }

    pub fn command(&self, program: &Path, cpu: Option<&str>) -> Command {
        let mut command = Command::new(self.emulator());
        match self {
            Self::Board(board) => board.add_arguments(&mut command),
            Self::Linux | Self::Freestanding(_) => {
                command.args(["-cpu", cpu.unwrap_or("max")]);
                command.envs(std::env::var_os("QEMU_COUNT_LIB").map(|plugin| ("QEMU_PLUGIN", plugin)));
            }
            Self::Node => {
                command.args(["-e", include_str!("guest/wasm.js")]);
            }
        }
        command.arg(program);
        command
    }

    /// The instructions of each call, from the guest's ticks or from what the emulator printed.
    pub fn instructions(&self, ticks: &[u32], printed: &str) -> Vec<u64> {
        match self {
            Self::Board(board) => ticks.iter().map(|&ticks| board.instructions(ticks)).collect(),
            Self::Linux | Self::Freestanding(_) => {
                let counts = printed.lines().filter_map(|line| line.strip_prefix("instructions=")?.parse().ok());
                // The plugin prints one count before each call, and one after it.
                counts.skip(1).step_by(2).collect()
            }
            Self::Node => Vec::new(),
        }
    }

    /// The time of each call, where the code runs at its real speed.
    pub fn nanoseconds(&self, ticks: &[u32]) -> Vec<u64> {
        match self {
            Self::Node => ticks.iter().map(|&ticks| u64::from(ticks) * NANOSECONDS_PER_NODE_TICK).collect(),
            _ => Vec::new(),
        }
    }
}
