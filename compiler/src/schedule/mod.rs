//! In what order work is done. One transformation runs a chain of nodes strip by strip, so that what passes between
//! them stays small. It serves a microcontroller's memory, a processor's caches, and threads.
//!
//! [`chain`] finds nodes that can run so, [`strips`] works out when each strip runs, [`ring`] shrinks their buffers,
//! and [`rewrite`] builds the loop. The [`goals`] choose among the chains. For memory, branches are first put in
//! [`order`], and as a last resort strips are cut into [`patches`].

mod alive;
mod chain;
mod goals;
mod order;
mod patches;
mod rewrite;
mod ring;
mod steps;
mod strips;

pub use goals::slices::{cut_for_slices, most_cycles};
pub use goals::threads::separate_bands;
pub use steps::group_steps;

use crate::error::Result;
use crate::ir::{Program, Purpose};
use crate::machine::Machine;
use crate::options::Options;
use crate::passes::graph::{Graph, edit_blocks};
use goals::{Candidate, Costs, caches, memory, threads};

pub fn in_strips(program: &mut Program, machine: &Machine, options: &Options) -> Result<()> {
    if !options.optimize && !options.threads {
        return Ok(());
    }
    let scheduler = Scheduler { machine, saves_memory: options.optimize, uses_threads: options.threads };
    edit_blocks(program, &mut |graph| scheduler.schedule(graph))
}

#[derive(Clone, Copy)]
struct Scheduler<'a> {
    machine: &'a Machine,
    saves_memory: bool,
    uses_threads: bool,
}

impl Scheduler<'_> {
    fn schedule(self, graph: &mut Graph) -> Result<()> {
        let mut costs = Costs::new(self.machine);
        let chosen = match self.machine.caches {
            _ if !self.saves_memory => Vec::new(),
            // A ring is sequential, so it would keep threads from the chain.
            Some(sizes) if self.machine.time_for_memory == 0.0 => {
                caches::choose(graph, &mut costs, sizes, !self.uses_threads)
            }
            _ => memory::choose(graph, &mut costs),
        };
        for candidate in chosen {
            match self.uses_threads.then(|| threads::best_bands(graph, &mut costs, &candidate.chain)).flatten() {
                Some(bands) => self.apply(graph, bands, Purpose::Threads)?,
                None => self.apply(graph, candidate, Purpose::Strips)?,
            }
        }
        if self.uses_threads {
            for bands in threads::choose(graph, &mut costs) {
                self.apply(graph, bands, Purpose::Threads)?;
            }
        }
        Ok(())
    }

    /// One pass of the new loop is scheduled in its turn.
    fn apply(self, graph: &mut Graph, candidate: Candidate, purpose: Purpose) -> Result<()> {
        let inner = Self { uses_threads: self.uses_threads && purpose != Purpose::Threads, ..self };
        rewrite::apply(graph, &candidate.chain, &candidate.strips, purpose, &mut |body| inner.schedule(body))
    }
}
