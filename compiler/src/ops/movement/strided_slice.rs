//! STRIDED_SLICE, with its masks.

use super::gather;
use super::slice::{known_steps, moving};
use crate::ops::prelude::*;

/// What one entry of a strided slice's vectors does.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    NewAxis,
    Whole,
    Index(usize),
    Range(usize),
}

fn entries(rank: usize, count: usize, options: &options::StridedSlice) -> Result<Vec<Entry>> {
    let has = |mask: i32, entry: usize| mask >> entry & 1 != 0;
    let consumed = (0..count).filter(|&entry| !has(options.ellipsis_mask | options.new_axis_mask, entry)).count();
    ensure!(consumed <= rank, "it slices {consumed} axes of {rank}");
    let (mut entries, mut skipped) = (Vec::new(), rank - consumed);
    for entry in 0..count {
        match () {
            () if has(options.ellipsis_mask, entry) => entries.extend(vec![Entry::Whole; std::mem::take(&mut skipped)]),
            () if has(options.new_axis_mask, entry) => entries.push(Entry::NewAxis),
            () if has(options.shrink_axis_mask, entry) => entries.push(Entry::Index(entry)),
            () => entries.push(Entry::Range(entry)),
        }
    }
    Ok(entries)
}

fn strided(x: &View, [begins, ends, strides]: [&[i64]; 3], options: &options::StridedSlice) -> Result<View> {
    ensure!(begins.len() == ends.len() && begins.len() == strides.len(), "its begin, end and strides differ in length");
    let (mut part, mut axis) = (x.clone(), 0);
    for kind in entries(x.rank(), begins.len(), options)? {
        if let Entry::Index(entry) | Entry::Range(entry) = kind {
            let (len, stride) = (part.dims[axis] as i64, strides[entry].clamp(-1 << 40, 1 << 40));
            ensure!(stride != 0, "a stride is zero");
            let (first, last) = if stride > 0 { (0, len) } else { (len - 1, -1) };
            let place = |at: i64| (if at < 0 { at + len } else { at }).clamp(first.min(last), first.max(last));
            let begin = if options.begin_mask >> entry & 1 != 0 { first } else { place(begins[entry]) };
            if kind == Entry::Index(entry) {
                ensure!((0..len).contains(&begin), "index {} is outside an axis of length {len}", begins[entry]);
                part = part.index(axis, begin as usize);
                continue;
            }
            let end = if options.end_mask >> entry & 1 != 0 {
                last
            } else {
                place(ends[entry].saturating_add(if options.offset { begin } else { 0 }))
            };
            let count = ((end - begin + stride - stride.signum()) / stride).max(0);
            part =
                part.stride(axis, begin.max(0) as usize, count as usize, if count > 1 { stride as isize } else { 1 });
        } else if kind == Entry::NewAxis {
            part = part.insert_axis(axis, 1);
        }
        axis += 1;
    }
    Ok(part)
}

pub fn strided_slice(builder: &mut Builder, call: &Call) -> Result<View> {
    let (x, options) = (call.view(0)?, call.options::<options::StridedSlice>()?);
    let unknown = match known_steps(builder, call, &[1, 2, 3]) {
        Ok(steps) => {
            let parts = steps.iter().map(|step| strided(&x, [&step[0], &step[1], &step[2]], &options));
            match moving(&parts.collect::<Result<Vec<_>>>()?) {
                Some(part) => return Ok(part),
                None => call.not_constant(1),
            }
        }
        Err(error) => error,
    };
    // Indices may come at run time, as in `x[:, i]`, as long as the ranges beside them are whole axes.
    let (begins, strides) = (call.view(1)?, call.ints(builder, 3)?);
    ensure!(
        *begins.dims == [strides.len()] && strides.len() <= crate::limits::RANK,
        "its begin and strides differ in length"
    );
    let axes = entries(x.rank(), strides.len(), &options)?.into_iter().filter(|kind| *kind != Entry::NewAxis);
    let mut offset = Expr::int(0);
    for (axis, kind) in axes.enumerate() {
        match kind {
            Entry::Range(entry) if (options.begin_mask & options.end_mask) >> entry & 1 == 0 => return Err(unknown),
            Entry::Index(entry) if options.begin_mask >> entry & 1 == 0 => {
                let index = builder.read(&begins.index(0, entry));
                let index = gather::checked(
                    builder,
                    &index.less(0).select(&(&index + x.dims[axis] as i64), &index),
                    x.dims[axis],
                )?;
                offset = offset + index * x.strides[axis] as i64;
            }
            _ => {}
        }
    }
    let zeros = vec![0; strides.len()];
    gather::at_offsets(builder, &strided(&x, [&zeros, &zeros, &strides], &options)?, &[offset])
}
