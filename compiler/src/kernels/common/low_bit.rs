//! Panels whose weights have 4 or 2 bits, so that a group of four takes two bytes or one.

use crate::error::Result;
use crate::ir::{Builder, DType, Expr, View};
use tflite_aot_runtime::kernels::packed_position;

pub const GROUP: usize = 4;
/// A kernel counts each weight as the top bits of a byte, with which longer sums could overflow.
pub const LONGEST_SUM: usize = i32::MAX as usize / (255 * 128);

/// A row-major constant whose last axis is a group, with `packing` weights in each byte.
pub fn pack(builder: &mut Builder, groups: &View, packing: usize) -> Result<View> {
    builder.once(("low bit", groups.clone(), packing), |builder| {
        builder.budget.work(groups.len() / 2, 1)?;
        let data = builder.data(groups).ok_or_else(|| error!("low-bit weights must be constant"))?;
        let mask = u16::MAX >> (16 - 8 / packing);
        let [first, second, third, fourth] = [0, 1, 2, 3].map(|term| packed_position(packing, term));
        let group_bytes = GROUP / packing;
        let mut bytes = Vec::with_capacity(groups.len() / packing);
        for &[a, b, c, d] in data.as_chunks::<GROUP>().0 {
            let group = (a as u16 & mask) << first
                | (b as u16 & mask) << second
                | (c as u16 & mask) << third
                | (d as u16 & mask) << fourth;
            bytes.extend_from_slice(&group.to_le_bytes()[..group_bytes]);
        }
        builder.constant(DType::I8, &[&groups.dims[..groups.rank() - 1], &[group_bytes]].concat(), bytes)
    })
}

/// For the weight numbered `place` before packing: its byte, and its lowest bit there.
pub fn locate(place: &Expr, packing: usize) -> (Expr, Expr) {
    let positions = (0..GROUP).fold(0, |all, term| all | packed_position(packing, term) << (4 * term));
    let position = (Expr::int(positions as i32) >> ((place & 3) << 2)) & 15;
    ((place >> 2) * (GROUP / packing) as i64 + (&position >> 3), position & 7)
}

/// The weight whose lowest bit in `byte` is `position`.
pub fn extract(byte: &Expr, position: &Expr, packing: usize) -> Expr {
    let above = 32 - 8 / packing as i32;
    (byte << (Expr::int(above) - position)) >> above
}
