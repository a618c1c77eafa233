use super::{BufferId, Counter, DType, Few};
use crate::error::Result;
use crate::limits;
use std::ops::Range;

/// A tensor as a strided window on a buffer. Offsets and strides count elements; an axis of length one has stride 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub buffer: BufferId,
    pub dtype: DType,
    pub offset: isize,
    pub dims: Few<usize>,
    pub strides: Few<isize>,
    /// The counters of loops that it follows, in order, each with how far one count moves the offset.
    pub moves: Vec<(Counter, isize)>,
}

impl View {
    /// The start of a buffer, with the axes laid out in `order`, outermost first.
    pub fn dense(buffer: BufferId, dtype: DType, dims: &[usize], order: &[usize]) -> Self {
        let mut strides = Few::from_elem(0, dims.len());
        let mut stride = 1_isize;
        for &axis in order.iter().rev().filter(|&&axis| dims[axis] != 1) {
            strides[axis] = stride;
            stride = stride.saturating_mul(dims[axis] as isize);
        }
        Self { buffer, dtype, offset: 0, dims: dims.into(), strides, moves: Vec::new() }
    }

    pub fn row_major(buffer: BufferId, dtype: DType, dims: &[usize]) -> Self {
        Self::dense(buffer, dtype, dims, &Vec::from_iter(0..dims.len()))
    }

    /// The same start with other axes, each a length and a stride.
    pub fn with_axes(&self, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let (dims, strides) = axes.into_iter().map(|(len, stride)| (len, if len == 1 { 0 } else { stride })).unzip();
        Self { dims, strides, moves: self.moves.clone(), ..*self }
    }

    pub fn axis(&self, axis: usize) -> (usize, isize) {
        (self.dims[axis], self.strides[axis])
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone {
        self.dims.iter().copied().zip(self.strides.iter().copied())
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn len(&self) -> usize {
        self.dims.iter().fold(1, |len, &dim| len.saturating_mul(dim))
    }

    /// The dimensions, which must be `N`.
    pub fn shape<const N: usize>(&self) -> Result<[usize; N]> {
        self.dims[..].try_into().map_err(|_| error!("expected a tensor of rank {N}, found shape {:?}", self.dims))
    }

    pub fn last_dim(&self) -> Result<usize> {
        self.dims.last().copied().ok_or_else(|| error!("expected a tensor with at least one axis, found a scalar"))
    }

    pub fn is_row_major(&self) -> bool {
        self.strides == Self::row_major(self.buffer, self.dtype, &self.dims).strides
    }

    /// Whether it covers `len` consecutive elements once each, in any order of axes.
    pub fn is_dense(&self) -> bool {
        self.strides == Self::dense(self.buffer, self.dtype, &self.dims, &self.order()).strides
    }

    pub fn is_broadcast(&self) -> bool {
        self.axes().any(|(len, stride)| len > 1 && stride == 0)
    }

    /// The axes from outermost to innermost in memory.
    pub fn order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.rank());
        order.sort_by_key(|&axis| (self.dims[axis] != 1, -self.strides[axis].abs()));
        order
    }

    /// The elements from its lowest to its highest, while every counter is zero.
    pub fn span(&self) -> Range<isize> {
        stretched(self.offset..self.offset + 1, self.axes())
    }

    /// The same over all passes of its loops.
    pub fn extent(&self) -> Range<isize> {
        stretched(self.span(), self.moves.iter().map(|(counter, stride)| (counter.count, *stride)))
    }

    /// The same view, moving `stride` further for each count of `counter`.
    pub fn moving(mut self, counter: Counter, stride: isize) -> Self {
        match self.moves.binary_search_by_key(&counter, |&(own, _)| own) {
            Ok(known) => self.moves[known].1 += stride,
            Err(place) => self.moves.insert(place, (counter, stride)),
        }
        self.moves.retain(|&(counter, stride)| counter.count > 1 && stride != 0);
        self
    }

    /// How far it moves for each count of `counter`.
    pub fn stride_with(&self, counter: Counter) -> isize {
        self.moves.iter().find(|(own, _)| *own == counter).map_or(0, |&(_, stride)| stride)
    }

    /// Where it is when `counter` has `value`.
    pub fn at(&self, counter: Counter, value: usize) -> Self {
        let stride = self.stride_with(counter);
        Self { offset: self.offset + value as isize * stride, ..self.clone().moving(counter, -stride) }
    }

    /// The same axes on another buffer, whose start is where `origin` is.
    pub fn relative_to(&self, origin: &View) -> Self {
        let shifted = Self { buffer: origin.buffer, offset: self.offset + origin.offset, ..self.clone() };
        origin.moves.iter().fold(shifted, |view, &(counter, stride)| view.moving(counter, stride))
    }

    pub fn permute(&self, order: &[usize]) -> Self {
        self.with_axes(order.iter().map(|&axis| self.axis(axis)))
    }

