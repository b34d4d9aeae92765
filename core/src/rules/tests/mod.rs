//! Corners of the rules that no recorded ledger reaches.

mod blocks;
mod definitions;
mod judging;
mod plugins;
mod seats;
mod words;

use std::collections::BTreeMap;

use fabreplay_crypto::{Crypto, Mode};

use super::{Decision, Judge, KeyName, Plugins, View, check_credentials};
use crate::channel::ChannelConfig;
use crate::ledger::proto::{ChaincodeData, Message};
use crate::ledger::{Block, Code, Entry, Key, KeyRange, KeyRef, StateDb, Transaction, Version};
use crate::workload::network::{
    Definition, Draft, Network, Policy, Role, RwSet, Signers, Written, msp_id, public,
};

const HERE: Version = Version::new(5, 0);
const EARLIER: Version = Version::new(1, 0);

/// A channel of two organisations, as the first transaction of block 5 finds it.
struct Channel {
    network: Network,
    config: ChannelConfig,
    state: BTreeMap<Key, Entry>,
}

fn crypto() -> Crypto {
    Crypto::new(Mode::Library, 0)
}

fn config_in(block: &Block) -> ChannelConfig {
    let data = Transaction::decode(block.parts().envelopes[0]).data.to_vec();
    ChannelConfig::from_envelope("test", &data).unwrap()
}

fn lscc_record(name: &str, version: &str, vscc: &str) -> Vec<u8> {
    let policy = &Signers::peers(1, 0..2).encode();
    let instantiation_policy = &Signers::One(msp_id(0), Role::Member).encode();
    ChaincodeData { name, version, vscc, policy, instantiation_policy, ..Default::default() }
        .encode()
}

impl Channel {
    /// `capability` is that of its applications.
    fn new(capability: &str) -> Self {
        let (mut network, _) = Network::for_test(2);
        let config = config_in(&network.set_capability(capability));
        Self { network, config, state: BTreeMap::new() }
    }

    fn put(&mut self, key: Key, value: &[u8]) {
        self.state.insert(key, Entry { value: Some(value.into()), ..Entry::deleted(EARLIER) });
    }

    /// Through `_lifecycle`, for this many organisations to endorse.
    fn define(&mut self, name: &str, plugin: &'static str, needed: usize) {
        let policy = Policy::Signers(Signers::peers(needed, 0..2));
        for (key, written) in
            (Definition { plugin, ..Definition::new(name, policy) }).commit(None).writes
        {
            let Written::Value(value) = written else { unreachable!() };
            self.put(key, &value);
        }
    }

    /// Through `lscc`, for either organisation to endorse.
    fn deploy(&mut self, name: &str, vscc: &str) {
        self.put(public("lscc", name), &lscc_record(name, "1", vscc));
    }

    /// Invokes the first chaincode and writes to each. Only the first organisation endorses it.
    fn call(&mut self, chaincodes: &[&str]) -> Draft {
        let mut rwset = RwSet::default();
        chaincodes.iter().for_each(|name| _ = rwset.write(public(name, "k"), "value"));
        Draft { endorsers: self.network.peers(&[0]), ..self.network.draft(chaincodes[0], rwset) }
    }

    fn decide(&mut self, draft: Draft, recorded: Option<Code>) -> Decision {
        self.decide_by([draft], recorded, (&Plugins::default(), false))
    }

    /// Decides the first of a block.
    fn decide_by(
        &mut self,
        drafts: impl IntoIterator<Item = Draft>,
        recorded: Option<Code>,
        (plugins, trusts): (&Plugins, bool),
    ) -> Decision {
        let block = self.network.order(drafts);
        let transactions =
            Vec::from_iter(block.parts().envelopes.iter().map(|it| Transaction::decode(it)));
        let with_config = Vec::from_iter(transactions.iter().map(|tx| (tx, &self.config)));
        let credentials = check_credentials(&with_config, &crypto());
        let flags = recorded.map(|code| [code.0]);
        let flags = flags.as_ref().map(|flags| &flags[..]);
        Judge::new(&self.config, plugins, &transactions, &credentials, flags, StateDb::LevelDb)
            .trusting(trusts)
            .decide(self)
    }
}

impl View for Channel {
    fn position(&self) -> Version {
        HERE
    }

    fn latest(&self, key: KeyRef) -> Option<Entry> {
        self.prior(key)
    }

    fn prior(&self, key: KeyRef) -> Option<Entry> {
        self.state.get(&key.to_key()).cloned()
    }

    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Version)> {
        let covered = self.state.iter().filter(|(key, _)| range.covers(key.as_ref()));
        covered.map(|(key, entry)| (key.name.clone(), entry.version)).collect()
    }

    fn first_use(&self, _: &str) -> Option<Version> {
        None
    }

    fn id_holder(&self, _: &str) -> Option<Version> {
        None
    }

    fn policy_setter(&self, _: KeyRef) -> Option<Version> {
        None
    }
}
