//! The members' calls as gRPC. Each method of the service takes and gives a
//! `google.protobuf.BytesValue`, which holds the core's own message.

mod client;
mod server;

use std::error::Error;
use std::iter::successors;
use std::sync::OnceLock;

pub use client::Client;
use fabreplay_core::cluster::Route;
pub use server::Serving;
use tokio::runtime::{Builder, Runtime};

use crate::exit::Failure;

const METHODS: &[(Route, &str)] = &[
    (Route::Letter, "/fabreplay.cluster.v1.Peer/Letter"),
    (Route::Blocks, "/fabreplay.cluster.v1.Peer/Blocks"),
    (Route::Results, "/fabreplay.cluster.v1.Peer/Results"),
    (Route::Read, "/fabreplay.cluster.v1.Peer/Read"),
    (Route::Status, "/fabreplay.cluster.v1.Peer/Status"),
    (Route::Release, "/fabreplay.cluster.v1.Peer/Release"),
    (Route::Move, "/fabreplay.cluster.v1.Peer/Move"),
];

/// The largest block that a source may have, and the rest of its delivery.
const MAX_MESSAGE_BYTES: usize = 520 << 20;
/// A whole delivery may be on its way before the first acknowledgement.
const WINDOW_BYTES: u32 = 16 << 20;

/// One thread moves the bytes. Requests are answered on others.
fn runtime() -> Result<&'static Runtime, Failure> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let failed = |error| Failure::new(format!("cannot start the network's threads: {error}"), None);
    RUNTIME.get_or_init(start).as_ref().map_err(failed)
}

/// The outer errors only name layers.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
