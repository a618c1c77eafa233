//! Float layers with int8, int4 or int2 weights, and their answers in `f64` arithmetic.

use crate::variants::{self, Variant};
use crate::{AVX_VNNI, AVX2, DSP, SCALAR, SSE2, WIDEST};
use std::path::Path;
use test_models::Field::{Byte, Float, Int};
use test_models::schema::*;
use test_models::{Graph, Id, Layout, Tensor, write};

const FLOAT: Variant = ("Float", |options| options.float_activations = true);

struct Case {
    graph: Graph,
    input: Vec<u8>,
    expected: Vec<f32>,
}

pub fn source(out: &Path) -> String {
    let cases = [
        ("int8_dense", dense([13, 50, 67], int8)),
        ("int8_convolution", convolution()),
        ("int4_dense", dense([13, 50, 67], low_bit::<4, 0>)),
        ("int2_dense", dense([3, 19, 70], low_bit::<2, 0>)),
        ("int4_blocks", dense([13, 50, 96], low_bit::<4, 32>)),
        ("int2_blocks", dense([1, 80, 128], low_bit::<2, 64>)),
        ("int4_lookup", lookup(low_bit::<4, 0>, false)),
        ("int2_tied_lookup", lookup(low_bit::<2, 0>, true)),
        ("int4_blocks_tied_lookup", lookup(low_bit::<4, 32>, true)),
        ("long_attention", attention(70, 67)),
        ("short_attention", attention(3, 35)),
    ];
    String::from_iter(cases.map(|(name, case)| {
        let path = out.join(format!("{name}.tflite"));
        std::fs::write(&path, write(&[case.graph], Layout::default())).unwrap();
        std::fs::write(path.with_extension("inputs"), case.input).unwrap();
        std::fs::write(path.with_extension("expected"), bytemuck::cast_slice(&case.expected)).unwrap();
        variants::module(&path, &[SCALAR, SSE2, AVX2, AVX_VNNI, WIDEST, DSP, FLOAT], out)
    }))
}

/// Numbers below `limit` in no order.
fn scattered(len: usize, limit: usize) -> impl Iterator<Item = i32> {
    (0..len).map(move |at| ((at * at * 31 + at * 7 + at / 5) % limit) as i32)
}

/// 256 evenly spaced values that include zero and both ends, so that rounding to 8 bits loses nothing.
fn on_a_grid(len: usize, step: f32, zero: i32) -> impl Iterator<Item = f32> {
    [0, 255].into_iter().chain(scattered(len - 2, 256)).map(move |level| (level - zero) as f32 * step)
}

/// The weights' tensor, and the numbers that they stand for.
fn int8(graph: &mut Graph, shape: &[usize]) -> (Id, Vec<f32>) {
    let len: usize = shape.iter().product();
    let values = Vec::from_iter(scattered(len, 255).map(|value| (value - 127) as i8));
    let scales = Vec::from_iter((0..shape[0]).map(|channel| 0.01 + channel as f32 / 500.0));
    let real = values.iter().enumerate().map(|(at, &value)| f32::from(value) * scales[at / (len / shape[0])]).collect();
    (graph.tensor(Tensor { scales, ..Tensor::new(Type::I8, shape).holding(&values) }), real)
}

/// With a scale for each `BLOCK`, or for each row if that is zero. The first weights are the lowest, which is the most
/// that a short sum must hold.
fn low_bit<const BITS: usize, const BLOCK: usize>(graph: &mut Graph, shape: &[usize]) -> (Id, Vec<f32>) {
    /// 0.25, 0.5, 1 and -2.
    const SCALES: [(u16, f32); 4] = [(0x3400, 0.25), (0x3800, 0.5), (0x3c00, 1.0), (0xc000, -2.0)];
    let len = shape[0] * shape[1];
    let levels = 1 << BITS;
    let mut values = Vec::from_iter(scattered(len, 17).map(|value| value % levels - levels / 2));
    values[..32].fill(-levels / 2);
    let (block, choices) = if BLOCK == 0 { (shape[1], 3) } else { (BLOCK, 4) };
    let scales = Vec::from_iter(scattered(len / block, 7).map(|choice| SCALES[choice as usize % choices]));
    let real = values.iter().enumerate().map(|(at, &value)| value as f32 * scales[at / block].1).collect();
    let byte = |values: &[i32]| values.iter().rev().fold(0, |byte, value| byte << BITS | value & (levels - 1)) as u8;
    let data = values.chunks(8 / BITS).map(byte).collect();
    let mut tensor = Tensor { data, ..Tensor::new(if BITS == 4 { Type::I4 } else { Type::I2 }, shape) };
    let (bits, scales): (Vec<u16>, _) = scales.into_iter().unzip();
    match BLOCK {
        0 => tensor.scales = scales,
        _ => {
            tensor.blocks =
                Some((block, graph.tensor(Tensor::new(Type::F16, &[shape[0], shape[1] / block]).holding(&bits))))
        }
    }
    (graph.tensor(tensor), real)
}

/// Makes a tensor of weights of some shape.
type Weights = fn(&mut Graph, &[usize]) -> (Id, Vec<f32>);

/// Each of `rows` times each of `columns`.
fn products(rows: &[f32], columns: &[f32], depth: usize) -> Vec<f32> {
    rows.chunks(depth).flat_map(|row| columns.chunks(depth).map(|column| dot(row.iter().copied(), column))).collect()
}

fn dot(first: impl Iterator<Item = f32>, second: &[f32]) -> f32 {
    first.zip(second).map(|(x, &weight)| f64::from(x) * f64::from(weight)).sum::<f64>() as f32
}

