use std::collections::BTreeSet;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::aborts::survivors;
use super::cycles::{STEPS_PER_MEMBER, cycles};
use super::graph::Graph;
use super::plan::MAX_GRAPH_TRANSACTIONS;
use super::set::Set;
use super::shapes::{Shape, in_cycle, scanning, tx};
use super::*;
use crate::ledger::{KeyRef, Version};

fn reordered(batch: &[Footprint]) -> Vec<usize> {
    let fresh = |footprint| Candidate { footprint, is_stale: false };
    reorder(&batch.iter().map(fresh).collect::<Vec<_>>())
}

/// Fabric's rules on conflicts, by comparing every pair. It shares no code with what it checks.
fn validity(block: &[Candidate]) -> Vec<bool> {
    let (mut written, mut locked) = (Vec::<&footprint::Write>::new(), Vec::new());
    let mut verdicts = Vec::new();
    for &Candidate { footprint: tx, is_stale } in block {
        let is_endorsed = tx.writes.iter().all(|write| !locked.contains(&write.key));
        let policies = tx.writes.iter().filter(|w| is_endorsed && w.effect == Effect::Policy);
        locked.extend(policies.map(|write| write.key));
        let is_disturbed = written.iter().any(|write| {
            let is_in = |place| tx.ranges.iter().any(|range| range.contains(place));
            tx.reads.contains(&write.key) || write.place.as_ref().is_some_and(is_in)
        });
        let is_valid = is_endorsed && !is_stale && !is_disturbed;
        written.extend(tx.writes.iter().filter(|_| is_valid));
        verdicts.push(is_valid);
    }
    verdicts
}

fn valid_in(batch: &[Footprint], order: impl IntoIterator<Item = usize>) -> usize {
    let fresh = |tx: usize| Candidate { footprint: &batch[tx], is_stale: false };
    let block: Vec<_> = order.into_iter().map(fresh).collect();
    validity(&block).into_iter().filter(|&is_valid| is_valid).count()
}

/// The valid transactions in arrival order and after reordering, which must leave no others.
fn gain(batch: &[Footprint]) -> (usize, usize) {
    let order = reordered(batch);
    assert_eq!(valid_in(batch, order.iter().copied()), order.len());
    (valid_in(batch, 0..batch.len()), order.len())
}

fn graph_of(batch: &[Footprint]) -> Graph {
    Graph::of(&batch.iter().collect::<Vec<_>>())
}

fn sorted(sets: impl IntoIterator<Item = impl IntoIterator<Item = usize>>) -> Vec<Vec<usize>> {
    let ordered = |set| Vec::from_iter(BTreeSet::from_iter(set));
    let mut sets: Vec<_> = sets.into_iter().map(ordered).collect();
    sets.sort();
    sets
}

fn components(graph: &Graph) -> Vec<Set> {
    graph.components(&Set::of(graph.len(), 0..graph.len()))
}

#[test]
fn the_papers_tables_1_and_2() {
    let batch = [tx([], [1]), tx([1, 2], [2]), tx([1, 3], [3]), tx([1, 3], [4])];
    assert_eq!(gain(&batch), (1, 4));
    assert_eq!(valid_in(&batch, [3, 1, 2, 0]), 4, "the order of table 2");
    // T2 and T4 do not conflict, so they stay as they came.
    assert_eq!(reordered(&batch), [1, 3, 2, 0]);
}

#[test]
fn the_papers_table_3() {
    let batch = [
        tx([0, 1], [2]),
        tx([3, 4, 5], [0]),
        tx([6, 7], [3, 9]),
        tx([2, 8], [1, 4]),
        tx([9], [5, 6, 8]),
        tx([], [7]),
    ];
    let graph = graph_of(&batch);
    let components = components(&graph);
    assert_eq!(
        sorted(components.iter().map(Set::members)),
        [vec![0, 1, 3], vec![2, 4]],
        "figure 4"
    );
    let listed = components.iter().flat_map(|component| cycles(&graph, component).unwrap());
    assert_eq!(sorted(listed), [vec![0, 1, 3], vec![0, 3], vec![2, 4]], "table 4");
    assert_eq!(Vec::from_iter(survivors(&graph).members()), [1, 3, 4, 5], "figure 5");
    // The paper has T5 first. It conflicts with none of the others, so it stays where it came.
    assert_eq!(reordered(&batch), [1, 3, 4, 5]);
    assert_eq!(valid_in(&batch, [5, 1, 3, 4]), 4);
}

