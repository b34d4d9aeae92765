//! The counter-examples to the paper's pipeline, numbered as in `docs/models.md`. Each expects
//! what Fabric's serial validator gives.

use std::cell::Cell;

use super::scenario::{B1, BRIEF, CHAINCODE, Scenario, at, codes_of, definition, key, only, range};
use super::simulation::{Simulation, with_tools};
use crate::engine::committed::{Committed, StoreReader};
use crate::ledger::{Code, Entry, KeyRange, KeyRef, Version};
use crate::rules::KeyName;
use crate::workload::network::{ConfigChange, Draft, private, sequence_key};

const VALID: Code = Code::VALID;
const STALE: Code = Code::MVCC_READ_CONFLICT;
const PHANTOM: Code = Code::PHANTOM_READ_CONFLICT;
const UNENDORSED: Code = Code::ENDORSEMENT_POLICY_FAILURE;
const DUPLICATE: Code = Code::DUPLICATE_TXID;
const B2: u64 = B1 + 1;

impl Scenario {
    fn writer(&mut self, name: &str) -> Draft {
        self.tx(|t| t.write(key(name), "value"))
    }

    fn reader(&mut self, name: &str, version: Option<Version>) -> Draft {
        self.tx(|t| t.read(key(name), version))
    }

    /// Block [`B1`] writes k.
    fn with_k() -> Self {
        let mut scenario = Self::new();
        let writer = scenario.writer("k");
        scenario.block([writer]);
        scenario
    }

    /// Block [`B1`] writes k and gives it a policy that only organisation 1 meets.
    fn with_guarded_k() -> Self {
        let mut scenario = Self::new();
        let writer = scenario.tx(|t| t.write(key("k"), "value").set_policy(key("k"), only(1)));
        scenario.block([writer]);
        scenario
    }
}

#[test]
fn repair_1_a_reader_of_a_waiting_write_is_valid() {
    let mut s = Scenario::with_k();
    let t2 = s.reader("k", at(B1, 0));
    s.block([t2]);
    s.expect(&[&[VALID], &[VALID]]);
}

#[test]
fn repair_1_only_the_last_of_two_writers_counts() {
    let mut s = Scenario::new();
    let (t1, t2, t3) = (s.writer("k"), s.writer("k"), s.reader("k", at(B1, 1)));
    s.block([t1, t2]);
    s.block([t3]);
    s.expect(&[&[VALID, VALID], &[VALID]]);
}

#[test]
fn repair_1_a_doomed_reader_fails_its_policy_first() {
    let mut s = Scenario::new();
    let (t1, t2) = (s.writer("k"), s.tx_by(&[], |t| t.read(key("k"), None)));
    s.block([t1, t2]);
    s.expect(&[&[VALID, UNENDORSED]]);
}

#[test]
fn repair_2_a_later_write_stays_out_of_an_earlier_range() {
    let mut s = Scenario::new();
    let (t1, t2) = (s.tx(|t| t.scan(range("a", "c", true, &[]))), s.writer("b"));
    s.block([t1, t2]);
    s.expect(&[&[VALID, VALID]]);
    with_tools(|tools| {
        let pipeline = Simulation::new(&s.blocks, tools, 100);
        pipeline.settle(B1 as usize);
        pipeline.admit(1);
        pipeline.dispatch_ready().into_iter().rev().for_each(|batch| pipeline.decide(batch));
        assert!(pipeline.commit(|| ()));
        assert_eq!(codes_of(&pipeline.results.borrow()), [[VALID, VALID]]);
    });
}

#[test]
fn repair_3_an_update_fails_a_range_and_the_end_counts_if_the_scan_stopped() {
    let mut s = Scenario::with_k();
    let seen = [("k", at(B1, 0))];
    let scans = [("a", "z", true, &seen[..]), ("a", "k", true, &[]), ("a", "k", false, &seen)];
    let scans = scans.map(|(start, end, all, seen)| s.tx(|t| t.scan(range(start, end, all, seen))));
    let update = s.writer("k");
    s.block([update].into_iter().chain(scans));
    s.expect(&[&[VALID], &[VALID, PHANTOM, VALID, PHANTOM]]);
}

#[test]
fn repair_4_a_delete_hides_the_stored_key() {
    let mut s = Scenario::with_guarded_k();
    let delete = s.tx(|t| t.delete(key("k")));
    s.block([delete]);
    let read = s.reader("k", at(B1, 0));
    let scans =
        [&[("k", at(B1, 0))][..], &[]].map(|seen| s.tx(|t| t.scan(range("a", "", true, seen))));
    let recreate = s.tx_by(&[0], |t| t.write(key("k"), "again"));
    s.block([read].into_iter().chain(scans).chain([recreate]));
    let unguarded = s.tx_by(&[0], |t| t.read(key("k"), at(B2 + 1, 3)).write(key("k"), "free"));
    s.block([unguarded]);
    s.expect(&[&[VALID], &[VALID], &[STALE, PHANTOM, VALID, VALID], &[VALID]]);
}

