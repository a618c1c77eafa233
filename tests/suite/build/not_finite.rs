//! Small float models for inputs of infinity and NaN. All their weights are 1.

use crate::{WIDEST, variants};
use std::path::Path;
use test_models::Field::{Byte, Float, Int};
use test_models::schema::*;
use test_models::{Graph, Id, Layout, Tensor, write};

const RELU: u8 = 1;
const RELU_N1_TO_1: u8 = 2;
const TANH: u8 = 4;

pub fn source(out: &Path) -> String {
    let models = [
        ("bilinear", bilinear()),
        ("rnn_relu", rnn(RELU)),
        ("rnn_relu_n1_to_1", rnn(RELU_N1_TO_1)),
        ("lstm", lstm(0.0)),
        ("lstm_clipped", lstm(1.5)),
    ];
    String::from_iter(models.map(|(name, graph)| {
        let path = out.join(format!("{name}.tflite"));
        std::fs::write(&path, write(&[graph], Layout::default())).unwrap();
        variants::module(&path, &[WIDEST], out)
    }))
}

fn ones(graph: &mut Graph, shape: &[usize]) -> Id {
    graph.tensor(Tensor::f32(shape).holding(&vec![1.0_f32; shape.iter().product()]))
}

fn state(graph: &mut Graph) -> Id {
    graph.tensor(Tensor { is_variable: true, ..Tensor::f32(&[1, 1]) })
}

/// From four pixels to one, at their middle.
fn bilinear() -> Graph {
    let mut graph = Graph::default();
    let inputs = [graph.input(Tensor::f32(&[1, 2, 2, 1])), graph.ints(&[1, 1])];
    let half_pixel_centers = [Int(0), Int(0), Byte(0), Byte(1)];
    let output = graph.apply(RESIZE_BILINEAR, &half_pixel_centers, &inputs, Tensor::f32(&[1; 4]));
    graph.returning(&[output])
}

/// One step of four features, and one unit.
fn rnn(activation: u8) -> Graph {
    let mut graph = Graph::default();
    let mut inputs = vec![graph.input(Tensor::f32(&[1, 1, 4]))];
    inputs.extend([&[1, 4][..], &[1, 1], &[1]].map(|shape| ones(&mut graph, shape)));
    inputs.push(state(&mut graph));
    let options = [Byte(0), Byte(activation)];
    let output = graph.apply(UNIDIRECTIONAL_SEQUENCE_RNN, &options, &inputs, Tensor::f32(&[1; 3]));
    graph.returning(&[output])
}

/// One step of four features, and one unit with a projection.
fn lstm(projection_clip: f32) -> Graph {
    let mut graph = Graph::default();
    let input = graph.input(Tensor::f32(&[1, 1, 4]));
    let [weights, recurrent, biases] = [&[1, 4][..], &[1, 1], &[1]].map(|shape| [ones(&mut graph, shape); 4]);
    let peepholes = [Graph::ABSENT; 3];
    let projection = [ones(&mut graph, &[1, 1]), Graph::ABSENT];
    let states = [state(&mut graph), state(&mut graph)];
    let inputs = [&[input][..], &weights, &recurrent, &peepholes, &biases, &projection, &states].concat();
    let options = [Byte(TANH), Float(0.0), Float(projection_clip)];
    let output = graph.apply(UNIDIRECTIONAL_SEQUENCE_LSTM, &options, &inputs, Tensor::f32(&[1; 3]));
    graph.returning(&[output])
}
