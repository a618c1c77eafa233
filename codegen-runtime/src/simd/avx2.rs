use super::Simd;
use core::arch::x86_64::*;

cpufeatures::new!(features, "avx2", "fma", "f16c");

cpufeatures::new!(vnni_features, "avx2", "fma", "f16c", "avxvnni");

/// Eight lanes, with fused multiply-add. `VNNI` adds the integer dot products of Alder Lake, Zen 5 and later.
#[derive(Clone, Copy, Debug)]
pub struct Avx2<const VNNI: bool>(());

impl Avx2<false> {
    #[inline]
    pub fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }
}

impl Avx2<true> {
    #[inline]
    pub fn detect() -> Option<Self> {
        vnni_features::get().then_some(Self(()))
    }
}

#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(never))]
#[target_feature(enable = "avx2,fma,f16c")]
fn enabled<R>(body: impl FnOnce() -> R) -> R {
    body()
}

type F = __m256;
type I = __m256i;

/// A product and its addition. Given the intrinsics, LLVM reorders a tile's additions, and then runs out of registers.
macro_rules! multiply_and_add {
    ($($name:ident: $multiply:literal, $add:literal;)*) => {$(
        #[inline]
        #[target_feature(enable = "avx2")]
        fn $name(mut sum: I, a: I, b: I) -> I {
            // SAFETY: the instructions have the function's feature, and change nothing but `sum` and `products`.
            unsafe {
                core::arch::asm!(
                    concat!($multiply, " {products}, {a}, {b}"),
                    concat!($add, " {sum}, {sum}, {products}"),
                    sum = inout(ymm_reg) sum, a = in(ymm_reg) a, b = in(ymm_reg) b, products = out(ymm_reg) _,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }
    )*};
}

multiply_and_add! {
    add_pair_products: "vpmaddwd", "vpaddd";
    add_short_products: "vpmaddubsw", "vpaddw";
}

/// As assembly, they need no target feature beyond AVX2, and the optimiser leaves them alone.
macro_rules! dot_products {
    ($($name:ident),*) => {$(
        /// # Safety
        /// The processor has AVX-VNNI.
        #[inline]
        #[target_feature(enable = "avx2")]
        unsafe fn $name(mut sum: I, a: I, b: I) -> I {
            // SAFETY: the caller promises the instruction, which changes nothing but `sum`.
            unsafe {
                core::arch::asm!(
                    concat!("{{vex}} ", stringify!($name), " {}, {}, {}"),
                    inout(ymm_reg) sum, in(ymm_reg) a, in(ymm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }
    )*};
}

dot_products!(vpdpbusd, vpdpwssd);

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const LANES: usize = 8;
    const FUSES_PRODUCTS: bool = true;
    const MULTIPLIES_BYTES: bool = VNNI;
    type F = F;
    type I = I;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        // SAFETY: only `detect` makes the token.
        unsafe { enabled(body) }
    }

    intrinsics! {
        float(value: f32) -> F = _mm256_set1_ps(value);
        add(a: F, b: F) -> F = _mm256_add_ps(a, b);
        sub(a: F, b: F) -> F = _mm256_sub_ps(a, b);
        mul(a: F, b: F) -> F = _mm256_mul_ps(a, b);
        div(a: F, b: F) -> F = _mm256_div_ps(a, b);
        mul_add(a: F, b: F, c: F) -> F = _mm256_fmadd_ps(a, b, c);
        min(a: F, b: F) -> F = _mm256_min_ps(a, b);
        max(a: F, b: F) -> F = _mm256_max_ps(a, b);
        sqrt(a: F) -> F = _mm256_sqrt_ps(a);
        floor(a: F) -> F = _mm256_floor_ps(a);
        less(a: F, b: F) -> I = _mm256_srli_epi32::<31>(_mm256_castps_si256(_mm256_cmp_ps::<_CMP_LT_OQ>(a, b)));
        less_equal(a: F, b: F) -> I = _mm256_srli_epi32::<31>(_mm256_castps_si256(_mm256_cmp_ps::<_CMP_LE_OQ>(a, b)));
        equal(a: F, b: F) -> I = _mm256_srli_epi32::<31>(_mm256_castps_si256(_mm256_cmp_ps::<_CMP_EQ_OQ>(a, b)));
        has_nan(a: F) -> bool = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(a, a)) != 0;
        truncate(a: F) -> I = _mm256_cvttps_epi32(a);
        to_float(a: I) -> F = _mm256_cvtepi32_ps(a);

        int(value: i32) -> I = _mm256_set1_epi32(value);
        add_i32(a: I, b: I) -> I = _mm256_add_epi32(a, b);
        sub_i32(a: I, b: I) -> I = _mm256_sub_epi32(a, b);
        mul_i32(a: I, b: I) -> I = _mm256_mullo_epi32(a, b);
        mul_high(a: I, b: I) -> I = {
            let odd = _mm256_mul_epi32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(_mm256_mul_epi32(a, b)), odd)
        };
        min_i32(a: I, b: I) -> I = _mm256_min_epi32(a, b);
        max_i32(a: I, b: I) -> I = _mm256_max_epi32(a, b);
        and(a: I, b: I) -> I = _mm256_and_si256(a, b);
        or(a: I, b: I) -> I = _mm256_or_si256(a, b);
        xor(a: I, b: I) -> I = _mm256_xor_si256(a, b);
        shift_left(a: I, count: I) -> I = _mm256_sllv_epi32(a, count);
        shift_right(a: I, count: I) -> I = _mm256_srav_epi32(a, count);
        less_i32(a: I, b: I) -> I = _mm256_srli_epi32::<31>(_mm256_cmpgt_epi32(b, a));
        equal_i32(a: I, b: I) -> I = _mm256_srli_epi32::<31>(_mm256_cmpeq_epi32(a, b));
        select_i32(condition: I, a: I, b: I) -> I =
            _mm256_blendv_epi8(a, b, _mm256_cmpeq_epi32(condition, _mm256_setzero_si256()));

        widen_i8(packed: I) -> I = _mm256_cvtepi8_epi32(_mm256_castsi256_si128(packed));
        widen_u8(packed: I) -> I = _mm256_cvtepu8_epi32(_mm256_castsi256_si128(packed));
        widen_i16(packed: I) -> I = _mm256_cvtepi16_epi32(_mm256_castsi256_si128(packed));
        widen_u16(packed: I) -> I = _mm256_cvtepu16_epi32(_mm256_castsi256_si128(packed));
        widen_f16(packed: I) -> F = _mm256_cvtph_ps(_mm256_castsi256_si128(packed));
        widen_i8_pairs(packed: I) -> I = _mm256_cvtepi8_epi16(_mm256_castsi256_si128(packed));
        narrow_i8(a: I) -> I = {
            let halves = _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a));
            _mm256_zextsi128_si256(_mm_packs_epi16(halves, halves))
        };
        narrow_u8(a: I) -> I = {
            let halves = _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a));
            _mm256_zextsi128_si256(_mm_packus_epi16(halves, halves))
        };
        narrow_i16(a: I) -> I =
            _mm256_zextsi128_si256(_mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a)));
        swap_lanes(a: I, distance: usize) -> I = {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_permutevar8x32_epi32(a, _mm256_xor_si256(lanes, _mm256_set1_epi32(distance as i32)))
        };
        zip(size: usize, a: I, b: I) -> [I; 2] = match size {
            1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
            2 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
            _ => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
        };
        interleave_bytes(rows: [I; 4]) -> I = {
            let first = _mm_unpacklo_epi8(_mm256_castsi256_si128(rows[0]), _mm256_castsi256_si128(rows[1]));
            let second = _mm_unpacklo_epi8(_mm256_castsi256_si128(rows[2]), _mm256_castsi256_si128(rows[3]));
            _mm256_set_m128i(_mm_unpackhi_epi16(first, second), _mm_unpacklo_epi16(first, second))
        };
        alternate_i8(quads: I, parity: usize) -> I =
            _mm256_srai_epi16::<8>(if parity == 0 { _mm256_slli_epi16::<8>(quads) } else { quads });
        // Each row of 16 entries becomes its change from the row before, in each half of the table.
        prepare_table(table: &[u8; 256]) -> [u8; 256] = {
            let rows: [__m128i; 16] = bytemuck::cast(*table);
            let mut changes = rows;
            for row in (0..16).filter(|row| row % 8 > 0) {
                changes[row] = _mm_xor_si128(rows[row], rows[row - 1]);
            }
            bytemuck::cast(changes)
        };
        lookup_bytes(table: &[u8; 256], indices: I) -> I = {
            // A shuffle gives zero for a negative byte, so the changes are applied as far as a byte's own row.
            let mut from_row = _mm256_and_si256(indices, _mm256_set1_epi8(0x7f));
            let mut halves = [_mm256_setzero_si256(); 2];
            for row in 0..8 {
                for (half, entries) in halves.iter_mut().enumerate() {
                    let changes = _mm256_broadcastsi128_si256(bytemuck::cast(table.as_chunks::<16>().0[8 * half + row]));
                    *entries = _mm256_xor_si256(*entries, _mm256_shuffle_epi8(changes, from_row));
                }
                from_row = _mm256_sub_epi8(from_row, _mm256_set1_epi8(16));
            }
            _mm256_blendv_epi8(halves[0], halves[1], indices)
        };
        add_i16(a: I, b: I) -> I = _mm256_add_epi16(a, b);
        sub_i16(a: I, b: I) -> I = _mm256_sub_epi16(a, b);
        shift_left_i16(a: I, count: i32) -> I = _mm256_sll_epi16(a, _mm_cvtsi32_si128(count));
        max_u8(a: I, b: I) -> I = _mm256_max_epu8(a, b);
        multiply_pairs(a: I, b: I) -> I = _mm256_madd_epi16(a, b);
        dot_pairs(sum: I, a: I, b: I) -> I = if VNNI { vpdpwssd(sum, a, b) } else { add_pair_products(sum, a, b) };
        dot_nibbles(partial: I, a: I, b: I) -> I =
            if VNNI { vpdpbusd(partial, a, b) } else { add_short_products(partial, a, b) };
        finish_nibbles(partial: I) -> I = if VNNI { partial } else { _mm256_madd_epi16(partial, _mm256_set1_epi16(1)) };
        dot_quads(sum: I, a: I, b: I) -> I = if VNNI {
            vpdpbusd(sum, a, b)
        } else {
            // `vpmaddubsw` would be shorter, but it saturates.
            let even_b = _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(b));
            let even = _mm256_madd_epi16(_mm256_and_si256(a, _mm256_set1_epi16(0xff)), even_b);
            let odd = _mm256_madd_epi16(_mm256_srli_epi16::<8>(a), _mm256_srai_epi16::<8>(b));
            _mm256_add_epi32(sum, _mm256_add_epi32(even, odd))
        };
    }
}
