//! Counts which chaincodes a ledger's transactions use together. Nothing is checked or judged.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{ClusterError, Proposal, balance};
use crate::audit::best_copies;
use crate::ledger::Transaction;
use crate::rules::{Peers, Summary};
use crate::source::{Item, Layout};
use crate::{Error, Options};

/// Anyone may name any chaincode in a transaction, so only this many combinations are told apart.
const MAX_COMBINATIONS: usize = 1 << 16;

/// A channel's load.
pub struct Survey {
    /// The channel's name.
    pub channel: String,
    /// How many transactions were looked at.
    pub transactions: u64,
    /// How many of them use each combination of chaincodes.
    combinations: BTreeMap<Vec<String>, u64>,
}

impl Survey {
    /// Reads whole blocks until it has seen `enough` transactions.
    pub fn of(sources: &[PathBuf], options: &Options, enough: u64) -> Result<Self, Error> {
        let copies = best_copies(sources, options)?.copies;
        let mut channels: Vec<_> = copies.iter().map(|copy| copy.channel.clone()).collect();
        channels.dedup();
        if channels.len() > 1 {
            return Err(Error::SeveralChannels { what: "a cluster", found: channels });
        }
        if copies[0].layout == Layout::Stream && enough < u64::MAX {
            return Err(ClusterError::StreamNeedsPlan.into());
        }
        let channel = channels.remove(0);
        let mut survey = Self { channel, transactions: 0, combinations: BTreeMap::new() };
        for item in copies[0].read(0)? {
            let Item::Block(block, _) = item? else { continue };
            if survey.transactions >= enough || options.through.is_some_and(|n| block.number() > n)
            {
                break;
            }
            block.parts().envelopes.iter().for_each(|envelope| survey.count(envelope));
        }
        Ok(survey)
    }

    fn count(&mut self, envelope: &[u8]) {
        self.transactions += 1;
        let tx = Transaction::decode(envelope);
        let mut names: Vec<_> = Summary::of(&tx).chaincodes.into_iter().map(String::from).collect();
        names.sort();
        names.dedup();
        if self.combinations.len() < MAX_COMBINATIONS || self.combinations.contains_key(&names) {
            *self.combinations.entry(names).or_default() += 1;
        }
    }

    /// Balances that many peers, and keeps together the chaincodes that call each other.
    pub fn propose(&self, peers: usize) -> Result<Proposal, Error> {
        if !(1..=Peers::MAX).contains(&peers) {
            return Err(ClusterError::PeerCount(peers).into());
        }
        Ok(balance::propose(&self.combinations, peers))
    }
}
