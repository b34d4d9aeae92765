//! Runs the papers' workloads, in which every transaction is well formed and properly endorsed.

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::clients::Clients;
use super::contracts::Application;
use super::network::{Definition, Draft, Policy, RwSet, Signers, Written};
use super::random::Random;
use super::run::{Content, Endorser, Run, Sink};
use super::simulation::{Simulated, SimulationError, StateReader, THEN_CALL, simulate};
use super::{GenerateError, Settings, Summary};
use crate::ledger::{Block, Code, KeyRange, KeyRef, Version};

pub(super) fn run(
    settings: &Settings,
    application: Application,
    sink: Sink,
) -> Result<Summary, GenerateError> {
    let Application { contract, mut callers, setup, plugin, live_keys } = application;
    let mut run = Run::<PlainPeer>::start(settings, sink)?;
    let clients = Clients::enrol(settings, &run.network);
    let mut random = Random::new(settings.seed);

    let policy = Policy::Signers(Signers::peers(settings.endorsements, 0..settings.organisations));
    for name in &clients.chaincodes {
        let definition = Definition { plugin, ..Definition::new(name, policy.clone()) };
        let draft = run.network.define(&definition, None);
        run.submit(draft)?;
    }
    run.settle()?;
    for (name, calls) in clients.chaincodes.iter().zip(setup) {
        run.peers().for_each(|peer| peer.expect(name, live_keys));
        for arguments in calls {
            let mut draft = Draft { arguments, ..run.network.draft(name, RwSet::default()) };
            draft.rwset = simulate(&*contract, &run.endorser, &draft)?;
            run.submit(draft)?;
        }
    }
    run.settle()?;

    for _ in 0..settings.transactions {
        let (invoked, called) = clients.choose_chaincodes(&mut random);
        let mut draft = run.network.draft(&clients.chaincodes[invoked], RwSet::default());
        draft.creator = random.pick(&clients.members).into();
        random.shuffle(&mut draft.endorsers);
        draft.endorsers.truncate(settings.endorsements);
        draft.arguments = callers[invoked].call(&mut random, &draft, &run.endorser)?;
        if let Some(called) = called {
            let arguments = callers[called].call(&mut random, &draft, &run.endorser)?;
            draft.arguments.extend([THEN_CALL.into(), clients.chaincodes[called].clone()]);
            draft.arguments.extend(arguments);
        }
        draft.rwset = simulate(&*contract, &run.endorser, &draft)?;
        run.submit(draft)?;
    }
    run.finish()
}

/// A peer for transactions that can fail only on the version of a public key. It keeps no ids and
/// checks no signatures, so it is fast, and its memory depends on the keys alone.
#[derive(Default)]
struct PlainPeer {
    namespaces: HashMap<String, Namespace, FixedState>,
}

/// Short keys and values lie in the table itself.
type Bytes = SmallVec<[u8; 16]>;

#[derive(Default)]
struct Namespace {
    keys: HashMap<Bytes, (Version, Bytes), FixedState>,
    is_never_read_again: bool,
}

impl PlainPeer {
    /// Sizes a chaincode's table once, since growing it would hold two copies for a while.
    fn expect(&mut self, chaincode: &str, live_keys: usize) {
        let namespace = self.namespaces.entry_ref(chaincode).or_default();
        // A short run over very many keys needs little of that room, and goes on without it.
        _ = namespace.keys.try_reserve(live_keys);
        namespace.is_never_read_again = live_keys == 0;
    }

    fn find(&self, key: KeyRef) -> Option<&(Version, Bytes)> {
        self.namespaces.get(key.namespace)?.keys.get(key.name)
    }

    fn commit_one(&mut self, rwset: &RwSet, at: Version) -> Code {
        let current = |key| self.find(key).map(|(version, _)| *version);
        if rwset.reads.iter().any(|(key, read)| current(key.as_ref()) != *read) {
            return Code::MVCC_READ_CONFLICT;
        }
        for (key, written) in &rwset.writes {
            let namespace = self.namespaces.entry_ref(&*key.namespace).or_default();
            match written {
                Written::Value(_) if namespace.is_never_read_again => None,
                Written::Value(value) => namespace
                    .keys
                    .insert(Bytes::from_slice(&key.name), (at, Bytes::from_slice(value))),
                Written::Delete | Written::Purge => namespace.keys.remove(&key.name[..]),
            };
        }
        Code::VALID
    }
}

impl Endorser for PlainPeer {
    fn commit(&mut self, block: &Block, content: &Content) -> Result<Vec<Code>, GenerateError> {
        let Content::Transactions(drafts) = content else { return Ok(vec![Code::VALID]) };
        let places = (0..).map(|tx| Version::new(block.number(), tx));
        Ok(drafts.iter().zip(places).map(|(draft, at)| self.commit_one(&draft.rwset, at)).collect())
    }
}

impl StateReader for PlainPeer {
    fn get(&self, key: KeyRef) -> Simulated<Option<(Version, Vec<u8>)>> {
        Ok(self.find(key).map(|(version, value)| (*version, value.to_vec())))
    }

    fn scan(&self, _: KeyRange, _: usize) -> Simulated<Vec<(String, Version)>> {
        Err(SimulationError("this peer keeps its keys in no order".into()))
    }
}