#[test]
fn repair_5_deleting_an_absent_key_fails_readers_of_its_block_alone() {
    let mut s = Scenario::new();
    let (t1, t2, t3) = (s.tx(|t| t.delete(key("k"))), s.reader("k", None), s.reader("k", None));
    let scan = s.tx(|t| t.scan(range("a", "z", true, &[])));
    s.block([t1, t2, scan]);
    s.block([t3]);
    s.expect(&[&[VALID, STALE, VALID], &[VALID]]);
}

#[test]
fn repair_6a_eviction_keeps_a_later_blocks_entry() {
    let mut s = Scenario::with_k();
    let (again, stale) = (s.writer("k"), s.reader("k", at(B1, 0)));
    s.block([again]);
    s.block([stale]);
    s.expect(&[&[VALID], &[VALID], &[STALE]]);
    with_tools(|tools| {
        let pipeline = Simulation::new(&s.blocks, tools, 100);
        let decide_next = || pipeline.decide(pipeline.dispatch_ready().remove(0));
        pipeline.settle(B1 as usize);
        pipeline.admit(3);
        decide_next();
        decide_next();
        assert!(pipeline.commit(|| ()));
        decide_next();
        assert!(pipeline.commit(|| ()) && pipeline.commit(|| ()));
        assert_eq!(codes_of(&pipeline.results.borrow())[2], [STALE]);
    });
}

/// A store that commits and evicts the oldest block just after it has answered about k.
struct Racing<'a>(StoreReader<'a>, &'a Simulation<'a>, Cell<bool>);

impl Racing<'_> {
    fn then_commit<T>(&self, answer: T, is_about_k: bool) -> T {
        if is_about_k && !self.2.replace(true) {
            assert!(self.1.commit(|| ()));
        }
        answer
    }
}

impl Committed for Racing<'_> {
    fn latest(&self, asked: KeyRef) -> Option<Entry> {
        self.then_commit(self.0.latest(asked), asked == key("k").as_ref())
    }

    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Entry)> {
        self.then_commit(self.0.scan(range), true)
    }

    fn first_use(&self, id: &str) -> Option<Version> {
        self.0.first_use(id)
    }
}

#[test]
fn repair_6b_a_commit_in_the_middle_of_a_read_hides_nothing() {
    for (is_range, expected) in [(false, STALE), (true, PHANTOM)] {
        let mut s = Scenario::with_k();
        let scan = s.tx(|t| t.scan(range("a", "z", true, &[])));
        let reader = if is_range { scan } else { s.reader("k", None) };
        s.block([reader]);
        with_tools(|tools| {
            let pipeline = Simulation::new(&s.blocks, tools, 100);
            pipeline.settle(B1 as usize);
            pipeline.admit(2);
            pipeline.decide(pipeline.dispatch_ready().remove(0));
            let batch = pipeline.dispatch_ready().remove(0);
            let store = Racing(StoreReader::new(tools.store), &pipeline, Cell::new(false));
            pipeline.bench.judge_over(&batch, &store);
            pipeline.machine.borrow_mut().finish(batch);
            while pipeline.commit(|| ()) {}
            assert_eq!(codes_of(&pipeline.results.borrow()), [[VALID], [expected]]);
        });
    }
}

#[test]
fn repair_7a_an_invalid_policy_change_blocks_the_rest_of_its_block_alone() {
    let mut s = Scenario::with_k();
    let t1 = s.tx(|t| t.read(key("k"), None).set_policy(key("k"), only(1)));
    let t2 = s.writer("k");
    s.block([t1, t2]);
    let by_0 = |s: &mut Scenario| s.tx_by(&[0], |t| t.write(key("k"), "value"));
    let (free, guard) = (by_0(&mut s), s.tx(|t| t.set_policy(key("k"), only(1))));
    s.block([free, guard]);
    let refused = by_0(&mut s);
    s.block([refused]);
    s.expect(&[&[VALID], &[STALE, UNENDORSED], &[VALID, VALID], &[UNENDORSED]]);
}

#[test]
fn repair_7a_so_does_one_that_is_a_duplicate_but_not_one_that_is_unendorsed() {
    let mut s = Scenario::with_k();
    let first = s.writer("other");
    let copy = Draft { nonce: first.nonce, ..s.tx(|t| t.set_policy(key("k"), only(1))) };
    let (blocked, free) = (s.writer("k"), s.writer("k"));
    s.block([first, copy, blocked]);
    let unendorsed = s.tx_by(&[], |t| t.set_policy(key("k"), only(1)));
    s.block([unendorsed, free]);
    s.expect(&[&[VALID], &[VALID, DUPLICATE, UNENDORSED], &[UNENDORSED, VALID]]);
}

