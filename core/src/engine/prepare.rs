//! The work on a block that needs no state: decoding, hashes and signatures.

use std::sync::Arc;

use fabreplay_crypto::{Crypto, Messages, sha256};
use rayon::ThreadPool;
use rayon::prelude::*;
use self_cell::self_cell;

use super::Tools;
use super::intake::{Received, Reconfiguration};
use crate::channel::ChannelConfig;
use crate::ledger::{Block, BlockParts, Hash, StateDb, Transaction};
use crate::meters::{Stage, during};
use crate::rules::{
    BlockFault, Credentials, Duty, Judge, Manifest, Plugins, Reason, Role, Seat, Summary,
    check_blocks, check_credentials,
};
use crate::store::{BlockContents, ChannelStore};

/// Blocks are prepared together up to either size. Signatures cost a quarter more in batches of a
/// few hundred, and larger ones fall out of the processor's cache.
pub(crate) const PREPARE_TRANSACTIONS: usize = 500;
const PREPARE_BYTES: usize = 4 << 20;

type Transactions<'a> = Vec<Transaction<'a>>;

self_cell! {
    struct DecodedBlock {
        owner: Block,
        #[covariant]
        dependent: Transactions,
    }
}

pub(crate) struct PreparedBlock {
    decoded: DecodedBlock,
    pub hash: Hash,
    /// The configuration before the block, if it is known.
    pub config: Option<Arc<ChannelConfig>>,
    pub is_judged: bool,
    /// Its recorded flags stand for verdicts, and its credentials are empty.
    pub is_trusted: bool,
    pub state_db: StateDb,
    /// Whether the block's configuration governs the blocks after it.
    pub reconfigures: bool,
    pub fault: Option<BlockFault>,
    /// Why the block's configuration can be neither accepted nor refused.
    pub unknown_config: Option<String>,
    /// One for each transaction, if the configuration is known and has applications.
    pub credentials: Vec<Credentials>,
    pub seat: Option<Arc<Seat>>,
    /// One for each transaction, if there is a seat.
    pub roles: Vec<Role>,
    /// A feeder vouches for it, in place of the checks that need every envelope.
    is_sparse: bool,
    has_config: bool,
}

impl PreparedBlock {
    pub fn parts(&self) -> &BlockParts<'_> {
        self.decoded.borrow_owner().parts()
    }

    pub fn number(&self) -> u64 {
        self.parts().number()
    }

    pub fn size_bytes(&self) -> usize {
        self.decoded.borrow_owner().size_bytes()
    }

    pub fn transactions(&self) -> &[Transaction<'_>] {
        self.decoded.borrow_dependent()
    }

    /// The transactions that get a verdict.
    pub fn judged_transactions(&self) -> &[Transaction<'_>] {
        if self.is_judged { self.transactions() } else { &[] }
    }

    pub fn duty(&self, index: usize) -> Duty {
        self.roles.get(index).map_or(Duty::Judge, |role| role.duty)
    }

    pub fn holds(&self, namespace: &str) -> bool {
        self.seat.as_ref().is_none_or(|seat| seat.holds(namespace))
    }

    pub fn has_config(&self) -> bool {
        self.has_config
    }

    pub(super) fn judge<'a>(&'a self, plugins: &'a Plugins) -> Option<Judge<'a>> {
        let config = self.config.as_deref().filter(|_| self.is_judged)?;
        let recorded = self.parts().recorded_flags();
        let (transactions, credentials) = (self.transactions(), &self.credentials);
        let judge = Judge::new(config, plugins, transactions, credentials, recorded, self.state_db);
        Some(judge.seated(self.seat.as_deref(), &self.roles).trusting(self.is_trusted))
    }

    pub fn contents(&self) -> Option<BlockContents> {
        self.encode(true)
    }

    /// The same, or only the ids for a store that keeps no more.
    pub(super) fn contents_for(&self, store: &ChannelStore) -> Option<BlockContents> {
        self.encode(store.keeps_history())
    }

    fn encode(&self, with_calls: bool) -> Option<BlockContents> {
        let is_judged = |tx| with_calls && self.duty(tx) == Duty::Judge;
        let holds = |name: &str| self.holds(name);
        let transactions = (self.transactions(), &self.credentials[..]);
        self.is_judged
            .then(|| BlockContents::of_share(self.number(), transactions, is_judged, holds))
    }

    /// Each transaction that gets credentials, with the configuration to check them under if they
    /// are to be checked. In a faulty block all are, since they show which one was edited.
    fn with_configs(&self) -> impl Iterator<Item = Option<(&Transaction<'_>, &ChannelConfig)>> {
        let config = self.config.as_deref().filter(|config| !config.is_system_channel());
        let checks_all = self.fault.is_some() && !self.is_sparse;
        config.into_iter().flat_map(move |config| {
            let all = self.transactions().iter().enumerate();
            all.map(move |(i, tx)| {
                let is_judged = !self.is_trusted && self.duty(i) == Duty::Judge;
                (checks_all || is_judged).then_some((tx, config))
            })
        })
    }

    /// Squares the block with what the intake made of it.
    fn settle_config(&mut self, outcome: Option<Reconfiguration>) {
        let mut refusal = None;
        match outcome {
            Some(Reconfiguration { error, applied }) => {
                self.reconfigures = applied.is_some();
                match error {
                    Some(e) if e.cannot_judge() => self.unknown_config = Some(e.to_string()),
                    error => refusal = error.map(|error| (0, error.to_string())),
                }
            }
            None if self.number() == 0 => {
                refusal = Some((0, "a genesis block must hold one configuration".into()));
            }
            None => {}
        }
        let is_genesis = self.number() == 0;
        let pairs = self.decoded.borrow_dependent().iter().zip(&mut self.credentials);
        for (index, (tx, credentials)) in
            pairs.enumerate().take_while(|_| is_genesis || self.has_config)
        {
            if is_genesis {
                *credentials = Credentials::default();
            } else if tx.is_config() && credentials.envelope_fault.is_none() && !self.reconfigures {
                credentials.envelope_fault = Some(Reason::UnusableConfig.into());
                if self.unknown_config.is_none() {
                    refusal.get_or_insert((index, "it shares its block with others".into()));
                }
            }
        }
        let refusal = refusal.map(|(index, problem)| BlockFault::Config { index, problem });
        self.fault = self.fault.take().or(refusal);
    }
}

