//! How much the state machines hold back. Holding back too much changes no verdict, so the tests of
//! the engines cannot see it.

use super::range_index::RangeIndex;
use super::{Agenda, Batch, Deferred, Footprints, Pipeline, Window};
use crate::rules::Peers;

const WIDE: Window = Window { transactions: usize::MAX, bytes: usize::MAX };
const NAMESPACE: u64 = 7;

#[derive(Clone, Copy)]
enum Touch {
    Read(u16),
    Write(u16),
    Scan(u16, u16),
}
use Touch::*;

fn footprints(transactions: &[&[Touch]]) -> Footprints {
    let mut all = Footprints::default();
    for touches in transactions {
        for touch in *touches {
            match *touch {
                Read(key) => all.read(key.into()),
                Write(key) => all.write(key.into(), Some((NAMESPACE, &key.to_be_bytes()))),
                Scan(start, end) => {
                    all.scan(NAMESPACE, &start.to_be_bytes(), Some(&end.to_be_bytes()));
                }
            }
        }
        all.end_transaction();
    }
    all
}

fn admit(machine: &mut Pipeline, number: u64, transactions: &[&[Touch]]) {
    machine.receive(number, transactions.len(), 10);
    machine.prepared(number, footprints(transactions));
    assert_eq!(machine.admit(), Some(number));
}

fn with_block(transactions: &[&[Touch]]) -> Pipeline {
    let mut machine = Pipeline::new(WIDE);
    admit(&mut machine, 1, transactions);
    machine
}

fn indexes(batch: &Batch) -> Vec<u64> {
    batch.positions().map(|position| position.tx).collect()
}

#[test]
fn a_chain_on_one_key_is_one_batch_and_the_oldest_go_first() {
    let mut machine = with_block(&[&[Write(1)], &[Write(2)], &[Write(1)], &[Write(3)], &[Read(1)]]);
    assert_eq!(indexes(&machine.dispatch(9).unwrap()), [0, 1, 2, 3, 4]);
}

#[test]
fn a_decided_writer_holds_nobody_back_while_an_older_transaction_is_open() {
    let mut machine = with_block(&[&[Write(1)], &[Write(2)]]);
    let (_open, decided) = (machine.dispatch(1).unwrap(), machine.dispatch(1).unwrap());
    machine.finish(decided);
    admit(&mut machine, 2, &[&[Scan(2, 3)], &[Read(2)], &[Read(1)]]);
    assert_eq!(indexes(&machine.dispatch(9).unwrap()), [0, 1]);
}

#[test]
fn a_reader_waits_for_the_last_writer_when_an_earlier_one_is_decided() {
    let mut machine = with_block(&[&[Write(1)], &[Write(1)], &[Scan(0, 9)]]);
    let first = machine.dispatch(1).unwrap();
    machine.finish(first);
    let second = machine.dispatch(1).unwrap();
    admit(&mut machine, 2, &[&[Read(1)], &[Scan(1, 2)]]);
    assert!(machine.dispatch(9).is_none());
    machine.finish(second);
    assert_eq!(indexes(&machine.dispatch(9).unwrap()), [2, 0, 1]);
}

#[test]
fn a_range_waits_for_all_only_beyond_256_writers_and_never_for_its_end() {
    for (ends, is_free) in [([100, 256], true), ([100, 257], false), ([300, 400], false)] {
        let writes = Vec::from_iter((0..400).chain([1000]).map(|key| [Write(key)]));
        let scans = [Scan(0, ends[0]), Scan(ends[0], ends[1])];
        let block = writes.iter().map(|one| &one[..]).chain([&scans[..]]);
        let mut machine = with_block(&Vec::from_iter(block));
        let (covered, _rest) = (
            machine.dispatch(ends[1].into()).unwrap(),
            machine.dispatch(401 - usize::from(ends[1])),
        );
        machine.finish(covered);
        assert_eq!(machine.dispatch(9).is_some(), is_free, "{ends:?}");
    }
}

#[test]
fn the_range_index_forgets_a_key_only_with_its_last_writer() {
    let (mut index, place) = (RangeIndex::default(), (NAMESPACE, &b"k"[..]));
    index.add(place, 2);
    for (writer, left) in [(1, vec![2]), (2, vec![])] {
        index.remove(place, writer);
        assert_eq!(Vec::from_iter(index.writers_in(place, None)), left);
    }
}

#[test]
fn decided_writers_do_not_count_towards_a_later_ranges_bound() {
    let writes = Vec::from_iter((0..300).map(|key| [Write(key)]));
    let block = writes.iter().map(|one| &one[..]).chain([&[Scan(0, 1)][..]]);
    let mut machine = with_block(&Vec::from_iter(block));
    let (writers, _open) = (machine.dispatch(300).unwrap(), machine.dispatch(1));
    machine.finish(writers);
    let _open = machine.dispatch(1).unwrap();
    admit(&mut machine, 2, &[&[Scan(0, 300)]]);
    assert!(machine.dispatch(1).is_some());
}

#[test]
fn the_window_is_full_at_either_bound_and_a_commit_frees_it() {
    for window in [Window { transactions: 2, ..WIDE }, Window { bytes: 10, ..WIDE }] {
        let mut machine = Pipeline::new(window);
        admit(&mut machine, 1, &[&[], &[]]);
        assert!(!machine.has_room());
        let batch = machine.dispatch(9).unwrap();
        machine.finish(batch);
        machine.evicted();
        assert!(machine.has_room());
    }
}

#[test]
fn depths_count_the_unadmitted_the_undecided_and_the_uncommitted() {
    let mut machine = with_block(&[&[][..]; 2]);
    admit(&mut machine, 2, &[&[][..]; 8]);
    machine.receive(3, 7, 0);
    let batch = machine.dispatch(5).unwrap();
    machine.finish(batch);
    machine.evicted();
    assert_eq!(machine.depths(), [7, 5, 3]);
}

#[test]
fn a_sparse_peer_takes_a_configuration_block_alone() {
    for (last, next) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut machine = Deferred::<()>::new(WIDE, false);
        let (voters, footprints) = (vec![Some(Peers::one(1))], footprints(&[&[]]));
        machine.take_block(Agenda { number: 1, bytes: 0, is_config: last, voters, footprints });
        assert_eq!(machine.may_take_block(next), (last, next) == (false, false));
    }
}
