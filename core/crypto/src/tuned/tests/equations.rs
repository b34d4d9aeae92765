//! The tables' own outcomes against the library's, with no fallback in between.
//!
//! Working from digests lets a test choose both scalars and the sum's x at will.

use std::sync::Arc;

use p256::elliptic_curve::bigint::U256;
use p256::elliptic_curve::ops::Reduce;
use p256::elliptic_curve::point::AffineCoordinates;
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::{ProjectivePoint, Scalar};

use super::backends;
use super::reference::{ORDER, PRIME};
use crate::ecdsa::Signature;
use crate::tuned::backend::Backend;
use crate::tuned::point::Point;
use crate::tuned::table::{Table, Window};
use crate::tuned::verify::{Equation, InRange, Outcome, Precomputed, check};
use crate::{KeyKind, PublicKey, sha256};

const G: ProjectivePoint = ProjectivePoint::GENERATOR;

/// Stands for a comb of the key, beside the generator's narrowest table.
const COMB: Window = Window(0);

/// Every window that the cache uses.
const WINDOWS: [Window; 6] = [COMB, Window(7), Window(8), Window(10), Window(13), Window(16)];

fn random(seed: usize) -> Scalar {
    Scalar::reduce(&U256::from_be_slice(&sha256(&[&(seed as u64).to_be_bytes()])))
}

fn x_of(point: ProjectivePoint) -> U256 {
    U256::from_be_slice(&point.to_affine().x())
}

fn public_key(point: ProjectivePoint) -> PublicKey {
    PublicKey::new(KeyKind::P256, point.to_affine().to_sec1_point(false).as_bytes())
}

fn table(backend: &dyn Backend, point: ProjectivePoint, window: Window) -> Precomputed {
    let point = Point::of(&public_key(point));
    match window {
        COMB => Precomputed::Comb(Arc::new(backend.build_combs(&[point]).remove(0))),
        _ => Precomputed::Table(Arc::new(backend.build_table(point, window))),
    }
}

fn generator(backend: &dyn Backend, window: Window) -> Table {
    backend.build_table(Point::generator(), if window == COMB { Window(8) } else { window })
}

#[derive(Clone, Copy, Debug)]
struct Case {
    r: [u8; 32],
    s: [u8; 32],
    digest: [u8; 32],
}

impl Case {
    /// The signature with this r that makes a verifier compute `u1 * G + u2 * key`.
    fn claiming(r: U256, u1: Scalar, u2: Scalar) -> Case {
        let s = Scalar::reduce(&r) * u2.invert().unwrap();
        let [r, s, digest] = [Scalar::reduce(&r), s, u1 * s].map(|n| n.to_bytes().into());
        Case { r, s, digest }
    }

    fn valid(key: ProjectivePoint, u1: Scalar, u2: Scalar) -> Case {
        Case::claiming(x_of(G * u1 + key * u2), u1, u2)
    }

    fn with_bit_flipped(mut self, seed: usize) -> Case {
        [&mut self.r, &mut self.s, &mut self.digest][seed % 3][seed / 8 % 32] ^= 1 << (seed % 8);
        self
    }

    fn signature(&self) -> Signature<'_> {
        Signature { r: &self.r, s: &self.s }
    }

    fn by_library(&self, key: ProjectivePoint) -> Outcome {
        let valid = self.signature().verify_digest(&public_key(key), &self.digest);
        if valid { Outcome::Valid } else { Outcome::Invalid }
    }
}

fn outcomes(
    backend: &dyn Backend,
    generator: &Table,
    key: &Precomputed,
    cases: &[Case],
) -> Vec<Outcome> {
    let equation = |case: &Case| Equation {
        key,
        signature: InRange::new(case.signature()).unwrap(),
        digest: case.digest,
    };
    check(backend, generator, &cases.iter().map(equation).collect::<Vec<_>>())
}

/// Requires the tables to decide every case as the library does, which finds `valid` of them so.
fn assert_decided(key: ProjectivePoint, windows: &[Window], cases: &[Case], valid: usize) {
    let expected: Vec<_> = cases.iter().map(|case| case.by_library(key)).collect();
    assert_eq!(expected.iter().filter(|&&outcome| outcome == Outcome::Valid).count(), valid);
    for backend in backends() {
        for &window in windows {
            let generator = generator(&*backend, window);
            let found = outcomes(&*backend, &generator, &table(&*backend, key, window), cases);
            assert_eq!(found, expected, "{} {window:?}", backend.name());
        }
    }
}