/// The items whose blocks are to be prepared together next, up to about `limit` transactions.
pub(crate) fn next_batch<T>(
    items: &mut impl Iterator<Item = T>,
    limit: usize,
    block_of: impl Fn(&T) -> &Block,
) -> Option<Vec<T>> {
    let (mut batch, mut transactions, mut bytes) = (Vec::new(), 0, 0);
    while transactions < limit && bytes < PREPARE_BYTES {
        let Some(next) = items.next() else { break };
        transactions += block_of(&next).parts().envelopes.len().max(1);
        bytes += block_of(&next).size_bytes();
        batch.push(next);
    }
    Some(batch).filter(|batch| !batch.is_empty())
}

impl Tools<'_> {
    /// [`prepare`] within the run's memory. Any `helpers` share the checking of credentials.
    pub(crate) fn prepare(
        &self,
        received: Vec<Received>,
        helpers: Option<&ThreadPool>,
    ) -> Vec<PreparedBlock> {
        let configs = received.iter().flat_map(|block| &block.config);
        configs.for_each(|config| config.limit_identities(self.identity_bytes));
        prepare(received, self.crypto, helpers)
    }
}

/// Prepares several blocks together, since signatures are cheaper in large batches.
pub(super) fn prepare(
    received: Vec<Received>,
    crypto: &Crypto,
    helpers: Option<&ThreadPool>,
) -> Vec<PreparedBlock> {
    // Hashing comes first: it streams the bytes into the cache, where decoding then jumps about.
    let digests = during(Stage::Hash, || digests_of(&received, crypto));
    let (mut blocks, outcomes): (Vec<_>, Vec<_>) =
        during(Stage::Decode, || received.into_iter().zip(&digests).map(decode).unzip());

    let full = blocks.iter().zip(&digests).filter(|(block, _)| !block.is_sparse);
    let (full, data_hashes): (Vec<_>, Vec<_>) = full
        .map(|(b, digests)| {
            ((b.parts(), b.transactions(), b.config.as_deref()), digests.of_all(b.parts()))
        })
        .unzip();
    let faults = during(Stage::Hash, || check_blocks(&full, &data_hashes, crypto));
    for (block, fault) in blocks.iter_mut().filter(|block| !block.is_sparse).zip(faults) {
        block.is_trusted &= fault.is_none() && !block.has_config();
        block.fault = fault;
    }
    let to_check: Vec<_> = blocks.iter().flat_map(PreparedBlock::with_configs).flatten().collect();
    let checked = match helpers {
        None => check_credentials(&to_check, crypto),
        Some(helpers) => helpers.install(|| {
            let share = to_check.len().div_ceil(helpers.current_num_threads()).max(1);
            to_check.par_chunks(share).flat_map_iter(|all| check_credentials(all, crypto)).collect()
        }),
    };
    let mut checked = checked.into_iter();

    for (block, outcome) in blocks.iter_mut().zip(outcomes) {
        let credentials = block.with_configs().map(|tx| tx.and_then(|_| checked.next()));
        block.credentials = credentials.map(Option::unwrap_or_default).collect();
        block.settle_config(outcome);
    }
    blocks
}

