//! Signed block streams, made by running Fabric's execute and order phases offline.

pub(crate) mod network;
