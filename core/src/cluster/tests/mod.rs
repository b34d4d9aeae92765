//! Whole clusters in one process, with real threads and stores.

mod ledgers;
mod reads;
mod regrouping;
mod sparse_blocks;
mod stops;
mod traces;

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::RwLock;
use tempfile::TempDir;

use super::*;
use crate::ledger::{Block, Transaction};
use crate::testing::{Ledger, dealt};
use crate::{ChannelReport, Error, Options};

#[derive(Default)]
struct Switchboard(RwLock<Vec<Weak<Peer>>>);

impl Transport for Switchboard {
    fn call(&self, rank: usize, route: Route, request: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let peer = self.0.read().get(rank).and_then(Weak::upgrade);
        let peer = peer.ok_or(Refusal::Unreachable("it is not running".into()))?;
        peer.handle(route, &request)
    }
}

/// How the peers come by their blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Supply {
    ReadFull,
    SentFull,
    SentSparse,
    /// From the folders that [`Site::write_sparse_blocks`] has filled.
    ReadSparse,
}

/// A ledger, and a place for the stores of a cluster that replays it.
struct Site {
    source: TempDir,
    folder: TempDir,
    division: Division,
    key: FeederKey,
    switchboard: Arc<Switchboard>,
    options: Options,
    settings: Settings,
    is_traced: bool,
}

impl Site {
    fn new(blocks: &[Block], peers: usize) -> Self {
        let channel = Transaction::decode(blocks[0].parts().envelopes[0]).header.channel_id;
        let key = FeederKey::generate().unwrap();
        let division = Division::new(channel, &dealt(blocks, peers), peers - 1).unwrap();
        Self {
            source: Ledger::of(blocks).save(),
            folder: TempDir::new().unwrap(),
            division: division.fed_by(key.public()),
            key,
            is_traced: false,
            switchboard: Arc::default(),
            options: Options { threads: 1.try_into().ok(), ..Options::default() },
            settings: Settings { patience: Duration::from_secs(120), ..Settings::default() },
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn sources(&self) -> Vec<PathBuf> {
        vec![self.source.path().into()]
    }

    fn write_sparse_blocks(&self) -> ChannelReport {
        let (division, out) = (&self.division, self.path("sparse"));
        feed_files(division, &self.sources(), &self.key, &out, &self.options)
            .unwrap()
            .channels
            .remove(0)
    }

    fn open(&self, rank: usize, supply: Supply, stays: bool) -> Result<Arc<Peer>, Error> {
        let sources = match supply {
            Supply::ReadFull => self.sources(),
            Supply::ReadSparse => vec![self.path(&format!("sparse/peer-{rank}"))],
            Supply::SentFull | Supply::SentSparse => Vec::new(),
        };
        let (store, division) = (self.path(&format!("peer-{rank}")), self.division.clone());
        let (options, settings) =
            (self.options.clone(), Settings { stays, ..self.settings.clone() });
        let trace = self.is_traced.then(|| self.path(&format!("trace-{rank}")));
        let (options, transport) = (Options { trace, ..options }, self.switchboard.clone());
        let peer =
            Arc::new(Peer::open(division, rank, &store, &sources, options, settings, transport)?);
        let mut peers = self.switchboard.0.write();
        peers.resize(self.division.peers(), Weak::new());
        peers[rank] = Arc::downgrade(&peer);
        Ok(peer)
    }

    /// Runs these peers beside `meanwhile`, and gives its result and their reports.
    fn with_peers<T>(
        &self,
        ranks: impl IntoIterator<Item = usize>,
        (supply, stays): (Supply, bool),
        meanwhile: impl FnOnce() -> T,
    ) -> (T, Vec<ChannelReport>) {
        /// A failed assertion must not leave the peers serving.
        struct Release<'a>(&'a Site, bool);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                let ranks = (0..self.0.division.peers()).filter(|_| self.1);
                let channel = self.0.division.channel();
                ranks.for_each(|rank| _ = release(&*self.0.switchboard, channel, rank));
            }
        }
        let peers: Vec<_> =
            ranks.into_iter().map(|r| self.open(r, supply, stays).unwrap()).collect();
        thread::scope(|threads| {
            let running: Vec<_> = peers.iter().map(|peer| threads.spawn(|| peer.run())).collect();
            let result = (meanwhile, Release(self, stays));
            let (result, release) = (result.0(), result.1);
            drop(release);
            let reports = running.into_iter().map(|peer| peer.join().unwrap().unwrap().unwrap());
            (result, reports.map(|mut report| report.channels.remove(0)).collect())
        })
    }

    fn conduct(&self, supply: Supply) -> Result<ChannelReport, Error> {
        let options = Options { verdicts: Some(self.path("verdicts")), ..self.options.clone() };
        let key = Some(&self.key).filter(|_| supply == Supply::SentSparse);
        let (division, store, transport) =
            (&self.division, self.path("ledger"), &*self.switchboard);
        let conducted =
            conduct(division, &self.sources(), &store, key, &options, &self.settings, transport);
        Ok(conducted?.0.channels.remove(0))
    }

    /// The feeder's report on a run of all peers.
    fn run(&self, supply: Supply) -> ChannelReport {
        self.with_peers(0..self.division.peers(), (supply, true), || self.conduct(supply).unwrap())
            .0
    }

    /// The peers' reports on a run with no feeder.
    fn run_alone(
        &self,
        ranks: impl IntoIterator<Item = usize>,
        supply: Supply,
    ) -> Vec<ChannelReport> {
        self.with_peers(ranks, (supply, false), || ()).1
    }
}

#[test]
fn a_chaincode_has_one_owner_and_the_definitions_have_none() {
    let refusal = |lists: &[&[&str]], others| {
        let lists = lists.iter().map(|names| names.iter().map(|name| (*name).into()).collect());
        Division::new("c", &lists.collect::<Vec<_>>(), others).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(&[&["a", "b"], &["b"]], 0),
        r#"chaincode "b" has two owners, peer 0 and peer 1"#
    );
    assert!(refusal(&[&["_lifecycle"]], 0).contains("every peer holds it"));
    assert!(refusal(&[&["a"]], 1).contains("no peer 1"));
    assert!(refusal(&[], 0).contains("from 1 to 64"));
}
