//! `max_ram` as a goal: time is traded for memory until the model fits.

use super::{Plan, peak};
use crate::error::Result;
use crate::machine::Machine;

/// The shares of a call's time that are tried, from the quickest plan on.
const SHARES: [f32; 6] = [0.01, 0.04, 0.08, 0.16, 0.32, 1.0];
/// So much that time is no object.
const ANY_SHARE: f32 = 1e6;

/// The first plan whose arena is within `max_ram`, with what else `compile` gives for it.
pub fn within<T>(
    max_ram: Option<usize>,
    machine: Machine,
    compile: impl Fn(Machine) -> Result<(Plan, T)>,
) -> Result<(Plan, T)> {
    let mut smallest = compile(machine)?;
    let Some(most) = max_ram.filter(|&most| smallest.0.arena_bytes > most) else { return Ok(smallest) };
    // Patches take much code, so they come only where whole lines do not fit.
    for allows_patches in [false, true] {
        // A search that passes the compiler's limits gives no plan.
        let spending = |time_for_memory: f32| compile(Machine { time_for_memory, allows_patches, ..machine }).ok();
        smallest =
            spending(ANY_SHARE).filter(|(plan, _)| plan.arena_bytes < smallest.0.arena_bytes).unwrap_or(smallest);
        if smallest.0.arena_bytes <= most {
            let mut quicker = SHARES.into_iter().filter(|&share| share > machine.time_for_memory).filter_map(spending);
            return Ok(quicker.find(|(plan, _)| plan.arena_bytes <= most).unwrap_or(smallest));
        }
    }
    let (least, alive) = (smallest.0.arena_bytes, peak::describe(&smallest.0));
    Err(error!("the model needs {least} bytes of RAM at the least, and `max_ram` is {most}. {alive}"))
}
