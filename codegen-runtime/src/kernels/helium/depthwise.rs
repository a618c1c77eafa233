//! Depthwise convolutions of integers, with vectors along eight channels.

use super::{Integer, Vector};
use crate::memory::part;
use core::mem::MaybeUninit;

const CHANNELS: usize = 8;
/// The window is written out, at up to 60 bytes for each tap.
pub const MOST_HELIUM_TAPS: usize = 49;

/// `N` vectors of sums: two for each of the rows, which are `ROW_STRIDE` apart. The weights are `[y][x][CHANNELS]`.
///
/// With `PAIRED`, every two products must add up to an `i16`.
#[inline(always)]
pub fn helium_depthwise<
    'a,
    const PAIRED: bool,
    const N: usize,
    const ROW_STRIDE: usize,
    const HEIGHT: usize,
    const Y_STRIDE: usize,
    const WIDTH: usize,
    const X_STRIDE: usize,
    A: Integer,
    W: Integer,
>(
    activations: &[A],
    weights: &[W],
    sums: &'a mut MaybeUninit<[Vector; N]>,
) -> &'a [Vector; N] {
    const { assert!(N > 0 && N.is_multiple_of(2) && matches!(HEIGHT * WIDTH, 1..=MOST_HELIUM_TAPS)) };
    const { assert!(size_of::<A>() <= 2 && size_of::<W>() <= 2) };
    // The assembly relies on these two. As constants, they do not compile if they overflow.
    let reach = const { (N / 2 - 1) * ROW_STRIDE + (HEIGHT - 1) * Y_STRIDE + (WIDTH - 1) * X_STRIDE + CHANNELS };
    let activations = part(activations, 0, reach);
    let weights = part(weights, 0, const { HEIGHT * WIDTH * CHANNELS });

    #[cfg(not(helium))]
    return sums.write(core::array::from_fn(|vector| {
        super::refuse_other_cortex_cores::<N>();
        core::array::from_fn(|lane| {
            let channel = vector % 2 * 4 + lane;
            let product = |tap: usize| {
                let at = vector / 2 * ROW_STRIDE + tap / WIDTH * Y_STRIDE + tap % WIDTH * X_STRIDE + channel;
                activations[at].into() * weights[tap * CHANNELS + channel].into()
            };
            (0..HEIGHT * WIDTH).map(product).fold(0, i32::wrapping_add)
        })
    }));

    // The sums of the even channels are in q0 and those of the odd in q1, until the stores interleave them.
    // SAFETY: it reads within the lengths just checked, and writes all of `sums`.
    #[cfg(helium)]
    unsafe {
        core::arch::asm!(
            include_str!("../../simd/advance.s"),
            ".macro widen vector, size, is_signed, address:vararg",
            "  .if \\size == 2; vldrh.u16 \\vector, \\address",
            "  .elseif \\is_signed; vldrb.s16 \\vector, \\address",
            "  .else; vldrb.u16 \\vector, \\address; .endif",
            ".endm",
            ".macro load vector, size, is_signed, pointer, step",
            "  .if (\\step) > -128 && (\\step) < 128; widen \\vector, \\size, \\is_signed, [\\pointer], #(\\step*\\size)",
            "  .else; widen \\vector, \\size, \\is_signed, [\\pointer]; advance \\pointer, (\\step*\\size); .endif",
            ".endm",
            ".macro tap step, weights_step",
            "  load q2, {a_size}, {a_signed}, r0, \\step",
            "  load q3, {w_size}, {w_signed}, r1, \\weights_step",
            "  .if .Ltap == 0 && (!{paired} || {taps} % 2)",
            "    vmullb.s16 q0, q2, q3; vmullt.s16 q1, q2, q3",
            "  .elseif !{paired}",
            "    vmullb.s16 q4, q2, q3; vadd.i32 q0, q0, q4; vmullt.s16 q4, q2, q3; vadd.i32 q1, q1, q4",
            "  .elseif ({taps} - .Ltap) % 2 == 0",
            "    vmul.i16 q4, q2, q3",
            "  .else",
            "    vmul.i16 q2, q2, q3; vadd.i16 q4, q4, q2",
            "    .if .Ltap == 1; vmovlb.s16 q0, q4; vmovlt.s16 q1, q4",
            // Twice the product with 2^15, less its low 32 bits, is a lane's upper half.
            "    .else; vmovlb.s16 q2, q4; vqdmlah.s32 q1, q4, {half}; vadd.i32 q0, q0, q2; .endif",
            "  .endif",
            "  .set .Ltap, .Ltap + 1",
            ".endm",
            ".macro taps step, weights_step",
            "  .rept {width} - 1; tap {x_stride}, 8; .endr",
            "  tap (\\step-({width}-1)*{x_stride}), \\weights_step",
            ".endm",
            ".set .Ltap, 0",
            "2:",
            ".rept {height} - 1; taps {y_stride}, 8; .endr",
            "taps ({row_stride}-({height}-1)*{y_stride}), (8-8*{taps})",
            "vst20.32 {{q0, q1}}, [{sums}]",
            "vst21.32 {{q0, q1}}, [{sums}]!",
            "subs {rows}, #1",
            "bne 2b",
            // As in `DspTile`.
            ".if 0",
            ".space 3000",
            ".endif",
            ".purgem taps; .purgem tap; .purgem load; .purgem widen; .purgem advance",
            sums = inout(reg) sums.as_mut_ptr() => _, rows = inout(reg) N / 2 => _, half = in(reg) 1 << 15,
            a_size = const size_of::<A>(), a_signed = const A::IS_SIGNED as u8,
            w_size = const size_of::<W>(), w_signed = const W::IS_SIGNED as u8,
            paired = const PAIRED as u8, row_stride = const ROW_STRIDE, taps = const HEIGHT * WIDTH,
            height = const HEIGHT, y_stride = const Y_STRIDE, width = const WIDTH, x_stride = const X_STRIDE,
            inout("r0") activations.as_ptr() => _, inout("r1") weights.as_ptr() => _,
            out("q0") _, out("q1") _, out("q2") _, out("q3") _, out("q4") _,
            options(nostack),
        );
        sums.assume_init_ref()
    }
}
