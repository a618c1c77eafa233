//! Tests of single stages. They need no rustc, and name the stage at fault.

mod properties;
mod snapshots;

use crate::machine::{Caches, Machine};
use crate::options::Options;
use crate::target::Target;

/// A machine, and the options that go with it. Some are exaggerated, so that small models run in strips on them.
#[derive(Clone, Copy, Debug)]
enum Setting {
    Plain(Target),
    Frugal(Target),
    Patched(Target),
    TinyCaches,
    Threads,
}

impl Setting {
    fn options(self) -> Options {
        let target = match self {
            Self::Plain(target) | Self::Frugal(target) | Self::Patched(target) => target,
            Self::TinyCaches | Self::Threads => Target::X86_64,
        };
        Options { target, threads: matches!(self, Self::Threads), ..Options::default() }
    }

    fn machine(self) -> Machine {
        let machine = Machine::of(&self.options());
        let tiny = |caches| Caches { first_bytes: 512, second_bytes: 4096, distant_bytes_per_cycle: 0.01, ..caches };
        match self {
            Self::Plain(_) => machine,
            Self::Frugal(_) => Machine { time_for_memory: 10.0, ..machine },
            Self::Patched(_) => Machine { time_for_memory: 10.0, allows_patches: true, ..machine },
            Self::TinyCaches => Machine { caches: machine.caches.map(tiny), ..machine },
            Self::Threads => Machine { fork_cycles: 0.0, ..machine },
        }
    }
}
