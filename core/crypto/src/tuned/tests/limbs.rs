//! A vector back end's arithmetic on limbs at their bounds, against big integers.

use std::array::from_fn;

use p256::elliptic_curve::bigint::U256;
use proptest::array::uniform;
use proptest::prelude::*;

use super::reference::{PRIME, integer, seeded, words};
use crate::tuned::field::Field;

/// How a vector holds its numbers, and the invariant that it keeps.
pub struct Layout<Vector, const LIMBS: usize, const LANES: usize> {
    pub limb_bits: u32,
    pub most_in_top: u64,
    pub pack: fn([[u64; LANES]; LIMBS]) -> Vector,
    pub unpack: fn(&Vector) -> [[u64; LANES]; LIMBS],
}

pub fn check_extremes<F: Field<LANES>, const LIMBS: usize, const LANES: usize>(
    field: F,
    layout: Layout<F::Vector, LIMBS, LANES>,
) {
    let mul = |a: U256, b: U256| a.mul_mod(&b, &PRIME);
    let add = |a: U256, b: U256| a.add_mod(&b, &PRIME);
    let base = U256::ONE.shl(layout.limb_bits);
    let radix = (0..LIMBS).fold(U256::ONE, |power, _| mul(power, base));
    let most_in_limb = (1u64 << layout.limb_bits) - 1;
    // What the limbs of a lane add up to modulo the prime, once they have passed the invariant.
    let value = |vector: &F::Vector, lane: usize| {
        let limbs = (layout.unpack)(vector).map(|limb| limb[lane]);
        assert!(limbs.iter().all(|&limb| limb <= most_in_limb));
        assert!(limbs[LIMBS - 1] <= layout.most_in_top);
        limbs.iter().rfold(U256::ZERO, |sum, &limb| add(mul(sum, base), U256::from(limb)))
    };

    // The prime itself is the one value besides 0 that must be stored as 0.
    let prime: [u64; LIMBS] =
        from_fn(|i| words(PRIME.shr(i as u32 * layout.limb_bits))[0] & most_in_limb);
    let up_to = |most| prop_oneof![Just(0), Just(most), 0..=most];
    let low = prop_oneof![
        Just([0; LIMBS]),
        Just([most_in_limb; LIMBS]),
        Just(prime),
        uniform(up_to(most_in_limb))
    ];
    let top = prop_oneof![3 => up_to(layout.most_in_top), 1 => Just(prime[LIMBS - 1])];
    let number = (low, top).prop_map(|(mut limbs, top)| {
        limbs[LIMBS - 1] = top;
        limbs
    });
    let numbers = proptest::collection::vec(number, 4 * LANES);

    proptest!(seeded(8000 / LANES as u32), |(numbers in numbers)| {
        let operands: [_; 4] = from_fn(|operand| {
            (layout.pack)(from_fn(|limb| from_fn(|lane| numbers[operand * LANES + lane][limb])))
        });
        let [a, b, c, d] = &operands;
        let mut results = [*d; 5];
        field.mul(&mut results[0], a, b);
        field.mul_difference(&mut results[1], [a, b, c]);
        field.mul_difference_minus(&mut results[2], [a, b, c, d]);
        field.square_minus(&mut results[3], a, b);
        field.square(&mut results[4], a);
        for lane in 0..LANES {
            let [a, b, c, d] = operands.each_ref().map(|operand| value(operand, lane));
            let [first, second, third, fourth, fifth] =
                results.each_ref().map(|result| value(result, lane));
            assert_eq!(integer(field.store(&operands[0])[lane]), a);
            assert_eq!(mul(first, radix), mul(a, b));
            assert_eq!(mul(second, radix), mul(a, b.sub_mod(&c, &PRIME)));
            assert_eq!(mul(add(third, d), radix), mul(a, b.sub_mod(&c, &PRIME)));
            assert_eq!(mul(add(fourth, add(b, d)), radix), mul(a, a));
            assert_eq!(mul(fifth, radix), mul(a, a));
        }
    });
}
