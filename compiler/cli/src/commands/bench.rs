use crate::emulated;
use crate::media::Preparation;
use crate::model::Model;
use crate::program::{self, Calls};
use crate::report::profile::{self, duration};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::io::Write;
use std::path::PathBuf;
use tflite_aot_compiler::{Compiled, StepReport};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// An .npz, .npy, .jpg, .png or .wav file with the inputs [default: zeros]
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// The first axis of every array counts calls, which are made in turn
    #[arg(long, requires = "input")]
    sequence: bool,
    #[command(flatten)]
    preparation: Preparation,
    /// Also time each generated step, in a second build
    #[arg(long)]
    profile: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn calls(arguments: &Arguments, compiled: &Compiled) -> Result<Vec<Calls>> {
    let calls =
        Calls::of_each(&arguments.model, compiled, &arguments.input, arguments.sequence, &arguments.preparation)?;
    ensure!(program::last(&calls).count > 0, "the arrays hold no call");
    Ok(calls)
}

/// The first call sets up any state, and an engine for WebAssembly optimises as it runs.
fn median_of_later_half(values: &[u64]) -> Option<u64> {
    let mut later = values[values.len() / 2..].to_vec();
    later.sort_unstable();
    later.get(later.len() / 2).copied()
}

fn emulate(arguments: &Arguments, triple: &str) -> Result<()> {
    ensure!(!arguments.profile, "--profile is for this machine's own target");
    let compiled = arguments.model.compile(|_| {})?;
    let mut calls = calls(arguments, &compiled)?;
    let rounds = if triple.starts_with("wasm") { 40 } else { 2 };
    calls.last_mut().into_iter().for_each(|timed| timed.repeat(rounds));
    let outcome = emulated::run(&arguments.model, triple, &compiled, &calls)?;

    let mut figures = Vec::new();
    figures.extend(median_of_later_half(&outcome.instructions).map(|median| ("instructions", median)));
    figures.extend(median_of_later_half(&outcome.nanoseconds).map(|median| ("median_ns", median)));
    figures.extend(median_of_later_half(&outcome.slices).map(|median| ("slices", median)));
    figures.extend(outcome.longest_slices.iter().max().map(|&longest| ("longest_slice_instructions", longest)));
    if let Some(footprint) = outcome.footprint {
        figures.push(("flash_bytes", footprint.flash_bytes.into()));
        figures.push(("ram_bytes", footprint.ram_bytes.into()));
    }
    ensure!(
        !figures.is_empty(),
        "qemu-user counts instructions only with a plugin: set QEMU_COUNT_LIB, as docs/firmware.md shows"
    );
    let mut out = std::io::stdout().lock();
    if arguments.json {
        return Ok(writeln!(out, "{}", Value::from_iter(figures))?);
    }
    for (name, value) in figures {
        writeln!(out, "{:<12} {value}", name.replace('_', " "))?;
    }
    Ok(())
}

/// In nanoseconds.
struct Timings {
    /// In ascending order.
    samples: Vec<f64>,
    steps: Vec<(StepReport, f64)>,
}

/// Steps are timed only with `probes`.
fn measure(arguments: &Arguments, probes: bool) -> Result<Timings> {
    let compiled = arguments.model.compile(|options| options.probes = probes)?;
    let calls = calls(arguments, &compiled)?;
    let printed = String::from_utf8(program::execute(&arguments.model, &compiled, "bench", &calls)?)?;
    let (samples_line, steps_line) = printed.split_once('\n').unwrap_or_default();
    let numbers = |line: &str| line.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>();
    let mut samples = numbers(samples_line)?;
    samples.sort_by(f64::total_cmp);
    let steps = compiled.report().steps.into_iter().zip(numbers(steps_line)?).collect();
    Ok(Timings { samples, steps })
}

fn step_as_json((step, nanoseconds): &(StepReport, f64)) -> Value {
    json!({ "operators": step.operators, "only_moves": step.only_moves, "dims": step.dims, "runs": step.runs, "macs": step.macs, "ns": nanoseconds })
}

pub fn main(arguments: &Arguments) -> Result<()> {
    if let Some(triple) = emulated::foreign_target(&arguments.model)? {
        return emulate(arguments, triple);
    }
    let samples = measure(arguments, false)?.samples;
    let profile = if arguments.profile { Some(measure(arguments, true)?.steps) } else { None };
    let count = samples.len();
    let fastest = samples[0];
    let median = samples[count / 2];

    let mut out = std::io::stdout().lock();
    if arguments.json {
        let mut report = json!({ "median_ns": median, "min_ns": fastest, "samples": count });
        if let Some(steps) = &profile {
            report["steps"] = steps.iter().map(step_as_json).collect();
        }
        return Ok(writeln!(out, "{report}")?);
    }
    if let Some(steps) = &profile {
        profile::write(&mut out, steps)?;
    }
    Ok(writeln!(out, "{} per call (median of {count} samples; fastest {})", duration(median), duration(fastest))?)
}
