//! The command line as a script or a person meets it. One program, so that it links once.

mod browser;
mod cluster;
mod faults;
mod formats;
mod generate;
mod inspect;
mod installing;
mod kills;
mod ledger_text;
mod reference;
mod replay_and_audit;
mod report;
mod run_modes;
mod snapshot;
mod spec;
mod state_and_history;
mod support;
mod trace;
mod untouched;
mod whatif;
