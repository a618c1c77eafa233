//! The rotation that ai-edge-quantizer puts before low-bit weights, to spread outliers over a row.

use super::linear::dense::multiply;
use super::prelude::*;

/// So many neighbours are mixed by a product, since butterflies between them would not fill a vector.
const NEIGHBOURS: usize = 16;
/// How many such groups each later stage mixes.
const RADIX: usize = 4;

/// Sylvester's matrix, times `scale`.
fn matrix(builder: &mut Builder, size: usize, scale: f32) -> Result<View> {
    let entry = |at: usize| if ((at / size) & (at % size)).count_ones().is_multiple_of(2) { scale } else { -scale };
    builder.once(("hadamard", size, scale.to_bits()), |builder| {
        Ok(builder.floats((0..size * size).map(entry))?.split_axis(0, size))
    })
}

/// The Walsh-Hadamard transform of each run of `hadamard_size` elements. As in LiteRT, the option
/// `random_binary_vector` has no effect.
pub fn rotate(builder: &mut Builder, call: &Call) -> Result<View> {
    let x = call.input(0)?;
    let size = call.size("hadamard_size")?;
    ensure!(x.dtype == DType::F32, "operands of type {} are not supported", x.dtype);
    ensure!(
        size.is_power_of_two() && x.last_dim()?.is_multiple_of(size),
        "its size {size} must be a power of two that divides the last axis of shape {:?}",
        x.dims
    );
    let mut mixed = size.min(NEIGHBOURS);
    let rows = builder.reshape(&x, &[x.len() / mixed, mixed])?;
    let weights = matrix(builder, mixed, 1.0 / (size as f32).sqrt())?;
    let mut result = multiply(builder, &rows, &weights)?;
    while mixed < size {
        let radix = RADIX.min(size / mixed);
        let groups = builder.reshape(&result, &[x.len() / mixed / radix, radix, mixed])?;
        let signs = matrix(builder, radix, 1.0)?;
        let term = |at: usize| builder.read(&groups.slice(1, at, 1)) * builder.read(&signs.slice(1, at, 1));
        let sum = (1..radix).map(term).fold(term(0), |sum, term| sum + term);
        result = builder.map(DType::F32, &sum)?;
        mixed *= radix;
    }
    builder.reshape(&result, &x.dims)
}
