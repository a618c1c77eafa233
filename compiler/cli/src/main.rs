//! The `tflite-aot` command.

mod arrays;
mod c_api;
mod cache;
mod commands;
mod compare;
mod emulated;
mod inventory;
mod manifest;
mod media;
mod model;
mod package;
mod program;
mod progress;
mod python;
mod report;
mod slots;
mod summary;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use commands::{add, bench, compile, inspect, run};
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

/// Compiles .tflite models to Rust, and runs, times and inspects the result.
#[derive(Parser)]
#[command(name = "tflite-aot", version)]
#[command(after_help = "Examples:
  tflite-aot inspect model.tflite                           Does it compile, and what does it cost?
  tflite-aot run model.tflite --input photo.jpg             What does it see?
  tflite-aot run model.tflite --input x.npz --expect y.npz  Does it give the same results as Python?
  tflite-aot bench model.tflite                             How fast is it?
  tflite-aot add model.tflite                               Use it in this crate
  tflite-aot compile model.tflite --out my-model            Make it a crate")]
enum Command {
    /// Tell what a model is, whether it compiles and what it costs
    #[command(after_help = "Examples:
  tflite-aot inspect model.tflite
  tflite-aot inspect u2net.tflite --shape image=1x3x320x320 --html u2net.html
  tflite-aot inspect model.tflite --json | jq .arena_bytes")]
    Inspect(inspect::Arguments),
    /// Build the generated code and run it on a picture, a sound or arrays from numpy
    #[command(after_help = "Examples:
  tflite-aot run mobilenet.tflite --input photo.jpg
  tflite-aot run detector.tflite --input photo.jpg --overlay boxes.png
  tflite-aot run model.tflite --input x.npz --output y.npz
  tflite-aot run model.tflite --input x.npz --expect y.npz --trace layers.npz
  tflite-aot run lstm.tflite --sequence --input frames.npy --output y.npz")]
    Run(run::Arguments),
    /// Build the generated code and time it
    #[command(after_help = "Examples:
  tflite-aot bench model.tflite --profile
  tflite-aot bench model.tflite --input x.npz --json")]
    Bench(bench::Arguments),
    /// Give a model a crate of its own in your project, optimised in debug builds too
    #[command(after_help = "Example, in your crate's folder:\n  tflite-aot add models/mobilenet.tflite")]
    Add(add::Arguments),
    /// Write a crate that builds on its own
    #[command(after_help = "Example:\n  tflite-aot compile u2net.tflite --shape image=1x3x320x320 --out u2net")]
    Compile(compile::Arguments),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example, for ~/.bashrc:\n  source <(tflite-aot completions bash)")]
    Completions {
        /// The shell to write it for
        shell: Shell,
    },
}

fn completions(shell: Shell) -> Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tflite-aot", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Inspect(arguments) => inspect::main(&arguments),
        Command::Run(arguments) => run::main(&arguments),
        Command::Bench(arguments) => bench::main(&arguments),
        Command::Add(arguments) => add::main(&arguments),
        Command::Compile(arguments) => compile::main(&arguments),
        Command::Completions { shell } => completions(shell),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as `head` has.
        Err(error) if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