fn dense([rows, columns, depth]: [usize; 3], weights: Weights) -> Case {
    let mut graph = Graph::default();
    let input = graph.input(Tensor::f32(&[rows, depth]));
    let (weights, real) = weights(&mut graph, &[columns, depth]);
    let output = graph.apply(FULLY_CONNECTED, &[], &[input, weights, Graph::ABSENT], Tensor::f32(&[rows, columns]));
    let row = |row: usize| match row {
        // All its values round to 255.
        1 => vec![3.0; depth],
        2 => vec![0.0; depth],
        _ => on_a_grid(depth, 0.25 + row as f32 / 8.0, 20 * row as i32).collect(),
    };
    let input = Vec::from_iter((0..rows).flat_map(row));
    Case {
        graph: graph.returning(&[output]),
        expected: products(&input, &real, depth),
        input: bytemuck::cast_slice(&input).to_vec(),
    }
}

/// Two images of different ranges under a padded window of three.
fn convolution() -> Case {
    const WIDTH: usize = 9;
    const CHANNELS: usize = 19;
    const FILTERS: usize = 52;
    const SAME: u8 = 0;
    let mut graph = Graph::default();
    let input = graph.input(Tensor::f32(&[2, 1, WIDTH, CHANNELS]));
    let (weights, real) = int8(&mut graph, &[FILTERS, 1, 3, CHANNELS]);
    let bias = graph.tensor(Tensor::f32(&[FILTERS]).holding(&[0.0_f32; FILTERS]));
    let options = [Byte(SAME), Int(1), Int(1)];
    let output = graph.apply(CONV_2D, &options, &[input, weights, bias], Tensor::f32(&[2, 1, WIDTH, FILTERS]));
    let input = Vec::from_iter(on_a_grid(WIDTH * CHANNELS, 0.5, 100).chain(on_a_grid(WIDTH * CHANNELS, 0.3, 7)));
    let mut expected = Vec::new();
    for image in input.chunks(WIDTH * CHANNELS) {
        let padded = [&[0.0; CHANNELS], image, &[0.0; CHANNELS]].concat();
        for window in padded.windows(3 * CHANNELS).step_by(CHANNELS) {
            expected.extend(real.chunks(3 * CHANNELS).map(|weights| dot(window.iter().copied(), weights)));
        }
    }
    Case { graph: graph.returning(&[output]), expected, input: bytemuck::cast_slice(&input).to_vec() }
}

/// If it `is_tied`, the table is also the weights of a layer, whose input is zero and whose sums are added.
fn lookup(weights: Weights, is_tied: bool) -> Case {
    const SIDE: usize = 96;
    let indices = [SIDE as i32 - 1, 0, 19];
    let result = || Tensor::f32(&[indices.len(), SIDE]);
    let mut graph = Graph::default();
    let input = graph.input(Tensor::i32(&[indices.len()]));
    let mut input_bytes = bytemuck::cast_slice(&indices).to_vec();
    let (table, real) = weights(&mut graph, &[SIDE, SIDE]);
    let mut output = graph.apply(EMBEDDING_LOOKUP, &[], &[input, table], result());
    if is_tied {
        let zeros = graph.input(result());
        input_bytes.extend(vec![0; result().elements() * size_of::<f32>()]);
        let sums = graph.apply(FULLY_CONNECTED, &[], &[zeros, table, Graph::ABSENT], result());
        output = graph.apply(ADD, &[], &[output, sums], result());
    }
    let expected = indices.iter().flat_map(|&index| &real[index as usize * SIDE..][..SIDE]).copied().collect();
    Case { graph: graph.returning(&[output]), expected, input: input_bytes }
}

/// One head, whose keys are its values too.
fn attention(queries: usize, keys: usize) -> Case {
    const DEPTH: usize = 51;
    let mut graph = Graph::default();
    let (weights, real) = int8(&mut graph, &[DEPTH, DEPTH]);
    let mut input = Vec::new();
    let mut project = |rows: usize, zero: i32| {
        let rows_input = graph.input(Tensor::f32(&[rows, DEPTH]));
        let turned = |row: usize| {
            let mut values = Vec::from_iter(on_a_grid(DEPTH, 0.5, zero + row as i32));
            values.rotate_left(row % DEPTH);
            values
        };
        let values = Vec::from_iter((0..rows).flat_map(turned));
        input.extend_from_slice(bytemuck::cast_slice(&values));
        let operands = [rows_input, weights, Graph::ABSENT];
        (graph.apply(FULLY_CONNECTED, &[], &operands, Tensor::f32(&[rows, DEPTH])), products(&values, &real, DEPTH))
    };
    let (query_tensor, query_values) = project(queries, 90);
    let (key_tensor, key_values) = project(keys, 100);
    let scores = products(&query_values, &key_values, DEPTH);
    let beta = 4.0 / scores.iter().fold(0.0, |most, score| score.abs().max(most));
    let square = || Tensor::f32(&[queries, keys]);
    let score_tensor = graph.apply(BATCH_MATMUL, &[Byte(0), Byte(1)], &[query_tensor, key_tensor], square());
    let probabilities = graph.apply(SOFTMAX, &[Float(beta)], &[score_tensor], square());
    let output = graph.apply(BATCH_MATMUL, &[], &[probabilities, key_tensor], Tensor::f32(&[queries, DEPTH]));
    let mut expected = Vec::new();
    for row in scores.chunks(keys) {
        let exponentials = Vec::from_iter(row.iter().map(|score| (beta * score).exp()));
        let sum: f32 = exponentials.iter().sum();
        expected.extend((0..DEPTH).map(|at| dot(key_values[at..].iter().copied().step_by(DEPTH), &exponentials) / sum));
    }
    Case { graph: graph.returning(&[output]), expected, input }
}
