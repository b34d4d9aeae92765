//! The invariant at its limits, which no loaded number reaches.

use super::*;
use crate::tuned::tests::limbs::{Layout, check_extremes};

#[test]
fn extreme_limbs_give_exact_results_within_the_invariant() {
    let Some(field) = Avx2::detect() else { return };
    let layout = Layout {
        limb_bits: 29,
        most_in_top: (3 << 23) - 1,
        pack: |limbs: [[u64; LANES]; LIMBS]| Vector(limbs.map(from_lanes)),
        unpack: |vector| vector.0.map(to_lanes),
    };
    check_extremes(field, layout);
}
