//! 8-bit matrix products on Helium. Stable Rust has no types for its vectors, so the products are assembly that
//! leaves a strip of sums in memory, and the epilogue is a plain loop, which the compiler vectorises.

use super::Matmul;
use super::tile::tile_start;
use crate::memory::{part, part_mut};
use crate::simd::Simd;

/// The columns whose sums are finished together.
const STRIP: usize = 64;
/// The sums of a tile: two rows of four columns, or one of eight. Only even registers can accumulate.
const SUMS: usize = 8;
/// The bytes of a vector.
const GROUP: usize = 16;

/// As `matmul`, for a window of `TAPS` runs that are `TAP_STRIDE` apart, each of `GROUPS` vectors.
///
/// A window that reaches past the end of memory does not compile:
///
/// ```compile_fail,E0080
/// use tflite_aot_runtime::prelude::*;
///
/// std::hint::black_box::<fn(Matmul)>(|shape| {
///     helium_matmul::<_, 1, 2, { usize::MAX - 15 }, 1>(Scalar, shape, &[], &[], |_, _, _, _, _| {});
/// });
/// ```
#[inline(always)]
pub fn helium_matmul<
    S: Simd<I = i32>,
    const ROWS: usize,
    const TAPS: usize,
    const TAP_STRIDE: usize,
    const GROUPS: usize,
>(
    _: S,
    shape: Matmul,
    activations: &[i8],
    weights: &[i8],
    mut finish: impl FnMut(i32, usize, usize, usize, usize),
) {
    const { assert!(matches!(ROWS, 1 | 2) && TAPS > 0 && GROUPS > 0) };
    let mut sums = [0; 2 * STRIP];
    let panel_columns = SUMS / ROWS;
    // The assembly relies on these two. As constants, they do not compile if they overflow.
    let reach = const { (TAPS - 1) * TAP_STRIDE + GROUP * GROUPS };
    let panel_len = const { SUMS / ROWS * TAPS * GROUPS * GROUP };
    for line in 0..shape.lines.len {
        for tile in 0..shape.rows.len.div_ceil(ROWS) {
            let top_row = tile_start(tile, ROWS, shape.rows.len);
            let at = line * shape.lines.stride + top_row * shape.rows.stride;
            let last_row_at = at + (ROWS - 1) * shape.rows.stride;
            let rows = [part(activations, at, reach), part(activations, last_row_at, reach)];
            for strip in 0..shape.columns.div_ceil(STRIP) {
                let first_column = strip * STRIP;
                let columns = STRIP.min(shape.columns - first_column);
                for panel in 0..columns.div_ceil(panel_columns) {
                    let weights = part(weights, (first_column / panel_columns + panel) * panel_len, panel_len);
                    let sums = part_mut(&mut sums, panel * panel_columns, STRIP + panel_columns);
                    tile_sums::<ROWS, TAPS, TAP_STRIDE, GROUPS>(rows, weights, sums);
                }
                // A loop of known length would be unrolled, and then no longer vectorised.
                let columns = core::hint::black_box(columns).min(columns);
                for row in 0..ROWS {
                    for column in 0..columns {
                        finish(sums[row * STRIP + column], line, top_row + row, first_column + column, 1);
                    }
                }
            }
        }
    }
}

