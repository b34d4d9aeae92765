//! Tables 3 to 5 of Thakkar and Natarajan, and the repairs that their sparse peers need.
//!
//! Peer 0 owns `s1`, peer 1 `s2` and peer 2 `s3`. Block 1 defines them, and block 2 writes keys.

use super::members::{Cluster, Reference};
use super::scenario::{at, only};
use super::simulation::with_tools;
use crate::ledger::{Block, Code, Key, Version};
use crate::workload::network::{
    Definition, Draft, Network, Policy, RwSet, Signers, public, sequence_key,
};

const VALID: Code = Code::VALID;
const OTHERS: Code = Code::NOT_VALIDATED;
const STALE: Code = Code::MVCC_READ_CONFLICT;
const UNENDORSED: Code = Code::ENDORSEMENT_POLICY_FAILURE;
const V1: Option<Version> = Some(Version::new(2, 0));

struct Story {
    network: Network,
    blocks: Vec<Block>,
}

/// `s1/k4` is key `k4` of `s1`.
fn key(name: &str) -> Key {
    let (chaincode, name) = name.split_once('/').unwrap();
    public(chaincode, name)
}

fn definition(name: &str, organisations: usize) -> Definition {
    Definition::new(name, Policy::Signers(Signers::peers(organisations, 0..2)))
}

impl Story {
    /// The state is that of Table 4. `s2` needs both organisations, and the others either.
    fn new() -> Self {
        let (mut network, genesis) = Network::for_test(2);
        let definitions = [("s1", 1), ("s2", 2), ("s3", 1)]
            .map(|(name, needed)| network.define(&definition(name, needed), None));
        let mut story = Self { blocks: vec![genesis, network.order(definitions)], network };
        let table_4 = story.tx("s1", &[], &["s1/k4", "s1/k7", "s2/k3", "s2/k5", "s3/k6"]);
        story.block([table_4]);
        story
    }

    /// Reads keys at their first versions.
    fn tx(&mut self, invoked: &str, reads: &[&str], writes: &[&str]) -> Draft {
        let mut rwset = RwSet::default();
        rwset.read(sequence_key(invoked), at(1, invoked[1..].parse::<u64>().unwrap() - 1));
        reads.iter().for_each(|name| _ = rwset.read(key(name), V1));
        writes.iter().for_each(|name| _ = rwset.write(key(name), "new"));
        self.network.draft(invoked, rwset)
    }

    fn endorsed_by(&self, organisation: usize, draft: Draft) -> Draft {
        Draft { endorsers: self.network.peers(&[organisation]), ..draft }
    }

    fn block(&mut self, drafts: impl IntoIterator<Item = Draft>) {
        self.blocks.push(self.network.order(drafts));
    }

    /// Gives `play` three peers that have saved blocks 0 to 2, and then runs them to the end.
    fn play_with(&self, window: usize, is_blocking: bool, play: impl FnOnce(&mut Cluster)) {
        with_tools(|tools| {
            let reference = Reference::new(&self.blocks, tools);
            let chaincodes = ["s1", "s2", "s3"].map(|name| vec![name.to_owned()]);
            let mut cluster = Cluster::new((&reference, tools), &chaincodes, window, is_blocking);
            for _ in 0..3 {
                (0..3).for_each(|peer| assert!(cluster.take(peer)));
                (0..3).for_each(|peer| cluster.work(peer));
                (0..9).for_each(|pair| cluster.pass(pair / 3, pair % 3));
                (0..3).for_each(|peer| assert!(cluster.resolve(peer)));
            }
            (0..3).for_each(|peer| cluster.save(peer));
            play(&mut cluster);
            cluster.finish();
        });
    }

    fn play(&self, play: impl FnOnce(&mut Cluster)) {
        self.play_with(100, false, play);
    }

    /// Each peer's codes for the last block.
    #[track_caller]
    fn expect(&self, codes: [&[Code]; 3]) {
        self.play(|cluster| {
            cluster.finish();
            assert_eq!([0, 1, 2].map(|peer| &cluster.codes(peer).last().unwrap()[..]), codes);
        });
    }
}

