//! The LEDGER argument of the commands that only look.

use std::path::PathBuf;
use std::slice;

use clap::Args;
use fabreplay_core::query::Ledger;
use fabreplay_core::{Error, Options, Pin};

use crate::exit::Failure;
use crate::judge_flags::plugins;
use crate::start_flags::StartFlags;
use crate::{memory, output};

/// LEDGER as the first argument.
#[derive(Args)]
pub struct LedgerArgs {
    /// A store, or blocks (a data folder, a block file, an archive) to replay into a temporary one
    #[arg(value_name = "LEDGER")]
    ledger: PathBuf,

    #[command(flatten)]
    flags: LedgerFlags,
}

/// How to open a ledger, for a command that takes its path in some other way.
#[derive(Args)]
pub struct LedgerFlags {
    /// The channel, where the ledger has several
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,

    /// Require block N to have this hash, in hex or base64; may be repeated
    #[arg(long, value_name = "N:HASH")]
    expect: Vec<Pin>,

    #[command(flatten)]
    start: StartFlags,

    /// The validation plug-in NAME is bound to Fabric's standard logic; may be repeated
    #[arg(long, value_name = "NAME")]
    standard_plugin: Vec<String>,

    /// The most memory to use
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = memory::parse)]
    memory: usize,
}

impl LedgerArgs {
    /// See [`LedgerFlags::open`].
    pub fn open(&self, through: Option<u64>) -> Result<Ledger, Failure> {
        self.flags.open(slice::from_ref(&self.ledger), through)
    }

    /// For a command that judges the ledger's report itself.
    pub fn open_silently(&self, through: Option<u64>) -> Result<Ledger, Error> {
        self.flags.open_by(through, |options| Ledger::open(slice::from_ref(&self.ledger), options))
    }
}

impl LedgerFlags {
    /// Replays a source no further than `through`. Warns on standard error unless the ledger is
    /// clean, and refuses one that does not meet the pins that were given.
    pub fn open(&self, paths: &[PathBuf], through: Option<u64>) -> Result<Ledger, Failure> {
        let ledger = self.open_by(through, |options| Ledger::open(paths, options))?;
        output::caveats(ledger.report()).iter().for_each(|caveat| output::warn(caveat));
        self.require_pins(ledger.report().pins_hold()).map(|()| ledger)
    }

    /// Fails if pins were given and do not hold.
    pub fn require_pins(&self, pins_hold: bool) -> Result<(), Failure> {
        if (!self.expect.is_empty() || self.start.is_pinned()) && !pins_hold {
            let hint = "check the expected hash, or leave it out; a store keeps a wrong one until \
                        an audit replaces the channel";
            return Err(Failure::finding("the ledger does not meet a pin", Some(hint.into())));
        }
        Ok(())
    }

    /// Runs `open` behind a progress bar, and leaves any warning to the caller.
    pub fn open_by<T>(&self, through: Option<u64>, open: impl FnOnce(&Options) -> T) -> T {
        let mut options = Options::default();
        options.channel.clone_from(&self.channel);
        options.through = through;
        options.expect.clone_from(&self.expect);
        self.start.apply(&mut options);
        memory::apply(self.memory, None, &mut options);
        options.plugins = plugins(&self.standard_plugin);
        output::with_progress(&options.progress, || open(&options)).0
    }
}

pub fn require_rising(from: Option<u64>, through: Option<u64>) -> Result<(), Failure> {
    match from.zip(through) {
        Some((from, through)) if from > through => Err(Failure::new(
            format!("--from {from} lies after --through {through}"),
            Some("--from names the lower block".into()),
        )),
        _ => Ok(()),
    }
}
