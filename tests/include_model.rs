//! The macro's arguments.

#![forbid(unsafe_code)]

use tflite_aot::{Arena, Tensor, include_model};

include_model!(Sine, "models/sine.tflite");

mod inner {
    tflite_aot::include_model!(pub(crate) ByName, "models/sine.tflite", shape(x = [2, 1]), simd = scalar);
    tflite_aot::include_model!(pub ByText, "models/sine.tflite", shape("x" = [2, 1]), signature = serving_default,);
    tflite_aot::include_model!(pub(super) ByIndex, "models/sine.tflite", shape(0 = [2, 1]), optimize = false);
}

#[track_caller]
fn assert_sines(angles: &[f32], sines: &[f32]) {
    assert_eq!(angles.len(), sines.len());
    for (angle, sine) in angles.iter().zip(sines) {
        assert!((angle.sin() - sine).abs() < 0.03, "sin({angle}) is not {sine}");
    }
}

#[test]
fn an_open_batch_defaults_to_its_stored_size() {
    assert_sines(&[0.5], Sine::new().predict(&[[0.5]]).flat());
}

#[test]
fn options_and_visibility() {
    let angles = &[[1.0], [4.0]];
    assert_sines(angles.flat(), inner::ByName::new().predict(angles).flat());
    assert_sines(angles.flat(), inner::ByText::new().predict(angles).flat());
    assert_sines(angles.flat(), inner::ByIndex::new().predict(angles).flat());
}

#[test]
fn an_lstm_follows_a_wave_from_call_to_call() {
    include_model!(Forecast, "models/forecast.tflite", unroll_budget = 0);
    let (mut model, wave) = (Forecast::new(), |time: u8| (0.6 * f32::from(time)).sin());
    let errors = Vec::from_iter((0..30).map(|time| model.step(&[[[wave(time)]]])[0][0][0] - wave(time + 1)));
    assert!(errors[10..].iter().all(|error| error.abs() < 0.1), "{errors:?}");
}

#[test]
fn models_take_turns_in_one_arena() {
    include_model!(Forecast, "models/forecast.tflite", max_ram = 4096);
    let (mut arena, wave) = (Arena::<4096>::new(), |time: u8| (0.6 * f32::from(time)).sin());
    let follow = |model: &mut Forecast| Vec::from_iter((0..20).map(|time| model.step(&[[[wave(time)]]])[0][0][0]));
    let alone = follow(&mut Forecast::new());
    assert!((alone[19] - wave(20)).abs() < 0.1);
    for _ in 0..2 {
        assert_sines(&[0.5], Sine::in_arena(&mut arena).predict(&[[0.5]]).flat());
        assert_eq!(follow(Forecast::in_arena(&mut arena)), alone, "what the arena held is not taken for state");
    }
}

#[test]
fn metadata_becomes_constants() {
    include_model!(Colours, "models/colours.tflite");
    assert_eq!((Colours::INPUT_MEAN, Colours::INPUT_DEVIATION), ([127.5], [127.5]));
    assert_eq!(Colours::OUTPUT_LABELS, ["red", "green", "blue"]);
    assert_eq!(Colours::DESCRIPTION, "Tells the main colour of a photo");
}
