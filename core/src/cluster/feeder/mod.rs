//! The feeder: checks each full block once, and gives each peer what it needs of it.

mod board;
mod conductor;
mod files;
mod liaison;

use std::iter::from_fn;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use fabreplay_crypto::Crypto;
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use ring::signature::{Ed25519KeyPair, KeyPair};

pub(super) use self::board::Board;
pub use self::conductor::conduct;
pub use self::files::feed_files;
use super::lookahead::{Bell, Lookahead, lookahead};
use super::{ClusterError, Division};
use crate::Error;
use crate::audit::{Arrival, Ending, Keeper};
use crate::engine::{PREPARE_TRANSACTIONS, PreparedBlock, Tools, next_batch};
use crate::ledger::proto::wire::put_length_prefixed;
use crate::ledger::{BlockParts, Transaction};
use crate::rules::{Manifest, Peers, Summary};

/// The Ed25519 key that signs sparse blocks. Whoever has it can make the peers believe anything.
pub struct FeederKey {
    seed: [u8; 32],
    pub(super) pair: Ed25519KeyPair,
}

impl FeederKey {
    /// A new key, from the system's random numbers.
    pub fn generate() -> Result<Self, Error> {
        let seed = generate(&SystemRandom::new()).map_err(|_| ClusterError::NoRandomness)?;
        Ok(Self::from_seed(seed.expose()))
    }

    /// The key with this [`Self::seed`].
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self { seed, pair: Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes do") }
    }

    /// The secret.
    pub fn seed(&self) -> [u8; 32] {
        self.seed
    }

    /// What the peers know it by.
    pub fn public(&self) -> [u8; 32] {
        self.pair.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes")
    }
}

/// Makes full blocks into what the peers are given.
#[derive(Clone, Copy)]
pub(super) struct Packer<'a> {
    division: &'a Division,
    /// Without one, blocks stay full.
    key: Option<&'a FeederKey>,
}

/// A signed manifest, and the peers that need each envelope.
pub(super) struct Packing(Option<(Vec<u8>, Mutex<Readers>)>);

/// With the count of moves after which they hold.
type Readers = (u64, Arc<[Peers]>);

fn readers(division: &Division, summaries: &[Summary]) -> Readers {
    (division.moves(), summaries.iter().map(|it| division.owners.readers(it)).collect())
}

impl<'a> Packer<'a> {
    pub fn new(division: &'a Division, key: Option<&'a FeederKey>) -> Result<Self, Error> {
        if key.is_some_and(|key| Some(key.public()) != division.feeder) {
            return Err(ClusterError::OtherFeeder.into());
        }
        Ok(Self { division, key })
    }

    /// The block must have been checked.
    pub fn pack(
        self,
        block: &BlockParts,
        transactions: &[Transaction],
        crypto: &Crypto,
    ) -> Packing {
        Packing(self.key.map(|key| {
            let summaries: Vec<_> = transactions.iter().map(Summary::of).collect();
            (
                Manifest::sign(block, &summaries, &key.pair, crypto),
                readers(self.division, &summaries).into(),
            )
        }))
    }
}

impl Packing {
    /// Adds the block's record for one peer. Chaincodes may have moved since it was packed.
    pub fn write(
        &self,
        (block, transactions): (&BlockParts, &[Transaction]),
        (division, rank): (&Division, usize),
        out: &mut Vec<u8>,
    ) {
        let body = match &self.0 {
            Some((slot, known)) => {
                let mut known = known.lock();
                if known.0 != division.moves() {
                    *known =
                        readers(division, &Vec::from_iter(transactions.iter().map(Summary::of)));
                }
                let readers = known.1.clone();
                drop(known);
                Manifest::thin(block, slot, |tx| readers[tx].contains(rank))
            }
            None => block.to_record_body(),
        };
        put_length_prefixed(out, &body);
    }
}

/// A full block whose hashes and orderers' signatures have been checked.
struct Checked {
    prepared: PreparedBlock,
    /// Missing if the block is not sound.
    packing: Option<Packing>,
}

type Upcoming = Lookahead<(Checked, Arrival)>;

/// Runs `consume` on the blocks that the keeper's store lacks, as the workers check them.
fn with_checked_blocks(
    keeper: &mut Keeper,
    (tools, packer, bell): (Tools, Packer, &Bell),
    consume: impl FnOnce(&mut Keeper, Upcoming) -> Result<(), Error>,
) -> Result<Ending, Error> {
    let ((mut feed, arrivals), mut intake) = (keeper.open_feed(None)?, keeper.intake()?);
    let (loader, upcoming) = lookahead(tools.workers);
    let check = |(received, arrivals): (_, Vec<Arrival>)| {
        let blocks = tools.prepare(received, None).into_iter().zip(arrivals);
        let checked = blocks.map(|(prepared, arrival)| {
            let pack = || packer.pack(prepared.parts(), prepared.transactions(), tools.crypto);
            let packing = arrival.admits(&prepared).then(pack);
            (Checked { prepared, packing }, arrival)
        });
        checked.collect()
    };
    thread::scope(|threads| {
        let reader = threads.spawn(move || {
            let batches = from_fn(|| {
                let blocks = &mut (&mut feed).zip(arrivals.iter());
                let batch = next_batch(blocks, PREPARE_TRANSACTIONS, |next| &next.0)?.into_iter();
                Some(batch.map(|(block, at)| (intake.receive(block, tools.crypto), at)).unzip())
            });
            loader.run(batches, (tools.workers, bell), check);
            feed.ending
        });
        let outcome = consume(keeper, upcoming);
        let ending = reader.join().unwrap_or_else(|panic| resume_unwind(panic));
        outcome.map(|()| ending)
    })
}
