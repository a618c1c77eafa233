//! The command line, as a user runs it.

mod adding;
mod advice;
mod checking;
mod compiling;
mod firmware;
mod inspection;
mod media;
mod numpy;
mod state;

use bytemuck::cast_slice;
use numpy::{npy, read_npz, write_npz};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use test_models::schema::*;
use test_models::{Graph, Layout, Tensor, write};
use zip::CompressionMethod::{Deflated, Stored};

const A: [f32; 6] = [10.0, 20.0, 30.0, 40.0, 50.0, 60.0];
const B: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
const DIFFERENCE: [f32; 6] = [9.0, 18.0, 27.0, 36.0, 45.0, 54.0];
const RUN: [&str; 6] = ["run", "my model.tflite", "--input", "my input.npz", "--output", "my output.npz"];

/// A folder with a space in its name. It holds a model of `a - b`, for an open batch of 2 rows of 3.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let mut g = Graph::default();
        let rows = |name| Tensor::f32(&[2, 3]).open(&[0]).named(name);
        let inputs = [g.input(rows("a")), g.input(rows("b"))];
        let difference = g.apply(SUB, &[], &inputs, rows("difference"));
        Self::with(g.returning(&[difference]))
    }

    fn with(graph: Graph) -> Self {
        let folder = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        fs::create_dir(folder.path("")).unwrap();
        fs::write(folder.path("my model.tflite"), write(&[graph], Layout::default())).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("my folder").join(name)
    }

    fn command(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tflite-aot"));
        command.env("TFLITE_AOT_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("my cache"));
        command.args(arguments).current_dir(self.path("")).output().unwrap()
    }

    /// Gives what it printed.
    #[track_caller]
    fn succeeds(&self, arguments: &[&str]) -> Vec<u8> {
        let output = self.command(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    #[track_caller]
    fn text(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.succeeds(arguments)).unwrap()
    }

    #[track_caller]
    fn fails(&self, arguments: &[&str], status: i32, words: &[&str]) {
        let output = self.command(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &[][..]), "{message}");
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
    }

    fn input(&self, arrays: &[(&str, Vec<u8>)]) -> &Self {
        write_npz(&self.path("my input.npz"), arrays, Stored);
        self
    }

    #[track_caller]
    fn runs_to(&self, flags: &[&str], shape: &[u64], values: &[f32]) {
        self.succeeds(&[&RUN, flags].concat());
        assert_eq!(read_npz(&self.path("my output.npz"), "difference"), (shape.to_vec(), values.to_vec()));
    }
}

fn floats(shape: &[usize], values: &[f32]) -> Vec<u8> {
    npy("<f4", false, shape, cast_slice(values))
}

#[test]
fn inputs_match_by_name_or_else_by_position() {
    let (a, b) = (floats(&[2, 3], &A), floats(&[2, 3], &B));
    Folder::new().input(&[("b", b.clone()), ("a", a.clone())]).runs_to(&[], &[2, 3], &DIFFERENCE);
    Folder::new().input(&[("arr_0", a), ("arr_1", b)]).runs_to(&[], &[2, 3], &DIFFERENCE);
}

#[test]
fn compressed_fortran_order_and_big_endian_arrays() {
    let a = npy("<f4", true, &[2, 3], cast_slice(&[0, 3, 1, 4, 2, 5].map(|index| A[index])));
    let (b, folder) = (npy(">f4", false, &[2, 3], B.map(f32::to_be_bytes).as_flattened()), Folder::new());
    write_npz(&folder.path("my input.npz"), &[("a", a), ("b", b)], Deflated);
    folder.runs_to(&[], &[2, 3], &DIFFERENCE);
}

#[test]
fn a_sequence_at_a_given_shape() {
    let arrays = [("a", floats(&[2, 1, 3], &A)), ("b", floats(&[2, 1, 3], &B))];
    let flags = ["--sequence", "--shape", "a=1x3", "--shape", "1=1x3"];
    Folder::new().input(&arrays).runs_to(&flags, &[2, 1, 3], &DIFFERENCE);
}

#[test]
fn a_single_npy_and_an_index_out_of_range() {
    let mut g = Graph::default();
    let inputs = [g.tensor(Tensor::f32(&[6]).holding(&DIFFERENCE)), g.input(Tensor::i32(&[1]))];
    let entry = g.apply(GATHER, &[], &inputs, Tensor::f32(&[1]).named("difference"));
    let folder = Folder::with(g.returning(&[entry]));
    let give =
        |index: i32| fs::write(folder.path("my input.npz"), npy("<i4", false, &[1], &index.to_le_bytes())).unwrap();
    give(5);
    folder.runs_to(&[], &[1], &DIFFERENCE[5..]);
    give(6);
    folder.fails(&RUN, 1, &["out of range"]);
}

