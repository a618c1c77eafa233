use super::Simd;
use core::arch::x86_64::*;

/// Four lanes, on every x86-64 processor.
#[derive(Clone, Copy, Debug)]
pub struct Sse2;

type F = __m128;
type I = __m128i;

impl Simd for Sse2 {
    const LANES: usize = 4;
    const MULTIPLIES_BYTES: bool = false;
    type F = F;
    type I = I;

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(never))]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    expressions! {
        dot_nibbles(partial: I, nibbles: I, b: I) -> I = Sse2.dot_quads(partial, nibbles, b);
    }

    intrinsics! {
        float(value: f32) -> F = _mm_set1_ps(value);
        add(a: F, b: F) -> F = _mm_add_ps(a, b);
        sub(a: F, b: F) -> F = _mm_sub_ps(a, b);
        mul(a: F, b: F) -> F = _mm_mul_ps(a, b);
        div(a: F, b: F) -> F = _mm_div_ps(a, b);
        min(a: F, b: F) -> F = _mm_min_ps(a, b);
        max(a: F, b: F) -> F = _mm_max_ps(a, b);
        sqrt(a: F) -> F = _mm_sqrt_ps(a);
        less(a: F, b: F) -> I = _mm_srli_epi32::<31>(_mm_castps_si128(_mm_cmplt_ps(a, b)));
        less_equal(a: F, b: F) -> I = _mm_srli_epi32::<31>(_mm_castps_si128(_mm_cmple_ps(a, b)));
        equal(a: F, b: F) -> I = _mm_srli_epi32::<31>(_mm_castps_si128(_mm_cmpeq_ps(a, b)));
        has_nan(a: F) -> bool = _mm_movemask_ps(_mm_cmpunord_ps(a, a)) != 0;
        truncate(a: F) -> I = _mm_cvttps_epi32(a);
        to_float(a: I) -> F = _mm_cvtepi32_ps(a);

        int(value: i32) -> I = _mm_set1_epi32(value);
        add_i32(a: I, b: I) -> I = _mm_add_epi32(a, b);
        sub_i32(a: I, b: I) -> I = _mm_sub_epi32(a, b);
        mul_high(a: I, b: I) -> I = {
            let odd = _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b));
            let even = _mm_mul_epu32(a, b);
            let unsigned = _mm_or_si128(_mm_srli_epi64::<32>(even), _mm_and_si128(odd, _mm_set1_epi64x(-1 << 32)));
            // Read as unsigned, a negative factor is too large by 2^32, which adds the other factor to the upper half.
            let b_if_a_is_negative = _mm_and_si128(_mm_srai_epi32::<31>(a), b);
            let a_if_b_is_negative = _mm_and_si128(_mm_srai_epi32::<31>(b), a);
            _mm_sub_epi32(unsigned, _mm_add_epi32(b_if_a_is_negative, a_if_b_is_negative))
        };
        and(a: I, b: I) -> I = _mm_and_si128(a, b);
        or(a: I, b: I) -> I = _mm_or_si128(a, b);
        xor(a: I, b: I) -> I = _mm_xor_si128(a, b);
        less_i32(a: I, b: I) -> I = _mm_srli_epi32::<31>(_mm_cmplt_epi32(a, b));
        equal_i32(a: I, b: I) -> I = _mm_srli_epi32::<31>(_mm_cmpeq_epi32(a, b));
        select_i32(condition: I, a: I, b: I) -> I = {
            let is_zero = _mm_cmpeq_epi32(condition, _mm_setzero_si128());
            _mm_or_si128(_mm_and_si128(is_zero, b), _mm_andnot_si128(is_zero, a))
        };

        widen_i8(packed: I) -> I = {
            let pairs = _mm_unpacklo_epi8(packed, packed);
            _mm_srai_epi32::<24>(_mm_unpacklo_epi16(pairs, pairs))
        };
        widen_u8(packed: I) -> I =
            _mm_unpacklo_epi16(_mm_unpacklo_epi8(packed, _mm_setzero_si128()), _mm_setzero_si128());
        widen_i16(packed: I) -> I = _mm_srai_epi32::<16>(_mm_unpacklo_epi16(packed, packed));
        widen_u16(packed: I) -> I = _mm_unpacklo_epi16(packed, _mm_setzero_si128());
        widen_i8_pairs(packed: I) -> I = _mm_srai_epi16::<8>(_mm_unpacklo_epi8(packed, packed));
        narrow_i8(a: I) -> I = _mm_packs_epi16(_mm_packs_epi32(a, a), a);
        narrow_u8(a: I) -> I = _mm_packus_epi16(_mm_packs_epi32(a, a), a);
        narrow_i16(a: I) -> I = _mm_packs_epi32(a, a);
        zip(size: usize, a: I, b: I) -> [I; 2] = match size {
            1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
            2 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
            _ => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
        };
        interleave_bytes(rows: [I; 4]) -> I =
            _mm_unpacklo_epi16(_mm_unpacklo_epi8(rows[0], rows[1]), _mm_unpacklo_epi8(rows[2], rows[3]));
        alternate_i8(quads: I, parity: usize) -> I =
            _mm_srai_epi16::<8>(if parity == 0 { _mm_slli_epi16::<8>(quads) } else { quads });
        add_i16(a: I, b: I) -> I = _mm_add_epi16(a, b);
        sub_i16(a: I, b: I) -> I = _mm_sub_epi16(a, b);
        shift_left_i16(a: I, count: i32) -> I = _mm_sll_epi16(a, _mm_cvtsi32_si128(count));
        max_u8(a: I, b: I) -> I = _mm_max_epu8(a, b);
        multiply_pairs(a: I, b: I) -> I = _mm_madd_epi16(a, b);
        dot_quads(sum: I, a: I, b: I) -> I = {
            let even_b = _mm_srai_epi16::<8>(_mm_slli_epi16::<8>(b));
            let even = _mm_madd_epi16(_mm_and_si128(a, _mm_set1_epi16(0xff)), even_b);
            let odd = _mm_madd_epi16(_mm_srli_epi16::<8>(a), _mm_srai_epi16::<8>(b));
            _mm_add_epi32(sum, _mm_add_epi32(even, odd))
        };
    }
}
