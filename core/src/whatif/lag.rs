//! Estimates by how many blocks endorsers were behind, where each transaction gives only bounds.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A transaction that was further behind is taken to fail under every setting.
pub(super) const MAX_LAG: u32 = 1024;
const ROUNDS: usize = 500;

/// A distribution of lags.
#[derive(Debug)]
pub(super) struct Lags {
    /// Those that may occur, rising.
    values: Vec<u32>,
    /// For each, the chance of a smaller one; and then 1.
    below: Vec<f64>,
}

impl Lags {
    /// The distribution under which these bounds are likeliest: Turnbull's estimator, by
    /// expectation and maximisation. It needs no lags but the lower bounds, so where the evidence
    /// cannot tell two lags apart the smaller is taken.
    pub fn estimate<'a>(bounds: impl Iterator<Item = &'a RangeInclusive<u32>> + Clone) -> Self {
        let mut values: Vec<_> = bounds.clone().map(|bounds| *bounds.start()).collect();
        values.sort_unstable();
        values.dedup();
        let count = values.len();
        let below = (0..=count).map(|index| index as f64 / count as f64).collect();
        let mut lags = Self { values, below };

        let mut spans = BTreeMap::<_, f64>::new();
        // Bounds that allow every lag say nothing, and would only slow the search.
        let telling = bounds.map(|bounds| lags.span(bounds)).filter(|&span| span != (0, count));
        telling.for_each(|span| *spans.entry(span).or_default() += 1.0);
        let total: f64 = spans.values().sum();
        for _ in 0..if spans.is_empty() { 0 } else { ROUNDS } {
            let mut steps = vec![0.0; count + 1];
            for (&(first, end), weight) in &spans {
                let share = weight / total / (lags.below[end] - lags.below[first]);
                steps[first] += share;
                steps[end] -= share;
            }
            let (mut factor, mut below) = (0.0_f64, vec![0.0]);
            for (index, pair) in lags.below.windows(2).enumerate() {
                factor += steps[index];
                below.push(below[index] + (pair[1] - pair[0]) * factor.max(0.0));
            }
            lags.below = below;
        }
        lags
    }

    /// A lag within bounds that went into the estimate, for a `quantile` from 0 to 1.
    pub fn draw(&self, bounds: &RangeInclusive<u32>, quantile: f64) -> u32 {
        let (first, end) = self.span(bounds);
        let target = self.below[first] + quantile * (self.below[end] - self.below[first]);
        self.values[first + self.below[first + 1..end].partition_point(|&below| below <= target)]
    }

    fn span(&self, bounds: &RangeInclusive<u32>) -> (usize, usize) {
        let first = self.values.partition_point(|lag| lag < bounds.start());
        (first, self.values.partition_point(|lag| lag <= bounds.end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_distribution_is_recovered_from_loose_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut observe = || {
            let lag = if random.f64() < 0.7 { 1 } else { 3 };
            // The reads show on which side of one recent block the endorser stood, or nothing.
            match random.u32(1..20) {
                block @ ..5 if block <= lag => block..=MAX_LAG,
                block @ ..5 => 0..=block - 1,
                _ => 0..=MAX_LAG,
            }
        };
        let bounds: Vec<_> = (0..20_000).map(|_| observe()).collect();
        let lags = Lags::estimate(bounds.iter());
        let draws: Vec<_> =
            (0..100).map(|i| lags.draw(&(0..=MAX_LAG), (f64::from(i) + 0.5) / 100.0)).collect();
        let share = |lag| draws.iter().filter(|&&draw| draw == lag).count();
        assert!((66..=74).contains(&share(1)) && (26..=34).contains(&share(3)), "{lags:?}");
        assert_eq!([0.0, 0.999].map(|quantile| lags.draw(&(0..=0), quantile)), [0, 0]);
    }

    #[test]
    fn without_a_stale_read_there_is_no_lag() {
        let bounds = [0..=MAX_LAG, 0..=7];
        assert_eq!(Lags::estimate(bounds.iter()).draw(&bounds[0], 0.99), 0);
    }
}
