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

fn has(mask: i32, entry: usize) -> bool {
    mask >> entry & 1 != 0
}

fn entries(rank: usize, count: usize, options: &options::StridedSlice) -> Result<Vec<Entry>> {
    let consumed = (0..count).filter(|&entry| !has(options.ellipsis_mask | options.new_axis_mask, entry)).count();
    ensure!(consumed <= rank, "it slices {consumed} axes of {rank}");
    let mut entries = Vec::new();
    let mut skipped = rank - consumed;
    for entry in 0..count {
        if has(options.ellipsis_mask, entry) {
            entries.extend(vec![Entry::Whole; std::mem::take(&mut skipped)]);
        } else if has(options.new_axis_mask, entry) {
            entries.push(Entry::NewAxis);
        } else if has(options.shrink_axis_mask, entry) {
            entries.push(Entry::Index(entry));
        } else {
            entries.push(Entry::Range(entry));
        }
    }
    Ok(entries)
}

fn strided(x: &View, [begins, ends, strides]: [&[i64]; 3], options: &options::StridedSlice) -> Result<View> {
    ensure!(begins.len() == ends.len() && begins.len() == strides.len(), "its begin, end and strides differ in length");
    let mut part = x.clone();
    let mut axis = 0;
    for kind in entries(x.rank(), begins.len(), options)? {
        if let Entry::Index(entry) | Entry::Range(entry) = kind {
            let len = part.dims[axis] as i64;
            let stride = strides[entry].clamp(-1 << 40, 1 << 40);
            ensure!(stride != 0, "a stride is zero");
            let (first, last) = if stride > 0 { (0, len) } else { (len - 1, -1) };
            let place = |at: i64| (if at < 0 { at + len } else { at }).clamp(first.min(last), first.max(last));
            let begin = if has(options.begin_mask, entry) { first } else { place(begins[entry]) };
            if kind == Entry::Index(entry) {
                ensure!((0..len).contains(&begin), "index {} is outside an axis of length {len}", begins[entry]);
                part = part.index(axis, begin as usize);
                continue;
            }
            let end = if has(options.end_mask, entry) {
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
    let x = call.view(0)?;
    let options = call.options::<options::StridedSlice>()?;
    let not_constant = match known_steps(builder, call, &[1, 2, 3]) {
        Ok(steps) => {
            let parts = steps.iter().map(|step| strided(&x, [&step[0], &step[1], &step[2]], &options));
            match moving(builder, &parts.collect::<Result<Vec<_>>>()?) {
                Some(part) => return Ok(part),
                None => call.not_constant(1),
            }
        }
        Err(error) => error,
    };
    at_run_time_indices(builder, call, &x, &options)?.ok_or(not_constant)
}

/// Indices may come at run time, as in `x[:, i]`, and so may the starts of ranges whose ends count from there.
/// It is `None` unless the other ranges are whole axes.
fn at_run_time_indices(
    builder: &mut Builder,
    call: &Call,
    x: &View,
    options: &options::StridedSlice,
) -> Result<Option<View>> {
    let begins = call.view(1)?;
    let strides = call.ints(builder, 3)?;
    ensure!(
        *begins.dims == [strides.len()] && strides.len() <= crate::limits::RANK,
        "its begin and strides differ in length"
    );
    let axes = entries(x.rank(), strides.len(), options)?.into_iter().filter(|kind| *kind != Entry::NewAxis);
    let zeros = vec![0; strides.len()];
    let ends = if options.offset { call.ints(builder, 2)? } else { zeros.clone() };
    let first = strided(x, [&zeros, &ends, &strides], options)?;
    let mut offset = Expr::int(0);
    for (axis, kind) in axes.enumerate() {
        let len = x.dims[axis];
        let (entry, span) = match kind {
            Entry::Range(entry) if has(options.begin_mask & options.end_mask, entry) => continue,
            Entry::Range(entry) => {
                let has_length = options.offset && !has(options.end_mask, entry) && strides[entry] > 0;
                let Some(span) = length(ends[entry]).ok().filter(|&span| has_length && span <= len) else {
                    return Ok(None);
                };
                (entry, span.saturating_sub(span.saturating_sub(1) % strides[entry] as usize))
            }
            Entry::Index(entry) => (entry, 1),
            _ => continue,
        };
        if !has(options.begin_mask, entry) {
            let index = builder.read(&begins.index(0, entry));
            let from_start = index.less(0).select(&(&index + len as i64), &index);
            offset = offset + gather::checked(builder, &from_start, len + 1 - span)? * x.strides[axis] as i64;
        }
    }
    gather::at_offsets(builder, &first, &[offset]).map(Some)
}
