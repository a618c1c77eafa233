//! The method with weights that are transformed as they are needed, a chunk at a time. They thus keep their size, and
//! the layout of the plain product.

use super::{Taps, Tiles, finish_tile};
use crate::counting::{counted, lesser};
use crate::element::{Access, Element};
use crate::kernels::Dot;
use crate::kernels::matmul::{Matmul, Panels, matmul, prefetch_run};
use crate::kernels::tile::{Axis, Tiling, lanes_at, tile_start};
use crate::memory::{Grid, part, part_mut, tail};
use crate::simd::{MAX_LANES, Simd};
use bytemuck::{Pod, cast_slice};

/// A convolution whose window steps as its lines and rows do. There are at least four of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkedWinograd {
    /// The same convolution as a plain product, with a tap for each line of the window.
    pub plain: Matmul,
    /// How many 4x4 tiles are transformed and multiplied together: at most 64.
    pub batch: usize,
    /// The transformed lanes that a group of channels becomes: one for a float, and two for four bytes.
    pub parts: usize,
    /// How many groups have their weights transformed together. It divides their number.
    pub chunk: usize,
    /// The most columns that a tile of sums has on any instruction set.
    pub widest: usize,
}

/// The transforms for activations of this type and weights `W`.
pub trait Transforms<S: Simd, W>: Dot<W> {
    /// What scratch memory holds, and what a lane of it is multiplied as.
    type Lane: Element<Vector<S> = Self::Vector<S>>;
    type Factor: Dot<Self::Factor> + Element<Vector<S> = Self::Vector<S>>;

    /// Transforms a batch of tiles from the `first`, and gives a bit for each that needs [`Self::directly`].
    fn inputs(simd: S, tiles: Tiles, first: usize, activations: &[Self], inputs: &mut [Self::Lane]) -> u64;
    /// The polynomial with three taps as its coefficients, at the six points.
    fn evaluate(simd: S, taps: [Self::Vector<S>; 3]) -> [Self::Vector<S>; 6];
    /// One of the parts of a vector of weights.
    fn part(simd: S, weights: Self::Vector<S>, part: usize) -> Self::Vector<S>;
    fn output(simd: S, outputs: &[Self::Lane], plane: usize, sums: &mut [[Self::Vector<S>; 4]; 4]);
    /// One vector of each of a tile's sums, by the definition.
    fn directly(simd: S, tiles: Tiles, tile: &[Self], weights: Taps<W>, sums: &mut [[Self::Vector<S>; 4]; 4]);
}

impl ChunkedWinograd {
    #[inline(always)]
    const fn groups(self) -> usize {
        self.plain.groups / 3
    }

    #[inline(always)]
    const fn tiles(self) -> Tiles {
        Tiles { lines: self.plain.lines, rows: self.plain.rows, groups: self.groups(), batch: self.batch }
    }

    /// The scratch space for one point's inputs, weights and outputs. An extra line keeps points in different cache sets.
    #[inline(always)]
    const fn planes(self, width: usize) -> [usize; 3] {
        let weights = self.parts * self.chunk * width;
        [self.tiles().plane(self.parts), weights + MAX_LANES, self.batch * width + MAX_LANES]
    }

    pub const fn scratch_len(self) -> usize {
        let [inputs, weights, outputs] = self.planes(self.widest);
        36 * (inputs + weights + outputs)
    }

    /// The product at one point, for one chunk and `width` columns. A lane has so many `factors`.
    #[inline(always)]
    const fn product(self, width: usize, factors: usize) -> Matmul {
        let run = factors * self.tiles().run();
        let part_stride = factors * self.chunk * width;
        Matmul {
            lines: Axis::ONE,
            rows: Axis { len: self.batch, stride: self.parts * run },
            columns: width,
            taps: [Axis::ONE, Axis::ONE, Axis { len: self.parts, stride: run }],
            groups: self.chunk,
            weights: Panels {
                columns: width,
                panel_stride: self.parts * part_stride,
                tap_strides: [0, 0, part_stride],
                group_stride: factors * width,
                packing: 1,
            },
            block_rows: self.batch,
            joins_lines: false,
            prefetch: false,
        }
    }
}

