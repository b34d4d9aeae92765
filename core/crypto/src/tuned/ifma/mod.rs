//! The AVX-512 IFMA back end: sixteen numbers side by side, each in five limbs of 52 bits.
//!
//! A number x is held as x * 2^260 modulo the prime p, not fully reduced. Every [`Vector`] keeps
//! one invariant: its low four limbs are below 2^52 and its top limb is below 1.5 * 2^48, so its
//! value is below 1.5 * 2^256. Each function says why its result does.

#![allow(unsafe_code)]

mod limb;
#[cfg(test)]
mod tests;

use self::limb::{LANES, Limb};
use super::cache::Ladders;
use super::field::Field;
use super::residue::{Coordinate, Words};

const LIMBS: usize = 5;
const TOP: usize = LIMBS - 1;
const LIMB_MASK: u64 = (1 << 52) - 1;
const PRIME: [u64; LIMBS] = [LIMB_MASK, (1 << 44) - 1, 0, 1 << 36, (1 << 48) - (1 << 16)];

/// Between the steps of a function, a limb may be negative or exceed 52 bits.
type Limbs = [Limb; LIMBS];

/// The columns of a product, each a sum of the 52-bit halves of products of limbs.
type Columns = [Limb; 2 * LIMBS];

#[derive(Clone, Copy)]
pub(super) struct Vector(Limbs);

/// Proof that the CPU has AVX-512F and AVX-512 IFMA.
#[derive(Clone, Copy)]
pub(super) struct Ifma(());

impl Ifma {
    pub fn detect() -> Option<Ifma> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma"))
            .then_some(Ifma(()))
    }
}

impl Field<LANES> for Ifma {
    type Vector = Vector;

    const NAME: &'static str = "avx512-ifma";
    const ZERO: Vector = Vector([Limb::ZERO; LIMBS]);
    const VECTORS_PER_INVERSION: usize = 128;
    const LADDERS: Ladders = Ladders::MEMORY_BOUND;

    fn encode(value: Coordinate) -> Words {
        const SIXTEEN: Words = [0x10, 0xffff_fff0_0000_0000, u64::MAX, 0xf_ffff_ffef];
        (value * Coordinate::from_montgomery(SIXTEEN)).montgomery()
    }

    fn decode(stored: Words) -> Coordinate {
        const ONE_SIXTEENTH: Words = [0, 0, 0, 1 << 60];
        Coordinate::from_montgomery(stored) * Coordinate::from_montgomery(ONE_SIXTEENTH)
    }

    fn load(self, out: &mut Vector, stored: [&Words; LANES]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { load(&mut out.0, &stored) }
    }

    fn load_signed(self, out: &mut Vector, stored: [&Words; LANES], negate: [bool; LANES]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { load_signed(&mut out.0, &stored, negate) }
    }

    fn store(self, vector: &Vector) -> [Words; LANES] {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { store(&vector.0) }
    }

    fn mul(self, out: &mut Vector, a: &Vector, b: &Vector) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { mul(&mut out.0, &a.0, &b.0) }
    }

    fn square(self, out: &mut Vector, a: &Vector) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { square(&mut out.0, &a.0) }
    }

    fn mul_difference(self, out: &mut Vector, [a, b, c]: [&Vector; 3]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { mul_difference(&mut out.0, &a.0, &b.0, &c.0) }
    }

    fn mul_difference_minus(self, out: &mut Vector, [a, b, c, d]: [&Vector; 4]) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { mul_difference_minus(&mut out.0, &a.0, &b.0, &c.0, &d.0) }
    }

    fn square_minus(self, out: &mut Vector, a: &Vector, b: &Vector) {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { square_minus(&mut out.0, &a.0, &b.0) }
    }

    fn prefetch(self, stored: &Words) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE, and a prefetch reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(stored.as_ptr().cast()) }
    }
}

