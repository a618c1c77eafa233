//! The instructions of Cortex-M's DSP extension. Their intrinsics are not stable.
//!
//! They are assembled only where they are used, so a core without them fails to build, not to run.

use core::arch::asm;

/// Bytes 0 and 2, as two `i16`.
#[inline(always)]
pub fn even_bytes(quad: i32) -> i32 {
    let pair;
    // SAFETY: the instruction changes nothing but `pair`.
    unsafe { asm!("sxtb16 {}, {}", lateout(reg) pair, in(reg) quad, options(pure, nomem, nostack, preserves_flags)) };
    pair
}

/// Bytes 1 and 3.
#[inline(always)]
pub fn odd_bytes(quad: i32) -> i32 {
    let pair;
    // SAFETY: the instruction changes nothing but `pair`.
    unsafe {
        asm!("sxtb16 {}, {}, ror #8", lateout(reg) pair, in(reg) quad, options(pure, nomem, nostack, preserves_flags))
    };
    pair
}

/// `sum` plus the products of the two `i16` in `a` and in `b`.
#[inline(always)]
pub fn dot_pairs(a: i32, b: i32, sum: i32) -> i32 {
    let total;
    // SAFETY: the instruction changes `total`, and the flag Q if it overflows. So it does not preserve the flags.
    unsafe {
        asm!("smlad {}, {}, {}, {}", lateout(reg) total, in(reg) a, in(reg) b, in(reg) sum, options(pure, nomem, nostack))
    };
    total
}

/// Not `pure`, which keeps the products in the kernel's order. In the compiler's, the operands do not fit the registers.
#[inline(always)]
pub fn dot_singles(a: i32, b: i32, mut sum: i32) -> i32 {
    // SAFETY: the instruction changes nothing but `sum`.
    unsafe {
        asm!("mla {0}, {1}, {2}, {0}", inout(reg) sum, in(reg) a, in(reg) b, options(nomem, nostack, preserves_flags))
    };
    sum
}

/// Without the mask that Rust puts on a count.
#[inline(always)]
pub fn shift_right(a: i32, count: i32) -> i32 {
    let shifted;
    // SAFETY: the instruction changes nothing but `shifted`.
    unsafe {
        asm!("asr {}, {}, {}", lateout(reg) shifted, in(reg) a, in(reg) count, options(pure, nomem, nostack, preserves_flags))
    };
    shifted
}

/// Hides where a value comes from. The compiler widens a constant factor ahead of a loop and then misses `smmla`,
/// and it turns two shifts into a shift and a mask that Arm cannot fold into an addition.
#[inline(always)]
pub fn opaque(mut value: i32) -> i32 {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(reg) value, options(nomem, nostack, preserves_flags)) };
    value
}
