//! 8-bit matrix products on Helium. Stable Rust has no types for its vectors, so the products are assembly that
//! leaves a strip of sums in memory, and the epilogue is a plain loop, which the compiler vectorises.

use super::Matmul;
use super::tile::first_row;
use crate::memory::{part, part_mut};
use crate::simd::Simd;

/// The columns whose sums are finished together.
const STRIP: usize = 64;
/// The sums of a tile: two rows of four columns, or one of eight. Only even registers can accumulate.
const SUMS: usize = 8;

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
    let panel = SUMS / ROWS;
    // The assembly relies on these two. As constants, they do not compile if they overflow.
    let reach = const { (TAPS - 1) * TAP_STRIDE + 16 * GROUPS };
    let panel_len = const { SUMS / ROWS * TAPS * GROUPS * 16 };
    for line in 0..shape.lines.len {
        for tile in 0..shape.rows.len.div_ceil(ROWS) {
            let row = first_row(tile, ROWS, shape.rows.len);
            let at = line * shape.lines.stride + row * shape.rows.stride;
            let rows = [part(activations, at, reach), part(activations, at + (ROWS - 1) * shape.rows.stride, reach)];
            for strip in 0..shape.columns.div_ceil(STRIP) {
                let (first, len) = (strip * STRIP, STRIP.min(shape.columns - strip * STRIP));
                for index in 0..len.div_ceil(panel) {
                    let weights = part(weights, (first / panel + index) * panel_len, panel_len);
                    tile_sums::<ROWS, TAPS, TAP_STRIDE, GROUPS>(
                        rows,
                        weights,
                        part_mut(&mut sums, index * panel, STRIP + panel),
                    );
                }
                // A loop of known length would be unrolled, and then no longer vectorised.
                let len = core::hint::black_box(len).min(len);
                for i in 0..ROWS {
                    for j in 0..len {
                        finish(sums[i * STRIP + j], line, row + i, first + j, 1);
                    }
                }
            }
        }
    }
}

/// Writes the first row's sums at the start of `sums`, and the second's a strip later.
/// The weights are `[tap][group][column][16]`.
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
            skip = const TAP_STRIDE.wrapping_sub(16 * GROUPS),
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
    let panel = SUMS / ROWS;
    for (row, column) in (0..SUMS).map(|sum| (sum / panel, sum % panel)) {
        let product = |k: usize| {
            let (tap, within) = (k / (16 * GROUPS), k % (16 * GROUPS));
            i32::from(rows[row][tap * TAP_STRIDE + within])
                * i32::from(weights[(k / 16 * panel + column) * 16 + k % 16])
        };
        sums[row * STRIP + column] = (0..16 * TAPS * GROUPS).map(product).fold(0, i32::wrapping_add);
    }
}