/// The weights of some columns and of one chunk of groups.
#[derive(Clone, Copy)]
struct Chunk {
    first_column: usize,
    width: usize,
    first_group: usize,
}

/// As [`matmul`], with `Points` as the tile of the products at the points.
/// Unless `ALWAYS`, instruction sets that multiply bytes run the plain product, in `Plain` tiles.
/// Activations are read in whole vectors, so they need room for a last, partial one.
#[inline(always)]
pub fn chunked_winograd<
    S: Simd,
    Plain: Tiling<S>,
    Points: Tiling<S>,
    A: Transforms<S, W>,
    W: Pod,
    const ALWAYS: bool,
>(
    simd: S,
    shape: ChunkedWinograd,
    activations: &[A],
    weights: &[W],
    scratch: &mut [A::Lane],
    mut finish: impl FnMut(A::Vector<S>, usize, usize, usize, usize),
) {
    if const { S::MULTIPLIES_BYTES && !ALWAYS } {
        return matmul::<S, Plain, A, W>(simd, shape.plain, activations, weights, finish);
    }
    let Matmul { columns, weights: panels, .. } = shape.plain;
    let tiles = shape.tiles();
    let width = Points::VECTORS * S::LANES;
    let [input_plane, weight_plane, output_plane] = shape.planes(width);
    let (inputs, rest) = part_mut(scratch, 0, shape.scratch_len()).split_at_mut(36 * input_plane);
    let (points, outputs) = rest.split_at_mut(36 * weight_plane);
    for round in counted(0..tiles.count().div_ceil(shape.batch)) {
        let first_tile = round * shape.batch;
        let uneven_tiles = A::inputs(simd, tiles, first_tile, activations, inputs);
        for block in counted(0..columns.div_ceil(width)) {
            let first_column = tile_start(block, width, columns.next_multiple_of(panels.columns));
            for chunk in counted(0..shape.groups() / shape.chunk) {
                let chunk = Chunk { first_column, width, first_group: chunk * shape.chunk };
                transform_weights::<S, A, W>(simd, shape, chunk, weights, points);
                multiply::<S, Points, A, W>(simd, shape, chunk, weights, [inputs, points], outputs);
            }
            for tile in counted(0..lesser(shape.batch, tiles.count() - first_tile)) {
                let corner = tiles.corner(first_tile + tile);
                for vector in counted(0..Points::VECTORS) {
                    let column = first_column + vector * S::LANES;
                    if column >= columns {
                        continue;
                    }
                    let mut sums = [[A::ZERO.splat(simd); 4]; 4];
                    if uneven_tiles >> tile & 1 == 0 {
                        A::output(simd, tail(outputs, tile * width + vector * S::LANES), output_plane, &mut sums);
                    } else {
                        let taps = Taps {
                            weights: tail(weights, panels.start(column, A::GROUP)),
                            tap_stride: shape.groups() * panels.group_stride,
                            group_stride: panels.group_stride,
                        };
                        A::directly(simd, tiles, tail(activations, tiles.start(corner)), taps, &mut sums);
                    }
                    finish_tile(
                        &sums,
                        corner,
                        #[inline(always)]
                        |sum, line, row| finish(sum, line, row, column, lanes_at::<S>(column, columns)),
                    );
                }
            }
        }
    }
}

