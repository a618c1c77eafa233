use crate::error::printable;
use crate::machine::Machine;
use crate::target::Target;
use std::fmt;

/// How to compile a model. The macro, the builder and the command line all fill in this one type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Shapes for inputs that have open axes.
    pub shapes: Vec<(Input, Vec<usize>)>,
    /// The one signature to compile. By default each becomes a method.
    pub signature: Option<String>,
    /// Other signatures to compile beside that one.
    pub more_signatures: Vec<String>,
    /// The inputs and outputs that become state of the instance.
    pub state: Vec<State>,
    /// Functions for operators that the compiler does not know.
    pub custom_operators: Vec<CustomOperator>,
    /// The processors to pack weights and choose kernels for.
    pub target: Target,
    /// The most bytes that an instance may take. The compiler trades time for memory to get there.
    pub max_ram: Option<usize>,
    /// The widest instruction set that the code may choose at run time.
    pub simd: SimdLimit,
    /// The most vector operations in one pass of a small recurrent loop. Steps are unrolled to fill it.
    pub unroll_budget: usize,
    /// Whether to fuse operators, work in place and run layers in strips. Without it integers are the same, floats can
    /// differ in their last bits, and a call takes more time and memory.
    pub optimize: bool,
    /// Whether the large layers of a dynamic-range model keep float arithmetic, which is slower and closer to the float
    /// model. Otherwise they round their activations to 8 bits, as LiteRT does.
    pub float_activations: bool,
    /// Whether large steps run on rayon's threads, with the same results. It needs `tflite-aot`'s feature `threads`.
    pub threads: bool,
    /// Whether a call can also be made in short slices, each of which returns to the caller.
    pub resumable: bool,
    /// The estimated cycles of a slice. By default 60,000 on a microcontroller, and 3,000,000 elsewhere.
    pub slice_cycles: Option<u32>,
    /// Whether to keep the optimised program as text.
    pub listing: bool,
    /// Calls `crate::probe` after each step, and `crate::restart_probe` where a thread starts on steps, for profiling.
    #[doc(hidden)]
    pub probes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            shapes: Vec::new(),
            signature: None,
            more_signatures: Vec::new(),
            state: Vec::new(),
            custom_operators: Vec::new(),
            target: Target::default(),
            max_ram: None,
            simd: SimdLimit::Avx512,
            unroll_budget: 64,
            optimize: true,
            float_activations: false,
            threads: false,
            resumable: false,
            slice_cycles: None,
            listing: false,
            probes: false,
        }
    }
}

impl Options {
    pub(crate) fn slice_limit(&self, machine: &Machine) -> f32 {
        let default = if machine.is_microcontroller() { 60_000 } else { 3_000_000 };
        // Twice as much must fit in the counter.
        self.slice_cycles.unwrap_or(default).clamp(1, 1 << 30) as f32
    }

    /// Adds a signature to those that are compiled.
    pub fn add_signature(&mut self, name: String) {
        match self.signature {
            None => self.signature = Some(name),
            Some(_) => self.more_signatures.push(name),
        }
    }
}

/// State that a model takes as an input and returns as an output. It starts at zero, and all signatures share it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Each input whose name matches, with the output of the same name. A `*` stands for any text.
    Matching(String),
    /// One input and one output.
    #[allow(missing_docs)]
    Pair { input: Input, output: Input },
}

/// From a pattern, or from `INPUT=OUTPUT` with names or positions.
impl From<&str> for State {
    fn from(text: &str) -> Self {
        match text.split_once('=') {
            Some((input, output)) => Self::Pair { input: Input::parse(input), output: Input::parse(output) },
            None => Self::Matching(text.to_owned()),
        }
    }
}

pub(crate) fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inside.and_then(|inside| middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// An input of a model, or the output in a [`State::Pair`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Its position in the model's list of inputs.
    Index(usize),
    /// Its name in the signature, or its tensor's name.
    Name(String),
}

impl Input {
    /// A number is a position, and anything else a name.
    pub fn parse(text: &str) -> Self {
        text.parse().map_or_else(|_| text.into(), Self::Index)
    }
}

impl From<usize> for Input {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<&str> for Input {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "{index}"),
            Self::Name(name) => write!(f, "`{}`", printable(name)),
        }
    }
}

/// A Rust function that stands in for a custom operator.
///
/// It is called as `function(options: &[u8], inputs: &[T].., outputs: &mut [U]..)`, with one flat slice for each tensor.
#[derive(Clone, Debug)]
pub struct CustomOperator {
    /// The operator's name in the model.
    pub name: String,
    /// The function's path, as seen from where the model is included.
    pub function: String,
    /// The shapes of its outputs. Where there are none, those in the file are used.
    pub output_shapes: Vec<Vec<usize>>,
}

/// An instruction set of x86-64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SimdLimit {
    Scalar = 1,
    Sse2 = 4,
    Avx2 = 8,
    /// AVX2 with integer dot products.
    AvxVnni = 9,
    Avx512 = 16,
}

impl std::str::FromStr for SimdLimit {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "scalar" => Ok(Self::Scalar),
            "sse2" => Ok(Self::Sse2),
            "avx2" => Ok(Self::Avx2),
            "avxvnni" => Ok(Self::AvxVnni),
            "avx512" => Ok(Self::Avx512),
            _ => Err("expected scalar, sse2, avx2, avxvnni or avx512"),
        }
    }
}