    pub fn move_axis(&self, from: usize, to: usize) -> Self {
        let mut order = Vec::from_iter((0..self.rank()).filter(|&axis| axis != from));
        order.insert(to, from);
        self.permute(&order)
    }

    /// Replaces `count` axes, starting at `axis`.
    pub fn splice(&self, axis: usize, count: usize, axes: &[(usize, isize)]) -> Self {
        self.with_axes(self.axes().take(axis).chain(axes.iter().copied()).chain(self.axes().skip(axis + count)))
    }

    /// A new axis along which the elements repeat.
    pub fn insert_axis(&self, axis: usize, len: usize) -> Self {
        self.splice(axis, 0, &[(len, 0)])
    }

    /// A vector, as the axis `axis` of a tensor of rank `rank`.
    pub fn along(&self, axis: usize, rank: usize) -> Self {
        self.with_axes((0..rank).map(|other| if other == axis { self.axis(0) } else { (1, 0) }))
    }

    /// Splits an axis in two, the second of length `inner`, which must divide it.
    pub fn split_axis(&self, axis: usize, inner: usize) -> Self {
        let (len, stride) = self.axis(axis);
        self.splice(axis, 1, &[(len / inner, stride * inner as isize), (inner, stride)])
    }

    /// `len` elements along `axis`, `every` apart.
    pub fn stride(&self, axis: usize, start: usize, len: usize, every: isize) -> Self {
        let stride = self.strides[axis];
        let offset = self.offset + if len == 0 { 0 } else { start as isize * stride };
        Self { offset, ..self.splice(axis, 1, &[(len, stride.saturating_mul(every))]) }
    }

    pub fn slice(&self, axis: usize, start: usize, len: usize) -> Self {
        self.stride(axis, start, len, 1)
    }

    /// The starts and lengths along `axis` of parts that have about `bytes` of distinct elements at most.
    pub fn cuts(&self, axis: usize, bytes: usize) -> Vec<(usize, usize)> {
        /// A multiple of every kernel's columns.
        const GRANULE: usize = 64;
        let len = self.dims[axis];
        let count = (self.distinct().len() * self.dtype.size()).div_ceil(bytes);
        if count <= 1 {
            return vec![(0, len)];
        }
        let each = len.div_ceil(count).next_multiple_of(GRANULE);
        (0..len).step_by(each).map(|start| (start, each.min(len - start))).collect()
    }

    pub fn reverse(&self, axis: usize) -> Self {
        self.stride(axis, self.dims[axis].saturating_sub(1), self.dims[axis], -1)
    }

    /// One position along `axis`, without that axis.
    pub fn index(&self, axis: usize, position: usize) -> Self {
        self.slice(axis, position, 1).splice(axis, 1, &[])
    }

    /// The position along `axis` that `counter` names, without that axis.
    pub fn following(&self, axis: usize, counter: Counter) -> Self {
        self.index(axis, 0).moving(counter, self.strides[axis])
    }

    /// The axes from `axis` on.
    pub fn axes_from(&self, axis: usize) -> Self {
        self.with_axes(self.axes().skip(axis))
    }

    /// Without the repeats of a broadcast.
    pub fn distinct(&self) -> Self {
        self.with_axes(self.axes().map(|(len, stride)| (if stride == 0 { len.min(1) } else { len }, stride)))
    }

    pub fn broadcast(&self, dims: &[usize]) -> Result<Self> {
        let fits = broadcast_dims(&self.dims, dims).is_some_and(|joint| joint == dims);
        ensure!(fits, "shape {:?} cannot be broadcast to {dims:?}", self.dims);
        self.spread(dims).checked()
    }

    /// A broadcast that is known to be valid.
    pub fn spread(&self, dims: &[usize]) -> Self {
        let strides = std::iter::repeat_n(0, dims.len() - self.rank()).chain(self.strides.iter().copied());
        self.with_axes(dims.iter().copied().zip(strides))
    }

    pub fn checked(self) -> Result<Self> {
        let size = self.dims.iter().fold(1_usize, |size, &dim| size.saturating_mul(dim.max(1)));
        ensure!(size <= limits::ELEMENTS, "shape {:?} is past the limit of {} elements", self.dims, limits::ELEMENTS);
        Ok(self)
    }

    /// The same elements in row-major order under other dimensions, if strides can express that.
    pub fn reshaped(&self, dims: &[usize]) -> Option<Self> {
        if self.len() == 0 {
            return Some(self.with_axes(dims.iter().map(|&len| (len, 0))));
        }
        let mut merged = [self.clone()];
        coalesce(&mut merged);
        let mut runs = Vec::from_iter(merged[0].axes());
        let mut axes = Vec::new();
        // What is left of the run that the next axis comes from.
        let mut left = 1;
        let mut stride = 0;
        for &len in dims.iter().rev() {
            if left == 1 && len != 1 {
                (left, stride) = runs.pop()?;
            }
            if !left.is_multiple_of(len) {
                return None;
            }
            axes.push((len, stride));
            (left, stride) = (left / len, stride * len as isize);
        }
        Some(self.with_axes(axes.into_iter().rev()))
    }

