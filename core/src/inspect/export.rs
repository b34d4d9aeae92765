//! A ledger as flat tables, a row at a time.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::entry::{ChainBlock, Entry};
use super::identity::{certificate_of, msp_of};
use super::value::{IntoValue, in_hex, key_or_hash, list, named, value_or_hash};
use super::{Chain, Value};
use crate::Error;
use crate::ledger::proto::RangeResults;
use crate::ledger::{Code, KeyRef, Version};
use crate::query::{KeyState, Keys};

/// Reading a certificate is slow, and a ledger may have any number of clients.
const MAX_NAMES_REMEMBERED: usize = 4096;
/// Not null: of a column that starts with nothing but nulls, DuckDB 2.0 drops all later values.
const NO_VERSION: i128 = -1;

/// One of the tables that a ledger can be exported as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// A row for each block.
    Blocks,
    /// A row for each transaction, valid or not.
    Transactions,
    /// A row for each key that was read, each range, and each of a range's listed results.
    Reads,
    /// A row for each write that a transaction lists, valid or not.
    Writes,
    /// A row for each chaincode event.
    Events,
    /// A row for each key, public or private, as of one block.
    State,
}

/// A column of a [`Table`]. New ones are only ever added at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// In lower case, with underscores between words.
    pub name: &'static str,
    /// What its values are, where they are not null.
    pub content: Content,
}

/// What a [`Column`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Text, or bytes that are always text.
    Text,
    /// The ledger's own bytes, which need not be text.
    Bytes,
    /// Numbers, flags, times or lists.
    Other,
}

macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$(IntoValue::into_value($value)),*] };
}

type Row = Vec<Value>;

impl Table {
    /// Every table.
    pub const ALL: &[Self] =
        &[Self::Blocks, Self::Transactions, Self::Reads, Self::Writes, Self::Events, Self::State];

    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blocks => "blocks",
            Self::Transactions => "transactions",
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Events => "events",
            Self::State => "state",
        }
    }

    /// In the order of a row's values.
    pub fn columns(self) -> Vec<Column> {
        const ORIGIN: &str = "block tx txid code recorded_code";
        const KEY: &str = "chaincode collection key key_hash";
        let names: &[&str] = match self {
            Self::Blocks => &[
                "block time transactions judged valid size_bytes",
                "hash previous_hash data_hash commit_hash recorded_commit_hash",
            ],
            Self::Transactions => &[
                ORIGIN,
                "assumed type time chaincode chaincode_version function creator_msp creator_name",
                "endorser_msps size_bytes reason",
            ],
            Self::Reads => &[ORIGIN, "kind", KEY, "version_block version_tx range_end"],
            Self::Writes => &[ORIGIN, "action", KEY, "value value_hash endorsement_policy"],
            Self::Events => &[ORIGIN, "time chaincode name payload"],
            Self::State => {
                &[KEY, "value value_hash version_block version_tx endorsement_policy expires_after"]
            }
        };
        let content = |name| match name {
            "key" | "value" | "function" | "payload" => Content::Bytes,
            "block" | "tx" | "time" | "transactions" | "judged" | "valid" | "size_bytes"
            | "assumed" | "endorser_msps" | "version_block" | "version_tx" | "expires_after" => {
                Content::Other
            }
            _ => Content::Text,
        };
        let column = |name| Column { name, content: content(name) };
        names.iter().copied().flat_map(|names| names.split(' ')).map(column).collect()
    }
}