/// The schoolbook product, of the low 52 bits of each limb. A column is below 9 * 2^52.
///
/// This and the next two are macros because a function with target features cannot be forced
/// inline, and a call would pass twenty registers through memory.
macro_rules! product {
    ($a:expr, $b:expr) => {{
        let (a, b): (&Limbs, &Limbs) = ($a, $b);
        let mut columns: Columns = [Limb::ZERO; 2 * LIMBS];
        unroll!(i in [0 1 2 3 4] {
            unroll!(j in [0 1 2 3 4] { add_product(&mut columns, i + j, a[i], b[j]) });
        });
        columns
    }};
}

/// The same columns for a square, whose products off the diagonal come in pairs.
macro_rules! product_with_itself {
    ($a:expr) => {{
        let a: &Limbs = $a;
        let mut columns: Columns = [Limb::ZERO; 2 * LIMBS];
        unroll!(i in [0 1 2 3] {
            unroll!(j in [1 2 3 4] { if i < j { add_product(&mut columns, i + j, a[i], a[j]) } });
        });
        unroll!(k in [1 2 3 4 5 6 7 8] { columns[k] = columns[k].add(columns[k]) });
        unroll!(i in [0 1 2 3 4] { add_product(&mut columns, 2 * i, a[i], a[i]) });
        columns
    }};
}

/// A product divided by 2^260, in limbs below 2^56 that have not been carried.
///
/// One factor is a [`Vector`] and the other at most a [`difference`]. So the quotient is below
/// 1.5 * 3.5 * 2^512 / 2^260 + p < 1.33 * 2^256, which keeps the invariant.
macro_rules! montgomery_reduce {
    ($columns:expr) => {{
        let mut columns: Columns = $columns;
        // As p is -1 modulo 2^52, the multiple of p that clears a limb is that limb. What is left
        // to add is that multiple of p + 1, of which only three limbs are not zero.
        unroll!(k in [0 1 2 3 4] {
            let multiplier = columns[k];
            add_product(&mut columns, k + 1, multiplier, Limb::splat(PRIME[1] + 1));
            columns[k + 1] = columns[k + 1].add(multiplier.signed_right::<52>());
            add_product(&mut columns, k + 3, multiplier, Limb::splat(PRIME[3]));
            add_product(&mut columns, k + 4, multiplier, Limb::splat(PRIME[4]));
        });
        let [_, _, _, _, _, quotient @ ..] = columns;
        quotient
    }};
}

#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn add_product(columns: &mut Columns, k: usize, a: Limb, b: Limb) {
    columns[k] = columns[k].add_low_half(a, b);
    columns[k + 1] = columns[k + 1].add_high_half(a, b);
}

/// Adds to each limb what the one below has beyond 52 bits, but leaves those bits there too.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn carry_up(mut limbs: Limbs) -> Limbs {
    unroll!(i in [0 1 2 3] { limbs[i + 1] = limbs[i + 1].add(limbs[i].signed_right::<52>()) });
    limbs
}

/// The same value with its low four limbs from 0 to 2^52 - 1. The top limb has the value's sign.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn carried(limbs: Limbs) -> Limbs {
    let mut limbs = carry_up(limbs);
    unroll!(i in [0 1 2 3] { limbs[i] = limbs[i].and(Limb::splat(LIMB_MASK)) });
    limbs
}

/// `a - b + multiple * p`, limb by limb.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn subtract(mut a: Limbs, b: &Limbs, multiple: u64) -> Limbs {
    unroll!(i in [0 1 2 3 4] { a[i] = a[i].add(Limb::splat(multiple * PRIME[i]).sub(b[i])) });
    a
}

/// `a - b + 2p`, which lies between 0 and 3.5 * 2^256. It is fit only to be a factor, as
/// multiplying overlooks the bits that were carried.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn difference(a: &Limbs, b: &Limbs) -> Limbs {
    carry_up(subtract(*a, b, 2))
}

