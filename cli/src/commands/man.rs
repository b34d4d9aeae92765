//! `fabreplay man`.

use std::fs;
use std::path::PathBuf;

use clap::{Args, CommandFactory};
use fabreplay_core::{Error, Outcome};

use crate::Cli;
use crate::exit::Failure;

/// Write a manual page for each command
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay man --out ~/.local/share/man/man1")]
pub struct Man {
    /// The folder for fabreplay.1, fabreplay-audit.1 and so on; earlier pages are replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Man {
    pub fn run(self) -> Result<Outcome, Failure> {
        fs::create_dir_all(&self.out)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.out))
            .map_err(|cause| Error::Output { path: self.out, cause })?;
        Ok(Outcome::Clean)
    }
}
