//! The ECDSA verification equation, for many signatures at once.

use std::sync::Arc;

use super::backend::Backend;
use super::comb::Comb;
use super::residue::{Order, Scalar, Words, from_be_array, from_be_bytes, reduce_once};
use super::table::{Table, Window};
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
    s: Words,
}

impl InRange {
    pub fn new(signature: Signature) -> Option<InRange> {
        let (r, s) = (from_be_bytes(signature.r)?, from_be_bytes(signature.s)?);
        (Scalar::is_in_range(r) && Scalar::is_in_range(s)).then_some(InRange { r, s })
    }
}

/// The multiples of a key that are at hand.
#[derive(Clone)]
pub(super) enum Precomputed {
    Comb(Arc<Comb>),
    Table(Arc<Table>),
}

impl Precomputed {
    /// A comb has none.
    pub fn window(&self) -> Option<Window> {
        match self {
            Precomputed::Comb(_) => None,
            Precomputed::Table(table) => Some(table.window()),
        }
    }
}

pub(super) struct Equation<'a> {
    pub key: &'a Precomputed,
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
    // Taking each s for a Montgomery form saves converting it. The numerator makes up for that.
    let as_form = |equation: &Equation| Scalar::from_montgomery(equation.signature.s);
    let mut inverses: Vec<Scalar> = equations.iter().map(as_form).collect();
    Scalar::divide_by_each(Scalar::from_montgomery([1, 0, 0, 0]), &mut inverses)
        .expect("no s is zero");
    let mut inverses = inverses.into_iter();
    let mut outcomes = Vec::with_capacity(equations.len());
    for alike in equations.chunk_by(|a, b| a.key.window() == b.key.window()) {
        let mut of_generator = Vec::with_capacity(alike.len());
        let (mut combed, mut tabled) = (Vec::new(), Vec::new());
        for (Equation { key, signature, digest }, inverse) in alike.iter().zip(inverses.by_ref()) {
            of_generator.push(generator.times(inverse.times_integer(from_be_array(digest))));
            let scalar = inverse.times_integer(signature.r);
            match key {
                Precomputed::Comb(comb) => combed.push(comb.times(scalar)),
                Precomputed::Table(table) => tabled.push(table.times(scalar)),
            }
        }
        let sums = match combed.is_empty() {
            true => backend.x_of_sums(&[&of_generator, &tabled]),
            false => backend.x_of_comb_sums(&combed, &of_generator),
        };
        outcomes.extend(sums.into_iter().zip(alike).map(|(x, equation)| match x {
            Some(x) if reduce_once::<Order>(x, false) == equation.signature.r => Outcome::Valid,
            Some(_) => Outcome::Invalid,
            None => Outcome::Undecided,
        }));
    }
    outcomes
}
