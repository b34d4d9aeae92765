//! Codes, bytes and endorsements, by chaincode and function.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::sample::Sample;
use super::{Bytes, Endorsements};
use crate::ledger::{Code, NamespaceSet, Version};

// An invalid transaction can name any chaincode, and a first argument need not be a function. What
// appears after a bound is reached counts among the others.
const MAX_CHAINCODES: usize = 4096;
const MAX_FUNCTIONS: usize = 32_768;
const MAX_FUNCTIONS_OF_CHAINCODE: usize = 1024;
/// Longer names are told apart by their beginnings.
const MAX_NAME_BYTES: usize = 256;

/// How many transactions got each code, and the first that did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Codes(BTreeMap<Code, (u64, Version)>);

impl Codes {
    pub fn count(&self, code: Code) -> u64 {
        self.0.get(&code).map_or(0, |(count, _)| *count)
    }

    pub fn first(&self, code: Code) -> Option<Version> {
        self.0.get(&code).map(|(_, first)| *first)
    }

    pub fn total(&self) -> u64 {
        self.0.values().map(|(count, _)| count).sum()
    }

    pub fn valid(&self) -> u64 {
        self.count(Code::VALID)
    }

    pub fn invalid(&self) -> u64 {
        self.total() - self.valid()
    }

    /// `VALID` first, and then the most frequent.
    pub fn ranked(&self) -> Vec<(Code, u64)> {
        let mut codes: Vec<_> = self.0.iter().map(|(code, (count, _))| (*code, *count)).collect();
        codes.sort_by_key(|&(code, count)| (code != Code::VALID, Reverse(count)));
        codes
    }

    fn add(&mut self, code: Code, (count, first): (u64, Version)) {
        let own = self.0.entry(code).or_insert((0, first));
        *own = (own.0 + count, own.1.min(first));
    }

    fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(code, seen)| self.add(*code, *seen));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub codes: Codes,
    pub bytes: Bytes,
    pub endorsements: Endorsements,
    /// Endorsed transactions with no write and no event.
    pub read_only: u64,
    pub read_only_bytes: u64,
}

impl Traffic {
    fn absorb(&mut self, other: &Self) {
        self.codes.absorb(&other.codes);
        self.bytes += other.bytes;
        self.endorsements += other.endorsements;
        self.read_only += other.read_only;
        self.read_only_bytes += other.read_only_bytes;
    }
}

/// All that invoked one chaincode, whatever others it went on to call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chaincode {
    /// Empty for configurations, and for envelopes that name none.
    pub name: String,
    pub traffic: Traffic,
    /// The most frequent first.
    pub functions: Vec<Function>,
    pub other_functions: Codes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The call's first argument. Empty if there is none.
    pub name: Vec<u8>,
    pub codes: Codes,
}

#[derive(Default)]
struct Counted {
    traffic: Traffic,
    functions: HashMap<Vec<u8>, Codes>,
    other_functions: Codes,
}

#[derive(Default)]
pub(super) struct TrafficCounter {
    chaincodes: HashMap<String, Counted>,
    others: Counted,
    functions: usize,
}

impl TrafficCounter {
    pub fn add(&mut self, sample: &Sample, endorsements: Endorsements) {
        let (call, seen) = (sample.call, (1, sample.stored.position));
        let name = &call.chaincode[..call.chaincode.floor_char_boundary(MAX_NAME_BYTES)];
        if !self.chaincodes.contains_key(name) && self.chaincodes.len() < MAX_CHAINCODES {
            self.chaincodes.insert(name.into(), Counted::default());
        }
        let Counted { traffic, functions, other_functions } =
            self.chaincodes.get_mut(name).unwrap_or(&mut self.others);
        traffic.codes.add(sample.code(), seen);
        traffic.bytes += Bytes::of(sample);
        traffic.endorsements += endorsements;
        let has_effect =
            call.event.is_some() || sample.sets().iter().any(NamespaceSet::has_changes);
        if sample.is_endorsed() && sample.is_whole && !has_effect {
            traffic.read_only += 1;
            traffic.read_only_bytes += call.sizes.envelope_bytes;
        }

        let function = call.function.as_deref().unwrap_or_default();
        let function = &function[..function.len().min(MAX_NAME_BYTES)];
        let has_room =
            self.functions < MAX_FUNCTIONS && functions.len() < MAX_FUNCTIONS_OF_CHAINCODE;
        if has_room && !functions.contains_key(function) {
            functions.insert(function.into(), Codes::default());
            self.functions += 1;
        }
        functions.get_mut(function).unwrap_or(other_functions).add(sample.code(), seen);
    }

    /// The total, the `top` busiest chaincodes, and the rest.
    pub fn finish(self, top: usize) -> (Traffic, Vec<Chaincode>, Traffic) {
        let ranked = self.chaincodes.into_iter().map(|(name, counted)| counted.finish(name, top));
        let mut chaincodes: Vec<_> = ranked.collect();
        chaincodes.sort_by_cached_key(|it| (Reverse(it.traffic.codes.total()), it.name.clone()));
        let mut others = self.others.traffic;
        chaincodes.drain(top.min(chaincodes.len())..).for_each(|it| others.absorb(&it.traffic));
        let mut total = others.clone();
        chaincodes.iter().for_each(|chaincode| total.absorb(&chaincode.traffic));
        (total, chaincodes, others)
    }
}

impl Counted {
    fn finish(self, name: String, top: usize) -> Chaincode {
        let Self { traffic, functions, mut other_functions } = self;
        let mut functions: Vec<_> =
            functions.into_iter().map(|(name, codes)| Function { name, codes }).collect();
        functions.sort_by_cached_key(|it| (Reverse(it.codes.total()), it.name.clone()));
        functions
            .drain(top.min(functions.len())..)
            .for_each(|it| other_functions.absorb(&it.codes));
        Chaincode { name, traffic, functions, other_functions }
    }
}
