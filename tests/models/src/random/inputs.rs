//! The values of inputs and constants.

use super::pick;
use crate::schema::Type;
use crate::{Graph, Tensor};
use fastrand::Rng;

#[derive(Clone, Copy)]
pub enum Pattern {
    Ordinary,
    /// A rectangle of pixels is zero, as under a mask.
    BlockOfZeros,
    OneHuge,
    OneInfinite,
    OneNan,
}

/// The bytes of all inputs of one call. The first input has the pattern, and each other may.
pub fn of_call(rng: &mut Rng, graph: &Graph, pattern: Pattern) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (position, &input) in graph.inputs.iter().enumerate() {
        let tensor = &graph.tensors[input];
        let has_pattern = tensor.kind != Type::I32 && (position == 0 || rng.bool());
        bytes.extend(if has_pattern { with_pattern(rng, tensor, pattern) } else { ordinary(rng, tensor) });
    }
    bytes
}

/// Floats within ±2, any bytes, or integers that suit a count or an index and may be out of its range.
pub fn ordinary(rng: &mut Rng, tensor: &Tensor) -> Vec<u8> {
    let elements = 0..tensor.elements();
    match tensor.kind {
        Type::F32 => elements.flat_map(|_| (4.0 * rng.f32() - 2.0).to_le_bytes()).collect(),
        Type::I32 => elements.flat_map(|_| rng.i32(-1..5).to_le_bytes()).collect(),
        _ => elements.map(|_| rng.u8(..)).collect(),
    }
}

fn with_pattern(rng: &mut Rng, tensor: &Tensor, pattern: Pattern) -> Vec<u8> {
    let sign = pick(rng, &[1.0, -1.0]);
    let value = match pattern {
        Pattern::Ordinary => return ordinary(rng, tensor),
        Pattern::BlockOfZeros => 0.0,
        Pattern::OneHuge => sign * pick(rng, &[1e3, 1e5, 1e7, 1e9]),
        Pattern::OneInfinite => sign * f32::INFINITY,
        Pattern::OneNan => f32::NAN,
    };
    // One byte at its limit is nothing special, so a whole block gets it.
    let is_block = value == 0.0 || tensor.kind != Type::F32;
    let places = if is_block { block(rng, tensor) } else { vec![rng.usize(..tensor.elements())] };
    let element = encode(tensor, value);
    let mut bytes = ordinary(rng, tensor);
    for place in places {
        bytes[place * element.len()..][..element.len()].copy_from_slice(&element);
    }
    bytes
}

/// The elements of a rectangle of pixels, in all images and channels.
fn block(rng: &mut Rng, tensor: &Tensor) -> Vec<usize> {
    let [_, height, width, channels] = tensor.shape[..].try_into().unwrap();
    let [rows, columns] = [height, width].map(|side| {
        let length = rng.usize(side.div_ceil(3)..=side);
        let start = rng.usize(..=side - length);
        start..start + length
    });
    let is_inside = |element: &usize| {
        let pixel = element / channels;
        rows.contains(&(pixel / width % height)) && columns.contains(&(pixel % width))
    };
    (0..tensor.elements()).filter(is_inside).collect()
}

/// The bytes of the element that is nearest to `value`.
fn encode(tensor: &Tensor, value: f32) -> Vec<u8> {
    let quantized = || value / tensor.scales[0] + tensor.zero_point as f32;
    match tensor.kind {
        Type::I8 => vec![quantized() as i8 as u8],
        Type::U8 => vec![quantized() as u8],
        _ => value.to_le_bytes().to_vec(),
    }
}
