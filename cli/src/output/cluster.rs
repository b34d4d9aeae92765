//! What the `cluster` commands print.

use std::path::PathBuf;

use fabreplay_core::cluster::{Division, Proposal, Refusal, Row, Status, Survey, Wait};
use fabreplay_core::{Outcome, Report};
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::{Value, json};

use super::answer::json::Bytes;
use super::json::{ReportJson, filter, pretty, report_json};
use super::summary::summary_with;
use super::{Speed, counted, joined, print};
use crate::cluster::plan::Plan;
use crate::cluster::supervisor::Life;
use crate::exit::Failure;
use crate::notation::{show_bytes, show_key};

/// Of this process, so far.
pub fn cpu_seconds() -> f64 {
    cpu_time::ProcessTime::now().as_duration().as_secs_f64()
}

pub fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Lines up all columns but the last, which is for words.
fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..N - 1).filter_map(width).collect();
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{}  {}", cells.collect::<String>(), row[N - 1]).trim_end().into()
    };
    rows.iter().map(line).collect()
}

fn text_of(lines: impl IntoIterator<Item = String>) -> String {
    joined(lines)
}

pub fn proposal<'a>(
    survey: &Survey,
    proposal: &Proposal,
    plan: &Plan,
    written: impl Iterator<Item = &'a PathBuf>,
) -> String {
    let rows = plan.peers.iter().zip(&proposal.loads).enumerate().map(|(rank, (peer, load))| {
        let rest = (rank == plan.others).then(|| "any other".to_owned());
        let names: Vec<_> =
            peer.chaincodes.iter().map(|name| format!("{name:?}")).chain(rest).collect();
        [
            rank.to_string(),
            peer.address.to_string(),
            share(*load, survey.transactions),
            names.join(", "),
        ]
    });
    let seen = counted(survey.transactions, "transaction", "transactions");
    let mut lines = vec![format!("Channel {}, by the load of {seen}", survey.channel)];
    lines.extend(table(["peer", "address", "load", "chaincodes"], rows));
    lines.push(format!(
        "{} need the votes of several peers.",
        share(proposal.shared, survey.transactions)
    ));
    lines.extend(written.map(|path| format!("Wrote {}", path.display())));
    text_of(lines)
}

/// A run that a feeder has led.
pub struct Conducted {
    pub report: Report,
    pub division: Division,
    /// Of the peers that answered at the end.
    pub statuses: Vec<Status>,
    /// By rank, if this process started the peers.
    pub lives: Vec<Life>,
}

impl Conducted {
    pub fn print(&self, speed: &Speed, as_json: bool) -> Result<Outcome, Failure> {
        print(&if as_json {
            self.json()
        } else {
            summary_with(&self.report, self.lines(speed), speed)
        })?;
        Ok(self.report.outcome())
    }

    fn peers(&self) -> impl Iterator<Item = (usize, Option<&Status>, Option<&Life>)> {
        self.division.members().map(|rank| {
            (rank, self.statuses.iter().find(|status| status.rank == rank), self.lives.get(rank))
        })
    }

    fn lines(&self, speed: &Speed) -> Vec<String> {
        let cell = |known: Option<String>| known.unwrap_or_else(|| "-".into());
        // A peer that caught up has judged more than the feeder saw in this run.
        let all =
            self.statuses.iter().map(|status| status.judged).fold(speed.transactions, u64::max);
        let rows = self.peers().map(|(rank, status, life)| {
            [
                rank.to_string(),
                cell(status.map(|status| HumanCount(status.judged).to_string())),
                cell(status.map(|status| share(status.judged, all))),
                cell(status.map(|status| share(status.deferred, status.judged))),
                cell(
                    life.and_then(|life| life.cpu_seconds).map(|seconds| format!("{seconds:.2} s")),
                ),
                self.division.filter(rank).to_string(),
            ]
        });
        let mut lines = vec!["Peers, since each last started".to_owned()];
        lines.extend(table(["peer", "judged", "load", "deferred", "CPU", "chaincodes"], rows));
        lines.extend([
            format!("  The feeder used {:.2} s of CPU time.", cpu_seconds()),
            String::new(),
        ]);
        lines
    }

