//! A forecast as tables and sentences.

use std::cmp::Reverse;

use fabreplay_core::whatif::{Forecast, Prediction, Tally};
use fabreplay_core::{ChannelReport, Outcome};
use indicatif::{BinaryBytes, HumanCount};

use super::words::{
    assumptions, conclusions, gain, is_rough, percent, points, sweeps, technique, value_of,
};
use crate::output::summary::{conclusion, row};
use crate::output::{counted, joined};

const WIDTH: usize = 100;

pub fn text(report: &ChannelReport, forecast: &Forecast) -> String {
    let mut lines = record(report, forecast);
    let techniques = forecast.predictions.iter().filter(|it| it.setting.limit.is_none());
    lines.extend(["".into(), columns("Fabric++", ["valid", "gain", "aborted", "of ledger"])]);
    let base = [(Default::default(), &forecast.modelled)].into_iter();
    lines.extend(base.chain(techniques.map(|it| (it.setting, &it.tally))).map(
        |(setting, tally)| {
            let aborted = HumanCount(tally.aborted.total()).to_string();
            figures(
                forecast,
                technique(setting),
                tally,
                aborted,
                percent(tally.valid_share_of_ledger()),
            )
        },
    ));
    for (name, sweep) in sweeps(forecast) {
        let title = format!("{name}{}", if is_rough(&sweep[0]) { " (rough)" } else { "" });
        let mut heading = columns(&title, ["valid", "gain", "blocks", "same delay"]);
        if technique(sweep[0].setting) != technique(Default::default()) {
            heading += &format!("   with {}", technique(sweep[0].setting));
        }
        lines.extend(["".into(), heading]);
        lines.extend(sweep.iter().map(|Prediction { setting, tally, at_same_delay, .. }| {
            let value = setting.limit.map(value_of).unwrap_or_default();
            let at_same_delay = percent(at_same_delay.unwrap_or(*tally).valid_share());
            figures(forecast, &value, tally, HumanCount(tally.blocks).to_string(), at_same_delay)
        }));
    }
    lines.extend(["".into(), "Conclusions".into()]);
    lines.extend(conclusions(forecast).iter().flat_map(|sentence| bullet(sentence)));
    lines.extend(["".into(), "Assumptions".into()]);
    lines.extend(assumptions(forecast).into_iter().flat_map(bullet));
    joined(lines)
}

fn record(report: &ChannelReport, forecast: &Forecast) -> Vec<String> {
    let Forecast { blocks, limits, recorded, .. } = forecast;
    let all = recorded.submitted();
    let part = |count| format!("{} ({})", HumanCount(count), percent(count as f64 / all as f64));
    let limits = format!(
        "{}, {} or {:?}",
        counted(limits.transactions.into(), "transaction", "transactions"),
        BinaryBytes(limits.bytes as u64),
        limits.timeout
    );
    let title =
        format!("Channel {}, blocks {} to {}", report.channel, blocks.start(), blocks.end());
    let audit = Some(report.outcome()).filter(|&outcome| outcome != Outcome::Clean);
    let audit =
        audit.map(|outcome| row("audit", conclusion(outcome, std::slice::from_ref(report))));
    let figures = [
        row("transactions", HumanCount(all).to_string()),
        row("valid", part(recorded.valid)),
        row("conflicts", part(recorded.conflicts)),
        row("other faults", part(recorded.other_failures)),
        row("block limits", limits),
        row("endorser lag", lag(forecast)),
    ];
    [title].into_iter().chain(audit).chain(figures).collect()
}

fn lag(forecast: &Forecast) -> String {
    if forecast.stale == 0 {
        return "none seen: no read was older than the block before its own".into();
    }
    let mut lags: Vec<_> = forecast.lags.iter().collect();
    lags.sort_by_key(|(_, count)| Reverse(**count));
    let shares = lags.iter().take(3).map(|&(&lag, &count)| {
        let share = percent(count as f64 / forecast.recorded.submitted() as f64);
        format!("{} for {share}", counted(lag.into(), "block", "blocks"))
    });
    let stale = counted(forecast.stale, "stale transaction", "stale transactions");
    format!("{} (from {stale})", shares.collect::<Vec<_>>().join(", "))
}

fn columns(label: &str, [first, second, third, fourth]: [&str; 4]) -> String {
    format!("{label:<32}{first:>7}{second:>8}{third:>12}{fourth:>12}")
}

fn figures(
    forecast: &Forecast,
    label: &str,
    tally: &Tally,
    third: String,
    fourth: String,
) -> String {
    let gain = match tally.valid == forecast.modelled.valid {
        true => "none".into(),
        false => points(gain(forecast, tally)),
    };
    columns(&format!("  {label}"), [&percent(tally.valid_share()), &gain, &third, &fourth])
}

fn bullet(sentence: &str) -> Vec<String> {
    let mut lines = vec![String::from("  -")];
    for word in sentence.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("    {word}")),
        }
    }
    lines
}
