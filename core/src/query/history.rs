//! The history of some keys: what the state recorded, joined block by block with the index of
//! writes, which knows who did it and who tried in vain.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::Arc;
use std::vec;

use super::commits::{Commit, Commits, END_OF_BLOCK, Order};
use super::{Action, Event, Keys, Ledger, Metadata, Origin};
use crate::Error;
use crate::ledger::proto::DecodeError;
use crate::ledger::{Change, Code, KeyRef};
use crate::store::{Bookmark, Journal, StoreError, StoredTransaction, WriteSearch};

/// The share of the memory budget in which changes are sorted. The store's caches have the rest.
const SORTING_SHARE: usize = 4;

/// What a history covers. Start from the default and assign to its fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HistoryOptions {
    /// The first block to cover. By default, also the versions that came with a snapshot.
    pub from: Option<u64>,
    /// The last block to cover. By default, the ledger's last.
    pub through: Option<u64>,
    /// By default the newest comes first, as on a peer.
    pub oldest_first: bool,
    /// Also list what invalid transactions tried to change.
    pub failed: bool,
}

impl Ledger {
    /// What happened to the keys, by block and transaction, and within one transaction by key.
    ///
    /// Events are read as they are asked for, so [`Iterator::take`] saves work. The iterator ends
    /// after an error.
    pub fn history<'a>(
        &'a self,
        keys: &'a Keys,
        options: &HistoryOptions,
    ) -> Result<impl Iterator<Item = Result<Event, Error>> + use<'a>, Error> {
        self.require_state_of(Some(keys.range().namespace))?;
        let last = self.block_or_last(options.through)?;
        let first = options.from.map_or(Ok(0), |from| self.block_or_last(Some(from)))?;
        self.require_history(Some(keys.range().namespace), first.saturating_sub(1))?;
        let order = if options.oldest_first { Order::OldestFirst } else { Order::NewestFirst };
        let (journal, sorting_bytes) = (self.store().journal()?, self.memory_bytes / SORTING_SHARE);
        let mut to_search = if options.failed { journal.bookmarks(first..=last)? } else { vec![] };
        to_search.sort_by_key(|bookmark| order.rank(bookmark.block));
        Ok(History {
            walk: Some(Walk {
                search: keys.search(),
                order,
                commits: Commits::new(self.store(), keys, first..=last, order, sorting_bytes)?,
                journal,
                to_search: to_search.into_iter().peekable(),
            }),
            of_block: Vec::new().into_iter(),
        })
    }
}

struct History<'a> {
    /// `None` after an error.
    walk: Option<Walk<'a>>,
    of_block: vec::IntoIter<Event>,
}

impl Iterator for History<'_> {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(event) = self.of_block.next() {
                return Some(Ok(event));
            }
            match self.walk.as_mut()?.next_block().transpose()? {
                Ok(events) => self.of_block = events.into_iter(),
                Err(error) => {
                    self.walk = None;
                    return Some(Err(error.into()));
                }
            }
        }
    }
}

struct Walk<'a> {
    search: WriteSearch<'a>,
    order: Order,
    commits: Commits<'a>,
    journal: Journal<'a>,
    /// The blocks in which to look for failed attempts.
    to_search: Peekable<vec::IntoIter<Bookmark>>,
}

/// What one transaction listed for one key.
struct Attempt {
    action: Action,
    value: Option<Vec<u8>>,
    metadata: Metadata,
}

