//! Builds programs with the flags of `cargo build --release`, and keeps them.
//!
//! The runtime and the harness are built once. Each model then needs one call of rustc, and no lock.

use crate::package::{self, Files};
use anyhow::{Context, Result, ensure};
use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use strsim::jaro_winkler;
use tflite_aot_compiler::write_files;
use tflite_aot_runtime::helium_support;

/// The programs that were used longest ago go when all of them pass this size.
const MOST_BYTES: u64 = 2 << 30;

/// How to build.
#[derive(Hash)]
pub struct Toolchain {
    target: Option<String>,
    /// For the runtime and the program.
    flags: Vec<String>,
    threads: bool,
    /// Flags for the program alone.
    pub link_flags: Vec<String>,
}

impl Toolchain {
    pub fn host(threads: bool) -> Self {
        Self { target: None, flags: flags_in("RUSTFLAGS"), threads, link_flags: Vec::new() }
    }

    pub fn foreign(triple: &str, cpu: Option<&str>) -> Self {
        let mut flags = flags_in(&cargo_variable(triple, "RUSTFLAGS"));
        if let Some(cpu) = cpu {
            flags.push(format!("-Ctarget-cpu={cpu}"));
            flags.extend(helium_support::FLAGS.map(str::to_owned));
        }
        Self { target: Some(triple.to_owned()), flags, threads: false, link_flags: Vec::new() }
    }

    fn target_flag(&self) -> Option<String> {
        self.target.as_ref().map(|target| format!("--target={target}"))
    }
}

/// The name of the environment variable for one of Cargo's settings of a target.
pub fn cargo_variable(triple: &str, setting: &str) -> String {
    format!("CARGO_TARGET_{}_{setting}", triple.to_uppercase().replace(['-', '.'], "_"))
}

fn flags_in(variable: &str) -> Vec<String> {
    std::env::var(variable).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

fn folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("TFLITE_AOT_CACHE").map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("tflite-aot")));
    let folder = std::path::absolute(folder.context("there is no cache folder: set TFLITE_AOT_CACHE")?)?;
    fs::create_dir_all(folder.join("programs")).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

fn digest(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Runs one of Rust's tools, and gives what it printed.
pub fn tool(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot start {name}; running a model needs Rust, from https://rustup.rs"))?;
    ensure!(output.status.success(), "{name} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// The folder with the libraries that programs link: the runtime, and on the host the harness.
fn libraries(cache: &Path, toolchain: &Toolchain) -> Result<PathBuf> {
    let mut files = package::runtime("tflite-aot-runtime", "\n[workspace]\n");
    files.push(("harness.rs".into(), include_bytes!("harness/library.rs.in").into()));
    let version = tool(Command::new("rustc").arg("-vV").current_dir(cache))?;
    let source = cache.join(format!("runtime-{}", digest(&(&files, version, toolchain))));
    let libraries = source.join("target").join(toolchain.target.as_deref().unwrap_or_default()).join("release");

    let lock = File::create(source.with_extension("lock"))?;
    lock.lock()?;
    let done = source.join("built");
    if !done.exists() {
        write_files(&source, &files)?;
        build_runtime(&source, toolchain)?;
        if toolchain.target.is_none() {
            let arguments = ["harness.rs", "--crate-type=rlib", "--out-dir"];
            tool(rustc(toolchain, &libraries).args(arguments).arg(&libraries).current_dir(&source))?;
        }
        File::create(done)?;
    }
    Ok(libraries)
}

fn build_runtime(source: &Path, toolchain: &Toolchain) -> Result<()> {
    if let Some(target) = &toolchain.target {
        let printed =
            tool(Command::new("rustc").args(["--print=target-libdir", "--target", target]).current_dir(source))?;
        let is_installed = Path::new(String::from_utf8(printed)?.trim()).exists();
        ensure!(is_installed, "the target is not installed: run `rustup target add {target}`");
    }
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--quiet", "--target-dir", "target"]).current_dir(source);
    cargo.args(toolchain.threads.then_some("--features=threads")).args(toolchain.target_flag());
    cargo.env("CARGO_ENCODED_RUSTFLAGS", toolchain.flags.join("\x1f")).env_remove("CARGO_BUILD_TARGET");
    // The cache's key does not know of these settings.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_")) {
        cargo.env_remove(name);
    }
    tool(&mut cargo).map(drop)
}

/// rustc as `cargo build --release` calls it, for a crate that uses the runtime.
fn rustc(toolchain: &Toolchain, libraries: &Path) -> Command {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "-Copt-level=3", "-Cembed-bitcode=no", "-Cstrip=debuginfo"]);
    rustc.args(toolchain.target_flag()).args(&toolchain.flags);
    rustc.arg("-L").arg(libraries.join("deps")).arg(extern_flag(libraries, "tflite_aot_runtime"));
    rustc
}

fn extern_flag(libraries: &Path, name: &str) -> String {
    format!("--extern={name}={}", libraries.join(format!("lib{name}.rlib")).display())
}

/// The program whose `main.rs` is among `files`.
pub fn build(files: &Files, toolchain: &Toolchain) -> Result<PathBuf> {
    let _progress = crate::progress::start("Building the generated code");
    let cache = folder()?;
    let libraries = libraries(&cache, toolchain)?;
    let program = cache.join("programs").join(format!("{}{EXE_SUFFIX}", digest(&(files, &libraries))));
    if program.exists() {
        // Only the order of eviction depends on it. A program that runs cannot be opened for writing, so this goes by its path.
        let _ = filetime::set_file_mtime(&program, filetime::FileTime::now());
        return Ok(program);
    }
    let scratch = tempfile::tempdir_in(&cache)?;
    write_files(scratch.path(), files)?;
    let built = format!("program{EXE_SUFFIX}");
    let mut rustc = rustc(toolchain, &libraries);
    rustc.args(["main.rs", "-o", &built]).args(&toolchain.link_flags).current_dir(&scratch);
    rustc.args(toolchain.target.is_none().then(|| extern_flag(&libraries, "harness")));
    tool(&mut rustc)?;
    evict(&cache.join("programs"))?;
    fs::rename(scratch.path().join(built), &program)?;
    Ok(program)
}

fn evict(programs: &Path) -> Result<()> {
    let entries = fs::read_dir(programs)?.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry.path())));
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut total = 0;
    for (metadata, path) in entries {
        total += metadata.len();
        if total > MOST_BYTES {
            // Another command may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// Refuses a name that Rust does not know. Without Rust there is nobody to ask, and a .json file is a target of the user's own.
pub fn check_target(target: &str) -> Result<()> {
    let Ok(list) = tool(Command::new("rustc").args(["--print", "target-list"])) else { return Ok(()) };
    let list = String::from_utf8_lossy(&list);
    let nearest = list.lines().max_by(|a, b| jaro_winkler(a, target).total_cmp(&jaro_winkler(b, target)));
    ensure!(
        nearest == Some(target) || target.ends_with(".json"),
        "`{target}` is not a target of Rust. The nearest is {}, and `rustc --print target-list` has them all",
        nearest.unwrap_or_default()
    );
    Ok(())
}

pub fn is_host(target: &str) -> Result<bool> {
    Ok(tool(Command::new("rustc").args(["--print", "host-tuple"]))?.trim_ascii() == target.as_bytes())
}
