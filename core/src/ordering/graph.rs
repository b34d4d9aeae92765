//! The conflict graph of a batch, its strongly connected components, and its schedule.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::set::Set;
use super::{Effect, Footprint, KeyId, Place};

/// An edge leads from a transaction to one that must come after it, such as a writer of a key that
/// it read. The paper draws its arrows the other way.
pub(super) struct Graph {
    pub after: Vec<Set>,
    pub before: Vec<Set>,
}

impl Graph {
    pub fn of(batch: &[&Footprint]) -> Self {
        fn written(tx: &Footprint) -> impl Iterator<Item = KeyId> {
            tx.writes.iter().map(|write| write.key)
        }
        let mut after = vec![Set::empty(batch.len()); batch.len()];
        link(batch, |tx| tx.reads.iter().copied(), written, &mut after);
        link_ranges(batch, &mut after);
        // A new policy locks its key for the rest of the block, and needs the key to be there.
        if batch.iter().any(|tx| tx.keys_with(Effect::Policy).next().is_some()) {
            let with = |effect| move |tx| Footprint::keys_with(tx, effect);
            link(batch, written, with(Effect::Policy), &mut after);
            link(batch, with(Effect::Policy), with(Effect::Delete), &mut after);
        }
        Self::from_edges(after)
    }

    pub fn from_edges(mut after: Vec<Set>) -> Self {
        let mut before = vec![Set::empty(after.len()); after.len()];
        for (tx, later) in after.iter_mut().enumerate() {
            later.remove(tx);
            later.members().for_each(|later| before[later].insert(tx));
        }
        Self { after, before }
    }

    pub fn len(&self) -> usize {
        self.after.len()
    }

    /// The strongly connected components with more than one member, among some transactions.
    ///
    /// Kosaraju's two searches, which on bit sets take time by the transactions and not the edges.
    pub fn components(&self, among: &Set) -> Vec<Set> {
        let (mut unseen, mut finished) = (among.clone(), Vec::new());
        for root in among.members() {
            search(&self.after, root, &mut unseen, &mut finished);
        }
        let (mut unseen, mut found, mut components) = (among.clone(), Vec::new(), Vec::new());
        for root in finished.into_iter().rev() {
            search(&self.before, root, &mut unseen, &mut found);
            if found.len() > 1 {
                components.push(Set::of(self.len(), found.iter().copied()));
            }
            found.clear();
        }
        components
    }

    /// An order for transactions among which there is no cycle. The next is always the earliest
    /// arrival that may go, so what need not move does not.
    pub fn schedule(&self, kept: &Set) -> Vec<usize> {
        let mut awaited: Vec<_> = self.before.iter().map(|row| row.count_common(kept)).collect();
        let mut free: BinaryHeap<_> =
            kept.members().filter(|&tx| awaited[tx] == 0).map(Reverse).collect();
        let mut order = Vec::new();
        while let Some(Reverse(tx)) = free.pop() {
            order.push(tx);
            for later in self.after[tx].common(kept) {
                awaited[later] -= 1;
                if awaited[later] == 0 {
                    free.push(Reverse(later));
                }
            }
        }
        order
    }
}

/// Depth first. Lists each transaction once all that it leads to have been seen.
fn search(edges: &[Set], root: usize, unseen: &mut Set, finished: &mut Vec<usize>) {
    if !unseen.contains(root) {
        return;
    }
    unseen.remove(root);
    let mut path = vec![root];
    while let Some(&tx) = path.last() {
        match edges[tx].common(unseen).next() {
            Some(next) => {
                unseen.remove(next);
                path.push(next);
            }
            None => finished.extend(path.pop()),
        }
    }
}

/// Some transactions, in whichever form is quicker to add to a set.
enum Group {
    Few(SmallVec<[u16; 8]>),
    Many(Set),
}

impl Default for Group {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

impl Group {
    fn insert(&mut self, tx: usize, bound: usize) {
        match self {
            Self::Few(few) if few.len() < few.inline_size() => few.push(tx as u16),
            Self::Few(few) => {
                *self = Self::Many(Set::of(bound, few.iter().map(|&tx| tx.into()).chain([tx])));
            }
            Self::Many(many) => many.insert(tx),
        }
    }

    fn add_to(&self, set: &mut Set) {
        match self {
            Self::Few(few) => few.iter().for_each(|&tx| set.insert(tx.into())),
            Self::Many(many) => set.add_all(many),
        }
    }
}

/// Puts each transaction with a key among its `first` ahead of each with it among its `second`.
fn link<'a, A: Iterator<Item = KeyId>, B: Iterator<Item = KeyId>>(
    batch: &[&'a Footprint],
    first: impl Fn(&'a Footprint) -> A,
    second: impl Fn(&'a Footprint) -> B,
    after: &mut [Set],
) {
    let mut groups = HashMap::<KeyId, Group>::default();
    for (index, tx) in batch.iter().enumerate() {
        second(tx).for_each(|key| groups.entry(key).or_default().insert(index, batch.len()));
    }
    for (tx, later) in batch.iter().zip(after) {
        first(tx).filter_map(|key| groups.get(&key)).for_each(|group| group.add_to(later));
    }
}

/// Puts each scan ahead of the writes into its range. The ends of all ranges cut the keys into
/// stretches, and a segment tree holds the writers of each run of those.
fn link_ranges(batch: &[&Footprint], after: &mut [Set]) {
    let ranges = batch.iter().flat_map(|tx| &tx.ranges);
    let mut ends: Vec<&Place> = ranges.flat_map(|range| [&range.start, &range.end]).collect();
    if ends.is_empty() {
        return;
    }
    ends.sort_unstable();
    ends.dedup();
    let leaves = ends.len() + 1;
    let leaf_of = |place: &Place| leaves + ends.partition_point(|end| *end <= place);

    let mut tree = vec![Set::empty(batch.len()); 2 * leaves];
    for (index, tx) in batch.iter().enumerate() {
        let places = tx.writes.iter().flat_map(|write| &write.place);
        places.for_each(|place| tree[leaf_of(place)].insert(index));
    }
    for node in (2..tree.len()).rev() {
        let (parents, child) = tree.split_at_mut(node);
        parents[node / 2].add_all(&child[0]);
    }
    for (tx, later) in batch.iter().zip(after) {
        for range in &tx.ranges {
            let (mut first, mut end) = (leaf_of(&range.start), leaf_of(&range.end));
            while first < end {
                if first % 2 == 1 {
                    later.add_all(&tree[first]);
                }
                if end % 2 == 1 {
                    later.add_all(&tree[end - 1]);
                }
                (first, end) = (first.div_ceil(2), end / 2);
            }
        }
    }
}
