//! Small ledgers, written by hand on a channel of two organisations.

use super::simulation::{Results, run_engine, run_in_random_order};
use crate::Engine;
use crate::ledger::{Block, Code, Key, Version};
use crate::workload::network::{
    Collection, Definition, Draft, Network, Policy, RwSet, Scan, Signers, public,
};

pub const CHAINCODE: &str = "cc";
/// A collection whose data lives for one block.
pub const BRIEF: &str = "brief";
/// The first block that a scenario writes. Block 1 defines the chaincode.
pub const B1: u64 = 2;
const SCHEDULES: u64 = 12;

pub struct Scenario {
    pub network: Network,
    pub blocks: Vec<Block>,
}

pub fn key(name: &str) -> Key {
    public(CHAINCODE, name)
}

pub fn at(block: u64, tx: u64) -> Option<Version> {
    Some(Version::new(block, tx))
}

/// The policy that asks for a peer of this organisation.
pub fn only(organisation: usize) -> Option<Vec<u8>> {
    Some(Signers::peers(1, [organisation]).encode())
}

pub fn definition(sequence: i64, needed: usize) -> Definition {
    let collection = Collection { name: BRIEF.into(), block_to_live: 1, policy: None };
    let policy = Policy::Signers(Signers::peers(needed, 0..2));
    Definition { sequence, collections: vec![collection], ..Definition::new(CHAINCODE, policy) }
}

pub fn range(start: &str, end: &str, exhausted: bool, seen: &[(&str, Option<Version>)]) -> Scan {
    let seen = seen.iter().map(|(name, version)| ((*name).into(), version.unwrap())).collect();
    Scan { namespace: CHAINCODE.into(), start: start.into(), end: end.into(), exhausted, seen }
}

impl Scenario {
    /// The chaincode's policy is a peer of either organisation.
    pub fn new() -> Self {
        let (mut network, genesis) = Network::for_test(2);
        let define = network.define(&definition(1, 1), None);
        Self { blocks: vec![genesis, network.order([define])], network }
    }

    /// A transaction that both organisations endorse.
    pub fn tx(&mut self, fill: impl FnOnce(&mut RwSet) -> &mut RwSet) -> Draft {
        self.tx_by(&[0, 1], fill)
    }

    pub fn tx_by(&mut self, by: &[usize], fill: impl FnOnce(&mut RwSet) -> &mut RwSet) -> Draft {
        let mut rwset = RwSet::default();
        fill(&mut rwset);
        Draft { endorsers: self.network.peers(by), ..self.network.draft(CHAINCODE, rwset) }
    }

    pub fn block(&mut self, drafts: impl IntoIterator<Item = Draft>) {
        self.blocks.push(self.network.order(drafts));
    }

    /// Checks the codes of each block from [`B1`] on, on both engines and in many orders.
    #[track_caller]
    pub fn expect(&self, codes: &[&[Code]]) -> Results {
        let serial = run_engine(Engine::Serial, &self.blocks);
        assert_eq!(codes_of(&serial), codes, "{serial:#?}");
        assert_eq!(run_engine(Engine::Pipeline, &self.blocks), serial);
        assert_eq!(run_engine(Engine::Lockstep, &self.blocks), serial);
        for seed in 0..SCHEDULES {
            assert_eq!(run_in_random_order(&self.blocks, seed), serial, "seed {seed}");
        }
        serial
    }
}

pub fn codes_of(results: &Results) -> Vec<Vec<Code>> {
    let blocks = results[B1 as usize..].iter();
    blocks.map(|(verdicts, _)| verdicts.iter().map(|verdict| verdict.code).collect()).collect()
}
