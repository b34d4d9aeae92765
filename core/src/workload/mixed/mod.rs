//! The `mixed` workload: every rule at once, on few keys.
//!
//! Transactions are of two families. Those that set a key's policy are well formed, have a new id,
//! come from a client in good standing and stay in one chaincode: only their endorsements and reads
//! vary. The others carry all the remaining variety.

mod cast;
mod peer;
mod script;
mod steps;

use std::collections::VecDeque;

use cast::{Cast, some_policy};
use peer::FullPeer;
pub(super) use script::Script;
use steps::{COLLECTIONS, Steps};

use super::clients::Clients;
use super::network::{Collection, Defect, Definition, Draft, Policy, RwSet, Signers, sequence_key};
use super::random::Random;
use super::run::{Run, Sink};
use super::simulation::{Simulated, StateReader, THEN_CALL, simulate};
use super::{GenerateError, Settings, Summary};
use crate::ledger::proto::{Message, StateData, StateValue};

/// A chaincode that is called from the start, and defined only later.
const LATECOMER: &str = "latecomer";
/// A chaincode that is called, and never defined.
const UNDEFINED: &str = "undefined";
/// How many transactions are remembered for sending again: a few blocks' worth.
const REMEMBERED: usize = 64;

struct Traffic<'a> {
    run: Run<'a, FullPeer>,
    settings: &'a Settings,
    random: Random,
    clients: Clients,
    cast: Cast,
    steps: Steps<'a>,
    /// Calls of the second family, newest first.
    recent: VecDeque<Draft>,
}

pub(super) fn run<'a>(settings: &'a Settings, sink: Sink<'a>) -> Result<Summary, GenerateError> {
    let run = Run::start(settings, sink)?;
    let mut traffic = Traffic {
        settings,
        random: Random::new(settings.seed),
        clients: Clients::enrol(settings, &run.network),
        cast: Cast::new(&run.network, settings.seed),
        steps: Steps::new(settings),
        recent: VecDeque::new(),
        run,
    };
    traffic.set_up()?;
    for _ in 0..settings.transactions {
        traffic.advance()?;
    }
    traffic.run.finish()
}

impl Traffic<'_> {
    fn set_up(&mut self) -> Result<(), GenerateError> {
        let Settings { organisations, endorsements, .. } = *self.settings;
        let policy = Policy::Signers(Signers::peers(endorsements, 0..organisations));
        for name in self.settings.chaincodes() {
            let definition = Definition { policy: policy.clone(), ..self.some_definition(&name) };
            let draft = self.run.network.define(&definition, None);
            self.run.submit(draft)?;
        }
        self.run.settle()?;
        for name in self.settings.chaincodes() {
            let mut draft = self.call(&name, Steps::first_rows())?;
            draft.endorsers = self.run.network.all_peers();
            self.run.submit(draft)?;
        }
        self.run.settle()
    }

    /// Submits one transaction, now and then after a change of configuration or a lull.
    fn advance(&mut self) -> Result<(), GenerateError> {
        match self.random.below(1000) {
            0..4 => self.run.reconfigure(self.cast.config_change(&mut self.random))?,
            4..12 => self.run.wait(self.settings.block.timeout)?,
            _ => {}
        }
        let draft = match self.random.below(100) {
            0 => self.upgrade()?,
            1..3 => self.call_of_newcomer()?,
            3..8 if !self.recent.is_empty() => self.duplicate(),
            8..23 => self.policy_change()?,
            _ => self.ordinary_call()?,
        };
        self.steps.note(&draft.rwset, self.run.network.height());
        self.run.submit(draft)
    }

    fn ordinary_call(&mut self) -> Simulated<Draft> {
        let (invoked, called) = self.clients.choose_chaincodes(&mut self.random);
        let mut arguments = self.steps.ordinary(&mut self.random, invoked);
        if let Some(called) = called {
            arguments.extend([THEN_CALL.into(), self.clients.chaincodes[called].clone()]);
            arguments.extend(self.steps.ordinary(&mut self.random, called));
        }
        let mut draft = self.call(&self.clients.chaincodes[invoked].clone(), arguments)?;
        if self.random.chance(0.08) {
            draft.creator = self.cast.doubtful_creator(&mut self.random);
        }
        if self.random.chance(0.06) {
            draft.defect = Some(*self.random.pick(Defect::ALL));
        }
        self.recent.truncate(REMEMBERED - 1);
        self.recent.push_front(draft.clone());
        Ok(draft)
    }

    fn policy_change(&mut self) -> Simulated<Draft> {
        let (index, _) = self.clients.choose_chaincodes(&mut self.random);
        let (name, open) = (self.clients.chaincodes[index].clone(), self.run.network.height());
        let arguments = self.steps.policy_change(&mut self.random, (index, &name), open);
        self.call(&name, arguments)
    }

    /// An id that was used a moment or a few blocks ago: as it was, or mended, or with other content.
    fn duplicate(&mut self) -> Draft {
        let reach = if self.random.chance(0.5) { self.recent.len() } else { 1 };
        let first = self.recent[self.random.below(reach)].clone();
        match self.random.below(3) {
            0 => first,
            1 => Draft { defect: None, endorsers: self.cast.endorsers(&mut self.random), ..first },
            _ => {
                let other = self.recent[self.random.below(self.recent.len())].clone();
                Draft { creator: first.creator, nonce: first.nonce, ..other }
            }
        }
    }

    fn call_of_newcomer(&mut self) -> Simulated<Draft> {
        let name = self.random.pick(&[LATECOMER, LATECOMER, UNDEFINED]);
        let arguments = self.steps.simplest(&mut self.random);
        self.call(name, arguments)
    }

    /// A new definition with other policies, following the latest that the endorser knows.
    fn upgrade(&mut self) -> Simulated<Draft> {
        let chaincodes = &self.clients.chaincodes;
        let name = chaincodes.get(self.random.below(chaincodes.len() + 1));
        let name = name.map_or(LATECOMER, String::as_str).to_owned();
        let mut definition = self.some_definition(&name);
        let (version, stored) = self.run.endorser.get(sequence_key(&name).as_ref())?.unzip();
        if let Ok(StateData { value: Some(StateValue::Integer(sequence)) }) =
            StateData::decode(&stored.unwrap_or_default())
        {
            definition.sequence = sequence + 1;
        }
        let endorsers = self.cast.endorsers(&mut self.random);
        Ok(Draft { endorsers, ..self.run.network.define(&definition, version) })
    }

    fn some_definition(&mut self, name: &str) -> Definition {
        let (random, organisations) = (&mut self.random, self.settings.organisations);
        let collections = COLLECTIONS.map(|(name, block_to_live)| Collection {
            name: name.into(),
            block_to_live,
            policy: random.chance(0.6).then(|| some_policy(random, organisations)),
        });
        let policy = some_policy(random, organisations);
        Definition { collections: collections.into(), ..Definition::new(name, policy) }
    }

    /// A well-formed call from a client in good standing.
    fn call(&mut self, chaincode: &str, arguments: Vec<String>) -> Simulated<Draft> {
        let mut draft = Draft {
            creator: self.random.pick(&self.clients.members).into(),
            arguments,
            event: self.random.chance(0.1).then(|| "ran".into()),
            endorsers: self.cast.endorsers(&mut self.random),
            ..self.run.network.draft(chaincode, RwSet::default())
        };
        draft.rwset = simulate(&Script, &self.run.endorser, &draft)?;
        Ok(draft)
    }
}