fn advance_all(cluster: &mut Cluster) {
    (0..3).for_each(|peer| cluster.advance(peer));
}

/// The paper lets P1's failure end T3 at once. Here P2 votes too, since its code could rank lower.
#[test]
fn table_5_ends_with_the_papers_verdicts() {
    let mut s = Story::new();
    let t1 = s.tx("s1", &["s1/k7"], &["s1/k7"]);
    let t2 = s.tx("s1", &["s2/k3"], &["s1/k4"]);
    let t3 = s.tx("s1", &["s1/k4", "s2/k5", "s3/k6"], &["s1/k4", "s2/k3", "s3/k6"]);
    s.block([t1, t2, t3]);
    s.play(|cluster| {
        advance_all(cluster);
        assert_eq!(cluster.waiting(0), ["3:1 [1]", "3:2 [1, 2]"]);
        assert_eq!(cluster.waiting(1), ["3:1 [0]", "3:2 [0, 2]"]);
        assert_eq!(cluster.waiting(2), ["3:2 [0, 1]"]);

        [(0, 1), (2, 0), (2, 1), (1, 2)].into_iter().for_each(|(from, to)| cluster.pass(from, to));
        assert_eq!([cluster.waiting(1), cluster.waiting(2)], [["3:2 [0]"], ["3:2 [0]"]]);
        cluster.pass(1, 0);
        assert!(cluster.waiting(0).is_empty());
    });
    s.expect([&[VALID, VALID, STALE], &[OTHERS, VALID, STALE], &[OTHERS, OTHERS, STALE]]);
}

#[test]
fn every_peer_follows_the_definitions_and_reading_them_involves_nobody() {
    let mut s = Story::new();
    let stricter = Definition { sequence: 2, ..definition("s1", 2) };
    let upgrade = s.network.define(&stricter, at(1, 0));
    s.block([upgrade]);
    let (mut weak, other) = (s.tx("s1", &[], &["s1/k4"]), s.tx("s3", &[], &["s3/k6"]));
    weak.rwset.read(sequence_key("s1"), at(3, 0));
    s.block([s.endorsed_by(0, weak), other]);
    s.play(|cluster| {
        advance_all(cluster);
        assert!(cluster.in_transit.is_empty());
        assert_eq!(cluster.codes(0)[3..], [vec![VALID], vec![UNENDORSED, OTHERS]]);
        assert_eq!(cluster.codes(2)[3..], [vec![VALID], vec![OTHERS, VALID]]);
    });
}

#[test]
fn an_envelope_that_names_no_chaincode_has_one_owner() {
    let mut s = Story::new();
    let nameless = s.network.draft("", RwSet::default());
    s.block([nameless]);
    s.expect([&[OTHERS], &[OTHERS], &[Code::INVALID_CHAINCODE]]);
}

#[test]
fn the_owner_of_a_chaincode_that_is_only_read_votes_but_applies_no_policy() {
    let mut s = Story::new();
    let writer = s.tx("s2", &[], &["s2/k3"]);
    let readers = ["s2/k3", "s2/k5"].map(|name| s.tx("s1", &[name], &["s1/k4"]));
    let [stale, fresh] = readers.map(|draft| s.endorsed_by(0, draft));
    s.block([writer, stale, fresh]);
    s.expect([&[OTHERS, STALE, VALID], &[VALID, STALE, VALID], &[OTHERS; 3]]);
}

#[test]
fn a_second_use_of_an_id_turns_on_how_the_first_fared_at_its_owner() {
    for (is_endorsed, codes) in
        [(true, [VALID, Code::DUPLICATE_TXID]), (false, [UNENDORSED, VALID])]
    {
        let mut s = Story::new();
        let (first, second) = (s.tx("s2", &[], &["s2/k3"]), s.tx("s1", &[], &["s1/k4"]));
        let second = Draft { nonce: first.nonce, creator: first.creator.clone(), ..second };
        s.block([if is_endorsed { first } else { s.endorsed_by(0, first) }, second]);
        s.expect([&[OTHERS, codes[1]], &[codes[0], OTHERS], &[OTHERS; 2]]);
    }
}

