//! The invariant at its limits, which no loaded number reaches.

use p256::elliptic_curve::bigint::U256;
use proptest::array::{uniform4, uniform8};
use proptest::prelude::*;

use super::*;
use crate::tuned::tests::reference::{PRIME, integer, seeded};

const MOST_IN_LIMB: u64 = (1 << 29) - 1;
const MOST_IN_TOP: u64 = (3 << 23) - 1;

fn lane() -> impl Strategy<Value = ([u64; TOP], u64)> + Clone {
    let up_to = |most| prop_oneof![Just(0), Just(most), 0..=most];
    let limbs =
        prop_oneof![Just([0; TOP]), Just([MOST_IN_LIMB; TOP]), uniform8(up_to(MOST_IN_LIMB))];
    (limbs, up_to(MOST_IN_TOP))
}

fn vector(lanes: [([u64; TOP], u64); LANES]) -> Vector {
    Vector(std::array::from_fn(|i| from_lanes(lanes.map(|(low, top)| *low.get(i).unwrap_or(&top)))))
}

/// What the limbs of a lane add up to modulo the prime, once they have passed the invariant.
fn value(vector: &Vector, lane: usize) -> U256 {
    let limbs = vector.0.map(|limb| to_lanes(limb)[lane]);
    assert!(limbs.iter().all(|&limb| limb <= MOST_IN_LIMB) && limbs[TOP] <= MOST_IN_TOP);
    limbs.iter().rfold(U256::ZERO, |sum, &limb| {
        sum.mul_mod(&U256::from(1u64 << 29), &PRIME).add_mod(&U256::from(limb), &PRIME)
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn extreme_limbs_give_exact_results_within_the_invariant(lanes in uniform4(uniform4(lane()))) {
        let Some(field) = Avx2::detect() else { return Ok(()) };
        let operands = lanes.map(vector);
        let [a, b, c, d] = &operands;
        let mut results = [*d; 4];
        field.mul(&mut results[0], a, b);
        field.mul_difference(&mut results[1], [a, b, c]);
        field.mul_difference_minus(&mut results[2], [a, b, c, d]);
        field.square_minus(&mut results[3], a, b);

        let mul = |a: U256, b: U256| a.mul_mod(&b, &PRIME);
        let add = |a: U256, b: U256| a.add_mod(&b, &PRIME);
        let radix = mul(U256::ONE.shl(255), U256::from(64u64));
        for lane in 0..LANES {
            let [a, b, c, d] = operands.map(|operand| value(&operand, lane));
            let [first, second, third, fourth] = results.map(|result| value(&result, lane));
            assert_eq!(integer(field.store(&operands[0])[lane]), a);
            assert_eq!(mul(first, radix), mul(a, b));
            assert_eq!(mul(second, radix), mul(a, b.sub_mod(&c, &PRIME)));
            assert_eq!(mul(add(third, d), radix), mul(a, b.sub_mod(&c, &PRIME)));
            assert_eq!(mul(add(fourth, add(b, d)), radix), mul(a, a));
        }
    }
}
