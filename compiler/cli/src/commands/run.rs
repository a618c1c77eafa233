use crate::arrays::{self, Array};
use crate::compare;
use crate::media::{Medium, Preparation};
use crate::model::Model;
use crate::program::{self, Calls};
use crate::slots::bytes_of;
use crate::summary::{self, Output};
use anyhow::{Context, Result, anyhow, ensure};
use std::path::PathBuf;
use tflite_aot_compiler::inspect::{Operator, compile_traced, inspect};
use tflite_aot_compiler::{Compiled, labels};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// A .jpg, .png or .wav, or an .npz or .npy file with the inputs, matched by name or else by position
    #[arg(long, value_name = "FILE", required = true)]
    input: Vec<PathBuf>,
    /// Where to write one array for each output [default: print a summary]
    #[arg(long, value_name = "Y.npz")]
    output: Option<PathBuf>,
    /// Compare the outputs with these arrays, and fail if they differ
    #[arg(long, value_name = "Y.npz")]
    expect: Option<PathBuf>,
    /// The largest absolute error that passes [default: 0 for integers, 1e-4 of the largest expected value for floats]
    #[arg(long, value_name = "ERROR", requires = "expect", value_parser = parse_tolerance)]
    tolerance: Option<f64>,
    /// Where to write the intermediate tensors that survive fusion, under their names in the model
    #[arg(long, value_name = "FILE.npz")]
    trace: Option<PathBuf>,
    /// The first axis of every array counts calls on one instance
    #[arg(long)]
    sequence: bool,
    #[command(flatten)]
    preparation: Preparation,
    /// The names of the classes, one on each line [default: those in the model]
    #[arg(long, value_name = "FILE.txt")]
    labels: Option<PathBuf>,
    /// Where to write the picture, with a detector's boxes or a segmenter's mask over it
    #[arg(long, value_name = "FILE.png")]
    overlay: Option<PathBuf>,
}

impl Arguments {
    /// The length of the first axis of arrays, if that counts calls.
    fn first_axis(&self, calls: &Calls) -> Option<usize> {
        (self.sequence || matches!(calls.medium, Some(Medium::Sound { .. }))).then_some(calls.count)
    }
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&tolerance| tolerance >= 0.0).ok_or("expected a number that is not negative")
}

/// Those of the last signature.
fn outputs(arguments: &Arguments, compiled: &Compiled, all: &[Calls]) -> Result<Vec<Array>> {
    let calls = program::last(all);
    let slots = &calls.method(compiled).outputs;
    let bytes = program::execute(&arguments.model, compiled, "run", all)?;
    let count = arguments.first_axis(calls);
    let mut outputs = Vec::from_iter(slots.iter().map(|slot| Array::like(slot, count, Vec::new())));
    let mut rest = &bytes[..];
    for _ in 0..calls.count {
        for (slot, array) in slots.iter().zip(&mut outputs) {
            array.data.extend(rest.split_off(..bytes_of(slot)).unwrap_or_default());
        }
    }
    Ok(outputs)
}

/// Whether it multiplies floats by weights that are integers.
fn has_dynamic_range(model: &Model) -> Result<bool> {
    let inspection = model.process(|_| {}, inspect)?;
    let mixes = |operator: &Operator| {
        let has =
            |types: &[&str]| operator.inputs.iter().any(|&id| types.contains(&inspection.tensors[id].dtype.as_str()));
        operator.macs > Some(0) && has(&["f32"]) && has(&["i8", "u8", "int4", "uint4", "int2"])
    };
    Ok(inspection.operators.iter().any(mixes))
}

fn check(arguments: &Arguments, outputs: &[Array], expected: &[&Array]) -> Result<()> {
    compare::check(outputs, expected, arguments.tolerance).or_else(|error| {
        if error.is::<std::io::Error>() || !has_dynamic_range(&arguments.model)? {
            return Err(error);
        }
        Err(anyhow!(
            "{error}\n  This is a dynamic-range model. LiteRT rounds its activations to 8 bits, and its own back ends differ in how, \
             so errors of a few percent of the outputs' range are usual. Give a --tolerance, or compare both with the float model"
        ))
    })
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let Arguments { model, input, sequence, preparation, .. } = arguments;
    let compiled = model.compile(|_| {})?;
    let calls = Calls::of_each(model, &compiled, input, *sequence, preparation)?;
    let last = program::last(&calls);
    let slots = &last.method(&compiled).outputs;
    // Before the build, so that a wrong file is found at once.
    ensure!(
        arguments.overlay.is_none() || last.medium == Some(Medium::Picture),
        "--overlay needs a picture as the input"
    );
    let expected = arguments.expect.as_deref().map(arrays::read).transpose()?;
    let fitted = |arrays| arrays::fitted("output", slots, arrays, arguments.first_axis(last));
    let expected = expected.as_deref().map(fitted).transpose()?;
    let read_labels =
        |path: &PathBuf| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let labels = arguments.labels.as_ref().map(read_labels).transpose()?.as_deref().map(labels);

    if let Some(path) = &arguments.trace {
        // A build of its own, so that the outputs are those of the code that users get.
        let traced = model.process(|options| options.max_ram = None, compile_traced)?;
        arrays::write(path, &outputs(arguments, &traced, &calls)?)?;
    }
    let outputs = outputs(arguments, &compiled, &calls)?;
    let results = || Output::of_calls(slots, &outputs, last.count, labels.as_deref());
    match (&arguments.output, &expected) {
        (Some(path), _) => arrays::write(path, &outputs)?,
        (None, None) => summary::print(&results(), last.medium)?,
        (None, Some(_)) => {}
    }
    if let Some(path) = &arguments.overlay {
        summary::overlay(&results()[0], &input[input.len() - 1], path)?;
    }
    expected.map_or(Ok(()), |expected| check(arguments, &outputs, &expected))
}
