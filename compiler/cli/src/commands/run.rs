use crate::arrays::{self, Array};
use crate::compare;
use crate::model::Model;
use crate::program::{self, Calls};
use crate::slots::bytes_of;
use anyhow::Result;
use std::path::PathBuf;
use tflite_aot_compiler::Compiled;
use tflite_aot_compiler::inspect::compile_traced;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("results").required(true).multiple(true))]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// An .npz or .npy file with the inputs, matched by name or else by position
    #[arg(long, value_name = "X.npz", required = true)]
    input: Vec<PathBuf>,
    /// Where to write one array for each output
    #[arg(long, value_name = "Y.npz", group = "results")]
    output: Option<PathBuf>,
    /// Compare the outputs with these arrays, and fail if they differ
    #[arg(long, value_name = "Y.npz", group = "results")]
    expect: Option<PathBuf>,
    /// The largest absolute error that passes [default: 0 for integers, 1e-4 of the largest expected value for floats]
    #[arg(long, value_name = "ERROR", requires = "expect", value_parser = parse_tolerance)]
    tolerance: Option<f64>,
    /// Where to write the intermediate tensors that survive fusion, under their names in the model
    #[arg(long, value_name = "FILE.npz", group = "results")]
    trace: Option<PathBuf>,
    /// The first axis of every array counts calls on one instance
    #[arg(long)]
    sequence: bool,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&tolerance| tolerance >= 0.0).ok_or("expected a number that is not negative")
}

/// Those of the last signature.
fn outputs(arguments: &Arguments, compiled: &Compiled, all: &[Calls]) -> Result<Vec<Array>> {
    let calls = program::last(all);
    let slots = &calls.method(compiled).outputs;
    let bytes = program::execute(&arguments.model, compiled, "run", all)?;
    let count = arguments.sequence.then_some(calls.count);
    let mut outputs = Vec::from_iter(slots.iter().map(|slot| Array::like(slot, count, Vec::new())));
    let mut rest = &bytes[..];
    for _ in 0..calls.count {
        for (slot, array) in slots.iter().zip(&mut outputs) {
            array.data.extend(rest.split_off(..bytes_of(slot)).unwrap_or_default());
        }
    }
    Ok(outputs)
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let compiled = arguments.model.compile(|_| {})?;
    let calls = Calls::of_each(&arguments.model, &compiled, &arguments.input, arguments.sequence)?;
    let method = program::last(&calls).method(&compiled);
    // Before the build, so that a wrong file is found at once.
    let expected = arguments.expect.as_deref().map(arrays::read).transpose()?;
    let count = arguments.sequence.then_some(program::last(&calls).count);
    let expected =
        expected.as_deref().map(|arrays| arrays::fitted("output", &method.outputs, arrays, count)).transpose()?;
    if let Some(path) = &arguments.trace {
        // A build of its own, so that the outputs are those of the code that users get.
        let traced = arguments.model.process(|options| options.max_ram = None, compile_traced)?;
        arrays::write(path, &outputs(arguments, &traced, &calls)?)?;
    }
    if arguments.output.is_none() && expected.is_none() {
        return Ok(());
    }
    let outputs = outputs(arguments, &compiled, &calls)?;
    if let Some(path) = &arguments.output {
        arrays::write(path, &outputs)?;
    }
    expected.map_or(Ok(()), |expected| compare::check(&outputs, &expected, arguments.tolerance))
}
