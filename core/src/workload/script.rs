//! Reads any bytes as the script of a small, contended and well-signed ledger, for tests and fuzzing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fabreplay_crypto::{Crypto, Mode};

use super::block_files::record;
use super::network::{
    Collection, ConfigChange, Definition, Draft, Network, Policy, Quorum, RwSet, Scan, Signers,
    Unsigned, private, public, seal, sequence_key,
};
use crate::Plugins;
use crate::engine::MemoryPeer;
use crate::ledger::{Block, Entry, Key, Version};
use crate::ordering::BatchLimits;

const CHAINCODES: [&str; 3] = ["red", "green", "blue"];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
/// A collection whose data lives for one block.
const BRIEF: &str = "brief";
const MAX_BLOCKS: usize = 16;

/// Whether a script may change bytes of what the endorsers sign, as dishonest members could.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Members {
    Honest,
    Garbling,
}

/// The ledger as an orderer's block file.
pub fn block_file(script: &[u8], members: Members) -> Vec<u8> {
    blocks(script, members).iter().flat_map(record).collect()
}

/// Each block is simulated on the state before it, so reads hold until something intervenes.
pub(crate) fn blocks(script: &[u8], members: Members) -> Vec<Block> {
    let (network, genesis) = Network::new("script", 0, 2, BatchLimits::default());
    let mut author = Author { script, members, network, chaincodes: &[], state: BTreeMap::new() };
    author.chaincodes = &CHAINCODES[..1 + author.below(CHAINCODES.len())];
    let (mut peer, mut blocks) = (MemoryPeer::new(Plugins::default()), vec![genesis]);
    while let Ok(outcome) = peer.apply(&blocks[blocks.len() - 1]) {
        author.state.extend(outcome.updates.into_iter().map(|update| (update.key, update.entry)));
        author.state.retain(|_, entry| entry.is_live_in(blocks.len() as u64));
        blocks.push(match blocks.len() {
            1 => author.first_definitions(),
            MAX_BLOCKS => break,
            _ if author.script.is_empty() => break,
            _ => author.block(),
        });
    }
    blocks
}

struct Author<'a> {
    script: &'a [u8],
    members: Members,
    network: Network,
    chaincodes: &'static [&'static str],
    state: BTreeMap<Key, Entry>,
}

impl Author<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.script.split_off_first().map_or(0, |&byte| usize::from(byte) % bound)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn version(&self, key: &Key) -> Option<Version> {
        self.state.get(key).map(|entry| entry.version)
    }

    fn first_definitions(&mut self) -> Block {
        let names = self.chaincodes.iter();
        let drafts: Vec<_> = names.map(|name| self.definition(name, 1, 0)).collect();
        let unsigned = drafts.into_iter().map(|draft| draft.encode(&self.network.channel));
        self.order(&Vec::from_iter(unsigned))
    }

    fn definition(&mut self, name: &str, sequence: i64, policy: usize) -> Draft {
        let policy = match policy {
            2 => Policy::Channel("/Channel/Application/Endorsement"),
            _ => Policy::Signers(Signers::peers(1 + policy, 0..2)),
        };
        let collections = vec![Collection { name: BRIEF.into(), block_to_live: 1, policy: None }];
        let definition = Definition { sequence, collections, ..Definition::new(name, policy) };
        self.network.define(&definition, self.version(&sequence_key(name)))
    }

    fn block(&mut self) -> Block {
        if self.one_in(32) {
            let quorum = self.pick(&[Quorum::Any, Quorum::All]);
            return self.network.reconfigure(&ConfigChange::Endorsement(quorum));
        }
        let transactions: Vec<_> = (0..=self.below(7)).map(|_| self.transaction()).collect();
        self.order(&transactions)
    }

    fn order(&mut self, transactions: &[Unsigned]) -> Block {
        static CRYPTO: LazyLock<Crypto> = LazyLock::new(|| Crypto::new(Mode::Auto, 8 << 20));
        let sealed = seal(&CRYPTO, transactions).into_iter();
        self.network.block(&Vec::from_iter(sealed.map(|sealed| sealed.envelope)))
    }

    fn transaction(&mut self) -> Unsigned {
        let chaincode = self.pick(self.chaincodes);
        let draft = if self.one_in(20) {
            let policy = self.below(3);
            self.definition(chaincode, 2, policy)
        } else {
            self.call(chaincode)
        };
        let mut unsigned = draft.encode(&self.network.channel);
        while self.members == Members::Garbling && self.one_in(4) {
            let place = self.below(256) << 8 | self.below(256);
            unsigned.garble(place, self.below(256) as u8);
        }
        unsigned
    }

    fn call(&mut self, chaincode: &'static str) -> Draft {
        let mut rwset = RwSet::default();
        for _ in 0..=self.below(3) {
            let namespace = if self.one_in(4) { self.pick(self.chaincodes) } else { chaincode };
            self.operate(namespace, &mut rwset);
        }
        let mut draft = self.network.draft(chaincode, rwset);
        if let left_out @ 3.. = self.below(5) {
            draft.endorsers.remove(left_out - 3);
        }
        if self.one_in(7) {
            // Calls with the same nonce have the same id.
            draft.nonce = u64::MAX - self.below(4) as u64;
        }
        draft
    }

    fn operate(&mut self, namespace: &str, rwset: &mut RwSet) {
        let key = match NAMES.get(self.below(NAMES.len() + 1)) {
            Some(name) => public(namespace, name),
            None => private(namespace, BRIEF, "p"),
        };
        match self.below(11) {
            0..4 => rwset.write(key, "value"),
            4..7 => rwset.read(key.clone(), self.version(&key)),
            7..9 => rwset.scan(self.scan(namespace)),
            9 => rwset.delete(key),
            _ => {
                let organisation = self.pick(&[None, None, Some(0), Some(1)]);
                rwset.set_policy(key, organisation.map(|it| Signers::peers(1, [it]).encode()))
            }
        };
    }

    fn scan(&mut self, namespace: &str) -> Scan {
        let (from, to, exhausted) = (self.below(4), self.below(4), self.one_in(2));
        let covered = (from..to).chain(Some(to).filter(|_| !exhausted)).map(|index| NAMES[index]);
        let found = |name: &str| Some((name.into(), self.version(&public(namespace, name))?));
        let (start, end) = (NAMES[from].into(), NAMES[to].into());
        let seen = covered.filter_map(found).collect();
        Scan { namespace: namespace.into(), start, end, exhausted, seen }
    }
}
