//! Convolutions of so few channels that several neighbouring pixels are computed as one, to fill the vectors.

use super::common::call::Call;
use super::common::cost;
use super::common::layout::Layout;
use super::common::shape::{Axes, Shape};
use super::depthwise::Depthwise;
use super::matmul::Matmul;
use super::{Cuts, Job, Kernel, Offer, cheapest};
use crate::emit::{Scope, spelled};
use crate::error::Result;
use crate::ir::{Access, Builder, Compute, Kind, Source, Store, Term, View};
use crate::machine::Machine;
use proc_macro2::TokenStream;
use quote::quote;
use std::rc::Rc;
use tflite_aot_runtime::kernels as runtime;

/// It multiplies the weights, so it has to be this many times as fast.
const LEAST_GAIN: f32 = 1.1;

pub fn offers(job: &mut Job) -> Vec<Offer> {
    let shape = Shape::of(job.compute);
    let machine = *job.machine;
    let has_spare_lanes = shape.columns < 2 * machine.lanes() && !shape.columns.is_multiple_of(machine.lanes());
    if !has_spare_lanes || !job.builder.is_constant(&shape.product.weights) || !overlaps_or_abuts(&shape) {
        return Vec::new();
    }
    let can_finish = job.compute.accesses().flat_map(Access::views).all(|view| can_follow(view, shape.axes));
    let finishing_apart = if can_finish { 0.0 } else { cycles_apart(&shape, &machine) };
    let cycles = |pixels: usize| {
        let parts = parts(shape.rows.len, pixels).map(|(_, rows, pixels)| {
            let part = job.compute.slice(shape.axes.rows, 0, rows);
            let part = if can_finish { part } else { bare(&part) };
            kernel_for(&outline(&part, pixels), &machine).map_or(f32::INFINITY, |(cycles, _)| cycles)
        });
        parts.sum::<f32>() + finishing_apart
    };
    let Some(pixels) = cheapest(2..=machine.lanes().min(shape.rows.len), |&pixels| cycles(pixels)) else {
        return Vec::new();
    };
    let install = Box::new(move |builder: &mut Builder, compute: Compute| {
        let (product, rest) = if can_finish { (compute, None) } else { apart(builder, compute)? };
        let rows_axis = Axes::of(&product).rows;
        for (start, rows, pixels) in parts(product.dims[rows_axis], pixels) {
            install(builder, &product.slice(rows_axis, start, rows), pixels, &machine)?;
        }
        rest.into_iter().for_each(|rest| builder.push(Kind::Compute(rest)));
        Ok(())
    });
    vec![Offer { cycles: cycles(pixels) * LEAST_GAIN, layout: Layout::Folded, growth_bytes: 0, install }]
}

/// The start, the rows and the pixels to a vector: of the rows that fold evenly, and of those that are left.
fn parts(rows: usize, pixels: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let left = rows % pixels;
    [(0, rows - left, pixels), (rows - left, left, left)].into_iter().filter(|&(_, rows, _)| rows > 0)
}

/// Whether the activations of neighbouring pixels leave no gap.
fn overlaps_or_abuts(shape: &Shape) -> bool {
    match shape.window() {
        Some(window) => (1..=window.run).contains(&shape.rows.stride),
        None => shape.is_depthwise() && shape.rows.stride == shape.columns,
    }
}

/// Whether the channels of neighbouring pixels are evenly spaced in a view, or all pixels have the same.
fn can_follow(view: &View, axes: Axes) -> bool {
    let (channels, channel_stride) = view.axis(axes.columns);
    channels == 1 || view.strides[axes.rows] == 0 || view.strides[axes.rows] == channels as isize * channel_stride
}

fn cycles_apart(shape: &Shape, machine: &Machine) -> f32 {
    machine.cycles(|set| {
        let vectors = shape.compute.len() / shape.columns * shape.columns.div_ceil(set.lanes);
        vectors as f32 * (cost::of_finishing(shape.compute, set.lanes) + 1.0) / set.operations_per_cycle
    })
}

/// The product alone, as it would store its sums in a buffer of their own.
fn bare(compute: &Compute) -> Compute {
    let product = Shape::of(compute).product;
    let sums = View::row_major(product.activations.buffer, product.activations.dtype.lane().dtype(), &compute.dims);
    Compute::of_source(Source::Product(Box::new(product.clone())), sums)
}

/// The product alone, and a node that finishes its sums.
fn apart(builder: &mut Builder, mut compute: Compute) -> Result<(Compute, Option<Compute>)> {
    let mut product = bare(&compute);
    let sums = builder.buffer(product.stores[0].to.view.dtype, &compute.dims)?;
    product.stores = vec![Store::new(sums.clone(), 0)];
    compute.source = None;
    for term in compute.formula.terms.iter_mut().filter(|term| matches!(term, Term::Accumulator(_))) {
        *term = Term::Load(sums.clone().into());
    }
    Ok((product, Some(compute)))
}

