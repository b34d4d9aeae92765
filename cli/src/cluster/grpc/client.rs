//! Calls the peers of a plan.

use std::error::Error;
use std::sync::{PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use fabreplay_core::cluster::{Refusal, Route, Transport};
use tokio::runtime::Runtime;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::{MAX_MESSAGE_BYTES, METHODS, WINDOW_BYTES, root_cause, runtime};
use crate::cluster::keys::{Holder, Keys};
use crate::cluster::plan::{Address, Plan};
use crate::exit::Failure;

/// A peer that does not even answer pings for this long is tried again on a new connection.
const SILENCE: Duration = Duration::from_secs(5);
const PING_EVERY: Duration = Duration::from_secs(1);
const LONGEST_CALL: Duration = Duration::from_secs(300);

pub struct Client {
    runtime: &'static Runtime,
    /// By rank. A channel connects when it is first used, and again after a failure.
    peers: RwLock<Vec<(Address, Channel)>>,
    caller: Holder,
    /// Holds back every letter, to show what late votes cost.
    pub vote_delay: Duration,
}

impl Client {
    pub fn new(plan: &Plan, caller: Holder) -> Result<Self, Failure> {
        let (runtime, peers) = (runtime()?, RwLock::default());
        let client = Self { runtime, peers, caller, vote_delay: Duration::ZERO };
        client.reach(plan).map(|()| client)
    }

    /// Adds the peers by which the plan has grown.
    pub fn reach(&self, plan: &Plan) -> Result<(), Failure> {
        let _inside = self.runtime.enter();
        let mut known = self.peers.write().unwrap_or_else(PoisonError::into_inner);
        let keys = plan.tls.then(|| Keys::of(plan)).transpose()?;
        let peers = plan.peers.iter().enumerate().skip(known.len()).map(|(rank, peer)| {
            let (scheme, address) = (if plan.tls { "https" } else { "http" }, &peer.address);
            let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
                .map_err(|error| Failure::new(format!("{address}: {}", root_cause(&error)), None))?
                .connect_timeout(SILENCE)
                .http2_keep_alive_interval(PING_EVERY)
                .keep_alive_timeout(SILENCE)
                .initial_stream_window_size(WINDOW_BYTES)
                .initial_connection_window_size(WINDOW_BYTES);
            if let Some(keys) = &keys {
                let tls = keys.for_calling(self.caller, rank)?.timeout(SILENCE);
                endpoint = endpoint.tls_config(tls).map_err(|e| keys.unusable(&root_cause(&e)))?;
            }
            Ok((address.clone(), endpoint.connect_lazy()))
        });
        peers.collect::<Result<Vec<_>, Failure>>().map(|more| known.extend(more))
    }
}

impl Transport for Client {
    fn call(&self, rank: usize, route: Route, request: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let unknown = || Refusal::Unreachable("the plan has no such peer".into());
        let peer = self.peers.read().unwrap_or_else(PoisonError::into_inner).get(rank).cloned();
        let (address, channel) = peer.ok_or_else(unknown)?;
        let (_, path) = METHODS.iter().find(|(r, _)| *r == route).expect("every route has one");
        if route == Route::Letter {
            thread::sleep(self.vote_delay);
        }
        let mut request = Request::new(request);
        // A step of a move takes time in proportion to the store.
        if route != Route::Move {
            request.set_timeout(LONGEST_CALL);
        }
        let mut grpc = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let answer = self.runtime.block_on(async {
            grpc.ready().await.map_err(|error| Status::unavailable(root_cause(&error)))?;
            let codec = ProstCodec::<Vec<u8>, Vec<u8>>::new();
            grpc.unary(request, PathAndQuery::from_static(path), codec).await
        });
        answer.map(|answer| answer.into_inner()).map_err(|status| {
            let cause = status.source().map_or(status.message().into(), root_cause);
            match status.code() {
                Code::FailedPrecondition | Code::OutOfRange => Refusal::Refused(cause),
                Code::Unimplemented => Refusal::Refused(format!("{address} does not serve {path}")),
                _ => Refusal::Unreachable(format!("{address}: {cause}")),
            }
        })
    }
}
