//! The class of each pixel, from a segmenter.

use super::{BEST_CLASSES, Output, colour};
use crate::media::picture::Layout;
use crate::slots::is_float;
use image::{Pixel, RgbImage};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A smaller grid holds features, and no mask.
const SHORTEST_SIDE: usize = 16;

pub struct Mask {
    layout: Layout,
    /// Row by row. Class 0 is the background.
    classes: Vec<usize>,
    /// Whether the output is the probability of its only label.
    is_binary: bool,
}

impl Mask {
    pub fn of(output: &Output) -> Option<Self> {
        let Output { slot, values, labels } = output;
        let holds_classes = !is_float(slot) && slot.quantization.is_none();
        // Without a fourth axis, floats are more likely a list of boxes or of tokens.
        (slot.dims.len() == 4 || holds_classes).then_some(())?;
        let readings =
            Layout::readings(&slot.dims).into_iter().filter(|own| own.height.min(own.width) >= SHORTEST_SIDE);
        let layout = readings.min_by_key(|layout| (layout.channels != labels.len(), layout.channels))?;
        let is_binary = layout.channels == 1 && !holds_classes;
        let class = |pixel: usize| {
            let value = |channel: usize| values[layout.index(pixel, channel)];
            match layout.channels {
                1 if is_binary => usize::from(value(0) > 0.5),
                1 => value(0) as usize,
                channels => (0..channels).rev().max_by(|&a, &b| value(a).total_cmp(&value(b))).unwrap_or(0),
            }
        };
        Some(Self { layout, classes: (0..layout.height * layout.width).map(class).collect(), is_binary })
    }

    /// The classes that cover most.
    pub fn lines(&self, output: &Output) -> Vec<String> {
        let mut areas = BTreeMap::<usize, usize>::new();
        self.classes.iter().for_each(|&class| *areas.entry(class).or_default() += 1);
        let mut areas = Vec::from_iter(areas);
        areas.sort_by_key(|&(_, area)| Reverse(area));
        let line = |(class, area): (usize, usize)| {
            let label = match class {
                0 if self.is_binary => "0.5 or less".to_owned(),
                0 => output.label(0),
                _ if self.is_binary && output.labels.is_empty() => format!("above 0.5 ({})", colour(class).1),
                _ => format!("{} ({})", output.label(class - usize::from(self.is_binary)), colour(class).1),
            };
            format!("{:5.1}% of the picture  {label}", 100.0 * area as f64 / self.classes.len() as f64)
        };
        areas.into_iter().take(BEST_CLASSES).map(line).collect()
    }

    pub fn draw(&self, picture: &mut RgbImage) {
        let [width, height] = [picture.width(), picture.height()].map(|size| size as usize);
        for (x, y, pixel) in picture.enumerate_pixels_mut() {
            let [row, column] = [y as usize * self.layout.height / height, x as usize * self.layout.width / width];
            match self.classes[row * self.layout.width + column] {
                0 => {}
                class => pixel.apply2(&colour(class).0, u8::midpoint),
            }
        }
    }
}
