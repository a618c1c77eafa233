//! Builds programs with the flags of `cargo build --release`, and keeps them.
//!
//! Cargo builds the runtime once. Each model then needs one call of rustc, and no lock.

use crate::package::{self, Files};
use anyhow::{Context, Result, ensure};
use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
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
    let folder =
        std::env::var_os("TFLITE_AOT_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("tflite-aot")));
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
fn tool(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot start {name}; running a model needs Rust, from https://rustup.rs"))?;
    ensure!(output.status.success(), "{name} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// The folder with the runtime's library.
fn runtime(cache: &Path, toolchain: &Toolchain) -> Result<PathBuf> {
    let mut files = package::runtime("tflite-aot-runtime");
    files[0].1.extend(b"\n[workspace]\n");
    let version = tool(Command::new("rustc").arg("-vV").current_dir(cache))?;
    let folder = cache.join(format!("runtime-{}", digest(&(&files, version, toolchain))));
    let (lock, done) = (File::create(folder.with_extension("lock"))?, folder.join("built"));
    lock.lock()?;
    if !done.exists() {
        write_files(&folder, &files)?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--quiet", "--target-dir", "target"]).current_dir(&folder);
        cargo.args(toolchain.threads.then_some("--features=threads")).args(toolchain.target_flag());
        if let Some(target) = &toolchain.target {
            let libraries =
                tool(Command::new("rustc").args(["--print", "target-libdir", "--target", target]).current_dir(cache))?;
            ensure!(
                Path::new(String::from_utf8(libraries)?.trim()).exists(),
                "the target is not installed: run `rustup target add {target}`"
            );
        }
        tool(cargo.env("CARGO_ENCODED_RUSTFLAGS", toolchain.flags.join("\x1f")).env_remove("CARGO_BUILD_TARGET"))?;
        File::create(done)?;
    }
    Ok(folder.join("target").join(toolchain.target.as_deref().unwrap_or_default()).join("release"))
}

/// The program whose `main.rs` is among `files`.
pub fn build(files: &Files, toolchain: &Toolchain) -> Result<PathBuf> {
    let _progress = crate::progress::start("Building the generated code");
    let cache = folder()?;
    let runtime = runtime(&cache, toolchain)?;
    let program = cache.join("programs").join(format!("{}{EXE_SUFFIX}", digest(&(files, &runtime))));
    if let Ok(file) = File::open(&program) {
        // Only the order of eviction depends on it.
        let _ = file.set_modified(SystemTime::now());
        return Ok(program);
    }
    let scratch = tempfile::tempdir_in(&cache)?;
    write_files(scratch.path(), files)?;
    let mut rustc = Command::new("rustc");
    rustc.args([
        "main.rs",
        "-o",
        "program",
        "--edition=2024",
        "-Copt-level=3",
        "-Cembed-bitcode=no",
        "-Cstrip=debuginfo",
    ]);
    rustc.args(toolchain.target_flag()).args(&toolchain.flags).args(&toolchain.link_flags);
    rustc.arg("-L").arg(runtime.join("deps")).arg("--extern");
    tool(
        rustc
            .arg(format!("tflite_aot_runtime={}", runtime.join("libtflite_aot_runtime.rlib").display()))
            .current_dir(&scratch),
    )?;
    evict(&cache.join("programs"))?;
    fs::rename(scratch.path().join("program"), &program)?;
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

pub fn is_host(target: &str) -> Result<bool> {
    Ok(tool(Command::new("rustc").args(["--print", "host-tuple"]))?.trim_ascii() == target.as_bytes())
}
