//! `fabreplay explain`.

use std::path::PathBuf;
use std::slice;

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::inspect::{self, Answer, Target, Value};

use crate::chain_flags::{ask, open_chain};
use crate::exit::Failure;
use crate::ledger_args::LedgerFlags;
use crate::output::{self, facts};

const EXAMPLES: &str = "Examples:
  fabreplay explain /var/hyperledger/production 3:1 --channel trade
  fabreplay explain store 9f2c41
  fabreplay explain 11";

/// Say why a transaction is invalid, or what a validation code means
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "fabreplay explain [OPTIONS] <LEDGER> <TX>...\n       \
                      fabreplay explain [--json] <CODE>")]
pub struct Explain {
    /// A store, or blocks to replay; or, alone, a code's number or name
    #[arg(value_name = "LEDGER|CODE")]
    subject: PathBuf,

    /// BLOCK:INDEX, a transaction's id, or the beginning of one
    #[arg(value_name = "TX")]
    transactions: Vec<String>,

    /// Print the answer as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    flags: LedgerFlags,
}

impl Explain {
    pub fn run(self) -> Result<Outcome, Failure> {
        match self.transactions.is_empty() {
            true => self.code()?,
            false => self.transactions()?,
        }
        Ok(Outcome::Clean)
    }

    fn code(&self) -> Result<(), Failure> {
        let code = self.subject.to_str().and_then(inspect::parse_code).ok_or_else(|| {
            let message =
                format!("{:?} is no validation code, and no transaction is named", self.subject);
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

    fn transactions(&self) -> Result<(), Failure> {
        let targets: Vec<_> =
            self.transactions.iter().map(|text| Target::from(&text[..])).collect();
        let through = targets.iter().try_fold(0, |last, target| Some(target.block()?.max(last)));
        let paths = slice::from_ref(&self.subject);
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
