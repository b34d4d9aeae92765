//! Turns stored transactions into calls that can be sent again, a stretch of blocks at a time.

use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::Tally;
use super::clock::{Arrival, Clock};
use super::evidence::{Heights, Witness};
use super::lag::{Lags, MAX_LAG};
use crate::StoreError;
use crate::channel::{Batching, ChannelConfig};
use crate::ledger::proto::header_kind;
use crate::ledger::proto::wire::varint_length;
use crate::ledger::{Change, Code, KeyRange, KeyRef, NamespaceSet, Version};
use crate::ordering::{BatchLimits, Effect, Footprint};
use crate::rules::{Reason, Verdict};
use crate::store::{ChannelStore, StoredTransaction};

/// A stretch ends with the block that brings it to this many transactions and accesses to keys.
/// It bounds the memory, and lets the estimate of the lag follow a load that changes.
const STRETCH_WEIGHT: usize = 1 << 18;
/// A first argument need not name a function, so there may be any number of them.
const MAX_FUNCTIONS: usize = 1 << 16;

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// The order decides, and in the record it was valid.
    Won,
    /// The order decides, and in the record it lost a conflict.
    Lost,
    /// It read what no recent state held, so it conflicts in any order.
    Hopeless,
    /// It is invalid for some other cause.
    Faulty,
    /// A configuration, which has a block to itself.
    Config,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub position: Version,
    /// How many transactions came before it.
    pub ordinal: u64,
    pub fate: Fate,
    pub time: Duration,
    /// As an orderer counts them.
    pub bytes: usize,
    /// The channel's, stretched if the recorded block goes beyond them.
    pub limits: BatchLimits,
    pub footprint: Footprint,
    /// For each read, whether the key was there.
    pub found: SmallVec<[bool; 16]>,
    /// The reads of keys that had to exist first, by index, and where each was created.
    pub awaited: SmallVec<[(usize, Version); 1]>,
    /// By how many blocks its endorser was behind the orderer.
    pub lag: u32,
    /// How many transactions those blocks held.
    pub delay: u64,
}

/// A call whose lag is known only within bounds.
struct Unplaced {
    call: Call,
    /// The block that was being filled when it arrived.
    open_block: u64,
    /// Those that its endorser may have had.
    heights: RangeInclusive<u64>,
}

pub(super) struct Calls<'a> {
    store: &'a ChannelStore,
    first_block: u64,
    transactions: Peekable<Box<dyn Iterator<Item = Result<StoredTransaction>> + 'a>>,
    clock: Clock,
    /// The number and the first ordinal of each recent block.
    starts: VecDeque<(u64, u64)>,
    /// Digests of each chaincode, function and namespace in which it has read an absent key.
    tolerant: HashSet<u64>,
    pub limits: BatchLimits,
    pub recorded: Tally,
    pub lags: BTreeMap<u32, u64>,
    pub stale: u64,
}

impl<'a> Calls<'a> {
    pub fn new(store: &'a ChannelStore, blocks: RangeInclusive<u64>) -> Result<Self> {
        let first_block = *blocks.start();
        let transactions: Box<dyn Iterator<Item = _>> = Box::new(store.transactions(blocks));
        Ok(Self {
            store,
            first_block,
            transactions: transactions.peekable(),
            clock: Clock::default(),
            starts: VecDeque::new(),
            tolerant: HashSet::default(),
            limits: limits_after(store, first_block)?.unwrap_or_default(),
            recorded: Tally::default(),
            lags: BTreeMap::new(),
            stale: 0,
        })
    }

    pub fn next_stretch(&mut self) -> Result<Option<Vec<Arc<Call>>>> {
        self.starts.drain(..self.starts.len().saturating_sub(MAX_LAG as usize + 1));
        let (mut stretch, mut weight) = (Vec::new(), 0);
        while weight < STRETCH_WEIGHT
            && let Some(block) = self.next_block()?
        {
            weight += block.iter().map(|tx| 4 + tx.call.footprint.accesses()).sum::<usize>();
            stretch.extend(block);
        }
        let bounds: Vec<_> = stretch.iter().map(Unplaced::lags).collect();
        let lags = Lags::estimate(bounds.iter());
        let place = |(Unplaced { mut call, open_block, .. }, bounds): (_, &RangeInclusive<u32>)| {
            let quantile = (xxh3_64(&call.position.to_bytes()) >> 11) as f64 / (1u64 << 53) as f64;
            call.lag = lags.draw(bounds, quantile);
            let seen = open_block.saturating_sub(call.lag.into());
            call.delay = self.start_of(open_block) - self.start_of(seen);
            *self.lags.entry(call.lag).or_default() += 1;
            Arc::new(call)
        };
        let calls: Vec<_> = stretch.into_iter().zip(&bounds).map(place).collect();
        Ok(Some(calls).filter(|calls| !calls.is_empty()))
    }

