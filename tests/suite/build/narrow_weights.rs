//! Float layers with int8 or blockwise int4 weights, and their answers in `f64` arithmetic.

use crate::variants::{self, Variant};
use crate::{AVX_VNNI, AVX2, DSP, SCALAR, SSE2, WIDEST};
use std::path::Path;
use test_models::Field::{Byte, Int};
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
        ("int4_dense", dense([13, 50, 96], |graph, shape| int4(graph, shape, 32))),
        ("int4_vector", dense([1, 80, 128], |graph, shape| int4(graph, shape, 64))),
        ("int4_lookup", lookup()),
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

/// The first block is all -8, the most that a short sum must hold.
fn int4(graph: &mut Graph, shape: &[usize], block: usize) -> (Id, Vec<f32>) {
    /// 0.25, 0.5, 1 and -2.
    const SCALES: [(u16, f32); 4] = [(0x3400, 0.25), (0x3800, 0.5), (0x3c00, 1.0), (0xc000, -2.0)];
    let len = shape[0] * shape[1];
    let mut values = Vec::from_iter(scattered(len, 17).map(|value| value % 16 - 8));
    values[..block].fill(-8);
    let scales = Vec::from_iter(scattered(len / block, 7).map(|choice| SCALES[choice as usize % 4]));
    let real = values.iter().enumerate().map(|(at, &value)| value as f32 * scales[at / block].1).collect();
    let bits = Vec::from_iter(scales.iter().map(|(bits, _)| *bits));
    let scales = graph.tensor(Tensor::new(Type::F16, &[shape[0], shape[1] / block]).holding(&bits));
    let data = values.chunks(2).map(|pair| (pair[0] & 0xf | pair[1] << 4) as u8).collect();
    (graph.tensor(Tensor { blocks: Some((block, scales)), data, ..Tensor::new(Type::I4, shape) }), real)
}

fn dot(first: impl Iterator<Item = f32>, second: &[f32]) -> f32 {
    first.zip(second).map(|(x, &weight)| f64::from(x) * f64::from(weight)).sum::<f64>() as f32
}

fn dense([rows, columns, depth]: [usize; 3], weights: fn(&mut Graph, &[usize]) -> (Id, Vec<f32>)) -> Case {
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
    let expected =
        input.chunks(depth).flat_map(|row| real.chunks(depth).map(|weights| dot(row.iter().copied(), weights)));
    Case {
        graph: graph.returning(&[output]),
        expected: expected.collect(),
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

fn lookup() -> Case {
    const DEPTH: usize = 96;
    let indices = [6_i32, 0, 3];
    let mut graph = Graph::default();
    let input = graph.input(Tensor::i32(&[indices.len()]));
    let (table, real) = int4(&mut graph, &[7, DEPTH], 32);
    let output = graph.apply(EMBEDDING_LOOKUP, &[], &[input, table], Tensor::f32(&[indices.len(), DEPTH]));
    let expected = indices.iter().flat_map(|&index| &real[index as usize * DEPTH..][..DEPTH]).copied().collect();
    Case { graph: graph.returning(&[output]), expected, input: bytemuck::cast_slice(&indices).to_vec() }
}