#[test]
fn repair_7b_a_key_deleted_in_the_block_keeps_its_policy() {
    let mut s = Scenario::with_guarded_k();
    let (t1, t2) = (s.tx(|t| t.delete(key("k"))), s.tx_by(&[0], |t| t.write(key("k"), "again")));
    s.block([t1, t2]);
    s.expect(&[&[VALID], &[VALID, UNENDORSED]]);
}

#[test]
fn repair_8_a_write_merges_with_the_entry_before_it() {
    let mut s = Scenario::with_guarded_k();
    let value_only = s.tx(|t| t.write(key("k"), "new"));
    s.block([value_only]);
    let refused = s.tx_by(&[0], |t| t.write(key("k"), "newer"));
    let policies_only = s.tx(|t| t.set_policy(key("k"), None).set_policy(key("absent"), only(1)));
    let still_absent = s.reader("absent", None);
    s.block([refused, policies_only, still_absent]);
    let results = s.expect(&[&[VALID], &[VALID], &[UNENDORSED, VALID, VALID]]);
    let [update] = &results.last().unwrap().1[..] else { panic!("{results:?}") };
    let kept = Entry { value: Some(b"new"[..].into()), ..Entry::deleted(Version::new(B2 + 1, 1)) };
    assert_eq!((&update.key, &update.entry), (&key("k"), &kept));
}

#[test]
fn repair_8_private_data_expires_between_blocks() {
    let mut s = Scenario::new();
    let secret = || private(CHAINCODE, BRIEF, "secret");
    let write = s.tx(|t| t.write(secret(), "value"));
    s.block([write]);
    for _ in 0..3 {
        let readers = [at(B1, 0), None].map(|version| s.tx(|t| t.read(secret(), version)));
        s.block(readers);
    }
    s.expect(&[&[VALID], &[VALID, STALE], &[VALID, STALE], &[STALE, VALID]]);
}

#[test]
fn repair_9_a_definition_governs_from_the_next_block() {
    let mut s = Scenario::new();
    let redefine = s.network.define(&definition(2, 2), at(1, 0));
    let under = |s: &mut Scenario, by, block| {
        s.tx_by(by, |t| t.read(sequence_key(CHAINCODE), at(block, 0)))
    };
    let (old, blind) = (under(&mut s, &[0], 1), s.tx_by(&[0], |t| t.write(key("k"), "value")));
    s.block([redefine, old, blind]);
    let (new, too_few) = (under(&mut s, &[0, 1], B1), under(&mut s, &[0], B1));
    s.block([new, too_few]);
    s.expect(&[&[VALID, STALE, VALID], &[VALID, UNENDORSED]]);
}

#[test]
fn repair_9_a_revocation_governs_from_the_next_block() {
    let mut s = Scenario::with_k();
    let members = vec![s.network.organisations[0].client.clone()];
    s.blocks.push(s.network.reconfigure(&ConfigChange::Revoke { organisation: 0, members }));
    let revoked = s.writer("k");
    s.block([revoked]);
    s.expect(&[&[VALID], &[VALID], &[Code::BAD_CREATOR_SIGNATURE]]);
}

#[test]
fn repair_9_a_reader_of_the_stored_configuration_waits_for_its_update() {
    let mut s = Scenario::new();
    s.blocks
        .push(s.network.reconfigure(&ConfigChange::Revoke { organisation: 0, members: vec![] }));
    let readers = [0, B1].map(|b| s.tx(|t| t.read(KeyRef::CHANNEL_CONFIG.to_key(), at(b, 0))));
    s.block(readers);
    s.expect(&[&[VALID], &[STALE, VALID]]);
}

#[test]
fn repair_10_any_earlier_block_uses_an_id_up_but_within_one_only_an_endorsed_copy() {
    let mut s = Scenario::new();
    let (x, y) = (s.writer("x"), s.tx(|t| t.read(key("y"), at(1, 1))));
    let unendorsed = |draft: &Draft| Draft { endorsers: Vec::new(), ..draft.clone() };
    s.block([unendorsed(&x)]);
    let other_keys = Draft { nonce: y.nonce, ..s.writer("z") };
    s.block([x, unendorsed(&y), y.clone(), unendorsed(&y), other_keys]);
    s.expect(&[&[UNENDORSED], &[DUPLICATE, UNENDORSED, STALE, UNENDORSED, DUPLICATE]]);
}
