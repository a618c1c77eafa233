//! When a 3x3 convolution runs by Winograd's method, and its weights in that form.

use crate::error::Result;
use crate::ir::{Builder, DType, View};
use tflite_aot_runtime::kernels::Winograd;

/// The transformed tiles of one batch should stay in the second-level cache.
const BATCH_BYTES: usize = 256 << 10;

/// The most that the method may add to a model's weights, because rustc needs many times their size. The first
/// layers get it, which usually have the most work for each weight.
pub const GROWTH_BYTES: usize = 64 << 20;

/// For weights `[.., columns, 3, 3, channels]` and an output of `lines` by `rows`.
pub fn pays(g: &Builder, weights: &View, lines: usize, rows: usize) -> bool {
    let &[.., columns, 3, 3, channels] = &weights.dims[..] else { return false };
    let lanes = g.target.lanes();
    // In multiply-accumulates of a vector. The weights grow fourfold, and each batch has to load them all.
    let (tiles, vectors) = (lines.div_ceil(4) * rows.div_ceil(4), columns.div_ceil(lanes));
    let transforms = 160 * channels.div_ceil(lanes) + 130 * vectors;
    let winograd = (tiles + 4) * 36 * channels * vectors + tiles * transforms;
    let direct = lines * rows * 9 * channels * columns.max(11) / lanes;
    // Narrow weights stay narrow.
    !g.target.is_small()
        && weights.dtype == DType::F32
        && g.is_constant(weights)
        && lines.min(rows) >= 4
        && columns >= 8
        && 5 * winograd < 4 * direct
}

/// The number of tiles to take at once, given the cost of multiplying so many at one point.
pub fn batch(tiles: usize, channels: usize, columns: usize, lanes: usize, cost: impl Fn(usize) -> usize) -> usize {
    let weight_vectors = channels * columns.div_ceil(lanes);
    // While the weights fit in the first-level cache, the tiles should too.
    let bytes = if 36 * 4 * lanes * weight_vectors <= 40 << 10 { BATCH_BYTES / 4 } else { BATCH_BYTES };

    let most = (bytes / (36 * 4 * (channels + columns))).clamp(12, 48).min(tiles);
    (1..=most)
        .min_by_key(|&batch| {
            tiles.div_ceil(batch) * (cost(batch) + 2 * weight_vectors + 5 * batch * channels.div_ceil(lanes))
        })
        .unwrap_or(1)
}

/// Constant weights `[columns, 3, 3, channels]` as `[45, columns, channels]`: the 36 points, and then the 9 taps.
pub fn transform(g: &mut Builder, weights: &View) -> Result<View> {
    let ([columns, .., channels], factors) = (weights.shape::<4>()?, Winograd::weight_transform());
    let values = g.values(&weights.permute(&[0, 3, 1, 2])).unwrap_or_default();
    let (plane, mut transformed) = (columns * channels, vec![0_f32; 45 * columns * channels]);
    let dot = |factors: &[f64; 3], x: &[f64; 3]| factors[0] * x[0] + factors[1] * x[1] + factors[2] * x[2];
    for (filter, taps) in values.as_chunks::<9>().0.iter().enumerate() {
        let rows = [0, 3, 6].map(|start| [taps[start].float(), taps[start + 1].float(), taps[start + 2].float()]);
        for (tap, weight) in taps.iter().enumerate() {
            transformed[(36 + tap) * plane + filter] = weight.float() as f32;
        }
        for (x, across) in factors.iter().enumerate() {
            let column = [dot(across, &rows[0]), dot(across, &rows[1]), dot(across, &rows[2])];
            for (y, down) in factors.iter().enumerate() {
                transformed[(6 * y + x) * plane + filter] = dot(down, &column) as f32;
            }
        }
    }
    g.constant(DType::F32, &[45, columns, channels], bytemuck::cast_slice(&transformed).to_vec())
}
