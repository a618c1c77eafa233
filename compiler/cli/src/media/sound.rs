//! A sound, at the rate that the model takes, and in windows of its length.

use super::{Medium, Preparation, described, encoded};
use crate::slots::elements_of;
use anyhow::{Result, ensure};
use hound::{SampleFormat, WavReader};
use rubato::{Resampler, SincFixedIn, SincInterpolationParameters, SincInterpolationType, WindowFunction};
use std::path::Path;
use tflite_aot_compiler::{DType, Slot};

const RATES: std::ops::RangeInclusive<u32> = 1000..=768_000;
const FILTER_TAPS: usize = 256;

pub fn read(path: &Path, slot: &Slot, has_state: bool, preparation: &Preparation) -> Result<(Medium, Vec<u8>)> {
    let channels = slot.metadata.audio.map_or(1, |(_, channels)| channels as usize);
    let window = elements_of(slot) / channels;
    let long_axes = Vec::from_iter(slot.dims.iter().copied().filter(|&dim| dim > 1));
    let holds_samples = long_axes == [window, channels] || long_axes == [window * channels];
    ensure!(
        holds_samples && window > 1,
        "{}, which is not a run of samples. Compute its features, and give an .npy file",
        described(slot)
    );

    let (own_rate, mut tracks) = tracks(path)?;
    let rate = preparation.sample_rate.or(slot.metadata.audio.map(|(rate, _)| rate)).unwrap_or_else(|| {
        eprintln!(
            "note: the model does not say what sound it takes, so it gets the samples at the file's {own_rate} Hz. \
             If that is wrong, give --sample-rate. If it takes features, such as a spectrogram, give those in an .npy file"
        );
        own_rate
    });
    ensure!(
        RATES.contains(&own_rate) && RATES.contains(&rate),
        "rates of {own_rate} and {rate} Hz are not both in {RATES:?}"
    );
    ensure!(!tracks[0].is_empty(), "it has no samples");
    if tracks.len() != channels {
        let mean = |time: usize| tracks.iter().map(|track| track[time]).sum::<f32>() / tracks.len() as f32;
        tracks = vec![(0..tracks[0].len()).map(mean).collect(); channels];
    }
    if rate != own_rate {
        tracks = resampled(tracks, f64::from(rate) / f64::from(own_rate))?;
    }
    // A scrap of sound before silence would be taken for something else. But a model with state must hear nothing twice.
    let len = tracks[0].len();
    let last_start = if has_state { (len - 1) / window * window } else { len.saturating_sub(window) };
    let times = (0..last_start).step_by(window).chain([last_start]).flat_map(|start| start..start + window);
    let samples = times.flat_map(|time| tracks.iter().map(move |track| track.get(time).copied().unwrap_or(0.0)));
    let full_scale = (0.5_f32.powi(8 * slot.dtype.size() as i32 - 1), if slot.dtype == DType::U8 { 128 } else { 0 });
    let bytes = encoded(samples, slot, slot.quantization.or(Some(full_scale)))?;
    let [window, last_start] = [window, last_start].map(|samples| samples as f64 / f64::from(rate));
    Ok((Medium::Sound { window, last_start }, bytes))
}

/// The file's rate, and the samples of each channel from -1 to 1.
fn tracks(path: &Path) -> Result<(u32, Vec<Vec<f32>>)> {
    let mut reader = WavReader::open(path)?;
    let spec = reader.spec();
    let step = 0.5_f32.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: Vec<f32> = match spec.sample_format {
        SampleFormat::Float => reader.samples().collect::<Result<_, _>>()?,
        SampleFormat::Int => {
            reader.samples::<i32>().map(|sample| sample.map(|sample| sample as f32 * step)).collect::<Result<_, _>>()?
        }
    };
    let channels = usize::from(spec.channels);
    let track = |channel: usize| samples.chunks_exact(channels).map(|frame| frame[channel]).collect();
    Ok((spec.sample_rate, (0..channels).map(track).collect()))
}

fn resampled(mut tracks: Vec<Vec<f32>>, ratio: f64) -> Result<Vec<Vec<f32>>> {
    let len = tracks[0].len();
    // The filter holds back its last samples until more come.
    let padded = len + 2 * FILTER_TAPS + (1.0 / ratio) as usize;
    tracks.iter_mut().for_each(|track| track.resize(padded, 0.0));
    let filter = SincInterpolationParameters {
        sinc_len: FILTER_TAPS,
        f_cutoff: 0.95,
        oversampling_factor: 128,
        interpolation: SincInterpolationType::Linear,
        window: WindowFunction::BlackmanHarris2,
    };
    let mut tracks = SincFixedIn::new(ratio, 1.0, filter, padded, tracks.len())?.process(&tracks, None)?;
    tracks.iter_mut().for_each(|track| track.truncate((len as f64 * ratio).round().max(1.0) as usize));
    Ok(tracks)
}
