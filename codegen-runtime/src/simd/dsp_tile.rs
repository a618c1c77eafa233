//! 8-bit matrix products on Cortex-M's DSP extension. The innermost loop is assembly because it needs all 14
//! registers, and the compiler keeps two for itself.

use super::Simd;
use crate::kernels::Axis;
use crate::memory::{part, part_mut, tail};
use core::mem::MaybeUninit;

/// Completes the assembly's operands with the pointer to the weights, which arrives in r9.
#[cfg(all(cortex_m_assembly, not(reserved_r9)))]
macro_rules! asm_with_weights {
    ($weights:expr, $($arguments:tt)*) => {
        core::arch::asm!($($arguments)* inout("r9") $weights => _, out("r10") _)
    };
}

/// Where interrupts count on r9, it arrives in r10.
#[cfg(all(cortex_m_assembly, reserved_r9))]
macro_rules! asm_with_weights {
    ($weights:expr, $($arguments:tt)*) => {
        core::arch::asm!($($arguments)* inout("r10") $weights => _)
    };
}

/// `ROWS` by `COLUMNS` sums, in rows that are `STRIDE` bytes apart. A tile is two columns of two or three rows, or one
/// row of two, four or six columns. Its window has three axes of taps, each with a length and a stride, and under each
/// tap a run of `GROUPS` quads.
///
/// If `PAIRED`, two columns share each `i16` as `first + 256 * second`, in the order of terms 0, 2, 1, 3. Only the
/// first column is then unpacked: the second's sum follows from the sum of the whole, if it fits 24 bits.
pub struct DspTile<
    const PAIRED: bool,
    const ROWS: usize,
    const COLUMNS: usize,
    const STRIDE: usize,
    const OUTER: usize,
    const OUTER_STRIDE: usize,
    const MIDDLE: usize,
    const MIDDLE_STRIDE: usize,
    const INNER: usize,
    const INNER_STRIDE: usize,
    const GROUPS: usize,
>;

impl<
    const PAIRED: bool,
    const ROWS: usize,
    const COLUMNS: usize,
    const STRIDE: usize,
    const OUTER: usize,
    const OUTER_STRIDE: usize,
    const MIDDLE: usize,
    const MIDDLE_STRIDE: usize,
    const INNER: usize,
    const INNER_STRIDE: usize,
    const GROUPS: usize,
