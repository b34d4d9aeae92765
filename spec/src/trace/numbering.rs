//! The models know keys, ids, versions and values only as small positive numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::baseline::Baseline;
use super::event::{Event, Key, Look, Position, Read, Span};

/// Numbers things from 1, in the order in which they are first met.
pub(super) struct Numbers<T> {
    numbers: BTreeMap<T, usize>,
    things: Vec<T>,
}

impl<T> Default for Numbers<T> {
    fn default() -> Self {
        Numbers { numbers: BTreeMap::new(), things: Vec::new() }
    }
}

impl<T: Ord + Copy> Numbers<T> {
    pub fn of(&mut self, thing: T) -> usize {
        *self.numbers.entry(thing).or_insert_with(|| {
            self.things.push(thing);
            self.things.len()
        })
    }

    pub fn known(&self, thing: T) -> Option<usize> {
        self.numbers.get(&thing).copied()
    }

    pub fn thing(&self, number: i64) -> Option<T> {
        self.things.get(usize::try_from(number).ok()?.checked_sub(1)?).copied()
    }

    pub fn things(&self) -> &[T] {
        &self.things
    }
}

#[derive(Default)]
pub(super) struct Numbering<'a> {
    /// In Fabric's order, so that a range is an interval.
    pub keys: Numbers<&'a Key>,
    /// The window's own transactions come first, in order.
    pub versions: Numbers<Position>,
    pub ids: Numbers<&'a str>,
    /// Values and policies.
    pub digests: Numbers<&'a str>,
}

impl<'a> Numbering<'a> {
    /// Numbers every key that the events name, and every stored key that their ranges cover.
    pub fn with_keys_of(events: impl Iterator<Item = &'a Event>, baseline: &'a Baseline) -> Self {
        let mut keys = BTreeSet::new();
        events.for_each(|event| gather_keys(event, baseline, &mut keys));
        let mut numbering = Numbering::default();
        keys.into_iter().for_each(|key| _ = numbering.keys.of(key));
        numbering
    }

    /// The numbers of the keys in the span.
    pub fn keys_in(&self, span: &Span) -> Range<usize> {
        let (keys, first) = (self.keys.things(), span.first_key());
        let before = keys.partition_point(|key| **key < first);
        before + 1..before + 1 + keys[before..].partition_point(|key| span.reaches(key))
    }
}

fn gather_keys<'a>(event: &'a Event, baseline: &'a Baseline, keys: &mut BTreeSet<&'a Key>) {
    let key_of = |read: &'a Read| &read.0;
    match event {
        Event::Prepare(block) => {
            keys.extend(block.definitions.values().flatten());
            for part in block.txs.iter().flat_map(|tx| &tx.parts) {
                keys.extend(part.reads.iter().chain(&part.hashed_reads).map(key_of));
                keys.extend(part.writes.iter().map(|write| &write.key));
                for range in &part.ranges {
                    keys.extend(range.found.iter().flatten().map(key_of));
                    keys.extend(baseline.live_keys_in(&range.span));
                }
            }
        }
        Event::ReadDirty { looks, .. } | Event::ReadStore { looks, .. } => {
            for look in looks {
                match look {
                    Look::Prior { key, .. } | Look::Latest { key, .. } => _ = keys.insert(key),
                    Look::Scan { saw, .. } => keys.extend(saw.iter().map(|(key, _)| key)),
                    Look::Id { .. } => {}
                }
            }
        }
        Event::Decide(decision) => {
            keys.extend(decision.summaries.iter().flatten().flatten().map(key_of));
            keys.extend(decision.updates.iter().map(|(key, _)| key).chain(&decision.blocked));
        }
        Event::Expose { keys: exposed, .. } => keys.extend(exposed),
        _ => {}
    }
}
