//! An inspection, for a terminal, for scripts and for a browser.

pub mod html;
pub mod json;
pub mod profile;
pub mod text;

use tflite_aot_compiler::inspect::{Fate, Inspection};

fn fate_name(fate: Fate) -> String {
    format!("{fate:?}").to_lowercase()
}

/// Those of the operators' definitions. A kernel may do more or fewer, so the steps' count only where those are not known.
fn macs(inspection: &Inspection) -> Option<u64> {
    let running = inspection.operators.iter().filter(|operator| operator.fate != Fate::Removed);
    let of_steps = || sum(inspection.steps.iter().map(|step| Some(step.macs))).filter(|_| inspection.compiled.is_ok());
    sum(running.map(|operator| operator.macs)).or_else(of_steps)
}

fn sum(mut counts: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    counts.try_fold(0, |total, count| Some(count?.saturating_add(total)))
}
