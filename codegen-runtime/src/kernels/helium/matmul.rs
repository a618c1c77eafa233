//! 8-bit matrix products, with vectors along each sum.

use super::Vector;
use crate::memory::part;
use core::mem::MaybeUninit;

/// The bytes of a vector.
const GROUP: usize = 16;

/// `N` vectors of sums, over windows of `TAPS` runs that are `TAP_STRIDE` apart, each of `GROUPS` vectors.
///
/// With `BY_ROWS` they are the four columns of one panel, in rows that are `ROW_STRIDE` apart. Without, they are one
/// row of panels with eight columns. A panel is `[tap][group][column][GROUP]`.
///
/// A window that reaches past the end of memory does not compile:
///
/// ```compile_fail,E0080
/// use tflite_aot_runtime::prelude::*;
///
/// std::hint::black_box::<fn()>(|| {
///     helium_matmul::<true, 1, 0, 2, { usize::MAX - 15 }, 1>(&[], &[], &mut std::mem::MaybeUninit::uninit());
/// });
/// ```
#[inline(always)]
pub fn helium_matmul<
    'a,
    const BY_ROWS: bool,
    const N: usize,
    const ROW_STRIDE: usize,
    const TAPS: usize,
    const TAP_STRIDE: usize,
    const GROUPS: usize,
