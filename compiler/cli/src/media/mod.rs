//! Pictures and sound as the input of a model.

pub mod picture;
mod sound;

use anyhow::{Context, Result, bail};
use std::path::Path;
use tflite_aot_compiler::{DType, Method, Slot, printable};

/// What the flags say, where the model's metadata does not or is wrong.
#[derive(clap::Args)]
pub struct Preparation {
    /// For a picture: what to subtract from pixels of 0 to 255, for all channels or as R,G,B
    #[arg(long, value_name = "MEAN", value_delimiter = ',', allow_hyphen_values = true)]
    mean: Vec<f32>,
    /// For a picture: what to divide them by after that
    #[arg(long, value_name = "DEVIATION", value_delimiter = ',')]
    deviation: Vec<f32>,
    /// For sound: the samples in a second that the model takes
    #[arg(long, value_name = "HERTZ", value_parser = clap::value_parser!(u32).range(1..))]
    sample_rate: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Picture,
    /// Each call takes the next window, of so many seconds. The last may start early, and overlap the one before.
    Sound {
        window: f64,
        last_start: f64,
    },
}

/// The inputs of one or more calls, if the file's name is that of a picture or a sound.
pub fn read(
    path: &Path,
    method: &Method,
    has_state: bool,
    preparation: &Preparation,
) -> Result<Option<(Medium, Vec<u8>)>> {
    let is_picture = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jpg" | "jpeg" | "png") => true,
        Some("wav") => false,
        _ => return Ok(None),
    };
    let [slot] = &method.inputs[..] else {
        bail!(
            "a picture or a sound is one input, and the model has {}. Give an .npz file, or use --state",
            method.inputs.len()
        )
    };
    let read = if is_picture {
        picture::read(path, slot, preparation)
    } else {
        sound::read(path, slot, has_state, preparation)
    };
    read.map(Some).with_context(|| format!("cannot use {}", path.display()))
}

fn described(slot: &Slot) -> String {
    format!("input `{}` is {}{:?}", printable(&slot.name), slot.dtype, slot.dims)
}

/// Real numbers as the elements of a slot. Integers are rounded, and saturate.
fn encoded(values: impl Iterator<Item = f32>, slot: &Slot, quantization: Option<(f32, i32)>) -> Result<Vec<u8>> {
    let (scale, zero_point) = quantization.unwrap_or((1.0, 0));
    let level = |value: f32| (value / scale).round() + zero_point as f32;
    Ok(match slot.dtype {
        DType::F32 => values.flat_map(f32::to_le_bytes).collect(),
        DType::U8 => values.map(|value| level(value) as u8).collect(),
        DType::I8 => values.flat_map(|value| (level(value) as i8).to_le_bytes()).collect(),
        DType::I16 => values.flat_map(|value| (level(value) as i16).to_le_bytes()).collect(),
        DType::I32 => values.flat_map(|value| (level(value) as i32).to_le_bytes()).collect(),
        _ => bail!("{}, and only f32, u8, i8, i16 and i32 can take it", described(slot)),
    })
}
