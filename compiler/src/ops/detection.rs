//! `TFLite_Detection_PostProcess`: decodes boxes, suppresses overlapping ones, and gathers those that are left.

use super::movement::gather::take;
use super::prelude::*;
use super::quantized;
use super::selection::largest;
use crate::ir::Callee;
use crate::tflite::flexbuffer;
use tflite_aot_runtime::kernels::Detection;

/// Boxes as `[top, left, bottom, right]`, from their encodings relative to the anchors.
fn decode_boxes(builder: &mut Builder, encodings: &Tensor, anchors: &Tensor, scales: [f64; 4]) -> Result<View> {
    let count = anchors.dims[0];
    let mut column = |x: &Tensor, index: usize| quantized::real(builder, &x.with_view(x.index(1, index)));
    let mut corners = Vec::new();
    for axis in 0..2 {
        let size = column(anchors, axis + 2)?;
        let centre = column(encodings, axis)? / scales[axis] * &size + column(anchors, axis)?;
        let half = (column(encodings, axis + 2)? / scales[axis + 2]).then(Op::Exp) * size * 0.5;
        corners.extend([(axis, &centre - &half), (axis + 2, centre + half)]);
    }
    let boxes = builder.buffer(DType::F32, &[count, 4])?;
    builder.assemble(&boxes, corners.into_iter().map(|(index, value)| (boxes.index(1, index).into(), value)).collect())
}

pub fn post_process(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let optional = |key: &str| flexbuffer::number(call.operator.custom_options, key);
    let option = |key: &str| optional(key).ok_or_else(|| error!("its option `{key}` is missing"));
    let size = |key: &str| Ok::<_, crate::Error>(lengths(&[option(key)? as i64])?[0]);
    let [encodings, scores, anchors] = call.inputs()?;
    let ([1, count, (4..)], [1, score_count, columns], [anchor_count, 4]) =
        (encodings.shape()?, scores.shape()?, anchors.shape()?)
    else {
        bail!("it needs a batch of one, and four coordinates for each box");
    };
    let (classes, limit, per_box) = (size("num_classes")?, size("max_detections")?, size("max_classes_per_detection")?);
    ensure!(
        count == score_count && count == anchor_count && count > 0,
        "its boxes, scores and anchors differ in number"
    );
    ensure!(
        classes > 0 && (classes..=classes + 1).contains(&columns) && per_box > 0,
        "it has {columns} scores for {classes} classes"
    );
    let scales = [option("y_scale")?, option("x_scale")?, option("h_scale")?, option("w_scale")?];
    let boxes = decode_boxes(builder, &encodings.with_view(encodings.index(0, 0)), &anchors, scales)?;
    let scores = scores.with_view(scores.index(0, 0).slice(1, columns - classes, classes));

    // The regular form suppresses within each class. The fast one suppresses by each box's best score alone.
    let is_regular = optional("use_regular_nms").is_some_and(|flag| flag != 0.0);
    let rivals =
        if is_regular { scores.view.clone() } else { builder.reduce(Op::MAX, &builder.read(&scores), &[1])? };
    let real = quantized::real_of(builder, &scores, &builder.read(&rivals))?;
    let real = builder.map(DType::F32, &real)?;
    let detection = Detection {
        classes: rivals.dims[1],
        max_per_class: if is_regular {
            optional("detections_per_class").map_or(100, |most| most as usize).min(limit)
        } else {
            limit
        },
        min_score: option("nms_score_threshold")? as f32,
        max_overlap: option("nms_iou_threshold")? as f32,
    };
    let chosen = builder
        .call(Callee::Detect(detection), &[boxes.clone(), real], &[(DType::I32, &[limit]), (DType::F32, &[count])])?
        .remove(0);
    let (is_found, position) =
        (builder.read(&chosen.along(0, 2)).greater(-1), builder.read(&chosen).clamp(0, rivals.len() as i64 - 1));
    let rows = builder.map(DType::I32, &(&position / detection.classes as i64))?;
    let (boxes, row_scores) = (take(builder, &boxes, 0, &rows, 0)?, take(builder, &scores, 0, &rows, 0)?);
    let labels = if is_regular {
        builder.map(DType::I32, &(position % classes as i64).known_within((0, classes as i64 - 1)))?.along(0, 2)
    } else {
        largest(builder, &row_scores, per_box.min(classes))?
    };
    let label_scores = take(builder, &row_scores, 1, &labels, 1)?;
    let (label_scores, width) = (quantized::real(builder, &scores.with_view(label_scores))?, labels.dims[1]);
    let found = builder.reduce(Op::ADD, &is_found, &[0])?.index(1, 0);

    let (boxes, box_found, labels) = (
        builder.read(&boxes.insert_axis(1, width)),
        builder.read(&chosen.along(0, 3)).greater(-1),
        builder.read(&labels),
    );
    let found = builder.map(DType::F32, &builder.read(&found))?;
    // Each detection fills `per_box` places, or one in the regular form. Unused places are zero.
    let mut output = |value: Expr, is_found: &Expr| {
        let values = builder.map(DType::F32, &is_found.select(&value.to(Lane::F32), 0))?;
        let mut margins = vec![(0, 0); values.rank()];
        margins[usize::from(!is_regular)].1 = if is_regular { limit * (per_box - 1) } else { per_box - width };
        let padded = builder.pad(&values, &margins, &Expr::int(0))?;
        builder.reshape(&padded, &[&[1, limit * per_box], &values.dims[2..]].concat())
    };
    Ok(vec![output(boxes, &box_found)?, output(labels, &is_found)?, output(label_scores, &is_found)?, found])
}
