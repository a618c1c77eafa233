use super::{BELOW_HALF, SCALED_LIMIT, Simd};
use crate::memory::bytes::{load, store};
use bytemuck::cast;
use core::arch::x86_64::*;

cpufeatures::new!(features, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512vnni");

/// Sixteen lanes, with 8-bit dot products and byte permutes: Ice Lake, Zen 4 and later.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    #[inline]
    pub fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(never))]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni")]
    fn enabled<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

type F = __m512;
type I = __m512i;

/// The mask that selects them.
#[inline(always)]
fn first_bytes(count: usize) -> u64 {
    if count < 64 { (1 << count) - 1 } else { u64::MAX }
}

/// The dot products are written as assembly, which the optimiser leaves alone. Given the intrinsics, LLVM 22 splits
/// one into two instructions, and turns the other's broadcast into a byte shuffle that it never finishes legalising.
macro_rules! dot_products {
    ($($name:ident),*) => {$(
        #[inline]
        #[target_feature(enable = "avx512f,avx512vnni")]
        fn $name(mut sum: I, a: I, b: I) -> I {
            // SAFETY: the instruction has the function's features, and changes nothing but `sum`.
            unsafe {
                core::arch::asm!(
                    concat!(stringify!($name), " {}, {}, {}"),
                    inout(zmm_reg) sum, in(zmm_reg) a, in(zmm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }
    )*};
}

dot_products!(vpdpbusd, vpdpwssd);

/// Assembly too: LLVM 22 folds a blend of bitwise results into a masked `vpternlog`, with its operands mixed up.
#[inline]
#[target_feature(enable = "avx512f")]
fn blend(mask: __mmask16, set: I, clear: I) -> I {
    let blended;
    // SAFETY: the instruction has the function's feature, and changes nothing but `blended`.
    unsafe {
        core::arch::asm!(
            "vpblendmd {}{{{}}}, {}, {}",
            lateout(zmm_reg) blended, in(kreg) mask, in(zmm_reg) clear, in(zmm_reg) set,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    blended
}

/// Hides a constant. Else LLVM applies it before a broadcast, which takes three instructions in place of one.
#[inline]
#[target_feature(enable = "avx512f")]
fn opaque(mut value: I) -> I {
    // SAFETY: there is no instruction.
    unsafe { core::arch::asm!("/* {} */", inout(zmm_reg) value, options(pure, nomem, nostack, preserves_flags)) };
    value
}

#[inline(always)]
fn quarters(table: &[u8; 256]) -> [I; 4] {
    // SAFETY: they have the same size.
    unsafe { load(table.as_ptr()) }
}

/// The byte permutation that turns four 16-byte rows into sixteen 4-byte columns.
const COLUMNS: [u8; 64] = {
    let mut order = [0; 64];
    let mut byte = 0;
    while byte < 64 {
        order[byte] = (byte % 4 * 16 + byte / 4) as u8;
        byte += 1;
    }
    order
};

impl Simd for Avx512 {
    const LANES: usize = 16;
    const FUSES_PRODUCTS: bool = true;
    type F = F;
    type I = I;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        // SAFETY: only `detect` makes the token.
        unsafe { self.enabled(body) }
    }

    // Masked accesses defeat store forwarding, so the sizes that have an instruction of their own use it.
    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> I {
        let from = bytes.as_ptr();
        // SAFETY: each arm reads at most `bytes.len()` bytes, at any alignment.
        unsafe {
            match bytes.len() {
                64 => load(from),
                32 => _mm512_zextsi256_si512(load(from)),
                16 => _mm512_zextsi128_si512(load(from)),
                8 => _mm512_zextsi128_si512(_mm_cvtsi64_si128(load(from))),
                4 => _mm512_zextsi128_si512(_mm_cvtsi32_si128(load(from))),
                count => _mm512_maskz_loadu_epi8(first_bytes(count), from.cast()),
            }
        }
    }

    #[inline(always)]
    fn store_bytes(self, vector: I, bytes: &mut [u8]) {
        let to = bytes.as_mut_ptr();
        // SAFETY: each arm writes at most `bytes.len()` bytes, at any alignment.
        unsafe {
            match bytes.len() {
                64 => store(to, vector),
                32 => store(to, _mm512_castsi512_si256(vector)),
                16 => store(to, _mm512_castsi512_si128(vector)),
                8 => store(to, _mm_cvtsi128_si64(_mm512_castsi512_si128(vector))),
                4 => store(to, _mm512_cvtsi512_si32(vector)),
                count => _mm512_mask_storeu_epi8(to.cast(), first_bytes(count), vector),
            }
        }
    }

    intrinsics! {
        float(value: f32) -> F = _mm512_set1_ps(value);
        add(a: F, b: F) -> F = _mm512_add_ps(a, b);
        sub(a: F, b: F) -> F = _mm512_sub_ps(a, b);
        mul(a: F, b: F) -> F = _mm512_mul_ps(a, b);
        div(a: F, b: F) -> F = _mm512_div_ps(a, b);
        mul_add(a: F, b: F, c: F) -> F = _mm512_fmadd_ps(a, b, c);
        min(a: F, b: F) -> F = _mm512_min_ps(a, b);
        max(a: F, b: F) -> F = _mm512_max_ps(a, b);
        sqrt(a: F) -> F = _mm512_sqrt_ps(a);
        reciprocal_sqrt(a: F) -> F = {
            // One step of Newton's method. For zero and infinity its error is NaN, and the estimate is exact.
            let estimate = _mm512_rsqrt14_ps(a);
            let error = _mm512_fnmadd_ps(_mm512_mul_ps(a, estimate), estimate, _mm512_set1_ps(1.0));
            let half = _mm512_mul_ps(estimate, _mm512_set1_ps(0.5));
            _mm512_mask3_fmadd_ps(half, error, estimate, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(error, error))
        };
        floor(a: F) -> F = _mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(a);
        scale_by_power_of_two(a: F, n: F) -> F = _mm512_scalef_ps(a, n);
        less(a: F, b: F) -> I = _mm512_maskz_set1_epi32(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b), 1);
        less_equal(a: F, b: F) -> I = _mm512_maskz_set1_epi32(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b), 1);
        equal(a: F, b: F) -> I = _mm512_maskz_set1_epi32(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b), 1);
        has_nan(a: F) -> bool = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, a) != 0;
        truncate(a: F) -> I = _mm512_cvttps_epi32(a);
        to_float(a: I) -> F = _mm512_cvtepi32_ps(a);

        int(value: i32) -> I = _mm512_set1_epi32(value);
        add_i32(a: I, b: I) -> I = _mm512_add_epi32(a, b);
        sub_i32(a: I, b: I) -> I = _mm512_sub_epi32(a, b);
        mul_i32(a: I, b: I) -> I = _mm512_mullo_epi32(a, b);
        mul_high(a: I, b: I) -> I = {
            let odd = _mm512_mul_epi32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b));
            _mm512_mask_shuffle_epi32::<0xf5>(odd, 0x5555, _mm512_mul_epi32(a, b))
        };
        min_i32(a: I, b: I) -> I = _mm512_min_epi32(a, b);
        max_i32(a: I, b: I) -> I = _mm512_max_epi32(a, b);
        and(a: I, b: I) -> I = _mm512_and_si512(a, b);
        or(a: I, b: I) -> I = _mm512_or_si512(a, b);
        xor(a: I, b: I) -> I = _mm512_xor_si512(a, b);
        shift_left(a: I, count: I) -> I = _mm512_sllv_epi32(a, count);
        shift_right(a: I, count: I) -> I = _mm512_srav_epi32(a, count);
        less_i32(a: I, b: I) -> I = _mm512_maskz_set1_epi32(_mm512_cmplt_epi32_mask(a, b), 1);
        equal_i32(a: I, b: I) -> I = _mm512_maskz_set1_epi32(_mm512_cmpeq_epi32_mask(a, b), 1);
        select_i32(condition: I, a: I, b: I) -> I =
            blend(_mm512_test_epi32_mask(condition, condition), a, b);

        widen_i8(packed: I) -> I = _mm512_cvtepi8_epi32(_mm512_castsi512_si128(packed));
        widen_u8(packed: I) -> I = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed));
        widen_i16(packed: I) -> I = _mm512_cvtepi16_epi32(_mm512_castsi512_si256(packed));
        widen_u16(packed: I) -> I = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(packed));
        widen_f16(packed: I) -> F = _mm512_cvtph_ps(_mm512_castsi512_si256(packed));
        widen_i8_pairs(packed: I) -> I = _mm512_cvtepi8_epi16(_mm512_castsi512_si256(packed));
        narrow_i8(a: I) -> I = _mm512_zextsi128_si512(_mm512_cvtsepi32_epi8(a));
        narrow_u8(a: I) -> I = _mm512_zextsi128_si512(_mm512_cvtepi32_epi8(a));
        narrow_i16(a: I) -> I = _mm512_zextsi256_si512(_mm512_cvtsepi32_epi16(a));
        zip(size: usize, a: I, b: I) -> [I; 2] = match size {
            1 => [_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)],
            2 => [_mm512_unpacklo_epi16(a, b), _mm512_unpackhi_epi16(a, b)],
            _ => [_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)],
        };
        alternate_i8(quads: I, parity: usize) -> I =
            _mm512_srai_epi16::<8>(if parity == 0 { _mm512_slli_epi16::<8>(quads) } else { quads });
        add_i16(a: I, b: I) -> I = _mm512_add_epi16(a, b);
        sub_i16(a: I, b: I) -> I = _mm512_sub_epi16(a, b);
        shift_left_i16(a: I, count: i32) -> I = _mm512_sll_epi16(a, _mm_cvtsi32_si128(count));
        max_u8(a: I, b: I) -> I = _mm512_max_epu8(a, b);
        multiply_pairs(a: I, b: I) -> I = _mm512_madd_epi16(a, b);
        dot_pairs(sum: I, a: I, b: I) -> I = vpdpwssd(sum, a, b);
        dot_quads(sum: I, a: I, b: I) -> I = vpdpbusd(sum, a, b);

        dot_nibbles(partial: I, nibbles: I, b: I) -> I = vpdpbusd(partial, nibbles, b);
        offset_binary(quads: I) -> I = _mm512_xor_epi32(quads, opaque(_mm512_set1_epi8(i8::MIN)));
        swap_lanes(a: I, distance: usize) -> I = {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            _mm512_permutexvar_epi32(_mm512_xor_epi32(lanes, _mm512_set1_epi32(distance as i32)), a)
        };
        interleave_bytes(rows: [I; 4]) -> I = {
            let stacked = _mm512_inserti32x4::<1>(rows[0], _mm512_castsi512_si128(rows[1]));
            let stacked = _mm512_inserti32x4::<2>(stacked, _mm512_castsi512_si128(rows[2]));
            let stacked = _mm512_inserti32x4::<3>(stacked, _mm512_castsi512_si128(rows[3]));
            _mm512_permutexvar_epi8(cast(COLUMNS), stacked)
        };
        lookup_u8(table: &[u8; 256], index: I) -> I = {
            const LOW_BYTES: u64 = 0x1111_1111_1111_1111;
            let quarters = quarters(table);
            let lower = _mm512_maskz_permutex2var_epi8(LOW_BYTES, quarters[0], index, quarters[1]);
            let upper = _mm512_maskz_permutex2var_epi8(LOW_BYTES, quarters[2], index, quarters[3]);
            _mm512_mask_blend_epi8(_mm512_movepi8_mask(index), lower, upper)
        };
        lookup_bytes(table: &[u8; 256], indices: I) -> I = {
            let quarters = quarters(table);
            let lower = _mm512_permutex2var_epi8(quarters[0], indices, quarters[1]);
            let upper = _mm512_permutex2var_epi8(quarters[2], indices, quarters[3]);
            _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), lower, upper)
        };
        scale_by_f64(a: I, high: I, low: I) -> I = {
            macro_rules! half {
                ($index:literal) => {{
                    let high = _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64::<$index>(high));
                    let low = _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64::<$index>(low));
                    let scale = _mm512_castsi512_pd(_mm512_or_si512(_mm512_slli_epi64::<32>(high), low));
                    let product = _mm512_mul_pd(_mm512_cvtepi32_pd(_mm512_extracti64x4_epi64::<$index>(a)), scale);
                    // Selector 2 takes the smaller magnitude, with the first operand's sign.
                    let product = _mm512_range_pd::<2>(product, _mm512_set1_pd(SCALED_LIMIT));
                    let nudge = _mm512_or_pd(_mm512_and_pd(product, _mm512_set1_pd(-0.0)), _mm512_set1_pd(BELOW_HALF));
                    _mm512_cvttpd_epi32(_mm512_add_pd(product, nudge))
                }};
            }
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(half!(0)), half!(1))
        };
    }
}
