//! Modular arithmetic by plain division, and numbers that are hard on carries.

use p256::elliptic_curve::bigint::{NonZero, U256};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::tuned::residue::{Words, from_be_bytes, to_be_bytes};

/// From SEC 2, section 2.4.2.
pub const PRIME: NonZero<U256> = NonZero::<U256>::new_unwrap(U256::from_be_hex(
    "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff",
));
pub const ORDER: NonZero<U256> = NonZero::<U256>::new_unwrap(U256::from_be_hex(
    "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551",
));

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(256);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub fn integer(words: Words) -> U256 {
    U256::from_be_slice(&to_be_bytes(words))
}

pub fn words(integer: U256) -> Words {
    from_be_bytes(&integer.to_be_bytes()).unwrap()
}

/// Any 256-bit number, often one with long runs of equal bits or one close to a modulus.
pub fn awkward() -> impl Strategy<Value = U256> + Clone {
    let run = (0..64u32, 0..64u32).prop_map(|(length, turn)| (!0u64 >> length).rotate_left(turn));
    let word = prop_oneof![Just(0), Just(1), Just(u64::MAX), run, any::<u64>()];
    let landmarks = vec![U256::ZERO, *PRIME, *ORDER, PRIME.shr(1), U256::ONE.shl(255)];
    let near = (prop::sample::select(landmarks), 0..5u64).prop_map(|(landmark, offset)| {
        landmark.wrapping_add(&U256::from(offset)).wrapping_sub(&U256::from(2u64))
    });
    prop_oneof![
        any::<Words>().prop_map(integer),
        prop::array::uniform4(word).prop_map(integer),
        near
    ]
}
