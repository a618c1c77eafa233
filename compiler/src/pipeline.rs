//! The stages between lowering and planning, in order. The program is verified after each.

use crate::error::Result;
use crate::ir::Program;
use crate::kernels::{select, terms};
use crate::machine::Machine;
use crate::options::Options;
use crate::passes::{dead_code, distribute, fuse, hoist, place, polish, tabulate, totals};
use crate::schedule;

pub struct Stage {
    pub name: &'static str,
    /// Whether it runs without [`Options::optimize`] too.
    is_needed: bool,
    run: fn(&mut Program, &Machine, &Options) -> Result<()>,
}

const fn needed(name: &'static str, run: fn(&mut Program, &Machine, &Options) -> Result<()>) -> Stage {
    Stage { name, is_needed: true, run }
}

const fn optional(name: &'static str, run: fn(&mut Program, &Machine, &Options) -> Result<()>) -> Stage {
    Stage { name, is_needed: false, run }
}

const STAGES: &[Stage] = &[
    needed("dead code", |program, _, _| dead_code::run(program)),
    optional("hoist", |program, machine, _| hoist::run(program, !machine.is_microcontroller())),
    optional("fuse", |program, _, _| fuse::run(program, false)),
    optional("place", |program, _, _| place::remove_copies(program)),
    needed("select for products", |program, machine, _| select::products(program, machine)),
    // Packing adds copies of run-time weights, and placing leaves the copies of a value that goes to two places.
    optional("fuse copies", |program, _, _| fuse::run(program, true)),
    optional(
        "distribute",
        |program, machine, _| if machine.is_microcontroller() { Ok(()) } else { distribute::run(program) },
    ),
    optional("dead code again", |program, _, _| dead_code::run(program)),
    optional("tabulate", |program, machine, _| tabulate::run(program, machine.sets[0].looks_up_bytes)),
    optional("lookups apart", |program, machine, _| select::lookups_apart(program, machine)),
    optional("polish", |program, _, _| polish::run(program)),
    needed("terms", |program, machine, _| terms::run(program, machine)),
    optional("straighten", |program, machine, _| select::straighten(program, machine)),
    optional("totals", |program, machine, _| if machine.lanes() > 1 { totals::run(program) } else { Ok(()) }),
    needed("select for formulas", |program, machine, _| select::formulas(program, machine)),
    needed("strips", schedule::in_strips),
    optional("in place", |program, machine, _| place::work_in_place(program, !machine.is_microcontroller())),
    needed("bands", |program, machine, _| schedule::separate_bands(program, machine)),
];

pub fn stages(options: &Options) -> impl Iterator<Item = &'static Stage> {
    STAGES.iter().filter(|stage| stage.is_needed || options.optimize)
}

impl Stage {
    pub fn apply(&self, program: &mut Program, machine: &Machine, options: &Options) -> Result<()> {
        let result = (self.run)(program, machine, options);
        // Past the budget, whatever else went wrong is only a consequence.
        program.budget.check().and(result)?;
        program.verify(self.name)
    }
}

pub fn run(program: &mut Program, machine: &Machine, options: &Options) -> Result<()> {
    program.verify("lower")?;
    stages(options).try_for_each(|stage| stage.apply(program, machine, options))
}
