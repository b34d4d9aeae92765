//! How `explain`, `show` and `export` open their LEDGER, and what they warn of.

use std::path::PathBuf;

use clap::Args;
use fabreplay_core::inspect::Chain;

use crate::exit::Failure;
use crate::ledger_args::LedgerFlags;
use crate::output;

#[derive(Args)]
pub struct ChainFlags {
    /// Only read the blocks: far quicker, but nothing is checked and there are no verdicts
    #[arg(long, conflicts_with_all = ["expect", "from_snapshot", "expect_snapshot"])]
    #[arg(conflicts_with_all = ["state_db", "standard_plugin"])]
    pub no_replay: bool,

    #[command(flatten)]
    pub ledger: LedgerFlags,
}

impl ChainFlags {
    /// Replays a source no further than `through`.
    pub fn open(&self, paths: &[PathBuf], through: Option<u64>) -> Result<Chain, Failure> {
        match self.no_replay {
            true => Ok(self
                .ledger
                .open_by(None, |options| Chain::open_without_replay(paths, options))?),
            false => open_chain(&self.ledger, paths, through),
        }
    }
}

/// Splits `LEDGER... WORD...`. A further argument is part of the ledger if there is such a path and
/// it is not plainly a word.
pub fn paths_and_words(
    arguments: &[PathBuf],
    is_word: impl Fn(&str) -> bool,
) -> (&[PathBuf], Vec<String>) {
    let is_path = |it: &&PathBuf| it.exists() && !it.to_str().is_some_and(&is_word);
    let (paths, words) = arguments.split_at(1 + arguments[1..].iter().take_while(is_path).count());
    (paths, words.iter().map(|word| word.to_string_lossy().into()).collect())
}

/// Refuses a ledger that does not meet the pins that were given.
pub fn open_chain(
    flags: &LedgerFlags,
    paths: &[PathBuf],
    through: Option<u64>,
) -> Result<Chain, Failure> {
    let chain = flags.open_by(through, |options| Chain::open(paths, options))?;
    flags.require_pins(chain.pins_hold()).inspect_err(|_| _ = warn(&chain)).map(|()| chain)
}

fn warn(chain: &Chain) -> Vec<String> {
    let warnings =
        [chain.report().map(output::caveats).unwrap_or_default(), chain.warnings()].concat();
    warnings.iter().for_each(|warning| output::warn(warning));
    warnings
}

/// Puts a question, and then warns on standard error, since that may also be why there is no
/// answer. Gives the warnings too.
pub fn ask<T, E>(
    chain: &Chain,
    question: impl FnOnce() -> Result<T, E>,
) -> Result<(T, Vec<String>), E> {
    let (answer, warnings) = (question(), warn(chain));
    answer.map(|answer| (answer, warnings))
}
