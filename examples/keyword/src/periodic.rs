//! A task that must run every five milliseconds, as a motor's controller might.

use core::sync::atomic::{AtomicU32, Ordering};
use cortex_m::peripheral::{SYST, syst::SystClkSource};

/// In cycles of the board's 25 MHz.
const PERIOD: u32 = 125_000;

static PERIODS: AtomicU32 = AtomicU32::new(0);

#[cortex_m_rt::exception]
fn SysTick() {
    PERIODS.fetch_add(1, Ordering::Relaxed);
}

#[derive(Default)]
pub struct Task {
    pub runs: u32,
    pub missed: u32,
}

impl Task {
    pub fn start(mut timer: SYST) -> Self {
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(PERIOD - 1);
        timer.clear_current();
        timer.enable_interrupt();
        timer.enable_counter();
        Self::default()
    }

    pub fn run_if_due(&mut self) {
        let due = PERIODS.swap(0, Ordering::Relaxed);
        if due > 0 {
            // Its work goes here.
            self.runs += 1;
            self.missed += due - 1;
        }
    }
}
