//! What follows from a forecast, and what it rests on.

use fabreplay_core::whatif::{Forecast, Limit, Prediction, Setting, Tally};
use fabreplay_core::workload::Order;
use indicatif::{BinaryBytes, HumanCount};

use crate::output::counted;

/// Within this many points of the record, the model needs no warning.
const TOLERATED_POINTS: f64 = 1.0;
/// A smaller gain is no reason to change a limit.
const WORTHWHILE_POINTS: f64 = 1.0;
/// With fewer transactions a single one moves a share by more than a point.
const FEW_TRANSACTIONS: u64 = 100;
const NO_LAG_SEEN: &str = "No read shows how long a commit takes, so it is taken to take no time. \
                           Smaller blocks may gain much less than this says.";

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// In percentage points of all that was submitted.
pub(super) fn gain(forecast: &Forecast, tally: &Tally) -> f64 {
    100.0 * (tally.valid_share() - forecast.modelled.valid_share())
}

/// Signed, and with more digits where one would hide a gain or a loss.
pub(super) fn points(gain: f64) -> String {
    let mut spellings = (1..10).map(|digits| format!("{gain:+.digits$}"));
    spellings.find(|text| text.contains(|c| matches!(c, '1'..='9'))).unwrap_or("0".into())
}

pub(super) fn technique(setting: Setting) -> &'static str {
    match (setting.order == Order::Reorder, setting.early_abort) {
        (false, false) => "arrival order",
        (true, false) => "reordering",
        (false, true) => "early abort",
        (true, true) => "reordering with early abort",
    }
}

/// As in a channel's configuration.
fn name_of(limit: Limit, is_bft: bool) -> &'static str {
    match (limit, is_bft) {
        (Limit::Transactions(_), _) => "MaxMessageCount",
        (Limit::Bytes(_), false) => "PreferredMaxBytes",
        (Limit::Bytes(_), true) => "AbsoluteMaxBytes",
        (Limit::Timeout(_), false) => "BatchTimeout",
        (Limit::Timeout(_), true) => "RequestBatchMaxInterval",
        _ => "limit",
    }
}

pub(super) fn value_of(limit: Limit) -> String {
    match limit {
        Limit::Transactions(count) => count.to_string(),
        Limit::Bytes(bytes) => BinaryBytes(bytes as u64).to_string(),
        Limit::Timeout(timeout) => format!("{timeout:?}"),
        other => format!("{other:?}"),
    }
}

/// The predictions for each kind of limit, under its name.
pub(super) fn sweeps(forecast: &Forecast) -> impl Iterator<Item = (&'static str, &[Prediction])> {
    let name = move |it: &Prediction| it.setting.limit.map(|to| name_of(to, forecast.is_bft));
    let runs = forecast.predictions.chunk_by(move |a, b| name(a) == name(b));
    runs.filter_map(move |run| Some((name(&run[0])?, run)))
}

pub(super) fn is_rough(prediction: &Prediction) -> bool {
    matches!(prediction.setting.limit, Some(Limit::Timeout(_)))
}

fn transactions(count: u64) -> String {
    counted(count, "transaction", "transactions")
}

pub(super) fn conclusions(forecast: &Forecast) -> Vec<String> {
    let Forecast { recorded, modelled, .. } = forecast;
    let mut lines = Vec::new();
    if recorded.conflicts == 0 {
        lines.push("No gain from any setting: no transaction was lost to a conflict.".into());
    } else {
        lines.push(of_reordering(forecast));
        lines.push(of_early_abort(forecast));
        lines.extend(sweeps(forecast).map(|(name, sweep)| of_sweep(forecast, name, sweep)));
        if forecast.stale == 0 {
            lines.push(NO_LAG_SEEN.into());
        }
    }
    if recorded.other_failures > 0 {
        let failures = transactions(recorded.other_failures);
        lines.push(format!("{failures} failed for other causes, which no setting mends."));
    }
    if gain(forecast, recorded).abs() > TOLERATED_POINTS {
        lines.push(format!(
            "For the ledger's own settings the model gives {}, where {} were valid. Gains count \
             from the model's figure.",
            percent(modelled.valid_share()),
            percent(recorded.valid_share())
        ));
    }
    if recorded.submitted() < FEW_TRANSACTIONS {
        let all = transactions(recorded.submitted());
        lines.push(format!("With {all}, this says little about a longer run."));
    }
    lines
}

