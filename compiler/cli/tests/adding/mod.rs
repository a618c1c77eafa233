//! `add`, in a user's crate and in a workspace.

use crate::*;

const ADD: [&str; 8] = ["add", "my model.tflite", "--shape", "a=1x3", "--shape", "1=1x3", "--simd", "sse2"];
const MANIFEST: &str = "# My app\n[package]\nname = \"app\"   # short\nedition = \"2024\"\n\n[workspace]\n\n\
                        [profile.dev.package.my-model]\nopt-level = 0 # to step through it\n";

#[test]
fn the_lines_that_it_prints_work_and_follow_the_file() {
    let folder = Folder::new();
    let manifest = || fs::read_to_string(folder.path("Cargo.toml")).unwrap();
    fs::create_dir(folder.path("src")).unwrap();
    fs::write(folder.path("src/main.rs"), "").unwrap();
    fs::write(folder.path("Cargo.toml"), MANIFEST).unwrap();
    let lines = folder.text(&ADD);
    let first = manifest();
    assert!(MANIFEST.lines().all(|line| first.contains(line)) && first.contains("opt-level = 3"), "{first}");
    assert_eq!((folder.text(&ADD), manifest()), (lines.clone(), first));

    let lines = lines.replace("Default::default()", "2.0");
    fs::write(folder.path("src/main.rs"), format!("fn main() {{ {lines} print!(\"{{output:?}}\"); }}")).unwrap();
    let run = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--quiet", "--target-dir", env!("CARGO_TARGET_TMPDIR")]).current_dir(folder.path(""));
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(run(), "[[0.0, 0.0, 0.0]]");
    let mut g = Graph::default();
    let inputs = ["a", "b"].map(|name| g.input(Tensor::f32(&[1, 3]).named(name)));
    let product = g.apply(MUL, &[], &inputs, Tensor::f32(&[1, 3]));
    fs::write(folder.path("my model.tflite"), write(&[g.returning(&[product])], Layout::default())).unwrap();
    assert_eq!(run(), "[[4.0, 4.0, 4.0]]");
}

#[test]
fn it_replaces_nothing() {
    let folder = Folder::new();
    let manifest = || fs::read_to_string(folder.path("Cargo.toml")).unwrap();
    fs::write(folder.path("Cargo.toml"), "[package").unwrap();
    folder.fails(&ADD, 1, &["folder of a crate", "cargo new"]);
    let taken = "[workspace]\r\ndependencies = { my-model = \"1\" }\r\n";
    fs::write(folder.path("Cargo.toml"), taken).unwrap();
    folder.fails(&ADD, 1, &["another dependency `my-model`", "--name"]);
    assert!(manifest() == taken && !folder.path("my-model").exists());

    let renamed = [&ADD[..], &["--name", "Minus"]].concat();
    folder.succeeds(&renamed);
    assert!(
        manifest().contains("members = [\"minus-model\"]\r\n") && manifest().contains("my-model = \"1\""),
        "{}",
        manifest()
    );
    fs::write(folder.path("minus-model/build.rs"), "// mine").unwrap();
    folder.fails(&renamed, 1, &["build.rs", "has changed"]);
}
