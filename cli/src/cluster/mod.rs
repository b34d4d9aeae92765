//! What makes sparse peers into processes: the plan, its keys, gRPC, and those who start them.

pub mod folder;
pub mod grpc;
pub mod jobs;
pub mod keys;
pub mod plan;
pub mod supervisor;
