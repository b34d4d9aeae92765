//! One store into those of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;

use super::input::{Input, channels_of};
use super::output::Output;
use super::{RegroupError, Regrouped, stretches};
use crate::audit::{Census, Record, Scope};
use crate::cluster::{ClusterError, Division, propose};
use crate::rules::{Filter, Peers, is_shared};
use crate::store::{BlockInfo, BlockRecord, ChannelStore, Portion, StoreError};
use crate::{Error, Options};

/// The load is judged from about this many transactions, in blocks all along the chain.
const SAMPLE_TRANSACTIONS: u64 = 10_000;
const SYNC_EVERY: Duration = Duration::from_millis(20);

/// Who gets which chaincodes.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Shares<'a> {
    /// This many peers, with about the same load.
    Balanced(usize),
    /// As a plan says, which also names the channel.
    #[doc(hidden)]
    Planned(&'a Division),
}

/// Makes `out/peer-0`, `out/peer-1` and so on, as of block `options.through` or else the last.
/// From a full store it also makes `out/feeder`, which has every verdict and commit hash.
///
/// Of the other options it heeds the channel, the memory budget and the progress.
pub fn split(
    store: &Path,
    shares: Shares,
    out: &Path,
    options: &Options,
) -> Result<Regrouped, Error> {
    let mut options = options.clone();
    let peers = match shares {
        Shares::Balanced(peers @ 1..=Peers::MAX) => peers,
        Shares::Balanced(peers) => return Err(ClusterError::PeerCount(peers).into()),
        Shares::Planned(plan) => {
            let planned = plan.channel().to_owned();
            if let Some(wanted) = options.channel.replace(planned.clone()).filter(|w| *w != planned)
            {
                return Err(Error::NoSuchChannel { wanted, found: vec![planned] });
            }
            plan.peers()
        }
    };
    let channels = channels_of(store, &options)?;
    if options.through.is_some() && channels.len() > 1 {
        return Err(Error::SeveralChannels { what: "a block number", found: channels });
    }
    let memory_bytes = options.memory_bytes / (peers + 2);
    let inputs = channels.iter().map(|channel| {
        let input = Input::open(store, channel, memory_bytes / channels.len())?;
        if input.is_stateless() {
            return Err(RegroupError::NoState(store.into()).into());
        }
        input.require_block(channel, options.through.unwrap_or(input.last)).map(|()| input)
    });
    let inputs = inputs.collect::<Result<Vec<_>, Error>>()?;

    let has_feeder = inputs.iter().any(|input| input.record.scope().is_full());
    let names = (0..peers).map(|rank| format!("peer-{rank}"));
    let names: Vec<_> = names.chain(has_feeder.then(|| "feeder".into())).collect();
    let output = Output::create(out, &names, slice::from_ref(&PathBuf::from(store)))?;
    let mut made = Regrouped::default();
    for (channel, input) in channels.iter().zip(&inputs) {
        let last = options.through.unwrap_or(input.last);
        let split = Split {
            channel,
            input,
            blocks: input.store.blocks(0..=last)?,
            last,
            options: &options,
        };
        split.run(shares, (&output, memory_bytes), &mut made)?;
    }
    output.publish().map(|()| made)
}

struct Split<'a> {
    channel: &'a str,
    input: &'a Input,
    blocks: Vec<BlockInfo>,
    last: u64,
    options: &'a Options,
}

/// One of the new stores.
struct Heir {
    chaincodes: Filter,
    store: ChannelStore,
    record: Record,
}

