//! The kernels. Shapes arrive as constants and everything is inlined, so each use is specialised code.

/// Repeats `$body` with `$index` as a constant, for each index below the constant `$count` (at most 32).
/// Register tiles must be unrolled whatever the optimiser thinks of their size.
macro_rules! unroll {
    ($index:ident < $count:expr, $body:block) => {
        unroll!($index < $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {{$(
        if const { $value < $count } {
            let $index: usize = $value;
            $body
        }
    )*}};
}

mod blockwise;
mod by_lanes;
mod bytes;
mod depthwise;
mod detection;
mod dot;
mod dots;
mod folded;
mod helium;
mod low_bit;
mod matmul;
mod slide;
mod squares;
mod stacked;
mod suppression;
mod tile;
mod top_k;
mod transpose;
mod widened;
mod winograd;

pub use blockwise::{Blocks, Blockwise, blockwise};
pub use bytes::Bytes;
pub use depthwise::{Depthwise, depthwise};
pub use detection::{Detection, detect};
pub use dot::{Dot, Signed, Single};
pub use dots::{Dots, dots};
pub use folded::{Folded, folded};
pub use helium::*;
pub use low_bit::packed_position;
pub use matmul::{Matmul, Panels, matmul};
pub use slide::slide;
pub use squares::{Squares, squares};
pub use stacked::stacked;
pub use suppression::non_max_suppression;
pub use tile::{Axis, ForLanes, Tile, Tiling};
pub use top_k::top_k;
pub use transpose::{Transpose, transpose};
pub use widened::{Widened, widened};
pub use winograd::{
    ChunkedWinograd, StoredWinograd, WINOGRAD_SUM_LIMIT, chunked_winograd, stored_winograd, winograd_weight_factors,
};
