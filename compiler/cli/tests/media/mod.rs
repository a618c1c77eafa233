//! Pictures and sound in, and a summary out.

use crate::*;
use image::{ImageBuffer, ImageEncoder, Luma, Rgb, RgbImage, Rgba};

const COLOURS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/colours.tflite");

/// A model whose output, `difference`, is its input.
fn echo(shape: &[usize]) -> Folder {
    let mut g = Graph::default();
    let inputs = [g.input(Tensor::f32(shape)), g.ints(shape)];
    let y = g.apply(RESHAPE, &[], &inputs, Tensor::f32(shape).named("difference"));
    Folder::with(g.returning(&[y]))
}

/// What the model got, and what the command noted.
fn echoed(folder: &Folder, file: &str, flags: &[&str]) -> (Vec<f32>, String) {
    let output = folder.command(&[&["run", "my model.tflite", "--input", file, "--output", "y.npz"], flags].concat());
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{notes}");
    (read_npz(&folder.path("y.npz"), "difference").1, notes)
}

#[test]
fn a_photo_gets_its_class_by_name() {
    let folder = Folder::new();
    RgbImage::from_pixel(100, 30, Rgb([30, 200, 90])).save(folder.path("lawn.JPG")).unwrap();
    let output = folder.command(&["run", COLOURS, "--input", "lawn.JPG"]);
    let text = String::from_utf8(output.stdout).unwrap();
    // The softmax of 4 * (pixel / 127.5 - 1) gives green 0.965.
    let best = text.lines().nth(1).unwrap();
    assert!(best.contains(" 0.96") && best.ends_with(" green") && output.stderr.is_empty(), "{text}");
    assert!(folder.text(&["inspect", COLOURS]).contains("3 labels, from `red`"));
    folder.fails(
        &["run", COLOURS, "--input", "lawn.JPG", "--overlay", "x.png", "--output", "y.npz"],
        1,
        &["nothing to draw"],
    );
    folder.fails(&["run", "my model.tflite", "--input", "lawn.JPG"], 1, &["the model has 2"]);
}

#[test]
fn pictures_of_any_kind_are_turned_and_laid_out_channels_first() {
    let folder = echo(&[1, 3, 2, 2]);
    let mut encoder = image::codecs::png::PngEncoder::new(fs::File::create(folder.path("turned.png")).unwrap());
    // One entry, which says to turn it clockwise by a quarter.
    encoder.set_exif_metadata(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".to_vec()).unwrap();
    encoder
        .write_image(&[10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42], 2, 2, image::ExtendedColorType::Rgb8)
        .unwrap();
    ImageBuffer::from_pixel(5, 5, Luma([0x8000_u16])).save(folder.path("grey.png")).unwrap();
    ImageBuffer::from_pixel(1, 1, Rgba([0_u8, 0, 0, 51])).save(folder.path("faint.png")).unwrap();
    let check = |file, flags: &[&str], expected: &[f32]| {
        let (values, notes) = echoed(&folder, file, flags);
        assert!(values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{values:?}");
        assert_eq!(notes.contains("0 to 1"), flags.is_empty(), "only a guess is noted");
    };
    check("turned.png", &["--mean", "0,1,2", "--deviation", "10"], &[3.0, 1.0, 4.0, 2.0].repeat(3));
    check("grey.png", &[], &[0.5; 12]);
    check("faint.png", &[], &[0.8; 12]);
}

#[test]
fn a_mask_and_boxes_are_drawn_over_the_picture() {
    // The channel that is brightest is the class.
    let folder = echo(&[1, 16, 16, 3]);
    let halves = RgbImage::from_fn(64, 64, |x, _| Rgb(if x < 32 { [200, 0, 0] } else { [0, 0, 200] }));
    halves.save(folder.path("in.png")).unwrap();
    fs::write(folder.path("labels.txt"), "wall\r\ngrass\r\nsky\r\n").unwrap();
    let run = ["run", "my model.tflite", "--input", "in.png", "--labels", "labels.txt", "--overlay", "out.png"];
    let changes = |x, y| image::open(folder.path("out.png")).unwrap().into_rgb8()[(x, y)] != halves[(x, y)];
    assert!(folder.text(&run).contains("50.0% of the picture  sky"));
    assert_eq!([changes(5, 5), changes(60, 5)], [false, true]);

    let mut g = Graph::default();
    g.input(Tensor::f32(&[1, 4, 4, 3]));
    let outputs: [(&[usize], &[f32]); 4] = [
        (&[1, 2], &[0.9, 0.2]),
        (&[1, 2, 4], &[0.25, 0.5, 0.75, 1.0, 0.0, 0.0, 1.0, 1.0]),
        (&[1], &[2.0]),
        (&[1, 2], &[1.0, 2.0]),
    ];
    let outputs = outputs.map(|(shape, values)| g.tensor(Tensor::f32(shape).holding(values)));
    fs::write(folder.path("my model.tflite"), write(&[g.returning(&outputs)], Layout::default())).unwrap();
    let text = folder.text(&run);
    assert!(text.contains("0.900  grass (green), x 0.50 to 1.00, y 0.25 to 0.75") && !text.contains("sky"), "{text}");
    assert_eq!([changes(32, 30), changes(40, 16), changes(40, 30), changes(0, 0)], [true, true, false, false]);
}

#[test]
fn sound_is_mixed_resampled_and_cut_into_windows() {
    let folder = echo(&[1, 1000]);
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 44100,
        bits_per_sample: 24,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = hound::WavWriter::create(folder.path("tone.wav"), spec).unwrap();
    let tone = |hertz: f32, seconds: f32| (std::f32::consts::TAU * hertz * seconds).sin();
    // A tenth of a second. The right channel is too high for the model, and must not fold down.
    for (time, hertz) in (0..4410_u16).flat_map(|time| [(time, 100.0), (time, 12_000.0)]) {
        file.write_sample((8e6 * tone(hertz, f32::from(time) / 44100.0)) as i32).unwrap();
    }
    file.finalize().unwrap();
    let (samples, notes) = echoed(&folder, "tone.wav", &["--sample-rate", "16000"]);
    assert_eq!((samples.len(), &samples[1000..1400], &*notes), (2000, &samples[600..1000], ""));
    for time in 200..1000_u16 {
        let expected = 0.477 * tone(100.0, f32::from(time) / 16000.0);
        assert!((samples[usize::from(time)] - expected).abs() < 0.03, "sample {time}");
    }
    let (samples, notes) = echoed(&folder, "tone.wav", &[]);
    assert!(samples.len() == 5000 && notes.contains("44100 Hz"));
}
