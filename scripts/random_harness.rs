// Runs one of many generated models, named by its argument, on the raw calls from standard input.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::io::{Read, Write};
use tflite_aot_runtime::Tensor;

fn receive(place: &mut impl Tensor<Element: Pod>, inputs: &mut &[u8]) {
    inputs.read_exact(cast_slice_mut(place.flat_mut())).unwrap();
}

fn send(output: &impl Tensor<Element: Pod>) {
    std::io::stdout().write_all(cast_slice(output.flat())).unwrap();
}

/// Makes every float of an instance NaN, which shows a read of memory that no step wrote.
fn spoil<Model>(model: &mut Model) {
    // SAFETY: an instance is nothing but bytes.
    unsafe { (&raw mut *model).write_bytes(0xff, 1) };
}

fn main() {
    let mut inputs = Vec::new();
    std::io::stdin().read_to_end(&mut inputs).unwrap();
    run(&std::env::args().nth(1).unwrap(), &inputs);
}

include!("models.rs");
