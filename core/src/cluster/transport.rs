//! Calls between members, over whatever carries bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::{Status, VERSION, encode};
use super::{ClusterError, Division};
use crate::Error;
use crate::ledger::Hash;

/// The things that a peer can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Votes, and requests for them, from another peer.
    Letter,
    /// Blocks from the feeder.
    Blocks,
    /// Its verdicts and writes, for the commit hash.
    Results,
    /// A key or a range of any chaincode.
    Read,
    /// Where it stands.
    Status,
    /// To save its work and end.
    Release,
    /// One step of a move, from the feeder.
    Move,
}

/// Why a call got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It is worth trying again.
    #[error("{0}")]
    Unreachable(String),
    /// The peer itself said no.
    #[error("{0}")]
    Refused(String),
}

/// Brings a request to [`Peer::handle`](super::Peer::handle) of another process.
pub trait Transport: Send + Sync {
    /// Blocks until the answer comes, but not for ever.
    fn call(&self, rank: usize, route: Route, request: Vec<u8>) -> Result<Vec<u8>, Refusal>;
}

/// Asks a peer where it stands.
pub fn status(transport: &dyn Transport, channel: &str, rank: usize) -> Result<Status, Refusal> {
    decode(&transport.call(rank, Route::Status, encode(&(VERSION, channel, rank)))?)
}

/// Tells a peer to save its work and end.
pub fn release(transport: &dyn Transport, channel: &str, rank: usize) -> Result<(), Refusal> {
    transport.call(rank, Route::Release, encode(&(VERSION, channel, rank))).map(drop)
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self::Refused(cause)
    }
}

impl Refusal {
    pub(super) fn by(self, peer: usize) -> Error {
        match self {
            Self::Unreachable(cause) => ClusterError::Unreachable { peer, cause }.into(),
            Self::Refused(cause) => ClusterError::Refused { peer, cause }.into(),
        }
    }
}

/// The way to one peer.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub transport: &'a dyn Transport,
    pub division: &'a Division,
    pub rank: usize,
}

impl Line<'_> {
    pub fn call<R: DeserializeOwned>(
        self,
        route: Route,
        message: &impl Serialize,
    ) -> Result<R, Refusal> {
        self.send(route, self.request(message))
    }

    /// The bytes of a request, to which more may be added.
    pub fn request(self, message: &impl Serialize) -> Vec<u8> {
        encode(&(VERSION, self.division.moves(), self.division.digest, self.rank, message))
    }

    pub fn send<R: DeserializeOwned>(self, route: Route, request: Vec<u8>) -> Result<R, Refusal> {
        decode(&self.transport.call(self.rank, route, request)?)
    }
}

pub(super) fn decode<R: DeserializeOwned>(answer: &[u8]) -> Result<R, Refusal> {
    postcard::from_bytes(answer).map_err(|_| Refusal::Refused("its answer does not decode".into()))
}

/// What follows the version.
pub(super) fn check_version(request: &[u8]) -> Result<&[u8], String> {
    let rest = request.strip_prefix(&[VERSION]);
    rest.ok_or_else(|| {
        format!("it speaks version {VERSION} of the protocol, and the caller does not")
    })
}

/// The message of a request that is meant for this peer, and the bytes after it.
pub(super) fn open<'r, M: DeserializeOwned>(
    request: &'r [u8],
    division: &Division,
    rank: usize,
) -> Result<(M, &'r [u8]), Refusal> {
    let ((moves, digest, addressee), rest): ((u64, Hash, usize), _) =
        postcard::take_from_bytes(request).map_err(undecodable)?;
    // Members change to a new plan one by one.
    if moves != division.moves() {
        let own = division.moves();
        let cause = format!("its plan has `moves = {own}`, and the caller's has {moves}");
        return Err(Refusal::Unreachable(cause));
    }
    if digest != division.digest {
        return Err(Refusal::Refused("its plan divides the chaincodes in another way".into()));
    }
    check_addressee(addressee, rank)?;
    Ok(postcard::take_from_bytes(rest).map_err(undecodable)?)
}

/// For [`status`] and [`release`], which must work whatever the caller's division.
pub(super) fn check_order(request: &[u8], channel: &str, rank: usize) -> Result<(), String> {
    let (wanted, addressee): (&str, usize) = postcard::from_bytes(request).map_err(undecodable)?;
    check_channel(wanted, channel).and_then(|()| check_addressee(addressee, rank))
}

pub(super) fn check_channel(wanted: &str, channel: &str) -> Result<(), String> {
    let other = || format!("its address is that of a peer of channel {channel:?}");
    if wanted == channel { Ok(()) } else { Err(other()) }
}

pub(super) fn check_addressee(addressee: usize, rank: usize) -> Result<(), String> {
    if addressee == rank { Ok(()) } else { Err(format!("its address is that of peer {rank}")) }
}

pub(super) fn undecodable(_: postcard::Error) -> String {
    "the request does not decode".into()
}
