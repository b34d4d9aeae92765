//! The flags that say which blocks a run is about, and how it reports on them.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::{Options, Pin};

#[derive(Args)]
pub struct SourceFlags {
    /// A peer's or an orderer's data folder, block files, single blocks or archives; `-` is a
    /// block file on standard input
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<PathBuf>,

    /// Work on this channel only [default: every channel found]
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,

    /// Stop after this block
    #[arg(long, value_name = "N")]
    pub through: Option<u64>,

    /// Require block N to have this hash, in hex or base64; may be repeated
    #[arg(long, value_name = "N:HASH")]
    expect: Vec<Pin>,

    /// Write each transaction's code to a tab-separated file
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl SourceFlags {
    pub fn apply(&self, options: &mut Options) {
        options.channel.clone_from(&self.channel);
        options.through = self.through;
        options.expect.clone_from(&self.expect);
        options.verdicts.clone_from(&self.verdicts);
    }
}
