//! Follows the channel's configuration from block to block.
//!
//! A configuration block needs no state, so it is judged here, before the next block is let in.
//! That is the pipeline's barrier: nothing is ever prepared under an outdated configuration.

use std::sync::Arc;

use fabreplay_crypto::Crypto;

use crate::channel::{ChannelConfig, ConfigError};
use crate::ledger::{Block, StateDb, Transaction};
use crate::rules::{Seat, check_credentials};

pub(crate) struct Intake {
    config: Option<Arc<ChannelConfig>>,
    /// Whether the state before the next block is known.
    has_state: bool,
    state_db: StateDb,
    seat: Option<Arc<Seat>>,
    trusts_recorded: bool,
}

pub(crate) struct Received {
    pub block: Block,
    /// The configuration before the block, if it is known. A genesis block has its own.
    pub config: Option<Arc<ChannelConfig>>,
    /// Without state, and on a system channel, only the block itself is checked.
    pub is_judged: bool,
    pub state_db: StateDb,
    /// A full peer has none.
    pub seat: Option<Arc<Seat>>,
    /// Whether the block's flags, if it has any, are to be taken as they are.
    pub trusts_recorded: bool,
    /// A peer has accepted it and saved it as open, perhaps under another feeder's key.
    pub was_saved: bool,
    pub reconfiguration: Option<Reconfiguration>,
}

/// What came of a block's configuration transaction.
pub(crate) struct Reconfiguration {
    pub error: Option<ConfigError>,
    /// The sequence number of the new configuration. An audit carries on under one that is sound
    /// in itself, however it came about.
    pub applied: Option<u64>,
}

impl Intake {
    /// For a run with no state so far. It gets one if it starts with a genesis block.
    pub fn new() -> Self {
        Self {
            config: None,
            has_state: false,
            state_db: StateDb::default(),
            seat: None,
            trusts_recorded: false,
        }
    }

    /// For a run on top of a state whose configuration this is.
    pub fn resuming(config: ChannelConfig) -> Self {
        Self { config: Some(config.into()), has_state: true, ..Self::new() }
    }

    /// For a peer with this database.
    pub fn on(self, state_db: StateDb) -> Self {
        Self { state_db, ..self }
    }

    /// For a sparse peer, if there is a seat.
    pub fn seated(self, seat: Option<Seat>) -> Self {
        Self { seat: seat.map(Arc::new), ..self }
    }

    pub fn trusting(self, trusts_recorded: bool) -> Self {
        Self { trusts_recorded, ..self }
    }

    pub(super) fn config_sequence(&self) -> Option<u64> {
        self.config.as_deref().map(ChannelConfig::sequence)
    }

    pub fn receive(&mut self, block: Block, crypto: &Crypto) -> Received {
        let mut config = self.config.clone();
        let reconfiguration = match block.parts().envelopes[..] {
            [only] => self.reconfigure(&Transaction::decode_headers_only(only), crypto),
            _ => None,
        };
        if block.number() == 0 {
            config.clone_from(&self.config);
            self.has_state = config.is_some();
        }
        let is_judged = self.has_state && config.as_ref().is_some_and(|c| !c.is_system_channel());
        let (state_db, seat, trusts_recorded) =
            (self.state_db, self.seat.clone(), self.trusts_recorded);
        Received {
            block,
            config,
            is_judged,
            state_db,
            seat,
            trusts_recorded,
            was_saved: false,
            reconfiguration,
        }
    }

    fn reconfigure(&mut self, tx: &Transaction, crypto: &Crypto) -> Option<Reconfiguration> {
        if !tx.is_config() {
            return None;
        }
        let as_given = || ChannelConfig::from_envelope(tx.header.channel_id, tx.data);
        let outcome = match &self.config {
            None => as_given(),
            Some(old) if check_credentials(&[(tx, old)], crypto)[0].envelope_fault.is_some() => {
                return None;
            }
            Some(old) => old.updated(tx.data),
        };
        let (new, error) = match outcome {
            Ok(new) => (Some(new), None),
            Err(error) => (as_given().ok(), Some(error)),
        };
        let applied = new.as_ref().map(ChannelConfig::sequence);
        self.config = new.map(Arc::new).or(self.config.take());
        Some(Reconfiguration { error, applied })
    }
}
