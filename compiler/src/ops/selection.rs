//! Operators that sort or suppress. Kernels choose positions, and gathers fetch the values.

use super::movement::gather::take;
use super::prelude::*;
use super::reduce::position_of_extreme;
use crate::ir::Callee;

/// The positions of the `k` largest values along the last axis.
pub fn largest(builder: &mut Builder, x: &View, k: usize) -> Result<View> {
    let len = x.last_dim()?;
    let last = x.rank() - 1;
    ensure!(k <= len && x.dtype != DType::F16, "it cannot take {k} of {len} values of type {}", x.dtype);
    let dims = [&x.dims[..last], &[k]].concat();
    if dims.contains(&0) {
        return builder.zeros(DType::I32, &dims);
    }
    if k == 1 {
        let position = position_of_extreme(builder, x, last, Op::MAX)?;
        return builder.map(DType::I32, &position);
    }
    let scratch = (DType::I32, &[len][..]);
    let positions =
        builder.call(Callee::TopK { k }, std::slice::from_ref(x), &[(DType::I32, &dims), scratch])?.remove(0);
    builder.buffers[positions.buffer.0].range = Some((0, len as i64 - 1));
    Ok(positions)
}

pub fn top_k(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let x = call.input(0)?;
    let positions = largest(builder, &x, call.count(builder, 1)?)?;
    let values = take(builder, &x, x.rank() - 1, &positions, x.rank() - 1)?;
    Ok(vec![values, builder.map(call.output(1)?.dtype()?, &builder.read(&positions))?])
}

pub fn non_max_suppression(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let boxes = call.view(0)?;
    let scores = call.view(1)?;
    let most = call.count(builder, 2)?;
    let [count] = scores.shape()?;
    ensure!(*boxes.dims == [count, 4], "boxes of shape {:?} do not match {count} scores", boxes.dims);
    let max_overlap = call.scalar(3)?;
    let min_score = call.scalar(4)?;
    let is_soft = call.has(5);
    let sigma = if is_soft { call.scalar(5)? } else { builder.zeros(DType::F32, &[])? };
    let settings = builder.concatenate(&[max_overlap, min_score, sigma].map(|setting| setting.insert_axis(0, 1)), 0)?;
    ensure!([&boxes, &scores, &settings].iter().all(|view| view.dtype == DType::F32), "its operands must be f32");
    // The chosen positions, their scores, their number, and scratch space.
    let outputs = [(DType::I32, &[most][..]), (DType::F32, &[most]), (DType::I32, &[]), (DType::F32, &[count, 2])];
    let mut results = builder.call(Callee::NonMaxSuppression, &[boxes, scores, settings], &outputs)?;
    results.truncate(3);
    builder.buffers[results[2].buffer.0].range = Some((0, most.min(count) as i64));
    if !is_soft {
        results.remove(1);
    }
    Ok(results)
}
