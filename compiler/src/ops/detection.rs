//! `TFLite_Detection_PostProcess`: decodes boxes, suppresses overlapping ones, and gathers those that are left.

use super::movement::gather::take;
use super::prelude::*;
use super::quantized;
use super::selection::largest;
use crate::ir::Callee;
use crate::tflite::flexbuffer;
use tflite_aot_runtime::kernels::Detection;

/// Boxes and scores have a row for each box, and a column for each coordinate or class.
const BOXES: usize = 0;
const COLUMNS: usize = 1;

struct Settings {
    classes: usize,
    most_boxes: usize,
    classes_per_box: usize,
    /// What the four encodings of a box are divided by.
    scales: [f64; 4],
    /// The regular form suppresses within each class. The fast one suppresses by each box's best score alone.
    is_regular: bool,
    suppression: Detection,
}

impl Settings {
    fn read(call: &Call) -> Result<Self> {
        let optional = |key: &str| flexbuffer::number(call.operator.custom_options, key);
        let option = |key: &str| optional(key).ok_or_else(|| error!("its option `{key}` is missing"));
        let size = |key: &str| length(option(key)? as i64);
        let classes = size("num_classes")?;
        let most_boxes = size("max_detections")?;
        let is_regular = optional("use_regular_nms").is_some_and(|flag| flag != 0.0);
        let most_per_class = optional("detections_per_class").map_or(100, |most| most as usize);
        Ok(Self {
            classes,
            most_boxes,
            classes_per_box: size("max_classes_per_detection")?,
            scales: [option("y_scale")?, option("x_scale")?, option("h_scale")?, option("w_scale")?],
            is_regular,
            suppression: Detection {
                classes: if is_regular { classes } else { 1 },
                max_per_class: if is_regular { most_per_class.min(most_boxes) } else { most_boxes },
                min_score: option("nms_score_threshold")? as f32,
                max_overlap: option("nms_iou_threshold")? as f32,
            },
        })
    }

    /// Lays out `[box, label, ..]` as an output. Each box fills `classes_per_box` places, or one in the regular form.
    /// Unused places are zero.
    fn output(&self, builder: &mut Builder, value: &Expr, is_found: &Expr) -> Result<View> {
        let values = builder.map(DType::F32, &is_found.select(&value.to(Lane::F32), 0))?;
        let places = self.most_boxes * self.classes_per_box;
        let mut margins = vec![(0, 0); values.rank()];
        if self.is_regular {
            margins[BOXES] = (0, places - self.most_boxes);
        } else {
            margins[COLUMNS] = (0, self.classes_per_box - values.dims[COLUMNS]);
        }
        let padded = builder.pad(&values, &margins, &Expr::int(0))?;
        builder.reshape(&padded, &[&[1, places], &values.dims[2..]].concat())
    }
}

/// Boxes as `[top, left, bottom, right]`, from their encodings relative to the anchors.
fn decode_boxes(builder: &mut Builder, encodings: &Tensor, anchors: &Tensor, scales: [f64; 4]) -> Result<View> {
    let mut column = |x: &Tensor, index: usize| quantized::real(builder, &x.with_view(x.index(COLUMNS, index)));
    let mut corners = Vec::new();
    for axis in 0..2 {
        let size = column(anchors, axis + 2)?;
        let centre = column(encodings, axis)? / scales[axis] * &size + column(anchors, axis)?;
        let half = (column(encodings, axis + 2)? / scales[axis + 2]).then(Op::Exp) * size * 0.5;
        corners.extend([(axis, &centre - &half), (axis + 2, centre + half)]);
    }
    let boxes = builder.buffer(DType::F32, &[anchors.dims[BOXES], 4])?;
    let pieces = corners.into_iter().map(|(index, value)| (boxes.index(COLUMNS, index).into(), value));
    builder.assemble(&boxes, pieces.collect())
}

/// For each place in the result, the position of its score among those that compete, or -1 if it is unused.
fn suppress(builder: &mut Builder, settings: &Settings, boxes: &View, scores: &Tensor) -> Result<View> {
    let rivals = if settings.is_regular {
        scores.view.clone()
    } else {
        builder.reduce(Op::MAX, &builder.read(scores), &[COLUMNS])?
    };
    let real = quantized::real_of(builder, scores, &builder.read(&rivals))?;
    let real = builder.map(DType::F32, &real)?;
    let chosen = (DType::I32, &[settings.most_boxes][..]);
    let scratch = (DType::F32, &[boxes.dims[BOXES]][..]);
    Ok(builder.call(Callee::Detect(settings.suppression), &[boxes.clone(), real], &[chosen, scratch])?.remove(0))
}

/// The boxes, the labels, the scores and the number of what was chosen.
fn results(
    builder: &mut Builder,
    settings: &Settings,
    boxes: &View,
    scores: &Tensor,
    chosen: &View,
) -> Result<Vec<View>> {
    let rivals_per_box = settings.suppression.classes as i64;
    let is_found = builder.read(&chosen.along(BOXES, 2)).greater(-1);
    let position = builder.read(chosen).clamp(0, boxes.dims[BOXES] as i64 * rivals_per_box - 1);
    let rows = builder.map(DType::I32, &(&position / rivals_per_box))?;
    let boxes = take(builder, boxes, BOXES, &rows, 0)?;
    let row_scores = take(builder, scores, BOXES, &rows, 0)?;
    let labels = if settings.is_regular {
        builder.map(DType::I32, &(position % rivals_per_box).known_within((0, rivals_per_box - 1)))?.along(BOXES, 2)
    } else {
        largest(builder, &row_scores, settings.classes_per_box.min(settings.classes))?
    };
    let label_scores = take(builder, &row_scores, COLUMNS, &labels, 1)?;
    let label_scores = quantized::real(builder, &scores.with_view(label_scores))?;
    let count = builder.reduce(Op::ADD, &is_found, &[BOXES])?.index(COLUMNS, 0);
    let count = builder.map(DType::F32, &builder.read(&count))?;

    let box_of_label = builder.read(&boxes.insert_axis(COLUMNS, labels.dims[COLUMNS]));
    let is_box_found = builder.read(&chosen.along(BOXES, 3)).greater(-1);
    Ok(vec![
        settings.output(builder, &box_of_label, &is_box_found)?,
        settings.output(builder, &builder.read(&labels), &is_found)?,
        settings.output(builder, &label_scores, &is_found)?,
        count,
    ])
}

pub fn post_process(builder: &mut Builder, call: &Call) -> Result<Vec<View>> {
    let [encodings, scores, anchors] = call.inputs()?;
    let ([1, count, (4..)], [1, score_count, columns], [anchor_count, 4]) =
        (encodings.shape()?, scores.shape()?, anchors.shape()?)
    else {
        bail!("it needs a batch of one, and four coordinates for each box");
    };
    let settings = Settings::read(call)?;
    let classes = settings.classes;
    ensure!(
        count == score_count && count == anchor_count && count > 0,
        "its boxes, scores and anchors differ in number"
    );
    ensure!(
        classes > 0 && (classes..=classes + 1).contains(&columns) && settings.classes_per_box > 0,
        "it has {columns} scores for {classes} classes"
    );
    let boxes = decode_boxes(builder, &encodings.with_view(encodings.index(0, 0)), &anchors, settings.scales)?;
    // A column more than there are classes is the background's.
    let scores = scores.with_view(scores.index(0, 0).slice(COLUMNS, columns - classes, classes));
    let chosen = suppress(builder, &settings, &boxes, &scores)?;
    results(builder, &settings, &boxes, &scores, &chosen)
}
