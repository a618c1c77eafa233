//! The innermost loop of an 8-bit matrix product on Cortex-M's DSP extension. It is assembly because it needs all 14
//! registers, and the compiler keeps two for itself.

use super::OneLane;
use crate::kernels::Tiling;

/// Completes the assembly's operands with the pointer to the weights, which arrives in r9.
#[cfg(all(cortex_m_assembly, not(reserved_r9)))]
macro_rules! asm_with_weights {
    ($weights:expr, $($arguments:tt)*) => {
        core::arch::asm!($($arguments)* inout("r9") $weights => _, out("r10") _, options(readonly))
    };
}

/// Where interrupts count on r9, it arrives in r10.
#[cfg(all(cortex_m_assembly, reserved_r9))]
macro_rules! asm_with_weights {
    ($weights:expr, $($arguments:tt)*) => {
        core::arch::asm!($($arguments)* inout("r10") $weights => _, options(readonly))
    };
}

/// `ROWS` by `COLUMNS` sums over runs of `GROUPS` quads, in rows that are `STRIDE` bytes apart.
/// A tile is two columns of two or three rows, or one row of two, four or six columns.
///
/// If `PAIRED`, two columns share each `i16` as `first + 256 * second`, in the order of terms 0, 2, 1, 3. Only the
/// first column is then unpacked: the second's sum follows from the sum of the whole, if it fits 24 bits.
pub struct DspTile<
    const ROWS: usize,
    const COLUMNS: usize,
    const STRIDE: usize,
    const GROUPS: usize,
    const PAIRED: bool,
>;

impl<
    const ROWS: usize,
    const COLUMNS: usize,
    const STRIDE: usize,
    const GROUPS: usize,
    const PAIRED: bool,
    const DSP: bool,
