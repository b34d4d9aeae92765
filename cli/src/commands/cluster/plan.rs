//! `fabreplay cluster plan`.

use std::fs::File;
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::{env, io};

use clap::Args;
use fabreplay_core::cluster::Survey;
use fabreplay_core::{Error, Options, Outcome};

use crate::cluster::jobs::{Kubernetes, Slurm};
use crate::cluster::keys::Keys;
use crate::cluster::plan::{Address, Plan, parse_host};
use crate::exit::Failure;
use crate::output::{self, cluster::share};

const EXAMPLES: &str = "Examples:
  fabreplay cluster plan ledger --peers 3 --out plan.toml --hosts ash,birch,cedar
  fabreplay cluster plan ledger --peers 8 --out plan.toml --slurm job.sh";

/// Propose which peer owns which chaincodes, from the ledger's own load
///
/// It balances the peers, and keeps together the chaincodes that call each other. The plan is a
/// TOML file that you may edit. Its keys go into a folder beside it.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct MakePlan {
    /// The blocks whose load to go by
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,

    /// How many peers
    #[arg(long, value_name = "N")]
    peers: usize,

    /// The new plan
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// The channel to plan for [default: the only one]
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,

    /// Look no further than this block
    #[arg(long, value_name = "N")]
    through: Option<u64>,

    /// The machines, which get the peers in turn
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = parse_host)]
    #[arg(default_value = "127.0.0.1", conflicts_with_all = ["slurm", "kubernetes"])]
    hosts: Vec<String>,

    /// The port of peer 0; the others follow
    #[arg(long, default_value_t = 7061, value_parser = clap::value_parser!(u16).range(1..65_472))]
    port: u16,

    /// Also write a Slurm job that runs the cluster on SOURCE
    #[arg(long, value_name = "FILE", conflicts_with = "kubernetes")]
    slurm: Option<PathBuf>,

    /// Also write a Kubernetes Indexed Job that runs the cluster
    #[arg(long, value_name = "FILE", requires = "image")]
    kubernetes: Option<PathBuf>,

    /// The container image for that job, which has `fabreplay` on its PATH
    #[arg(long, value_name = "NAME", requires = "kubernetes")]
    image: Option<String>,
}

impl MakePlan {
    pub fn run(self) -> Result<Outcome, Failure> {
        let job_file = self.slurm.as_ref().or(self.kubernetes.as_ref());
        if let Some(path) = [&self.out].into_iter().chain(job_file).find(|path| path.exists()) {
            let hint = "name a new file, or remove that one";
            return Err(Failure::new(format!("{path:?} is there already"), Some(hint.into())));
        }
        let mut options = Options::default();
        (options.channel, options.through) = (self.channel.clone(), self.through);
        let survey = Survey::of(&self.sources, &options, u64::MAX)?;
        let (proposal, channel) = (survey.propose(self.peers)?, &*survey.channel);

        let pods =
            self.image.as_ref().map(|image| Kubernetes { channel, peers: self.peers, image });
        let hosts = pods.as_ref().map_or_else(|| self.hosts.clone(), Kubernetes::hosts);
        let addresses =
            hosts.into_iter().cycle().zip(self.port..).map(|(host, port)| Address { host, port });
        let mut plan =
            Plan::new(channel, proposal.others, proposal.chaincodes.iter().cloned().zip(addresses));
        let keys_folder = self.out.with_extension("keys");
        (plan.tls, plan.keys) = (plan.tls || job_file.is_some(), Some(keys_folder.clone()));
        let keys = Keys::of(&plan)?;
        keys.make_missing_certificates()?;
        plan.feeder_key = Some(hex::encode(keys.make_signing_key()?.public()));
        plan.keys = keys_folder.file_name().map(Into::into);

        let remark = |load| format!("{} of the transactions", share(load, survey.transactions));
        let remarks: Vec<_> = proposal.loads.iter().copied().map(remark).collect();
        create(&self.out, || Ok(plan.to_toml(&remarks)))?;
        if let Some(path) = job_file {
            create(path, || {
                pods.map_or_else(|| self.slurm_script(channel), |pods| Ok(pods.manifest()))
            })?;
        }
        let written = [&self.out, &keys_folder].into_iter().chain(job_file);
        output::print(&output::cluster::proposal(&survey, &proposal, &plan, written))?;
        Ok(Outcome::Clean)
    }

    fn slurm_script(&self, channel: &str) -> io::Result<String> {
        let plan = &path::absolute(&self.out)?;
        let sources = &self.sources.iter().map(path::absolute).collect::<io::Result<Vec<_>>>()?;
        let (program, store) = (&env::current_exe()?, &plan.with_extension("store"));
        Ok(Slurm { channel, peers: self.peers, program, plan, sources, store }.script())
    }
}

fn create(path: &Path, text: impl FnOnce() -> io::Result<String>) -> Result<(), Error> {
    let written = text().and_then(|text| File::create_new(path)?.write_all(text.as_bytes()));
    written.map_err(|cause| Error::Output { path: path.into(), cause })
}
