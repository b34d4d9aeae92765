//! Prepares blocks on the workers, a little ahead of the thread that takes them.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::Poll;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Wakes a thread that has several things to wait for.
#[derive(Default)]
pub(super) struct Bell {
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.rung.notify_one();
    }

    /// Returns at once if it has rung since the last wait.
    pub fn wait(&self, limit: Duration) {
        let mut has_rung = self.has_rung.lock();
        self.rung.wait_while_for(&mut has_rung, |has_rung| !*has_rung, limit);
        *has_rung = false;
    }
}

/// The reading thread's end.
pub(super) struct Loader<T>(SyncSender<Receiver<Vec<T>>>);

/// The prepared items, in their order. Dropping it ends the loader.
pub(super) struct Lookahead<T> {
    batches: Receiver<Receiver<Vec<T>>>,
    awaited: Option<Receiver<Vec<T>>>,
    ready: VecDeque<T>,
}

pub(super) fn lookahead<T>(workers: &rayon::ThreadPool) -> (Loader<T>, Lookahead<T>) {
    let (loader, batches) = sync_channel(workers.current_num_threads() + 1);
    (Loader(loader), Lookahead { batches, awaited: None, ready: VecDeque::new() })
}

impl<T: Send> Loader<T> {
    /// Returns when all batches are prepared, or are no longer wanted.
    pub fn run<B: Send>(
        self,
        batches: impl Iterator<Item = B>,
        (workers, bell): (&rayon::ThreadPool, &Bell),
        prepare: impl Fn(B) -> Vec<T> + Sync,
    ) {
        let prepare = &prepare;
        workers.in_place_scope(|jobs| {
            for batch in batches {
                let (done, awaited) = sync_channel(1);
                if self.0.send(awaited).is_err() {
                    break;
                }
                jobs.spawn(move |_| {
                    _ = done.send(prepare(batch));
                    bell.ring();
                });
            }
        });
        drop(self);
        bell.ring();
    }
}

impl<T> Lookahead<T> {
    /// The next item, or `None` after the last. The bell rings when `Pending` may have ended.
    pub fn peek(&mut self) -> Poll<Option<&T>> {
        while self.ready.is_empty() {
            let step = match &self.awaited {
                None => self.batches.try_recv().map(Some),
                Some(batch) => {
                    batch.try_recv().map(|items| self.ready.extend(items)).map(|()| None)
                }
            };
            match step {
                Ok(awaited) => self.awaited = awaited,
                Err(TryRecvError::Empty) => return Poll::Pending,
                Err(TryRecvError::Disconnected) => break,
            }
        }
        Poll::Ready(self.ready.front())
    }

    pub fn next_if(&mut self, is_wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let is_wanted = matches!(self.peek(), Poll::Ready(Some(next)) if is_wanted(next));
        self.ready.pop_front_if(|_| is_wanted)
    }

    pub fn has_ended(&mut self) -> bool {
        matches!(self.peek(), Poll::Ready(None))
    }
}
