//! A picture, at the size and in the units that the model takes.

use super::{Medium, Preparation, described, encoded};
use anyhow::{Context, Result, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, Pixel, Rgb};
use std::path::Path;
use tflite_aot_compiler::{DType, Slot};

/// How a tensor holds one picture.
#[derive(Clone, Copy)]
pub struct Layout {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    is_channels_first: bool,
}

impl Layout {
    /// The ways to read a shape as one, the likelier first.
    pub fn readings(dims: &[usize]) -> Vec<Self> {
        let last = |height, width, channels| Self { height, width, channels, is_channels_first: false };
        let first = |channels, height, width| Self { height, width, channels, is_channels_first: true };
        let readings = match *dims {
            [1, a, b, c] | [a, b, c] => vec![last(a, b, c), first(a, b, c)],
            [height, width] => vec![last(height, width, 1)],
            _ => Vec::new(),
        };
        readings.into_iter().filter(|layout| layout.height > 1 && layout.width > 1 && layout.channels > 0).collect()
    }

    /// Where a channel of a pixel lies. Pixels count row by row.
    pub fn index(self, pixel: usize, channel: usize) -> usize {
        if self.is_channels_first {
            channel * self.height * self.width + pixel
        } else {
            pixel * self.channels + channel
        }
    }
}

/// The right way up.
pub fn open(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

pub fn read(path: &Path, slot: &Slot, preparation: &Preparation) -> Result<(Medium, Vec<u8>)> {
    let layout = Layout::readings(&slot.dims).into_iter().find(|layout| matches!(layout.channels, 1 | 3));
    let layout =
        layout.with_context(|| format!("{}, which is not one picture with 1 or 3 channels", described(slot)))?;
    let picture = open(path)?.resize_exact(layout.width.try_into()?, layout.height.try_into()?, FilterType::Triangle);
    let Units { mean, deviation, quantization } = units(slot, preparation);
    ensure!(
        [&mean, &deviation].iter().all(|numbers| [1, layout.channels].contains(&numbers.len()))
            && !deviation.contains(&0.0),
        "the mean {mean:?} and the deviation {deviation:?} do not suit a picture with {} channels",
        layout.channels
    );
    let mut values = vec![0.0; layout.height * layout.width * layout.channels];
    for (position, pixel) in picture.to_rgba32f().pixels().enumerate() {
        let [red, green, blue, alpha] = pixel.0;
        let on_white = Rgb([red, green, blue].map(|colour| 255.0 * (colour * alpha + (1.0 - alpha))));
        let colours = if layout.channels == 1 { &on_white.to_luma().0[..] } else { &on_white.0 };
        for (channel, colour) in colours.iter().enumerate() {
            values[layout.index(position, channel)] =
                (colour - mean[channel % mean.len()]) / deviation[channel % deviation.len()];
        }
    }
    Ok((Medium::Picture, encoded(values.into_iter(), slot, quantization)?))
}

/// The way from pixels of 0 to 255 to the elements of an input.
struct Units {
    mean: Vec<f32>,
    deviation: Vec<f32>,
    quantization: Option<(f32, i32)>,
}

fn units(slot: &Slot, Preparation { mean, deviation, .. }: &Preparation) -> Units {
    if slot.metadata.normalization.is_some() || !mean.is_empty() || !deviation.is_empty() {
        let (own_mean, own_deviation) = slot.metadata.normalization.clone().unwrap_or((vec![0.0], vec![1.0]));
        let chosen = |given: &[f32], own| if given.is_empty() { own } else { given.to_vec() };
        return Units {
            mean: chosen(mean, own_mean),
            deviation: chosen(deviation, own_deviation),
            quantization: slot.quantization,
        };
    }
    // Bytes are calibrated to span the pixels, whatever real numbers those stand for.
    let (mean, deviation, quantization, guess) = match (slot.dtype, slot.quantization) {
        (DType::I8, _) => (128.0, 1.0, None, "bytes from -128 to 127"),
        (DType::F32, _) | (DType::I16, Some(_)) => (0.0, 255.0, slot.quantization, "numbers from 0 to 1"),
        _ => (0.0, 1.0, None, "integers from 0 to 255"),
    };
    eprintln!(
        "note: the model does not say how to normalise a picture, so it gets {guess}. \
         If that is wrong, give --mean and --deviation: 127.5 for both makes -1 to 1"
    );
    Units { mean: vec![mean], deviation: vec![deviation], quantization }
}
