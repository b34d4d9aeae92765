//! What `spec check` and `trace check` share: finding TLC, and telling why it could not run.

use std::path::PathBuf;

use clap::Args;
use fabreplay_spec::Tlc;

use crate::exit::Failure;

#[derive(Args)]
pub struct TlcFlag {
    /// The jar of the TLC model checker, which needs Java
    #[arg(long, value_name = "JAR", env = "FABREPLAY_TLC")]
    tlc: Option<PathBuf>,
}

impl TlcFlag {
    pub fn open(&self) -> Result<Tlc, Failure> {
        let jar = self.tlc.as_ref().ok_or_else(|| {
            let hint = fabreplay_spec::Error::HOW_TO_GET_TLC;
            Failure::new("this needs the TLC model checker", Some(hint.into()))
        })?;
        Ok(Tlc::new(jar)?)
    }
}

impl From<fabreplay_spec::Error> for Failure {
    fn from(error: fabreplay_spec::Error) -> Self {
        Self::new(&error, Some(error.remedy().into()))
    }
}