/// Scalars whose digits are the largest, the smallest, or on a boundary between words.
fn edge_scalars() -> Vec<Scalar> {
    let powers =
        [1, 2, 42, 43, 63, 64, 65, 86, 128, 192, 215, 252, 255].map(|bit| U256::ONE.shl(bit));
    let patterns = [0x11, 0x55, 0x80, 0xaa, 0xfe].map(|byte| U256::from_be_slice(&[byte; 32]));
    let landmarks = powers.into_iter().chain(patterns).chain([ORDER.shr(1)]);
    landmarks
        .map(|n| Scalar::reduce(&n))
        .flat_map(|n| [n - Scalar::ONE, n, -n, Scalar::ONE - n])
        .collect()
}

#[test]
fn ordinary_and_extreme_scalars_are_decided_in_every_window() {
    let key = G * random(0);
    let mut scalars: Vec<_> = (1..100).map(|i| (random(i), random(1000 + i))).collect();
    scalars.extend(edge_scalars().into_iter().flat_map(|n| [(n, random(1)), (random(2), n)]));
    let valid: Vec<_> = scalars.into_iter().map(|(u1, u2)| Case::valid(key, u1, u2)).collect();
    let pair = |(i, &case): (usize, &Case)| [case, case.with_bit_flipped(i * 7)];
    let cases: Vec<_> = valid.iter().enumerate().flat_map(pair).collect();
    assert_decided(key, &WINDOWS, &cases, valid.len());
}

#[test]
fn batches_of_every_shape_are_decided() {
    let key = G * random(5);
    let valid: Vec<_> = (0..7).map(|i| Case::valid(key, random(10 + i), random(20 + i))).collect();
    let cases: Vec<_> =
        (0..7).flat_map(|i| [valid[i], valid[i].with_bit_flipped(i)]).skip(1).collect();
    let expected: Vec<_> = cases.iter().map(|case| case.by_library(key)).collect();
    for (backend, window) in backends().iter().flat_map(|b| [(&**b, COMB), (&**b, Window(7))]) {
        let (generator, key) = (generator(backend, Window(10)), table(backend, key, window));
        for count in (0..40).chain([63, 127, 129, 171, 255, 256, 257, 511, 513, 1030]) {
            let batch: Vec<_> = cases.iter().copied().cycle().take(count).collect();
            let found = outcomes(backend, &generator, &key, &batch);
            assert!(found.iter().eq(expected.iter().cycle().take(count)), "{count}");
        }
    }
}

#[test]
fn combs_that_are_built_together_each_serve_their_own_key() {
    let keys: Vec<_> = (0..75).map(|i| G * random(100 + i)).collect();
    let points: Vec<_> = keys.iter().map(|&key| Point::of(&public_key(key))).collect();
    let cases: Vec<_> = keys.iter().map(|&key| Case::valid(key, random(1), random(2))).collect();
    for backend in backends() {
        let generator = generator(&*backend, COMB);
        for count in [1, 3, 16, 17, 33, 64, 75] {
            let combs = backend.build_combs(&points[..count]).into_iter();
            let combs: Vec<_> = combs.map(|comb| Precomputed::Comb(Arc::new(comb))).collect();
            for (offset, expected) in [(0, Outcome::Valid), (1, Outcome::Invalid)] {
                let equations: Vec<_> = (combs.iter().zip(cases.iter().cycle().skip(offset)))
                    .map(|(key, case)| Equation {
                        key,
                        signature: InRange::new(case.signature()).unwrap(),
                        digest: case.digest,
                    })
                    .collect();
                assert_eq!(check(&*backend, &generator, &equations), vec![expected; count]);
            }
        }
    }
}

#[test]
fn a_digest_may_be_zero_or_exceed_the_order() {
    let (secret, nonce) = (random(6), random(7));
    let r = Scalar::reduce(&x_of(G * nonce));
    let sign = |digest: U256| {
        let s = (Scalar::reduce(&digest) + r * secret) * nonce.invert().unwrap();
        Case { r: r.to_bytes().into(), s: s.to_bytes().into(), digest: digest.to_be_bytes().into() }
    };
    let valid = [U256::ZERO, *ORDER, ORDER.wrapping_add(&U256::ONE), *PRIME, U256::MAX].map(sign);
    let cases = [valid, valid.map(|case| case.with_bit_flipped(2))].concat();
    assert_decided(G * secret, &WINDOWS[..4], &cases, valid.len());
}

/// The point with the least x from `start` up.
fn point_from(mut x: U256) -> ProjectivePoint {
    loop {
        if let Ok(key) = p256::PublicKey::from_sec1_bytes(&[&[2], &x.to_be_bytes()[..]].concat()) {
            return key.to_projective();
        }
        x = x.wrapping_add(&U256::ONE);
    }
}

