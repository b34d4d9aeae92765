//! `fabreplay cluster read`.

use clap::Args;
use fabreplay_core::Outcome;
use fabreplay_core::cluster::Reader;

use super::flags::PlanArgs;
use crate::cluster::grpc::Client;
use crate::cluster::keys::Holder;
use crate::exit::Failure;
use crate::key_args::{Key, NOTATION_HELP, key_parser};
use crate::output;

const EXAMPLE: &str = "Example:\n  fabreplay cluster read plan.toml basic --prefix asset --via 2";

/// Ask a running cluster for public keys and their values
///
/// Any peer answers for any chaincode, by asking its owner. No commit waits for that.
#[derive(Args)]
#[command(after_help = format!("{NOTATION_HELP}\n\n{EXAMPLE}"))]
pub struct Read {
    #[command(flatten)]
    plan: PlanArgs,

    /// The chaincode whose keys to look at
    chaincode: String,

    /// One key [default: every key]
    #[arg(value_parser = key_parser(), conflicts_with = "prefix")]
    key: Option<Key>,

    /// The keys that start with P
    #[arg(long, value_name = "P", value_parser = key_parser())]
    prefix: Option<Key>,

    /// As of this block [default: the last that every peer has resolved]
    #[arg(long, value_name = "N")]
    at: Option<u64>,

    /// The peer to ask [default: the first]
    #[arg(long, value_name = "RANK")]
    via: Option<usize>,

    /// List no more than N
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,

    /// Print the answer as one JSON object
    #[arg(long)]
    json: bool,
}

impl Read {
    pub fn run(self) -> Result<Outcome, Failure> {
        let plan = self.plan.read()?;
        let (client, division) = (Client::new(&plan, Holder::Feeder)?, plan.division()?);
        let via = self.via.or(division.members().next()).unwrap_or_default();
        let (reader, limit) = (Reader::new(&client, &division, via, self.at)?, self.limit as usize);
        let mut rows = match (&self.key, &self.prefix) {
            (Some(Key(key)), _) => Vec::from_iter(reader.get(&self.chaincode, key)?),
            (None, prefix) => {
                let prefix = prefix.as_ref().map_or(&[][..], |Key(prefix)| prefix);
                reader.with_prefix(&self.chaincode, prefix, limit + 1)?
            }
        };
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let place = (&*plan.channel, reader.block(), &*self.chaincode);
        output::print(&output::cluster::rows(place, &rows, has_more, self.json))?;
        Ok(Outcome::Clean)
    }
}
