//! Several sparse stores into one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::input::{Input, channels_of};
use super::output::Output;
use super::{RegroupError, Regrouped, stretches};
use crate::audit::{BlockOutcome, Census, Reassembly, Record, Scope};
use crate::ledger::{Code, Version};
use crate::rules::Filter;
use crate::store::{BlockInfo, BlockRecord, ChannelStore, Discord, ReadOnlyStore};
use crate::{Error, Options};

/// Makes one store at `out`, as of the last block that all of `stores` have resolved. If they hold
/// every chaincode between them, it is a full peer's, with commit hashes. A folder that holds a
/// cluster's stores stands for all of them.
///
/// Of the options it heeds the channel, the memory budget and the progress.
pub fn merge(stores: &[PathBuf], out: &Path, options: &Options) -> Result<Regrouped, Error> {
    let paths: Vec<_> = stores.iter().flat_map(|path| stores_at(path)).collect();
    let Some(first) = paths.first() else {
        return Err(RegroupError::NotAStore(PathBuf::new()).into());
    };
    let channels = channels_of(first, options)?;
    for second in &paths[1..] {
        let theirs = channels_of(second, options)?;
        if theirs != channels {
            let how = format!("one has the channels {channels:?}, and the other {theirs:?}");
            let (first, second) = (first.clone(), second.clone());
            return Err(RegroupError::OtherChain { first, second, how }.into());
        }
    }
    let input_bytes = options.memory_bytes / 2 / (paths.len() * channels.len());
    let mut made = Regrouped::default();
    let merges = channels.iter().map(|channel| {
        let inputs = paths.iter().map(|path| Input::open(path, channel, input_bytes));
        Merge::new(channel, inputs.collect::<Result<_, _>>()?, &mut made.warnings)
    });
    let merges = merges.collect::<Result<Vec<_>, _>>()?;

    let output = Output::create(out, &[String::new()], &paths)?;
    for merge in merges {
        let store = output.stores[0].0.channel(merge.channel, options.memory_bytes / 2)?;
        let (record, new_findings) = merge.fill(&store, options)?;
        made.new_findings += new_findings;
        made.channels.push(record.report_on(&store, merge.channel, out));
    }
    output.publish().map(|()| made)
}

fn stores_at(path: &Path) -> Vec<PathBuf> {
    let peers = (0..crate::rules::Peers::MAX).map(|rank| format!("peer-{rank}"));
    let inside = peers.chain(["feeder".into()]).map(|name| path.join(name));
    let inside: Vec<_> = inside.filter(|store| ReadOnlyStore::is_at(store)).collect();
    if inside.is_empty() || ReadOnlyStore::is_at(path) { vec![path.into()] } else { inside }
}

struct Merge<'a> {
    channel: &'a str,
    /// The first has no block after `last`. Those without state come at the end.
    inputs: Vec<Input>,
    last: u64,
    scope: Scope,
}

impl<'a> Merge<'a> {
    fn new(
        channel: &'a str,
        mut inputs: Vec<Input>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        for (index, second) in inputs.iter().enumerate() {
            inputs[..index].iter().try_for_each(|first| check_pair(first, second))?;
        }
        inputs.sort_by_key(|input| (input.is_stateless(), input.last));
        let (lowest, last) = (&inputs[0], inputs[0].last);
        if lowest.is_stateless() {
            return Err(RegroupError::NoState(lowest.path.clone()).into());
        }
        let mut held = Filter::only(&[]);
        for input in inputs.iter().filter(|input| !input.is_stateless()) {
            input.require_block(channel, last)?;
            held = held.or(&input.chaincodes());
            if input.last > last {
                warnings.push(format!(
                    "channel {channel:?} is merged at block {last}, the last that {:?} has \
                     resolved; {:?} goes on to block {}",
                    lowest.path, input.path, input.last
                ));
            }
        }
        if inputs.iter().any(|input| input.last > last && input.record.has_findings_after(last)) {
            warnings.push(format!(
                "channel {channel:?} has findings after block {last}, which the new store may lack"
            ));
        }
        let scope = if held == Filter::everything() { Scope::Full } else { Scope::Sparse(held) };
        // A sparse store has no verdict on the transactions of others.
        inputs.retain(|input| scope.is_full() || !input.is_stateless());
        Ok(Self { channel, inputs, last, scope })
    }