> DspTile<PAIRED, ROWS, COLUMNS, STRIDE, OUTER, OUTER_STRIDE, MIDDLE, MIDDLE_STRIDE, INNER, INNER_STRIDE, GROUPS>
{
    // The assembly relies on these. As constants, they do not compile if they overflow.
    const ALL_GROUPS: usize = OUTER * MIDDLE * INNER * GROUPS;
    const PANEL_LEN: usize = 4 * COLUMNS * Self::ALL_GROUPS;
    const REACH: usize =
        (OUTER - 1) * OUTER_STRIDE + (MIDDLE - 1) * MIDDLE_STRIDE + (INNER - 1) * INNER_STRIDE + 4 * GROUPS;

    /// As `matmul`, for lines of so many rows and columns. No register outlasts a tile, so the sums of `BLOCK` rows wait
    /// on the stack. They are then finished column by column, with that column's constants in registers, and
    /// `STEP` rows at a time. That divides the length of every block.
    #[inline(always)]
    pub fn by_rows<const BLOCK: usize, const STEP: usize>(
        _: impl Simd<I = i32>,
        (lines, rows, columns): (Axis, usize, usize),
        activations: &[i8],
        weights: &[i8],
        mut finish: impl FnMut(i32, usize, usize, usize, usize),
    ) {
        let mut sums = [MaybeUninit::uninit(); BLOCK];
        for panel in 0..columns.div_ceil(COLUMNS) {
            let weights = tail(weights, panel * Self::PANEL_LEN);
            for line in 0..lines.len {
                for block in 0..rows.div_ceil(BLOCK) {
                    let first =
                        if rows.is_multiple_of(BLOCK) { block * BLOCK } else { (block * BLOCK).min(rows - ROWS) };
                    let len = if rows.is_multiple_of(BLOCK) { BLOCK } else { BLOCK.min(rows - first) };
                    let activations = tail(activations, line * lines.stride + first * STRIDE);
                    let sums = Self::tiles::<true>(part_mut(&mut sums, 0, len), activations, weights);
                    for offset in 0..COLUMNS.min(columns - panel * COLUMNS) {
                        // The bound lets the optimiser drop the checks of the formula.
                        let column = (panel * COLUMNS + offset).min(columns - 1);
                        for (step, sums) in sums.as_chunks::<STEP>().0.iter().enumerate() {
                            for (row, sums) in sums.iter().enumerate() {
                                finish(sums[offset], line, first + step * STEP + row, column, 1);
                            }
                        }
                    }
                }
            }
        }
    }

    /// The same in tiles of one row, whose sums stay in registers. With few rows, waiting would only take stack.
    #[inline(always)]
    pub fn by_columns(
        _: impl Simd<I = i32>,
        (lines, rows, columns): (Axis, usize, usize),
        activations: &[i8],
        weights: &[i8],
        mut finish: impl FnMut(i32, usize, usize, usize, usize),
    ) {
        for line in 0..lines.len {
            for row in 0..rows {
                let activations = tail(activations, line * lines.stride + row * STRIDE);
                for panel in 0..columns.div_ceil(COLUMNS) {
                    let weights = tail(weights, panel * Self::PANEL_LEN);
                    let sums = Self::tiles::<false>(&mut [MaybeUninit::uninit()], activations, weights)[0];
                    for (offset, sum) in sums.into_iter().enumerate() {
                        let column = panel * COLUMNS + offset;
                        if column < columns {
                            finish(sum, line, row, column, 1);
                        }
                    }
                }
            }
        }
    }

    /// Fills `sums` with successive rows of one panel. Unless `BY_ROWS`, that is one row, which comes back in registers.
    #[cfg(cortex_m_assembly)]
    #[inline(always)]
    fn tiles<'a, const BY_ROWS: bool>(
        sums: &'a mut [MaybeUninit<[i32; COLUMNS]>],
        activations: &[i8],
        weights: &[i8],
    ) -> &'a [[i32; COLUMNS]] {
        const { assert!(matches!((ROWS, COLUMNS, BY_ROWS), (2 | 3, 2, true) | (1, 2 | 4 | 6, _)) && Self::ALL_GROUPS > 0) };
        part(sums, 0, ROWS);
        let rows = if BY_ROWS { sums.len() } else { 1 };
        let activations = part(activations, 0, (rows - 1).saturating_mul(STRIDE).saturating_add(Self::REACH));
        let weights = part(weights, 0, Self::PANEL_LEN);
        let range = sums.as_mut_ptr_range();
        let [next, end] = if BY_ROWS { [range.start, range.end] } else { [core::ptr::null_mut(); 2] };
        let mut last = [0; 6];
        // r0 to r5 are the sums, r8 walks the activations, and the split operand is in r10 to r12 and lr. It borrows r6
        // and r7 as scratch. r9 walks the weights; where that is reserved r7 does, and each row is loaded twice.
        // On the stack are the next and the end of `sums`, the end of a run, and a count for each axis of taps.
        // A single tile in straight code needs none of them.
        // SAFETY: it reads within the lengths just checked, writes all of `sums` if `BY_ROWS`, and restores r6, r7 and the stack.
        // The compiler aligns the weights; were they not, `ldrd` would fault.
        unsafe {
            asm_with_weights!(
                weights.as_ptr(),
                include_str!("advance.s"),
                // In straight code, the first product of each sum starts it.
                ".macro mac sum, a, w",
                "  .if .Lstarted_\\sum; smlad \\sum, \\a, \\w, \\sum; .else; smuad \\sum, \\a, \\w; .endif",
                "  .set .Lstarted_\\sum, 1",
                ".endm",
                ".if {has_r9}; weights .req r9; .else; weights .req r7; .endif",
                ".macro column sum, w",
                "  sxtb16 r6, \\w",
                "  mac \\sum, r10, r6",
                "  sxtb16 r6, \\w, ror #8",
                "  mac \\sum, r11, r6",
                ".endm",
                ".macro pair first, second, a, w",
                "  mac \\second, \\a, \\w",
                "  sxtb16 \\w, \\w",
                "  mac \\first, \\a, \\w",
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
                "  mac \\first, \\a, \\first_w",
                "  mac \\second, \\a, \\second_w",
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
                "  .if {columns} > 2 && {paired} && {has_r9}",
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
                // A short run is straight code. A long one is a loop of eight groups, and then the rest.
                ".macro run",
                "  .if {straight} || {groups} < 16",
                "    .rept {groups}; group; .endr",
                "  .else",
                "    movw r6, #{groups} / 8 * 32",
                "    add r6, r8",
                "    str r6, [sp, #8]",
                "    3: .rept 8; group; .endr",
                "    ldr r6, [sp, #8]",
                "    cmp r6, r8",
                "    bne 3b",
                "    .rept {groups} % 8; group; .endr",
                "  .endif",
                "  .set .Lwalked, 4 * {groups}",
                ".endm",
                ".macro taps label, count, stride, body",
                "  .if {straight} || \\count == 1",
                "    .rept \\count - 1; \\body; advance r8, (\\stride-.Lwalked); .endr",
                "    \\body",
                "    .set .Lwalked, .Lwalked + (\\count - 1) * \\stride",
                "  .else",
                "    movs r6, #0",
                "    advance r6, \\count",
                "    \\label: str r6, [sp, #4 * \\label - 4]",
                "    \\body",
                "    advance r8, (\\stride-.Lwalked)",
                "    ldr r6, [sp, #4 * \\label - 4]",
                "    subs r6, #1",
                "    bne \\label\\()b",
                "    .set .Lwalked, \\count * \\stride",
                "  .endif",
                ".endm",
                ".macro inner; taps 4, {inner}, {inner_stride}, run; .endm",
                ".macro middle; taps 5, {middle}, {middle_stride}, inner; .endm",
                ".if {by_rows} || !{straight}; push {{r0-r7}}; .else; push {{r6, r7}}; .endif",
                ".if !{has_r9}; mov weights, r10; .endif",
                "2:",
                ".irp sum, 0, 1, 2, 3, 4, 5",
                "  .set .Lstarted_r\\sum, !{straight}",
                "  .if !{straight} && \\sum < {sums}; movs r\\sum, #0; .endif",
                ".endr",
                "taps 6, {outer}, {outer_stride}, middle",
                ".if {paired}",
                "  subs r1, r0; asrs r1, #8",
                "  .if {sums} > 2; subs r3, r2; asrs r3, #8; .endif",
                "  .if {sums} > 4; subs r5, r4; asrs r5, #8; .endif",
                ".endif",
                ".if {by_rows}",
                "ldrd r10, r11, [sp]",
                ".if {sums} == 2; stm r10!, {{r0, r1}}; .elseif {sums} == 4; stm r10!, {{r0-r3}}",
                ".else; stm r10!, {{r0-r5}}; .endif",
                "str r10, [sp]",
                "advance r8, ({rows}*{stride}-.Lwalked)",
                "advance weights, (-{panel_len})",
                "subs r0, r11, r10",
                ".if {rows} == 1",
                "  bne 2b",
                ".else",
                "  subs r1, r0, #4 * {sums}",
                "  bhs 2b",
                // Fewer rows than a tile's are left, so the last tile starts earlier.
                "  cbz r0, 7f",
                "  add r10, r1",
                "  str r10, [sp]",
                "  asrs r1, #3",
                "  movw r0, #{stride}",
                "  mla r8, r0, r1, r8",
                "  b 2b",
                ".endif",
                ".endif",
                "7:",
                ".if {by_rows} || !{straight}; add sp, #24; .endif",
                "pop {{r6, r7}}",
                // The compiler guesses the size from the lines, and would put constants and short branches out of reach.
                ".if 0",
                ".space {bytes}",
                ".endif",
                ".irp name, middle, inner, taps, run, group, row, products, columns, pair, column, mac, advance",
                "  .purgem \\name",
                ".endr",
                ".unreq weights",
                inout("r0") next.expose_provenance() as i32 => last[0], inout("r1") end.addr() as i32 => last[1],
                out("r2") last[2], out("r3") last[3], out("r4") last[4], out("r5") last[5],
                inout("r8") activations.as_ptr() => _, out("r11") _, out("r12") _, out("lr") _,
                rows = const ROWS, columns = const COLUMNS, sums = const ROWS * COLUMNS, stride = const STRIDE,
                outer = const OUTER, outer_stride = const OUTER_STRIDE, middle = const MIDDLE,
                middle_stride = const MIDDLE_STRIDE, inner = const INNER, inner_stride = const INNER_STRIDE,
                groups = const GROUPS, panel_len = const Self::PANEL_LEN, straight = const (Self::ALL_GROUPS <= 16) as u8,
                by_rows = const BY_ROWS as u8, paired = const PAIRED as u8, has_r9 = const !cfg!(reserved_r9) as u8,
                // A group is at most 32 instructions.
                bytes = const 256 + 128 * if Self::ALL_GROUPS < 16 { Self::ALL_GROUPS } else { 16 },
            );
            if !BY_ROWS {
                sums[0].write(core::array::from_fn(|column| last[column]));
            }
            core::slice::from_raw_parts(sums.as_ptr().cast(), sums.len())
        }
    }

    /// What the assembly computes, so that the same generated code runs on other processors.
    #[cfg(not(cortex_m_assembly))]
    fn tiles<'a, const BY_ROWS: bool>(
        sums: &'a mut [MaybeUninit<[i32; COLUMNS]>],
        activations: &[i8],
        weights: &[i8],
    ) -> &'a [[i32; COLUMNS]] {
        let weights = part(weights, 0, Self::PANEL_LEN);
        for (row, sums) in sums.iter_mut().enumerate() {
            let activations = part(activations, row * STRIDE, Self::REACH);
            sums.write(core::array::from_fn(|column| {
                let product = |term: usize| {
                    let tap = term / (4 * GROUPS);
                    let run = tap / INNER / MIDDLE * OUTER_STRIDE
                        + tap / INNER % MIDDLE * MIDDLE_STRIDE
                        + tap % INNER * INNER_STRIDE;
                    let weight = weight_at::<COLUMNS, PAIRED>(weights, term, column);
                    i32::from(activations[run + term % (4 * GROUPS)]) * i32::from(weight)
                };
                (0..4 * Self::ALL_GROUPS).map(product).fold(0, i32::wrapping_add)
            }));
        }
        // SAFETY: the loop wrote all of them.
        unsafe { core::slice::from_raw_parts(sums.as_ptr().cast(), sums.len()) }
    }
}

/// Unpacks one weight of a tile.
#[cfg(not(cortex_m_assembly))]
fn weight_at<const COLUMNS: usize, const PAIRED: bool>(weights: &[i8], term: usize, column: usize) -> i8 {
    let group = &weights[term / 4 * 4 * COLUMNS..];
    if !PAIRED {
        return group[4 * column + term % 4];
    }
    let at = column / 2 * 8 + [0, 4, 2, 6][term % 4];
    let first = group[at];
    // A negative first column borrowed from the second.
    let second = group[at + 1].wrapping_add((first < 0).into());
    [first, second][column % 2]
}
