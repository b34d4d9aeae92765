//! What makes sparse peers into processes: the plan, its keys, gRPC, and those who start them.

pub mod folder;
pub mod grpc;
pub mod jobs;
pub mod keys;
pub mod office;
pub mod orders;
pub mod plan;
pub mod supervisor;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
