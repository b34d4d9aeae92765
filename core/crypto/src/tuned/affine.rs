//! Many additions of affine points that share one inversion.

use super::field::Field;
use super::residue::{Coordinate, Words};

/// A point in a back end's encoding. It fills one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Entry {
    pub x: Words,
    pub y: Words,
}

/// A stored point or its negative, in each lane.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a, const LANES: usize> {
    pub entries: [&'a Entry; LANES],
    pub negate: [bool; LANES],
}

impl<'a, const LANES: usize> Terms<'a, LANES> {
    /// The term of each source. Spare lanes repeat the first.
    #[inline]
    pub fn gather<T>(sources: &[T], term: impl Fn(&T) -> (&'a Entry, bool)) -> Self {
        let (entry, negate) = term(&sources[0]);
        let mut terms = Terms { entries: [entry; LANES], negate: [negate; LANES] };
        for (lane, source) in (1..LANES).zip(&sources[1..]) {
            (terms.entries[lane], terms.negate[lane]) = term(source);
        }
        terms
    }

    pub fn prefetch(&self, field: impl Field<LANES>) {
        self.entries.iter().for_each(|entry| field.prefetch(&entry.x));
    }
}

/// A point in each lane.
#[derive(Clone, Copy)]
pub(super) struct Points<F: Field<LANES>, const LANES: usize> {
    pub x: F::Vector,
    pub y: F::Vector,
}

impl<F: Field<LANES>, const LANES: usize> Points<F, LANES> {
    pub const BLANK: Self = Points { x: F::ZERO, y: F::ZERO };

    pub fn load(&mut self, field: F, terms: &Terms<LANES>) {
        field.load(&mut self.x, terms.entries.map(|entry| &entry.x));
        field.load_signed(&mut self.y, terms.entries.map(|entry| &entry.y), terms.negate);
    }
}

/// Adds points at five multiplications and a squaring each.
pub(super) struct Adder<F: Field<LANES>, const LANES: usize> {
    field: F,
    /// Element i is the product of the first i differences in x, and later its inverse.
    products: Vec<F::Vector>,
}

impl<F: Field<LANES>, const LANES: usize> Adder<F, LANES> {
    pub fn new(field: F) -> Self {
        Adder { field, products: Vec::new() }
    }

    /// Adds `addends[i]` to `sums[i]`, and meanwhile brings `upcoming` into the cache.
    ///
    /// The formula does not cover equal or opposite points. Gives the (index, lane) of each such
    /// pair, whose sum is then meaningless. The other sums are exact.
    #[must_use]
    pub fn add(
        &mut self,
        sums: &mut [Points<F, LANES>],
        addends: &[Points<F, LANES>],
        upcoming: &[Terms<LANES>],
    ) -> Vec<(usize, usize)> {
        assert_eq!(sums.len(), addends.len());
        let mut exceptions = Vec::new();
        if self.invert_differences(sums, addends).is_none() {
            exceptions = self.separate_equal_x(sums, addends);
            self.invert_differences(sums, addends).expect("no difference is zero any more");
        }
        let field = self.field;
        let mut upcoming = upcoming.iter();
        let (mut reciprocal, mut slope) = (F::ZERO, F::ZERO);
        for (i, (sum, addend)) in sums.iter_mut().zip(addends).enumerate().rev() {
            if let Some(terms) = upcoming.next() {
                terms.prefetch(field);
            }
            let [before, inverse] = self.neighbours(i);
            field.mul(&mut reciprocal, inverse, before);
            field.mul_difference(&mut slope, [&reciprocal, &addend.y, &sum.y]);
            field.mul_difference(before, [inverse, &addend.x, &sum.x]);
            field.square_minus(&mut sum.x, &slope, &addend.x);
            field.mul_difference_minus(&mut sum.y, [&slope, &addend.x, &sum.x, &addend.y]);
        }
        exceptions
    }

    /// Fills in the running products and inverts the last, unless a lane of it is zero.
    fn invert_differences(
        &mut self,
        sums: &[Points<F, LANES>],
        addends: &[Points<F, LANES>],
    ) -> Option<()> {
        let field = self.field;
        self.products.resize(self.products.len().max(sums.len() + 1), F::ZERO);
        self.products[0] = field.splat(Coordinate::ONE);
        for (i, (sum, addend)) in sums.iter().zip(addends).enumerate() {
            let [before, after] = self.neighbours(i);
            field.mul_difference(after, [before, &addend.x, &sum.x]);
        }
        field.invert(&mut self.products[sums.len()])
    }

    /// One zero difference would zero its lane of every product, so this moves the sum's x aside.
    #[cold]
    fn separate_equal_x(
        &self,
        sums: &mut [Points<F, LANES>],
        addends: &[Points<F, LANES>],
    ) -> Vec<(usize, usize)> {
        let mut exceptions = Vec::new();
        for (i, (sum, addend)) in sums.iter_mut().zip(addends).enumerate() {
            let (mut x, other_x) = (self.field.store(&sum.x), self.field.store(&addend.x));
            for lane in 0..LANES {
                if x[lane] == other_x[lane] {
                    x[lane] = F::encode(F::decode(x[lane]) + Coordinate::ONE);
                    exceptions.push((i, lane));
                }
            }
            self.field.load(&mut sum.x, x.each_ref());
        }
        exceptions
    }

    fn neighbours(&mut self, i: usize) -> &mut [F::Vector; 2] {
        self.products[i..].first_chunk_mut().expect("there is one more product than sums")
    }
}
