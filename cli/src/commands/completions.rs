//! `fabreplay completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use fabreplay_core::Outcome;

use crate::exit::Failure;
use crate::{Cli, output};

const EXAMPLES: &str = "Examples:
  fabreplay completions bash > ~/.local/share/bash-completion/completions/fabreplay
  fabreplay completions fish > ~/.config/fish/completions/fabreplay.fish";

/// Print a script with which a shell completes commands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Outcome, Failure> {
        // The generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "fabreplay", &mut script);
        output::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Clean)
    }
}
