//! Why a transaction got its code, in words that a developer can act on.

mod codes;
mod conflict;
mod form;
mod phantom;
mod policy;
mod unjudged;

pub use codes::{explain_code, parse_code};

use super::entry::{ChainBlock, Entry};
use super::value::{Answer, Fields, key_fields};
use super::{Chain, Target};
use crate::Error;
use crate::ledger::{self, Code, KeyRange, KeyRef, Version};
use crate::rules::{Caveat, LSCC, Reason, Verdict, definition_keys};
use crate::store::{ChannelStore, VerdictRecord};

/// What went wrong.
#[derive(Default)]
struct Cause {
    /// Whole sentences.
    words: String,
    facts: Fields,
    /// Where the advice for the code does not fit.
    retry: Option<&'static str>,
}

impl Cause {
    fn of(words: impl Into<String>) -> Self {
        Self { words: words.into(), ..Self::default() }
    }
}

/// A transaction that was judged, and where to look up the rest.
struct Case<'a> {
    chain: &'a Chain,
    store: &'a ChannelStore,
    block: &'a ChainBlock,
    entry: &'a Entry<'a>,
}

impl Chain {
    /// Why the transaction is valid or invalid; for a repeated id, each use in ledger order.
    pub fn explain(&self, target: &Target) -> Result<Vec<Answer>, Error> {
        self.find(target)?.into_iter().map(|position| self.explain_one(position)).collect()
    }

    fn explain_one(&self, position: Version) -> Result<Answer, Error> {
        if let Some(answer) = self.used_in_snapshot(position) {
            return Ok(answer);
        }
        let block = &self.block_at(position.block)?;
        let entries = self.entries(block)?;
        let entry = entries.iter().find(|entry| entry.position == position);
        let entry = entry.ok_or_else(|| self.lacks_transaction(position, entries.len()))?;
        let (heading, cause) = match entry.verdict.zip(self.store()) {
            Some((verdict, store)) => (
                heading(position, verdict),
                Case { chain: self, store, block, entry }.cause(verdict)?,
            ),
            None => (unjudged::heading(entry), unjudged::cause(self, entry)?),
        };
        let failure = entry.code().or(entry.recorded);
        let failure = failure.filter(|code| ![Code::VALID, Code::NOT_VALIDATED].contains(code));
        let retry = failure.map(|code| cause.retry.unwrap_or(codes::retry_advice(code)));
        let lines =
            [heading, cause.words].into_iter().chain(entry.verdict.into_iter().flat_map(remarks));
        Ok(Answer {
            summary: lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"),
            details: [entry.call(), entry.verdicts(), cause.facts, fields! { "retry": retry }]
                .concat(),
        })
    }

    pub(super) fn used_in_snapshot(&self, position: Version) -> Option<Answer> {
        let block =
            self.snapshot_block().filter(|&block| position == Version::in_snapshot(block))?;
        Some(Answer {
            summary: format!(
                "The id was used in block {block} or earlier. The snapshot that this ledger starts \
                 from lists it, and says no more."
            ),
            details: fields! { "snapshot_block": block },
        })
    }

    /// The transaction at a version, or only its place if it lies outside the chain.
    fn other(&self, position: Version) -> Result<Fields, Error> {
        let found = self.with_entry(position, |entry| {
            [entry.call(), fields! { "code": entry.code(), "recorded_code": entry.recorded }]
                .concat()
        })?;
        Ok(found.unwrap_or_else(|| fields! { "position": position }))
    }
}

fn heading(position: Version, verdict: &VerdictRecord) -> String {
    match verdict.code {
        Code::VALID => format!("Transaction {position} is VALID."),
        Code::NOT_VALIDATED => format!("Transaction {position} was not judged."),
        code => format!("Transaction {position} is invalid: {code} ({}).", code.0),
    }
}

fn remarks(verdict: &VerdictRecord) -> impl Iterator<Item = String> {
    let caveat = Verdict::restore(verdict.code, &verdict.evidence).and_then(|it| it.caveat);
    let caveat = caveat.map(|caveat| match *caveat {
        Caveat::Assumed(doubt) | Caveat::Undecided(doubt) => {
            format!("The recorded flag was assumed, since {}.", doubt.explained())
        }
        Caveat::EitherCode => "It fails in two chaincodes, and a peer may record either \
                               INVALID_CHAINCODE or ENDORSEMENT_POLICY_FAILURE."
            .into(),
    });
    let is_judged = verdict.code != Code::NOT_VALIDATED;
    let differing = verdict.recorded.filter(|&recorded| is_judged && recorded != verdict.code);
    let differing = differing.map(|code| {
        format!("The ledger records {code} for it, which is not what Fabric's rules give.")
    });
    caveat.into_iter().chain(differing)
}

fn sentence(words: impl ToString) -> String {
    let mut words = words.to_string();
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    words + "."
}

