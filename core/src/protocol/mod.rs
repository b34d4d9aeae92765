//! The state machines that `spec/` models. They know nothing of threads, disks or clocks.

mod deferred;
mod footprint;
mod graph;
#[cfg(test)]
mod model_walks;
mod pipeline;
mod range_index;
#[cfg(test)]
mod tests;

pub(crate) use deferred::{Agenda, Deferred};
pub(crate) use footprint::{Fingerprint, Footprints};
pub(crate) use pipeline::{Batch, Pipeline, Window};
