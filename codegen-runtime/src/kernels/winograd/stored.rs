//! The method for floats, with weights that were transformed at build time.

use super::float::{convolve_directly, transform_inputs, transform_output};
use super::{Taps, Tiles, finish_tile};
use crate::counting::{counted, lesser};
use crate::element::Access;
use crate::kernels::matmul::{Matmul, Panels, matmul_beside};
use crate::kernels::tile::{Axis, Tiling, lanes_at};
use crate::memory::{part, part_mut, tail};
use crate::simd::{MAX_LANES, Simd};

/// A convolution whose window steps as its lines and rows do. There are at least four of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredWinograd {
    pub lines: Axis,
    pub rows: Axis,
    pub channels: usize,
    pub columns: usize,
    /// How many 4x4 tiles are transformed and multiplied together: at most 64.
    pub batch: usize,
    /// The weights are a matrix for each of the 36 points and then for each of the 9 taps, in panels of this many columns.
    pub panel: usize,
    pub matrix_stride: usize,
    /// Whether the images are too large for the cache.
    pub prefetch_images: bool,
    /// The same for the weights.
    pub prefetch_weights: bool,
}

impl StoredWinograd {
    #[inline(always)]
    const fn tiles(self) -> Tiles {
        Tiles { lines: self.lines, rows: self.rows, groups: self.channels, batch: self.batch }
    }

    /// The scratch space for one point's inputs and outputs.
    #[inline(always)]
    const fn planes(self) -> [usize; 2] {
        [self.tiles().plane(1), Tiles { groups: self.columns, ..self.tiles() }.plane(1)]
    }

    pub const fn scratch_len(self) -> usize {
        let [inputs, outputs] = self.planes();
        36 * (inputs + outputs)
    }

    #[inline(always)]
    const fn panels(self) -> Panels {
        let panel_stride = self.channels * self.panel;
        Panels { columns: self.panel, panel_stride, tap_strides: [0; 3], group_stride: self.panel, packing: 1 }
    }
}

/// Calls `finish(Some(sum), line, row, column, lanes)` for each vector of the result, for some positions twice.
/// For large images it calls it with `None` some time before, to prefetch what it will touch.
/// Activations are read in whole vectors, so they need room for a last, partial one.
#[inline(always)]
pub fn stored_winograd<S: Simd, T: Tiling<S>>(
    simd: S,
    shape: StoredWinograd,
    activations: &[f32],
    weights: &[f32],
    scratch: &mut [f32],
    mut finish: impl FnMut(Option<S::F>, usize, usize, usize, usize),
) {
    let StoredWinograd { channels, columns, batch, .. } = shape;
    let [input_plane, output_plane] = shape.planes();
    let width = columns.next_multiple_of(MAX_LANES);
    let (inputs, outputs) = part_mut(scratch, 0, shape.scratch_len()).split_at_mut(36 * input_plane);
    let tiles = shape.tiles();
    let product = Matmul {
        lines: Axis::ONE,
        rows: Axis { len: batch, stride: channels.next_multiple_of(MAX_LANES) },
        columns: columns.next_multiple_of(S::LANES),
        taps: [Axis::ONE; 3],
        groups: channels,
        weights: shape.panels(),
        block_rows: batch,
        joins_lines: false,
        prefetch: shape.prefetch_weights,
    };
    // The next batch reads six lines, and a sixth of one is fetched beside each point.
    let share = (4 * batch * shape.rows.stride).div_ceil(6);
    let pace = share.div_ceil(width.div_ceil(T::VECTORS * S::LANES) * batch.div_ceil(T::ROWS) * channels);
    for round in counted(0..tiles.count().div_ceil(batch)) {
        let uneven_tiles = transform_inputs(simd, tiles, round * batch, activations, inputs);
        let (next_line, next_row) = tiles.corner((round + 1) * batch);
        for point in counted(0..36) {
            // The products touch no new memory, so the images are fetched beside them, a little at each point.
            for index in counted(0..if shape.prefetch_images { batch } else { 0 }) {
                let (line, row) = tiles.corner(round * batch + index);
                for vector in counted(0..if point % 2 == 0 && point < 32 { width / MAX_LANES } else { 0 }) {
                    finish(None, line + point / 8, row + point / 2 % 4, vector * MAX_LANES, 0);
                }
            }
            let outputs = part_mut(outputs, point * output_plane, output_plane);
            let next_inputs = (next_line + point / 6) * shape.lines.stride + (next_row + 2) * shape.rows.stride;
            matmul_beside::<S, T, f32, f32>(
                simd,
                product,
                part(inputs, point * input_plane, input_plane),
                tail(weights, point * shape.matrix_stride),
                #[inline(always)]
                |sum, _, row, column, lanes| simd.store(outputs, row * width + column, lanes, sum),
                #[inline(always)]
                |pass| {
                    if shape.prefetch_images {
                        simd.prefetch(activations, next_inputs + point % 6 * share + pass * pace)
                    }
                },
            );
        }
        for index in counted(0..lesser(batch, tiles.count() - round * batch)) {
            let (line, row) = tiles.corner(round * batch + index);
            for vector in counted(0..columns.div_ceil(S::LANES)) {
                let column = vector * S::LANES;
                let mut sums = [[simd.float(0.0); 4]; 4];
                if uneven_tiles >> index & 1 == 0 {
                    transform_output(simd, tail(outputs, index * width + column), output_plane, &mut sums);
                } else {
                    let weights = tail(weights, 36 * shape.matrix_stride + shape.panels().start(column, 1));
                    let taps = Taps { weights, tap_stride: shape.matrix_stride, group_stride: shape.panel };
                    convolve_directly(simd, tiles, tail(activations, tiles.start((line, row))), taps, &mut sums);
                }
                finish_tile(
                    &sums,
                    (line, row),
                    #[inline(always)]
                    |sum, line, row| finish(Some(sum), line, row, column, lanes_at::<S>(column, columns)),
                );
            }
        }
    }
}