#[test]
fn constants_so_large_that_they_are_cut_into_pieces() {
    let mut g = Graph::default();
    let mut counting = |dims: [usize; 2]| {
        let ends = [0.0, (dims[0] * dims[1]) as f32, 1.0].map(|end| g.tensor(Tensor::f32(&[]).holding(&[end])));
        let inputs = [g.apply(RANGE, &[], &ends, Tensor::f32(&[1])), g.ints(&dims)];
        g.apply(RESHAPE, &[], &inputs, Tensor::f32(&dims))
    };
    // Counting stops at 2^24, which is the table's last row.
    let (table, weights) = (counting([(1 << 22) + 1, 4]), counting([4200, 1000]));
    let (ids, x) = (g.input(Tensor::i32(&[3])), g.input(Tensor::f32(&[1, 1000])));
    let rows = g.apply(GATHER, &[], &[table, ids], Tensor::f32(&[3, 4]));
    let sums = g.apply(FULLY_CONNECTED, &[], &[x, weights], Tensor::f32(&[1, 4200]));
    let folder = Folder::with(g.returning(&[rows, sums]));
    let picks_seventh = Vec::from_iter((0..1000).map(|index| f32::from(index == 7)));
    folder.input(&[
        ("arr_0", npy("<i4", false, &[3], cast_slice(&[1, 3_000_000, 1 << 22]))),
        ("arr_1", floats(&[1, 1000], &picks_seventh)),
    ]);
    let rows =
        [4.0, 12e6, 16_777_216.0].map(|first| [0.0, 1.0, 2.0, 3.0].map(|step: f32| (first + step).min(16_777_216.0)));
    let sums = Vec::from_iter((0..4200).map(|column| (1000 * column + 7) as f32));
    let expected = [("arr_0", floats(&[3, 4], rows.as_flattened())), ("arr_1", floats(&[1, 4200], &sums))];
    write_npz(&folder.path("expected.npz"), &expected, Stored);
    folder.succeeds(&[&RUN[..4], &["--expect", "expected.npz", "--tolerance", "0"]].concat());
}

#[test]
fn large_inputs_are_read_where_they_are() {
    let mut g = Graph::default();
    let (table, ids) = (g.input(Tensor::f32(&[2000, 2])), g.input(Tensor::i32(&[2])));
    let rows = g.apply(GATHER, &[], &[table, ids], Tensor::f32(&[2, 2]).named("difference"));
    let folder = Folder::with(g.returning(&[rows]));
    let table = floats(&[2000, 2], &Vec::from_iter((0..4000_u16).map(f32::from)));
    folder.input(&[("arr_0", table), ("arr_1", npy("<i4", false, &[2], cast_slice(&[1999, 3])))]);
    folder.runs_to(&[], &[2, 2], &[3998.0, 3999.0, 6.0, 7.0]);
    folder.succeeds(&["compile", "my model.tflite", "--out", "out"]);
    assert!(fs::read_to_string(folder.path("out/src/model.rs")).unwrap().contains("borrowed[0]"));
}

#[test]
fn wrong_arrays_are_errors_that_write_nothing() {
    let folder = Folder::new();
    let with_b = |b| folder.input(&[("a", floats(&[2, 3], &A)), ("b", b)]);
    with_b(npy("<i4", false, &[2, 3], &[0; 24])).fails(&RUN, 1, &["`b`", "float32[2, 3]", "int32[2, 3]"]);
    with_b(floats(&[3, 2], &B)).fails(&RUN, 1, &["`b`", "float32[2, 3]", "float32[3, 2]"]);
    with_b(floats(&[2, 3], &B[1..])).fails(&RUN, 1, &["`b`", "truncated"]);
    folder.input(&[("picture", floats(&[2, 3], &A))]).fails(&RUN, 1, &["picture"]);
    assert!(!folder.path("my output.npz").exists());
}

#[test]
fn only_a_command_line_that_cannot_be_parsed_exits_with_2() {
    let folder = Folder::new();
    folder.fails(&["inspect", "absent.tflite"], 1, &["absent.tflite"]);
    folder.fails(&["inspect", "my model.tflite", "--shape", "a=2x4"], 1, &["contradicts"]);
    folder.fails(&RUN, 1, &["my input.npz"]);
    folder.fails(&["inspect", "my model.tflite", "--shape", "a=2,3"], 2, &["--shape"]);
    folder.fails(&["run", "my model.tflite"], 2, &["--input"]);
    folder.fails(&["train"], 2, &["train"]);
}

#[test]
fn inspect_and_bench_print_json() {
    let mut g = Graph::default();
    let (x, weights) = (g.input(Tensor::f32(&[5, 3])), g.tensor(Tensor::f32(&[2, 3]).holding(&A)));
    let y = g.apply(FULLY_CONNECTED, &[], &[x, weights], Tensor::f32(&[5, 2]));
    let folder = Folder::with(g.returning(&[y]));
    let json = |command| serde_json::from_slice(&folder.succeeds(&[command, "my model.tflite", "--json"])).unwrap();
    let [report, timing]: [serde_json::Value; 2] = ["inspect", "bench"].map(json);
    let number = |key: &str| report[key].as_u64().unwrap();
    assert_eq!(number("macs"), 5 * 3 * 2);
    assert!(number("weight_bytes") >= 2 * 3 * 4);
    assert!((5 * 3 * 4..=number("arena_bytes")).contains(&number("arena_lower_bound_bytes")));
    assert!(timing["median_ns"].is_number());
}

#[test]
fn help_has_examples_and_shells_get_completions() {
    let folder = Folder::new();
    for command in ["inspect", "run", "bench", "add", "compile", "completions"] {
        let help = folder.text(&[command, "--help"]);
        assert!(help.split_once("Example").unwrap().1.contains(&format!("tflite-aot {command}")), "{help}");
        assert!(!help.contains('\x1b'), "colour in a pipe");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(folder.text(&["completions", shell]).contains("tolerance"));
    }
}
