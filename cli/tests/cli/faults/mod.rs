//! The jobs that write, under faults of the machine and of their stores.

#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod power;
pub mod site;
mod stores;
