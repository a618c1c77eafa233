use super::Simd;

/// One lane, on any processor. On Arm, `DSP` takes its dot products from the DSP extension.
#[derive(Clone, Copy, Debug)]
pub struct OneLane<const DSP: bool>;

/// The compiler folds constants with this.
pub type Scalar = OneLane<false>;
#[expect(non_upper_case_globals, reason = "a token, like the unit structs of other instruction sets")]
pub const Scalar: Scalar = OneLane;
#[expect(non_upper_case_globals, reason = "as above")]
pub const Dsp: OneLane<true> = OneLane;

/// LLVM gives the wrong scale to a Helium conversion that it joins with a product by a power of two.
#[inline(always)]
fn unvectorised(value: i32) -> i32 {
    #[cfg(cortex_m_assembly)]
    let value = super::dsp::opaque(value);
    value
}

/// Keeps sums in the kernel's order. For RISC-V the optimiser puts all products first, which then do not fit the registers.
#[inline(always)]
fn in_order(sum: i32) -> i32 {
    #[cfg(target_arch = "riscv32")]
    let sum = {
        let mut sum = sum;
        // SAFETY: there is no instruction.
        unsafe { core::arch::asm!("/* {} */", inout(reg) sum, options(nomem, nostack, preserves_flags)) };
        sum
    };
    sum
}

impl<const DSP: bool> Simd for OneLane<DSP> {
    const LANES: usize = 1;
    type F = f32;
    type I = i32;

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn each_i32(self, a: i32, b: i32, function: impl Fn(i32, i32) -> i32) -> i32 {
        function(a, b)
    }

    expressions! {
        float(value: f32) -> f32 = value;
        add(a: f32, b: f32) -> f32 = a + b;
        sub(a: f32, b: f32) -> f32 = a - b;
        mul(a: f32, b: f32) -> f32 = a * b;
        div(a: f32, b: f32) -> f32 = a / b;
        min(a: f32, b: f32) -> f32 = if a < b { a } else { b };
        max(a: f32, b: f32) -> f32 = if a > b { a } else { b };
        sqrt(a: f32) -> f32 = libm::sqrtf(a);
        less(a: f32, b: f32) -> i32 = (a < b).into();
        less_equal(a: f32, b: f32) -> i32 = (a <= b).into();
        equal(a: f32, b: f32) -> i32 = (a == b).into();
        truncate(a: f32) -> i32 = if a < -(i32::MIN as f32) { unvectorised(a as i32) } else { i32::MIN };
        to_float(a: i32) -> f32 = unvectorised(a) as f32;

        int(value: i32) -> i32 = value;
        add_i32(a: i32, b: i32) -> i32 = a.wrapping_add(b);
        sub_i32(a: i32, b: i32) -> i32 = a.wrapping_sub(b);
        and(a: i32, b: i32) -> i32 = a & b;
        or(a: i32, b: i32) -> i32 = a | b;
        xor(a: i32, b: i32) -> i32 = a ^ b;
        less_i32(a: i32, b: i32) -> i32 = (a < b).into();
        equal_i32(a: i32, b: i32) -> i32 = (a == b).into();
        select_i32(condition: i32, a: i32, b: i32) -> i32 = if condition != 0 { a } else { b };

        widen_i8(packed: i32) -> i32 = (packed as i8).into();
        widen_u8(packed: i32) -> i32 = (packed as u8).into();
        widen_i16(packed: i32) -> i32 = (packed as i16).into();
        widen_u16(packed: i32) -> i32 = (packed as u16).into();
        widen_i8_pairs(packed: i32) -> i32 = i32::from(packed as i8) & 0xffff | i32::from((packed >> 8) as i8) << 16;
        narrow_i8(a: i32) -> i32 = a.clamp(i8::MIN.into(), i8::MAX.into());
        narrow_u8(a: i32) -> i32 = a;
        narrow_i16(a: i32) -> i32 = a.clamp(i16::MIN.into(), i16::MAX.into());
        multiply_pairs(a: i32, b: i32) -> i32 =
            (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16));
        dot_pairs(sum: i32, a: i32, b: i32) -> i32 = {
            #[cfg(cortex_m_assembly)]
            if const { DSP } {
                return super::dsp::dot_pairs(a, b, sum);
            }
            sum.wrapping_add(Scalar.multiply_pairs(a, b))
        };
        mul_high_by_constant(a: i32, b: i32) -> i32 = {
            #[cfg(cortex_m_assembly)]
            let b = if const { DSP } { super::dsp::opaque(b) } else { b };
            Scalar.mul_high(a, b)
        };
        shift_right_by_variable(a: i32, count: i32) -> i32 = {
            #[cfg(cortex_m_assembly)]
            if const { DSP } {
                return super::dsp::shift_right(a, count);
            }
            Scalar.shift_right(a, count)
        };
        dot_singles(sum: i32, a: i32, b: i32) -> i32 = {
            #[cfg(cortex_m_assembly)]
            if const { DSP } {
                return super::dsp::dot_singles(a, b, sum);
            }
            in_order(sum.wrapping_add(a.wrapping_mul(b)))
        };
        dot_signed_quads(sum: i32, a: i32, b: i32) -> i32 = {
            #[cfg(cortex_m_assembly)]
            if const { DSP } {
                use super::dsp::{dot_pairs, even_bytes, odd_bytes};
                return dot_pairs(odd_bytes(a), odd_bytes(b), dot_pairs(even_bytes(a), even_bytes(b), sum));
            }
            let product = |shift: u32| i32::from((a >> shift) as i8) * i32::from((b >> shift) as i8);
            sum.wrapping_add(product(0) + product(8) + product(16) + product(24))
        };
    }
}