/// Brings within the invariant a value from 2^254 to 6 * 2^256 whose limbs lie within 2^57 of 0.
///
/// Each 2^256 in the top limb is replaced with the congruent 2^224 - 2^192 - 2^96 + 1. The result
/// is below 2^256 + 2^228. It is not negative: either nothing changes, or what is added outweighs
/// the low limbs, which are worth less than 2^214.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn folded(mut limbs: Limbs) -> Limbs {
    let excess = limbs[TOP].signed_right::<48>();
    limbs[TOP] = limbs[TOP].and(Limb::splat((1 << 48) - 1)).add(excess.left::<16>());
    limbs[3] = limbs[3].sub(excess.left::<36>());
    limbs[1] = limbs[1].sub(excess.left::<44>());
    limbs[0] = limbs[0].add(excess);
    carried(limbs)
}

#[target_feature(enable = "avx512f,avx512ifma")]
fn mul(out: &mut Limbs, a: &Limbs, b: &Limbs) {
    *out = carried(montgomery_reduce!(product!(a, b)));
}

#[target_feature(enable = "avx512f,avx512ifma")]
fn square(out: &mut Limbs, a: &Limbs) {
    *out = carried(montgomery_reduce!(product_with_itself!(a)));
}

#[target_feature(enable = "avx512f,avx512ifma")]
fn mul_difference(out: &mut Limbs, a: &Limbs, b: &Limbs, c: &Limbs) {
    *out = carried(montgomery_reduce!(product!(a, &difference(b, c))));
}

#[target_feature(enable = "avx512f,avx512ifma")]
fn mul_difference_minus(out: &mut Limbs, a: &Limbs, b: &Limbs, c: &Limbs, d: &Limbs) {
    *out = folded(subtract(montgomery_reduce!(product!(a, &difference(b, c))), d, 2));
}

#[target_feature(enable = "avx512f,avx512ifma")]
fn square_minus(out: &mut Limbs, a: &Limbs, b: &Limbs) {
    let squared = montgomery_reduce!(product_with_itself!(a));
    *out = folded(subtract(subtract(squared, b, 4), out, 0));
}

#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn load(out: &mut Limbs, stored: &[&Words; LANES]) {
    let ([a, b, c, d], mask) = (Limb::from_numbers(stored), Limb::splat(LIMB_MASK));
    *out = [
        a.and(mask),
        a.right::<52>().or(b.left::<12>()).and(mask),
        b.right::<40>().or(c.left::<24>()).and(mask),
        c.right::<28>().or(d.left::<36>()).and(mask),
        d.right::<16>(),
    ];
}

/// A stored number is below p, so p minus it lies from 1 to p.
#[target_feature(enable = "avx512f,avx512ifma")]
fn load_signed(out: &mut Limbs, stored: &[&Words; LANES], negate: [bool; LANES]) {
    load(out, stored);
    let (mut limbs, chosen) = (*out, Limb::from_flags(negate));
    unroll!(i in [0 1 2 3 4] {
        limbs[i] = chosen.if_negative(Limb::splat(PRIME[i]).sub(limbs[i]), limbs[i]);
    });
    *out = carried(limbs);
}

/// By the invariant a value is below 2p, so one subtraction reduces it.
#[target_feature(enable = "avx512f,avx512ifma")]
fn store(limbs: &Limbs) -> [Words; LANES] {
    let mut least = *limbs;
    unroll!(i in [0 1 2 3 4] { least[i] = least[i].sub(Limb::splat(PRIME[i])) });
    least = carried(least);
    let sign = least[TOP];
    unroll!(i in [0 1 2 3 4] { least[i] = sign.if_negative(limbs[i], least[i]) });
    let [a, b, c, d, e] = least;
    Limb::to_numbers([
        a.or(b.left::<52>()),
        b.right::<12>().or(c.left::<40>()),
        c.right::<24>().or(d.left::<28>()),
        d.right::<36>().or(e.left::<16>()),
    ])
}
