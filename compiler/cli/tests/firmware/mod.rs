//! `compile --c-api` and `--max-ram`.

use crate::*;

/// Looks `index` up in [10, 20, 30], and adds `amounts` to totals that start at [100, 200].
fn tally() -> [Graph; 2] {
    let [mut g, mut start] = <[Graph; 2]>::default();
    let pair = || Tensor::f32(&[2]);
    start.initialize("totals", pair().holding(&[100.0_f32, 200.0]));
    g.push(CALL_ONCE, &[test_models::Field::Int(1)], &[], &[]);
    let (index, amounts) = (g.input(Tensor::i32(&[1]).named("index")), g.input(pair().named("amounts")));
    g.input(Tensor::f32(&[0]).named("nothing"));
    let handle = g.variable("totals");
    let before = g.apply(READ_VARIABLE, &[], &[handle], pair());
    let totals = g.apply(ADD, &[], &[before, amounts], pair().named("totals"));
    g.push(ASSIGN_VARIABLE, &[], &[handle, totals], &[]);
    let table = g.tensor(Tensor::f32(&[3]).holding(&[10.0_f32, 20.0, 30.0]));
    let entry = g.apply(GATHER, &[], &[table, index], Tensor::f32(&[1]).named("entry"));
    [g.returning(&[entry, totals]), start]
}

#[test]
#[cfg(unix)]
fn c_calls_the_static_library() {
    let (folder, target) = (Folder::new(), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let run = |command: &mut Command| {
        let output = command.current_dir(folder.path("my crate")).output().unwrap();
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    };
    fs::write(folder.path("tally.tflite"), write(&tally(), Layout::default())).unwrap();
    folder.succeeds(&["compile", "tally.tflite", "--c-api", "--resumable", "--slice-cycles=1", "--out", "my crate"]);
    // Cargo would otherwise take it for a stray member of the workspace that it lies in.
    fs::write(folder.path("Cargo.toml"), "[workspace]\nmembers = [\"my crate\"]\nresolver = \"3\"\n").unwrap();
    run(Command::new(env!("CARGO")).args(["build", "--quiet", "--target-dir"]).arg(target));
    run(Command::new("cc")
        .args(["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iinclude", "-o", "caller"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/firmware/caller.c"))
        .arg(target.join("debug/libtally_model.a"))
        .args(["-lpthread", "-ldl", "-lm"]));
    run(&mut Command::new(folder.path("my crate/caller")));
}

#[test]
fn max_ram_names_the_figure_and_the_tensors_at_the_peak() {
    // Every result needs every input, so 256 and 128 floats are alive at once.
    let mut g = Graph::default();
    let samples = g.input(Tensor::f32(&[1, 256]).named("samples"));
    let weights = g.tensor(Tensor::f32(&[128, 256]).holding(&[0.5_f32; 128 * 256]));
    let features = g.apply(FULLY_CONNECTED, &[], &[samples, weights], Tensor::f32(&[1, 128]));
    let folder = Folder::with(g.returning(&[features]));
    let compile =
        |most| ["compile", "my model.tflite", "--target", "thumbv6m-none-eabi", "--out", "out", "--max-ram", most];
    let words = ["needs 1536 bytes", "is 1535", "1024 bytes: input `samples`", "512 bytes: f32[", "FULLY_CONNECTED"];
    folder.fails(&compile("1535"), 1, &words);
    assert!(!folder.path("out").exists());
    folder.succeeds(&compile("1536"));
}
