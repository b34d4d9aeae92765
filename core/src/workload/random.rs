//! Random choices that a seed fixes, on every machine and in every release.

/// Steele, Lea and Flood's SplitMix64. The `rand` crates do not promise stable sequences.
#[derive(Debug)]
pub(super) struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.below_u64(bound as u64) as usize
    }

    fn below_u64(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        ((self.next() >> 11) as f64) < probability * (1u64 << 53) as f64
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// Letters and digits.
    pub fn text(&mut self, length: usize) -> String {
        const DIGITS: &[u8; 32] = b"0123456789abcdefghijklmnopqrstuv";
        let draws = std::iter::repeat_with(|| self.next().to_le_bytes()).flatten();
        draws.take(length).map(|byte| char::from(DIGITS[usize::from(byte % 32)])).collect()
    }
}

/// A distribution over the numbers below some count.
#[derive(Debug)]
pub(super) enum Choice {
    Uniform(usize),
    /// Running totals of the weights.
    Weighted(Vec<u64>),
}

impl Choice {
    /// Number `n` is chosen in proportion to `(n + 1)` to the power of `-skew`.
    pub fn zipf(count: usize, skew: f64) -> Self {
        if skew == 0.0 {
            return Self::Uniform(count);
        }
        // Unlike the platform's `pow`, this one gives the same bits everywhere.
        let weights: Vec<_> = (1..=count).map(|rank| libm::pow(rank as f64, -skew)).collect();
        Self::weighted(&weights)
    }

    /// In proportion to the weights, which are positive.
    pub fn weighted(weights: &[f64]) -> Self {
        const SCALE: f64 = (1u64 << 62) as f64;
        let sum: f64 = weights.iter().sum();
        let totals = weights.iter().scan(0, |total, weight| {
            *total += ((weight / sum * SCALE) as u64).max(1);
            Some(*total)
        });
        Self::Weighted(totals.collect())
    }

    pub fn one(&self, random: &mut Random) -> usize {
        match self {
            Self::Uniform(count) => random.below(*count),
            Self::Weighted(totals) => {
                let draw = random.below_u64(totals[totals.len() - 1]);
                totals.partition_point(|&total| total <= draw)
            }
        }
    }

    /// Any number but `taken`, in one draw however steep the skew.
    pub fn other_than(&self, taken: usize, random: &mut Random) -> usize {
        match self {
            Self::Uniform(count) => (taken + 1 + random.below(count - 1)) % count,
            Self::Weighted(totals) => {
                let before = taken.checked_sub(1).map_or(0, |previous| totals[previous]);
                let weight = totals[taken] - before;
                let draw = random.below_u64(totals[totals.len() - 1] - weight);
                let draw = if draw < before { draw } else { draw + weight };
                totals.partition_point(|&total| total <= draw)
            }
        }
    }

    pub fn two(&self, random: &mut Random) -> [usize; 2] {
        let first = self.one(random);
        [first, self.other_than(first, random)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_shares(expected: [f64; 3], mut draw: impl FnMut(&mut Random) -> usize) {
        let (mut random, mut shares) = (Random::new(1), [0.0; 3]);
        (0..20_000).for_each(|_| shares[draw(&mut random)] += 1.0 / 20_000.0);
        let is_close = |(a, b): (&f64, f64)| (a - b).abs() < 0.01 && (*a == 0.0) == (b == 0.0);
        assert!(shares.iter().zip(expected).all(is_close), "{shares:?} is not {expected:?}");
    }

    #[test]
    fn the_sequence_is_that_of_the_reference_implementation() {
        let mut random = Random::new(1234567);
        assert_eq!([random.next(), random.next()], [6457827717110365317, 3203168211198807973]);
    }

    #[test]
    fn zipf_follows_its_law() {
        let choice = Choice::zipf(3, 1.0);
        assert_shares([6.0 / 11.0, 3.0 / 11.0, 2.0 / 11.0], |random| choice.one(random));
        assert_shares([0.75, 0.0, 0.25], |random| choice.other_than(1, random));
        assert_shares([0.5, 0.5, 0.0], |random| Choice::zipf(3, 0.0).other_than(2, random));
    }

    #[test]
    fn a_second_number_is_found_at_any_skew() {
        let [first, second] = Choice::zipf(10, 5000.0).two(&mut Random::new(0));
        assert!(first == 0 && (1..10).contains(&second));
    }
}
