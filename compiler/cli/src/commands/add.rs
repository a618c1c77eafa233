use crate::inventory;
use crate::manifest::{self, Manifest};
use crate::model::Model;
use crate::package::{self, Names};
use anyhow::{Context, Result};
use std::io::Write;
use std::path::Path;
use tflite_aot_compiler::{Compiled, Input, Options, State};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// The name of the model's type [default: from the file's name]
    #[arg(long)]
    name: Option<String>,
}

/// The calls of `Builder` that give these options.
fn builder_calls(options: &Options, cpu: Option<&str>) -> String {
    let default = Options::default();
    let port = |port: &Input| match port {
        Input::Index(position) => position.to_string(),
        Input::Name(name) => format!("{name:?}"),
    };
    let mut calls =
        Vec::from_iter(options.shapes.iter().map(|(input, dims)| format!("shape({}, {dims:?})", port(input))));
    calls.extend(options.signature.iter().chain(&options.more_signatures).map(|name| format!("signature({name:?})")));
    calls.extend(options.state.iter().map(|state| match state {
        State::Matching(pattern) => format!("state({pattern:?})"),
        State::Pair { input, output } => {
            format!(
                "state(tflite_aot_compiler::State::Pair {{ input: {}.into(), output: {}.into() }})",
                port(input),
                port(output)
            )
        }
    }));
    calls.extend(cpu.map(|cpu| format!("cpu({cpu:?})")));
    calls.extend(options.max_ram.map(|bytes| format!("max_ram({bytes})")));
    calls.extend(options.slice_cycles.map(|cycles| format!("slice_cycles({cycles})")));
    calls.extend(
        (options.simd != default.simd).then(|| format!("simd(tflite_aot_compiler::SimdLimit::{:?})", options.simd)),
    );
    calls.extend(
        (options.unroll_budget != default.unroll_budget).then(|| format!("unroll_budget({})", options.unroll_budget)),
    );
    let flags = [
        (options.threads, "threads(true)"),
        (options.resumable, "resumable(true)"),
        (options.float_activations, "float_activations(true)"),
        (!options.optimize, "optimize(false)"),
    ];
    calls.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, call)| call.to_owned()));
    calls.iter().map(|call| format!("\n        .{call}")).collect()
}

/// Where the facade and the compiler come from: the clone that this command was built in, or else the registry.
fn sources() -> [String; 2] {
    let clone =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).filter(|root| root.join("compiler/cli").is_dir());
    ["", "compiler"].map(|folder| match clone {
        Some(root) => format!("path = {}", toml_edit::value(root.join(folder).display().to_string())),
        None => format!("version = \"={}\"", env!("CARGO_PKG_VERSION")),
    })
}

/// `model_path` starts at the crate.
fn files(model: &Model, names: &Names, model_path: &str) -> package::Files {
    let Names { name, package } = names;
    let [facade, compiler] = sources();
    let features = if model.threads > 1 { r#", features = ["threads"]"# } else { "" };
    let manifest = format!(
        "[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [dependencies]\ntflite-aot = {{ {facade}, default-features = false{features} }}\n\n\
         [build-dependencies]\ntflite-aot-compiler = {{ {compiler} }}\n"
    );
    let calls = builder_calls(&model.options(), model.cpu());
    let script = format!(
        "fn main() -> Result<(), tflite_aot_compiler::Error> {{\n    \
         tflite_aot_compiler::Builder::new({name:?}, {model_path:?}){calls}\n        .compile()?;\n    Ok(())\n}}\n"
    );
    let source = format!("concat!(env!(\"OUT_DIR\"), \"/{}.rs\")", tflite_aot_compiler::snake_case(name));
    let library = package::library(name, "#![no_std]\n#![forbid(unsafe_code)]", "tflite_aot", &source);
    vec![
        ("Cargo.toml".into(), manifest.into()),
        ("build.rs".into(), script.into()),
        ("src/lib.rs".into(), library.into()),
    ]
}

fn print_usage(compiled: &Compiled, Names { name, package }: &Names, is_bare_metal: bool) -> Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "use {}::{{{name}, Tensor}};\n", package.replace('-', "_"))?;
    writeln!(out, "let mut model = {name}::{}();", if is_bare_metal { "new" } else { "boxed" })?;
    for method in &compiled.api().methods {
        let accessor = method.accessor();
        for slot in &method.inputs {
            let field = if method.inputs.len() > 1 { format!(".{}", slot.field) } else { String::new() };
            writeln!(
                out,
                "model.{accessor}(){field}.flat_mut().fill(Default::default()); // your {}{:?}",
                slot.dtype, slot.dims
            )?;
        }
        let outputs =
            Vec::from_iter(method.outputs.iter().map(|slot| format!("{}: {}{:?}", slot.field, slot.dtype, slot.dims)));
        let check = if method.can_fail { "?" } else { "" };
        writeln!(out, "let output = model.{}(){check}; // {}", method.in_place(), outputs.join(", "))?;
    }
    Ok(())
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let model = &arguments.model;
    let [own, root] = [manifest::locate(&[])?, manifest::locate(&["--workspace"])?];
    let compiled = model.compile(|_| {})?;
    let names = Names::new(arguments.name.as_deref(), &model.path)?;
    let folder = own.with_file_name(&names.package);
    // The file may be a link that is later pointed elsewhere, so only its folder is resolved.
    let file = std::path::absolute(&model.path)?;
    let file = dunce::canonicalize(file.with_file_name(""))?.join(file.file_name().unwrap_or_default());
    let model_path = pathdiff::diff_paths(&file, &folder).unwrap_or(file);
    let model_path =
        model_path.to_str().context("the model's path is not UTF-8")?.replace(std::path::MAIN_SEPARATOR, "/");

    // Nothing is written until all edits are known to work.
    let mut manifests = vec![Manifest::read(&own)?];
    manifests[0].add_dependency(&names.package)?;
    if root != own {
        manifests.push(Manifest::read(&root)?);
    }
    let last = manifests.len() - 1;
    [&names.package, "tflite-aot-runtime"]
        .into_iter()
        .try_for_each(|package| manifests[last].optimize_in_debug_builds(package))?;
    inventory::update(&folder, files(model, &names, &model_path))?;
    manifests.iter().try_for_each(Manifest::write)?;

    eprintln!("{} holds the model, and {} has it as a dependency. To call it:\n", folder.display(), own.display());
    print_usage(&compiled, &names, model.is_bare_metal())
}
