//! Modular inversion by Bernstein and Yang's division steps, in variable time.
//!
//! Every pass of additions waits for one inversion, and `crypto-bigint`'s is several times slower.

use super::residue::{Modulus, Words};

/// A signed integer in limbs of 62 bits, least significant first. Only the last has a sign.
type Signed = [i64; 5];

const STEPS: u32 = 62;
const LIMB_MASK: i64 = (1 << STEPS) - 1;

/// The inverse of `value`, which must lie from 1 to the modulus less one.
///
/// The steps take (f, g) from (modulus, value) to (1 or -1, 0). Throughout, f is d times the value
/// and g is e times it, so d ends as the inverse or its negative.
pub(super) fn invert<M: Modulus>(value: Words) -> Words {
    let modulus = split(M::VALUE);
    let (mut f, mut g) = (modulus, split(value));
    let (mut d, mut e) = ([0; 5], [1, 0, 0, 0, 0]);
    let mut delta = 1;
    while g != [0; 5] {
        let [upper, lower] = division_steps(&mut delta, f[0], g[0]);
        (f, g) = (combine::<M>(upper, &f, &g), combine::<M>(lower, &f, &g));
        (d, e) = (combine::<M>(upper, &d, &e), combine::<M>(lower, &d, &e));
    }
    // Each round has added at most one modulus to the size of d, and there are at most twelve.
    let mut inverse = add_multiple([0; 5], if f[4] < 0 { -1 } else { 1 }, &d);
    while inverse[4] >= 0 {
        inverse = add_multiple(inverse, -1, &modulus);
    }
    while inverse[4] < 0 {
        inverse = add_multiple(inverse, 1, &modulus);
    }
    let [a, b, c, d, e] = inverse.map(i64::cast_unsigned);
    [a | b << 62, b >> 2 | c << 60, c >> 4 | d << 58, d >> 6 | e << 56]
}

/// The matrix that takes (f, g) to 2^62 times their values 62 steps later. Their low limbs decide
/// it, and the magnitudes in each of its rows add up to at most 2^62.
fn division_steps(delta: &mut i64, mut f: i64, mut g: i64) -> [[i64; 2]; 2] {
    let (mut upper, mut lower) = ([1, 0], [0, 1]);
    let mut left = STEPS;
    loop {
        let halvings = g.trailing_zeros().min(left);
        g >>= halvings;
        upper = upper.map(|entry: i64| entry << halvings);
        *delta += i64::from(halvings);
        left -= halvings;
        if left == 0 {
            return [upper, lower];
        }
        if *delta > 0 {
            (*delta, f, g) = (-*delta, g, f.wrapping_neg());
            (upper, lower) = (lower, upper.map(|entry| -entry));
        }
        // No swap is due for 1 - delta steps, so their additions of f can be made at once.
        // f * (f * f - 2) is -1 / f modulo 2^6.
        let bits = (1 - *delta).min(i64::from(left)).min(6);
        let negated_inverse = f.wrapping_mul(f.wrapping_mul(f).wrapping_sub(2));
        let multiple = g.wrapping_mul(negated_inverse) & ((1 << bits) - 1);
        g = g.wrapping_add(f.wrapping_mul(multiple));
        lower = [lower[0] + upper[0] * multiple, lower[1] + upper[1] * multiple];
    }
}

/// `(u * a + v * b) / 2^62` modulo `M`. Where the division is exact, so is the result.
#[inline]
fn combine<M: Modulus>([u, v]: [i64; 2], a: &Signed, b: &Signed) -> Signed {
    let modulus = split(M::VALUE);
    let product = |x: i64, y: i64| i128::from(x) * i128::from(y);
    let lowest = product(u, a[0]) + product(v, b[0]);
    let multiple = (lowest as i64).wrapping_mul(M::NEGATED_INVERSE.cast_signed()) & LIMB_MASK;
    let mut carry = (lowest + product(multiple, modulus[0])) >> STEPS;
    let mut result = [0; 5];
    for i in 1..5 {
        carry += product(u, a[i]) + product(v, b[i]) + product(multiple, modulus[i]);
        result[i - 1] = carry as i64 & LIMB_MASK;
        carry >>= STEPS;
    }
    result[4] = carry as i64;
    result
}

/// `sum + sign * other`, for a sign of 1 or -1.
fn add_multiple(mut sum: Signed, sign: i64, other: &Signed) -> Signed {
    for i in 0..4 {
        sum[i] += sign * other[i];
        sum[i + 1] += sum[i] >> STEPS;
        sum[i] &= LIMB_MASK;
    }
    sum[4] += sign * other[4];
    sum
}

#[inline]
fn split([a, b, c, d]: Words) -> Signed {
    [a, a >> 62 | b << 2, b >> 60 | c << 4, c >> 58 | d << 6, d >> 56]
        .map(|limb| limb.cast_signed() & LIMB_MASK)
}
