//! Integer kernels for Helium. A product leaves a [`block`] of sums in memory, whose [`formula`] then runs on vectors.

mod block;
mod depthwise;
mod elementwise;
mod formula;
mod matmul;
mod registers;

use super::{Job, Offer};
use crate::machine::Extension;

/// Of 32 bits each.
const LANES: usize = 4;

/// For products and for formulas.
pub fn offers(job: &mut Job) -> Vec<Offer> {
    match job.compute.product() {
        _ if job.machine.extension != Extension::Helium => Vec::new(),
        Some(_) => matmul::offers(job).into_iter().chain(depthwise::offer(job)).collect(),
        None => Vec::from_iter(elementwise::offer(job)),
    }
}
