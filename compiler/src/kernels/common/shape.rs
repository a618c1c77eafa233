//! The axes of a product, by name.

use crate::ir::{Compute, DType, Product, View, coalesce};
use tflite_aot_runtime::kernels::Axis;

/// Tiles run along the rows, so fewer than this give way to a longer axis.
const FEWEST_ROWS: usize = 4;

/// Orders a product's axes as `[batches.., lines, rows, columns]`. The weights do not vary along lines and rows.
pub fn arrange(compute: &mut Compute) -> Option<()> {
    let Product { activations, weights, .. } = compute.product()?.clone();
    let positions = 0..compute.rank() - 1;
    let backwards = Vec::from_iter(positions.clone().filter(|&axis| activations.strides[axis] < 0));
    compute.rearrange(|view| backwards.iter().fold(view.clone(), |view, &axis| view.reverse(axis)));
    let mut order = Vec::from_iter(positions);
    order.sort_by_key(|&axis| (weights.strides[axis] == 0, -activations.strides[axis].abs()));
    compute.merge_axes(&order);

    let weights = &compute.product()?.weights;
    let positions = compute.rank() - 1;
    let varying = (0..positions).filter(|&axis| weights.strides[axis] != 0).count();
    for _ in positions - varying..2 {
        compute.rearrange(|view| view.insert_axis(varying, 1));
    }
    let Axes { lines, rows, .. } = Axes::of(compute);
    if compute.dims[rows] < FEWEST_ROWS && compute.dims[lines] > compute.dims[rows] {
        compute.rearrange(|view| view.move_axis(rows, lines));
    }
    Some(())
}

/// The numbers of an arranged product's axes. Those before `lines` are batches, with a call of the kernel for each.
#[derive(Clone, Copy)]
pub struct Axes {
    pub lines: usize,
    pub rows: usize,
    pub columns: usize,
    /// The first axis of the window.
    pub window: usize,
}

impl Axes {
    pub fn of(compute: &Compute) -> Self {
        let rank = compute.rank();
        Self { lines: rank - 3, rows: rank - 2, columns: rank - 1, window: rank }
    }
}

/// An arranged product. Strides are those of the activations.
pub struct Shape<'a> {
    pub compute: &'a Compute,
    pub product: &'a Product,
    pub axes: Axes,
    pub batches: usize,
    pub lines: Axis,
    pub rows: Axis,
    pub columns: usize,
}

/// A dense product's window: runs of consecutive activations, one under each tap.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub taps: [Axis; 3],
    pub run: usize,
}

impl Window {
    /// Joins the axes that all of `views` allow, and gives each view those of the taps and the run.
    pub fn of(views: &mut [View]) -> Option<Self> {
        coalesce(views);
        let has_run = views[0].strides.last() == Some(&1);
        for view in views.iter_mut() {
            let with_run = if has_run { view.clone() } else { view.insert_axis(view.rank(), 1) };
            let missing_taps = 4_usize.checked_sub(with_run.rank())?;
            *view = with_run.splice(0, 0, &vec![(1, 0); missing_taps]);
        }
        Some(Self { taps: [0, 1, 2].map(|tap| axis(&views[0], tap)), run: views[0].dims[3] })
    }

    pub fn tap_count(&self) -> usize {
        self.taps.iter().map(|tap| tap.len).product()
    }

    /// The passes over the window of a kernel that takes `group` terms of a run at once.
    pub fn passes(&self, group: usize) -> usize {
        self.tap_count() * self.run.div_ceil(group)
    }

    pub fn dims(&self) -> [usize; 4] {
        [self.taps[0].len, self.taps[1].len, self.taps[2].len, self.run]
    }
}

pub fn axis(view: &View, axis: usize) -> Axis {
    Axis { len: view.dims[axis], stride: view.strides[axis] as usize }
}

impl<'a> Shape<'a> {
    pub fn of(compute: &'a Compute) -> Self {
        let product = compute.product().expect("only products are given to their kernels");
        let axes = Axes::of(compute);
        Self {
            compute,
            product,
            axes,
            batches: compute.dims[..axes.lines].iter().product(),
            lines: axis(&product.activations, axes.lines),
            rows: axis(&product.activations, axes.rows),
            columns: compute.dims[axes.columns],
        }
    }

    /// Those of the activations and of the weights.
    pub fn dtypes(&self) -> (DType, DType) {
        (self.product.activations.dtype, self.product.weights.dtype)
    }

    /// Whether each column has activations of its own.
    pub fn is_depthwise(&self) -> bool {
        self.product.activations.strides[self.axes.columns] != 0
    }

    /// The axes of the activations that are summed over.
    pub fn summed_activations(&self) -> View {
        self.product.activations.axes_from(self.axes.window)
    }

    /// `None` for a depthwise product.
    pub fn window(&self) -> Option<Window> {
        Window::of(&mut [self.summed_activations()]).filter(|_| !self.is_depthwise())
    }

    /// The weights as `[batches.., columns, window..]`, without repeats along the batches.
    pub fn weights(&self) -> View {
        let weights = self.product.weights.splice(self.axes.lines, 2, &[]);
        let repeated = (0..self.axes.lines).filter(|&axis| weights.strides[axis] == 0);
        repeated.fold(weights.clone(), |weights, axis| weights.slice(axis, 0, 1))
    }

    /// The bytes of activations that one batch reaches.
    pub fn activation_bytes(&self) -> usize {
        let activations = self.product.activations.axes_from(self.axes.lines);
        activations.span().len() * activations.dtype.size()
    }

    /// The bytes of weights of one batch.
    pub fn weight_bytes(&self) -> usize {
        self.columns * self.product.depth * self.product.weights.dtype.size()
    }

    /// The terms of a sum that share a lane of 32 bits.
    pub fn group(&self) -> usize {
        let (activations, weights) = self.dtypes();
        size_of::<i32>() / activations.size().max(weights.size())
    }
}
