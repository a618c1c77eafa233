//! Sparse constants: a tree with one level for each axis, and then one for each axis of a block.

use super::slots;
use super::table::Table;
use crate::limits::Budget;

/// All elements of `size` bytes, of which `values` are the leaves. `None` if the tree does not fit them or the shape.
pub fn densify(sparsity: Table, shape: &[usize], values: &[u8], size: usize, budget: &Budget) -> Option<Vec<u8>> {
    let order = sparsity.vector::<u32>(slots::sparsity::ORDER).ok()?;
    let blocked = sparsity.vector::<u32>(slots::sparsity::BLOCKED_AXES).ok()?;
    let levels = sparsity.tables(slots::sparsity::LEVELS).ok()?;
    let rank = shape.len();
    if order.len() != rank + blocked.len() || levels.len() != order.len() || blocked.len() > rank {
        return None;
    }
    let order = Vec::from_iter(order.iter().map(|axis| axis as usize));
    let levels = Vec::from_iter(levels);
    let product = |dims: &[usize]| dims.iter().fold(1_usize, |product, &dim| product.saturating_mul(dim));
    let mut strides = Vec::from_iter((0..rank).map(|axis| product(&shape[axis + 1..])));
    for (block, axis) in blocked.iter().map(|axis| axis as usize).enumerate() {
        let level = levels[order.iter().position(|&other| other == rank + block)?];
        strides.push(*strides[..rank].get(axis)?);
        strides[axis] = strides[axis].saturating_mul(dense_len(level)?);
    }
    let mut offsets = vec![0];
    for (level, axis) in levels.into_iter().zip(order) {
        offsets = descend(level, &offsets, *strides.get(axis)?, budget)?;
    }
    let mut dense = vec![0; product(shape) * size];
    let mut values = values.chunks_exact(size);
    for offset in offsets {
        dense.get_mut(offset.checked_mul(size)?..)?.get_mut(..size)?.copy_from_slice(values.next()?);
    }
    Some(dense)
}

fn dense_len(level: Table) -> Option<usize> {
    Some(level.get::<u32>(slots::level::DENSE_LEN).ok()? as usize)
}

/// The offsets of the children of the nodes at `parents`.
fn descend(level: Table, parents: &[usize], stride: usize, budget: &Budget) -> Option<Vec<usize>> {
    let is_dense = level.get::<u8>(slots::level::FORMAT).ok()? == 0;
    let len = dense_len(level)?;
    let segments = indices(level, slots::level::SEGMENTS_TYPE, budget)?;
    let indices = indices(level, slots::level::INDICES_TYPE, budget)?;
    let mut offsets = Vec::new();
    for (position, parent) in parents.iter().enumerate() {
        let children = if is_dense { 0..len } else { *segments.get(position)?..*segments.get(position + 1)? };
        budget.work(1 + children.len(), 8).ok()?;
        for child in children {
            let index = if is_dense { child } else { *indices.get(child)? };
            offsets.push(parent.saturating_add(index.saturating_mul(stride)));
        }
    }
    Some(offsets)
}

/// The union of index vectors whose type is at `slot`.
fn indices(level: Table, slot: u16, budget: &Budget) -> Option<Vec<usize>> {
    let table = level.table(slot + 1).ok()?;
    let indices: Vec<usize> = match level.get::<u8>(slot).ok()? {
        1 => table.vector::<u32>(slots::indices::VALUES).ok()?.iter().map(|index| index as usize).collect(),
        2 => table.vector::<u16>(slots::indices::VALUES).ok()?.iter().map(usize::from).collect(),
        _ => table.vector::<u8>(slots::indices::VALUES).ok()?.iter().map(usize::from).collect(),
    };
    budget.work(indices.len(), 1).ok().map(|()| indices)
}
