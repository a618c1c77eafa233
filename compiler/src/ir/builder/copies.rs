//! The changes of layout that no view can express.

use super::{Builder, layout_of};
use crate::error::Result;
use crate::ir::{BufferId, Expr, View};
use std::collections::HashSet;

impl Builder {
    pub fn copy(&mut self, view: &View, order: &[usize]) -> Result<View> {
        let whole = self.dense(view.dtype, &view.dims, order)?;
        self.buffers[whole.buffer.0].range = self.buffers[view.buffer.0].range;
        self.assemble(&whole, vec![(whole.clone().into(), self.read(view))])
    }

    pub fn row_major(&mut self, view: &View) -> Result<View> {
        if view.is_row_major() { Ok(view.clone()) } else { self.copy(view, &Vec::from_iter(0..view.rank())) }
    }

    /// A view if strides can express the new shape, and else a copy.
    pub fn reshape(&mut self, view: &View, dims: &[usize]) -> Result<View> {
        let len = View::row_major(view.buffer, view.dtype, dims).checked()?.len();
        ensure!(len == view.len(), "shape {:?} cannot be reshaped to {dims:?}", view.dims);
        if let Some(reshaped) = view.reshaped(dims) {
            return Ok(reshaped);
        }
        // Axes that merge must be neighbours. Beyond that the copy keeps the layout, so that channels stay last.
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut before = 1;
        let boundaries = Vec::from_iter((0..=dims.len()).map(|axis| dims[..axis].iter().product::<usize>()));
        for (axis, &len) in view.dims.iter().enumerate() {
            match groups.last_mut() {
                Some(group) if !boundaries.contains(&before) => group.push(axis),
                _ => groups.push(vec![axis]),
            }
            before *= len;
        }
        let finest =
            |group: &[usize]| group.iter().map(|&axis| view.strides[axis].abs()).filter(|&stride| stride != 0).min();
        groups.sort_by_key(|group| -finest(group).unwrap_or(isize::MAX));
        self.copy(view, &groups.concat())?.reshaped(dims).ok_or_else(|| error!("a copy cannot take shape {dims:?}"))
    }

    pub fn concatenate(&mut self, parts: &[View], axis: usize) -> Result<View> {
        let Some(first) = parts.first() else { bail!("it has no inputs") };
        let mut dims = first.dims.clone();
        dims[axis] = 0;
        for part in parts {
            let fits = part.rank() == dims.len()
                && (0..dims.len()).all(|other| other == axis || part.dims[other] == dims[other]);
            ensure!(fits, "shapes {:?} and {:?} cannot be joined along axis {axis}", first.dims, part.dims);
            ensure!(part.dtype == first.dtype, "{} and {} cannot be joined", first.dtype, part.dtype);
            dims[axis] += part.dims[axis];
        }
        if let Some(only) = parts.iter().find(|part| part.dims == dims) {
            return Ok(only.clone());
        }
        let widest = parts.iter().max_by_key(|part| part.dims[axis]).filter(|part| part.dims[axis] > 1);
        let whole = self.dense(first.dtype, &dims, &layout_of(widest, dims.len()))?;
        let mut start = 0;
        let pieces = parts.iter().map(|part| {
            start += part.dims[axis];
            (whole.slice(axis, start - part.dims[axis], part.dims[axis]).into(), self.read(part))
        });
        self.assemble(&whole, pieces.collect())
    }

    /// Surrounds a tensor with `value`: so many elements before and after, along each axis.
    pub fn pad(&mut self, view: &View, margins: &[(usize, usize)], value: &Expr) -> Result<View> {
        if margins.iter().all(|&margin| margin == (0, 0)) {
            return Ok(view.clone());
        }
        let dims = view
            .dims
            .iter()
            .zip(margins)
            .map(|(len, (before, after))| len.saturating_add(*before).saturating_add(*after));
        let order = layout_of([view], view.rank());
        let whole = self.dense(view.dtype, &Vec::from_iter(dims), &order)?;
        let mut inside = whole.clone();
        let mut borders = Vec::new();
        for axis in whole.order() {
            let (before, after) = margins[axis];
            let len = view.dims[axis];
            borders.push((inside.slice(axis, 0, before).into(), value.clone()));
            borders.push((inside.slice(axis, before + len, after).into(), value.clone()));
            inside = inside.slice(axis, before, len);
        }
        borders.insert(0, (inside.into(), self.read(view)));
        self.assemble(&whole, borders)
    }

    /// Overwrites mutable buffers all at once: no value sees another's new contents.
    pub fn assign(&mut self, assignments: &[(View, View)]) -> Result<()> {
        let changes = || assignments.iter().filter(|(to, from)| to != from);
        let overwritten = HashSet::<BufferId>::from_iter(changes().map(|(to, _)| to.buffer));
        let mut pending = Vec::new();
        for (to, from) in changes() {
            pending.push((
                to,
                if overwritten.contains(&from.buffer) { self.copy(from, &to.order())? } else { from.clone() },
            ));
        }
        pending.into_iter().try_for_each(|(to, from)| self.store(to, &self.read(&from)))
    }
}
