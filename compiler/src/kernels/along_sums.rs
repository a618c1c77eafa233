//! A product as a plain reduction, whose vectors run along each sum. That suits few columns and long sums, and reads
//! the weights where they are.

use super::common::layout::Layout;
use super::common::shape::Shape;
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
    let cycles = Loops::best(&compute, job.machine).cycles(&compute, job.machine);
    let install = Box::new(move |builder: &mut Builder, _| {
        builder.push(Kind::Compute(compute));
        Ok(())
    });
    vec![Offer { cycles, layout: Layout::AsGiven, growth_bytes: 0, install }]
}
