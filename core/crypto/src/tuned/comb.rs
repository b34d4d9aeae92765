//! The least precomputation for a key: a comb, after Lim and Lee, with signed teeth.
//!
//! Building one and using it once costs about as much as multiplying the key with nothing stored,
//! so combs serve keys that are seen once too.

use std::array::from_fn;

use super::affine::{Adder, Entry, Points, Terms};
use super::field::Field;
use super::jacobian::{Walker, to_affine};
use super::point::Point;
use super::residue::{Coordinate, Words};
use super::table::{Multiple, signed_bits, signed_entry};

const TEETH: usize = 6;
const SPACING: usize = 256usize.div_ceil(TEETH);
const ENTRIES: usize = 1 << (TEETH - 1);

/// How many vectors of sums share the inversion at their end.
const VECTORS_PER_CHUNK: usize = 64;

/// For a point Q, tooth j is 2^(43j) * Q. Entry e is the last tooth, plus each other tooth whose
/// bit in e is set, minus each whose bit is clear.
pub(super) struct Comb(Box<[Entry; ENTRIES]>);

impl Comb {
    pub const BYTES: usize = size_of::<[Entry; ENTRIES]>();

    /// A comb for each point. The points are the lanes, so many are built for the price of one.
    pub fn build_each<F: Field<LANES>, const LANES: usize>(
        field: F,
        points: &[Point],
    ) -> Vec<Comb> {
        let mut combs = Vec::with_capacity(points.len());
        let mut adder = Adder::new(field);
        let (mut addends, one) = (Vec::new(), field.splat(Coordinate::ONE));
        for chunk in points.chunks(F::VECTORS_PER_INVERSION / ENTRIES * LANES) {
            let teeth = teeth(field, chunk);
            let width = teeth.len();
            // Vector v of entry e is at e * width + v. Each tooth doubles the number of entries.
            let mut sums: Vec<_> = teeth.iter().map(|teeth| teeth[TEETH - 1]).collect();
            for tooth in 0..TEETH - 1 {
                let plus = teeth.iter().map(|teeth| teeth[tooth]);
                let mut minus: Vec<_> = plus.clone().collect();
                for (minus, teeth) in minus.iter_mut().zip(&teeth) {
                    field.mul_difference(&mut minus.y, [&one, &F::ZERO, &teeth[tooth].y]);
                }
                addends.clear();
                addends.extend(minus.iter().cycle().take(sums.len()));
                addends.extend(plus.cycle().take(sums.len()));
                sums.extend_from_within(..);
                let exceptions = adder.add(&mut sums, &addends, &[]);
                assert!(exceptions.is_empty(), "multiples far below the order differ in x");
            }
            for (vector, points) in chunk.chunks(LANES).enumerate() {
                let first = combs.len();
                combs.resize_with(first + points.len(), || Comb(Box::default()));
                for (entry, sum) in sums[vector..].iter().step_by(width).enumerate() {
                    let (x, y) = (field.store(&sum.x), field.store(&sum.y));
                    for (lane, comb) in combs[first..].iter_mut().enumerate() {
                        comb.0[entry] = Entry { x: x[lane], y: y[lane] };
                    }
                }
            }
        }
        combs
    }

    /// The comb's point times `scalar`, which must be below the group order.
    pub fn times(&self, scalar: Words) -> Combed<'_> {
        let bits = signed_bits(scalar, TEETH * SPACING);
        let stretch = |tooth: usize| {
            let (word, shift) = (tooth * SPACING / 64, tooth * SPACING % 64);
            ((u128::from(bits[word + 1]) << 64 | u128::from(bits[word])) >> shift) as u64
        };
        Combed { entries: &self.0, stretches: from_fn(stretch) }
    }
}

/// The teeth of each vector of points. Spare lanes repeat the last point.
fn teeth<F: Field<LANES>, const LANES: usize>(
    field: F,
    points: &[Point],
) -> Vec<[Points<F, LANES>; TEETH]> {
    let mut walker = Walker::new(field);
    let mut teeth = Vec::with_capacity(points.len().div_ceil(LANES) * TEETH);
    let mut start = Points::BLANK;
    for points in points.chunks(LANES) {
        let entries: [_; LANES] =
            from_fn(|lane| points[lane.min(points.len() - 1)].encode::<F, _>());
        start.load(field, &Terms { entries: entries.each_ref(), negate: [false; LANES] });
        walker.start_at(&start);
        teeth.push(walker.point);
        for _ in 1..TEETH {
            (0..SPACING).for_each(|_| walker.double());
            teeth.push(walker.point);
        }
    }
    to_affine(field, teeth).0.as_chunks().0.to_vec()
}

/// A multiple of a comb's point: the sum over each column c of 2^c times a signed entry.
#[derive(Clone, Copy)]
pub(super) struct Combed<'a> {
    entries: &'a [Entry; ENTRIES],
    /// For each tooth, the [`signed_bits`] that it passes over.
    stretches: [u64; TEETH],
}

impl<'a> Combed<'a> {
    /// The entry that `column` contributes, and whether it is negated.
    #[inline]
    fn term(&self, column: usize) -> (&'a Entry, bool) {
        let signs = self.stretches.iter().rfold(0, |signs, bits| signs << 1 | bits >> column & 1);
        signed_entry(self.entries, signs as usize)
    }
}

/// For each i, the x coordinate of `combed[i] + tabled[i]`, or `None` where an addition met equal
/// or opposite points. The tabled multiples must have a single window.
pub(super) fn x_of_comb_sums<F: Field<LANES>, const LANES: usize>(
    field: F,
    combed: &[Combed],
    tabled: &[Multiple],
) -> Vec<Option<Words>> {
    assert_eq!(combed.len(), tabled.len());
    assert!(tabled.iter().all(|multiple| multiple.window() == tabled[0].window()));
    let mut results = Vec::with_capacity(combed.len());
    let mut walker = Walker::new(field);
    let (mut addend, mut rows) = (Points::BLANK, Vec::new());
    let chunk_length = VECTORS_PER_CHUNK * LANES;
    for (combed, tabled) in combed.chunks(chunk_length).zip(tabled.chunks(chunk_length)) {
        let mut sums = Vec::with_capacity(combed.len().div_ceil(LANES));
        for (combed, tabled) in combed.chunks(LANES).zip(tabled.chunks(LANES)) {
            let window = tabled[0].window();
            let row = |row| Terms::gather(tabled, |multiple| multiple.term(window, row));
            rows.clear();
            rows.extend((0..window.rows()).map(row));
            let columns: [_; SPACING] =
                from_fn(|column| Terms::gather(combed, |combed| combed.term(column)));
            // The walk is long and the entries are far apart, so each step asks for later ones.
            let mut upcoming = columns.iter().rev().chain(&rows).skip(1);
            for (step, terms) in columns.iter().rev().chain(&rows).enumerate() {
                upcoming.by_ref().take(2).for_each(|terms| terms.prefetch(field));
                addend.load(field, terms);
                if step == 0 {
                    walker.start_at(&addend);
                    continue;
                }
                if step < SPACING {
                    walker.double();
                }
                walker.add(&addend);
            }
            sums.push(walker.point);
        }
        let (sums, exact) = to_affine(field, sums);
        let x = sums.iter().flat_map(|sum| field.values(&sum.x));
        results.extend(exact.into_iter().zip(x).take(combed.len()).map(|(is, x)| is.then_some(x)));
    }
    results
}