    /// `self` and `layout` view one buffer, and `layout` is dense. `target` has `layout`'s dimensions.
    /// The result has `self`'s, and picks from `target` the positions that `self` picks from `layout`.
    pub fn translate(&self, layout: &View, target: &View) -> Option<View> {
        let order = layout.order();
        let mut pair = [layout.permute(&order), target.permute(&order)];
        coalesce(&mut pair);
        let [layout, runs] = pair;
        // A distance in the buffer, as a distance along each axis.
        let digits = |mut distance: isize| {
            let digit = |stride: &isize| {
                let digit = distance / stride;
                distance %= stride;
                digit
            };
            layout.strides.iter().map(digit).collect::<Vec<_>>()
        };
        let in_target =
            |digits: &[isize]| digits.iter().zip(&runs.strides).map(|(d, stride)| d * stride).sum::<isize>();
        let start = digits(self.offset - layout.offset);
        let mut bounds = Vec::from_iter(start.iter().map(|&digit| (digit, digit)));
        let mut axes = Vec::new();
        for (len, stride) in self.axes() {
            let digits = digits(stride);
            for (bound, digit) in bounds.iter_mut().zip(&digits) {
                let by = digit * (len as isize - 1);
                *bound = (bound.0 + by.min(0), bound.1 + by.max(0));
            }
            axes.push((len, in_target(&digits)));
        }
        let inside = bounds.iter().zip(&layout.dims).all(|(bound, &len)| bound.0 >= 0 && bound.1 < len as isize);
        let moves_evenly = self.moves.is_empty() || layout.rank() <= 1;
        let start = View { offset: target.offset + in_target(&start), ..target.with_axes(axes) };
        let follow =
            |view: View, &(counter, stride): &(Counter, isize)| view.moving(counter, in_target(&digits(stride)));
        (inside && moves_evenly).then(|| self.moves.iter().fold(start, follow))
    }

    /// Whether `moved`, the same tensor elsewhere, is contiguous along the same axes and runs no axis backwards anew.
    pub fn stays_vectorizable(&self, moved: &View) -> bool {
        self.strides
            .iter()
            .zip(&moved.strides)
            .all(|(&old, &new)| (old != 1 || new == 1) && old.signum() == new.signum())
    }

    /// An axis among the first `rank` that runs across a boundary between the axes of `layout`, and where to split it.
    pub fn straddle(&self, rank: usize, layout: &View) -> Option<(usize, usize)> {
        self.axes().take(rank).enumerate().filter(|(_, (_, stride))| *stride > 0).find_map(|(axis, (len, stride))| {
            let inners = layout.strides.iter().filter(|&&boundary| boundary > stride && boundary % stride == 0);
            let mut inners = inners.map(|boundary| (boundary / stride) as usize);
            inners.find(|&inner| inner < len && len.is_multiple_of(inner)).map(|inner| (axis, inner))
        })
    }
}

/// `range` with every place that it reaches along `axes`.
fn stretched(range: Range<isize>, axes: impl Iterator<Item = (usize, isize)>) -> Range<isize> {
    let distances = axes.map(|(len, stride)| len.saturating_sub(1) as isize * stride);
    distances.fold(range, |range, distance| range.start + distance.min(0)..range.end + distance.max(0))
}

/// Drops the axes of length one from views of equal dimensions, and merges neighbours that all of them can.
pub fn coalesce(views: &mut [View]) {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for (axis, &len) in views[0].dims.iter().enumerate().filter(|(_, len)| **len != 1) {
        match runs.last_mut() {
            Some(run) if views.iter().all(|view| view.strides[run.1] == view.strides[axis] * len as isize) => {
                *run = (run.0 * len, axis);
            }
            _ => runs.push((len, axis)),
        }
    }
    for view in views {
        *view = view.with_axes(runs.iter().map(|&(len, axis)| (len, view.strides[axis])));
    }
}

pub fn broadcast_dims(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut dims = long.to_vec();
    for (dim, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        if *dim == 1 {
            *dim = other;
        } else if other != 1 && other != *dim {
            return None;
        }
    }
    Some(dims)
}

/// Visits the indices of a shape in row-major order, until `visit` gives `None`.
pub fn for_each_index(dims: &[usize], mut visit: impl FnMut(&[usize]) -> Option<()>) -> Option<()> {
    let mut index = vec![0; dims.len()];
    let mut done = dims.contains(&0);
    while !done {
        visit(&index)?;
        let mut axis = dims.len();
        done = true;
        while done && axis > 0 {
            axis -= 1;
            index[axis] = (index[axis] + 1) % dims[axis];
            done = index[axis] == 0;
        }
    }
    Some(())
}
