//! Keeps the peers of a `cluster run` running, each as a process of its own.
//!
//! A peer is handed its listening socket as standard input. So no port is ever free between being
//! chosen and being used, and calls wait in the socket while a peer that was killed starts again.

use std::ffi::OsString;
use std::io::{self, Read};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use fabreplay_core::cluster::{Refusal, Route, Transport};
use rustix::process::{Pid, Signal, kill_process};

use super::grpc::Client;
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
}

/// A way to the peers that does not wait for one which cannot run.
pub struct Supervisor<'a> {
    client: &'a Client,
    peers: Vec<Watch>,
    is_ending: AtomicBool,
}

impl<'a> Supervisor<'a> {
    /// Runs `work` beside a peer for each socket and its arguments. None outlives the call.
    pub fn with_peers<T>(
        client: &'a Client,
        peers: Vec<(TcpListener, Vec<OsString>)>,
        work: impl FnOnce(&Self) -> T,
    ) -> (T, Vec<Life>) {
        let watches = peers.iter().map(|_| Watch::default()).collect();
        let this = &Self { client, peers: watches, is_ending: AtomicBool::new(false) };
        thread::scope(|threads| {
            let keepers = peers.into_iter().enumerate().map(|(rank, (socket, arguments))| {
                threads.spawn(move || this.keep_running(rank, &socket, &arguments))
            });
            let keepers: Vec<_> = keepers.collect();
            let ending = Ending(this);
            let result = work(this);
            drop(ending);
            (result, keepers.into_iter().map(|keeper| keeper.join().unwrap_or_default()).collect())
        })
    }

    fn keep_running(&self, rank: usize, socket: &TcpListener, arguments: &[OsString]) -> Life {
        let (watch, mut life) = (&self.peers[rank], Life::default());
        let failure = loop {
            let (status, output) = match self.run_once(watch, socket, arguments) {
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
        Life { failure: Some(watch.failure.get_or_init(|| failure).clone()), ..life }
    }

    /// Gives how it ended and what it printed, unless it is no longer wanted.
    fn run_once(
        &self,
        watch: &Watch,
        socket: &TcpListener,
        arguments: &[OsString],
    ) -> io::Result<Option<(ExitStatus, String)>> {
        let mut process = watch.lock();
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
        let mut child = watch.lock().take().expect("only this thread takes it");
        Ok(Some((child.wait()?, output)))
    }

    /// A process that has not been waited for still has its id, so no other can be hit.
    fn signal_all(&self, signal: Signal) {
        for watch in &self.peers {
            watch.lock().iter().for_each(|child| _ = kill_process(Pid::from_child(child), signal));
        }
    }
}

impl Watch {
    fn lock(&self) -> MutexGuard<'_, Option<Child>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends the peers, however the work ends.
struct Ending<'a>(&'a Supervisor<'a>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let (Self(supervisor), start) = (&self, Instant::now());
        supervisor.is_ending.store(true, SeqCst);
        supervisor.signal_all(Signal::TERM);
        while supervisor.peers.iter().any(|watch| watch.lock().is_some()) {
            if start.elapsed() > TIME_TO_END {
                supervisor.signal_all(Signal::KILL);
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Transport for Supervisor<'_> {
    fn call(&self, rank: usize, route: Route, request: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        match self.peers.get(rank).and_then(|watch| watch.failure.get()) {
            Some(failure) => Err(Refusal::Refused(failure.clone())),
            None => self.client.call(rank, route, request),
        }
    }
}