/// A composite key is a list, as it is typed.
fn key_in_words(key: KeyRef) -> String {
    let name = String::from_utf8_lossy(key.name);
    let parts = name.strip_prefix('\0').and_then(|name| name.strip_suffix('\0'));
    match parts.filter(|_| key.collection.is_none()) {
        Some(parts) => {
            let parts: Vec<_> = parts.split('\0').map(|part| format!("{part:?}")).collect();
            format!("key [{}] in {:?}", parts.join(","), key.namespace)
        }
        None => key.to_string(),
    }
}

impl Case<'_> {
    fn cause(&self, verdict: &VerdictRecord) -> Result<Cause, Error> {
        let Some(reason) = Verdict::reason_in(&verdict.evidence) else {
            return Ok(Cause::of(match verdict.code {
                Code::VALID => "",
                Code::NOT_VALIDATED => {
                    "This store is a sparse peer's. Ask the blocks, or the store that holds its chaincode."
                }
                _ if verdict.assumed => "Only the blocks can say why: ask them.",
                _ => "A later release stored the reason, which this one cannot read.",
            }));
        };
        let plain = Cause::of(sentence(&reason));
        Ok(match &reason {
            Reason::StaleRead { key, read, found } => {
                self.stale_read(key.as_ref(), *read, *found)?
            }
            Reason::Phantom { namespace, start, end, change } => {
                self.phantom(namespace, (start, end), change)?
            }
            Reason::Policy { namespace, origin, evidence } => {
                self.unmet_policy(namespace, origin, evidence)?
            }
            Reason::PolicyJustSet { key, setter } => Cause {
                words: format!(
                    "It writes {}, and {setter}, earlier in the same block, changes that key's \
                     policy or other metadata. After such a change is endorsed, even one that \
                     fails, no transaction of the block may write the key.",
                    key_in_words(key.as_ref())
                ),
                facts: fields! {
                    "blocked_key": [
                        key_fields(key.as_ref()),
                        fields! { "set_by": self.chain.other(*setter)? },
                    ].concat()
                },
                retry: Some("Yes, as a new transaction, endorsed as the key's policy now asks."),
            },
            Reason::DuplicateId { first } if *first != Version::in_snapshot(first.block) => {
                Cause { facts: fields! { "first_use": self.chain.other(*first)? }, ..plain }
            }
            Reason::Upgraded { by: upgrade, .. } | Reason::OtherVersion { set_at: upgrade, .. } => {
                Cause { facts: fields! { "upgrade": self.chain.other(*upgrade)? }, ..plain }
            }
            Reason::Undefined { namespace } if namespace == LSCC => Cause::of(
                "It invokes or writes to \"lscc\", which takes no transactions from capability \
                 V2_0 on. Chaincodes are defined through \"_lifecycle\".",
            ),
            Reason::Lscc(refusal) => Cause {
                retry: Some("No, not before the deployment or the upgrade is corrected."),
                ..Cause::of(format!("It breaks a rule of lscc: {refusal}."))
            },
            Reason::Undefined { namespace } => self.undefined(namespace, plain)?,
            _ => form::in_detail(&reason, self.entry).map_or(plain, Cause::of),
        })
    }

    fn undefined(&self, chaincode: &str, plain: Cause) -> Result<Cause, Error> {
        let block = self.entry.position.block;
        for key in definition_keys(chaincode) {
            let entry = self.store.as_of(key.as_ref(), block)?;
            if let Some(set_at) = entry.map(|entry| entry.version).filter(|at| at.block == block) {
                return Ok(Cause {
                    words: format!(
                        "{} {set_at} defines it, which counts from the next block on.",
                        plain.words
                    ),
                    facts: fields! { "definition": self.chain.other(set_at)? },
                    retry: Some("Yes, as a new transaction: the chaincode is defined now."),
                });
            }
        }
        Ok(plain)
    }

    /// A sparse peer's store or a feeder's has verdicts on chaincodes whose past it cannot show.
    fn lacks_history_of(&self, chaincode: &str) -> bool {
        self.chain.report().is_some_and(|report| {
            report.filter.as_ref().is_some_and(|filter| !filter.holds(chaincode))
                || report.missing_history().next().is_some()
        })
    }

    /// Looks through the key's versions, newest first.
    fn versions_of<T>(
        &self,
        key: KeyRef,
        look: impl FnOnce(&mut dyn Iterator<Item = ledger::Entry>) -> T,
    ) -> Result<T, Error> {
        let end = [key.name, &[0]].concat();
        let range = KeyRange { namespace: key.namespace, start: key.name, end: Some(&end) };
        let mut failure = None;
        let history = self.store.history(range, key.collection)?;
        let seen = look(
            &mut history
                .map_while(|item| item.map_err(|error| failure = Some(error)).ok())
                .map(|(_, entry)| entry),
        );
        failure.map_or(Ok(seen), |error| Err(error.into()))
    }
}
