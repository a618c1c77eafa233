//! CombinedNonMaxSuppression: suppression within each class, and then the best of all classes.

use crate::ir::Callee;
use crate::ops::movement::gather::take;
use crate::ops::prelude::*;
use crate::ops::selection::largest;

/// For `[batch, classes, count, 4]` boxes and their scores: the positions of those that stay, and their scores.
/// Both are `[batch, classes, most]`, and the scores end in minus infinity.
fn survivors(builder: &mut Builder, boxes: &View, scores: &View, limits: &View, most: usize) -> Result<[View; 2]> {
    let [batch, classes, count] = scores.shape()?;
    let positions = builder.slot(&View::row_major(scores.buffer, DType::I32, &[batch, classes, most]))?;
    let kept = builder.slot(&View::row_major(scores.buffer, DType::F32, &[batch, classes, most]))?;
    builder.repeat(batch, |builder, image| {
        builder.repeat(classes, |builder, class| {
            let own = |view: &View| view.following(0, image).following(0, class);
            let outputs =
                [(DType::I32, &[most][..]), (DType::F32, &[most]), (DType::I32, &[]), (DType::F32, &[count, 2])];
            let found =
                builder.call(Callee::NonMaxSuppression, &[own(boxes), own(scores), limits.clone()], &outputs)?;
            let is_found = builder.iota(most, 0, 1)?.less(builder.read(&found[2]));
            builder.store(&own(&positions), &builder.read(&found[0]))?;
            builder.store(&own(&kept), &is_found.select(&builder.read(&found[1]), f32::NEG_INFINITY))
        })
    })?;
    Ok([positions, kept])
}

pub fn combined(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let (boxes, scores) = (call.view(0)?, call.view(1)?);
    let (per_class, mut total) = (call.count(builder, 2)?, call.count(builder, 3)?);
    let attributes = call.operator.attributes()?;
    let [batch, count, classes] = scores.shape()?;
    ensure!(boxes.dtype == DType::F32 && scores.dtype == DType::F32, "its operands must be f32");
    ensure!(scores.len() > 0 && per_class > 0 && total > 0, "it has nothing to choose");
    let boxes = boxes.broadcast(&[batch, count, classes, 4])?.move_axis(2, 1);
    if attributes.flag("pad_per_class") == Some(true) {
        total = total.min(per_class * classes);
    }
    // The kernel removes at its limit, and TensorFlow only above it.
    let max_overlap =
        builder.uniform(&call.scalar(4)?).ok_or_else(|| error!("its overlap limit must be a constant"))?;
    let limits = [
        builder.floats([(max_overlap.float() as f32).next_up()])?,
        call.scalar(5)?.insert_axis(0, 1),
        builder.floats([0.0])?,
    ];
    let limits = builder.concatenate(&limits, 0)?;
    let most = per_class.min(count).min(total);
    let [positions, kept] = survivors(builder, &boxes, &scores.move_axis(2, 1), &limits, most)?;

    let kept_boxes = take(builder, &boxes, 2, &positions, 2)?;
    let kept_boxes = builder.reshape(&kept_boxes, &[batch, classes * most, 4])?;
    let kept = builder.reshape(&kept, &[batch, classes * most])?;
    let best = largest(builder, &kept, total.min(classes * most))?;
    let (best_scores, best_boxes) = (take(builder, &kept, 1, &best, 1)?, take(builder, &kept_boxes, 1, &best, 1)?);
    let is_valid = |builder: &Builder, scores: &View| builder.read(scores).greater(f32::NEG_INFINITY);
    let corners = builder.read(&best_boxes);
    let corners = if attributes.flag("clip_boxes") == Some(false) { corners } else { corners.clamp(0, 1) };
    let class = (builder.read(&best) / most as i64).to(Lane::F32);
    let mut results = Vec::new();
    for (value, scores) in [
        (corners, best_scores.insert_axis(2, 1)),
        (builder.read(&best_scores), best_scores.clone()),
        (class, best_scores.clone()),
    ] {
        let valid = builder.map(DType::F32, &is_valid(builder, &scores).select(&value, 0))?;
        let margins = [(0, 0), (0, total - valid.dims[1]), (0, 0)];
        results.push(builder.pad(&valid, &margins[..valid.rank()], &Expr::int(0))?);
    }
    results.push(builder.reduce(Op::ADD, &is_valid(builder, &best_scores), &[1])?.index(1, 0));
    Ok(results)
}
