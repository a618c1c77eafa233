//! Rewrites of a program, in the order that they run.

mod dead_code;
mod fuse;
mod gates;
mod graph;
mod hoist;
mod pack;
mod panels;
mod place;
mod polish;
mod sensitivity;
mod tiling;
mod winograd;

use crate::error::Result;
use crate::ir::Program;
use crate::options::Options;

type Pass = fn(&mut Program) -> Result<()>;

const OPTIMIZED: &[(&str, Pass)] = &[
    ("dead code", dead_code::run),
    ("hoist", hoist::run),
    ("fuse", |program| fuse::run(program, false)),
    ("place", place::run),
    ("pack", pack::run),
    // Packing adds copies of run-time weights, and placing leaves the copies of a value that goes to two places.
    ("fuse copies", |program| fuse::run(program, true)),
    ("dead code", dead_code::run),
    ("polish", polish::run),
];

const PLAIN: &[(&str, Pass)] = &[("dead code", dead_code::run), ("pack", pack::run)];

pub fn run(program: &mut Program, options: &Options) -> Result<()> {
    let checked = |program: &Program, after: &str| {
        program
            .verify()
            .map_err(|error| error.within(format!("a fault in tflite-aot, please report it: after `{after}`")))
    };
    checked(program, "lower")?;
    for (name, pass) in if options.optimize { OPTIMIZED } else { PLAIN } {
        let result = pass(program);
        program.budget.check().and(result)?;
        checked(program, name)?;
    }
    Ok(())
}
