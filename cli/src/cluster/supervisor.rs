//! Keeps the peers of a `cluster run` running, each as a process of its own.
//!
//! A peer is handed its listening socket as standard input. So no port is ever free between being
//! chosen and being used, and calls wait in the socket while a peer that was killed starts again.

use std::ffi::OsString;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{env, thread};

use fabreplay_core::cluster::{Refusal, Route, Transport};
use rustix::process::{Pid, Signal, kill_process};

use super::grpc::Client;
use super::lock;
use super::plan::Address;
use crate::exit::Failure;
use crate::output::warn;

const MAX_RESTARTS: u32 = 20;
/// How long a peer that was told to end may take to save its work.
const TIME_TO_END: Duration = Duration::from_secs(60);

/// What became of one peer's processes.
#[derive(Clone, Default)]
pub struct Life {
    pub restarts: u32,
    /// Of its last process, if that lived to say.
    pub cpu_seconds: Option<f64>,
    /// Why it ended before it was told to.
    pub failure: Option<String>,
}

#[derive(Default)]
struct Watch {
    process: Mutex<Option<Child>>,
    /// Why it cannot run.
    failure: OnceLock<String>,
    is_ending: AtomicBool,
}

/// One rank, which has no process while it is on standby.
struct Post {
    socket: Arc<TcpListener>,
    running: Option<(Arc<Watch>, JoinHandle<Life>)>,
}

type Arguments = Box<dyn Fn(usize) -> Vec<OsString> + Send + Sync>;

/// A way to the peers that does not wait for one which cannot run. None outlives it.
pub struct Supervisor {
    client: Arc<Client>,
    /// Of the process for each rank.
    arguments: Arguments,
    posts: Mutex<Vec<Post>>,
}

pub fn listen() -> Result<(TcpListener, Address), Failure> {
    let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|socket| socket.local_addr().map(|at| (socket, Address::loopback(at.port()))));
    bound.map_err(|error| Failure::new(format!("cannot listen on loopback: {error}"), None))
}

impl Supervisor {
    pub fn new(client: Arc<Client>, sockets: Vec<TcpListener>, arguments: Arguments) -> Arc<Self> {
        let posts = sockets.into_iter().map(|socket| Post { socket: socket.into(), running: None });
        Arc::new(Self { client, arguments, posts: Mutex::new(posts.collect()) })
    }

    /// For the next rank.
    pub fn add_socket(&self) -> Result<Address, Failure> {
        let (socket, address) = listen()?;
        lock(&self.posts).push(Post { socket: socket.into(), running: None });
        Ok(address)
    }

    /// Unless it has been started.
    pub fn start(&self, rank: usize) {
        let mut posts = lock(&self.posts);
        let Some(Post { socket, running: running @ None }) = posts.get_mut(rank) else { return };
        let (watch, socket) = (Arc::new(Watch::default()), socket.clone());
        let (own, arguments) = (watch.clone(), (self.arguments)(rank));
        *running =
            Some((watch, thread::spawn(move || own.keep_running(rank, &socket, &arguments))));
    }

    pub fn dismiss(&self, rank: usize) {
        self.end(|other| other == rank);
    }

    /// Gives what became of them, by rank.
    pub fn end_all(&self) -> Vec<Life> {
        self.end(|_| true)
    }

    fn end(&self, is_meant: impl Fn(usize) -> bool) -> Vec<Life> {
        let take = |(rank, post): (_, &mut Post)| post.running.take_if(|_| is_meant(rank));
        let ending: Vec<_> = lock(&self.posts).iter_mut().enumerate().map(take).collect();
        let (watches, start) = (|| ending.iter().flatten().map(|(watch, _)| watch), Instant::now());
        watches().for_each(|watch| watch.end(Signal::TERM));
        while watches().any(|watch| lock(&watch.process).is_some()) {
            if start.elapsed() > TIME_TO_END {
                watches().for_each(|watch| watch.end(Signal::KILL));
            }
            thread::sleep(Duration::from_millis(2));
        }
        let lives = ending.into_iter().map(|running| running?.1.join().ok());
        lives.map(Option::unwrap_or_default).collect()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.end_all();
    }
}

impl Watch {
    fn keep_running(&self, rank: usize, socket: &TcpListener, arguments: &[OsString]) -> Life {
        let mut life = Life::default();
        let failure = loop {
            let (status, output) = match self.run_once(socket, arguments) {
                Ok(Some(ended)) => ended,
                Ok(None) => return life,
                Err(error) => break format!("it cannot be started: {error}"),
            };
            life.cpu_seconds = output.trim().parse().ok();
            match status.signal() {
                _ if self.is_ending.load(SeqCst) => return life,
                Some(signal) if life.restarts < MAX_RESTARTS => {
                    warn(&format!("peer {rank} was ended by signal {signal}, and starts again"));
                    life.restarts += 1;
                }
                _ => break format!("its process has ended ({status})"),
            }
        };
        Life { failure: Some(self.failure.get_or_init(|| failure).clone()), ..life }
    }

    /// Gives how it ended and what it printed, unless it is no longer wanted.
    fn run_once(
        &self,
        socket: &TcpListener,
        arguments: &[OsString],
    ) -> io::Result<Option<(ExitStatus, String)>> {
        let mut process = lock(&self.process);
        if self.is_ending.load(SeqCst) {
            return Ok(None);
        }
        let mut command = Command::new(env::current_exe()?);
        command.args(arguments).stdin(OwnedFd::from(socket.try_clone()?)).stdout(Stdio::piped());
        // In a group of its own, so that Ctrl-C reaches it only through this process.
        let mut pipe = process.insert(command.process_group(0).spawn()?).stdout.take();
        drop((process, command));
        let mut output = String::new();
        _ = pipe.as_mut().map(|pipe| pipe.read_to_string(&mut output));
        let mut child = lock(&self.process).take().expect("only this thread takes it");
        Ok(Some((child.wait()?, output)))
    }

    /// A process that has not been waited for still has its id, so no other can be hit.
    fn end(&self, signal: Signal) {
        self.is_ending.store(true, SeqCst);
        lock(&self.process)
            .iter()
            .for_each(|child| _ = kill_process(Pid::from_child(child), signal));
    }
}

impl Transport for Supervisor {
    fn call(&self, rank: usize, route: Route, request: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let failure_of = |post: &Post| Some(post.running.as_ref()?.0.failure.get().cloned());
        let failure = lock(&self.posts).get(rank).and_then(failure_of);
        match failure {
            None => Err(Refusal::Unreachable("it is not running".into())),
            Some(Some(failure)) => Err(Refusal::Refused(failure)),
            Some(None) => self.client.call(rank, route, request),
        }
    }
}