    fn start_of(&self, block: u64) -> u64 {
        self.starts[self.starts.partition_point(|&(number, _)| number < block)].1
    }

    fn next_block(&mut self) -> Result<Option<Vec<Unplaced>>> {
        let Some(first) = self.transactions.next().transpose()? else { return Ok(None) };
        let number = first.position.block;
        let mut stored = vec![first];
        let is_in_block = |tx: &Result<StoredTransaction>| {
            tx.as_ref().is_ok_and(|tx| tx.position.block == number)
        };
        while let Some(tx) = self.transactions.next_if(is_in_block) {
            stored.push(tx?);
        }
        self.starts.push_back((number, self.recorded.in_ledger()));
        self.recorded.blocks += 1;
        let mut block = stored.iter().map(|tx| self.read(tx)).collect::<Result<Vec<_>>>()?;

        if let [Unplaced { call: config @ Call { fate: Fate::Config, .. }, .. }] = &mut block[..] {
            config.time = self.clock.interrupt();
            self.limits = limits_after(self.store, number)?.unwrap_or(self.limits);
            return Ok(Some(block));
        }
        let mut limits = self.limits;
        if block.len() > 1 {
            limits.transactions = limits.transactions.max(block.len() as u32);
            limits.bytes = limits.bytes.max(block.iter().map(|tx| tx.call.bytes).sum());
        }
        let arrival = |(tx, unplaced): (&StoredTransaction, &Unplaced)| Arrival {
            stamp: tx.call.as_ref().and_then(|call| call.time),
            bytes: unplaced.call.bytes,
        };
        let arrivals: Vec<_> = stored.iter().zip(&block).map(arrival).collect();
        let saw_previous = *block[0].heights.start() == number;
        let (times, has_overflowed) = self.clock.times(&arrivals, limits, saw_previous);
        block[0].open_block -= u64::from(has_overflowed);
        for (tx, time) in block.iter_mut().zip(times) {
            (tx.call.time, tx.call.limits) = (time, limits);
        }
        Ok(Some(block))
    }

    fn read(&mut self, tx: &StoredTransaction) -> Result<Unplaced> {
        let block = tx.position.block;
        let envelope = tx.call.as_ref().map_or(0, |call| call.sizes.envelope_bytes);
        let call = Call {
            position: tx.position,
            ordinal: self.recorded.in_ledger(),
            fate: fate_of(tx),
            time: Duration::ZERO,
            // Less two tags, and the lengths of the payload and the signature.
            bytes: (envelope as usize).saturating_sub(3 + varint_length(envelope)),
            limits: self.limits,
            footprint: Footprint::default(),
            found: SmallVec::new(),
            awaited: SmallVec::new(),
            lag: 0,
            delay: 0,
        };
        *match call.fate {
            Fate::Won | Fate::Config => &mut self.recorded.valid,
            Fate::Lost | Fate::Hopeless => &mut self.recorded.conflicts,
            Fate::Faulty => &mut self.recorded.other_failures,
        } += 1;
        let witness = Witness { store: self.store, block, is_valid: call.fate == Fate::Won };
        let mut unplaced = Unplaced { call, open_block: block, heights: 0..=block };
        for set in &tx.sets {
            let Ok(set) = set.decode() else { return Err(self.store.journal()?.undecodable()) };
            let function = tx.call.as_ref().map(|call| (&call.chaincode, &call.function));
            let function = FixedState::default().hash_one((function, set.name));
            self.read_set(&set, function, &witness, &mut unplaced)?;
        }
        self.stale += u64::from(*unplaced.heights.end() < block);
        // What outdated it lies before the blocks that are rerun.
        if *unplaced.heights.end() < self.first_block {
            unplaced.narrow(None);
        }
        Ok(unplaced)
    }