    fn json(&self) -> String {
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            report: ReportJson<'a>,
            peers: Vec<Value>,
            feeder_cpu_seconds: f64,
        }
        let peers = self.peers().map(|(rank, status, life)| {
            json!({
                "rank": rank,
                "chaincodes": filter(&self.division.filter(rank)),
                "judged": status.map(|status| status.judged),
                "deferred": status.map(|status| status.deferred),
                "cpu_seconds": life.and_then(|life| life.cpu_seconds),
                "restarts": life.map(|life| life.restarts),
            })
        });
        let report = report_json(&self.report);
        pretty(&Json { report, peers: peers.collect(), feeder_cpu_seconds: cpu_seconds() })
    }
}

pub fn statuses(
    plan: &Plan,
    answers: &[(usize, Result<Status, Refusal>)],
    as_json: bool,
) -> String {
    let peers =
        answers.iter().map(|(rank, it)| (*rank, (plan.peers[*rank].address.to_string(), it)));
    if as_json {
        let peers = peers.map(|(rank, (address, answer))| {
            let mut peer = match answer {
                Ok(status) => status_json(status),
                Err(why) => json!({ "error": why.to_string() }),
            };
            (peer["rank"], peer["address"]) = (rank.into(), address.into());
            peer
        });
        return pretty(&json!({ "channel": plan.channel, "peers": peers.collect::<Value>() }));
    }
    let rows = peers.map(|(rank, (address, answer))| {
        let status = answer.as_ref().ok();
        let cell = |number: Option<u64>| number.map_or("-".into(), |number| number.to_string());
        [
            rank.to_string(),
            address,
            cell(status.and_then(|status| status.received)),
            cell(status.and_then(|status| status.resolved)),
            cell(status.map(|status| status.open)),
            answer.as_ref().map_or_else(|why| format!("does not answer: {why}"), activity),
        ]
    });
    let table = table(["peer", "address", "received", "resolved", "open", "state"], rows);
    text_of([format!("Channel {}", plan.channel)].into_iter().chain(table))
}

fn status_json(status: &Status) -> Value {
    let waits = status.waiting_on.iter().map(|Wait { peer, block, transactions }| {
        json!({ "peer": peer, "block": block, "transactions": transactions })
    });
    json!({
        "received": status.received,
        "resolved": status.resolved,
        "judged": status.judged,
        "deferred": status.deferred,
        "open": status.open,
        "waiting_on": waits.collect::<Value>(),
        "finished": status.is_finished,
    })
}

fn activity(status: &Status) -> String {
    let waits = status.waiting_on.iter().map(|Wait { peer, block, transactions }| {
        format!("peer {peer} ({} from block {block} on)", counted(*transactions, "vote", "votes"))
    });
    match (waits.collect::<Vec<_>>().join(", "), status.is_finished) {
        (whom, false) if whom.is_empty() => "running".into(),
        (whom, true) if whom.is_empty() => "finished".into(),
        (whom, _) => format!("waits for {whom}"),
    }
}

pub fn rows(
    (channel, block, chaincode): (&str, u64, &str),
    rows: &[Row],
    has_more: bool,
    as_json: bool,
) -> String {
    #[derive(Serialize)]
    struct RowJson<'a> {
        block: u64,
        tx: u64,
        #[serde(flatten)]
        key: Bytes<'a>,
        #[serde(flatten)]
        value: Bytes<'a>,
    }
    if as_json {
        let keys = rows.iter().map(|row| RowJson {
            block: row.version.block,
            tx: row.version.tx,
            key: Bytes { name: "key", bytes: &row.key, is_hash: false },
            value: Bytes { name: "value", bytes: &row.value, is_hash: false },
        });
        let keys: Vec<_> = keys.collect();
        return pretty(&json!({
            "channel": channel, "block": block, "chaincode": chaincode, "keys": keys, "more": has_more,
        }));
    }
    let cells = |row: &Row| [show_key(&row.key), row.version.to_string(), show_bytes(&row.value)];
    let lines = table(["key", "version", "value"], rows.iter().map(cells));
    format!(
        "{}{} in chaincode {chaincode:?}, as of block {block} of channel {channel:?}{}.\n",
        if rows.is_empty() { String::new() } else { lines.join("\n") + "\n" },
        counted(rows.len() as u64, "key", "keys"),
        if has_more { "; there are more" } else { "" },
    )
}
