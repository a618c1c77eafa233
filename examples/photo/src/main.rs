//! Prints the best classes for the photo that the argument names.

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult};
use std::error::Error;
use tflite_aot::Tensor;

// Any quantised classifier with metadata will do, such as a MobileNet.
tflite_aot::include_model!(Classifier, "../../models/colours.tflite");

/// Cameras store their pixels as the sensor lies, and note which way is up.
fn open_upright(path: &str) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a .jpg or .png file")?;
    let [_, height, width, _] = Classifier::INPUT_SHAPE;
    let photo = open_upright(&path)?.resize_exact(width as u32, height as u32, FilterType::Triangle).into_rgb8();

    let mut model = Classifier::boxed();
    // The metadata has one mean and one deviation, or one for each channel.
    let statistics = Classifier::INPUT_MEAN.iter().cycle().zip(Classifier::INPUT_DEVIATION.iter().cycle());
    let values = photo.iter().zip(statistics).map(|(&pixel, (mean, deviation))| (f32::from(pixel) - mean) / deviation);
    for (place, value) in model.input_mut().flat_mut().iter_mut().zip(values) {
        *place = Classifier::INPUT_QUANTIZATION.quantize(value);
    }

    let mut classes = Vec::from_iter(model.predict_in_place().flat().iter().zip(Classifier::OUTPUT_LABELS));
    classes.sort();
    for (&score, label) in classes.into_iter().rev().take(3) {
        println!("{:.3}  {label}", Classifier::OUTPUT_QUANTIZATION.dequantize(score));
    }
    Ok(())
}
