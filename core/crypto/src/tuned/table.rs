//! Precomputed multiples of one point, and the digits that pick from them.

use super::affine::{Adder, Entry, Points};
use super::field::Field;
use super::point::Point;
use super::residue::{Modulus, Order, Words, select, subtract_words};

/// How many bits of a scalar one row of a table covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Window(pub usize);

impl Window {
    pub fn rows(self) -> usize {
        256usize.div_ceil(self.0)
    }

    fn row_length(self) -> usize {
        1 << (self.0 - 1)
    }

    pub fn table_bytes(self) -> usize {
        self.rows() * self.row_length() * size_of::<Entry>()
    }
}

/// For a point Q and a window w, entry j of row i is (2j + 1) * 2^(wi) * Q.
pub(super) struct Table {
    window: Window,
    entries: Box<[Entry]>,
}

impl Table {
    /// Each round doubles the length of every row: a row that has the odd multiples of its base
    /// below 2k gets those below 4k by adding 2k times the base to them.
    pub fn build<F: Field<LANES>, const LANES: usize>(
        field: F,
        point: Point,
        window: Window,
    ) -> Table {
        let powers: Vec<Entry> = point
            .doublings(window.rows() * window.0)
            .into_iter()
            .map(Point::encode::<F, LANES>)
            .collect();
        let mut entries = vec![Entry::default(); window.rows() * window.row_length()];
        for row in 0..window.rows() {
            entries[row * window.row_length()] = powers[row * window.0];
        }

        let mut adder = Adder::new(field);
        let (mut sums, mut addends) = (Vec::new(), Vec::new());
        for round in 0..window.0 - 1 {
            let known = 1 << round;
            let count = window.rows() * known;
            // Spare lanes repeat the last addition.
            let additions =
                |vector| std::array::from_fn(|lane| usize::min(vector * LANES + lane, count - 1));
            let source = |n: usize| (n >> round) * window.row_length() + (n & (known - 1));
            let step = |n: usize| &powers[(n >> round) * window.0 + round + 1];
            let vectors = count.div_ceil(LANES);
            for first in (0..vectors).step_by(F::VECTORS_PER_INVERSION) {
                let length = F::VECTORS_PER_INVERSION.min(vectors - first);
                sums.resize(length, Points::BLANK);
                addends.resize(length, Points::BLANK);
                for (vector, (sum, addend)) in (first..).zip(sums.iter_mut().zip(&mut addends)) {
                    load(field, sum, additions(vector).map(|n| &entries[source(n)]));
                    load(field, addend, additions(vector).map(step));
                }
                let exceptions = adder.add(&mut sums, &addends, &[]);
                assert!(exceptions.is_empty(), "small odd and even multiples differ in x");
                for (vector, sum) in (first..).zip(&sums) {
                    let (x, y) = (field.store(&sum.x), field.store(&sum.y));
                    for (lane, n) in additions(vector).into_iter().enumerate() {
                        entries[source(n) + known] = Entry { x: x[lane], y: y[lane] };
                    }
                }
            }
        }
        Table { window, entries: entries.into() }
    }

    pub fn window(&self) -> Window {
        self.window
    }

    /// The table's point times `scalar`, which must be below the group order.
    pub fn times(&self, scalar: Words) -> Multiple<'_> {
        Multiple { table: self, bits: signed_bits(scalar, self.window.rows() * self.window.0) }
    }
}

/// A scalar below the group order as the sum of +2^i or -2^i for each i below `length`.
///
/// For an odd k the signs are the bits of (k + 2^length - 1) / 2. An even k is written as
/// -(n - k), which flips every sign. No sum of some of those terms is zero.
#[inline]
pub(super) fn signed_bits(scalar: Words, length: usize) -> [u64; 5] {
    let even = scalar[0] & 1 == 0;
    let [a, b, c, d] = select(even, subtract_words(Order::VALUE, scalar).0, scalar);
    let mut bits = [a >> 1 | b << 63, b >> 1 | c << 63, c >> 1 | d << 63, d >> 1, 0];
    bits[(length - 1) / 64] |= 1 << ((length - 1) % 64);
    let flip = u64::from(even).wrapping_neg();
    bits.map(|word| word ^ flip)
}

/// The entry for the low bits of `signs`, and whether it is negated. The 2^(w-1) entries are the
/// sums of w terms whose last sign is plus. The other sums are their negatives.
#[inline]
pub(super) fn signed_entry(entries: &[Entry], signs: usize) -> (&Entry, bool) {
    let negative = signs & entries.len() == 0;
    (&entries[(signs ^ usize::from(negative).wrapping_neg()) & (entries.len() - 1)], negative)
}

fn load<F: Field<LANES>, const LANES: usize>(
    field: F,
    points: &mut Points<F, LANES>,
    entries: [&Entry; LANES],
) {
    field.load(&mut points.x, entries.map(|entry| &entry.x));
    field.load(&mut points.y, entries.map(|entry| &entry.y));
}

/// A multiple of a table's point, as the sum of one signed entry from each row.
#[derive(Clone, Copy)]
pub(super) struct Multiple<'a> {
    table: &'a Table,
    bits: [u64; 5],
}

impl<'a> Multiple<'a> {
    pub fn window(&self) -> Window {
        self.table.window
    }

    /// The entry that `row` contributes, and whether it is negated. The caller supplies the
    /// table's window, so that what follows from it is worked out once for all lanes.
    #[inline]
    pub fn term(&self, window: Window, row: usize) -> (&'a Entry, bool) {
        let (word, shift) = (row * window.0 / 64, row * window.0 % 64);
        let pair = u128::from(self.bits[word + 1]) << 64 | u128::from(self.bits[word]);
        let entries = &self.table.entries[row * window.row_length()..][..window.row_length()];
        signed_entry(entries, (pair >> shift) as usize)
    }
}
