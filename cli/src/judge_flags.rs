//! The flags of every process that judges transactions.

use std::ffi::OsString;

use clap::{Args, ValueEnum};
use fabreplay_core::workload::fabcoin;
use fabreplay_core::{CryptoMode, Options, Plugins};

use crate::memory;
use crate::start_flags::StartFlags;

const MAX_THREADS: u64 = 1024;

#[derive(Args, Clone)]
pub struct JudgeFlags {
    #[command(flatten)]
    start: StartFlags,

    /// The validation plug-in NAME is bound to Fabric's standard logic; may be repeated
    #[arg(long, value_name = "NAME")]
    standard_plugin: Vec<String>,

    /// Whose arithmetic checks hashes and signatures
    #[arg(long, value_enum, default_value = "auto", help_heading = "Tuning")]
    crypto: CryptoFlag,

    /// Worker threads [default: one for each core, as far as --memory allows]
    #[arg(long, value_name = "N", help_heading = "Tuning")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_THREADS))]
    threads: Option<u64>,

    /// The most memory to use
    #[arg(long, value_name = "SIZE", default_value = "1GiB", help_heading = "Tuning")]
    #[arg(value_parser = memory::parse)]
    memory: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum CryptoFlag {
    /// The fastest that this processor can run
    Auto,
    /// Our tables, without vector instructions
    Portable,
    /// Libraries alone
    Library,
}

/// Those that the program brings, and those that the user binds to the standard logic.
pub fn plugins(standard: &[String]) -> Plugins {
    let own = Plugins::default().with(fabcoin::PLUGIN_NAME, fabcoin::FabcoinPlugin);
    standard.iter().fold(own, |plugins, name| plugins.with_standard(name))
}

/// `--name=value`, which holds whatever the value starts with.
pub fn argument(name: &str, value: impl Into<OsString>) -> OsString {
    [format!("--{name}=").into(), value.into()].into_iter().collect()
}

pub fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is skipped").get_name().into()
}

impl JudgeFlags {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        self.start.apply(&mut options);
        memory::apply(self.memory, self.threads.map(|count| count as usize), &mut options);
        options.crypto = match self.crypto {
            CryptoFlag::Auto => CryptoMode::Auto,
            CryptoFlag::Portable => CryptoMode::Portable,
            CryptoFlag::Library => CryptoMode::Library,
        };
        options.plugins = plugins(&self.standard_plugin);
        options
    }

    /// The flags for each of several processes that share this machine, and this budget.
    pub fn shared_by(&self, processes: usize) -> Self {
        let (cores, budget) = (memory::cores(), (self.memory / processes).max(memory::LEAST_BYTES));
        // Twice its share, since the load is seldom even.
        let threads = memory::workers_within(budget, (2 * cores).div_ceil(processes).min(cores));
        Self { threads: self.threads.or(Some(threads as u64)), memory: budget, ..self.clone() }
    }

    /// The same flags, for another process.
    pub fn arguments(&self) -> Vec<OsString> {
        let Self { start, standard_plugin, crypto, threads, memory } = self;
        let mut arguments = start.arguments();
        arguments.extend(standard_plugin.iter().map(|name| argument("standard-plugin", name)));
        arguments.push(argument("crypto", name_of(*crypto)));
        arguments.extend(threads.map(|count| argument("threads", count.to_string())));
        arguments.push(argument("memory", memory.to_string()));
        arguments
    }
}
