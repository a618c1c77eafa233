//! Where a model's meaning would have to be guessed, it is refused. Its neighbours that have one compile.

use test_models::Field::{Byte, Int};
use test_models::schema::*;
use test_models::{Graph, Layout, Tensor, write};
use tflite_aot_compiler::{Compiled, Error, Options, compile};

fn compiled(graphs: &[Graph]) -> Result<Compiled, Error> {
    compile(&write(graphs, Layout::default()), &Options::default())
}

#[track_caller]
fn assert_refused(result: Result<Compiled, Error>, words: &[&str]) {
    let message = result.err().expect("it compiled").to_string();
    for word in words {
        assert!(message.contains(word), "`{word}` is not in: {message}");
    }
}

/// Adds the variable `kernel` to its input.
fn reader() -> Graph {
    let mut graph = Graph::default();
    let x = graph.input(Tensor::f32(&[2]).named("x"));
    let handle = graph.variable("kernel");
    let kernel = graph.apply(READ_VARIABLE, &[], &[handle], Tensor::f32(&[2]));
    let sum = graph.apply(ADD, &[], &[x, kernel], Tensor::f32(&[2]).named("sum"));
    graph.returning(&[sum]).signed("read")
}

/// Sets the variable `kernel` to its input.
fn writer() -> Graph {
    let mut graph = Graph::default();
    let x = graph.input(Tensor::f32(&[2]).named("x"));
    let handle = graph.variable("kernel");
    graph.push(ASSIGN_VARIABLE, &[], &[handle, x], &[]);
    graph.returning(&[x]).signed("write")
}

#[test]
fn a_variable_that_nothing_assigns() {
    assert_refused(compiled(&[reader()]), &["`kernel`", "first value"]);
}

#[test]
fn a_variable_that_is_assigned_only_after_it_is_read() {
    let mut graph = reader();
    let operands = [graph.variable("kernel"), graph.outputs[0]];
    graph.push(ASSIGN_VARIABLE, &[], &operands, &[]);
    assert_refused(compiled(&[graph]), &["`kernel`"]);
}

#[test]
fn a_variable_that_another_signature_assigns_needs_that_signature() {
    assert!(compiled(&[reader(), writer()]).is_ok());
    let mut options = Options::default();
    options.signature = Some("read".into());
    assert_refused(compile(&write(&[reader(), writer()], Layout::default()), &options), &["`kernel`"]);
}

#[test]
fn a_first_value_may_be_much_larger_than_the_constant_that_it_comes_from() {
    const LEN: usize = 20_000;
    let mut start = Graph::default();
    let bytes = Vec::from_iter((0..LEN).map(|position| position as i8));
    let narrow = start.tensor(Tensor::i8(&[LEN], 0.5, 0).holding(&bytes));
    let operands = [start.variable("kernel"), start.apply(DEQUANTIZE, &[], &[narrow], Tensor::f32(&[LEN]))];
    start.push(ASSIGN_VARIABLE, &[], &operands, &[]);

    let mut graph = Graph::default();
    graph.push(CALL_ONCE, &[Int(1)], &[], &[]);
    let handle = graph.variable("kernel");
    let kernel = graph.apply(READ_VARIABLE, &[], &[handle], Tensor::f32(&[LEN]));
    assert!(compiled(&[graph.returning(&[kernel]), start]).unwrap().api().has_state);
}

#[test]
fn a_selection_of_one_element_has_the_declared_shape() {
    let mut graph = Graph::default();
    let operands = [Tensor::new(Type::Bool, &[1]), Tensor::f32(&[1]), Tensor::f32(&[])].map(|input| graph.input(input));
    let chosen = graph.apply(SELECT_V2, &[], &operands, Tensor::f32(&[]));
    assert_eq!(compiled(&[graph.returning(&[chosen])]).unwrap().api().methods[0].outputs[0].dims, [0_usize; 0]);
}

#[test]
fn an_operator_newer_than_we_know() {
    let at_version = |version| {
        let mut graph = Graph::default();
        let x = graph.input(Tensor::f32(&[2]));
        let y = graph.apply(TANH, &[], &[x], Tensor::f32(&[2]));
        graph.operators[0].version = version;
        compiled(&[graph.returning(&[y])])
    };
    assert!(at_version(3).is_ok());
    assert_refused(at_version(4), &["TANH", "version 4", "is 3"]);
}

/// Checks that an operator compiles with a zero point of 0 in the operand at `position`, and with no other.
#[track_caller]
fn assert_needs_symmetry(builtin: Builtin, options: &[test_models::Field], tensors: &[Tensor], position: usize) {
    let with_zero_point = |zero_point| {
        let mut graph = Graph::default();
        let (output, operands) = tensors.split_last().unwrap();
        let add = |tensor: &Tensor| match tensor.data.is_empty() {
            true => graph.input(tensor.clone()),
            false => graph.tensor(tensor.clone()),
        };
        let operands = Vec::from_iter(operands.iter().map(add));
        graph.tensors[operands[position]].zero_point = zero_point;
        let output = graph.apply(builtin, options, &operands, output.clone());
        compiled(&[graph.returning(&[output])])
    };
    with_zero_point(0).unwrap();
    assert_refused(with_zero_point(5), &["zero point of 5"]);
}

fn quantized(kind: Type, shape: &[usize]) -> Tensor {
    Tensor { kind, ..Tensor::i8(shape, 0.5, 0) }
}

#[test]
fn a_zero_point_in_unsigned_weights_with_float_activations() {
    let weights = quantized(Type::U8, &[2, 2]).holding(&[1_u8, 2, 3, 4]);
    assert_needs_symmetry(FULLY_CONNECTED, &[], &[Tensor::f32(&[1, 2]), weights, Tensor::f32(&[1, 2])], 1);
}

#[test]
fn a_zero_point_in_a_convolution_s_signed_weights_or_bias() {
    let pixel = quantized(Type::I8, &[1, 1, 1, 2]);
    let bias = quantized(Type::I32, &[2]).holding(&[1, 2]);
    let tensors = [pixel.clone(), pixel.clone().holding(&[1_i8, 2]), bias, pixel];
    for position in [1, 2] {
        assert_needs_symmetry(DEPTHWISE_CONV_2D, &[Byte(0), Int(1), Int(1)], &tensors, position);
    }
}

#[test]
fn a_zero_point_in_the_weights_or_the_state_of_svdf() {
    let tensors = [
        quantized(Type::I8, &[1, 2]),
        quantized(Type::I8, &[1, 2]).holding(&[1_i8, 2]),
        quantized(Type::I16, &[1, 2]).holding(&[1_i16, 2]),
        quantized(Type::I32, &[1]).holding(&[1]),
        quantized(Type::I16, &[1, 2]),
        quantized(Type::I8, &[1, 1]),
    ];
    for position in 1..=4 {
        assert_needs_symmetry(SVDF, &[Int(1), Byte(1)], &tensors, position);
    }
}