impl Split<'_> {
    fn run(
        &self,
        shares: Shares,
        (output, memory_bytes): (&Output, usize),
        made: &mut Regrouped,
    ) -> Result<(), Error> {
        let Self { channel, input, .. } = self;
        let scopes = self.divide(shares)?.into_iter().map(Scope::Sparse);
        let feeder = input.record.scope().is_full().then_some(Scope::Gathered);
        let scopes: Vec<_> = scopes.chain(feeder).collect();
        let heirs = scopes.into_par_iter().zip(&output.stores).map(|(scope, (store, _))| {
            Ok(Heir {
                chaincodes: scope.filter().expect("no heir is a full peer"),
                store: store.channel(channel, memory_bytes)?,
                record: Record::inherited(&[&input.store], channel, self.last, scope)?,
            })
        });
        let mut heirs = heirs.collect::<Result<Vec<_>, Error>>()?;

        // Copying waits for the disk, so it stays off the workers' pool.
        let censuses = std::thread::scope(|threads| {
            let ((copying, copied), heirs) = (mpsc::channel::<()>(), &heirs);
            let tables = threads.spawn(move || {
                self.copy_tables(heirs)?;
                // The disk gets the journals while they are still being cut.
                while copied.recv_timeout(SYNC_EVERY) == Err(RecvTimeoutError::Timeout) {
                    heirs.iter().try_for_each(|heir| heir.store.sync_journal_so_far())?;
                }
                Ok(())
            });
            let censuses = self.copy_journal(heirs);
            drop(copying);
            tables.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(censuses)
        })?;
        for (heir, census) in heirs.iter_mut().zip(censuses) {
            heir.record.recount(&self.blocks, census);
        }
        self.look_for_listed_chaincodes(&mut heirs)?;
        heirs.par_iter().try_for_each(|heir| heir.record.save(&heir.store))?;

        let left_behind =
            input.record.finding_count().saturating_sub(heirs[0].record.finding_count());
        if left_behind > 0 {
            made.warnings.push(format!(
                "channel {channel:?} has findings after block {}, which the new stores do not have",
                self.last
            ));
        }
        for (Heir { store, record, .. }, (_, path)) in heirs.into_iter().zip(&output.stores) {
            made.channels.push(record.report_on(&store, channel, path));
        }
        Ok(())
    }

    /// The chaincodes of each peer.
    fn divide(&self, shares: Shares) -> Result<Vec<Filter>, Error> {
        let division = match shares {
            Shares::Planned(plan) => plan.clone(),
            Shares::Balanced(peers) => {
                let proposal = propose(&self.load()?, peers);
                Division::new(self.channel, &proposal.chaincodes, proposal.others)?
            }
        };
        let held = self.input.chaincodes();
        Ok((0..division.peers()).map(|rank| division.filter(rank).and(&held)).collect())
    }

    /// How many transactions use each combination of chaincodes.
    fn load(&self) -> Result<BTreeMap<Vec<String>, u64>, StoreError> {
        let (store, held) = (&self.input.store, self.input.chaincodes());
        let is_dealt = |name: &&str| !is_shared(name) && held.holds(name);
        let partitions = store.partitions();
        let with_state = partitions.iter().map(|(name, _)| &**name).filter(is_dealt);
        let mut load: BTreeMap<_, _> = with_state.map(|name| (vec![name.to_owned()], 1)).collect();

        let total: u64 = self.blocks.iter().map(|info| info.transactions).sum();
        let step = total.div_ceil(SAMPLE_TRANSACTIONS).max(1) as usize;
        for number in self.blocks.iter().rev().step_by(step).map(|info| info.number) {
            for tx in store.transactions(number..=number) {
                let tx = tx?;
                let names = tx.call.iter().map(|call| &*call.chaincode);
                let names = names.chain(tx.sets.iter().map(|set| &*set.namespace));
                let names: BTreeSet<_> = names.filter(is_dealt).collect();
                if !names.is_empty() {
                    *load.entry(names.into_iter().map(Into::into).collect()).or_default() += 1;
                }
            }
        }
        Ok(load)
    }

    fn copy_tables(&self, heirs: &[Heir]) -> Result<(), StoreError> {
        let (source, through) = (&self.input.store, self.input.cut_at(self.last));
        heirs[0].store.copy_ids(source, through)?;
        heirs[1..].iter().try_for_each(|heir| heir.store.share_ids(&heirs[0].store))?;
        heirs
            .iter()
            .try_for_each(|heir| heir.store.copy_state(source, &heir.chaincodes, true, through))
    }

    fn copy_journal(&self, heirs: &[Heir]) -> Result<Vec<Census>, StoreError> {
        let portions = heirs.iter().map(|heir| Portion {
            chaincodes: &heir.chaincodes,
            has_all_verdicts: !heir.record.scope().is_sparse(),
        });
        let (portions, source): (Vec<_>, _) = (portions.collect(), &self.input.store);
        let mut totals = vec![Census::default(); heirs.len()];
        self.options.progress.expect_blocks(&self.blocks);
        for stretch in stretches(&self.blocks) {
            let pieces = stretch.par_chunks(stretch.len().div_ceil(16)).map(|blocks| {
                let (mut censuses, mut cuts) = (vec![Census::default(); heirs.len()], Vec::new());
                for record in
                    blocks.iter().filter_map(|it| source.block_record(it.number).transpose())
                {
                    cuts.push(source.cut(&record?, &portions, |heir, position, verdict| {
                        censuses[heir].count(position, verdict);
                    })?);
                }
                Ok((cuts, censuses))
            });
            let (cuts, censuses): (Vec<Vec<Vec<BlockRecord>>>, Vec<_>) =
                pieces.collect::<Result<_, StoreError>>()?;
            heirs.par_iter().enumerate().try_for_each(|(number, heir)| {
                cuts.iter().flatten().try_for_each(|cut| heir.store.append_record(&cut[number]))
            })?;
            for of_piece in censuses {
                totals.iter_mut().zip(of_piece).for_each(|(total, census)| total.add(census));
            }
            self.options.progress.pass_blocks(stretch);
        }
        Ok(totals)
    }

    /// A name in a plan that no transaction uses gets a warning, as it does in a replay.
    fn look_for_listed_chaincodes(&self, heirs: &mut [Heir]) -> Result<(), StoreError> {
        for heir in heirs {
            let written: BTreeSet<_> = heir.store.partitions().into_iter().map(|it| it.0).collect();
            for name in heir.record.unseen_chaincodes() {
                if written.contains(&name) || heir.store.has_journal_part(&name)? {
                    heir.record.see_chaincode(name);
                }
            }
        }
        Ok(())
    }
}
