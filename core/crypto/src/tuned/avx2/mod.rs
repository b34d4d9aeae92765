//! The AVX2 back end: four numbers side by side, each in nine limbs of 29 bits.
//!
//! A number x is held as x * 2^261 modulo the prime p, not fully reduced. Every [`Vector`] keeps
//! one invariant: its low eight limbs are below 2^29 and its top limb is below 1.5 * 2^24, so its
//! value is below 1.5 * 2^256. Each function says why its result does.

#![allow(unsafe_code)]

#[cfg(test)]
mod tests;

use std::arch::asm;
use std::arch::x86_64::*;

use super::field::Field;
use super::residue::{Coordinate, Prime, Words, reduce_once};

const LANES: usize = 4;
const LIMBS: usize = 9;
const TOP: usize = LIMBS - 1;
const LIMB_MASK: i64 = (1 << 29) - 1;

type Limbs = [__m256i; LIMBS];

#[derive(Clone, Copy)]
pub(super) struct Vector(Limbs);

/// Proof that the CPU has AVX2.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Avx2> {
        is_x86_feature_detected!("avx2").then_some(Avx2(()))
    }
}

impl Field<LANES> for Avx2 {
    type Vector = Vector;

    const NAME: &'static str = "avx2";
    const ZERO: Vector = Vector([from_lanes([0; LANES]); LIMBS]);

    fn encode(value: Coordinate) -> Words {
        const THIRTY_TWO: Words = [0x20, 0xffff_ffe0_0000_0000, u64::MAX, 0x1f_ffff_ffdf];
        (value * Coordinate::from_montgomery(THIRTY_TWO)).montgomery()
    }

    fn decode(stored: Words) -> Coordinate {
        const ONE_THIRTY_SECOND: Words = [0, 0, 0, 1 << 59];
        Coordinate::from_montgomery(stored) * Coordinate::from_montgomery(ONE_THIRTY_SECOND)
    }

    fn load(self, out: &mut Vector, stored: [&Words; LANES]) {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { load(&mut out.0, stored) }
    }

    fn load_signed(self, out: &mut Vector, stored: [&Words; LANES], negate: [bool; LANES]) {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { load_signed(&mut out.0, stored, negate) }
    }

    fn store(self, vector: &Vector) -> [Words; LANES] {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { store(&vector.0) }
    }

    fn mul(self, out: &mut Vector, a: &Vector, b: &Vector) {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { mul(&mut out.0, &a.0, &b.0) }
    }

    fn mul_difference(self, out: &mut Vector, [a, b, c]: [&Vector; 3]) {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { mul_difference(&mut out.0, &a.0, &b.0, &c.0) }
    }

    fn mul_difference_minus(self, out: &mut Vector, [a, b, c, d]: [&Vector; 4]) {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { mul_difference_minus(&mut out.0, &a.0, &b.0, &c.0, &d.0) }
    }

    fn square_minus(self, out: &mut Vector, a: &Vector, b: &Vector) {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe { square_minus(&mut out.0, &a.0, &b.0) }
    }

    fn prefetch(self, stored: &Words) {
        // SAFETY: every x86-64 CPU has SSE, and a prefetch reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(stored.as_ptr().cast()) }
    }
}

const fn from_lanes(lanes: [u64; LANES]) -> __m256i {
    // SAFETY: both types are 32 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(lanes) }
}

fn to_lanes(vector: __m256i) -> [u64; LANES] {
    // SAFETY: both types are 32 bytes, for which every bit pattern is valid.
    unsafe { std::mem::transmute(vector) }
}

