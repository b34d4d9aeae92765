//! `fabreplay cluster keys`.

use clap::Args;
use fabreplay_core::Outcome;

use super::flags::PlanArgs;
use crate::cluster::keys::Keys;
use crate::exit::Failure;
use crate::output;

/// Make the TLS keys that an edited plan lacks, as for a peer that you added
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay cluster keys plan.toml")]
pub struct MakeKeys {
    #[command(flatten)]
    plan: PlanArgs,
}

impl MakeKeys {
    pub fn run(self) -> Result<Outcome, Failure> {
        let made = Keys::of(&self.plan.read()?)?.make_missing_certificates()?;
        output::print(&match made.is_empty() {
            true => "Every member has a certificate already.\n".into(),
            false => format!(
                "Made keys for {}. Give every member the new .crt files.\n",
                made.join(", ")
            ),
        })?;
        Ok(Outcome::Clean)
    }
}