/// The shapes of the folded node. Views that are the same for all pixels are only right once they are repeated.
fn outline(compute: &Compute, pixels: usize) -> Compute {
    let shape = Shape::of(compute);
    let axes = shape.axes;
    let folded_axes = |view: &View, column_stride: isize| {
        let rows = (shape.rows.len / pixels, view.strides[axes.rows] * pixels as isize);
        view.splice(axes.rows, 2, &[rows, (pixels * shape.columns, column_stride)])
    };
    let mut folded = compute.clone();
    folded.rearrange(|view| folded_axes(view, view.strides[if shape.columns == 1 { axes.rows } else { axes.columns }]));
    let mut activations = folded_axes(&shape.product.activations, shape.is_depthwise().into());
    if let Some(window) = shape.window() {
        let taps = window.taps.map(|tap| (tap.len, tap.stride as isize));
        let run = (window.run + (pixels - 1) * shape.rows.stride, 1);
        activations = activations.with_axes(activations.axes().take(axes.window).chain(taps).chain([run]));
    }
    if let Some(product) = folded.product_mut() {
        product.weights = product.weights.with_axes(activations.dims.iter().map(|&len| (len, 0)));
        product.activations = activations;
    }
    folded
}

enum Inner {
    Dense(Matmul),
    Depthwise(Box<Compute>, Depthwise),
}

fn kernel_for(folded: &Compute, machine: &Machine) -> Option<(f32, Inner)> {
    if let Some((compute, kernel)) = Depthwise::prepare(folded, machine) {
        return Some((kernel.cycles(&compute, machine), Inner::Depthwise(Box::new(compute), kernel)));
    }
    let kernel = Matmul::packed(&Shape::of(folded), machine).pop()?;
    Some((kernel.cycles(folded, machine), Inner::Dense(kernel)))
}

fn install(builder: &mut Builder, compute: &Compute, pixels: usize, machine: &Machine) -> Result<()> {
    let shape = Shape::of(compute);
    let axes = shape.axes;
    let mut folded = outline(compute, pixels);
    let originals = compute.formula.loads().flat_map(Access::views);
    for (view, original) in folded.formula.loads_mut().flat_map(Access::views_mut).zip(originals) {
        if original.strides[axes.rows] == 0 && original.strides[axes.columns] != 0 {
            let repeated = original.distinct().splice(axes.rows, 1, &[(1, 0), (pixels, 0)]);
            let dims = [&repeated.dims[..=axes.rows], &[pixels * shape.columns]].concat();
            *view = builder.reshape(&repeated, &dims)?.spread(&view.dims);
        }
    }
    let weights = weights_of_pixels(builder, &shape, pixels)?.splice(axes.lines, 0, &[(1, 0); 2]);
    if let Some(product) = folded.product_mut() {
        product.weights = weights.spread(&product.activations.dims);
    }
    match kernel_for(&folded, machine).ok_or_else(|| error!("a convolution's window has too many axes"))?.1 {
        Inner::Depthwise(compute, kernel) => kernel.install(builder, *compute, machine),
        Inner::Dense(product) => {
            let needs = product.needs(builder, &folded)?;
            let run = shape.window().map_or(0, |window| window.run);
            let kernel: Rc<dyn Kernel> = match shape.product.activations.dtype.is_float() && pixels > 1 {
                true => Rc::new(Folded { product, channels: shape.columns, run, shift: shape.rows.stride }),
                false => Rc::new(product),
            };
            needs.install(builder, folded, kernel, machine)
        }
    }
}

/// `[batches.., columns, window..]`, where each pixel has its own copy of the weights, moved along by its place.
fn weights_of_pixels(builder: &mut Builder, shape: &Shape, pixels: usize) -> Result<View> {
    let mut weights = shape.weights();
    let column_axis = shape.axes.lines;
    let mut shift = 0;
    if let Some(window) = shape.window() {
        weights = builder.reshape(&weights, &[&weights.dims[..=column_axis], &window.dims()].concat())?;
        shift = shape.rows.stride;
    }
    builder.once(("pixels", weights.clone(), pixels, shift), |builder| {
        let last = weights.rank() - 1;
        let mut dims = weights.dims.clone();
        dims[column_axis] *= pixels;
        dims[last] += (pixels - 1) * shift;
        let whole = builder.buffer(weights.dtype, &dims)?;
        let piece = |pixel: usize| {
            let columns = whole.slice(column_axis, pixel * shape.columns, shape.columns);
            let place = if shift == 0 { columns } else { columns.slice(last, pixel * shift, weights.dims[last]) };
            (place, weights.clone())
        };
        builder.rearranged(&whole, (0..pixels).map(piece).collect())
    })
}

/// A dense float product, whose zero weights must not spread infinity or NaN.
#[derive(Debug)]
struct Folded {
    product: Matmul,
    channels: usize,
    run: usize,
    shift: usize,
}

impl Kernel for Folded {
    fn cycles(&self, compute: &Compute, machine: &Machine) -> f32 {
        self.product.cycles(compute, machine)
    }

    fn call(&self, compute: &Compute, scope: &mut Scope) -> TokenStream {
        let (product, tiles) = self.product.arguments(&Shape::of(compute), scope.machine);
        let shape = runtime::Folded { product, channels: self.channels, run: self.run, shift: self.shift };
        Call::new(compute, scope).of(quote!(folded::<_, #tiles, _>), spelled(&shape))
    }

    fn layout(&self) -> Layout {
        self.product.layout()
    }

    fn cuts(&self, compute: &Compute, axis: usize) -> Cuts {
        // A column's number tells its pixel.
        Cuts::every(if axis == Axes::of(compute).columns { compute.dims[axis] } else { 1 })
    }
}
