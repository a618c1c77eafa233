//! Ends with status 0 if models from the macro and from build.rs give the right results.

#![no_std]
#![no_main]

mod platform;

use core::f32::consts::FRAC_PI_6;
use core::hint::black_box;
use tflite_aot::{Tensor, include_model};

include_model!(Digits, "../../models/digits.tflite");
include_model!(Sine, "../../models/sine.tflite");
include!(concat!(env!("OUT_DIR"), "/built_digits.rs"));
include!(concat!(env!("OUT_DIR"), "/built_sine.rs"));

/// Both ways in see the same target.
const _: () = assert!(Digits::WEIGHT_BYTES == BuiltDigits::WEIGHT_BYTES);

fn check() {
    let images = include_bytes!("../../../models/digits.inputs").as_chunks::<64>().0;
    let answers = include_bytes!("../../../models/digits.outputs").as_chunks::<10>().0;
    for (image, answer) in black_box(images).iter().zip(answers) {
        let pixels = image.map(u8::cast_signed);
        let image = Tensor::from_flat(&pixels).unwrap();
        let scores = [answer.map(u8::cast_signed)];
        assert_eq!(Digits::new().predict(image), &scores);
        assert_eq!(BuiltDigits::new().predict(image), &scores);
    }

    let angle = black_box(&[[FRAC_PI_6]]);
    assert!((Sine::new().predict(angle)[0][0] - 0.5).abs() < 0.03);
    assert!((BuiltSine::new().predict(angle)[0][0] - 0.5).abs() < 0.03);
}
