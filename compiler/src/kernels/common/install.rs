//! Gives a product the kernel that was chosen for it.

use super::layout::Panels;
use super::shape::{Axes, Shape, Window};
use super::{low_bit, offset};
use crate::error::Result;
use crate::ir::{Builder, Compute, DType, Kind, View};
use crate::kernels::Kernel;
use crate::machine::Machine;
use std::rc::Rc;

/// With fewer, a kernel meets each activation only a few times.
const FEWEST_COLUMNS_TO_SIGN: usize = 128;

/// What a kernel reads, beside the product's own activations.
pub struct Needs {
    /// The packed weights as `[batches.., panels, ..]`, and the columns of a panel.
    pub packed: Option<(View, usize)>,
    /// The elements past the activations' last that it loads.
    pub activation_overread: usize,
    pub scratch: Option<View>,
}

impl Needs {
    /// For a dense product that reads whole groups of its `window` from `panels`.
    pub fn dense(builder: &mut Builder, shape: &Shape, window: Window, panels: Panels) -> Result<Self> {
        let weights = shape.weights();
        let column_axis = shape.axes.lines;
        let weights = builder.reshape(&weights, &[&weights.dims[..=column_axis], &window.dims()].concat())?;
        Ok(Self {
            packed: Some((panels.pack(builder, &weights, column_axis)?, panels.columns)),
            activation_overread: window.run.next_multiple_of(panels.group) - window.run,
            scratch: None,
        })
    }

    /// With so many of the packed weights in each byte.
    pub fn with_packing(mut self, builder: &mut Builder, packing: usize) -> Result<Self> {
        if let Some((groups, _)) = self.packed.as_mut().filter(|_| packing > 1) {
            *groups = low_bit::pack(builder, groups, packing)?;
        }
        Ok(self)
    }

    /// Adds the node to the builder.
    pub fn install(
        self,
        builder: &mut Builder,
        mut compute: Compute,
        kernel: Rc<dyn Kernel>,
        machine: &Machine,
    ) -> Result<()> {
        self.apply(builder, &mut compute, machine)?;
        builder.push(Kind::Compute(Compute { kernel: Some(kernel), ..compute }));
        Ok(())
    }

    pub fn apply(self, builder: &mut Builder, compute: &mut Compute, machine: &Machine) -> Result<()> {
        let mut activation_offset = match (Shape::of(compute).dtypes(), machine.has_unsigned_products) {
            ((DType::I8, DType::I8), true) => 128,
            ((DType::U8, DType::I8), false) => -128,
            _ => 0,
        };
        offset::compensate(builder, compute, activation_offset)?;
        let shape = Shape::of(compute);
        let meets_often = shape.columns >= FEWEST_COLUMNS_TO_SIGN && !shape.is_depthwise() && machine.lanes() > 1;
        if activation_offset < 0 && meets_often && !builder.is_constant(&shape.product.activations) {
            make_signed(builder, compute)?;
            activation_offset = 0;
        }
        let weights = self.packed.map(|(packed, panel_columns)| as_columns(compute, &packed, panel_columns));
        if let Some(product) = compute.product_mut() {
            product.activation_offset = activation_offset;
            product.activation_overread = self.activation_overread;
            product.scratch = self.scratch;
            if let Some((weights, overread)) = weights {
                product.weights = weights;
                product.weight_overread = overread;
            }
        }
        Ok(())
    }
}

/// Moves `u8` activations by 128 once, and not each time that they meet some columns. That joins their writer later.
fn make_signed(builder: &mut Builder, compute: &mut Compute) -> Result<()> {
    let Some(activations) = compute.product_mut().map(|product| &mut product.activations) else { return Ok(()) };
    let span = activations.span();
    let unsigned = View { offset: span.start, ..activations.with_axes([(span.len(), 1)]) };
    let signed = builder.map(DType::I8, &(builder.read(&unsigned) - 128))?;
    *activations = View { offset: activations.offset - span.start, ..signed.with_axes(activations.axes()) };
    Ok(())
}

/// Packed weights with the node's axes, so that they follow when it is cut between panels. Each column stands for its
/// share of a panel. Also gives the number of elements that lie past those shares.
pub fn as_columns(compute: &Compute, packed: &View, panel_columns: usize) -> (View, usize) {
    let axes = Axes::of(compute);
    let batches = compute.dims.iter().copied().zip(packed.strides.iter().copied()).take(axes.lines);
    let positions = [(compute.dims[axes.lines], 0), (compute.dims[axes.rows], 0)];
    let share = packed.axes_from(axes.lines + 1).len() / panel_columns;
    let columns = compute.dims[axes.columns];
    let view = packed.with_axes(batches.chain(positions).chain([(columns, share as isize), (share, 1)]));
    (view, packed.axes_from(axes.lines).len() - columns * share)
}
