use crate::c_api::CApi;
use crate::model::Model;
use crate::{inventory, package};
use anyhow::Result;
use std::path::{Path, PathBuf};
use tflite_aot_compiler::{camel_case, snake_case};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// The folder to write the crate to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The name of the model's type [default: from the file's name]
    #[arg(long)]
    name: Option<String>,
    /// Also build a static library for C, with a header in include/
    #[arg(long)]
    c_api: bool,
}

/// The names that the crate's root already has.
const TAKEN_NAMES: [&str; 6] = ["Self", "Arena", "Error", "F16", "Quantization", "Tensor"];

const C_API_MANIFEST: &str = r#"
[lib]
crate-type = ["staticlib", "rlib"]

[features]
default = ["panic-handler"]
panic-handler = []
"#;

fn default_type_name(model: &Path) -> String {
    let stem = camel_case(&model.file_stem().unwrap_or_default().to_string_lossy());
    let is_usable = stem.starts_with(|first: char| first.is_ascii_alphabetic()) && !TAKEN_NAMES.contains(&&*stem);
    if is_usable { stem } else { format!("Model{stem}") }
}

fn package_name(type_name: &str) -> String {
    let name = snake_case(type_name).replace('_', "-");
    if name.split('-').any(|word| word == "model") { name } else { format!("{name}-model") }
}

/// Whether Rust's `target_os` is "none".
fn is_bare_metal(triple: &str) -> bool {
    triple.contains("-none") && !triple.contains("-linux-")
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let compiled = arguments.model.compile(|_| {})?;
    let name = arguments.name.clone().unwrap_or_else(|| default_type_name(&arguments.model.path));
    let package = package_name(&name);
    let features = if arguments.model.threads > 1 { r#", features = ["threads"]"# } else { "" };
    let mut manifest = format!(
        "[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [dependencies]\n{package}-runtime = {{ path = \"runtime\"{features} }}\n"
    );
    let lint_level = if arguments.c_api { "deny" } else { "forbid" };
    let mut library = format!(
        "//! The model [`{name}`], compiled by tflite-aot.\n\n#![no_std]\n#![{lint_level}(unsafe_code)]\n\n\
         pub use tflite_aot_runtime::{{Arena, Error, F16, Quantization, Tensor}};\n\ninclude!(\"model.rs\");\n"
    );
    let mut files = Vec::from_iter(package::within("runtime", package::runtime(&format!("{package}-runtime"), "")));
    files.extend(package::within("src", package::model(&compiled, &name)?));
    if arguments.c_api {
        let is_bare_metal = arguments.model.target.as_deref().is_some_and(is_bare_metal);
        let api = CApi { compiled: &compiled, name: &name, prefix: &snake_case(&name), is_bare_metal };
        files.push(("src/c_api.rs".into(), api.source().into()));
        files.push((format!("include/{}.h", api.prefix).into(), api.header().into()));
        library += "\nmod c_api;\n";
        manifest += C_API_MANIFEST;
    }
    files.push(("src/lib.rs".into(), library.into()));
    files.push(("Cargo.toml".into(), manifest.into()));
    inventory::update(&arguments.out, files)?;
    eprintln!("wrote the crate `{package}`, with the type `{name}`, to {}", arguments.out.display());
    Ok(())
}