    /// Gives the store's record, and the number of findings that are new in it.
    fn fill(&self, store: &ChannelStore, options: &Options) -> Result<(Record, usize), Error> {
        let sources: Vec<_> = self.inputs.iter().map(|input| &input.store).collect();
        let mut record = Record::inherited(&sources, self.channel, self.last, self.scope.clone())?;
        let inherited = record.finding_count();
        store.copy_ids(sources[0], None)?;
        for (index, input) in self.inputs.iter().enumerate() {
            store.copy_state(
                &input.store,
                &input.chaincodes(),
                index == 0,
                input.cut_at(self.last),
            )?;
        }
        sources[1..].iter().try_for_each(|source| store.copy_signers(source))?;

        let mut blocks = BTreeMap::new();
        for source in &sources {
            blocks.extend(source.blocks(0..=self.last)?.into_iter().map(|it| (it.number, it)));
        }
        let blocks: Vec<_> = blocks.into_values().collect();
        let (mut census, mut chain) = (Census::default(), Reassembly::default());
        options.progress.expect_blocks(&blocks);
        for stretch in stretches(&blocks) {
            let united = stretch.par_iter().map(|info| self.unite(info, store, &record));
            for united in united.collect::<Vec<_>>() {
                let (mut block, counted, outcome) = united?;
                if self.scope.is_full() {
                    chain.extend(&mut block.info, outcome, store, &mut record)?;
                }
                store.append_record(&block)?;
                census.add(*counted);
            }
            options.progress.pass_blocks(stretch);
        }
        record.recount(&blocks, census);
        record.save(store)?;
        let new_findings = record.finding_count() - inherited;
        Ok((record, new_findings))
    }

    /// `store` has the merged state already.
    fn unite(
        &self,
        &BlockInfo { number, .. }: &BlockInfo,
        store: &ChannelStore,
        record: &Record,
    ) -> Result<(BlockRecord, Box<Census>, Option<BlockOutcome>), Error> {
        let (mut holders, mut records) = (Vec::new(), Vec::new());
        for input in &self.inputs {
            records.extend(input.store.block_record(number)?.inspect(|_| holders.push(input)));
        }
        let Ok(block) = store.unite(&records)? else {
            return Err(blame(number, &holders, store)?.into());
        };
        let (mut census, mut codes, mut flags_differ) = (Box::<Census>::default(), vec![], false);
        store.verdicts_in(&block, |position, verdict| {
            census.count(position, verdict);
            codes.push(verdict.code);
            flags_differ |= verdict.recorded.is_some_and(|flag: Code| flag != verdict.code);
        })?;
        let is_needed = self.scope.is_full() && Reassembly::needs_outcome(&block.info, record);
        let writes = is_needed.then(|| store.writes_in(&block, |_| true)).transpose()?;
        Ok((block, census, writes.map(|writes| BlockOutcome::new(codes, writes, flags_differ))))
    }
}

/// Finds two stores that differ in the block.
fn blame(number: u64, holders: &[&Input], store: &ChannelStore) -> Result<RegroupError, Error> {
    for (index, second) in holders.iter().enumerate() {
        for first in &holders[..index] {
            let pair = [first.store.block_record(number)?, second.store.block_record(number)?];
            let (first, second) = (first.path.clone(), second.path.clone());
            match store.unite(&pair.into_iter().flatten().collect::<Vec<_>>())? {
                Ok(_) => {}
                Err(Discord::Chain) => {
                    let how = format!("they have different blocks {number}");
                    return Ok(RegroupError::OtherChain { first, second, how });
                }
                Err(Discord::Verdict(tx)) => {
                    let position = Version::new(number, tx as u64);
                    return Ok(RegroupError::OtherVerdict { first, second, position });
                }
            }
        }
    }
    unreachable!("records that differ do so in some pair")
}

/// What can be told before anything is copied.
fn check_pair(one: &Input, other: &Input) -> Result<(), Error> {
    let (first, second) = (one.path.clone(), other.path.clone());
    let block = one.last.min(other.last);
    if let Some((ours, theirs)) = one.store.block(block)?.zip(other.store.block(block)?)
        && ours.hash != theirs.hash
    {
        let [ours, theirs] = [ours.hash, theirs.hash].map(hex::encode);
        let how = format!("block {block} has the hash {ours} in one, and {theirs} in the other");
        return Err(RegroupError::OtherChain { first, second, how }.into());
    }
    let [ours, theirs] = [one, other].map(|input| input.record.origin());
    if ours != theirs {
        let [ours, theirs] = [ours, theirs].map(|origin| match origin.snapshot {
            None => format!("from the genesis block on {}", origin.state_db),
            Some((block, hash)) => {
                format!(
                    "from snapshot {} of block {block} on {}",
                    hex::encode(hash),
                    origin.state_db
                )
            }
        });
        let how = format!("one starts {ours}, and the other {theirs}");
        return Err(RegroupError::OtherOrigin { first, second, how }.into());
    }
    let both = one.chaincodes().and(&other.chaincodes());
    if !both.is_empty() {
        return Err(RegroupError::Overlap { first, second, chaincodes: both.listed() }.into());
    }
    Ok(())
}