/// The SHA-256 of a block's envelopes.
enum Digests {
    OfAll(Hash),
    /// Of each that is not empty, in a block that seems to be sparse.
    OfEach(Vec<Hash>),
}

impl Digests {
    fn of_all(&self, block: &BlockParts) -> Hash {
        match self {
            Self::OfAll(data_hash) => *data_hash,
            Self::OfEach(_) => sha256(&block.envelopes),
        }
    }

    fn of_each(&self) -> &[Hash] {
        match self {
            Self::OfAll(_) => &[],
            Self::OfEach(digests) => digests,
        }
    }
}

fn digests_of(received: &[Received], crypto: &Crypto) -> Vec<Digests> {
    let mut messages = Messages::default();
    let counts = received.iter().map(|Received { block, seat, was_saved, .. }| {
        let (envelopes, before) = (block.parts().envelopes.iter().copied(), messages.len());
        let is_fed = !was_saved && seat.as_ref().is_some_and(|seat| seat.feeder.is_some());
        if !(is_fed && Manifest::is_in(block.parts())) {
            messages.push(envelopes);
            return None;
        }
        envelopes.filter(|bytes| !bytes.is_empty()).for_each(|bytes| messages.push([bytes]));
        Some(messages.len() - before)
    });
    let counts: Vec<_> = counts.collect();
    let mut digests = crypto.sha256_batch(&messages).into_iter();
    let of_block = |count| match count {
        None => Digests::OfAll(digests.next().expect("each message has a digest")),
        Some(count) => Digests::OfEach(digests.by_ref().take(count).collect()),
    };
    counts.into_iter().map(of_block).collect()
}

fn decode((received, digests): (Received, &Digests)) -> (PreparedBlock, Option<Reconfiguration>) {
    let Received {
        block,
        config,
        is_judged,
        state_db,
        seat,
        trusts_recorded,
        was_saved,
        reconfiguration,
    } = received;
    let is_trusted = trusts_recorded && is_judged && block.parts().recorded_flags().is_some();
    let (mut roles, mut is_sparse, mut fault) = (Vec::new(), false, None);
    let hash = block.parts().hash();
    let decoded = DecodedBlock::new(block, |block| {
        let (parts, envelopes) = (block.parts(), block.parts().envelopes.iter());
        // A saved block that is whole may have been taken as such, with a manifest that nobody signed.
        let is_thinned = || digests.of_all(parts) != parts.header.data_hash;
        if let Some(seat) = &seat
            && if was_saved { is_thinned() } else { seat.feeder.is_some() }
            && let Some(manifest) = Manifest::read(parts)
        {
            (roles, is_sparse) = (seat.roles(&manifest.summaries), true);
            let feeder = seat.feeder.filter(|_| !was_saved);
            let problem = feeder
                .and_then(|feeder| manifest.check(parts, &feeder, &roles, digests.of_each()).err());
            fault = problem.map(|(index, problem)| BlockFault::Sparse { index, problem });
            let entries = envelopes.zip(&manifest.summaries).map(|(bytes, summary)| {
                if bytes.is_empty() { summary.stand_in() } else { Transaction::decode(bytes) }
            });
            return entries.collect();
        }
        let transactions: Vec<_> = envelopes.map(|bytes| Transaction::decode(bytes)).collect();
        if let Some(seat) = &seat {
            roles = seat.roles(&transactions.iter().map(Summary::of).collect::<Vec<_>>());
        }
        transactions
    });
    let block = PreparedBlock {
        hash,
        has_config: decoded.borrow_dependent().iter().any(Transaction::is_config),
        decoded,
        config,
        is_judged,
        is_trusted,
        state_db,
        reconfigures: false,
        fault,
        unknown_config: None,
        credentials: Vec::new(),
        seat,
        roles,
        is_sparse,
    };
    (block, reconfiguration)
}
