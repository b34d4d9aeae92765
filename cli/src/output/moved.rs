//! What `cluster move` shows and prints.

use std::io::{self, Write};
use std::time::Duration;

use fabreplay_core::cluster::{MoveEnd, MoveProgress, Order, Phase};
use indicatif::{BinaryBytes, ProgressBar};
use serde_json::json;

use super::json::{filter, pretty};
use super::summary::row;
use super::{escaped, joined};
use crate::cluster::orders::News;

/// A line that is redrawn on a terminal. Elsewhere each phase and each wait gets its own.
pub struct Watch {
    bar: ProgressBar,
    shown: Option<(Phase, Option<String>)>,
}

impl Watch {
    pub fn new() -> Self {
        Self { bar: ProgressBar::new_spinner(), shown: None }
    }

    pub fn show(&mut self, progress: &MoveProgress) {
        let doing = match progress.phase {
            Phase::Begin => "choosing the block",
            Phase::Copy => "copying the state",
            Phase::Check => "checking and installing the state",
            Phase::CatchUp => "catching up",
            Phase::Fence => "agreeing on the giver's last block",
            Phase::Drain => "resolving the giver's last block",
            Phase::Switch => "changing the owner",
            Phase::CopyHistory => "the taker is validating; copying the history",
            Phase::CheckHistory => "the taker is validating; checking and installing the history",
            Phase::Finish => "the taker is validating; clearing up",
        };
        let block = progress.block.map(|block| format!(", state as of block {block}"));
        let wait = progress.waiting_for.as_ref().map(|what| format!("; waiting for {what}"));
        let (bytes, block) = (BinaryBytes(progress.bytes), block.unwrap_or_default());
        let line = escaped(&format!("{doing}: {bytes} sent{block}{}", wait.unwrap_or_default()));
        let now = Some((progress.phase, progress.waiting_for.clone()));
        if !self.bar.is_hidden() {
            self.bar.set_message(line);
            self.bar.tick();
        } else if self.shown != now {
            _ = writeln!(io::stderr(), "{line}");
        }
        self.shown = now;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// With no `news`, no feeder is running.
pub fn describe(
    order: &Order,
    (news, is_withdrawn): (Option<&News>, bool),
    elapsed: Duration,
    as_json: bool,
) -> String {
    let order = news.map_or(order, |news| &news.order);
    let (progress, end) = (news.map(|news| &news.progress), news.and_then(|it| it.end.as_ref()));
    let (result, why) = match end {
        Some(MoveEnd::Done) => ("done", None),
        Some(MoveEnd::Cancelled) => ("cancelled", None),
        Some(MoveEnd::Suspended(why) | MoveEnd::Failed(why)) => ("pending", Some(&**why)),
        None => ("pending", Some("no feeder is running")),
    };
    let (is_done, pause) = (result == "done", progress.and_then(|it| it.pause_seconds));
    if as_json {
        return pretty(&json!({
            "result": result,
            "reason": why,
            "chaincodes": filter(&order.chaincodes),
            "giver": order.giver,
            "taker": order.taker,
            "copied_as_of": order.as_of,
            "givers_last_block": order.last.filter(|_| is_done),
            "history": is_done && order.with_history,
            "retired": is_done && order.giver_retires,
            "bytes": progress.map(|progress| progress.bytes),
            "pause_seconds": pause,
        }));
    }
    let Order { giver, taker, .. } = order;
    let names = order.chaincodes.to_string();
    let what = format!("{} from peer {giver} to peer {taker}", names.trim_start_matches("only "));
    let lines = match (order.as_of.zip(order.last).filter(|_| is_done), why) {
        (Some((as_of, last)), _) => {
            let bytes = BinaryBytes(progress.map_or(0, |progress| progress.bytes));
            let pause = pause.map(|seconds| format!(", after a pause of {seconds:.2} s"));
            let history = match order.with_history {
                true => "copied".into(),
                false => format!("left out, up to block {last}"),
            };
            let mut lines = vec![
                format!("Moved {what}, in {:.1} s", elapsed.as_secs_f64()),
                row("copy", format!("as of block {as_of}; {bytes} in all")),
                row(
                    "new owner",
                    format!("from block {} on{}", last + 1, pause.unwrap_or_default()),
                ),
                row("history", history),
            ];
            lines.extend(order.giver_retires.then(|| row("retired", format!("peer {giver}"))));
            lines
        }
        (None, Some(why)) if is_withdrawn => vec![
            format!("The move of {what} is withdrawn when the cluster next runs: {why}."),
            "If the owner has changed by now, it stays so, and the history is given up.".into(),
        ],
        (None, Some(why)) => {
            vec![format!("The move of {what} goes on when the cluster next runs: {why}.")]
        }
        (None, None) => vec![format!("The move of {what} is cancelled, and nothing has changed.")],
    };
    joined(lines)
}
