//! 3x3 layers of `i8` that suit Winograd's method, with sums up to its limit and past it.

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
    /// The sums are divided by two to this power.
    shift: u32,
    weight: fn(usize) -> i8,
    input: fn(usize) -> i8,
}

const LAYERS: [Layer; 4] = [
    Layer { name: "uneven", image: [13, 18], channels: 68, filters: 40, shift: 12, weight: noise, input: noise },
    Layer { name: "deep", image: [8, 9], channels: 256, filters: 32, shift: 14, weight: noise, input: extreme },
    // 9 * 112 * 128 * 255 is just below 2^25.
    Layer { name: "full", image: [24, 24], channels: 112, filters: 32, shift: 18, weight: |_| -128, input: |_| 127 },
    Layer { name: "too_full", image: [24, 24], channels: 128, filters: 32, shift: 18, weight: |_| 127, input: |_| 127 },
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
        let inputs = Vec::from_iter((0..height * width * layer.channels).map(|index| (layer.input)(index) as u8));
        std::fs::write(&path, write(&[layer.graph()], Layout::default())).unwrap();
        std::fs::write(path.with_extension("inputs"), inputs).unwrap();
        std::fs::write(path.with_extension("expected"), layer.expected()).unwrap();
        variants::module(&path, &[SSE2, AVX2, AVX_VNNI, WIDEST, THREADED], out)
    }))
}

impl Layer {
    fn graph(&self) -> Graph {
        let mut graph = Graph::default();
        let [height, width] = self.image;
        let weights = Vec::from_iter((0..self.filters * 9 * self.channels).map(self.weight));
        let weights = Tensor::i8(&[self.filters, 3, 3, self.channels], 1.0, 0).holding(&weights);
        let operands = [graph.input(Tensor::i8(&[1, height, width, self.channels], 1.0, 0)), graph.tensor(weights)];
        let result = Tensor::i8(&[1, height, width, self.filters], (1 << self.shift) as f32, 0);
        let output = graph.apply(CONV_2D, &[Byte(SAME), Int(1), Int(1)], &operands, result);
        graph.returning(&[output])
    }

    fn expected(&self) -> Vec<u8> {
        let [height, width] = self.image;
        let result = |index: usize| {
            let pixel = index / self.filters;
            self.rescaled(self.sum(pixel / width, pixel % width, index % self.filters)) as u8
        };
        Vec::from_iter((0..height * width * self.filters).map(result))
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

    /// The reference halves a sum with ties upwards, and divides by the rest with ties away from zero.
    fn rescaled(&self, sum: i32) -> i8 {
        let half = (sum + 1) >> 1;
        (f64::from(half) / f64::from(1 << (self.shift - 1))).round() as i8
    }
}