impl Chain {
    /// Hands `take` the table's rows for these blocks, in ledger order, until it breaks. The state
    /// is as of the last of them that the chain has, and needs verdicts up to there.
    pub fn export<B>(
        &self,
        table: Table,
        blocks: RangeInclusive<u64>,
        mut take: impl FnMut(&[Value]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, Error> {
        if table == Table::State {
            return self.export_state(*blocks.end(), take);
        }
        let mut names = Names::default();
        for block in self.blocks(blocks)? {
            let rows = self.rows_of(table, &block?, &mut names)?;
            if let Break(why) = rows.iter().try_for_each(|row| take(row)) {
                return Ok(Break(why));
            }
        }
        Ok(Continue(()))
    }

    fn rows_of(
        &self,
        table: Table,
        block: &ChainBlock,
        names: &mut Names,
    ) -> Result<Vec<Row>, Error> {
        let entries = self.entries(block)?;
        if table == Table::Blocks {
            return Ok(vec![block_row(block, &entries)]);
        }
        let mut rows = Vec::new();
        for entry in &entries {
            let Version { block, tx } = entry.position;
            let origin = row![block, tx, entry.txid(), entry.code(), entry.recorded];
            let mut add = |rest: Row| rows.push(origin.iter().cloned().chain(rest).collect());
            match table {
                Table::Transactions => add(transaction_row(entry, names)),
                Table::Reads => read_rows(entry, add),
                Table::Writes => entry.writes().for_each(|write| {
                    let [value, hash] = value_or_hash(write.key, write.value);
                    add([
                        row![write.action.name()],
                        key_cells(write.key),
                        row![value, hash, write.endorsement_policy()],
                    ]
                    .concat());
                }),
                Table::Events => entry.event.into_iter().for_each(|(name, payload)| {
                    add(row![entry.time, entry.chaincode, name, payload]);
                }),
                Table::Blocks | Table::State => {}
            }
        }
        Ok(rows)
    }

    fn export_state<B>(
        &self,
        last: u64,
        mut take: impl FnMut(&[Value]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, Error> {
        let channel = self.channel.clone();
        let Some(ledger) = &self.judged else {
            return Err(Error::UnknownState { channel, after: None });
        };
        let at = ledger.block_or_last(Some(last.min(*ledger.blocks().end())))?;
        if self.unjudged_blocks(last)?.next().transpose()?.is_some() {
            return Err(Error::UnknownState { channel, after: Some(at) });
        }
        for (namespace, collection) in ledger.store().partitions() {
            let collection = collection.as_deref();
            let keys = match collection {
                Some(name) => Keys::collection(&namespace, name),
                None => Keys::with_prefix(&namespace, &[]),
            };
            for state in ledger.state(&keys, Some(at))? {
                if let Break(why) = take(&state_row(&namespace, collection, &state?)) {
                    return Ok(Break(why));
                }
            }
        }
        Ok(Continue(()))
    }
}

fn state_row(namespace: &str, collection: Option<&str>, state: &KeyState) -> Row {
    let key = KeyRef { namespace, collection, name: &state.key };
    let [value, hash] = value_or_hash(key, Some(&state.value));
    let (Version { block, tx }, policy) = (state.version, state.metadata.endorsement_policy());
    [key_cells(key), row![value, hash, block, tx, policy, state.expires_after.unwrap_or(0)]]
        .concat()
}

fn key_cells(key: KeyRef) -> Row {
    let [name, hash] = key_or_hash(key);
    row![key.namespace, key.collection, name, hash]
}

fn block_row(block: &ChainBlock, entries: &[Entry]) -> Row {
    let valid = entries.iter().filter(|entry| entry.code() == Some(Code::VALID)).count();
    row![
        block.number,
        entries.first().and_then(|entry| entry.time),
        entries.len(),
        block.judged.is_some(),
        valid,
        block.size_bytes,
        in_hex(block.hash),
        in_hex(&block.previous_hash),
        in_hex(&block.data_hash),
        block.commit_hash().and_then(in_hex),
        block.recorded_commit_hash.as_ref().and_then(in_hex),
    ]
}

fn transaction_row(entry: &Entry, names: &mut Names) -> Row {
    row![
        entry.is_assumed().unwrap_or(false),
        entry.kind_name(),
        entry.time,
        named(entry.chaincode),
        named(entry.chaincode_version),
        entry.function,
        msp_of(entry.creator),
        names.of(entry.creator),
        list(entry.endorsers.iter().filter_map(|identity| msp_of(identity))),
        entry.size_bytes,
        entry.reason(),
    ]
}

fn read_rows(entry: &Entry, mut add: impl FnMut(Row)) {
    let mut add = |kind: &str, key, version: Option<Version>, end: Option<&str>| {
        let [block, tx] = version.map_or([NO_VERSION; 2], |it| [it.block.into(), it.tx.into()]);
        let [block, tx] = [block, tx].map(Value::Number);
        let end = end.map(|end| Value::Key(end.into()));
        add([row![kind], key_cells(key), row![block, tx, end]].concat());
    };
    for set in &entry.sets {
        let public = |name| KeyRef::public(set.name, name);
        for (key, version) in set.public_reads().chain(set.hashed_reads()) {
            add("key", key, version, None);
        }
        for query in &set.public.ranges {
            let kind = if query.exhausted { "range" } else { "stopped-range" };
            add(kind, public(query.start_key), None, Some(query.end_key));
            let Some(RangeResults::Raw(raw)) = &query.results else { continue };
            for read in &raw.reads {
                add("range-result", public(read.key), read.version.map(Into::into), None);
            }
        }
    }
}

/// The common names of identities.
#[derive(Default)]
struct Names(HashMap<Vec<u8>, Option<String>>);

impl Names {
    fn of(&mut self, identity: &[u8]) -> Option<String> {
        if let Some(name) = self.0.get(identity) {
            return name.clone();
        }
        if self.0.len() == MAX_NAMES_REMEMBERED {
            self.0.clear();
        }
        let name = certificate_of(identity).and_then(|certificate| certificate.name);
        self.0.insert(identity.into(), name.clone());
        name
    }
}
