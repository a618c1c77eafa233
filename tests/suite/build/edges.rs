//! One-operator models at the edges of their definitions, with answers from first principles.
//!
//! In each, the first operand holds the input of the one call, and the result holds the answer.

use crate::{SCALAR, WIDEST, variants};
use std::fs;
use std::path::Path;
use test_models::Field::{Byte, Float, Int};
use test_models::schema::*;
use test_models::{Field, Graph, Layout, Tensor, write};

const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

fn operator(builtin: Builtin, options: &[Field], operands: &[Tensor], result: Tensor) -> Graph {
    let mut graph = Graph::default();
    let mut inputs = vec![graph.input(operands[0].clone())];
    inputs.extend(operands[1..].iter().map(|constant| graph.tensor(constant.clone())));
    let result = graph.apply(builtin, options, &inputs, result);
    graph.returning(&[result])
}

fn floats(values: &[f32]) -> Tensor {
    Tensor::f32(&[values.len()]).holding(values)
}

fn ints(values: &[i32]) -> Tensor {
    Tensor::i32(&[values.len()]).holding(values)
}

fn bools(values: &[bool]) -> Tensor {
    Tensor::new(Type::Bool, &[values.len()]).holding(values)
}

fn bytes(scale: f32, values: &[i8]) -> Tensor {
    Tensor::i8(&[values.len()], scale, 0).holding(values)
}

fn plain_halves(values: &[i16]) -> Tensor {
    Tensor::new(Type::I16, &[values.len()]).holding(values)
}

/// Quantised at a scale of one.
fn halves(values: &[i16]) -> Tensor {
    Tensor { scales: vec![1.0], ..plain_halves(values) }
}

/// The same values as the channels of one pixel.
fn pixel(vector: Tensor) -> Tensor {
    Tensor { shape: vec![1, 1, 1, vector.shape[0]], ..vector }
}

fn depthwise_with_int4_weights() -> Graph {
    let weights = Tensor { kind: Type::I4, ..Tensor::i8(&[1, 1, 1, 4], 1.0, 0) }.holding(&[0x21_u8, 0xf3]);
    let bias = Tensor::new(Type::I64, &[4]).holding(&[0_i64; 4]);
    let operands = [pixel(halves(&[10; 4])), weights, bias];
    operator(DEPTHWISE_CONV_2D, &[Byte(0), Int(1), Int(1)], &operands, pixel(halves(&[10, 20, 30, -10])))
}

/// Each value over the sum of the squares of itself and both neighbours.
fn local_response() -> Graph {
    let options = [Int(1), Float(0.0), Float(1.0), Float(1.0)];
    let result = pixel(floats(&[1.0 / 5.0, 2.0 / 14.0, 3.0 / 13.0]));
    operator(LOCAL_RESPONSE_NORMALIZATION, &options, &[pixel(floats(&[1.0, 2.0, 3.0]))], result)
}

/// Only the cell gate has a weight, so the others are one half, and the result is a quarter of the input.
fn lstm_without_activation() -> Graph {
    let mut graph = Graph::default();
    let step = |value: f32| Tensor::f32(&[1, 1, 1]).holding(&[value]);
    let mut inputs = vec![graph.input(step(12.0))];
    let weights = [0.0_f32, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    inputs.extend(weights.map(|weight| graph.tensor(Tensor::f32(&[1, 1]).holding(&[weight]))));
    inputs.extend([Graph::ABSENT; 3]);
    inputs.extend([graph.tensor(floats(&[0.0])); 4]);
    inputs.extend([Graph::ABSENT; 2]);
    inputs.extend([(); 2].map(|()| graph.tensor(Tensor { is_variable: true, ..Tensor::f32(&[1, 1]) })));
    let result = graph.apply(UNIDIRECTIONAL_SEQUENCE_LSTM, &[Byte(0)], &inputs, step(3.0));
    graph.returning(&[result])
}

/// The cases that `docs/numerics.md` lists under "Where the reference is broken".
fn true_answers() -> Vec<(&'static str, Graph)> {
    let binary = |builtin, left, right, result| operator(builtin, &[], &[left, right], result);
    vec![
        ("tiny_quotient", binary(DIV, bytes(0.001, &[1, -2, 100]), bytes(1.0, &[127; 3]), bytes(1.0, &[0; 3]))),
        ("coarse_less", binary(LESS, bytes(3.0, &[1, 1, 100]), bytes(0.5, &[2, 7, 127]), bools(&[false, true, false]))),
        ("wide_alpha", binary(PRELU, halves(&[-100; 3]), halves(&[1, 2, 3]), halves(&[-100, -200, -300]))),
        ("int4_depthwise", depthwise_with_int4_weights()),
        ("huge_steps", operator(QUANTIZE, &[], &[floats(&[INFINITY, 3e38, -3e38])], bytes(0.1, &[127, 127, -128]))),
        ("least_after_nan", binary(ARG_MIN, floats(&[3.0, 3.0, NAN, 0.0]), ints(&[0]), ints(&[3]))),
        ("plain_quotient", binary(DIV, plain_halves(&[31, -7]), plain_halves(&[5, -7]), plain_halves(&[6, 1]))),
        ("wrapped_power", binary(POW, ints(&[2, 3]), ints(&[32, 20]), ints(&[0, 3_i32.wrapping_pow(20)]))),
        ("infinite_sum", binary(ADD, floats(&[INFINITY]), floats(&[1.0]), floats(&[INFINITY]))),
        ("linear_lstm", lstm_without_activation()),
        ("local_response", local_response()),
    ]
}

fn other_edges() -> Vec<(&'static str, Graph)> {
    let extremes = floats(&[NAN, 3e9, -3e9, -1.9, 2_147_483_520.0]);
    let saturated = ints(&[i32::MAX, i32::MAX, i32::MIN, -1, 2_147_483_520]);
    vec![
        ("saturating_cast", operator(CAST, &[], &[extremes], saturated)),
        ("sign_of_nan", operator(SIGN, &[], &[floats(&[NAN, -3.0, 0.0])], floats(&[NAN, -1.0, 0.0]))),
        ("negative_power", operator(POW, &[], &[ints(&[3, -1, 1]), ints(&[-1, -3, -2])], ints(&[0, -1, 1]))),
        ("least_of_only_nan", operator(ARG_MIN, &[], &[floats(&[NAN; 20]), ints(&[0])], ints(&[0]))),
    ]
}

pub fn source(out: &Path) -> String {
    let module = |(name, mut graph): (&str, Graph)| {
        let path = out.join(format!("{name}.tflite"));
        for (extension, tensor) in [("inputs", graph.inputs[0]), ("outputs", graph.outputs[0])] {
            fs::write(path.with_extension(extension), std::mem::take(&mut graph.tensors[tensor].data)).unwrap();
        }
        fs::write(&path, write(&[graph], Layout::default())).unwrap();
        variants::module(&path, &[SCALAR, WIDEST], out)
    };
    true_answers().into_iter().chain(other_edges()).map(module).collect()
}
