//! What resizing and recurrent layers make of infinity and NaN. The answers are LiteRT's, but for the last.

use test_suite::Model;

fn answer<M: Model>(input: [f32; 4]) -> f32 {
    let outputs = M::filled_with(0).call(&mut bytemuck::bytes_of(&input)).unwrap();
    bytemuck::pod_read_unaligned(&outputs[0].bytes)
}

#[test]
fn interpolation_keeps_an_infinity() {
    assert_eq!(answer::<bilinear::Widest>([f32::INFINITY, 1.0, 2.0, 3.0]), f32::INFINITY);
    assert_eq!(answer::<bilinear::Widest>([1.0, 2.0, 3.0, f32::NEG_INFINITY]), f32::NEG_INFINITY);
}

#[test]
fn a_recurrent_relu_gives_its_lower_bound_for_nan() {
    assert_eq!(answer::<rnn_relu::Widest>([f32::NAN, 1.0, 2.0, 3.0]), 0.0);
    assert_eq!(answer::<rnn_relu_n1_to_1::Widest>([f32::NAN, 1.0, 2.0, 3.0]), -1.0);
}

#[test]
fn an_lstm_clips_nan_to_its_upper_limit() {
    assert_eq!(answer::<lstm_clipped::Widest>([f32::NAN, 1.0, 2.0, 3.0]), 1.5);
}

#[test]
fn an_lstm_does_not_take_nan_for_zero() {
    assert!(answer::<lstm::Widest>([f32::NAN; 4]).is_nan());
}

macro_rules! tests {
    ($case:literal, $ends:tt) => {};
}

include!(concat!(env!("OUT_DIR"), "/not_finite.rs"));
