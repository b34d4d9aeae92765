//! Answers calls to one peer.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use fabreplay_core::cluster::{Peer, Refusal, Route};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Bytes, Service, http};
use tonic::server::{Grpc, UnaryService};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use super::{MAX_MESSAGE_BYTES, METHODS, WINDOW_BYTES, root_cause, runtime};
use crate::cluster::keys::Keys;
use crate::cluster::plan::Plan;
use crate::exit::Failure;

const FRAME_BYTES: u32 = 1 << 20;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// For the answers that are on their way when the peer ends.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

/// A server that runs until this is dropped.
pub struct Serving {
    runtime: &'static Runtime,
    stop: Option<oneshot::Sender<()>>,
    task: JoinHandle<()>,
}

impl Serving {
    pub fn start(
        peer: &Arc<Peer>,
        (plan, rank): (&Plan, usize),
        listener: &TcpListener,
    ) -> Result<Self, Failure> {
        let failed = |error: io::Error| Failure::new(format!("cannot listen: {error}"), None);
        let mut server = Server::builder()
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        plan.allow_listening_on(listener.local_addr().map_err(failed)?.ip())?;
        if plan.tls {
            let keys = Keys::of(plan)?;
            let tls = keys.for_serving(rank)?.timeout(HANDSHAKE);
            server = server.tls_config(tls).map_err(|error| keys.unusable(&root_cause(&error)))?;
        }
        let runtime = runtime()?;
        let _inside = runtime.enter();
        let listener = listener.try_clone().map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(failed)?;
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let (stop, stopped) = oneshot::channel();
        let peer = Arc::downgrade(peer);
        let task = runtime.spawn(async move {
            let stopped = async { _ = stopped.await };
            // If it fails, the others say that they cannot reach this peer.
            _ = server.serve_with_incoming_shutdown(Router(peer), incoming, stopped).await;
        });
        Ok(Self { runtime, stop: Some(stop), task })
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.stop.take();
        _ = self
            .runtime
            .block_on(async { tokio::time::timeout(LAST_ANSWERS, &mut self.task).await });
    }
}

/// A connection that lingers does not keep the store open.
#[derive(Clone)]
struct Router(Weak<Peer>);

impl Service<http::Request<Body>> for Router {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let route = METHODS.iter().find(|(_, path)| *path == request.uri().path());
        let method = route.map(|(route, _)| Method(self.0.clone(), *route));
        Box::pin(async move {
            let Some(method) = method else { return Ok(Status::unimplemented("").into_http()) };
            let grpc = Grpc::new(ProstCodec::<Vec<u8>, Bytes>::new());
            Ok(grpc.max_decoding_message_size(MAX_MESSAGE_BYTES).unary(method, request).await)
        })
    }
}

struct Method(Weak<Peer>, Route);

impl UnaryService<Bytes> for Method {
    type Response = Vec<u8>;
    type Future = BoxFuture<Response<Vec<u8>>, Status>;

    fn call(&mut self, request: Request<Bytes>) -> Self::Future {
        let (peer, route) = (self.0.clone(), self.1);
        Box::pin(async move {
            let peer = peer.upgrade().ok_or_else(|| Status::unavailable("it has ended"))?;
            let answer = spawn_blocking(move || peer.handle(route, request.get_ref())).await;
            let answer = answer.map_err(|error| Status::internal(error.to_string()))?;
            answer.map(Response::new).map_err(|refusal| match refusal {
                Refusal::Unreachable(cause) => Status::unavailable(cause),
                Refusal::Refused(cause) => Status::failed_precondition(cause),
            })
        })
    }
}