/// Writes the first row's sums at the start of `sums`, and the second's a strip later.
/// The weights are `[tap][group][column][GROUP]`.
#[cfg(cortex_m_assembly)]
#[inline(always)]
#[allow(unsafe_code)]
fn tile_sums<const ROWS: usize, const TAPS: usize, const TAP_STRIDE: usize, const GROUPS: usize>(
    rows: [&[i8]; 2],
    weights: &[i8],
    sums: &mut [i32],
) {
    // r1 and r3 walk the rows and r5 the weights. r7 counts taps, and r11 passes while its pointer is on the stack.
    // It leaves r9 alone, which some relocation models reserve.
    // SAFETY: the caller checked the lengths of all that it reads and writes. It restores r6, r7 and the stack.
    unsafe {
        core::arch::asm!(
            ".macro column sums:vararg",
            "  vldrb.u8 q2, [r5], #16",
            "  products \\sums",
            ".endm",
            ".macro products first, second",
            "  vmlava.s8 \\first, q0, q2",
            "  .ifnb \\second; vmlava.s8 \\second, q1, q2; .endif",
            ".endm",
            ".macro group",
            "  vldrb.u8 q0, [r1], #16",
            "  .if {rows} == 2",
            "    vldrb.u8 q1, [r3], #16",
            "    column r0, r8; column r2, r10; column r4, r12; column r6, lr",
            "  .else",
            "    column r0; column r2; column r4; column r6; column r8; column r10; column r12; column lr",
            "  .endif",
            ".endm",
            ".if {spills}; push {{r6, r7, r11}}; .else; push {{r6, r7}}; .endif",
            "clrm {{r0, r2, r4, r6, r8, r10, r12, lr}}",
            ".if {taps} > 1; movw r7, #{taps}; .endif",
            "2:",
            ".if {groups} >= 8",
            "  movw r11, #{groups} / 4",
            "  3: group; group; group; group",
            "  subs r11, #1",
            "  bne 3b",
            "  .rept {groups} % 4; group; .endr",
            ".else",
            "  .rept {groups}; group; .endr",
            ".endif",
            ".if {taps} > 1",
            "  .if {skip} < 4096",
            "    addw r1, r1, #{skip}; addw r3, r3, #{skip}",
            "  .else",
            "    movw r11, #:lower16:{skip}",
            "    .if {skip} >> 16; movt r11, #:upper16:{skip}; .endif",
            "    add r1, r11; add r3, r11",
            "  .endif",
            "  subs r7, #1",
            "  bne 2b",
            ".endif",
            ".if {spills}; ldr r11, [sp, #8]; .endif",
            ".if {rows} == 2",
            "  stm r11, {{r0, r2, r4, r6}}",
            "  add r11, #{strip}",
            "  stm r11, {{r8, r10, r12, lr}}",
            ".else",
            "  stm r11, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
            ".endif",
            ".if {spills}; pop {{r6, r7, r11}}; .else; pop {{r6, r7}}; .endif",
            // As in `DspTile`.
            ".if 0",
            ".space 512",
            ".endif",
            ".purgem group; .purgem products; .purgem column",
            inout("r1") rows[0].as_ptr() => _, inout("r3") rows[1].as_ptr() => _,
            inout("r5") weights.as_ptr() => _, inout("r11") sums.as_mut_ptr() => _,
            out("r0") _, out("r2") _, out("r4") _, out("r8") _, out("r10") _, out("r12") _, out("lr") _,
            out("q0") _, out("q1") _, out("q2") _,
            rows = const ROWS, taps = const TAPS, groups = const GROUPS, strip = const 4 * STRIP,
            spills = const (TAPS > 1 || GROUPS >= 8) as u8,
            // From the end of one run to the start of the next.
            skip = const TAP_STRIDE.wrapping_sub(GROUP * GROUPS),
        );
    }
}

/// What the assembly computes, so that the same generated code builds for other processors.
#[cfg(not(cortex_m_assembly))]
fn tile_sums<const ROWS: usize, const TAPS: usize, const TAP_STRIDE: usize, const GROUPS: usize>(
    rows: [&[i8]; 2],
    weights: &[i8],
    sums: &mut [i32],
) {
    let panel_columns = SUMS / ROWS;
    let run = GROUP * GROUPS;
    for (row, activations) in rows.iter().enumerate().take(ROWS) {
        for column in 0..panel_columns {
            let product = |term: usize| {
                let activation = activations[term / run * TAP_STRIDE + term % run];
                let weight = weights[(term / GROUP * panel_columns + column) * GROUP + term % GROUP];
                i32::from(activation) * i32::from(weight)
            };
            sums[row * STRIP + column] = (0..TAPS * run).map(product).fold(0, i32::wrapping_add);
        }
    }
}
