//! `fabreplay explain`.

use std::path::{Path, PathBuf};

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::inspect::{self, Answer, Target, Value};

use crate::chain_flags::{ask, open_chain, paths_and_words};
use crate::exit::Failure;
use crate::ledger_args::LedgerFlags;
use crate::output::{self, facts};

const EXAMPLES: &str = "Examples:
  fabreplay explain /var/hyperledger/production 3:1 --channel trade
  fabreplay explain store 9f2c41
  fabreplay explain fetched/*.block 35:0
  fabreplay explain 11";

/// Say why a transaction is invalid, or what a validation code means
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "fabreplay explain [OPTIONS] <LEDGER>... <TX>...\n       \
                      fabreplay explain [--json] <CODE>")]
pub struct Explain {
    /// A store or blocks to replay, and then each transaction as BLOCK:INDEX, an id, or the
    /// beginning of one; or, alone, a code's number or name
    #[arg(required = true, value_name = "LEDGER|TX|CODE")]
    arguments: Vec<PathBuf>,

    /// Print the answer as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    flags: LedgerFlags,
}

impl Explain {
    pub fn run(self) -> Result<Outcome, Failure> {
        match paths_and_words(&self.arguments, |word| Target::from(word).block().is_some()) {
            (paths, words) if words.is_empty() => self.code(&paths[paths.len() - 1])?,
            (paths, words) => self.transactions(paths, &words)?,
        }
        Ok(Outcome::Clean)
    }

    fn code(&self, subject: &Path) -> Result<(), Failure> {
        let alone = subject.to_str().filter(|_| self.arguments.len() == 1);
        let code = alone.and_then(inspect::parse_code).ok_or_else(|| {
            let message = format!("{subject:?} is no validation code, and no transaction is named");
            let hint = "give a code such as 11 or MVCC_READ_CONFLICT, or a ledger and then \
                        BLOCK:INDEX or an id";
            Failure::new(message, Some(hint.into()))
        })?;
        let answer = inspect::explain_code(code);
        match self.json {
            true => facts::print(&facts::with_summary(&answer), true),
            false => output::print(&facts::answers_as_text(&[answer])),
        }
    }

    fn transactions(&self, paths: &[PathBuf], names: &[String]) -> Result<(), Failure> {
        let targets: Vec<_> = names.iter().map(|text| Target::from(&text[..])).collect();
        let through = targets.iter().try_fold(0, |last, target| Some(target.block()?.max(last)));
        let chain = open_chain(&self.flags, paths, through)?;
        let explain_all =
            || targets.iter().map(|it| chain.explain(it)).collect::<Result<Vec<_>, _>>();
        let (answers, warnings) = ask(&chain, explain_all)?;
        let answers: Vec<Answer> = answers.concat();
        if !self.json {
            return output::print(&facts::answers_as_text(&answers));
        }
        let object = vec![
            ("channel".into(), Value::Text(chain.channel().into())),
            ("transactions".into(), facts::list_of(answers.iter().map(facts::with_summary))),
            ("warnings".into(), facts::sentences(&warnings)),
        ];
        facts::print(&object, true)
    }
}
