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
    name: &'static str,
    /// Where the core starts, and the origin and size of flash and of RAM.
    memory: [u32; 5],
    /// The guest's `start_clock` and `ticks`.
    clock: [&'static str; 2],
    /// The clock's frequency, if it counts time and not instructions.
    megahertz: Option<u32>,
}

const MPS2: Board = Board {
    emulator: "qemu-system-arm",
    name: "mps2-an386",
    memory: [0, 0, 4 << 20, 0x2100_0000, 16 << 20],
    clock: ["", "register(0x4002_8018).read_volatile()"],
    megahertz: Some(25),
};

const MPS3: Board = Board {
    emulator: "qemu-system-arm",
    name: "mps3-an547",
    memory: [0, 0x6000_0000, 256 << 20, 0x7000_0000, 256 << 20],
    clock: ["", "register(0x4930_2018).read_volatile()"],
    megahertz: Some(20),
};

const MICROBIT: Board = Board {
    emulator: "qemu-system-arm",
    name: "microbit",
    memory: [0, 0, 256 << 10, 0x2000_0000, 16 << 10],
    // TIMER0, with 32 bits and no prescaler.
    clock: [
        "for (offset, value) in [(0x508, 3), (0x510, 0), (0, 1)] { register(0x4000_8000 + offset).write_volatile(value) }",
        "register(0x4000_8040).write_volatile(1); register(0x4000_8540).read_volatile()",
    ],
    megahertz: Some(16),
};

const VIRT: Board = Board {
    emulator: "qemu-system-riscv32",
    name: "virt",
    memory: [0x8000_0000, 0x8000_0000, 64 << 20, 0x8400_0000, 48 << 20],
    clock: ["", "let count; core::arch::asm!(\"csrr {}, minstret\", out(reg) count); count"],
    megahertz: None,
};

/// Each instruction takes 2^7 ns of the board's time.
const NANOSECONDS_PER_INSTRUCTION: f64 = 128.0;

impl Machine {
    pub fn of(triple: &str) -> Result<Self> {
        Ok(match triple {
            "thumbv7em-none-eabihf" | "thumbv7em-none-eabi" | "thumbv7m-none-eabi" => Self::Board(MPS2),
            "thumbv8m.main-none-eabihf" | "thumbv8m.main-none-eabi" => Self::Board(MPS3),
            "thumbv6m-none-eabi" => Self::Board(MICROBIT),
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
                let names = ["entry_origin", "flash_origin", "flash_size", "ram_origin", "ram_size"];
                let memory = String::from_iter(
                    names.iter().zip(board.memory).map(|(name, value)| format!("{name} = {value:#x};\n")),
                );
                files.push(("link.ld".into(), (memory + include_str!("guest/link.ld")).into()));
                toolchain.link_flags.push("-Clink-arg=-Tlink.ld".into());
                let [start, ticks] = board.clock;
                format!(
                    "{}fn start_clock() {{ unsafe {{ {start} }} }} fn ticks() -> u32 {{ unsafe {{ {ticks} }} }}",
                    include_str!("guest/bare_metal.rs.in")
                )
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

    /// The command that runs `program`, and the Debian package that it is in.
    pub fn command(&self, program: &Path, cpu: Option<&str>) -> (Command, &'static str) {
        let (emulator, package) = match self {
            Self::Board(board) => {
                (board.emulator, if board.megahertz.is_some() { "qemu-system-arm" } else { "qemu-system-misc" })
            }
            Self::Linux => ("qemu-aarch64", "qemu-user"),
            Self::Freestanding(emulator) => (*emulator, "qemu-user"),
            Self::Node => ("node", "nodejs"),
        };
        let mut command = Command::new(emulator);
        match self {
            Self::Board(board) => {
                let (shift, firmware) =
                    if board.megahertz.is_some() { (7, &[][..]) } else { (0, &["-bios", "none"][..]) };
                command.args([
                    "-M", board.name, "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "none",
                ]);
                command.args(["-semihosting-config", "enable=on,target=native", "-icount"]);
                command.arg(format!("shift={shift},align=off,sleep=off")).args(firmware).arg("-kernel")
            }
            Self::Linux | Self::Freestanding(_) => command
                .args(["-cpu", cpu.unwrap_or("max")])
                .envs(std::env::var_os("QEMU_COUNT_LIB").map(|plugin| ("QEMU_PLUGIN", plugin))),
            Self::Node => command.args(["-e", include_str!("guest/wasm.js")]),
        };
        command.arg(program);
        (command, package)
    }

    /// The instructions of each call, from the guest's ticks or from what the emulator printed.
    pub fn instructions(&self, ticks: &[u32], printed: &str) -> Vec<u64> {
        match self {
            Self::Board(board) => {
                let per_tick = board
                    .megahertz
                    .map_or(1.0, |megahertz| 1000.0 / (f64::from(megahertz) * NANOSECONDS_PER_INSTRUCTION));
                ticks.iter().map(|&ticks| (f64::from(ticks) * per_tick).round() as u64).collect()
            }
            Self::Linux | Self::Freestanding(_) => printed
                .lines()
                .filter_map(|line| line.strip_prefix("instructions=")?.parse().ok())
                .skip(1)
                .step_by(2)
                .collect(),
            Self::Node => Vec::new(),
        }
    }
}
