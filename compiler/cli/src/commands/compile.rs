use crate::c_api::CApi;
use crate::model::Model;
use crate::{inventory, package};
use anyhow::Result;
use std::path::PathBuf;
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

pub fn main(arguments: &Arguments) -> Result<()> {
    let compiled = arguments.model.compile(|_| {})?;
    let stem = camel_case(&arguments.model.path.file_stem().unwrap_or_default().to_string_lossy());
    let is_usable = stem.starts_with(|c: char| c.is_ascii_alphabetic())
        && !["Self", "Arena", "Error", "F16", "Quantization", "Tensor"].contains(&&*stem);
    let name = arguments.name.clone().unwrap_or(if is_usable { stem } else { format!("Model{stem}") });
    let package = match snake_case(&name).replace('_', "-") {
        package if package.split('-').any(|word| word == "model") => package,
        package => format!("{package}-model"),
    };
    let features = if arguments.model.threads > 1 { r#", features = ["threads"]"# } else { "" };
    let mut manifest = format!(
        "[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [dependencies]\n{package}-runtime = {{ path = \"runtime\"{features} }}\n"
    );
    let level = if arguments.c_api { "deny" } else { "forbid" };
    let mut library = format!(
        "//! The model [`{name}`], compiled by tflite-aot.\n\n#![no_std]\n#![{level}(unsafe_code)]\n\n\
         pub use tflite_aot_runtime::{{Arena, Error, F16, Quantization, Tensor}};\n\ninclude!(\"model.rs\");\n"
    );
    let mut files = Vec::from_iter(package::within("runtime", package::runtime(&format!("{package}-runtime"))));
    files.extend(package::within("src", package::model(&compiled, &name)?));
    if arguments.c_api {
        let has_no_system = |triple: &str| triple.contains("-none") && !triple.contains("-linux-");
        let is_bare_metal = arguments.model.target.as_deref().is_some_and(has_no_system);
        let api = CApi { compiled: &compiled, name: &name, prefix: &snake_case(&name), is_bare_metal };
        files.extend([
            ("src/c_api.rs".into(), api.source().into()),
            (format!("include/{}.h", api.prefix).into(), api.header().into()),
        ]);
        library += "\nmod c_api;\n";
        manifest += "\n[lib]\ncrate-type = [\"staticlib\", \"rlib\"]\n\n[features]\ndefault = [\"panic-handler\"]\npanic-handler = []\n";
    }
    files.extend([("src/lib.rs".into(), library.into()), ("Cargo.toml".into(), manifest.into())]);
    inventory::update(&arguments.out, files)?;
    eprintln!("wrote the crate `{package}`, with the type `{name}`, to {}", arguments.out.display());
    Ok(())
}
