//! A keyword spotter for a Cortex-M4. `cargo run --release` in this folder runs it under QEMU.
//!
//! One model goes from 20 ms of samples to a score for each word. It runs in slices, so that a periodic task on the
//! same core is never late. `scripts/train_keyword.py` makes the model and the recording from synthesised vowels, so
//! it does not know real voices.

#![no_std]
#![no_main]

mod periodic;
mod wav;

use core::task::Poll;
use cortex_m_semihosting::{debug, hprintln};
use periodic::Task;

tflite_aot::include_model!(Spotter, "keyword.tflite", resumable = true, slice_cycles = 20_000);

const RATE: u32 = 8000;
const HOP: usize = 160;
/// In the order of the scores, after the one for anything else.
const KEYWORDS: [&str; 3] = ["wow", "yeah", "why"];
/// A word counts once it has led for so many hops.
const STEADY_HOPS: u32 = 4;

static RECORDING: &[u8] = include_bytes!("../speech.wav");
/// The recording also has an "oi", which is no keyword.
const SPOKEN: [&str; 3] = ["yeah", "wow", "why"];

/// The keyword that has probably just ended.
fn listen(model: &mut Spotter, hop: &[[u8; 2]; HOP], task: &mut Task) -> Option<&'static str> {
    *model.input_mut() = hop.map(i16::from_le_bytes);
    let [[_, scores @ ..]] = loop {
        task.run_if_due();
        if let Poll::Ready(scores) = model.resume() {
            break *scores;
        }
    };
    let position = scores.iter().position(|&score| Spotter::OUTPUT_QUANTIZATION.dequantize(score) > 0.7)?;
    Some(KEYWORDS[position])
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (Some(core), Some(samples)) = (cortex_m::Peripherals::take(), wav::samples(RECORDING, RATE)) else {
        exit(false)
    };
    let mut model = Spotter::new();
    let mut task = Task::start(core.SYST);
    let mut expected = SPOKEN.iter();
    let mut is_right = true;
    let (mut leader, mut led_for) = (None, 0);
    for (index, hop) in samples.as_chunks().0.iter().enumerate() {
        let word = listen(&mut model, hop, &mut task);
        (leader, led_for) = (word, if word == leader { led_for + 1 } else { 1 });
        if let (Some(word), STEADY_HOPS) = (word, led_for) {
            hprintln!("heard \"{}\" at {} ms", word, (index + 1) * HOP * 1000 / RATE as usize);
            is_right &= expected.next() == Some(&word);
        }
    }
    hprintln!("the periodic task ran {} times, and missed {}", task.runs, task.missed);
    exit(is_right && expected.next().is_none() && task.runs > 0 && task.missed == 0)
}

fn exit(is_success: bool) -> ! {
    loop {
        debug::exit(if is_success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(false)
}
