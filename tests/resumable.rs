//! Calls in slices.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use tflite_aot::{Arena, Error, Tensor, include_model};

include_model!(Digits, "models/digits.tflite", resumable = true, slice_cycles = 200, simd = sse2);
include_model!(Forecast, "models/forecast.tflite", resumable = true, slice_cycles = 1, simd = sse2);
include_model!(Language, "models/tiny_language.tflite", state("kv_*"), resumable = true, slice_cycles = 1, simd = sse2);

/// The inputs of some calls, each with LiteRT's answer.
fn digits() -> impl Iterator<Item = (DigitsInput, Vec<i8>)> {
    let signed = |bytes: &[u8]| Vec::from_iter(bytes.iter().map(|&byte| byte as i8));
    let inputs = include_bytes!("../models/digits.inputs").chunks(Digits::INPUT_LEN);
    let outputs = include_bytes!("../models/digits.outputs").chunks(Digits::OUTPUT_LEN);
    inputs.map(move |input| *DigitsInput::from_flat(&signed(input)).unwrap()).zip(outputs.map(signed))
}

#[test]
fn slices_give_the_bits_of_litert() {
    let mut model = Digits::new();
    for (input, expected) in digits() {
        model.begin(&input);
        let mut slices = 1;
        let scores = loop {
            match model.resume() {
                Poll::Ready(scores) => break scores,
                Poll::Pending => slices += 1,
            }
        };
        assert_eq!(scores.flat(), expected);
        assert!(slices > 10, "{slices} slices");
        assert_eq!(model.predict(&input).flat(), expected);
    }
}

struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Drops the future after so many polls. One that is pending must have asked for the next.
fn poll<T>(future: impl Future<Output = T>, polls: usize) -> Option<T> {
    let wakes = Arc::new(Wakes(AtomicUsize::new(0)));
    let (waker, mut future) = (Waker::from(wakes.clone()), pin!(future));
    (0..polls).find_map(|earlier| {
        assert_eq!(wakes.0.load(Relaxed), earlier);
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) { Some(value) } else { None }
    })
}

#[test]
fn a_dropped_call_does_not_disturb_the_next() {
    let mut model = Digits::new();
    for (polls, (input, expected)) in (1..).zip(digits()) {
        assert!(poll(model.predict_async(&[[[[9]; 8]; 8]]), polls).is_none());
        assert_eq!(poll(model.predict_async(&input), usize::MAX).unwrap().flat(), expected);
    }
}

#[test]
fn state_carries_on_unless_a_call_is_dropped() {
    let (mut model, input) = (Forecast::new(), &[[[0.5]]]);
    let [first, second] = [(); 2].map(|()| *model.step(input));
    assert_ne!(first, second);
    let mut polls = 1;
    while poll(model.step_async(input), polls).is_none() {
        assert_eq!(poll(model.step_async(input), usize::MAX), Some(&first));
        assert_eq!(poll(model.step_async(input), usize::MAX), Some(&second));
        polls += 1;
    }
    assert!(polls > 2);
}

#[test]
fn what_an_arena_held_is_not_taken_for_a_call_under_way() {
    let mut arena = Arena::<{ Digits::ARENA_BYTES }>::new();
    arena.0.fill(2);
    let (input, expected) = digits().next().unwrap();
    assert_eq!(Digits::in_arena(&mut arena).predict(&input).flat(), expected);
}

#[test]
fn a_failure_keeps_the_state_and_another_signature_abandons_the_call() {
    let decode = |model: &mut Language, token: i32, at: i32| {
        let inputs = LanguageDecodeInputs { tokens: &[[token]], input_pos: &[at], mask: &[[[[0.0; 8]]]] };
        poll(model.decode_async(inputs), usize::MAX).unwrap().copied()
    };
    let mut model = Language::new();
    let [first, second] = [0, 1].map(|at| decode(&mut model, 3 + at, at));
    assert_eq!(decode(&mut model, 11, 0), Err(Error::IndexOutOfRange));
    assert_eq!(decode(&mut model, 4, 1), second);

    model.prefill_4_begin(LanguagePrefill4Inputs { tokens: &[[1; 4]], input_pos: &[4; 4], mask: &[[[[0.0; 8]; 4]]] });
    assert!(model.prefill_4_resume().is_pending());
    assert_eq!(decode(&mut model, 3, 0), first);
}