>(
    activations: &[i8],
    weights: &[i8],
    sums: &'a mut MaybeUninit<[Vector; N]>,
) -> &'a [Vector; N] {
    const { assert!(N > 0 && TAPS > 0 && GROUPS > 0 && (BY_ROWS || N.is_multiple_of(2))) };
    // The assembly relies on these two. As constants, they do not compile if they overflow.
    let reach = const { (N - 1) * ROW_STRIDE * BY_ROWS as usize + (TAPS - 1) * TAP_STRIDE + GROUP * GROUPS };
    let weights_len = const { 4 * TAPS * GROUPS * GROUP * if BY_ROWS { 1 } else { N } };
    let activations = part(activations, 0, reach);
    let weights = part(weights, 0, weights_len);

    #[cfg(not(helium))]
    return sums.write(core::array::from_fn(|vector| {
        super::refuse_other_cortex_cores::<N>();
        let run = GROUP * GROUPS;
        let (row, panel_columns, first_column) = if BY_ROWS { (vector, 4, 0) } else { (0, 8, 4 * vector) };
        core::array::from_fn(|lane| {
            let column = first_column + lane;
            let panel = &weights[column / panel_columns * panel_columns * TAPS * run..];
            let product = |term: usize| {
                let activation = activations[row * ROW_STRIDE + term / run * TAP_STRIDE + term % run];
                let weight = panel[(term / GROUP * panel_columns + column % panel_columns) * GROUP + term % GROUP];
                i32::from(activation) * i32::from(weight)
            };
            (0..TAPS * run).map(product).fold(0, i32::wrapping_add)
        })
    }));

    // A tile is two vectors of sums in the even registers, which alone can accumulate. r1 and r3 walk the rows, r5 the
    // weights and r11 the sums, and r7 counts. It leaves r9 alone, which some relocation models reserve.
    // SAFETY: it reads within the lengths just checked, and writes all of `sums`. It restores r6, r7 and the stack.
    #[cfg(helium)]
    unsafe {
        core::arch::asm!(
            include_str!("../../simd/advance.s"),
            ".macro load vector, pointer, step",
            "  .if (\\step) > -128 && (\\step) < 128; vldrb.u8 \\vector, [\\pointer], #(\\step)",
            "  .else; vldrb.u8 \\vector, [\\pointer]; advance \\pointer, \\step; .endif",
            ".endm",
            ".macro column rows, first, second",
            "  vldrb.u8 q2, [r5], #16",
            "  vmlava.s8 \\first, q0, q2",
            "  .if \\rows == 2; vmlava.s8 \\second, q1, q2; .endif",
            ".endm",
            ".macro group rows, step",
            "  load q0, r1, \\step",
            "  .if \\rows == 2; load q1, r3, \\step; .endif",
            "  column \\rows, r0, r8; column \\rows, r2, r10; column \\rows, r4, r12; column \\rows, r6, lr",
            "  .if !{by_rows}; column 1, r8; column 1, r10; column 1, r12; column 1, lr; .endif",
            ".endm",
            ".macro run rows",
            "  .if {passes} > 1",
            "    .if {counts_taps}; push {{r7}}; .endif",
            "    movw r7, #{passes}",
            "    4: .rept 8; group \\rows, 16; .endr",
            "    subs r7, #1",
            "    bne 4b",
            "    .if {counts_taps}; pop {{r7}}; .endif",
            "    .rept ({groups} - 1) % 8; group \\rows, 16; .endr",
            "  .else",
            "    .rept {groups} - 1; group \\rows, 16; .endr",
            "  .endif",
            "  group \\rows, ({tap_step}-16*({groups}-1))",
            ".endm",
            ".macro tile rows",
            "  clrm {{r0, r2, r4, r6, r8, r10, r12, lr}}",
            "  .if {counts_taps}",
            "    movw r7, #{taps}",
            "    3: run \\rows",
            "    subs r7, #1",
            "    bne 3b",
            "  .else",
            "    .rept {taps}; run \\rows; .endr",
            "  .endif",
            ".endm",
            // Where r7 counts within a tile, the end of the sums waits on the stack.
            ".if {tiles} > 1; add r0, r11, #32 * {tiles}; .endif",
            "push {{r0, r1, r6, r7}}",
            ".if {tiles} > 1 && !{counts_taps} && {passes} < 2; mov r7, r0; .endif",
            ".if {by_rows} && {tiles} > 0; mov r3, r1; advance r3, {row_stride}; .endif",
            ".if {tiles} > 0",
            "  2: tile (1+{by_rows})",
            "  stm r11!, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
            "  advance r1, ({tile_step}-{taps}*{tap_step})",
            "  .if {by_rows}",
            "    advance r3, ({tile_step}-{taps}*{tap_step})",
            "    advance r5, (-64*{taps}*{groups})",
            "  .endif",
            "  .if {tiles} > 1",
            "    .if {counts_taps} || {passes} > 1; ldr r7, [sp]; .endif",
            "    cmp r7, r11",
            "    bne 2b",
            "  .endif",
            ".endif",
            ".if {is_odd}; tile 1; stm r11, {{r0, r2, r4, r6}}; .endif",
            "pop {{r0, r1, r6, r7}}",
            // As in `DspTile`. A group is at most 80 bytes, and a tile has at most 16 of them written out.
            ".if 0",
            ".space 3000",
            ".endif",
            ".purgem tile; .purgem run; .purgem group; .purgem column; .purgem load; .purgem advance",
            inout("r1") activations.as_ptr() => _, inout("r5") weights.as_ptr() => _,
            inout("r11") sums.as_mut_ptr() => _,
            out("r0") _, out("r2") _, out("r3") _, out("r4") _, out("r8") _, out("r10") _, out("r12") _, out("lr") _,
            out("q0") _, out("q1") _, out("q2") _,
            by_rows = const BY_ROWS as u8, tiles = const N / 2, is_odd = const N % 2, row_stride = const ROW_STRIDE,
            taps = const TAPS, groups = const GROUPS, passes = const (GROUPS - 1) / 8,
            counts_taps = const (TAPS > 1 && TAPS * GROUPS > 12) as u8,
            tile_step = const if BY_ROWS { 2 * ROW_STRIDE } else { 0 },
            // A lone run steps straight to the next tile.
            tap_step = const if TAPS > 1 { TAP_STRIDE } else if BY_ROWS { 2 * ROW_STRIDE } else { 0 },
        );
        sums.assume_init_ref()
    }
}
