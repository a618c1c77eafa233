//! Where the time of a call goes.

use std::collections::BTreeMap;
use std::io::{Result, Write};
use tflite_aot_compiler::StepReport;

const MOVING: &str = "padding and copies";

pub fn duration(nanoseconds: f64) -> String {
    match nanoseconds {
        ..1e3 => format!("{nanoseconds:.0} ns"),
        ..1e6 => format!("{:.2} us", nanoseconds / 1e3),
        _ => format!("{:.2} ms", nanoseconds / 1e6),
    }
}

/// The steps that ran, from the slowest, and then the totals by operator. Each step comes with its nanoseconds.
pub fn write(out: &mut impl Write, steps: &[(StepReport, f64)]) -> Result<()> {
    let total: f64 = steps.iter().map(|(_, nanoseconds)| nanoseconds).sum();
    let figures = |nanoseconds: f64, macs: u64| {
        let rate = if macs == 0 { String::new() } else { format!("{:.1}", macs as f64 / nanoseconds) };
        format!("{:>10} {:>5.1}% {rate:>7}", duration(nanoseconds), 100.0 * nanoseconds / total)
    };
    let titles = format!("{:>10} {:>6} {:>7}", "time", "share", "GMAC/s");
    let mut steps = Vec::from_iter(steps.iter().enumerate().filter(|(_, (_, nanoseconds))| *nanoseconds > 0.0));
    steps.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));

    let mut totals = BTreeMap::<&str, (usize, f64, u64)>::new();
    writeln!(out, "{:>5} {titles}  {:<22} operators", "step", "shape")?;
    for (index, (step, nanoseconds)) in steps {
        let dims = if step.runs > 1 { format!("{} x {:?}", step.runs, step.dims) } else { format!("{:?}", step.dims) };
        let operators = step.operators.join(" ");
        let work = if step.only_moves { format!("{MOVING} ({operators})").replace(" ()", "") } else { operators };
        writeln!(out, "{index:>5} {}  {dims:<22} {work}", figures(*nanoseconds, step.macs))?;
        let (count, time, macs) =
            totals.entry(step.main_operator.as_deref().filter(|_| !step.only_moves).unwrap_or(MOVING)).or_default();
        *count += 1;
        *time += nanoseconds;
        *macs = macs.saturating_add(step.macs);
    }

    let mut totals = Vec::from_iter(totals);
    totals.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
    writeln!(out, "\nsteps {titles}  operator, with what is fused into it")?;
    for (operator, (count, nanoseconds, macs)) in totals {
        writeln!(out, "{count:>5} {}  {operator}", figures(nanoseconds, macs))?;
    }
    writeln!(out)
}
