//! What a peer checks before it accepts a block (`VerifyBlock`).

use fabreplay_crypto::Crypto;

use super::Manifest;
use super::credentials::{Signature, verify_claims};
use crate::channel::{ChannelConfig, PolicyResult};
use crate::ledger::proto::wire::{self, Reader, Value};
use crate::ledger::{BlockParts, Hash, Part, Transaction, header_bytes};

/// The first thing for which a peer would refuse a block, apart from its place in the chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum BlockFault {
    DataHash,
    /// The data hash does not fix where an envelope ends, so each must have one encoding.
    Envelope {
        index: usize,
    },
    Signatures(String),
    Empty,
    OtherChannel,
    /// A sparse block that its manifest does not vouch for.
    Sparse {
        index: Option<usize>,
        problem: &'static str,
    },
    Config {
        index: usize,
        problem: String,
    },
}

/// A block, its decoded entries, and the configuration before it if that is known.
pub(crate) type BlockToCheck<'a> =
    (&'a BlockParts<'a>, &'a [Transaction<'a>], Option<&'a ChannelConfig>);

/// `data_hashes` are those that the caller has worked out from each block's envelopes.
pub(crate) fn check_blocks(
    blocks: &[BlockToCheck],
    data_hashes: &[Hash],
    crypto: &Crypto,
) -> Vec<Option<BlockFault>> {
    assert_eq!(blocks.len(), data_hashes.len());
    let results = blocks.iter().zip(data_hashes).zip(check_signatures(blocks, crypto));
    results
        .map(|((&(block, transactions, config), &data_hash), signatures)| {
            if block.header.data_hash != data_hash {
                let is_sparse = Manifest::is_in(block) && block.envelopes.contains(&&[][..]);
                let problem = "it is a sparse block, which only a peer of its plan can check";
                return Some(match is_sparse {
                    true => BlockFault::Sparse { index: None, problem },
                    false => BlockFault::DataHash,
                });
            }
            check_envelopes(transactions)
                .and(signatures)
                .and_then(|()| check_content(transactions, config))
                .err()
        })
        .collect()
}

fn check_signatures(blocks: &[BlockToCheck], crypto: &Crypto) -> Vec<Result<(), BlockFault>> {
    // Nobody signs a genesis block.
    let configs = || blocks.iter().map(|(block, _, config)| config.filter(|_| block.number() > 0));
    let headers: Vec<_> = blocks.iter().map(|(block, ..)| header_bytes(&block.header)).collect();
    let listed: Vec<_> = configs()
        .zip(blocks)
        .map(|(config, (block, ..))| config.map_or(Ok(Vec::new()), |c| c.block_signatures(block)))
        .collect();
    let mut signatures: Vec<Vec<_>> = listed
        .iter()
        .map(|list| list.iter().flatten().map(|s| Signature::unverified(s.identity.clone())))
        .map(Iterator::collect)
        .collect();
    let claims =
        signatures.iter_mut().zip(&listed).zip(&headers).flat_map(|((all, list), header)| {
            let pairs = all.iter_mut().zip(list.iter().flatten());
            pairs.map(move |(result, s)| (result, [s.value, s.header, &header[..]], s.signature))
        });
    verify_claims(claims, crypto);

    let results = configs().zip(&listed).zip(&signatures).map(|((config, list), signatures)| {
        let Some(config) = config else { return Ok(()) };
        let signers: Vec<_> = signatures.iter().map(Signature::signer).collect();
        let policy = config.block_policy();
        Err(BlockFault::Signatures(match list {
            Err(error) => format!("its signatures do not decode: {error}"),
            Ok(_) if config.evaluate(policy, &signers) == PolicyResult::Met => return Ok(()),
            Ok(_) if signers.is_empty() => "no orderer has signed it".into(),
            Ok(_) => format!(
                "its signatures do not meet the orderers' policy: {}",
                config.explain(policy, &signers)
            ),
        }))
    });
    results.collect()
}

/// `VerifyTransactionsAreWellFormed`, which excuses a configuration block.
fn check_envelopes(transactions: &[Transaction]) -> Result<(), BlockFault> {
    if matches!(transactions, [only] if only.is_config()) {
        return Ok(());
    }
    let malformed = transactions.iter().position(|tx| !encodes_to_itself(tx));
    malformed.map_or(Ok(()), |index| Err(BlockFault::Envelope { index }))
}

/// Go writes the payload, the signature and then any unknown fields, each with a shortest tag.
fn encodes_to_itself(tx: &Transaction) -> bool {
    if tx.broken_part == Some(Part::Envelope) {
        return false;
    }
    let mut reader = Reader(tx.bytes);
    for known in [1, 2] {
        let before = reader.0.len();
        let Ok(Some((number, Value::Bytes(bytes)))) = reader.field() else { return false };
        let shortest = 1 + wire::varint_length(bytes.len() as u64) + bytes.len();
        if number != known || bytes.is_empty() || before - reader.0.len() != shortest {
            return false;
        }
    }
    while !reader.0.is_empty() {
        let mut after_tag = reader;
        let tag_length = after_tag.varint().map(wire::varint_length);
        if tag_length != Ok(reader.0.len() - after_tag.0.len())
            || matches!(reader.field(), Err(_) | Ok(Some((1 | 2, Value::Bytes(_)))))
        {
            return false;
        }
    }
    true
}

fn check_content(
    transactions: &[Transaction],
    config: Option<&ChannelConfig>,
) -> Result<(), BlockFault> {
    let first = transactions.first().ok_or(BlockFault::Empty)?;
    if config.is_some_and(|config| first.header.channel_id != config.channel_id()) {
        return Err(BlockFault::OtherChannel);
    }
    Ok(())
}
