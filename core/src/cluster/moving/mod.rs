//! Moves chaincodes from one peer, the giver, to another, the taker, while blocks keep coming.
//!
//! The feeder leads. It asks for one step at a time, and each step may be asked for again, so after
//! any crash it starts from the top and finds out how far the move has come. `docs/regrouping.md`
//! gives the steps, and `spec/SnapshotCopy.tla` is their model.

mod copying;
mod errand;
mod mover;
mod order;
pub(super) mod steps;
mod trace;

pub(super) use mover::Mover;
pub use order::{MoveEnd, MoveProgress, Order, Phase};

use super::Division;

/// Where the feeder gets orders, and keeps what must outlive it. An error is a sentence.
pub trait Office: Send + Sync {
    /// The move to be made, if there is one. Its giver and its taker can be called from now on.
    fn order(&self) -> Result<Option<Order>, String>;

    /// Makes this the order that a later run finds.
    fn keep(&self, order: &Order) -> Result<(), String>;

    /// Whether the order has been withdrawn.
    fn is_cancelled(&self) -> bool;

    /// The text of a plan with this division, which peers give to their [`PlanKeeper`].
    fn plan_for(&self, division: &Division) -> String;

    /// Makes that plan the one that a later run finds. This decides the move.
    fn publish(&self, division: &Division) -> Result<(), String>;

    /// Is told of each phase, and of each page.
    fn tell(&self, progress: &MoveProgress);

    /// Unless the move is only suspended, its order goes.
    fn close(&self, order: &Order, end: &MoveEnd) -> Result<(), String>;
}

/// Where a peer's process keeps the plan that a move has led to. An error is a sentence.
pub trait PlanKeeper: Send + Sync {
    /// Refuses a plan with which the peer could not go on.
    fn consider(&self, plan: &str) -> Result<(), String>;

    /// Makes it the plan with which the peer opens from now on.
    fn adopt(&self, plan: &str) -> Result<(), String>;
}