impl Walk<'_> {
    fn next_block(&mut self) -> Result<Option<Vec<Event>>, StoreError> {
        let order = self.order;
        let next = [self.commits.next_block()?, self.to_search.peek().map(|next| next.block)];
        let Some(block) = next.into_iter().flatten().min_by_key(|&block| order.rank(block)) else {
            return Ok(None);
        };
        let commits = self.commits.take_block(block)?;
        let transactions = self.transactions(block, &commits)?;
        let events = join(&self.search, commits, &transactions);
        let mut events = events.map_err(|_| self.journal.undecodable())?;
        // The sort is stable, and each transaction's events are already in the order of their keys.
        events.sort_by_key(|event| order.rank(event.tx.unwrap_or(END_OF_BLOCK)));
        Ok(Some(events))
    }

    /// Those behind the commits, and the failed attempts if they are wanted.
    fn transactions(
        &mut self,
        block: u64,
        commits: &[Commit],
    ) -> Result<Vec<StoredTransaction>, StoreError> {
        let searched = self.to_search.next_if(|next| next.block == block);
        let bookmark = if searched.is_some() { searched } else { self.journal.bookmark(block)? };
        let Some(bookmark) = bookmark else { return Ok(Vec::new()) };
        let writers = commits.iter().map(|commit| commit.position.tx);
        self.journal.pick(bookmark, writers, searched.map(|_| &self.search))
    }
}

fn join(
    search: &WriteSearch,
    commits: Vec<Commit>,
    transactions: &[StoredTransaction],
) -> Result<Vec<Event>, DecodeError> {
    let (mut events, mut valid) = (Vec::with_capacity(commits.len()), BTreeMap::new());
    for transaction in transactions {
        let (origin, attempts) =
            (Arc::new(Origin::of(transaction)), attempts(search, transaction)?);
        let position = transaction.position;
        if origin.code == Code::VALID {
            valid.insert(position.tx, (origin, attempts));
            continue;
        }
        events.extend(attempts.into_iter().map(|(key, attempt)| Event {
            block: position.block,
            tx: Some(position.tx),
            key,
            action: attempt.action,
            value: attempt.value,
            metadata: attempt.metadata,
            expires_after: None,
            origin: Some(origin.clone()),
        }));
    }
    for Commit { position, key, entry } in commits {
        let (writer, entry) = (valid.get(&position.tx), entry.as_ref());
        let listed = writer.and_then(|(_, attempts)| attempts.get(&key));
        let value = entry.and_then(|entry| entry.value.as_deref()).map(Vec::from);
        events.push(Event {
            block: position.block,
            tx: entry.map(|_| position.tx),
            action: match (entry, listed, &value) {
                (None, ..) => Action::Expire,
                (_, Some(listed), _) => listed.action,
                (_, None, Some(_)) => Action::Write,
                (_, None, None) => Action::Delete,
            },
            key,
            value,
            metadata: entry.map(Metadata::of).unwrap_or_default(),
            expires_after: entry.and_then(|entry| entry.expires_after),
            origin: writer.map(|(origin, _)| origin.clone()),
        });
    }
    Ok(events)
}

fn attempts(
    search: &WriteSearch,
    transaction: &StoredTransaction,
) -> Result<BTreeMap<Vec<u8>, Attempt>, DecodeError> {
    let mut attempts = BTreeMap::new();
    for set in transaction.sets.iter().filter(|set| set.namespace == search.namespace()) {
        let set = set.decode()?;
        for (key, change) in set.changes().filter(|(key, _)| search.covers(*key)) {
            attempts.entry(key.name.to_vec()).or_insert_with(Attempt::new).add(change);
        }
        for collection in &set.collections {
            for write in collection.hashed.writes.iter().filter(|write| write.is_purge) {
                let (collection, name) = (Some(collection.name), write.key_hash);
                if search.covers(KeyRef { namespace: set.name, collection, name })
                    && let Some(attempt) = attempts.get_mut(name)
                    && attempt.action == Action::Delete
                {
                    attempt.action = Action::Purge;
                }
            }
        }
    }
    Ok(attempts)
}

impl Attempt {
    fn new() -> Self {
        Self { action: Action::SetMetadata, value: None, metadata: Metadata::default() }
    }

    /// A delete outweighs whatever else is listed for the key.
    fn add(&mut self, change: Change) {
        match change {
            _ if matches!(self.action, Action::Delete | Action::Purge) => {}
            Change::Delete => *self = Self { action: Action::Delete, ..Self::new() },
            Change::Value(value) => (self.action, self.value) = (Action::Write, Some(value.into())),
            Change::Metadata(entries) => self.metadata = Metadata::listing(entries),
        }
    }
}
