//! A language model that keeps its cache as state, against LiteRT with the cache passed by hand.

use tflite_aot::{Error, Tensor, include_model};

include_model!(Language, "models/tiny_language.tflite", state("kv_cache_*"));
include_model!(Decoder, "models/tiny_language.tflite", signature = decode, state(kv_cache_k = kv_cache_k, 4 = 2));

fn token(position: i32) -> i32 {
    (3 * position + 1).rem_euclid(11)
}

fn mask(position: i32) -> [f32; 8] {
    std::array::from_fn(|cached| if cached as i32 <= position.abs() { 0.0 } else { -1e9 })
}

fn prefill(model: &mut Language, start: i32) {
    let input_pos = &[0, 1, 2, 3].map(|step| start + step);
    let inputs = LanguagePrefill4Inputs { tokens: &[input_pos.map(token)], input_pos, mask: &[[input_pos.map(mask)]] };
    model.prefill_4(inputs).unwrap();
}

fn decode(model: &mut Language, at: i32) -> Vec<f32> {
    let inputs = LanguageDecodeInputs { tokens: &[[token(at)]], input_pos: &[at], mask: &[[[mask(at)]]] };
    model.decode(inputs).unwrap().flat().to_vec()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?} is not {expected:?}");
}

/// Those of the calls in `scripts/record_language_model.py`.
fn recorded_logits() -> Vec<f32> {
    let (numbers, _) = include_bytes!("../models/tiny_language.logits").as_chunks();
    numbers.iter().copied().map(f32::from_le_bytes).collect()
}

#[test]
fn prefill_and_decode_equal_litert_also_past_the_end_of_the_cache() {
    let mut model = Language::new();
    for _ in 0..2 {
        prefill(&mut model, 0);
        let mut logits = [4, 5, 6, 7, 8, 1000, -1].map(|at| decode(&mut model, at)).concat();
        prefill(&mut model, 6);
        logits.extend(decode(&mut model, 7));
        assert_close(&logits, &recorded_logits());
        model.reset();
    }
}

#[test]
fn state_by_pairs_outlives_a_call_that_fails() {
    let mut model = Decoder::new();
    let mut step = |token: i32, at: i32| {
        model.step(DecoderInputs { tokens: &[[token]], input_pos: &[at], mask: &[[[mask(at)]]] }).copied()
    };
    (0..4).for_each(|at| assert!(step(token(at), at).is_ok()));
    assert_eq!(step(11, 0), Err(Error::IndexOutOfRange));
    assert_close(step(token(4), 4).unwrap().flat(), &recorded_logits()[..11]);
}
