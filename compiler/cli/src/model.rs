//! The arguments that every command takes.

use anyhow::{Result, anyhow};
use std::path::PathBuf;
use tflite_aot_compiler::{Compiled, Error, Input, Interface, Options, SimdLimit, Target, compile, read_model};

#[derive(clap::Args)]
pub struct Model {
    /// The .tflite file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// The shape of an input, by name or index, as in image=1x3x320x320
    #[arg(long = "shape", value_name = "INPUT=DIMS", value_parser = parse_shape)]
    shapes: Vec<(Input, Vec<usize>)>,
    /// A signature to use. `run` and `bench` call several in their order, each on its own --input
    #[arg(long = "signature", value_name = "NAME")]
    pub signatures: Vec<String>,
    /// Keep inputs as state of the instance: a pattern such as 'kv_cache_*' for those with an output of the same name, or INPUT=OUTPUT
    #[arg(long, value_name = "PATTERN")]
    state: Vec<String>,
    /// The Rust target to compile for [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The core, as for -Ctarget-cpu [default: cortex-m55 for thumbv8m.main]
    #[arg(long, requires = "target")]
    cpu: Option<String>,
    /// Trade time for memory until an instance fits in this many bytes, or else fail
    #[arg(long, value_name = "BYTES")]
    max_ram: Option<usize>,
    /// The widest instruction set to use: scalar, sse2, avx2, avxvnni or avx512
    #[arg(long, value_name = "SET")]
    simd: Option<SimdLimit>,
    /// The most vector operations in one pass of a small recurrent loop
    #[arg(long, value_name = "OPERATIONS")]
    unroll_budget: Option<usize>,
    /// Run large steps on this many threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: u16,
    /// Let a call be made in short slices, each of which returns to the caller
    #[arg(long)]
    resumable: bool,
    /// The estimated cycles of a slice [default: 60000 on a microcontroller, else 3000000]
    #[arg(long, value_name = "CYCLES", requires = "resumable")]
    slice_cycles: Option<u32>,
    /// Keep float arithmetic in a dynamic-range model, which is slower and closer to the float model
    #[arg(long)]
    float_activations: bool,
    /// Neither fuse operators nor reuse memory in place
    #[arg(long)]
    no_optimize: bool,
}

fn parse_shape(text: &str) -> Result<(Input, Vec<usize>), &'static str> {
    const FORM: &str = "expected a name or an index, `=`, and sizes joined by `x`, as in image=1x3x320x320";
    let (input, dims) = text.rsplit_once('=').ok_or(FORM)?;
    let dims = dims.split_terminator('x').map(|dim| dim.parse().map_err(|_| FORM)).collect::<Result<_, _>>()?;
    Ok((Input::parse(input), dims))
}

impl Model {
    pub fn cpu(&self) -> Option<&str> {
        let is_armv8m = self.target.as_ref().is_some_and(|triple| triple.starts_with("thumbv8m.main"));
        self.cpu.as_deref().or(is_armv8m.then_some("cortex-m55"))
    }

    /// Whether Rust's `target_os` is "none".
    pub fn is_bare_metal(&self) -> bool {
        self.target.as_ref().is_some_and(|triple| triple.contains("-none") && !triple.contains("-linux-"))
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.shapes.clone_from(&self.shapes);
        self.signatures.iter().for_each(|name| options.add_signature(name.clone()));
        options.state = self.state.iter().map(|state| state.as_str().into()).collect();
        options.simd = self.simd.unwrap_or(options.simd);
        options.unroll_budget = self.unroll_budget.unwrap_or(options.unroll_budget);
        options.target = Target::new(self.target.as_deref().unwrap_or(std::env::consts::ARCH), self.cpu());
        options.max_ram = self.max_ram;
        options.threads = self.threads > 1;
        options.resumable = self.resumable;
        options.slice_cycles = self.slice_cycles;
        options.float_activations = self.float_activations;
        options.optimize = !self.no_optimize;
        options
    }

    pub fn compile(&self, adjust: impl FnOnce(&mut Options)) -> Result<Compiled> {
        self.process(adjust, compile)
    }

    pub fn explain(&self, error: &Error) -> anyhow::Error {
        anyhow!("{}: {}", self.path.display(), error.explain(Interface::CommandLine))
    }

    /// Gives the file and the options to a function of the compiler.
    pub fn process<T>(
        &self,
        adjust: impl FnOnce(&mut Options),
        work: fn(&[u8], &Options) -> Result<T, Error>,
    ) -> Result<T> {
        self.target.as_deref().map_or(Ok(()), crate::cache::check_target)?;
        let mut options = self.options();
        adjust(&mut options);
        let bytes = read_model(&self.path)?;
        let _progress = crate::progress::start("Compiling the model");
        work(&bytes, &options).map_err(|error| self.explain(&error))
    }
}
