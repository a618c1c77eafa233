//! The way in from a build script.

use crate::compiled::{GENERATED, compile};
use crate::emit::{Context, snake_case};
use crate::error::Result;
use crate::files::{read_model, write_files};
use crate::options::{CustomOperator, Input, Options, SimdLimit, State};
use crate::target::Target;
use std::path::{Path, PathBuf};

/// Compiles one model into `NAME.rs` and `NAME.weights`, where `NAME` is the type's name in snake case.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    name: String,
    path: PathBuf,
    options: Options,
    triple: Option<String>,
    cpu: Option<String>,
}

impl Builder {
    /// For a type called `name`, from the file at `path`. A build script's paths start at its Cargo.toml.
    pub fn new(name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            path: path.into(),
            options: Options::default(),
            triple: std::env::var("TARGET").ok(),
            cpu: None,
        }
    }

    /// Gives the shape of an input, by its name or its position.
    pub fn shape(mut self, input: impl Into<Input>, dims: impl Into<Vec<usize>>) -> Self {
        self.options.shapes.push((input.into(), dims.into()));
        self
    }

    /// Compiles this signature, and no others but those that are named too.
    pub fn signature(mut self, name: impl Into<String>) -> Self {
        self.options.add_signature(name.into());
        self
    }

    /// Makes inputs and outputs state of the instance: by a pattern such as `"kv_cache_*"`, or as `"INPUT=OUTPUT"`.
    pub fn state(mut self, state: impl Into<State>) -> Self {
        self.options.state.push(state.into());
        self
    }

    /// Supplies a function for a custom operator; see [`CustomOperator`].
    pub fn custom(mut self, name: impl Into<String>, function: impl Into<String>, output_shapes: &[&[usize]]) -> Self {
        let output_shapes = output_shapes.iter().map(|dims| dims.to_vec()).collect();
        self.options.custom_operators.push(CustomOperator {
            name: name.into(),
            function: function.into(),
            output_shapes,
        });
        self
    }

    /// Sets [`Options::simd`].
    pub fn simd(mut self, limit: SimdLimit) -> Self {
        self.options.simd = limit;
        self
    }

    /// Sets [`Options::unroll_budget`].
    pub fn unroll_budget(mut self, operations: usize) -> Self {
        self.options.unroll_budget = operations;
        self
    }

    /// Names the core that `-Ctarget-cpu` builds for, where the Rust target leaves it open, as for `cortex-m33`.
    pub fn cpu(mut self, cpu: impl Into<String>) -> Self {
        self.cpu = Some(cpu.into());
        self
    }

    /// Sets [`Options::max_ram`].
    pub fn max_ram(mut self, bytes: usize) -> Self {
        self.options.max_ram = Some(bytes);
        self
    }

    /// Sets [`Options::target`]. By default it is the one that Cargo builds for.
    pub fn target(mut self, triple: impl Into<String>) -> Self {
        self.triple = Some(triple.into());
        self
    }

    /// Sets [`Options::float_activations`].
    pub fn float_activations(mut self, float_activations: bool) -> Self {
        self.options.float_activations = float_activations;
        self
    }

    /// Sets [`Options::threads`].
    pub fn threads(mut self, threads: bool) -> Self {
        self.options.threads = threads;
        self
    }

    /// Sets [`Options::resumable`].
    pub fn resumable(mut self, resumable: bool) -> Self {
        self.options.resumable = resumable;
        self
    }

    /// Sets [`Options::slice_cycles`].
    pub fn slice_cycles(mut self, cycles: u32) -> Self {
        self.options.slice_cycles = Some(cycles);
        self
    }

    /// Sets [`Options::optimize`].
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.options.optimize = optimize;
        self
    }

    /// Writes the files to `OUT_DIR`, and tells Cargo to run the script again when the model changes.
    pub fn compile(&self) -> Result<PathBuf> {
        println!("cargo::rerun-if-changed={}", self.path.display());
        let folder = std::env::var_os("OUT_DIR")
            .ok_or_else(|| error!("OUT_DIR is not set: outside a build script, use `write_to`"))?;
        self.write_to(Path::new(&folder))
    }

    /// Writes the files to `folder`, and gives the path of the source. Files that are up to date are not touched.
    pub fn write_to(&self, folder: &Path) -> Result<PathBuf> {
        let target = Target::new(self.triple.as_deref().unwrap_or(std::env::consts::ARCH), self.cpu.as_deref());
        let compiled = compile(&read_model(&self.path)?, &Options { target, ..self.options.clone() })
            .map_err(|error| error.within(self.path.display()))?;
        let source = format!("{}.rs", snake_case(&self.name));
        let weights = format!("{}.weights", snake_case(&self.name));
        let text = compiled.source(&Context::new(&self.name, "::tflite_aot::runtime", &weights)?)?;
        let path = folder.join(&source);
        let is_foreign = std::fs::read(&path).is_ok_and(|old| !old.starts_with(GENERATED.as_bytes()));
        ensure!(!is_foreign, "{} exists, and tflite-aot did not write it. Choose another folder", path.display());
        write_files(folder, &[(weights.into(), compiled.weights()), (source.into(), text.as_bytes())])?;
        Ok(path)
    }
}
