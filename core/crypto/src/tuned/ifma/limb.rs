//! A 64-bit word in each of sixteen lanes.
//!
//! That is two registers. A multiplication modulo the prime is one long chain of dependent steps,
//! and it takes two such chains to keep the multipliers busy.

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::tuned::residue::Words;

pub(super) const LANES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Limb([__m512i; 2]);

/// Defines methods that apply one instruction to both registers.
macro_rules! lane_wise {
    ($($(#[$doc:meta])* $name:ident $(<$bits:ident>)? ($($other:ident),*) = $instruction:ident;)*) => {$(
        $(#[$doc])*
        #[inline]
        #[target_feature(enable = "avx512f,avx512ifma")]
        pub fn $name $(<const $bits: u32>)? (self $(, $other: Limb)*) -> Limb {
            Limb([
                $instruction $(::<$bits>)? (self.0[0] $(, $other.0[0])*),
                $instruction $(::<$bits>)? (self.0[1] $(, $other.0[1])*),
            ])
        }
    )*};
}

impl Limb {
    pub const ZERO: Limb = Limb::splat(0);

    #[inline]
    pub const fn splat(word: u64) -> Limb {
        Limb::from_lanes([word; LANES])
    }

    #[inline]
    pub const fn from_lanes(lanes: [u64; LANES]) -> Limb {
        // SAFETY: both types are 128 bytes, for which every bit pattern is valid.
        Limb(unsafe { transmute::<[u64; LANES], [__m512i; 2]>(lanes) })
    }

    #[cfg(test)]
    pub fn to_lanes(self) -> [u64; LANES] {
        // SAFETY: both types are 128 bytes, for which every bit pattern is valid.
        unsafe { transmute(self.0) }
    }

    lane_wise! {
        add(other) = _mm512_add_epi64;
        sub(other) = _mm512_sub_epi64;
        and(other) = _mm512_and_si512;
        or(other) = _mm512_or_si512;
        left<BITS>() = _mm512_slli_epi64;
        right<BITS>() = _mm512_srli_epi64;
        signed_right<BITS>() = _mm512_srai_epi64;
        /// Adds the low 52 bits of the product of the low 52 bits of `a` and of `b`.
        add_low_half(a, b) = _mm512_madd52lo_epu64;
        /// Adds the high 52 bits of that product.
        add_high_half(a, b) = _mm512_madd52hi_epu64;
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub fn if_negative(self, then: Limb, otherwise: Limb) -> Limb {
        let mut chosen = otherwise;
        unroll!(i in [0 1] {
            let negative = _mm512_cmplt_epi64_mask(self.0[i], _mm512_setzero_si512());
            chosen.0[i] = _mm512_mask_mov_epi64(chosen.0[i], negative, then.0[i]);
        });
        chosen
    }

    /// Negative in the lanes whose flag is set.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub fn from_flags(flags: [bool; LANES]) -> Limb {
        // SAFETY: both types are 16 bytes, and every bit pattern is valid for the second.
        let bytes = unsafe { transmute::<[bool; LANES], __m128i>(flags) };
        let halves =
            [_mm512_cvtepu8_epi64(bytes), _mm512_cvtepu8_epi64(_mm_srli_si128::<8>(bytes))];
        Limb::ZERO.sub(Limb(halves))
    }

    /// Word i of number j goes to lane j of result i.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub fn from_numbers(numbers: &[&Words; LANES]) -> [Limb; 4] {
        let mut words = [Limb::ZERO; 4];
        unroll!(half in [0 1] {
            let mut rows = [_mm512_setzero_si512(); 4];
            unroll!(i in [0 1 2 3] {
                let pair = [*numbers[8 * half + i], *numbers[8 * half + i + 4]];
                // SAFETY: both types are 64 bytes, for which every bit pattern is valid.
                let [low, high] = unsafe { transmute::<[Words; 2], [__m256i; 2]>(pair) };
                rows[i] = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high);
            });
            let columns = transpose_halves(rows);
            unroll!(i in [0 1 2 3] { words[i].0[half] = columns[i] });
        });
        words
    }

    /// The reverse of [`Limb::from_numbers`].
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub fn to_numbers([a, b, c, d]: [Limb; 4]) -> [Words; LANES] {
        let mut numbers = [[0; 4]; LANES];
        unroll!(half in [0 1] {
            let rows = transpose_halves([a.0[half], b.0[half], c.0[half], d.0[half]]);
            unroll!(i in [0 1 2 3] {
                // SAFETY: both types are 64 bytes, for which every bit pattern is valid.
                let pair = unsafe { transmute::<__m512i, [Words; 2]>(rows[i]) };
                [numbers[8 * half + i], numbers[8 * half + i + 4]] = pair;
            });
        });
        numbers
    }
}

/// Transposes the square that the registers' low halves form, and that of their high halves.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn transpose_halves([a, b, c, d]: [__m512i; 4]) -> [__m512i; 4] {
    let (ab_even, ab_odd) = (_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b));
    let (cd_even, cd_odd) = (_mm512_unpacklo_epi64(c, d), _mm512_unpackhi_epi64(c, d));
    let first = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
    let second = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
    [
        _mm512_permutex2var_epi64(ab_even, first, cd_even),
        _mm512_permutex2var_epi64(ab_odd, first, cd_odd),
        _mm512_permutex2var_epi64(ab_even, second, cd_even),
        _mm512_permutex2var_epi64(ab_odd, second, cd_odd),
    ]
}