#[test]
fn the_papers_appendix_b1_saves_every_reader() {
    let writers = (0..512).map(|key| tx([], [key]));
    let first: Vec<_> = writers.chain((0..512).map(|key| tx([key], []))).collect();
    for moved in [0, 1, 100, 511, 512] {
        let mut batch = first.clone();
        batch.rotate_right(moved);
        assert_eq!(gain(&batch), (512 + moved, 1024));
    }
}

#[test]
fn the_papers_appendix_b2_loses_one_transaction_a_cycle() {
    let printed = [tx([0], [0]), tx([0], [1]), tx([1], [2]), tx([2], [0])];
    assert_eq!(format!("{:?}", [0, 1, 2, 3].map(|i| in_cycle(i, 4))), format!("{printed:?}"));
    for length in (1..=10).map(|power| 1 << power) {
        let batch: Vec<_> = (0..1024).map(|index| in_cycle(index, length)).collect();
        assert_eq!(gain(&batch), (512, 1024 - 1024 / length), "cycles of {length}");
    }
}

#[test]
fn a_range_is_a_read_of_every_key_in_it() {
    for (written, end, order) in [
        (4, Some(9), [0, 1]),
        (5, Some(9), [1, 0]),
        (8, Some(9), [1, 0]),
        (9, Some(9), [0, 1]),
        (99, None, [1, 0]),
        (4, Some(3), [0, 1]),
    ] {
        assert_eq!(reordered(&[tx([], [written]), scanning(tx([], []), 5, end)]), order);
    }
    let mut elsewhere = Footprint::default();
    elsewhere.write(KeyRef::public("other", "key9"), Effect::Value);
    elsewhere.write(KeyRef { namespace: "", collection: Some("c"), name: b"key9" }, Effect::Value);
    assert_eq!(reordered(&[elsewhere, scanning(tx([], []), 0, None)]), [0, 1]);
}

#[test]
fn of_two_reads_of_one_key_the_older_is_doomed() {
    let key = KeyId::of(KeyRef::public("", "k"));
    let doomed = |blocks: &[Option<u64>]| {
        outdated(blocks, |block| [(key, block.map(|block| Version::new(block, 0)))].into_iter())
    };
    assert_eq!(doomed(&[Some(1), Some(2)]), [true, false]);
    assert_eq!(doomed(&[Some(2), Some(1), Some(2)]), [false, true, false]);
    assert_eq!(doomed(&[None, Some(1), None]), [false; 3]);
}

#[test]
fn the_arrival_order_stays_where_it_is_better() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut keys = || [random.usize(..12), random.usize(..12)];
    let batches = std::iter::repeat_with(|| [(); 10].map(|()| tx(keys(), keys())));
    let is_worse = |batch: &[Footprint; 10]| {
        survivors(&graph_of(batch)).members().count() < valid_in(batch, 0..10)
    };
    let batch = batches.take(20_000).find(is_worse).expect("a batch that misleads the greedy rule");
    let (arrival, after) = gain(&batch);
    assert!(arrival == after && reordered(&batch).is_sorted());
}

#[test]
fn listing_cycles_stops_at_its_bound() {
    for shape in Shape::all(256) {
        let graph = graph_of(&shape.batch);
        for component in components(&graph) {
            let noted: usize = cycles(&graph, &component).iter().flatten().map(Vec::len).sum();
            assert!(noted <= STEPS_PER_MEMBER * component.members().count(), "{}", shape.name);
        }
    }
    // A clique of four has 20 cycles, and one of a thousand more than could ever be listed.
    for (members, listed) in [(4, Some(20)), (1024, None)] {
        let graph = graph_of(&vec![tx([0], [0]); members]);
        assert_eq!(cycles(&graph, &components(&graph)[0]).map(|cycles| cycles.len()), listed);
    }
}

#[test]
fn hard_shapes_come_out_free_of_conflicts() {
    for shape in Shape::all(256) {
        let (arrival, after) = gain(&shape.batch);
        assert!(arrival <= after, "{}", shape.name);
        // Where the best answer is plain, the heuristic must find it.
        match shape.name {
            "all rewrite one key" => assert_eq!(after, 1),
            "each half reads what the other writes" => assert_eq!(after, 128),
            "a ring of 16 layers" => assert_eq!(after, 256 - 16),
            "a ring of layers of two" => assert_eq!(after, 256 - 2),
            "each scans all that came before" => assert_eq!(after, 256),
            _ => {}
        }
    }
}

