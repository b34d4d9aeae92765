//! The invariant at its limits, which no loaded number reaches.

use super::*;
use crate::tuned::tests::limbs::{Layout, check_extremes};

#[test]
fn extreme_limbs_give_exact_results_within_the_invariant() {
    let Some(field) = Ifma::detect() else { return };
    let layout = Layout {
        limb_bits: 52,
        most_in_top: (3 << 47) - 1,
        pack: |limbs: [[u64; LANES]; LIMBS]| Vector(limbs.map(Limb::from_lanes)),
        unpack: |vector| vector.0.map(Limb::to_lanes),
    };
    check_extremes(field, layout);
}