#[test]
fn the_first_failure_to_be_known_is_not_the_code() {
    let mut s = Story::new();
    let (writer, both) = (s.tx("s1", &[], &["s1/k4"]), s.tx("s1", &["s1/k4"], &["s2/k3"]));
    s.block([writer, s.endorsed_by(0, both)]);
    s.play(|cluster| {
        cluster.advance(0);
        assert_eq!(cluster.waiting(0), ["3:1 [1]"]);
    });
    s.expect([&[VALID, UNENDORSED], &[OTHERS, UNENDORSED], &[OTHERS; 2]]);
}

#[test]
fn a_lost_vote_is_given_again_as_it_was_cast() {
    let mut s = Story::new();
    let both = s.tx("s1", &["s1/k4"], &["s1/k4", "s2/k3"]);
    s.block([both]);
    s.play(|cluster| {
        advance_all(cluster);
        cluster.pass(1, 0);
        assert!(cluster.resolve(0));
        cluster.save(0);
        cluster.crash(0);
        cluster.in_transit.clear();
        cluster.ask(1);
        cluster.pass(0, 1);
        assert!(cluster.resolve(1));
        assert_eq!(cluster.codes(1)[3], [VALID]);
    });
}

/// Block 3 waits for peer 1. In block 4 one write depends on it, and one does not.
fn deferred_write_and_followers() -> Story {
    let mut s = Story::new();
    let both = s.tx("s1", &["s2/k3"], &["s1/k4"]);
    s.block([both]);
    let followers = ["s1/k4", "s1/k7"].map(|name| s.tx("s1", &[], &[name]));
    s.block(followers);
    s
}

#[test]
fn a_later_write_stays_behind_a_deferred_one_after_a_crash() {
    deferred_write_and_followers().play(|cluster| {
        for _ in 0..2 {
            cluster.advance(0);
            assert_eq!(cluster.waiting(0), ["3:0 [1]", "4:0 []"]);
            cluster.save(0);
            cluster.crash(0);
        }
    });
}

#[test]
fn nothing_beyond_the_resolved_height_shows_in_the_store() {
    deferred_write_and_followers().play(|cluster| {
        cluster.advance(0);
        let member = &cluster.nodes[0].member;
        assert_eq!((member.received_height(), member.resolved_height()), (5, 3));
        assert_eq!((member.deferred, cluster.codes(0).len()), (3, 3));
    });
}

#[test]
fn verdicts_and_blocked_keys_of_a_partial_commit_outlast_a_crash() {
    let mut s = Story::new();
    let waits = s.tx("s1", &["s3/k6"], &["s1/k7"]);
    let mut sets_policy = s.tx("s1", &["s2/k3"], &[]);
    sets_policy.rwset.set_policy(key("s1/k4"), only(0));
    let blocked = s.tx("s1", &["s1/k7"], &["s1/k4"]);
    s.block([waits, sets_policy, blocked]);
    s.play(|cluster| {
        advance_all(cluster);
        cluster.pass(1, 0);
        cluster.save(0);
        cluster.crash(0);
        cluster.advance(0);
        assert_eq!(cluster.waiting(0), ["3:0 [2]", "3:2 []"]);
        cluster.pass(2, 0);
        assert!(cluster.resolve(0));
        assert_eq!(cluster.codes(0)[3], [VALID, VALID, UNENDORSED]);
    });
}

#[test]
fn a_peer_stops_at_its_window_and_early_votes_crowd_out_nothing() {
    let mut s = Story::new();
    for name in ["s1/a", "s1/b", "s1/c", "s1/d"] {
        let both = s.tx("s1", &["s2/k3"], &[name]);
        s.block([both]);
    }
    for (window, is_blocking, waiting) in [(2, false, 2), (1, false, 1), (100, true, 1)] {
        s.play_with(window, is_blocking, |cluster| {
            cluster.advance(0);
            assert_eq!(cluster.waiting(0).len(), waiting);
            cluster.pass(0, 1);
            cluster.advance(1);
            assert_eq!(cluster.codes(1).len(), 3 + waiting);
        });
    }
}
