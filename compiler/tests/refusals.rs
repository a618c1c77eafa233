//! A model that cannot be compiled gets an error that names the cause, and never a panic.

use test_models::schema::*;
use test_models::{Field, Graph, Layout, Tensor, random, write};
use tflite_aot_compiler::{Error, Interface, Options, compile};

fn refusal(graph: Graph, adjust: impl FnOnce(&mut Options)) -> Error {
    let mut options = Options::default();
    adjust(&mut options);
    compile(&write(&[graph], Layout::default()), &options).err().expect("it compiled")
}

#[track_caller]
fn assert_names(error: &Error, words: &[&str]) {
    for word in words {
        assert!(error.to_string().contains(word), "`{word}` is not in: {error}");
    }
}

fn unary(builtin: Builtin, input: Tensor, output: Tensor) -> Graph {
    let mut g = Graph::default();
    let x = g.input(input);
    let y = g.apply(builtin, &[], &[x], output);
    g.returning(&[y]).signed("serve")
}

fn open_image() -> Graph {
    let image = Tensor::f32(&[1, 1, 1, 3]).open(&[0, 1, 2]);
    unary(TANH, image.clone().named("image"), image)
}

#[test]
fn other_kinds_of_file() {
    let files: [(&[u8], _); 5] = [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"PK\x03\x04 and more", "zip"),
        (b"\x1f\x8b and more", "gzip"),
        (b"\x89HDF\r\n\x1a\n", "TFL3"),
    ];
    for (file, word) in files {
        assert_names(&compile(file, &Options::default()).err().unwrap(), &[word]);
    }
}

#[test]
fn a_truncated_file() {
    let file = random::case(0, random::Size::Small).model;
    assert_names(&compile(&file[..file.len() / 2], &Options::default()).err().unwrap(), &["truncated"]);
}

#[test]
fn damage_to_any_byte_gives_an_error_or_a_model() {
    let mut g = Graph::default();
    let x = g.input(Tensor::i8(&[1, 4, 4, 2], 0.5, 1));
    let filter = g.tensor(Tensor::i8(&[1, 2, 2, 2], 0.5, 0).holding(&[3_i8; 8]));
    let options = [Field::Byte(0), Field::Int(1), Field::Int(1)];
    let y = g.apply(CONV_2D, &options, &[x, filter, Graph::ABSENT], Tensor::i8(&[1, 4, 4, 1], 2.0, 0));
    let file = write(&[g.returning(&[y]).signed("serve")], Layout::default());
    let is_refused = |at: usize, flipped: u8| {
        let mut damaged = file.clone();
        damaged[at] ^= flipped;
        compile(&damaged, &Options::default()).is_err()
    };
    assert!(!is_refused(0, 0));
    let refused =
        (0..file.len()).flat_map(|at| [is_refused(at, 0x01), is_refused(at, 0xff)]).filter(|&refused| refused);
    assert!(refused.count() > file.len() / 2);
}

#[test]
fn one_error_lists_every_unsupported_operator() {
    let mut g = unary(RANDOM_UNIFORM, Tensor::i32(&[1]), Tensor::f32(&[4]));
    for name in ["MyOp", "MyOp", "FlexMatrixInverse"] {
        let y = g.tensor(Tensor::f32(&[4]));
        g.custom(name, &[], &[0], &[y]);
    }
    g.push(Builtin { code: 999, options: 0 }, &[], &[0], &[]);
    assert_names(&refusal(g, |_| {}), &["RANDOM_UNIFORM", "MyOp (2 times)", "FlexMatrixInverse", "builtin 999"]);
}

#[test]
fn an_open_shape_has_its_fix_spelled_for_each_interface() {
    let error = refusal(open_image(), |_| {});
    assert_names(&error, &["`image`", "[?, ?, ?, 3]"]);
    assert!(error.explain(Interface::Macro).contains("shape(\"image\" = [1, "));
    assert!(error.explain(Interface::BuildScript).contains(".shape(\"image\", [1, "));
    assert!(error.explain(Interface::CommandLine).contains("--shape image=1x"));
}

#[test]
fn a_shape_that_does_not_fit() {
    let given = |input: &str, dims: &[usize]| {
        refusal(open_image(), |options| options.shapes.push((input.into(), dims.to_vec())))
    };
    assert_names(&given("image", &[1, 8, 8, 4]), &["`image`", "contradicts"]);
    assert_names(&given("image", &[8, 8, 3]), &["`image`", "contradicts"]);
    assert_names(&given("picture", &[1, 8, 8, 3]), &["`picture`", "`image`"]);
    assert_names(&given("image", &[usize::MAX, usize::MAX, 8, 3]), &["limit"]);
}

#[test]
fn an_unknown_signature() {
    assert_names(&refusal(open_image(), |options| options.signature = Some("train".into())), &["`train`", "`serve`"]);
}

#[test]
fn a_size_that_depends_on_data_is_traced_to_its_input() {
    let mut g = Graph::default();
    let (count, value) = (g.input(Tensor::i32(&[1]).named("count")), g.input(Tensor::f32(&[]).named("value")));
    let size = g.apply(ADD, &[], &[count, count], Tensor::i32(&[1]));
    let y = g.apply(FILL, &[], &[size, value], Tensor::f32(&[1]).open(&[0]));
    let error = refusal(g.returning(&[y]), |_| {});
    assert_names(&error, &["FILL", "`count`"]);
    assert!(!error.to_string().contains("`value`"));
}

#[test]
fn an_unsupported_type() {
    let text = Tensor::new(Type::String, &[1]);
    assert_names(&refusal(unary(NEG, text.clone().named("words"), text), |_| {}), &["`words`", "string"]);
}

#[test]
fn an_unsupported_option() {
    const SIGN_BIT: u8 = 5;
    let mut g = Graph::default();
    let x = g.input(Tensor::f32(&[4]));
    let y = g.apply(ADD, &[Field::Byte(SIGN_BIT)], &[x, x], Tensor::f32(&[4]));
    assert_names(&refusal(g.returning(&[y]), |_| {}), &["ADD", "activation"]);
}

#[test]
fn a_subgraph_that_calls_itself() {
    let mut g = Graph::default();
    let flag = Tensor::new(Type::Bool, &[]);
    let x = g.input(flag.clone());
    let y = g.apply(WHILE, &[Field::Int(0), Field::Int(0)], &[x], flag);
    assert_names(&refusal(g.returning(&[y]), |_| {}), &["WHILE"]);
}

#[test]
fn names_cannot_control_the_terminal() {
    let mut g = unary(TANH, Tensor::f32(&[1]), Tensor::f32(&[1]));
    g.custom(&format!("\x1b[2J{}", "x".repeat(10_000)), &[], &[0], &[]);
    let message = refusal(g, |_| {}).to_string();
    assert!(!message.contains('\x1b') && message.len() < 1000, "{message:?}");
}

#[test]
fn quantisation_that_32_bits_cannot_hold() {
    let wide = Tensor { kind: Type::I64, ..Tensor::i8(&[4], 1.0, 1) };
    let far = Tensor { kind: Type::I32, ..Tensor::i8(&[4], 1.0, i32::MIN.into()) };
    for (builtin, input) in
        [(QUANTIZE, Tensor::f32(&[4])), (QUANTIZE, Tensor::i8(&[4], 1.0, 0)), (LOG, Tensor::i8(&[4], 1.0, 0))]
    {
        for output in [&wide, &far] {
            assert_names(&refusal(unary(builtin, input.clone(), output.clone()), |_| {}), &["not supported"]);
        }
    }
}
