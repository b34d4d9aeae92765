//! `fabreplay man`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Args, Command, CommandFactory};
use fabreplay_core::Outcome;

use crate::Cli;
use crate::exit::{Failure, unwritable};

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
        let mut program = Cli::command().disable_help_subcommand(true);
        program.build();
        fs::create_dir_all(&self.out)
            .and_then(|()| write_pages(&program, &self.out))
            .map_err(unwritable(&self.out))?;
        Ok(Outcome::Clean)
    }
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let source = concat!("fabreplay ", env!("CARGO_PKG_VERSION"));
    let (page, mut bytes) = (clap_mangen::Man::new(command.clone()).source(source), Vec::new());
    page.render(&mut bytes)?;
    // Examples and the table of exit statuses must keep their lines.
    let text = String::from_utf8_lossy(&bytes).replace(".SH EXTRA\n", ".SH NOTES\n.nf\n");
    fs::write(folder.join(page.get_filename()), text)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| write_pages(command, folder))
}
