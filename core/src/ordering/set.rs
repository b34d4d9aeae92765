//! Sets of a block's transactions, as bits. An operation on two sets takes a step for each 64.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Set(Box<[u64]>);

impl Set {
    /// With room for the numbers below `bound`.
    pub fn empty(bound: usize) -> Self {
        Self(vec![0; bound.div_ceil(64)].into())
    }

    pub fn of(bound: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self::empty(bound);
        members.into_iter().for_each(|member| set.insert(member));
        set
    }

    #[inline]
    pub fn insert(&mut self, member: usize) {
        self.0[member / 64] |= 1 << (member % 64);
    }

    #[inline]
    pub fn remove(&mut self, member: usize) {
        self.0[member / 64] &= !(1 << (member % 64));
    }

    #[inline]
    pub fn contains(&self, member: usize) -> bool {
        self.0[member / 64] & 1 << (member % 64) != 0
    }

    #[inline]
    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    /// In rising order.
    pub fn members(&self) -> Common<'_> {
        self.common(self)
    }

    /// The members of both, in rising order.
    #[inline]
    pub fn common<'a>(&'a self, other: &'a Self) -> Common<'a> {
        Common { sets: (&self.0, &other.0), next_word: 0, bits: 0 }
    }

    pub fn count_common(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones() as usize).sum()
    }
}

pub(super) struct Common<'a> {
    sets: (&'a [u64], &'a [u64]),
    next_word: usize,
    /// What is left of the word before that.
    bits: u64,
}

impl Iterator for Common<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.bits = self.sets.0.get(self.next_word)? & self.sets.1.get(self.next_word)?;
            self.next_word += 1;
        }
        let bit = self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some((self.next_word - 1) * 64 + bit)
    }
}
