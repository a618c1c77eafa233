//! A float product in 16-bit integers, which many processors multiply twice as fast. It is for the attention of
//! dynamic-range models, whose operands were already rounded to 8 bits on their way.

use super::common::shape::Shape;
use super::matmul::{Matmul, packing_cycles};
use super::{Job, Kernel, Offer};
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Expr, Lane, Leeway, Op, Term, View};
use crate::machine::Machine;
use std::rc::Rc;

/// Longer sums would leave a factor too few bits.
const LONGEST_SUM: usize = 512;
/// A probability below half a step counts as zero, and so many of them lose 3% at most.
const MOST_PROBABILITIES: usize = 2048;
/// To find the largest magnitude among a vector of a factor, and then to round it.
const ROUNDING_INSTRUCTIONS: f32 = 10.0;
/// Adding this to a small float leaves the nearest whole number in its lowest bits.
const ROUNDER: f32 = 12_582_912.0;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let longest = match shape.product.leeway {
        Leeway::None => return Vec::new(),
        Leeway::Coarse => LONGEST_SUM,
        Leeway::CoarseProbabilities => MOST_PROBABILITIES,
    };
    if shape.product.depth > longest || shape.summed_activations().strides[..] != [1] {
        return Vec::new();
    }
    let mut outline = job.compute.clone();
    if let Some(product) = outline.product_mut() {
        product.activations.dtype = DType::I16;
        product.weights.dtype = DType::I16;
    }
    let Some(kernel) = Matmul::packed(&Shape::of(&outline), &machine).pop() else { return Vec::new() };
    // Probabilities are rounded as they are made.
    let rounded_activations =
        if shape.product.leeway == Leeway::Coarse { shape.product.activations.distinct().len() } else { 0 };
    let rounded = (rounded_activations + shape.weights().len()) as f32;
    let rounding = machine.cycles(|set| rounded / set.lanes as f32 * ROUNDING_INSTRUCTIONS / set.operations_per_cycle);
    let cycles = kernel.cycles(&outline, &machine) + rounding + packing_cycles(&Shape::of(&outline), &machine);
    let layout = kernel.layout();
    let install = Box::new(move |builder: &mut Builder, compute| install(builder, compute, kernel, &machine));
    vec![Offer { cycles, layout, growth_bytes: 0, install }]
}

fn install(builder: &mut Builder, mut compute: Compute, kernel: Matmul, machine: &Machine) -> Result<()> {
    let shape = Shape::of(&compute);
    let [activations, weights] = [&shape.product.activations, &shape.product.weights].map(View::clone);
    let most = f32::from(i16::MAX);
    let (left, right) = if shape.product.leeway == Leeway::CoarseProbabilities {
        let probabilities = builder.read(&activations.distinct()) * most + 0.5;
        let values = builder.map(DType::I16, &probabilities.then(Op::Truncate).saturate(DType::I16))?;
        (
            Rounded { values, scale: Expr::float(most.recip()) },
            Rounded::of(builder, &weights, shape.axes.columns, most)?,
        )
    } else {
        // No sum overflows.
        let steps = (f64::from(i32::MAX) / shape.product.depth as f64).sqrt().floor().min(most.into()) as f32 - 1.0;
        let left = Rounded::of(builder, &activations, shape.axes.rows, steps)?;
        (left, Rounded::of(builder, &weights, shape.axes.columns, steps)?)
    };
    if let Some(product) = compute.product_mut() {
        product.activations = left.values.spread(&activations.dims);
        product.weights = right.values.spread(&weights.dims);
    }
    let dims = compute.dims.clone();
    let mut result = Ok(0);
    let results = compute.stores.iter_mut().map(|store| &mut store.term).collect();
    compute.formula.rewrite(results, |formula, term| {
        let sum = matches!(term, Term::Accumulator(_)).then(|| formula.push(Term::Accumulator(Lane::I32)))?;
        result = (Expr::term(formula, sum).to(Lane::F32) * &left.scale * &right.scale).flatten(&dims, formula);
        result.as_ref().ok().copied()
    });
    result?;
    kernel.needs(builder, &compute)?.install(builder, compute, Rc::new(kernel), machine)
}

/// Floats as `values * scale`. The scale has the node's axes.
struct Rounded {
    values: View,
    scale: Expr,
}

impl Rounded {
    /// To `-steps..=steps`. Each position along `axis` has a scale, which the heads that lie side by side there share.
    fn of(builder: &mut Builder, factor: &View, axis: usize, steps: f32) -> Result<Self> {
        let factor = factor.distinct();
        let window = factor.rank() - 1;
        let is_head = |other: &usize| (factor.strides[window]..factor.strides[axis]).contains(&factor.strides[*other]);
        let shared = Vec::from_iter((0..window).filter(is_head).chain([window]));
        let largest = builder.reduce(Op::MAX, &builder.read(&factor).abs(), &shared)?;
        let scale = builder.map(DType::F32, &(builder.read(&largest) * steps.recip()).max(f32::MIN_POSITIVE))?;
        let inverse = builder.keep(&(Expr::float(1.0) / builder.read(&scale)))?;
        let rounded = (builder.read(&factor) * inverse + ROUNDER - ROUNDER).then(Op::Truncate);
        let values = builder.map(DType::I16, &rounded.saturate(DType::I16))?;
        Ok(Self { values, scale: builder.read(&scale.index(window, 0)) })
    }
}
