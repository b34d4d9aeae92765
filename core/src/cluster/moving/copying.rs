//! Carries pages and changes from the giver to the taker.

use std::sync::mpsc::sync_channel;
use std::thread;

use super::errand::{Halt, Halted};
use super::mover::Move;
use super::steps::{Staged, Step};
use super::trace::{Event, Versions};
use super::{Order, Phase};
use crate::ledger::Hash;
use crate::store::{Content, Cursor, Page, Parcel};

/// A copy that fails its digest this often will not do better.
const MAX_COPIES: usize = 3;

impl Move<'_> {
    /// Has the taker install the parcel, unless it has. Gives the block that its copy has come to.
    pub(super) fn copy(&self, parcel: &Parcel, (copying, checking): (Phase, Phase)) -> Halted<u64> {
        let (errand, Order { giver, taker, .. }) = (&self.errand, &self.errand.order);
        for _ in 0..MAX_COPIES {
            let from = match errand.ask(*taker, &Step::Stage(parcel.content), &[])? {
                Staged::Installed { through } => return Ok(through),
                Staged::Pages(cursor) => cursor,
            };
            let digest: Hash = thread::scope(|threads| {
                let digest =
                    threads.spawn(|| errand.ask(*giver, &Step::Digest(parcel.clone()), &[]));
                self.relay(parcel, from, copying)?;
                digest.join().expect("a call does not panic")
            })?;
            // No block pins the signers, so they go in one pass and are hashed on their way.
            let signers = matches!(parcel.content, Content::History { .. }).then(|| {
                self.relay(&self.parcel(Content::Signers, parcel.through), Cursor::Start, copying)
            });
            let install =
                Step::Install { parcel: parcel.clone(), digest, signers: signers.transpose()? };
            errand.enter(checking);
            if errand.ask(*taker, &install, &[])? {
                return Ok(parcel.through);
            }
            (errand.mover.settings.notice)("a copy does not have its digest, and is made again");
        }
        Err(Halt::Failed(format!("{MAX_COPIES} copies in a row did not have the giver's digest")))
    }

    /// The giver reads the next page while the taker writes one. Gives the digest of any signers.
    fn relay(&self, parcel: &Parcel, from: Cursor, phase: Phase) -> Halted<Hash> {
        let (errand, Order { giver, taker, .. }) = (&self.errand, &self.errand.order);
        let record = |event: &dyn Fn() -> Halted<Event>| match parcel.content {
            Content::State { .. } => self.record(event),
            _ => Ok(()),
        };
        record(&|| Ok(Event::staged(&from)))?;
        thread::scope(|threads| {
            let (sender, pages) = sync_channel(1);
            threads.spawn(move || {
                self.pages(*giver, parcel, from, false)
                    .try_for_each(|page| sender.send(page).map_err(drop))
            });
            let mut signers = blake3::Hasher::new();
            for page in pages {
                let (to, bytes) = page?;
                errand.go_on()?;
                record(&|| Ok(Event::fetch(&to, Versions::in_page(&bytes)?)))?;
                if errand.ask::<Staged>(*taker, &Step::Stage(parcel.content), &bytes)?
                    != Staged::Pages(to.clone())
                {
                    return Err(Halt::Again(format!("peer {taker}, which has lost pages")));
                }
                record(&|| Ok(Event::staged(&to)))?;
                if parcel.content == Content::Signers {
                    signers.update(Page::decode(&bytes).map_or(&[], |page| page.body));
                }
                errand.advance(|progress| {
                    progress.phase = phase.max(progress.phase);
                    progress.bytes += bytes.len() as u64;
                });
            }
            Ok(signers.finalize().into())
        })
    }

    /// Each with the cursor at its end. They end with an error.
    fn pages(
        &self,
        rank: usize,
        parcel: &Parcel,
        mut next: Cursor,
        of_copy: bool,
    ) -> impl Iterator<Item = Halted<(Cursor, Vec<u8>)>> {
        std::iter::from_fn(move || {
            let from =
                Some(std::mem::replace(&mut next, Cursor::End)).filter(|c| *c != Cursor::End)?;
            let read = Step::Read { parcel: parcel.clone(), from, of_copy };
            Some(self.errand.send(rank, &read, &[]).and_then(|bytes| {
                next = Page::decode(&bytes).ok_or_else(|| undecodable(rank))?.to;
                Ok((next.clone(), bytes))
            }))
        })
    }

    /// For the trace.
    pub(super) fn read(&self, rank: usize, parcel: &Parcel, of_copy: bool) -> Halted<Versions> {
        let mut all = Versions::default();
        for page in self.pages(rank, parcel, Cursor::Start, of_copy) {
            let (to, bytes) = page?;
            all.extend(Versions::in_page(&bytes)?);
            if to.key().is_none() {
                break;
            }
        }
        Ok(all)
    }

    /// Brings the taker's copy from one block to a later one.
    pub(super) fn catch_up(&self, mut followed: u64, target: u64) -> Halted<u64> {
        let (errand, Order { giver, taker, .. }) = (&self.errand, &self.errand.order);
        while followed < target {
            errand.go_on()?;
            let first = followed + 1;
            let answer = errand.send(*giver, &Step::Changes { first, last: target }, &[])?;
            let (last, body) =
                postcard::take_from_bytes(&answer).map_err(|_| undecodable(*giver))?;
            self.record(|| Ok(Event::CatchUp { first, last, versions: Versions::in_body(body)? }))?;
            followed = errand.ask(*taker, &Step::Follow { first, last }, body)?;
            errand.advance(|progress| {
                progress.block = progress.block.max(Some(followed));
                progress.bytes += body.len() as u64;
            });
        }
        Ok(followed)
    }
}

fn undecodable(rank: usize) -> Halt {
    Halt::Failed(format!("a page from peer {rank} does not decode"))
}
