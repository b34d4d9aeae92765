//! The ECDSA verification equation, for many signatures at once.

use super::backend::Backend;
use super::residue::{Order, Scalar, Words, from_be_array, from_be_bytes, reduce_once};
use super::table::Table;
use crate::ecdsa::Signature;

/// What the tables made of a signature. Only `Valid` is ever final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Valid,
    Invalid,
    /// An addition met equal or opposite points.
    Undecided,
}

/// A signature whose r and s are both from 1 to n - 1.
#[derive(Clone, Copy)]
pub(super) struct InRange {
    r: Words,
    s: Scalar,
}

impl InRange {
    pub fn new(signature: Signature) -> Option<InRange> {
        let (r, s) = (from_be_bytes(signature.r)?, from_be_bytes(signature.s)?);
        Scalar::is_in_range(r).then_some(InRange { r, s: Scalar::in_range(s)? })
    }
}

pub(super) struct Equation<'a> {
    pub key: &'a Table,
    pub signature: InRange,
    pub digest: [u8; 32],
}

/// Tests whether the x of (digest / s) * G + (r / s) * key is r modulo n. Neighbours whose keys
/// have the same window are summed together, so the caller does well to sort by window.
pub(super) fn check(
    backend: &dyn Backend,
    generator: &Table,
    equations: &[Equation],
) -> Vec<Outcome> {
    let mut inverses: Vec<Scalar> = equations.iter().map(|equation| equation.signature.s).collect();
    Scalar::invert_all(&mut inverses).expect("no s is zero");
    let mut inverses = inverses.into_iter();
    let mut outcomes = Vec::with_capacity(equations.len());
    for alike in equations.chunk_by(|a, b| a.key.window() == b.key.window()) {
        let (of_generator, of_key): (Vec<_>, Vec<_>) = (alike.iter().zip(inverses.by_ref()))
            .map(|(Equation { key, signature, digest }, inverse)| {
                let of_generator = generator.times(inverse.times_integer(from_be_array(digest)));
                (of_generator, key.times(inverse.times_integer(signature.r)))
            })
            .unzip();
        let sums = backend.x_of_sums(&[&of_generator, &of_key]);
        outcomes.extend(sums.into_iter().zip(alike).map(|(x, equation)| match x {
            Some(x) if reduce_once::<Order>(x, false) == equation.signature.r => Outcome::Valid,
            Some(_) => Outcome::Invalid,
            None => Outcome::Undecided,
        }));
    }
    outcomes
}
