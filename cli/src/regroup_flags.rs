//! The flags that `split` and `merge` share.

use std::path::{Path, PathBuf};

use clap::Args;
use fabreplay_core::regroup::Regrouped;
use fabreplay_core::{Error, Options, Outcome};

use crate::exit::Failure;
use crate::{memory, output};

#[derive(Args)]
pub struct RegroupFlags {
    /// A new or empty folder for the result
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Work on this channel only [default: every channel]
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    /// The most memory to use
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = memory::parse)]
    memory: usize,
}

impl RegroupFlags {
    /// Runs `job` behind a progress bar, and says what it has made.
    pub fn run(
        self,
        through: Option<u64>,
        job: impl FnOnce(&Path, &Options) -> Result<Regrouped, Error>,
    ) -> Result<Outcome, Failure> {
        let mut options = Options::default();
        (options.channel, options.through) = (self.channel, through);
        memory::apply(self.memory, None, &mut options);
        let made = output::with_progress(&options.progress, || job(&self.out, &options)).0?;
        output::regrouped::caveats(&made).iter().for_each(|caveat| output::warn(caveat));
        output::print(&output::regrouped::describe(&made, self.json))?;
        Ok(if made.new_findings > 0 { Outcome::Findings } else { Outcome::Clean })
    }
}
