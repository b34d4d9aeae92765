//! Ctrl-C and SIGTERM, which end a command with a word and without litter.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use fabreplay_core::scratch;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use crate::exit::Failure;

const MESSAGE: &str = "interrupted: a store goes on from its last checkpoint, and a ledger, table or \
                       trace that was being written is cut short";

static SIGNAL: AtomicUsize = AtomicUsize::new(0);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A store survives its process at any moment, so nothing has to be saved first.
pub fn end_tidily() -> Result<(), Failure> {
    let listen = || {
        let (mut alarm, bell) = UnixStream::pair()?;
        for signal in [SIGINT, SIGTERM] {
            // A second one ends the process at once.
            flag::register_conditional_default(signal, &IS_INTERRUPTED)?;
            flag::register_usize(signal, &SIGNAL, signal as usize)?;
            flag::register(signal, &IS_INTERRUPTED)?;
            low_level::pipe::register(signal, bell.try_clone()?)?;
        }
        // A write beyond `ulimit -f` is to fail like any other.
        flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
        thread::Builder::new().spawn(move || alarm.read_exact(&mut [0]).map(|()| end()))
    };
    listen().map(drop).map_err(|e| Failure::new(format!("cannot listen for signals: {e}"), None))
}

/// Work fails when its folders are removed under it, which is not worth a message.
pub fn give_way() {
    while IS_INTERRUPTED.load(SeqCst) {
        thread::park();
    }
}

/// Dying of the signal tells a shell to stop its script too.
fn end() {
    scratch::remove_all();
    let new_line = if io::stderr().is_terminal() { "\n" } else { "" };
    _ = writeln!(io::stderr(), "{new_line}{MESSAGE}");
    _ = low_level::emulate_default_handler(SIGNAL.load(SeqCst) as i32);
}