    fn read_set(
        &mut self,
        set: &NamespaceSet,
        function: u64,
        witness: &Witness,
        tx: &mut Unplaced,
    ) -> Result<()> {
        let reads = || set.public_reads().chain(set.hashed_reads());
        let is_full = self.tolerant.len() >= MAX_FUNCTIONS;
        if !is_full && reads().any(|(_, read)| read.is_none()) {
            self.tolerant.insert(function);
        }
        // A function that never meets an absent key is called only once its keys exist. Then its
        // client waited, and reading a new key shows nothing about the endorser's usual lag.
        let needs_its_keys = !is_full && !self.tolerant.contains(&function);
        let oldest = witness.block.saturating_sub(MAX_LAG.into()).max(self.first_block);
        for (key, read) in reads() {
            let mut heights = witness.of_read(key, read)?;
            if let Some(read) = read.filter(|read| needs_its_keys && read.block >= oldest)
                && let Some(heights) = &mut heights
                && witness.is_creation(key, read)?
            {
                tx.call.awaited.push((tx.call.found.len(), read));
                *heights = 0..=*heights.end();
            }
            tx.narrow(heights);
            tx.call.footprint.read(key);
            tx.call.found.push(read.is_some());
        }
        for range in set.ranges() {
            let after_last = range.last_key.map(|key| [key.name, b"\0"].concat());
            let keys = KeyRange { end: after_last.as_deref().or(range.keys.end), ..range.keys };
            tx.narrow(witness.of_range(range, keys)?);
            tx.call.footprint.scan(keys);
        }
        for (key, change) in set.changes() {
            let effect = match change {
                Change::Value(_) => Effect::Value,
                Change::Delete => Effect::Delete,
                Change::Metadata(_) => Effect::Policy,
            };
            tx.call.footprint.write(key, effect);
        }
        Ok(())
    }
}

impl Unplaced {
    fn narrow(&mut self, heights: Heights) {
        let (least, most) = self.heights.clone().into_inner();
        match heights {
            Some(new) => self.heights = least.max(*new.start())..=most.min(*new.end()),
            None if self.call.fate == Fate::Lost => self.call.fate = Fate::Hopeless,
            None => {}
        }
    }

    /// Where its reads contradict each other, the stalest counts.
    fn lags(&self) -> RangeInclusive<u32> {
        let lag = |&height: &u64| self.open_block.saturating_sub(height).min(MAX_LAG.into()) as u32;
        let least = lag(self.heights.end());
        // Height 0 stands for no bound at all.
        least..=Some(self.heights.start()).filter(|&&h| h > 0).map_or(MAX_LAG, lag).max(least)
    }
}

fn fate_of(tx: &StoredTransaction) -> Fate {
    let is_config = tx.call.as_ref().is_some_and(|call| call.kind == header_kind::CONFIG);
    let reason = || Verdict::reason_in(&tx.verdict.evidence);
    match tx.verdict.code {
        Code::VALID if is_config => Fate::Config,
        Code::VALID => Fate::Won,
        Code::MVCC_READ_CONFLICT | Code::PHANTOM_READ_CONFLICT => Fate::Lost,
        _ if matches!(reason(), Some(Reason::PolicyJustSet { .. })) => Fate::Lost,
        _ => Fate::Faulty,
    }
}

pub(super) fn batching_after(store: &ChannelStore, block: u64) -> Result<Option<Batching>> {
    let envelope = store.as_of(KeyRef::CHANNEL_CONFIG, block)?.and_then(|entry| entry.value);
    // The limits do not depend on the channel's name.
    let config = envelope.and_then(|bytes| ChannelConfig::from_envelope("any", &bytes).ok());
    Ok(config.and_then(|config| config.batching()))
}

fn limits_after(store: &ChannelStore, block: u64) -> Result<Option<BatchLimits>> {
    Ok(batching_after(store, block)?.map(|batching| BatchLimits {
        transactions: batching.transactions,
        bytes: batching.bytes as usize,
        timeout: batching.timeout,
    }))
}
