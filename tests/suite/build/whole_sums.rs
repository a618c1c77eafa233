//! 3x3 layers of whole numbers that suit Winograd's method: in `i8` with sums up to its limit and past it, and in floats.

use crate::{AVX_VNNI, AVX2, SSE2, THREADED, WIDEST, variants};
use std::path::Path;
use test_models::Field::{Byte, Int};
use test_models::schema::*;
use test_models::{Graph, Layout, Tensor, write};

const SAME: u8 = 0;

struct Layer {
    name: &'static str,
    image: [usize; 2],
    channels: usize,
    filters: usize,
    /// The sums of `i8` are divided by two to this power. Without it, the layer has floats.
    shift: Option<u32>,
    weight: fn(usize) -> i8,
    input: fn(usize) -> i8,
}

const DEEP: Layer =
    Layer { name: "deep", image: [14, 14], channels: 256, filters: 32, shift: Some(14), weight: noise, input: extreme };
/// 9 * 112 * 128 * 255 is just below 2^25.
const FULL: Layer =
    Layer { name: "full", image: [24, 24], channels: 112, shift: Some(18), weight: |_| -128, input: |_| 127, ..DEEP };

const LAYERS: [Layer; 6] = [
    DEEP,
    Layer { name: "uneven", image: [13, 18], channels: 68, filters: 40, shift: Some(12), input: noise, ..DEEP },
    Layer { name: "seven_tiles", image: [4, 28], ..DEEP },
    FULL,
    Layer { name: "too_full", channels: 128, weight: |_| 127, ..FULL },
    // Its first lines are zeros, so that their tiles are computed directly.
    Layer { name: "floats", filters: 120, shift: None, input: |at| if at < 8000 { 0 } else { noise(at) }, ..DEEP },
];

fn noise(index: usize) -> i8 {
    ((index as u64 * index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as i8
}

fn extreme(index: usize) -> i8 {
    if noise(index) < 0 { i8::MIN } else { i8::MAX }
}

pub fn source(out: &Path) -> String {
    String::from_iter(LAYERS.iter().map(|layer| {
        let path = out.join(format!("whole_{}.tflite", layer.name));
        let [height, width] = layer.image;
        let inputs = Vec::from_iter((0..height * width * layer.channels).map(layer.input));
        std::fs::write(&path, write(&[layer.graph()], Layout::default())).unwrap();
        std::fs::write(path.with_extension("inputs"), layer.stored(&inputs)).unwrap();
        std::fs::write(path.with_extension("expected"), layer.expected()).unwrap();
        variants::module(&path, &[SSE2, AVX2, AVX_VNNI, WIDEST, THREADED], out)
    }))
}

impl Layer {
    fn tensor(&self, shape: &[usize], scale: f32) -> Tensor {
        if self.shift.is_some() { Tensor::i8(shape, scale, 0) } else { Tensor::f32(shape) }
    }

    fn stored(&self, values: &[i8]) -> Vec<u8> {
        match self.shift {
            Some(_) => Vec::from_iter(values.iter().map(|&value| value as u8)),
            None => Vec::from_iter(values.iter().flat_map(|&value| f32::from(value).to_le_bytes())),
        }
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::default();
        let [height, width] = self.image;
        let weights = Vec::from_iter((0..self.filters * 9 * self.channels).map(self.weight));
        let weights = self.tensor(&[self.filters, 3, 3, self.channels], 1.0).holding(&self.stored(&weights));
        let operands = [graph.input(self.tensor(&[1, height, width, self.channels], 1.0)), graph.tensor(weights)];
        let result = self.tensor(&[1, height, width, self.filters], (1 << self.shift.unwrap_or(0)) as f32);
        let output = graph.apply(CONV_2D, &[Byte(SAME), Int(1), Int(1)], &operands, result);
        graph.returning(&[output])
    }

    fn expected(&self) -> Vec<u8> {
        let [height, width] = self.image;
        let sums = (0..height * width * self.filters).map(|index| {
            let pixel = index / self.filters;
            self.sum(pixel / width, pixel % width, index % self.filters)
        });
        match self.shift {
            Some(shift) => Vec::from_iter(sums.map(|sum| rescaled(sum, shift) as u8)),
            None => Vec::from_iter(sums.flat_map(|sum| (sum as f32).to_le_bytes())),
        }
    }

    fn sum(&self, line: usize, row: usize, filter: usize) -> i32 {
        let [height, width] = self.image;
        let mut sum = 0;
        for tap in 0..9 {
            let y = (line + tap / 3).wrapping_sub(1);
            let x = (row + tap % 3).wrapping_sub(1);
            for channel in 0..if y < height && x < width { self.channels } else { 0 } {
                let input = (self.input)((y * width + x) * self.channels + channel);
                sum += i32::from(input) * i32::from((self.weight)((filter * 9 + tap) * self.channels + channel));
            }
        }
        sum
    }
}

/// The reference halves a sum with ties upwards, and divides by the rest with ties away from zero.
fn rescaled(sum: i32, shift: u32) -> i8 {
    let half = (sum + 1) >> 1;
    (f64::from(half) / f64::from(1 << (shift - 1))).round() as i8
}
