//! The least that each stage could cost here: its bare operation on the ledger's own bytes, on one
//! thread, with every table built and nothing else to do.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{Read, Write};
use std::iter::from_fn;
use std::path::{Path, PathBuf};

use cpu_time::ThreadTime;
use fabreplay_crypto::{Crypto, KeyKind, MessageHash, Messages, Mode, Signed, SigningKey, sha256};
use prost::encoding::decode_varint;

use crate::support::{Result, scratch};

const SAMPLE_TRANSACTIONS: usize = 2_000;
const BUFFER_BYTES: usize = 256 << 10;
const TABLE_BUDGET_BYTES: usize = 128 << 20;
const REPEATS: usize = 5;

/// Microseconds of CPU time for each transaction, by stage.
pub struct Floor([(&'static str, f64); 5]);

impl Floor {
    pub fn measure(blocks: &Path, transactions: f64, store_bytes: u64) -> Result<Self> {
        let files = fs::read_dir(blocks)?.map(|entry| Ok(entry?.path()));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        files.sort();
        let first_file = fs::read(files.first().ok_or("no block files")?)?;
        let sample = last_blocks(&first_file);
        let decode = || sample.iter().flatten().map(|envelope| Parts::of(envelope));
        let decoded: Vec<_> = decode().flatten().collect();
        if decoded.is_empty() {
            return Err("the first block file has no transaction to measure the floor on".into());
        }
        let (crypto, sampled) = (Crypto::new(Mode::Auto, TABLE_BUDGET_BYTES), decoded.len() as f64);
        let walk = || {
            decode().for_each(|parts| _ = black_box(parts));
            Ok(())
        };
        Ok(Self([
            ("read", least(REPEATS, || read(&files))? / transactions),
            ("decode", least(REPEATS, walk)? / sampled),
            ("hash", hash(&crypto, &sample, &decoded)? / sampled),
            ("verify", verify(&crypto, &decoded, transactions)? / sampled),
            ("checkpoint", least(REPEATS, || write(store_bytes))? / transactions),
        ]))
    }

    pub fn of(&self, stage: &str) -> Option<f64> {
        self.0.iter().find(|(name, _)| *name == stage).map(|(_, each)| *each)
    }

    pub fn total(&self) -> f64 {
        self.0.iter().map(|(_, each)| each).sum()
    }
}

/// The microseconds of the quickest repeat.
fn least(repeats: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..repeats).try_fold(f64::INFINITY, |least, _| {
        let start = ThreadTime::now();
        work().map(|()| least.min(start.elapsed().as_secs_f64() * 1e6))
    })
}

fn read(files: &[PathBuf]) -> Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    for path in files {
        let mut file = File::open(path)?;
        while file.read(&mut buffer)? > 0 {}
    }
    Ok(())
}

fn write(bytes: u64) -> Result<()> {
    let (folder, buffer) = (scratch()?, vec![1; BUFFER_BYTES]);
    let mut file = File::create(folder.path().join("bytes"))?;
    (0..bytes.div_ceil(BUFFER_BYTES as u64)).try_for_each(|_| file.write_all(&buffer))?;
    Ok(file.sync_data()?)
}

fn hash(crypto: &Crypto, blocks: &[Vec<&[u8]>], transactions: &[Parts]) -> Result<f64> {
    let mut messages = Messages::default();
    blocks.iter().for_each(|envelopes| messages.push(envelopes.iter().copied()));
    transactions.iter().flat_map(|tx| tx.hashed).for_each(|parts| messages.push(parts));
    least(REPEATS, || {
        black_box(crypto.sha256_batch(&messages));
        Ok(())
    })
}

/// The same messages, signed anew with a P-256 key for each signer. They are verified about as
/// often as the ledger has signatures, so that the tables grow as wide as in its replay.
fn verify(crypto: &Crypto, sample: &[Parts], transactions: f64) -> Result<f64> {
    let signed = sample.iter().flat_map(|tx| &tx.signed);
    let mut keys = HashMap::new();
    for (signer, _) in signed.clone() {
        let new_key = || SigningKey::from_seed(KeyKind::P256, sha256(&[signer]));
        keys.entry(signer).or_insert_with(new_key);
    }
    let requests: Vec<_> = signed.map(|(signer, parts)| (&keys[signer], *parts)).collect();
    let signatures = crypto.sign_batch(&requests);
    let claims = requests.iter().zip(&signatures).map(|(&(key, parts), signature)| Signed {
        key: key.public_key(),
        hash: MessageHash::Sha256,
        parts,
        signature,
    });
    let claims: Vec<_> = claims.collect();
    least(REPEATS.max(transactions as usize / sample.len()), || {
        let all_hold = crypto.verify_batch(&claims).into_iter().all(|holds| holds);
        if all_hold { Ok(()) } else { Err("a signature of our own does not hold".into()) }
    })
}

/// The envelopes of the last blocks of a block file.
fn last_blocks(mut file: &[u8]) -> Vec<Vec<&[u8]>> {
    let blocks = from_fn(|| {
        let record = &mut prefixed(&mut file)?;
        let _header = (decode_varint(record).ok()?, prefixed(record)?, prefixed(record)?);
        (0..decode_varint(record).ok()?).map(|_| prefixed(record)).collect::<Option<Vec<_>>>()
    });
    let mut count = 0;
    let is_wanted = |envelopes: &Vec<_>| {
        count += envelopes.len();
        count - envelopes.len() < SAMPLE_TRANSACTIONS
    };
    Vec::from_iter(blocks).into_iter().rev().take_while(is_wanted).collect()
}

type Message<'a> = [&'a [u8]; 3];

/// What Fabric's rules oblige a peer to hash and to verify in one transaction.
struct Parts<'a> {
    /// For its id, and for its proposal.
    hashed: [Message<'a>; 2],
    /// Each after its signer.
    signed: Vec<(&'a [u8], Message<'a>)>,
}

impl<'a> Parts<'a> {
    /// Fields are taken in the order in which Fabric's clients write them.
    fn of(envelope: &'a [u8]) -> Option<Self> {
        let [payload, _] = first_two(envelope)?;
        let [headers, data] = first_two(payload)?;
        let [channel_header, signature_header] = first_two(headers)?;
        let [creator, nonce] = first_two(signature_header)?;
        let [action_header, action] = first_two(fields(data).next()?)?;
        let [proposal, endorsed] = first_two(action)?;
        let mut endorsed = fields(endorsed);
        let response = endorsed.next()?;
        let endorsers = endorsed.filter_map(|endorsement| fields(endorsement).next());
        let mut signed = vec![(creator, [payload, &[], &[]])];
        signed.extend(endorsers.map(|endorser| (endorser, [response, endorser, &[]])));
        let hashed = [[nonce, creator, &[]], [channel_header, action_header, proposal]];
        Some(Self { hashed, signed })
    }
}

fn first_two(message: &[u8]) -> Option<[&[u8]; 2]> {
    let mut fields = fields(message);
    Some([fields.next()?, fields.next()?])
}

/// Of a message whose fields all have a length.
fn fields(mut message: &[u8]) -> impl Iterator<Item = &[u8]> {
    from_fn(move || decode_varint(&mut message).ok().and_then(|_| prefixed(&mut message)))
}

fn prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = decode_varint(bytes).ok()?;
    bytes.split_off(..length as usize)
}
