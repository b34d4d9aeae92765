//! Transactions by the time that their clients gave them.

use std::collections::BTreeMap;
use std::ops::{AddAssign, RangeInclusive};

use super::sample::millis;

const MAX_BINS: i64 = 120;
/// Counting starts with the narrowest bins, and widens them whenever so many are in use.
const MAX_BINS_COUNTED: usize = 65_536;
/// At each end, one transaction in so many may be set aside as lying far from the rest.
const STRAY_SHARE: u64 = 100;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// In milliseconds. The last is a multiple of all, and spans ten thousand years within the bounds.
#[rustfmt::skip]
const WIDTHS: &[i64] = &[
    10, 20, 50, 100, 200, 500,
    SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 15 * SECOND, 30 * SECOND,
    MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE,
    HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
    DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY, 364 * DAY, 3640 * DAY, 36_400 * DAY,
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bin {
    pub transactions: u64,
    pub valid: u64,
}

impl AddAssign for Bin {
    fn add_assign(&mut self, other: Self) {
        self.transactions += other.transactions;
        self.valid += other.valid;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// When the first bin begins, since 1970.
    pub start_millis: i64,
    pub bin_millis: i64,
    /// Without gaps. The first and the last are not empty.
    pub bins: Vec<Bin>,
    /// Transactions long before or after the rest, which would squeeze those into a few bins.
    pub strays: u64,
    /// Transactions with no time, or an impossible one.
    pub untimed: u64,
}

pub(super) struct TimeCounter {
    width: i64,
    /// By start.
    bins: BTreeMap<i64, Bin>,
    untimed: u64,
}

impl Default for TimeCounter {
    fn default() -> Self {
        Self { width: WIDTHS[0], bins: BTreeMap::new(), untimed: 0 }
    }
}

impl TimeCounter {
    pub fn add(&mut self, time: Option<(i64, i32)>, is_valid: bool) {
        let Some(time) = millis(time) else { return self.untimed += 1 };
        *self.bins.entry(start_of(time, self.width)).or_default() +=
            Bin { transactions: 1, valid: is_valid.into() };
        if self.bins.len() > MAX_BINS_COUNTED {
            self.widen_past(self.width);
        }
    }

    /// Takes the narrowest bins that are made of whole present ones, and are wider than `least`.
    fn widen_past(&mut self, least: i64) {
        let width = WIDTHS.iter().find(|&&width| width > least && width % self.width == 0);
        self.width = *width.unwrap_or(&self.width);
        for (start, bin) in std::mem::take(&mut self.bins) {
            *self.bins.entry(start_of(start, self.width)).or_default() += bin;
        }
    }

    pub fn finish(mut self) -> Timeline {
        let timed =
            |bins: &BTreeMap<_, Bin>| bins.values().map(|bin| bin.transactions).sum::<u64>();
        let (all, untimed) = (timed(&self.bins), self.untimed);
        let Some(usual) = self.usual_times(all / STRAY_SHARE) else {
            return Timeline { untimed, bin_millis: self.width, ..Timeline::default() };
        };
        self.bins.retain(|start, _| usual.contains(start));
        let (first, last) = self.ends();
        self.widen_past((last - first) / (MAX_BINS - 1));
        let (first, last) = self.ends();
        let starts = (0..=(last - first) / self.width).map(|index| first + index * self.width);
        Timeline {
            start_millis: first,
            bin_millis: self.width,
            bins: starts.map(|start| self.bins.get(&start).copied().unwrap_or_default()).collect(),
            strays: all - timed(&self.bins),
            untimed,
        }
    }

    fn ends(&self) -> (i64, i64) {
        let mut starts = self.bins.keys().copied();
        let first = starts.next().unwrap_or_default();
        (first, starts.next_back().unwrap_or(first))
    }

    /// The span of all but `strays` transactions at each end, and half as much again on each side.
    fn usual_times(&self, strays: u64) -> Option<RangeInclusive<i64>> {
        fn after<'a>(
            count: u64,
            mut bins: impl Iterator<Item = (&'a i64, &'a Bin)>,
        ) -> Option<i64> {
            let mut passed = 0;
            bins.find_map(|(start, bin)| {
                passed += bin.transactions;
                (passed > count).then_some(*start)
            })
        }
        let (first, last) =
            (after(strays, self.bins.iter())?, after(strays, self.bins.iter().rev())?);
        let margin = (last - first) / 2;
        Some(first - margin..=last + margin)
    }
}

fn start_of(time: i64, width: i64) -> i64 {
    time - time.rem_euclid(width)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: i64 = 1_704_067_200;

    fn timeline(times: impl IntoIterator<Item = Option<(i64, i32)>>) -> Timeline {
        let mut counter = TimeCounter::default();
        for (index, time) in times.into_iter().enumerate() {
            counter.add(time, index % 2 == 0);
            assert!(counter.bins.len() <= 2 * MAX_BINS_COUNTED);
        }
        counter.finish()
    }

    #[test]
    fn a_steady_rate_stays_exact_while_the_bins_widen() {
        let days = timeline((0..3 * 86_400).map(|second| Some((START + second, 0))));
        assert_eq!((days.start_millis, days.bin_millis), (START * 1000, HOUR));
        assert_eq!(days.bins, [Bin { transactions: 3600, valid: 1800 }; 72]);
    }

    #[test]
    fn a_few_wrong_clocks_do_not_squeeze_the_rest() {
        let wrong = [Some((0, 0)), Some((START * 2, 0)), None, Some((i64::MAX, 0)), Some((0, -1))];
        let minute = timeline((0..600).map(|n| Some((START + n / 10, 0))).chain(wrong));
        assert_eq!((minute.strays, minute.untimed, minute.bin_millis), (2, 3, 500));
        assert_eq!(minute.bins.iter().map(|bin| bin.transactions).sum::<u64>(), 600);
    }

    #[test]
    fn any_span_fits() {
        assert_eq!(timeline([None]).bins, []);
        assert_eq!(timeline([Some((START, 5)); 3]).bins, [Bin { transactions: 3, valid: 2 }]);
        let mut random = fastrand::Rng::with_seed(1);
        for bits in 0..38 {
            let mut time = || Some((random.i64(-62_167_219_200..253_402_300_800) >> bits, 0));
            let spread = timeline((0..90).map(|_| time()));
            assert!(spread.bins.len() <= MAX_BINS as usize, "{bits}");
            assert_eq!(spread.bins.iter().map(|bin| bin.transactions).sum::<u64>(), 90);
        }
    }
}
