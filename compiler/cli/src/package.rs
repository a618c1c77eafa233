//! Source trees: the runtime crate, and a model's crate.

use anyhow::Result;
use include_dir::{Dir, DirEntry};
use std::path::{Path, PathBuf};
use tflite_aot_compiler::{Compiled, Context};

/// Paths within a folder, and their contents.
pub type Files = Vec<(PathBuf, Vec<u8>)>;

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
    let is_wanted = |section: &&str| {
        let title = section.lines().next().unwrap_or_default();
        title.starts_with("features") || (title.contains("dependencies") && !title.starts_with("dev-"))
    };
    manifest.split("\n[").filter(is_wanted).map(|section| format!("\n[{section}")).collect()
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