/// The limbs of `multiple * p`, each having borrowed `loan` from the one above, so that `loan`
/// limbs can be subtracted from it without going below zero.
const fn padded_prime(multiple: u64, loan: u64) -> Limbs {
    const FULL: u64 = LIMB_MASK as u64;
    const PRIME: [u64; LIMBS] = [FULL, FULL, FULL, 0x1ff, 0, 0, 1 << 18, 0xff << 21, 0xff_ffff];
    let mut limbs = Avx2::ZERO.0;
    let (mut i, mut carry) = (0, 0);
    while i < LIMBS {
        let limb = PRIME[i] * multiple + carry;
        carry = limb >> 29;
        let borrowed = if i < TOP { loan << 29 } else { 0 };
        let lent = if i > 0 { loan } else { 0 };
        limbs[i] = from_lanes([(limb & FULL) + borrowed - lent; LANES]);
        i += 1;
    }
    limbs
}

/// `sum + a * b`, in that order. Left free to regroup a long sum, the compiler does all the
/// multiplications first and runs out of registers.
#[inline]
#[target_feature(enable = "avx2")]
fn add_product(sum: __m256i, a: __m256i, b: __m256i) -> __m256i {
    let mut sum = _mm256_add_epi64(sum, _mm256_mul_epu32(a, b));
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

/// The same reference, but one that the compiler must read afresh. A multiplication takes an
/// operand from memory for nothing, whereas keeping it in a register pushes another out.
#[inline]
fn afresh(limbs: &Limbs) -> &Limbs {
    let mut pointer = std::ptr::from_ref(limbs);
    // SAFETY: the assembly is only a comment, so the pointer is still that of the reference.
    unsafe {
        asm!("/* {} */", inout(reg) pointer, options(readonly, nostack, preserves_flags));
        &*pointer
    }
}

/// Column `k` of the schoolbook product of `a`, which stays in memory, and `b`.
macro_rules! product_column {
    ($a:ident, $b:ident, $k:ident) => {{
        let (mut sum, a) = (_mm256_setzero_si256(), afresh($a));
        unroll!(i in [0 1 2 3 4 5 6 7 8] {
            if let Some(&other) = $b.get($k.wrapping_sub(i)) {
                sum = add_product(sum, a[i], other);
            }
        });
        sum
    }};
}

/// Sets `out` to a product divided by 2^261, plus `addend` if there is one. The expression
/// `column` gives the product's column `k`.
///
/// One factor is a [`Vector`] and the other at most a [`difference`]. So a column is below
/// 9 * 3 * 2^58, reduction adds less than 2^59 to it, and 64 bits hold the sum. The quotient is
/// below 1.5 * 3.5 * 2^512 / 2^261 + p < 1.2 * 2^256, which keeps the invariant.
///
/// An addend has limbs below 2^31, the low eight above 2^28. The sum's bits from 2^256 up are
/// folded down before the carries, which then leave the top limb below 2^24 + 16.
macro_rules! montgomery_reduce {
    ($out:ident, |$k:ident| $column:expr, $addend:expr) => {{
        let mask = _mm256_set1_epi64x(LIMB_MASK);
        let mut multipliers = Avx2::ZERO.0;
        let mut carry = _mm256_setzero_si256();
        // As p is -1 modulo 2^29, the multiple of p that clears a limb is that limb.
        unroll!($k in [0 1 2 3 4 5 6 7 8] {
            let sum = _mm256_add_epi64(add_reduction($column, &multipliers, $k), carry);
            multipliers[$k] = _mm256_and_si256(sum, mask);
            carry = _mm256_srli_epi64::<29>(sum);
        });
        let last = { let $k: usize = 16; add_reduction($column, &multipliers, $k) };
        let mut rest = Avx2::ZERO.0;
        rest[7] = last;
        if let Some::<Limbs>(addend) = $addend {
            rest = addend;
            rest[7] = _mm256_add_epi64(rest[7], _mm256_and_si256(last, mask));
            rest[TOP] = _mm256_add_epi64(rest[TOP], _mm256_srli_epi64::<29>(last));
            fold_top(&mut rest);
        }
        unroll!($k in [9 10 11 12 13 14 15] {
            let sum = _mm256_add_epi64(add_reduction($column, &multipliers, $k), rest[$k - LIMBS]);
            let sum = _mm256_add_epi64(sum, carry);
            $out[$k - LIMBS] = _mm256_and_si256(sum, mask);
            carry = _mm256_srli_epi64::<29>(sum);
        });
        let sum = _mm256_add_epi64(rest[7], carry);
        $out[7] = _mm256_and_si256(sum, mask);
        $out[TOP] = _mm256_add_epi64(rest[TOP], _mm256_srli_epi64::<29>(sum));
    }};
}

/// Adds column `k` of `multipliers * (p + 1)`. Only four limbs of p + 1 are not zero.
#[inline]
#[target_feature(enable = "avx2")]
fn add_reduction(mut sum: __m256i, multipliers: &Limbs, k: usize) -> __m256i {
    for (limb, value) in [(8, 0xff_ffff), (7, 0xff << 21), (6, 1 << 18), (3, 1 << 9)] {
        if let Some(&multiplier) = multipliers.get(k.wrapping_sub(limb)) {
            sum = add_product(sum, multiplier, _mm256_set1_epi64x(value));
        }
    }
    sum
}

/// Replaces each 2^256 in the top limb, of which there are at most five, with the congruent
/// 2^224 - 2^192 - 2^96 + 1.
#[inline]
#[target_feature(enable = "avx2")]
fn fold_top(limbs: &mut Limbs) {
    let excess = _mm256_srli_epi64::<24>(limbs[TOP]);
    limbs[TOP] = _mm256_and_si256(limbs[TOP], _mm256_set1_epi64x(0xff_ffff));
    limbs[7] = _mm256_add_epi64(limbs[7], _mm256_slli_epi64::<21>(excess));
    limbs[6] = _mm256_sub_epi64(limbs[6], _mm256_slli_epi64::<18>(excess));
    limbs[3] = _mm256_sub_epi64(limbs[3], _mm256_slli_epi64::<9>(excess));
    limbs[0] = _mm256_add_epi64(limbs[0], excess);
}

/// Limb by limb, with no borrow.
#[inline]
#[target_feature(enable = "avx2")]
fn subtract(mut limbs: Limbs, other: &Limbs) -> Limbs {
    unroll!(i in [0 1 2 3 4 5 6 7 8] { limbs[i] = _mm256_sub_epi64(limbs[i], other[i]) });
    limbs
}

/// `a - b + 2p`: below 3.5 * 2^256, in limbs from 0 to 3 * 2^29.
#[inline]
#[target_feature(enable = "avx2")]
fn difference(a: &Limbs, b: &Limbs) -> Limbs {
    let mut limbs = subtract(const { padded_prime(2, 1) }, b);
    unroll!(i in [0 1 2 3 4 5 6 7 8] { limbs[i] = _mm256_add_epi64(limbs[i], a[i]) });
    limbs
}

/// Less one or two vectors, this is an addend for `montgomery_reduce`.
const FOUR_PRIMES: Limbs = padded_prime(4, 3);

#[target_feature(enable = "avx2")]
fn mul(out: &mut Limbs, a: &Limbs, b: &Limbs) {
    let factor = *b;
    montgomery_reduce!(out, |k| product_column!(a, factor, k), None);
}

#[target_feature(enable = "avx2")]
fn mul_difference(out: &mut Limbs, a: &Limbs, b: &Limbs, c: &Limbs) {
    let factor = difference(b, c);
    montgomery_reduce!(out, |k| product_column!(a, factor, k), None);
}

#[target_feature(enable = "avx2")]
fn mul_difference_minus(out: &mut Limbs, a: &Limbs, b: &Limbs, c: &Limbs, d: &Limbs) {
    let factor = difference(b, c);
    montgomery_reduce!(out, |k| product_column!(a, factor, k), Some(subtract(FOUR_PRIMES, d)));
}

#[target_feature(enable = "avx2")]
fn square_minus(out: &mut Limbs, a: &Limbs, b: &Limbs) {
    let mut doubled = *a;
    unroll!(i in [0 1 2 3 4 5 6 7] { doubled[i] = _mm256_add_epi64(a[i], a[i]) });
    montgomery_reduce!(
        out,
        |k| {
            let mut sum = _mm256_setzero_si256();
            unroll!(i in [0 1 2 3 4 5 6 7 8] {
                let j = k.wrapping_sub(i);
                if (i..LIMBS).contains(&j) {
                    let factor = if i == j { a[i] } else { doubled[i] };
                    sum = add_product(sum, factor, a[j]);
                }
            });
            sum
        },
        Some(subtract(subtract(FOUR_PRIMES, b), out))
    );
}

#[inline]
#[target_feature(enable = "avx2")]
fn load(out: &mut Limbs, [a, b, c, d]: [&Words; LANES]) {
    let words = transpose([from_lanes(*a), from_lanes(*b), from_lanes(*c), from_lanes(*d)]);
    unroll!(i in [0 1 2 3 4 5 6 7 8] {
        let (word, shift) = (29 * i / 64, (29 * i % 64) as i64);
        let mut limb = _mm256_srlv_epi64(words[word], _mm256_set1_epi64x(shift));
        if shift > 64 - 29 && i < TOP {
            let rest = _mm256_sllv_epi64(words[word + 1], _mm256_set1_epi64x(64 - shift));
            limb = _mm256_or_si256(limb, rest);
        }
        out[i] = _mm256_and_si256(limb, _mm256_set1_epi64x(LIMB_MASK));
    });
}

/// A stored number is below p, so p minus it lies from 1 to p. Only the top limb can pass below
/// zero, and the carry brings it back.
#[target_feature(enable = "avx2")]
fn load_signed(out: &mut Limbs, stored: [&Words; LANES], negate: [bool; LANES]) {
    load(out, stored);
    let flags = _mm_cvtsi32_si128(i32::from_le_bytes(negate.map(u8::from)));
    let chosen = _mm256_cmpgt_epi64(_mm256_cvtepu8_epi64(flags), _mm256_setzero_si256());
    let negated = subtract(const { padded_prime(1, 1) }, out);
    let mut carry = _mm256_setzero_si256();
    unroll!(i in [0 1 2 3 4 5 6 7] {
        let sum = _mm256_add_epi64(_mm256_blendv_epi8(out[i], negated[i], chosen), carry);
        out[i] = _mm256_and_si256(sum, _mm256_set1_epi64x(LIMB_MASK));
        carry = _mm256_srli_epi64::<29>(sum);
    });
    out[TOP] = _mm256_add_epi64(_mm256_blendv_epi8(out[TOP], negated[TOP], chosen), carry);
}

/// By the invariant a value is below 2p, so one subtraction reduces it.
#[target_feature(enable = "avx2")]
fn store(limbs: &Limbs) -> [Words; LANES] {
    let mut words = [_mm256_setzero_si256(); 5];
    unroll!(i in [0 1 2 3 4 5 6 7 8] {
        let (word, shift) = (29 * i / 64, (29 * i % 64) as i64);
        let low = _mm256_sllv_epi64(limbs[i], _mm256_set1_epi64x(shift));
        words[word] = _mm256_or_si256(words[word], low);
        if shift > 64 - 29 {
            words[word + 1] = _mm256_srlv_epi64(limbs[i], _mm256_set1_epi64x(64 - shift));
        }
    });
    let [low_words @ .., overflow] = words;
    let (numbers, overflow) = (transpose(low_words), to_lanes(overflow));
    std::array::from_fn(|lane| reduce_once::<Prime>(to_lanes(numbers[lane]), overflow[lane] != 0))
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let (ab_even, ab_odd) = (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
    let (cd_even, cd_odd) = (_mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d));
    [
        _mm256_permute2x128_si256::<0x20>(ab_even, cd_even),
        _mm256_permute2x128_si256::<0x20>(ab_odd, cd_odd),
        _mm256_permute2x128_si256::<0x31>(ab_even, cd_even),
        _mm256_permute2x128_si256::<0x31>(ab_odd, cd_odd),
    ]
}
