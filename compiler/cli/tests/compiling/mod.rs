//! The crate that `compile` writes, and the folder that it writes it to.

use crate::Folder;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use test_models::schema::*;
use test_models::{Graph, Layout, Tensor, write};

const COMPILE: [&str; 4] = ["compile", "my model.tflite", "--out", "ours"];

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { contents(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() })
        .collect()
}

/// Adds `len` constants to its input.
fn sum(len: usize) -> Graph {
    let mut g = Graph::default();
    let constants = Tensor::f32(&[len]).holding(&Vec::from_iter((0..len).map(|value| value as f32)));
    let inputs = [g.input(Tensor::f32(&[len])), g.tensor(constants)];
    let y = g.apply(ADD, &[], &inputs, Tensor::f32(&[len]));
    g.returning(&[y])
}

#[test]
fn compile_writes_a_crate_that_builds_on_its_own() {
    let folder = Folder::new();
    folder.succeeds(&["compile", "my model.tflite", "--out", "my crate"]);
    fs::remove_file(folder.path("my model.tflite")).unwrap();
    let inputs = "my_model::MyModelInputs { a: &[[5.0; 3]; 2], b: &[[2.0; 3]; 2] }";
    let main = format!("fn main() {{ print!(\"{{}}\", my_model::MyModel::new().predict({inputs})[1][2]); }}");
    fs::write(folder.path("my crate/src/main.rs"), main).unwrap();
    // Cargo would otherwise take it for a stray member of the workspace that it lies in.
    fs::write(folder.path("Cargo.toml"), "[workspace]\nmembers = [\"my crate\"]\nresolver = \"3\"\n").unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--target-dir", env!("CARGO_TARGET_TMPDIR")]);
    let output = cargo.current_dir(folder.path("my crate")).output().unwrap();
    assert_eq!(output.stdout, b"3", "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_c_header_has_the_alignment_of_its_target() {
    let folder = Folder::new();
    for (target, alignment) in [("x86_64-unknown-none", "alignas(8)"), ("x86_64-unknown-linux-none", "alignas(64)")] {
        folder.succeeds(&[&COMPILE[..], &["--c-api", "--target", target]].concat());
        assert!(fs::read_to_string(folder.path("ours/include/my_model.h")).unwrap().contains(alignment), "{target}");
    }
}

#[test]
fn compile_replaces_its_own_files_and_no_others() {
    let folder = Folder::new();
    for shape in ["a=2x3", "a=1x3"] {
        folder.succeeds(&["compile", "my model.tflite", "--shape", shape, "--out", "ours"]);
    }
    assert!(fs::read_to_string(folder.path("ours/src/model.rs")).unwrap().contains("[[f32; 3]; 1]"));
    fs::write(folder.path("Cargo.toml"), "mine").unwrap();
    folder.fails(&["compile", "my model.tflite", "--out", "."], 1, &["Cargo.toml"]);
    assert_eq!(fs::read(folder.path("Cargo.toml")).unwrap(), b"mine");
    assert!(!folder.path("src").exists());
}

#[test]
fn compile_keeps_a_file_that_the_user_has_edited() {
    let folder = Folder::new();
    folder.succeeds(&COMPILE);
    let (path, manifest) =
        (folder.path("ours/Cargo.toml"), fs::read_to_string(folder.path("ours/Cargo.toml")).unwrap());
    fs::write(&path, manifest.replace('\n', "\r\n")).unwrap();
    folder.succeeds(&COMPILE);
    fs::write(&path, manifest + "# mine").unwrap();
    folder.fails(&COMPILE, 1, &["Cargo.toml", "changed"]);
    assert!(fs::read_to_string(path).unwrap().ends_with("# mine"));
}

#[test]
fn compile_removes_what_it_no_longer_writes() {
    let folder = Folder::with(sum(4));
    folder.succeeds(&COMPILE);
    let first = contents(&folder.path("ours"));
    fs::write(folder.path("other.tflite"), write(&[sum(5)], Layout::default())).unwrap();
    folder.succeeds(&["compile", "other.tflite", "--out", "ours", "--c-api"]);
    folder.succeeds(&COMPILE);
    assert!(contents(&folder.path("ours")) == first);
}

#[test]
#[cfg(unix)]
fn a_compile_that_fails_or_is_killed_leaves_the_earlier_crate() {
    let folder = Folder::with(sum(4));
    folder.succeeds(&COMPILE);
    let first = contents(&folder.path("ours"));
    fs::write(folder.path("my model.tflite"), write(&[sum(100_000)], Layout::default())).unwrap();
    // Writing the weights passes the limit on file size, which is an error if its signal is ignored.
    for (signal, status) in [("trap '' XFSZ", Some(1)), ("ulimit -c 0", None)] {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{signal}; ulimit -f 100; exec \"$@\""), "sh", env!("CARGO_BIN_EXE_tflite-aot")]);
        assert_eq!(shell.args(COMPILE).current_dir(folder.path("")).output().unwrap().status.code(), status);
        let mut now = contents(&folder.path("ours"));
        now.retain(|path, _| status.is_some() || path.extension().is_none_or(|extension| extension != "partial"));
        assert!(now == first);
    }
    folder.succeeds(&COMPILE);
}
