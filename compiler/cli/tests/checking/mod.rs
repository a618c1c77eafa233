//! `run --expect` and `run --trace`.

use crate::*;

const EXPECT: [&str; 6] = ["run", "my model.tflite", "--input", "my input.npz", "--expect", "expected.npy"];

/// The exit status, and the output's row of the table with single spaces.
fn verdict(folder: &Folder, expected: Vec<u8>, flags: &[&str]) -> (i32, String) {
    fs::write(folder.path("expected.npy"), expected).unwrap();
    let output = folder.command(&[&EXPECT, flags].concat());
    assert_eq!(output.stderr.is_empty(), output.status.success(), "a pipe gets errors, and no progress");
    let table = String::from_utf8(output.stdout).unwrap();
    (output.status.code().unwrap(), Vec::from_iter(table.lines().skip(1).flat_map(str::split_whitespace)).join(" "))
}

#[test]
fn floats_pass_within_their_tolerance() {
    let folder = Folder::new();
    folder.input(&[("a", floats(&[2, 3], &A)), ("b", floats(&[2, 3], &B))]);
    let with = |value: f32| floats(&[2, 3], &[9.0, 18.0, 27.0, value, 45.0, 54.0]);
    assert_eq!(verdict(&folder, with(36.0), &[]), (0, "difference 0 5.40e-3 ok".into()));
    assert_eq!(verdict(&folder, with(36.004), &[]).0, 0);
    let row = "difference 5.00e-1 5.40e-3 1 of 6 differ; at [1, 0] it is 3.600000e1, not 3.650000e1";
    assert_eq!(verdict(&folder, with(36.5), &[]), (1, row.into()));
    assert_eq!(verdict(&folder, with(36.5), &["--tolerance", "0.5"]).0, 0);
    for odd in [f32::NAN, f32::INFINITY] {
        assert_eq!(verdict(&folder, with(odd), &["--tolerance", "1e30"]).0, 1);
        folder.input(&[("a", with(odd)), ("b", floats(&[2, 3], &[0.0; 6]))]);
        assert_eq!(verdict(&folder, with(odd), &[]).0, 0);
    }
    fs::write(folder.path("expected.npy"), floats(&[1, 2, 3], &A)).unwrap();
    folder.fails(&EXPECT, 1, &["output `difference`", "float32[2, 3]", "float32[1, 2, 3]", "--sequence"]);
}

#[test]
fn any_byte_but_zero_is_true() {
    let mut graph = Graph::default();
    let inputs = [graph.input(Tensor::f32(&[2])), graph.input(Tensor::f32(&[2]))];
    let is_less = graph.apply(LESS, &[], &inputs, Tensor::new(Type::Bool, &[2]));
    let folder = Folder::with(graph.returning(&[is_less]));
    folder.input(&[("arr_0", floats(&[2], &[0.0, 1.0])), ("arr_1", floats(&[2], &[1.0, 0.0]))]);
    assert_eq!(verdict(&folder, npy("|b1", false, &[2], &[2, 0]), &[]).0, 0);
    assert_eq!(verdict(&folder, npy("|b1", false, &[2], &[0, 2]), &[]).0, 1);
}

#[test]
fn integers_must_be_equal() {
    let mut g = Graph::default();
    let x = g.input(Tensor::i32(&[1]));
    let y = g.apply(NEG, &[], &[x], Tensor::i32(&[1]).named("y"));
    let (folder, int) = (Folder::with(g.returning(&[y])), |value: i32| npy("<i4", false, &[1], &value.to_le_bytes()));
    folder.input(&[("arr_0", int(1_000_000))]);
    assert_eq!(verdict(&folder, int(-1_000_000), &[]), (0, "y 0 0 ok".into()));
    let row = "y 1 0 1 of 1 differ; at [0] it is -1000000, not -999999";
    assert_eq!(verdict(&folder, int(-999_999), &[]), (1, row.into()));
}

#[test]
fn a_trace_holds_each_call_of_each_layer() {
    let mut g = Graph::default();
    let (x, weights) = (g.input(Tensor::f32(&[1, 3])), g.tensor(Tensor::f32(&[2, 3]).holding(&B)));
    let hidden = g.apply(FULLY_CONNECTED, &[], &[x, weights], Tensor::f32(&[1, 2]).named("dense/MatMul;bias"));
    let weights = g.tensor(Tensor::f32(&[1, 2]).holding(&[-1.0_f32, 1.0]));
    let y = g.apply(FULLY_CONNECTED, &[], &[hidden, weights], Tensor::f32(&[1, 1]).named("difference"));
    let folder = Folder::with(g.returning(&[y]));
    folder.input(&[("arr_0", floats(&[2, 1, 3], &B))]);
    folder.runs_to(&["--sequence", "--trace", "trace.npz"], &[2, 1, 1], &[18.0, 45.0]);
    assert_eq!(read_npz(&folder.path("trace.npz"), "dense/MatMul;bias"), (vec![2, 1, 2], vec![14.0, 32.0, 32.0, 77.0]));
    assert_eq!(read_npz(&folder.path("trace.npz"), "difference").1, [18.0, 45.0]);
}
