//! Rewrites of a program that hold on any machine.

pub mod alias;
pub mod dead_code;
pub mod distribute;
pub mod fuse;
mod gates;
pub mod graph;
pub mod hoist;
pub mod place;
pub mod polish;
pub mod tabulate;
pub mod totals;

/// What a pass could do, or else why it could not, in words for the listing.
pub type Attempt<T> = Result<T, &'static str>;

pub fn require(holds: bool, why_not: &'static str) -> Attempt<()> {
    if holds { Ok(()) } else { Err(why_not) }
}