/// Adds a chunk's products at each point to the outputs, which the first chunk starts.
#[inline(always)]
fn multiply<S: Simd, T: Tiling<S>, A: Transforms<S, W>, W>(
    simd: S,
    shape: ChunkedWinograd,
    chunk: Chunk,
    weights: &[W],
    [inputs, points]: [&[A::Lane]; 2],
    outputs: &mut [A::Lane],
) {
    let [input_plane, weight_plane, output_plane] = shape.planes(chunk.width);
    let reach = (shape.parts * shape.batch - 1) * shape.tiles().run() + shape.chunk;
    let is_first = shape.chunk == shape.groups() || chunk.first_group == 0;
    for point in counted(0..36) {
        if shape.plain.prefetch {
            prefetch_next::<S, A, W>(simd, shape, chunk, point, weights);
        }
        let outputs = part_mut(outputs, point * output_plane, output_plane);
        let mut unfinished = 0;
        matmul::<S, T, A::Factor, A::Factor>(
            simd,
            shape.product(chunk.width, A::Factor::GROUP),
            cast_slice(part(inputs, point * input_plane + chunk.first_group, reach)),
            cast_slice(part(points, point * weight_plane, weight_plane)),
            #[inline(always)]
            |sum, _, tile, column, lanes| {
                let at = tile * chunk.width + column;
                // The last tile may overlap the one before it, whose sums must not be added twice.
                if !shape.batch.is_multiple_of(T::ROWS) && at < unfinished {
                    return;
                }
                unfinished = at + lanes;
                let sum = if is_first { sum } else { A::add(simd, simd.load(outputs, at, lanes), sum) };
                simd.store(outputs, at, lanes, sum);
            },
        );
    }
}

/// Beside each of the 36 points, a quarter of one tap's weights for the chunk after this one.
#[inline(always)]
fn prefetch_next<S: Simd, A: Dot<W>, W>(simd: S, shape: ChunkedWinograd, chunk: Chunk, point: usize, weights: &[W]) {
    let panels = shape.plain.weights;
    let Chunk { first_column, width, first_group } = chunk;
    let is_last = first_group + shape.chunk == shape.groups();
    let (column, group) = if is_last { (first_column + width, 0) } else { (first_column, first_group + shape.chunk) };
    let quarter = shape.chunk.div_ceil(4);
    let at = (point / 4 * shape.groups() + group + point % 4 * quarter) * panels.group_stride;
    for panel in counted(0..width.div_ceil(panels.columns)) {
        let start = panels.start(column + panel * panels.columns, A::GROUP) + at;
        prefetch_run(simd, weights, start, quarter * panels.group_stride);
    }
}

/// It does not depend on the layer, so all layers share one copy.
#[inline(always)]
fn transform_weights<S: Simd, A: Transforms<S, W>, W: Pod>(
    simd: S,
    shape: ChunkedWinograd,
    chunk: Chunk,
    weights: &[W],
    points: &mut [A::Lane],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let panels = shape.plain.weights;
            let [_, plane, _] = shape.planes(chunk.width);
            let tap_stride = shape.groups() * panels.group_stride;
            for vector in counted(0..chunk.width / S::LANES) {
                let column = vector * S::LANES;
                let weights = tail(weights, panels.start(chunk.first_column + column, A::GROUP));
                for group in counted(0..shape.chunk) {
                    let mut taps = [[A::ZERO.splat(simd); 3]; 3];
                    let at = (chunk.first_group + group) * panels.group_stride;
                    unroll!(tap < 9, {
                        taps[tap / 3][tap % 3] = A::weights(simd, part(weights, at + tap * tap_stride, S::LANES * A::GROUP));
                    }, 0 1 2 3 4 5 6 7 8);
                    unroll!(part < A::GROUP.div_ceil(A::Factor::GROUP), {
                        let at = (part * shape.chunk + group) * chunk.width + column;
                        let to = Grid::new(simd, &mut *points, at, [6 * plane, plane]);
                        framed!(simd, transform_taps::<S, A, W>(simd, &taps, part, to));
                    }, 0 1);
                }
            }
        },
    );
}

#[inline(always)]
fn transform_taps<S: Simd, A: Transforms<S, W>, W>(
    simd: S,
    taps: &[[A::Vector<S>; 3]; 3],
    part: usize,
    mut to: Grid<S, &mut [A::Lane]>,
) {
    let mut lines = [[taps[0][0]; 6]; 3];
    unroll!(y < 3, {
        let mut line = taps[y];
        unroll!(x < 3, { line[x] = A::part(simd, line[x], part) }, 0 1 2);
        lines[y] = A::evaluate(simd, line);
    }, 0 1 2);
    unroll!(x < 6, {
        let column = framed!(simd, A::evaluate(simd, [lines[0][x], lines[1][x], lines[2][x]]));
        unroll!(y < 6, { to.store(y, x, column[y]) }, 0 1 2 3 4 5);
    }, 0 1 2 3 4 5);
}
