//! A product as a plain reduction, whose vectors run along each sum. That suits few columns and long sums, and reads
//! the weights where they are.

use super::common::layout::Layout;
use super::common::shape::Shape;
use super::common::tile::SCATTERED_SLOWDOWN;
use super::loops::Loops;
use super::{Job, Kernel, Offer};
use crate::ir::{Builder, Compute, Kind, Source};
use crate::passes::polish::order_loops;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    if job.machine.lanes() == 1 || shape.is_depthwise() {
        return Vec::new();
    }
    let reduction = shape.product.to_reduction(job.compute.rank());
    let mut compute = Compute { source: Some(Source::Reduce(reduction)), ..job.compute.clone() };
    order_loops(&mut compute);
    let arithmetic = Loops::best(&compute, job.machine).cycles(&compute, job.machine);
    let streaming = job.machine.caches.map_or(0.0, |caches| caches.cycles(shape.weight_bytes(), caches.second_bytes));
    let cycles = arithmetic.max(SCATTERED_SLOWDOWN * streaming);
    let install = Box::new(move |builder: &mut Builder, _| {
        builder.push(Kind::Compute(compute));
        Ok(())
    });
    vec![Offer { cycles, layout: Layout::AsGiven, growth_bytes: 0, install }]
}
