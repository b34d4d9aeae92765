//! Answers each step of a move. Any of them may be asked for twice.

use std::fs;
use std::sync::atomic::Ordering::SeqCst;

use super::staging::{Installed, Memo, Staging, failed};
use super::takeover::{History, copies_of};
use crate::Error;
use crate::audit::Record;
use crate::cluster::messages::encode;
use crate::cluster::moving::steps::{Staged, Step};
use crate::cluster::peer::Peer;
use crate::cluster::transport::{check_addressee, check_channel, undecodable};
use crate::cluster::{Order, PlanKeeper, Refusal};
use crate::ledger::Hash;
use crate::rules::Filter;
use crate::source::Layout;
use crate::store::{BlockInfo, Content, Cursor, Page, Parcel, StoreError};

type Answer<T = Vec<u8>> = Result<T, Refusal>;

fn again(why: &str) -> Refusal {
    Refusal::Unreachable(why.into())
}

fn refused(why: &str) -> Refusal {
    Refusal::Refused(why.into())
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Peer {
    pub(in crate::cluster::peer) fn take_step(&self, request: &[u8]) -> Answer {
        let ((channel, addressee, order, step), rest): ((&str, usize, Order, Step), _) =
            postcard::take_from_bytes(request).map_err(undecodable)?;
        check_channel(channel, self.division.channel())?;
        check_addressee(addressee, self.seat.rank)?;
        if self.moving.has_new_plan.load(SeqCst) {
            return Err(again("it is changing to the new plan"));
        } else if !order.fits(&self.division) {
            return Err(refused("its plan is not the one that the move starts from"));
        }
        let (store, bytes) = (&self.store, order.page_bytes);
        Ok(match step {
            Step::Look => encode(&self.look(&order)?),
            Step::Save => encode(&self.save(None)?),
            Step::WithoutKeys => {
                let written = store.partitions().into_iter().map(|(name, _)| name).collect();
                match order.chaincodes.and(&Filter::AllBut(written)) {
                    Filter::Only(names) => encode(&names),
                    Filter::AllBut(_) => encode(&Vec::<String>::new()),
                }
            }
            Step::Read { parcel, from, of_copy: true } => {
                installed(&mut self.moving.staging.lock())?.store.page(&parcel, from, bytes)?
            }
            Step::Read { parcel, from, of_copy: false } => {
                self.require_resolved(parcel.through)?;
                store.page(&parcel, from, bytes)?
            }
            Step::Digest(parcel) => {
                self.require_resolved(parcel.through)?;
                encode(&store.digest(&parcel)?)
            }
            Step::Changes { first, last } => {
                self.require_resolved(last)?;
                let what = (&order.chaincodes, order.taker_is_new);
                let (last, body) = store.changes(what, first..=last, bytes)?;
                [encode(&last), body].concat()
            }
            Step::Bequest => encode(&(store.tip(), self.record()?.to_bequest())),
            Step::Adopt { plan } => encode(&self.adopt(&order, &plan)?),
            Step::Finish => encode(&self.finish(&order)?),
            step => self.stage(&order, step, rest)?,
        })
    }

    /// The steps that leave something in the folder of the move.
    fn stage(&self, order: &Order, step: Step, rest: &[u8]) -> Answer {
        let staging = &mut *self.moving.staging.lock();
        let is_decided = order.number == self.division.moves();
        if matches!(step, Step::Stage(Content::History { .. }))
            && self.record()?.has_copy(&copies_of(order)[1])
        {
            return Ok(encode(&Staged::Installed { through: 0 }));
        } else if !is_decided {
            staging.enter(order)?;
        } else if staging.memo.is_none() {
            return Err(refused("it no longer has the folder of the move"));
        }
        Ok(match step {
            Step::Stage(Content::State { .. }) if staging.installed()?.is_some() => {
                encode(&Staged::Installed { through: installed(staging)?.standing.through })
            }
            Step::Stage(content) => {
                let pages = staging.pages(content)?;
                let is_first = Page::decode(rest).is_some_and(|page| page.from == Cursor::Start);
                if is_first && content == Content::Signers {
                    pages.clear()?;
                }
                pages.add(rest)?;
                encode(&Staged::Pages(pages.cursor.clone()))
            }
            Step::Install { signers: Some(due), .. }
                if staging.pages(Content::Signers)?.digest()? != due =>
            {
                encode(&false)
            }
            Step::Install { parcel, digest, .. } => {
                encode(&self.install(order, staging, &parcel, digest)?)
            }
            Step::Follow { first, last } => {
                encode(&follow(installed(staging)?, first, last, rest)?)
            }
            Step::Inherit { last } => encode(&inherit(installed(staging)?, last, rest)?),
            Step::Fence { at_least } if !is_decided => {
                let mut gate = self.moving.gate.lock();
                let taken = gate.height.checked_sub(1);
                let fence = staging.fence().unwrap_or(at_least.max(taken.unwrap_or(0)));
                gate.fence = Some(fence);
                drop(gate);
                keep_fence(staging, order, fence)?;
                encode(&(fence, taken))
            }
            Step::Agree { last, plan } if staging.fence().is_some_and(|own| own <= last) => {
                self.plan_keeper()?.consider(&plan)?;
                keep_fence(staging, order, last)?;
                self.moving.gate.lock().fence = Some(last).filter(|_| !is_decided);
                Vec::new()
            }
            _ => return Err(refused("it has no fence that fits this step")),
        })
    }

    fn record(&self) -> Result<Record, Error> {
        Record::load(&self.store, self.division.channel())
    }

    fn require_resolved(&self, block: u64) -> Answer<()> {
        (block < self.store.height()).then_some(()).ok_or(again("it has not resolved that block"))
    }

    fn plan_keeper(&self) -> Answer<&dyn PlanKeeper> {
        if !self.settings.stays {
            return Err(refused("it ends with its source; start it with --stay"));
        } else if !self.is_fed && self.replay.copy.layout == Layout::Stream {
            return Err(refused("it reads a stream, which it could not open again"));
        }
        self.settings.plan_keeper.as_deref().ok_or(refused("it has no place for a new plan"))
    }

    fn look(&self, order: &Order) -> Answer<Option<u64>> {
        self.plan_keeper()?;
        let resolved = self.store.height().checked_sub(1);
        if !self.moving.is_sole_channel {
            Err(refused("its store has other channels too; make one with `split --channel`"))
        } else if order.taker == self.seat.rank && order.taker_is_new && resolved.is_some() {
            Err(refused("it is to be a new peer, and its store is not empty"))
        } else {
            Ok(resolved)
        }
    }

    fn install(
        &self,
        order: &Order,
        staging: &mut Staging,
        parcel: &Parcel,
        digest: Hash,
    ) -> Answer<bool> {
        let is_state = matches!(parcel.content, Content::State { .. });
        if is_state && staging.installed()?.is_some() {
            return Ok(true);
        }
        let Some(versions) = staging.load(parcel.content, digest)? else { return Ok(false) };
        if is_state {
            staging.install(versions, parcel.through)?;
            return Ok(true);
        }
        for content in [Content::Signers, parcel.content] {
            if let Some(block) = self.store.absorb(&mut staging.pages(content)?.bodies())? {
                return Err(format!("the giver has other verdicts in block {block}").into());
            }
        }
        let bequest = installed(staging)?.standing.bequest.as_ref();
        let (_, giver) = bequest.ok_or(refused("it lacks the giver's record"))?;
        let giver = Record::from_bequest(giver, self.division.channel())?;
        self.save(Some(History::new((order.clone(), giver), versions, &self.store)?))?;
        Ok(true)
    }

    fn adopt(&self, order: &Order, plan: &str) -> Answer<()> {
        if order.number == self.division.moves() {
            return Ok(());
        }
        self.plan_keeper()?.adopt(plan)?;
        self.moving.has_new_plan.store(true, SeqCst);
        self.bell.ring();
        Err(again("it is changing to the new plan"))
    }

    /// Before the decision, this undoes the move.
    fn finish(&self, order: &Order) -> Answer<()> {
        let staging = &mut *self.moving.staging.lock();
        let has_given = order.number == self.division.moves() && order.giver == self.seat.rank;
        if has_given && order.giver_retires {
            let (path, mut retired) =
                (&self.moving.path, self.moving.path.clone().into_os_string());
            retired.push(format!(".retired-{}", order.number));
            if path.exists() && self.store.tip().is_some() {
                staging.clear()?;
                fs::rename(path, retired).map_err(failed("rename", path))?;
            }
            return Ok(());
        } else if has_given {
            self.store.drop_state(&order.chaincodes)?;
            self.save(None)?;
        }
        staging.clear()?;
        self.moving.gate.lock().fence = None;
        Ok(())
    }
}

fn installed(staging: &mut Staging) -> Answer<&mut Installed> {
    staging.installed()?.ok_or(again("it has installed no copy"))
}

fn keep_fence(staging: &mut Staging, order: &Order, fence: u64) -> Result<(), StoreError> {
    match staging.fence() == Some(fence) {
        true => Ok(()),
        false => staging.keep(Memo { order: order.clone(), fence: Some(fence) }),
    }
}

fn follow(copy: &mut Installed, first: u64, last: u64, changes: &[u8]) -> Answer<u64> {
    if first == copy.standing.through + 1 {
        copy.store.follow(changes)?;
        copy.standing.through = last;
        if copy.store.checkpoint_is_due() {
            copy.save()?;
        }
    }
    Ok(copy.standing.through)
}

fn inherit(copy: &mut Installed, last: u64, bequest: &[u8]) -> Answer<()> {
    let (tip, record): (Option<BlockInfo>, _) =
        postcard::from_bytes(bequest).map_err(undecodable)?;
    let tip = tip.filter(|tip| tip.number == last && copy.standing.through == last);
    copy.standing.bequest = Some((tip.ok_or(again("its copy has fallen behind"))?, record));
    Ok(copy.save()?)
}
