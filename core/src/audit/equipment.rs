//! The threads and tables of one process, and how its memory is shared out.

use std::num::NonZeroUsize;
use std::thread;

use fabreplay_crypto::Crypto;

use super::{Error, Options};
use crate::engine::Tools;
use crate::meters;
use crate::rules::Plugins;
use crate::store::ChannelStore;

/// Shares of the memory budget, in eighths. Identities get half of one, and the rest is headroom
/// for the allocator.
const TABLE_SHARE: usize = 1;
const WINDOW_SHARE: usize = 1;
const STORE_SHARE: usize = 4;

pub(crate) struct Equipment {
    crypto: Crypto,
    plugins: Plugins,
    workers: rayon::ThreadPool,
    /// How many channels are worked on at once.
    pub lanes: usize,
    /// An eighth of the memory for each of them.
    memory_unit: usize,
}

impl Equipment {
    pub fn new(options: &Options, channels: usize) -> Result<Self, Error> {
        let threads = options.threads.or(thread::available_parallelism().ok());
        let threads = threads.map_or(1, NonZeroUsize::get);
        let lanes = channels.min(threads);
        let meters = options.meters.clone();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.start_handler(move |_| meters::measure_thread(meters.clone()));
        Ok(Self {
            crypto: Crypto::new(options.crypto, options.memory_bytes / 8 * TABLE_SHARE),
            plugins: options.plugins.clone(),
            workers: pool.build().map_err(|error| Error::Threads(error.to_string()))?,
            lanes,
            memory_unit: options.memory_bytes / 8 / lanes,
        })
    }

    /// For the stores of one lane.
    pub fn store_bytes(&self) -> usize {
        self.memory_unit * STORE_SHARE
    }

    pub fn tools<'a>(&'a self, store: &'a ChannelStore) -> Tools<'a> {
        Tools {
            crypto: &self.crypto,
            plugins: &self.plugins,
            store,
            workers: &self.workers,
            window_bytes: (self.memory_unit * WINDOW_SHARE).max(1),
            identity_bytes: self.memory_unit / 2,
            trace: None,
        }
    }
}