#[test]
fn x_is_compared_modulo_the_order_and_nothing_else() {
    let (u1, u2) = (random(8), random(9));
    let gap = PRIME.wrapping_sub(&ORDER);
    let near = |limit: &U256| limit.wrapping_sub(&U256::from(20u64));
    for start in [U256::ONE, gap, near(&ORDER), ORDER.wrapping_add(&U256::ONE), near(&PRIME)] {
        let sum = point_from(start);
        let (x, key) = (x_of(sum), (sum - G * u1) * u2.invert().unwrap());
        // The false ones make r + n equal x modulo p, equal x modulo 2^256, or miss by the gap.
        let mut claims =
            vec![x, x.add_mod(&gap, &PRIME), x.wrapping_sub(&ORDER), x.sub_mod(&gap, &PRIME)];
        claims
            .retain(|r| *r == x || (r.rem(&ORDER) != x.rem(&ORDER) && r.rem(&ORDER) != U256::ZERO));
        let cases: Vec<_> = claims.into_iter().map(|r| Case::claiming(r, u1, u2)).collect();
        assert_decided(key, &WINDOWS[..4], &cases, 1);
    }
}

#[test]
fn a_key_may_have_a_zero_or_extreme_coordinate() {
    for key in [U256::ZERO, PRIME.wrapping_sub(&U256::from(20u64))].map(point_from) {
        let valid = [1, 2, 3].map(|u2| Case::valid(key, random(u2), Scalar::from(u2 as u64)));
        let cases = [valid, valid.map(|case| case.with_bit_flipped(5))].concat();
        assert_decided(key, &WINDOWS[..4], &cases, valid.len());
    }
}

#[test]
fn equal_and_opposite_points_are_left_undecided_and_spare_their_neighbours() {
    let two = Scalar::from(2u64);
    let mut valid_but_undecided = 0;
    for secret in [Scalar::ONE, -Scalar::ONE, two, two.invert().unwrap(), random(10)] {
        let key = G * secret;
        let mut crafted = Vec::new();
        for u2 in [Scalar::ONE, two, -Scalar::ONE, random(11), random(12)] {
            // Both halves are equal; the sum is infinity; the halves share most digits.
            crafted.push((Case::valid(key, u2 * secret, u2), false));
            crafted.push((Case::claiming(x_of(G), -u2 * secret, u2), true));
            crafted.push((Case::valid(key, two + two - u2 * secret, u2), false));
        }
        let expected: Vec<_> = crafted.iter().map(|(case, _)| case.by_library(key)).collect();
        let other_key = G * random(13);
        let ordinary = Case::valid(other_key, random(14), random(15));
        for (backend, &window) in
            backends().iter().flat_map(|b| WINDOWS[..4].iter().map(move |w| (b, w)))
        {
            let generator = generator(&**backend, window);
            let [key, other_key] = [key, other_key].map(|p| table(&**backend, p, window));
            let equation = |key, case: &Case| Equation {
                key,
                signature: InRange::new(case.signature()).unwrap(),
                digest: case.digest,
            };
            for ((case, infinity), &expected) in crafted.iter().zip(&expected) {
                for (count, position) in [(1, 0), (4, 2), (11, 5), (70, 69)] {
                    let mut batch: Vec<_> =
                        (0..count).map(|_| equation(&other_key, &ordinary)).collect();
                    batch[position] = equation(&key, case);
                    let mut found = check(&**backend, &generator, &batch);
                    let outcome = found.remove(position);
                    assert!(outcome == Outcome::Undecided || (outcome == expected && !infinity));
                    assert!(found.iter().all(|&outcome| outcome == Outcome::Valid));
                    valid_but_undecided += usize::from(outcome != expected && !infinity);
                }
            }
        }
    }
    assert!(valid_but_undecided > 0, "no case reached a doubling");
}

#[test]
fn r_and_s_must_lie_between_zero_and_the_order() {
    let in_range = |r: &[u8], s: &[u8]| InRange::new(Signature { r, s }).is_some();
    let largest = ORDER.wrapping_sub(&U256::ONE).to_be_bytes();
    assert!(in_range(&[1], &largest) && in_range(&largest, &[1]));
    for bad in [&[0][..], &ORDER.to_be_bytes(), &PRIME.to_be_bytes(), &[0xff; 32], &[1; 33]] {
        assert!(!in_range(bad, &[1]) && !in_range(&[1], bad), "{bad:x?}");
    }
}
