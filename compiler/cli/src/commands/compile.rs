use crate::c_api::CApi;
use crate::model::Model;
use crate::package::{self, Names};
use crate::{inventory, python};
use anyhow::Result;
use std::path::PathBuf;
use tflite_aot_compiler::snake_case;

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
    /// Make it a Python package too, which `pip install DIR` builds
    #[arg(long, conflicts_with = "c_api")]
    python: bool,
}

const C_API_MANIFEST: &str = r#"
[lib]
crate-type = ["staticlib", "rlib"]

[features]
default = ["panic-handler"]
panic-handler = []
"#;

pub fn main(arguments: &Arguments) -> Result<()> {
    let compiled = arguments.model.compile(|_| {})?;
    let names = Names::new(arguments.name.as_deref(), &arguments.model.path)?;
    let Names { name, package } = &names;
    let features = if arguments.model.threads > 1 { r#", features = ["threads"]"# } else { "" };
    let mut manifest = format!(
        "[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [dependencies]\n{package}-runtime = {{ path = \"runtime\"{features} }}\n"
    );
    let attributes = match (arguments.python, arguments.c_api) {
        (true, _) => "#![deny(unsafe_code)]",
        (_, true) => "#![no_std]\n#![deny(unsafe_code)]",
        _ => "#![no_std]\n#![forbid(unsafe_code)]",
    };
    let mut library = package::library(name, attributes, "tflite_aot_runtime", "\"model.rs\"");
    let mut files = Vec::from_iter(package::within("runtime", package::runtime(&format!("{package}-runtime"), "")));
    files.extend(package::within("src", package::model(&compiled, name)?));
    if arguments.c_api {
        let is_bare_metal = arguments.model.is_bare_metal();
        let api = CApi { compiled: &compiled, name, prefix: &snake_case(name), is_bare_metal };
        files.push(("src/c_api.rs".into(), api.source().into()));
        files.push((format!("include/{}.h", api.prefix).into(), api.header().into()));
        library += "\nmod c_api;\n";
        manifest += C_API_MANIFEST;
    }
    if arguments.python {
        files.extend(python::files(&compiled, &names)?);
        library += "\nmod python;\n";
        manifest += &python::manifest(package);
    }
    files.push(("src/lib.rs".into(), library.into()));
    files.push(("Cargo.toml".into(), manifest.into()));
    inventory::update(&arguments.out, files)?;
    eprintln!("wrote the crate `{package}`, with the type `{name}`, to {}", arguments.out.display());
    Ok(())
}
