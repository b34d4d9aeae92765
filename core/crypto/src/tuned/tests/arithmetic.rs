//! Residues and vectors against big integers.

use p256::elliptic_curve::bigint::{NonZero, U256};
use proptest::array::uniform4;
use proptest::collection::vec;
use proptest::prelude::*;

use super::reference::{ORDER, PRIME, awkward, integer, seeded, words};
use crate::tuned::field::Field;
use crate::tuned::portable::Portable;
use crate::tuned::residue::{Coordinate, Modulus, Order, Prime, Residue};

fn check_residues<M: Modulus>(modulus: &NonZero<U256>, a: U256, b: U256) {
    let reduced = [a, b].map(|number| number.rem(modulus));
    let plain = [a, b].map(|number| Residue::<M>::new(words(number)));
    assert_eq!(plain.map(|residue| integer(residue.value())), reduced);
    assert_eq!(Residue::<M>::is_in_range(words(a)), a != U256::ZERO && a < **modulus);
    assert_eq!(integer(plain[0].times_integer(words(b))), a.mul_mod(&b, modulus));

    // Carries depend on the Montgomery form, so that must be awkward too.
    for [x, y] in [plain, reduced.map(|form| Residue::from_montgomery(words(form)))] {
        let [a, b] = [x, y].map(|residue| integer(residue.value()));
        for (result, expected) in [
            (x + y, a.add_mod(&b, modulus)),
            (x - y, a.sub_mod(&b, modulus)),
            (-x, a.neg_mod(modulus)),
            (x * y, a.mul_mod(&b, modulus)),
            (x.square(), a.mul_mod(&a, modulus)),
            (x * Residue::ONE, a),
        ] {
            assert!(integer(result.montgomery()) < **modulus);
            assert_eq!(integer(result.value()), expected);
        }
        let mut inverses = [x, y];
        let invertible = a != U256::ZERO && b != U256::ZERO;
        assert_eq!(Residue::invert_all(&mut inverses).is_some(), invertible);
        for (inverse, number) in inverses.into_iter().zip([a, b]).filter(|_| invertible) {
            assert_eq!(integer(inverse.value()).mul_mod(&number, modulus), U256::ONE);
        }
    }
}

const MOST_LANES: usize = 16;

/// An operation, the registers of its four operands, and that of its result.
type Step = (u8, [usize; 4], usize);

/// Runs a program on four registers, so that unreduced results become operands.
fn check_program<F: Field<LANES>, const LANES: usize>(
    field: F,
    inputs: &[Vec<U256>; 4],
    negate: [bool; MOST_LANES],
    steps: &[Step],
) {
    let negate: [bool; LANES] = std::array::from_fn(|lane| negate[lane]);
    let mut vectors = [F::ZERO; 4];
    let mut numbers = [[U256::ZERO; LANES]; 4];
    for register in 0..4 {
        let stored = std::array::from_fn(|lane| words(inputs[register][lane].rem(&PRIME)));
        numbers[register] = stored.map(|stored| integer(F::decode(stored).value()));
        if register < 2 {
            field.load(&mut vectors[register], stored.each_ref());
        } else {
            field.load_signed(&mut vectors[register], stored.each_ref(), negate);
            for lane in (0..LANES).filter(|&lane| negate[lane]) {
                numbers[register][lane] = numbers[register][lane].neg_mod(&PRIME);
            }
        }
    }
    for &(operation, operands, target) in steps {
        let ([a, b, c, d], out) = (&operands.map(|i| vectors[i]), &mut vectors[target]);
        match operation {
            0 => field.mul(out, a, b),
            1 => field.mul_difference(out, [a, b, c]),
            2 => field.mul_difference_minus(out, [a, b, c, d]),
            3 => field.square(out, a),
            _ => field.square_minus(out, a, b),
        }
        numbers[target] = std::array::from_fn(|lane| {
            let [a, b, c, d] = operands.map(|i| numbers[i][lane]);
            match operation {
                0 => a.mul_mod(&b, &PRIME),
                1 => a.mul_mod(&b.sub_mod(&c, &PRIME), &PRIME),
                2 => a.mul_mod(&b.sub_mod(&c, &PRIME), &PRIME).sub_mod(&d, &PRIME),
                3 => a.mul_mod(&a, &PRIME),
                _ => a
                    .mul_mod(&a, &PRIME)
                    .sub_mod(&b.add_mod(&numbers[target][lane], &PRIME), &PRIME),
            }
        });
        let expected = numbers.map(|lanes| lanes.map(|n| F::encode(Coordinate::new(words(n)))));
        assert_eq!(vectors.map(|vector| field.store(&vector)), expected, "{}", F::NAME);
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn residues_agree_with_big_integers(a in awkward(), b in awkward()) {
        check_residues::<Prime>(&PRIME, a, b);
        check_residues::<Order>(&ORDER, a, b);
    }

    #[test]
    fn vectors_agree_with_big_integers(
        inputs in uniform4(vec(awkward(), MOST_LANES)),
        negate: [bool; MOST_LANES],
        steps in vec((0..5u8, uniform4(0..4usize), 0..4usize), 1..12),
    ) {
        check_program(Portable, &inputs, negate, &steps);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = crate::tuned::avx2::Avx2::detect() {
            check_program(avx2, &inputs, negate, &steps);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(ifma) = crate::tuned::ifma::Ifma::detect() {
            check_program(ifma, &inputs, negate, &steps);
        }
    }
}