fn alone(forecast: &Forecast, order: Order) -> Tally {
    let is_alone = |setting: Setting| setting.early_abort == (order == Order::Arrival);
    let mut predictions = forecast.predictions.iter();
    let found = predictions.find(|it| it.setting.order == order && is_alone(it.setting));
    found.map_or(forecast.modelled, |prediction| prediction.tally)
}

fn won(forecast: &Forecast, tally: &Tally) -> Option<String> {
    let more = tally.valid.checked_sub(forecast.modelled.valid).filter(|&more| more > 0)?;
    Some(format!("{} ({} points)", transactions(more), points(gain(forecast, tally))))
}

fn of_reordering(forecast: &Forecast) -> String {
    let tally = alone(forecast, Order::Reorder);
    match won(forecast, &tally) {
        Some(won) => format!("Reordering would win back {won}."),
        None => "No gain from reordering. It saves a reader that came just after a writer, and \
                 neither a read that was already stale nor two rewrites of one key."
            .into(),
    }
}

fn of_early_abort(forecast: &Forecast) -> String {
    let tally = alone(forecast, Order::Arrival);
    let spared = transactions(tally.aborted.total());
    match (won(forecast, &tally), tally.aborted.total()) {
        (_, 0) => "No gain from early abort: it would catch no transaction.".into(),
        (Some(won), _) => {
            format!("Early abort would win back {won}, and keep {spared} out of the blocks.")
        }
        (None, _) if tally.valid < forecast.modelled.valid => format!(
            "No gain from early abort: it would keep {spared} out of the blocks, but lose {} more \
             ({} points).",
            HumanCount(forecast.modelled.valid - tally.valid),
            points(gain(forecast, &tally))
        ),
        (None, _) => format!(
            "No gain in valid transactions from early abort, but it would keep {spared} out of the \
             blocks."
        ),
    }
}

/// The best value can be a block for each transaction, so the advice is the value with the fewest
/// blocks that has at least half of its gain.
fn of_sweep(forecast: &Forecast, name: &str, sweep: &[Prediction]) -> String {
    let setting = sweep[0].setting;
    let with = match technique(setting) {
        "arrival order" => String::new(),
        technique => format!(" with {technique}"),
    };
    let best = sweep.iter().map(|it| gain(forecast, &it.tally)).fold(0.0, f64::max);
    let good = sweep.iter().filter(|it| best > 0.0 && gain(forecast, &it.tally) >= best / 2.0);
    let Some(choice) = good.min_by_key(|it| (it.tally.blocks, u64::MAX - it.tally.valid)) else {
        return format!("No gain from any {name} that was tried{with}.");
    };
    if best < WORTHWHILE_POINTS {
        let best = points(best);
        return format!("Little gain from any {name} that was tried{with}: {best} points at most.");
    }
    let at_same_delay = choice.at_same_delay.unwrap_or(choice.tally);
    format!(
        "{name} {}{with} would win back {}{}, in {:.1} times as many blocks; {} points if \
         blocks take as long to commit as they do now.",
        choice.setting.limit.map(value_of).unwrap_or_default(),
        if is_rough(choice) { "roughly " } else { "" },
        won(forecast, &choice.tally).unwrap_or_default(),
        choice.tally.blocks as f64 / forecast.modelled.blocks as f64,
        points(gain(forecast, &at_same_delay))
    )
}

pub(super) fn assumptions(forecast: &Forecast) -> Vec<&'static str> {
    let mut lines = vec![
        "Clients make the same calls on the same keys, in the order of the ledger. They send none \
         again, and wait only for a key that the call needs to exist.",
        "Endorsers stay as many blocks behind as their reads show, as if a block took time to \
         commit in proportion to its size. The figure for the same delay keeps that time as it is.",
        "Peers and orderers keep up with any number of blocks. Throughput is not predicted.",
        "A transaction that failed for another cause than a conflict fails under every setting.",
        "Reordering and early abort are those of Fabric++, and no release of Fabric has them. The \
         orderer knows the codes of earlier blocks, and every simulation overlaps a commit.",
    ];
    if forecast.predictions.iter().any(is_rough) {
        lines.push(
            "A ledger holds no arrival times, so the timeout sweep is only rough: it goes by the \
             clients' own timestamps.",
        );
    }
    lines
}