> Tiling<OneLane<DSP>> for DspTile<ROWS, COLUMNS, STRIDE, GROUPS, PAIRED>
{
    const ROWS: usize = ROWS;
    const VECTORS: usize = COLUMNS;
    const CHAINS: usize = 1;

    #[cfg(cortex_m_assembly)]
    #[inline(always)]
    fn add_run(sums: &mut [i32], activations: &[u8], weights: &[u8]) -> bool {
        use crate::memory::part;

        const { assert!(matches!((ROWS, COLUMNS), (2 | 3, 2) | (1, 2 | 4 | 6))) };
        // As constants, lengths that overflow do not compile.
        let activations = part(activations, 0, const { (ROWS - 1) * STRIDE + 4 * GROUPS });
        let weights = part(weights, 0, const { 4 * COLUMNS * GROUPS });
        let [s0, s1, s2, s3, s4, s5, ..] = sums else { return false };
        // r0 to r5 are the sums, r8 walks the activations, and the split operand is in r10 to r12 and lr. It borrows r6
        // and r7 as scratch. r9 walks the weights; where that is reserved r7 does, and each row is loaded twice.
        // SAFETY: it reads within the lengths just checked, and restores r6, r7 and the stack.
        // The compiler aligns the weights; were they not, `ldrd` would fault.
        unsafe {
            asm_with_weights!(
                weights.as_ptr(),
                ".if {has_r9}; weights .req r9; .else; weights .req r7; .endif",
                ".macro column sum, w",
                "  sxtb16 r6, \\w",
                "  smlad \\sum, r10, r6, \\sum",
                "  sxtb16 r6, \\w, ror #8",
                "  smlad \\sum, r11, r6, \\sum",
                ".endm",
                ".macro pair first, second, a, w",
                "  smlad \\second, \\a, \\w, \\second",
                "  sxtb16 \\w, \\w",
                "  smlad \\first, \\a, \\w, \\first",
                ".endm",
                ".macro columns first, second",
                "  ldrd r12, lr, [weights], #8",
                "  .if {paired}",
                "    pair \\first, \\second, r10, r12",
                "    pair \\first, \\second, r11, lr",
                "  .else",
                "    column \\first, r12",
                "    column \\second, lr",
                "  .endif",
                ".endm",
                ".macro products first, second, a, first_w, second_w",
                "  smlad \\first, \\a, \\first_w, \\first",
                "  smlad \\second, \\a, \\second_w, \\second",
                ".endm",
                ".macro row first, second, offset, address:vararg",
                "  .if {has_r9}",
                "    ldr r7, \\address",
                "    sxtb16 r6, r7",
                "    sxtb16 r7, r7, ror #8",
                "    products \\first, \\second, r6, r10, r12",
                "    products \\first, \\second, r7, r11, lr",
                "  .else",
                "    ldr r6, [r8, #\\offset]",
                "    sxtb16 r6, r6",
                "    products \\first, \\second, r6, r10, r12",
                "    ldr r6, \\address",
                "    sxtb16 r6, r6, ror #8",
                "    products \\first, \\second, r6, r11, lr",
                "  .endif",
                ".endm",
                // One row is split once for all columns; else two columns are split once for all rows.
                ".macro group",
                ".if {rows} == 1",
                "  ldr r11, [r8], #4",
                "  sxtb16 r10, r11",
                "  sxtb16 r11, r11, ror #8",
                "  .if {columns} > 2 && {paired} && {borrows} && {has_r9}",
                "    ldm weights!, {{r6, r7, r12, lr}}",
                "    pair r0, r1, r10, r6; pair r0, r1, r11, r7",
                "    pair r2, r3, r10, r12; pair r2, r3, r11, lr",
                "  .else",
                "    columns r0, r1",
                "    .if {columns} > 2; columns r2, r3; .endif",
                "  .endif",
                "  .if {columns} > 4; columns r4, r5; .endif",
                ".else",
                "  .if {paired}",
                "    ldrd r12, lr, [weights], #8",
                "    sxtb16 r10, r12",
                "    sxtb16 r11, lr",
                "  .else",
                "    ldrd r11, lr, [weights], #8",
                "    sxtb16 r10, r11",
                "    sxtb16 r11, r11, ror #8",
                "    sxtb16 r12, lr",
                "    sxtb16 lr, lr, ror #8",
                "  .endif",
                "  row r2, r3, {stride}, [r8, #{stride}]",
                "  .if {rows} > 2; row r4, r5, 2*{stride}, [r8, #2 * {stride}]; .endif",
                "  row r0, r1, 0, [r8], #4",
                ".endif",
                ".endm",
                ".if {borrows}; strd r6, r7, [sp, #-16]!; .endif",
                ".if !{has_r9}; mov weights, r10; .endif",
                ".if {passes} > 1",
                "  movw r6, #{passes} * {unrolled} * 4",
                "  add r6, r8",
                "  str r6, [sp, #8]",
                ".endif",
                "2:",
                ".rept {unrolled}; group; .endr",
                ".if {passes} > 1",
                "  ldr r6, [sp, #8]",
                "  cmp r6, r8",
                "  bne 2b",
                ".endif",
                ".rept {groups} % {unrolled}; group; .endr",
                ".if {borrows}; ldrd r6, r7, [sp], #16; .endif",
                // The compiler guesses the size from the lines, and would put constants and short branches out of reach.
                ".if 0",
                ".space {bytes}",
                ".endif",
                ".purgem group; .purgem row; .purgem products; .purgem columns; .purgem pair; .purgem column",
                ".unreq weights",
                inout("r0") *s0, inout("r1") *s1, inout("r2") *s2,
                inout("r3") *s3, inout("r4") *s4, inout("r5") *s5,
                inout("r8") activations.as_ptr() => _, out("r11") _, out("r12") _, out("lr") _,
                rows = const ROWS, columns = const COLUMNS, stride = const STRIDE, groups = const GROUPS,
                paired = const PAIRED as u8, has_r9 = const !cfg!(reserved_r9) as u8,
                // Whether r6 and r7 are used.
                borrows = const (ROWS > 1 || GROUPS > 2 || !PAIRED || cfg!(reserved_r9)) as u8,
                // A short run is straight code. A long one is a loop of eight groups, and then the rest.
                unrolled = const if GROUPS < 16 { GROUPS } else { 8 },
                passes = const if GROUPS < 16 { 1 } else { GROUPS / 8 },
                // A group is at most 30 instructions.
                bytes = const 120 * if GROUPS < 16 { GROUPS } else { 8 + GROUPS % 8 },
            );
        }
        true
    }

    /// What the assembly and `separate` compute, so that the same generated code runs on other processors.
    #[cfg(not(cortex_m_assembly))]
    fn add_run(sums: &mut [i32], activations: &[u8], weights: &[u8]) -> bool {
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                let sum = &mut sums[row * COLUMNS + column];
                for term in 0..4 * GROUPS {
                    let activation = activations[row * STRIDE + term] as i8;
                    let weight = weight_at::<COLUMNS, PAIRED>(weights, term, column);
                    *sum = sum.wrapping_add(i32::from(activation) * i32::from(weight));
                }
            }
        }
        true
    }

    #[cfg(cortex_m_assembly)]
    #[inline(always)]
    fn separate(sums: &mut [i32]) {
        let paired_sums = if PAIRED { ROWS * COLUMNS } else { 0 };
        for [first, second] in sums[..paired_sums].as_chunks_mut().0 {
            *second = super::dsp::opaque(second.wrapping_sub(*first) >> 8);
        }
    }
}

/// Unpacks one weight of a tile.
#[cfg(not(cortex_m_assembly))]
fn weight_at<const COLUMNS: usize, const PAIRED: bool>(weights: &[u8], term: usize, column: usize) -> i8 {
    let group = &weights[term / 4 * 4 * COLUMNS..];
    if !PAIRED {
        return group[4 * column + term % 4] as i8;
    }
    let at = column / 2 * 8 + [0, 4, 2, 6][term % 4];
    let first = group[at] as i8;
    // A negative first column borrowed from the second.
    let second = (group[at + 1] as i8).wrapping_add((first < 0).into());
    [first, second][column % 2]
}
