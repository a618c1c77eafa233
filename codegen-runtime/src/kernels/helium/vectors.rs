//! Helium's eight registers, and instructions on their 32-bit lanes. The first constant of each is the register that it
//! writes, and the others are those that it reads.
//!
//! Rust can name the halves of the registers, as `f64`. Every instruction takes and returns all 16 of those where they
//! are, so the optimiser has no cause to move them.

use super::{Integer, Vector};
use crate::memory::{part, part_mut};

#[cfg(helium)]
pub struct Vectors([f64; 16]);
#[cfg(not(helium))]
pub struct Vectors([Vector; 8]);

#[cfg(helium)]
macro_rules! with_registers {
    ($direction:ident $halves:expr, [$($options:ident),*], $($arguments:tt)*) => {
        core::arch::asm!(
            $($arguments)*
            $direction("d0") $halves[0], $direction("d1") $halves[1], $direction("d2") $halves[2],
            $direction("d3") $halves[3], $direction("d4") $halves[4], $direction("d5") $halves[5],
            $direction("d6") $halves[6], $direction("d7") $halves[7], $direction("d8") $halves[8],
            $direction("d9") $halves[9], $direction("d10") $halves[10], $direction("d11") $halves[11],
            $direction("d12") $halves[12], $direction("d13") $halves[13], $direction("d14") $halves[14],
            $direction("d15") $halves[15],
            options(nostack, $($options),*),
        )
    };
}

/// Each row has the registers that are read with names for their lanes, any immediate and scalar, the assembly, and
/// what that computes in a lane.
macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident<$($register:ident: $lane:ident),* $(; $immediate:ident)?>($($scalar:ident)?)
       = $text:literal, $result:expr;)*) => {$(
        $(#[$doc])*
        #[cfg_attr(debug_assertions, inline)]
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<const D: usize $(, const $register: usize)* $(, const $immediate: usize)?>(
            &mut self $(, $scalar: i32)?
        ) {
            // SAFETY: it changes only the registers and flags.
            #[cfg(helium)]
            unsafe {
                with_registers!(inout self.0, [nomem], $text, D = const D, $($register = const $register,)*
                    $($immediate = const $immediate,)? $($scalar = in(reg) $scalar,)?);
            }
            #[cfg(not(helium))]
            for _lane in 0..4 {
                $(let $lane = self.0[$register][_lane];)*
                self.0[D][_lane] = $result;
            }
        }
    )*};
}

/// The low byte of `count` is signed, and shifts to the right if it is negative.
#[cfg(not(helium))]
fn shifted(a: i32, count: i32, rounds: bool) -> i32 {
    match i32::from(count as i8) {
        left @ 0.. => a.unbounded_shl(left as u32),
        right => ((i64::from(a) + (i64::from(rounds) << ((-right).min(40) - 1))) >> (-right).min(40)) as i32,
    }
}

impl Vectors {
    /// With arbitrary contents.
    #[inline(always)]
    pub fn any() -> Self {
        let mut vectors = Self(Default::default());
        // SAFETY: there is no instruction, and any bits are an `f64`.
        #[cfg(helium)]
        unsafe {
            with_registers!(out vectors.0, [nomem], "",);
        }
        #[cfg(not(helium))]
        vectors.0.fill([0x7e7e_7e7e; 4]);
        vectors
    }

    instructions! {
        splat<>(x) = "vdup.32 q{D}, {x}", x;
        splat_byte<; N>() = "vmov.i32 q{D}, #{N}", N as i32;
        copy<A: a>() = "vmov q{D}, q{A}", a;
        negate<A: a>() = "vneg.s32 q{D}, q{A}", a.wrapping_neg();
        add<A: a, B: b>() = "vadd.i32 q{D}, q{A}, q{B}", a.wrapping_add(b);
        sub<A: a, B: b>() = "vsub.i32 q{D}, q{A}, q{B}", a.wrapping_sub(b);
        mul<A: a, B: b>() = "vmul.i32 q{D}, q{A}, q{B}", a.wrapping_mul(b);
        add_scalar<A: a>(x) = "vadd.i32 q{D}, q{A}, {x}", a.wrapping_add(x);
        sub_scalar<A: a>(x) = "vsub.i32 q{D}, q{A}, {x}", a.wrapping_sub(x);
        mul_scalar<A: a>(x) = "vmul.i32 q{D}, q{A}, {x}", a.wrapping_mul(x);
        saturating_add<A: a, B: b>() = "vqadd.s32 q{D}, q{A}, q{B}", a.saturating_add(b);
        mul_high<A: a, B: b>() = "vmulh.s32 q{D}, q{A}, q{B}", ((i64::from(a) * i64::from(b)) >> 32) as i32;
        mul_q31<A: a, B: b>() = "vqrdmulh.s32 q{D}, q{A}, q{B}",
            ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32;
        min<A: a, B: b>() = "vmin.s32 q{D}, q{A}, q{B}", a.min(b);
        max<A: a, B: b>() = "vmax.s32 q{D}, q{A}, q{B}", a.max(b);
        and<A: a, B: b>() = "vand q{D}, q{A}, q{B}", a & b;
        or<A: a, B: b>() = "vorr q{D}, q{A}, q{B}", a | b;
        xor<A: a, B: b>() = "veor q{D}, q{A}, q{B}", a ^ b;
        /// To the left, or to the right if the count is negative.
        shift<A: a, B: b>() = "vshl.s32 q{D}, q{A}, q{B}", shifted(a, b, false);
        /// The same, with halves rounded up.
        rounding_shift<A: a, B: b>() = "vrshl.s32 q{D}, q{A}, q{B}", shifted(a, b, true);
        shift_left<A: a; N>() = "vshl.i32 q{D}, q{A}, #{N}", a << N;
        shift_right<A: a; N>() = "vshr.s32 q{D}, q{A}, #{N}", a >> N;
        if_less<A: a, B: b, X: x, Y: y>() = "vcmp.s32 lt, q{A}, q{B}; vpsel q{D}, q{X}, q{Y}", if a < b { x } else { y };
        if_equal<A: a, B: b, X: x, Y: y>() = "vcmp.i32 eq, q{A}, q{B}; vpsel q{D}, q{X}, q{Y}", if a == b { x } else { y };
    }

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn load<const D: usize>(&mut self, values: &[impl Integer], at: usize) {
        self.widen::<D, _>(part(values, at, 4));
    }