#[test]
fn a_batch_too_large_for_one_graph_is_reordered_in_slices() {
    let count = MAX_GRAPH_TRANSACTIONS + 200;
    let chain: Vec<_> = (0..count).map(|key| tx([key], [key + 1])).collect();
    // Only the first of the second slice has read what the first slice wrote.
    assert_eq!(gain(&chain), (count / 2, count - 1));
    let cycle: Vec<_> = (0..2048).map(|index| in_cycle(index, 2048)).collect();
    assert_eq!(gain(&cycle).1, 2047);
}

fn any_transaction(keys: usize) -> impl Strategy<Value = (Footprint, bool)> {
    let range = prop::option::weighted(0.2, (0..keys, prop::option::weighted(0.9, 0..keys)));
    let effects = vec((0..keys, 0..20), 0..3);
    (vec(0..keys, 0..3), effects, range, prop::bool::weighted(0.1)).prop_map(
        |(reads, effects, range, is_stale)| {
            let mut tx = tx(reads, effects.iter().map(|&(key, _)| key));
            for (write, (_, effect)) in tx.writes.iter_mut().zip(effects) {
                write.effect = *[Effect::Policy, Effect::Delete]
                    .get(effect as usize)
                    .unwrap_or(&Effect::Value);
            }
            (range.into_iter().fold(tx, |tx, (start, end)| scanning(tx, start, end)), is_stale)
        },
    )
}

/// Every cycle, by trying every path from its lowest member.
fn all_cycles(graph: &Graph, path: &mut Vec<usize>, found: &mut BTreeSet<Vec<usize>>) {
    for next in graph.after[path[path.len() - 1]].members() {
        if next == path[0] {
            found.insert(path.clone());
        } else if next > path[0] && !path.contains(&next) {
            path.push(next);
            all_cycles(graph, path, found);
            path.pop();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reordered_block_has_no_conflict_and_no_fewer_valid_transactions(
        batch in (2..150usize).prop_flat_map(|keys| vec(any_transaction(keys), 0..150)),
    ) {
        let batch: Vec<_> =
            batch.iter().map(|(footprint, stale)| Candidate { footprint, is_stale: *stale }).collect();
        let order = reorder(&batch);
        prop_assert_eq!(BTreeSet::from_iter(&order).len(), order.len());
        let block: Vec<_> = order.iter().map(|&tx| batch[tx]).collect();
        let fresh: Vec<_> = block.iter().map(|tx| !tx.is_stale).collect();
        prop_assert_eq!(&validity(&block), &fresh);

        let in_arrival = validity(&batch);
        let count = |verdicts: &[bool]| verdicts.iter().filter(|&&is_valid| is_valid).count();
        prop_assert!(count(&fresh) >= count(&in_arrival));
        let mut so_far = BlockSoFar::before(batch.iter().map(|tx| tx.footprint));
        let admitted = batch.iter().map(|tx| so_far.admit(tx.footprint, tx.is_stale));
        prop_assert_eq!(admitted.collect::<Vec<_>>(), in_arrival);
    }

    #[test]
    fn components_and_cycles_are_those_that_other_methods_find(
        edges in vec((0..9u32, 0..9u32), 0..24),
    ) {
        let mut after = vec![Set::empty(9); 9];
        edges.iter().for_each(|&(from, to)| after[from as usize].insert(to as usize));
        let graph = Graph::from_edges(after);
        let components = components(&graph);
        let reference = tarjan_scc(&DiGraph::<(), ()>::from_edges(&edges));
        let reference = reference.iter().filter(|members| members.len() > 1);
        prop_assert_eq!(
            sorted(components.iter().map(Set::members)),
            sorted(reference.map(|members| members.iter().map(|node| node.index())))
        );

        let mut expected = BTreeSet::new();
        (0..9).for_each(|start| all_cycles(&graph, &mut vec![start], &mut expected));
        let mut listed: Vec<_> =
            components.iter().flat_map(|component| cycles(&graph, component).unwrap()).collect();
        listed.sort();
        prop_assert_eq!(listed, Vec::from_iter(expected));
    }
}
