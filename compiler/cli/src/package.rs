//! Source trees: the runtime crate, and a model's crate.

use anyhow::Result;
use include_dir::{Dir, DirEntry};
use std::path::{Path, PathBuf};
use tflite_aot_compiler::{Compiled, Context, camel_case, snake_case};
use toml_edit::DocumentMut;

/// Paths within a folder, and their contents.
pub type Files = Vec<(PathBuf, Vec<u8>)>;

/// The names that the crate's root already has.
const TAKEN_NAMES: [&str; 6] = ["Self", "Arena", "Error", "F16", "Quantization", "Tensor"];

/// Those of a model's type and of its package.
pub struct Names {
    pub name: String,
    pub package: String,
}

impl Names {
    pub fn new(given: Option<&str>, model: &Path) -> Result<Self> {
        let name = given.map_or_else(|| default_type_name(model), str::to_owned);
        Context::new(&name, "", "")?;
        Ok(Self { package: package_name(&name), name })
    }
}

fn default_type_name(model: &Path) -> String {
    let stem = camel_case(&model.file_stem().unwrap_or_default().to_string_lossy());
    let is_usable = stem.starts_with(|first: char| first.is_ascii_alphabetic()) && !TAKEN_NAMES.contains(&&*stem);
    if is_usable { stem } else { format!("Model{stem}") }
}

fn package_name(type_name: &str) -> String {
    let name = snake_case(type_name).replace('_', "-");
    if name.split('-').any(|word| word == "model") { name } else { format!("{name}-model") }
}

/// The `lib.rs` of a model's crate. `source` is an expression for the path of the generated code.
pub fn library(name: &str, attributes: &str, runtime: &str, source: &str) -> String {
    format!(
        "//! The model [`{name}`], compiled by tflite-aot.\n\n{attributes}\n\n\
         pub use {runtime}::{{Arena, Error, F16, Quantization, Tensor}};\n\ninclude!({source});\n"
    )
}

/// The runtime as a package of the given name, whose library is `tflite_aot_runtime`.
pub fn runtime(package: &str, end_of_manifest: &str) -> Files {
    let version = env!("CARGO_PKG_VERSION");
    let sections = features_and_dependencies(tflite_aot_runtime::MANIFEST);
    let manifest = format!(
        "[package]\nname = \"{package}\"\nversion = \"{version}\"\nedition = \"2024\"\nlicense = \"MIT OR Apache-2.0\"\n\n\
         [lib]\nname = \"tflite_aot_runtime\"\ndoctest = false\n{sections}{end_of_manifest}"
    );
    let mut files =
        vec![("Cargo.toml".into(), manifest.into()), ("build.rs".into(), tflite_aot_runtime::BUILD_SCRIPT.into())];
    add_sources(&tflite_aot_runtime::SOURCE, &mut files);
    files
}

/// Those sections of a manifest, both as it is written and as Cargo rewrites it for a registry.
fn features_and_dependencies(manifest: &str) -> String {
    let mut document: DocumentMut = manifest.parse().expect("Cargo has read it");
    document.retain(|key, _| ["features", "dependencies", "build-dependencies", "target"].contains(&key));
    document.to_string()
}

fn add_sources(folder: &Dir, files: &mut Files) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => add_sources(inner, files),
            DirEntry::File(file) => files.push((Path::new("src").join(file.path()), file.contents().to_vec())),
        }
    }
}

/// Weights, and then `model.rs`, which declares the type `name`.
pub fn model(compiled: &Compiled, name: &str) -> Result<Files> {
    // New weights get a new name, so that the code of one compilation never reads those of another.
    let weights = format!("{:08x}.weights", crc32fast::hash(compiled.weights()));
    let source = compiled.source(&Context::new(name, "::tflite_aot_runtime", &weights)?)?;
    Ok(vec![(weights.into(), compiled.weights().to_vec()), ("model.rs".into(), source.into())])
}

pub fn within(folder: &str, files: Files) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    files.into_iter().map(move |(path, contents)| (Path::new(folder).join(path), contents))
}
