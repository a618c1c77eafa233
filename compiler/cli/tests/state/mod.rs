//! `--state`, and several signatures in one run.

use crate::*;

/// `store` only writes a total, `add` adds to it, and `subtract` only reads it.
fn calculator() -> Folder {
    let pair = |name| Tensor::f32(&[2]).named(name);
    let mut store = Graph::default();
    let x = store.input(pair("x"));
    let total = store.apply(NEG, &[], &[x], pair("total"));
    let with_total = |operator, result| {
        let mut g = Graph::default();
        let inputs = [g.input(pair("total")), g.input(pair("x"))];
        let result = g.apply(operator, &[], &inputs, pair(result));
        g.returning(&[result])
    };
    let graphs = [
        store.returning(&[total]).signed("store"),
        with_total(ADD, "total").signed("add"),
        with_total(SUB, "difference").signed("subtract"),
    ];
    let folder = Folder::new();
    fs::write(folder.path("my model.tflite"), write(&graphs, Layout::default())).unwrap();
    folder
}

#[test]
fn signatures_take_turns_on_one_instance() {
    let folder = calculator();
    fs::write(folder.path("first.npy"), floats(&[1, 2], &[100.0, 200.0])).unwrap();
    fs::write(folder.path("a.npy"), floats(&[3, 2], &A)).unwrap();
    fs::write(folder.path("b.npy"), floats(&[2, 2], &B[..4])).unwrap();
    let calls = [("store", "first.npy"), ("add", "a.npy"), ("subtract", "b.npy")];
    let calls = calls.map(|(signature, input)| ["--signature", signature, "--input", input]).concat();
    let arguments =
        |start: &[&'static str]| [start, &["my model.tflite", "--state", "t*l", "--sequence"], &calls].concat();
    folder.succeeds(&arguments(&["run", "--output", "y.npz"]));
    assert_eq!(read_npz(&folder.path("y.npz"), "difference"), (vec![2, 2], vec![-11.0, -82.0, -13.0, -84.0]));
    folder.succeeds(&arguments(&["bench"]));
    folder.fails(&arguments(&["bench", "--signature", "add"]), 1, &["one --input after each --signature"]);
}

#[test]
fn quantised_state_starts_at_its_zero_point() {
    let mut g = Graph::default();
    let level = || Tensor::i8(&[1], 0.5, -7);
    let (x, before) = (g.input(Tensor::f32(&[1])), g.input(level().named("before")));
    let after = g.apply(QUANTIZE, &[], &[x], level().named("after"));
    let delayed = g.apply(DEQUANTIZE, &[], &[before], Tensor::f32(&[1]).named("difference"));
    let folder = Folder::with(g.returning(&[after, delayed]));
    folder.input(&[("arr_0", floats(&[3, 1], &B[..3]))]);
    folder.runs_to(&["--sequence", "--state", "before=0", "--trace", "trace.npz"], &[3, 1], &[0.0, 1.0, 2.0]);
}

#[test]
fn state_that_does_not_fit_is_refused_with_the_names_that_exist() {
    let mut g = Graph::default();
    let (x, memory) = (g.input(Tensor::i8(&[2], 0.5, 0).named("x")), g.input(Tensor::f32(&[3]).named("memory")));
    let outputs = [
        g.apply(QUANTIZE, &[], &[x], Tensor::i8(&[2], 0.25, 0).named("finer")),
        g.apply(NEG, &[], &[memory], Tensor::f32(&[3]).named("next")),
        g.apply(CONCATENATION, &[], &[memory, memory], Tensor::f32(&[6]).named("longer")),
    ];
    let folder = Folder::with(g.returning(&outputs));
    let refuses = |states: &[&str], words: &[&str]| {
        let flags = Vec::from_iter(states.iter().flat_map(|state| ["--state", state]));
        folder.fails(&[&["compile", "my model.tflite", "--out", "out"], &flags[..]].concat(), 1, words);
    };
    refuses(&["cache_*"], &["`cache_*` matches no input", "`x`, `memory`", "`finer`, `next`, `longer`"]);
    refuses(&["mem*"], &["no output `memory`", "`next`"]);
    refuses(&["2=1"], &["input 2", "`memory`"]);
    refuses(&["memory=longer"], &["`memory` is f32[3]", "`longer` is f32[6]"]);
    refuses(&["memory=finer"], &["`memory` is f32[3]", "`finer` is i8[2]"]);
    refuses(&["x=finer"], &["scale 0.5", "scale 0.25"]);
    refuses(&["memory=next", "memory=longer"], &["`memory` is in two different pairs"]);

    let text = |flags: &[&str]| folder.text(&[&["inspect", "my model.tflite"], flags].concat());
    assert!(text(&[]).contains("--state memory=next"));
    assert!(text(&["--state", "memory=next", "--state", "1=1"]).contains("f32[3], state"));
}
