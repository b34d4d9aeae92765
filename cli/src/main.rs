//! The `fabreplay` command.

mod chain_flags;
mod checkers;
mod cluster;
mod commands;
mod exit;
mod judge_flags;
mod key_args;
mod ledger_args;
mod memory;
mod notation;
mod ordering_flags;
mod output;
mod regroup_flags;
mod run_flags;
mod signals;
mod size;
mod source_flags;
mod start_flags;

use std::panic;
use std::process::ExitCode;

use clap::Parser;

// Blocks are allocated on one thread and freed on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An independent, offline Hyperledger Fabric peer
#[derive(Parser)]
#[command(name = "fabreplay", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// The store catches the panic with which sled meets a failing disk when it closes.
fn hush_sled() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |at| at.file());
        if !(file.contains("/sled") && file.ends_with("pagecache/logger.rs")) {
            report(panic);
        }
    }));
}

fn main() -> ExitCode {
    hush_sled();
    exit::finish(Cli::parse().command.run().inspect_err(|_| signals::give_way()))
}
