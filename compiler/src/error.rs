use std::fmt::{self, Write};

/// Why a model was not compiled, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    /// Inputs whose shape the user has to give, each with an example.
    shapes_to_give: Vec<(String, Vec<usize>)>,
    /// A signature that may compile without the others.
    signature_to_try: Option<String>,
    /// The tensor whose value was needed at build time.
    pub(crate) needs_constant: Option<usize>,
    /// Where that value comes from, in words.
    pub(crate) sized_by: Option<String>,
}

/// The way that the compiler was called, which decides how a fix is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// `include_model!`
    Macro,
    /// [`Builder`](crate::Builder)
    BuildScript,
    /// `tflite-aot`
    CommandLine,
}

impl Interface {
    /// The option that gives an input its shape.
    pub(crate) fn shape_option(self, input: &str, dims: &[usize]) -> String {
        match self {
            Self::Macro => format!("shape({input:?} = {dims:?})"),
            Self::BuildScript => format!(".shape({input:?}, {dims:?})"),
            Self::CommandLine => {
                let dims = Vec::from_iter(dims.iter().map(usize::to_string)).join("x");
                Self::shell_option("--shape", &format!("{}={dims}", printable(input)))
            }
        }
    }

    fn signature_option(self, name: &str) -> String {
        match self {
            Self::Macro => format!("signature = {name:?}"),
            Self::BuildScript => format!(".signature({name:?})"),
            Self::CommandLine => Self::shell_option("--signature", &printable(name)),
        }
    }

    /// People paste it into a shell, and converters put `;` and spaces in names. `value` is printable.
    pub(crate) fn shell_option(flag: &str, value: &str) -> String {
        let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "_=:/.-".contains(c));
        if is_plain { format!("{flag} {value}") } else { format!("{flag} '{}'", value.replace('\'', r"'\''")) }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            shapes_to_give: Vec::new(),
            signature_to_try: None,
            needs_constant: None,
            sized_by: None,
        }
    }

    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Blames the compiler's `stage`, and not the model.
    pub(crate) fn blaming(self, stage: &str) -> Self {
        self.within(format_args!("a fault in tflite-aot, please report it: after `{stage}`"))
    }

    pub(crate) fn asking_for(mut self, shapes: Vec<(String, Vec<usize>)>) -> Self {
        self.shapes_to_give = shapes;
        self
    }

    /// For an error in any one of these signatures, which were all compiled because none was chosen.
    pub(crate) fn among(mut self, signatures: &[&str]) -> Self {
        let is_for_training = |name: &&&str| ["train", "save", "restore"].iter().any(|word| name.contains(word));
        if signatures.len() > 1 && self.shapes_to_give.is_empty() {
            let names = Vec::from_iter(signatures.iter().take(40).map(|name| format!("`{}`", printable(name))));
            let _ = write!(self.message, "\n  the model has the signatures {}", names.join(", "));
            let likeliest = signatures.iter().find(|name| !is_for_training(name)).unwrap_or(&signatures[0]);
            self.signature_to_try = Some((*likeliest).to_owned());
        }
        self
    }

    /// The message, with the fix spelled for `interface`.
    #[doc(hidden)]
    pub fn explain(&self, interface: Interface) -> String {
        let mut text = self.message.clone();
        for (name, dims) in &self.shapes_to_give {
            let _ = write!(text, "\n  give its shape, for example: {}", interface.shape_option(name, dims));
        }
        if let Some(name) = &self.signature_to_try {
            let _ = write!(
                text,
                "\n  if you do not need them all, choose one, for example: {}",
                interface.signature_option(name)
            );
        }
        text
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explain(Interface::BuildScript))
    }
}

impl std::error::Error for Error {}

/// Text from a model, made safe for a terminal or a comment, and of bounded length.
pub fn printable(text: &str) -> String {
    shortened(text, 120)
}

/// As [`printable`], with about `longest` characters at most. The middle goes, since names differ in their ends.
pub fn shortened(text: &str, longest: usize) -> String {
    let escaped = |text: &str| String::from_iter(text.chars().flat_map(char::escape_debug));
    let mut starts = text.char_indices().map(|(at, _)| at);
    match (starts.nth(longest / 3), starts.nth_back(longest - longest / 3 - 1)) {
        (Some(cut), Some(resumed)) => format!("{}...{}", escaped(&text[..cut]), escaped(&text[resumed..])),
        _ => escaped(text),
    }
}

macro_rules! error {
    ($($format:tt)*) => { $crate::error::Error::new(format!($($format)*)) };
}

macro_rules! bail {
    ($($format:tt)*) => { return Err(error!($($format)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            bail!($($format)*);
        }
    }};
}
