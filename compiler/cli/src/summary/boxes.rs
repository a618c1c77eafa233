//! The objects that a detector finds, from the four outputs of LiteRT's post-processing operator.

use super::{Output, colour};
use image::RgbImage;

const LEAST_SCORE: f64 = 0.5;

pub struct Detection {
    class: usize,
    label: String,
    score: f64,
    /// The top, left, bottom and right, as shares of the picture.
    edges: [f64; 4],
}

impl Detection {
    /// `None` if the outputs are not those of a detector.
    pub fn all(outputs: &[Output]) -> Option<Vec<Self>> {
        // Converters shuffle them.
        let mut by_rank = Vec::from_iter(outputs);
        by_rank.sort_by_key(|output| output.slot.dims.len());
        let [count, first, second, boxes] = by_rank[..] else { return None };
        let &[1, most, 4] = &boxes.slot.dims[..] else { return None };
        (count.values.len() == 1 && first.slot.dims == [1, most] && second.slot.dims == [1, most]).then_some(())?;
        let is_integer = |output: &Output| output.values.iter().all(|value| value.fract() == 0.0);
        let (classes, scores) = if is_integer(first) { (first, second) } else { (second, first) };
        is_integer(classes).then_some(())?;
        let detection = |(index, &edges): (usize, &[f64; 4])| {
            let class = classes.values[index] as usize;
            Self {
                class,
                label: classes.label(class),
                score: scores.values[index],
                edges: edges.map(|edge| edge.clamp(0.0, 1.0)),
            }
        };
        let found = boxes.values.as_chunks().0.iter().enumerate().take(count.values[0] as usize).map(detection);
        Some(found.filter(|detection| detection.score >= LEAST_SCORE).collect())
    }

    pub fn line(&self) -> String {
        let Self { class, label, score, edges: [top, left, bottom, right] } = self;
        format!("{score:8.3}  {label} ({}), x {left:.2} to {right:.2}, y {top:.2} to {bottom:.2}", colour(*class).1)
    }

    pub fn draw(&self, picture: &mut RgbImage) {
        let (width, height) = picture.dimensions();
        let thickness = 1 + width.max(height) / 250;
        let sizes = [height, width, height, width];
        let [top, left, bottom, right] = [0, 1, 2, 3].map(|edge| (self.edges[edge] * f64::from(sizes[edge])) as u32);
        for (x, y) in (top..bottom).flat_map(|y| (left..right).map(move |x| (x, y))) {
            if (x - left).min(right - 1 - x).min(y - top).min(bottom - 1 - y) < thickness {
                picture.put_pixel(x, y, colour(self.class).0);
            }
        }
    }
}
