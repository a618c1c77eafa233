//! Float layers whose every output must depend on its own window alone, and an update that overwrites a whole tensor.

use crate::{WIDEST, variants};
use std::path::Path;
use test_models::Field::{Byte, Int};
use test_models::schema::*;
use test_models::{Graph, Layout, Tensor, write};

const SIDE: usize = 24;
const SAME: u8 = 0;

pub fn source(out: &Path) -> String {
    let models =
        [("wide", convolution(32)), ("narrow", convolution(2)), ("depthwise", depthwise(2)), ("update", update())];
    String::from_iter(models.map(|(name, graph)| {
        let path = out.join(format!("window_{name}.tflite"));
        std::fs::write(&path, write(&[graph], Layout::default())).unwrap();
        variants::module(&path, &[WIDEST], out)
    }))
}

/// A 3x3 layer with weights of 1, which keeps the shape of its image.
fn layer(builtin: Builtin, options: &[test_models::Field], filters: usize, channels: usize) -> Graph {
    let mut graph = Graph::default();
    let image = Tensor::f32(&[1, SIDE, SIDE, channels]);
    let weights = Tensor::f32(&[filters, 3, 3, channels]).holding(&vec![1.0_f32; filters * 9 * channels]);
    let bias = Tensor::f32(&[channels]).holding(&vec![0.0_f32; channels]);
    let inputs = [graph.input(image.clone()), graph.tensor(weights), graph.tensor(bias)];
    let output = graph.apply(builtin, options, &inputs, image);
    graph.returning(&[output])
}

fn convolution(channels: usize) -> Graph {
    layer(CONV_2D, &[Byte(SAME), Int(1), Int(1)], channels, channels)
}

fn depthwise(channels: usize) -> Graph {
    layer(DEPTHWISE_CONV_2D, &[Byte(SAME), Int(1), Int(1), Int(1)], 1, channels)
}

/// `-update`, by way of writing `update` over all of `|operand|`.
fn update() -> Graph {
    let mut graph = Graph::default();
    let vector = || Tensor::f32(&[2]);
    let [operand, update] = [graph.input(vector()), graph.input(vector())];
    let inputs = [graph.apply(ABS, &[], &[operand], vector()), update, graph.ints(&[0])];
    let updated = graph.apply(DYNAMIC_UPDATE_SLICE, &[], &inputs, vector());
    let output = graph.apply(NEG, &[], &[updated], vector());
    graph.returning(&[output])
}
