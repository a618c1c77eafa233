//! The results of a call, for a person to read.

mod boxes;
mod mask;

use crate::arrays::Array;
use crate::compare::reals;
use crate::media::{Medium, picture};
use crate::slots::{elements_of, is_float};
use anyhow::{Context, Result, bail};
use boxes::Detection;
use image::{ImageFormat, Rgb};
use mask::Mask;
use std::io::{Cursor, Write};
use std::path::Path;
use tflite_aot_compiler::{Slot, printable, write_files};

const BEST_CLASSES: usize = 5;
/// An output without labels that has no more values is printed whole.
const FEW_VALUES: usize = 8;

/// One output of one call.
pub struct Output<'a> {
    slot: &'a Slot,
    labels: &'a [String],
    /// Dequantised.
    values: Vec<f64>,
}

impl<'a> Output<'a> {
    /// For each call, its outputs. `labels` are for all of them, in place of the model's own.
    pub fn of_calls(slots: &'a [Slot], arrays: &[Array], calls: usize, labels: Option<&'a [String]>) -> Vec<Vec<Self>> {
        let mut outputs = Vec::from_iter((0..calls).map(|_| Vec::new()));
        for (slot, array) in slots.iter().zip(arrays) {
            let (scale, zero_point) = slot.quantization.filter(|_| !is_float(slot)).unwrap_or((1.0, 0));
            let mut values = reals(array).map(|value| (value - f64::from(zero_point)) * f64::from(scale));
            let labels = labels.unwrap_or(&slot.metadata.labels);
            for call in &mut outputs {
                call.push(Self { slot, labels, values: values.by_ref().take(elements_of(slot)).collect() });
            }
        }
        outputs
    }

    fn label(&self, class: usize) -> String {
        self.labels.get(class).map_or_else(|| format!("class {class}"), |label| printable(label))
    }

    /// Positions, from that of the largest value on.
    fn ranking(&self) -> impl Iterator<Item = usize> {
        let mut positions = Vec::from_iter(0..self.values.len());
        positions.sort_by(|&a, &b| self.values[b].total_cmp(&self.values[a]));
        positions.into_iter().take(BEST_CLASSES)
    }

    fn lines(&self, medium: Option<Medium>) -> Vec<String> {
        let values = &self.values;
        if let Some(mask) = Mask::of(self).filter(|_| medium == Some(Medium::Picture)) {
            return mask.lines(self);
        }
        if values.len() == self.labels.len() {
            return self.ranking().map(|class| format!("{:8.3}  {}", values[class], self.label(class))).collect();
        }
        if values.len() <= FEW_VALUES {
            return vec![format!("{:?}", Vec::from_iter(values.iter().map(|&value| short(value))))];
        }
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let largest =
            Vec::from_iter(self.ranking().map(|position| format!("{} at {position}", short(values[position]))));
        let mut lines =
            vec![format!("least {}, mean {}", short(least), short(mean)), format!("largest {}", largest.join(", "))];
        lines.extend(
            (!self.labels.is_empty()).then(|| format!("the {} labels do not match its size", self.labels.len())),
        );
        lines
    }
}

/// With five significant digits, unless it is an integer.
fn short(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { format!("{value:.4e}").parse().unwrap_or(value) }
}

pub fn print(calls: &[Vec<Output>], medium: Option<Medium>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    for (call, outputs) in calls.iter().enumerate() {
        let when = match medium {
            Some(Medium::Sound { window, last_start }) => {
                let start = last_start.min(call as f64 * window);
                format!("{start:.2} s to {:.2} s: ", start + window)
            }
            _ if calls.len() > 1 => format!("call {call}: "),
            _ => String::new(),
        };
        let title = |slot: &Slot| format!("{} {}{:?}", printable(&slot.name), slot.dtype, slot.dims);
        let sections = match Detection::all(outputs) {
            Some(found) => {
                vec![(format!("objects found: {}", found.len()), found.iter().map(Detection::line).collect())]
            }
            None => Vec::from_iter(outputs.iter().map(|output| (title(output.slot), output.lines(medium)))),
        };
        for (title, lines) in sections {
            writeln!(out, "{when}{title}")?;
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
    }
    Ok(())
}

/// Writes the picture at `source` to `path`, with the boxes or the mask over it.
pub fn overlay(outputs: &[Output], source: &Path, path: &Path) -> Result<()> {
    let format = ImageFormat::from_path(path).context("the overlay's name must end in .png or .jpg")?;
    let mut picture = picture::open(source)?.into_rgb8();
    match (Detection::all(outputs), outputs.iter().find_map(Mask::of)) {
        (Some(found), _) => found.iter().for_each(|detection| detection.draw(&mut picture)),
        (None, Some(mask)) => mask.draw(&mut picture),
        (None, None) => {
            bail!("there is nothing to draw: the outputs are neither a mask nor boxes, classes, scores and a count")
        }
    }
    let mut file = Cursor::new(Vec::new());
    picture.write_to(&mut file, format)?;
    Ok(write_files("".as_ref(), &[(path.to_owned(), file.into_inner())])?)
}

/// The colour of a class, and its name.
fn colour(class: usize) -> (Rgb<u8>, &'static str) {
    const COLOURS: [([u8; 3], &str); 7] = [
        ([255, 40, 40], "red"),
        ([0, 220, 0], "green"),
        ([40, 90, 255], "blue"),
        ([255, 230, 0], "yellow"),
        ([255, 0, 255], "magenta"),
        ([0, 230, 230], "cyan"),
        ([255, 140, 0], "orange"),
    ];
    let (channels, name) = COLOURS[class % COLOURS.len()];
    (Rgb(channels), name)
}