    #[inline(always)]
    fn widen<const D: usize, T: Integer>(&mut self, values: &[T]) {
        // SAFETY: the caller took four values.
        #[cfg(helium)]
        unsafe {
            match size_of::<T>() {
                4 => {
                    with_registers!(inout self.0, [readonly], "vldrw.u32 q{}, [{}]", const D, in(reg) values.as_ptr(),)
                }
                // Loads that widen and stores that narrow take only a low register.
                _ => with_registers!(inout self.0, [readonly],
                    ".if {size} == 2; vldrh.s32 q{D}, [r2]
                     .elseif {is_signed}; vldrb.s32 q{D}, [r2]; .else; vldrb.u32 q{D}, [r2]; .endif",
                    D = const D, size = const size_of::<T>(), is_signed = const T::IS_SIGNED as u8,
                    in("r2") values.as_ptr(),
                ),
            }
        }
        #[cfg(not(helium))]
        self.0[D].iter_mut().zip(values).for_each(|(lane, &value)| *lane = value.into());
    }

    /// Stores `A`, and leaves `D` arbitrary. `i8` and `i16` saturate, and a `u8` must fit.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store<const D: usize, const A: usize>(&mut self, values: &mut [impl Integer], at: usize) {
        self.narrow::<D, A, _>(part_mut(values, at, 4));
    }

    #[inline(always)]
    fn narrow<const D: usize, const A: usize, T: Integer>(&mut self, values: &mut [T]) {
        // SAFETY: the caller took four values, and any bits are a `T`.
        #[cfg(helium)]
        unsafe {
            match size_of::<T>() {
                4 => with_registers!(inout self.0, [], "vstrw.32 q{}, [{}]", const A, in(reg) values.as_mut_ptr(),),
                _ => with_registers!(inout self.0, [],
                    ".if !{is_signed}; vstrb.32 q{A}, [r3]
                     .elseif {size} == 2; vqmovnb.s32 q{D}, q{A}; vstrh.32 q{D}, [r3]
                     .else; vqmovnb.s32 q{D}, q{A}; vqmovnb.s16 q{D}, q{D}; vstrb.32 q{D}, [r3]; .endif",
                    D = const D, A = const A, size = const size_of::<T>(), is_signed = const T::IS_SIGNED as u8,
                    in("r3") values.as_mut_ptr(),
                ),
            }
        }
        #[cfg(not(helium))]
        {
            let largest = i32::MAX >> (32 - 8 * size_of::<T>());
            for (value, lane) in values.iter_mut().zip(self.0[A]) {
                let lane = if T::IS_SIGNED { lane.clamp(!largest, largest) } else { lane };
                *value = bytemuck::pod_read_unaligned(&lane.to_le_bytes()[..size_of::<T>()]);
            }
            self.0[D] = [0x7e7e_7e7e; 4];
        }
    }

    /// The contents of a register that is needed for something else.
    #[inline(always)]
    pub fn spill<const A: usize>(&mut self) -> Vector {
        let mut vector = [0; 4];
        #[cfg(helium)]
        self.store::<A, A>(&mut vector, 0);
        #[cfg(not(helium))]
        vector.copy_from_slice(&self.0[A]);
        vector
    }

    /// The entries of a table of `u8` or `i32`. Indices past its end get the last, and are changed to its index.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lookup<const D: usize, const A: usize>(&mut self, table: &[impl Integer]) {
        const { assert!(D != A) };
        let last = table.len().saturating_sub(1);
        self.gather::<D, A, _>(part(table, 0, last + 1), last);
    }

    #[inline(always)]
    fn gather<const D: usize, const A: usize, T: Integer>(&mut self, table: &[T], last: usize) {
        const { assert!(size_of::<T>() == 4 || !T::IS_SIGNED) };
        // SAFETY: it limits the indices to `last`, which the caller checked.
        #[cfg(helium)]
        unsafe {
            with_registers!(inout self.0, [readonly],
                "vdup.32 q{D}, {last}; vmin.u32 q{A}, q{A}, q{D}
                 .if {size} == 4; vldrw.u32 q{D}, [{table}, q{A}, uxtw #2]; .else; vldrb.u32 q{D}, [{table}, q{A}]; .endif",
                D = const D, A = const A, size = const size_of::<T>(), last = in(reg) last, table = in(reg) table.as_ptr(),
            );
        }
        #[cfg(not(helium))]
        {
            self.0[A] = self.0[A].map(|index| (index as u32).min(last as u32) as i32);
            self.0[D] = self.0[A].map(|index| table[index as usize].into());
        }
    }
}
