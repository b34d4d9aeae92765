//! The sections on what was valid and what was lost: over time, by code, and by key.

use std::time::Duration;

use fabreplay_core::Code;
use fabreplay_core::report::{Bin, Codes, Conflicts, Distances, Figures, Timeline, Traffic};

use super::page::{Cell, Chart, Column, Part, Row, Section, Table, Tone};
use super::units::{count, decimal, duration, instant, name, percent, subject};
use crate::output::counted;

const MAX_RATE_ROWS: usize = 15;
const TIME_TICKS: usize = 4;
/// Seconds, and their name. The first in which the peak is one or more is taken.
const RATE_UNITS: [(f64, &str); 4] =
    [(1.0, "second"), (60.0, "minute"), (3600.0, "hour"), (86_400.0, "day")];
const DAY_MILLIS: i64 = 86_400_000;

fn sum(bins: &[Bin]) -> Bin {
    let mut total = Bin::default();
    bins.iter().for_each(|bin| total += *bin);
    total
}

/// When a bin starts, with no more of the date and the time than tells the bins apart.
fn time_label(timeline: &Timeline, index: usize) -> String {
    let time = instant(timeline.start_millis + index as i64 * timeline.bin_millis);
    let time = time.unwrap_or_default().replace('T', " ").replace('Z', "");
    let shown = match timeline.bin_millis {
        DAY_MILLIS.. => time.get(..10),
        width if width * timeline.bins.len() as i64 > DAY_MILLIS => time.get(5..16),
        60_000.. => time.get(11..16),
        _ => time.get(11..),
    };
    shown.unwrap_or_default().into()
}

pub fn rates(timeline: &Timeline) -> Section {
    let Timeline { bins, strays, untimed, .. } = timeline;
    let mut parts = match bins.len() {
        0 => vec![Part::Text("No transaction has a time.".into())],
        1 => vec![Part::Text("The transactions span too little time to have a rate.".into())],
        _ => rates_of_bins(timeline),
    };
    let mut note = "Times are in UTC, by the clients' clocks, which nothing checks.".to_owned();
    for (number, why) in [(*strays, "long before or after the rest"), (*untimed, "with no time")] {
        if number > 0 {
            note +=
                &format!(" Left out: {} {why}.", counted(number, "transaction", "transactions"));
        }
    }
    parts.push(Part::Note(note));
    Section { name: "Rates", title: "Rates over time", parts }
}

fn rates_of_bins(timeline: &Timeline) -> Vec<Part> {
    let (bins, width) = (&timeline.bins, Duration::from_millis(timeline.bin_millis as u64));
    let peak = bins.iter().map(|bin| bin.transactions).max().unwrap_or(0);
    let is_readable = |(seconds, _): &(f64, _)| peak as f64 * seconds >= width.as_secs_f64();
    let (seconds, unit) = RATE_UNITS.into_iter().find(is_readable).unwrap_or(RATE_UNITS[3]);
    let rate =
        |number: u64, bins: usize| number as f64 * seconds / width.as_secs_f64() / bins as f64;
    let all = sum(bins);
    let text = format!(
        "Over {} from {}, clients sent {} transactions per {unit}, of which {} were valid. The \
         busiest {} had {} per {unit}.",
        duration(width * bins.len() as u32),
        instant(timeline.start_millis).unwrap_or_default(),
        decimal(rate(all.transactions, bins.len())),
        decimal(rate(all.valid, bins.len())),
        duration(width),
        decimal(rate(peak, 1)),
    );
    let columns = bins.iter().enumerate().map(|(index, bin)| Column {
        label: time_label(timeline, index),
        values: vec![rate(bin.valid, 1), rate(bin.transactions - bin.valid, 1)],
    });
    let ticks = (0..bins.len()).step_by(bins.len().div_ceil(TIME_TICKS));
    let chart = Chart {
        title: format!("Transactions per {unit}"),
        series: vec![(Tone::Blue, "Valid"), (Tone::Red, "Invalid")],
        columns: columns.collect(),
        ticks: ticks.map(|at| (at as f64 / bins.len() as f64, time_label(timeline, at))).collect(),
    };
    let step = bins.len().div_ceil(MAX_RATE_ROWS);
    let rows = bins.chunks(step).enumerate().map(|(index, run)| {
        let Bin { transactions, valid } = sum(run);
        [
            Cell::Text(time_label(timeline, index * step)),
            Cell::Number(decimal(rate(transactions, run.len()))),
            Cell::Number(decimal(rate(valid, run.len()))),
            Cell::Number(percent(valid, transactions)),
        ]
    });
    let table = Table::new(["From", "Total rate", "Valid rate", "Valid"], rows);
    vec![Part::Text(text), Part::Chart(chart, table)]
}

pub fn chaincode_cell(chaincode: &str) -> Cell {
    match chaincode {
        "" => Cell::Text("No chaincode".into()),
        _ => Cell::Name(name(chaincode.as_bytes())),
    }
}

/// The listed chaincodes, and then the others if there are any.
pub fn by_chaincode(figures: &Figures) -> impl Iterator<Item = (Cell, &Traffic)> {
    let listed = figures.chaincodes.iter().map(|it| (chaincode_cell(&it.name), &it.traffic));
    let others = Some(&figures.other_chaincodes).filter(|others| others.codes.total() > 0);
    listed.chain(others.map(|others| (Cell::Text("Other chaincodes".into()), others)))
}

pub fn codes(figures: &Figures) -> Section {
    let all = &figures.total.codes;
    let by_code = all.ranked().into_iter().map(|(code, number)| {
        let tone = if code == Code::VALID { Tone::Blue } else { Tone::Red };
        [
            Cell::Name(code.to_string()),
            Cell::Number(count(number)),
            Cell::Number(percent(number, all.total())),
            Cell::bar([(tone, number)], all.total()),
            Cell::Number(all.first(code).map(|first| first.to_string()).unwrap_or_default()),
        ]
    });
    let mut rows = Vec::new();
    for (index, (label, traffic)) in by_chaincode(figures).enumerate() {
        rows.push(code_row(label, &traffic.codes, false));
        let Some(chaincode) = figures.chaincodes.get(index) else { continue };
        if let [only] = &chaincode.functions[..]
            && only.codes == traffic.codes
        {
            rows.extend((!only.name.is_empty()).then(|| sole_function_row(&only.name)));
            continue;
        }
        for function in &chaincode.functions {
            let label = match &function.name[..] {
                [] => Cell::Text("No function".into()),
                bytes => Cell::Name(name(bytes)),
            };
            rows.push(code_row(label, &function.codes, true));
        }
        if chaincode.other_functions.total() > 0 {
            let label = Cell::Text("Other functions".into());
            rows.push(code_row(label, &chaincode.other_functions, true));
        }
    }
    let headings = vec!["Chaincode and function", "Transactions", "Valid", "", "Invalid, by code"];
    let parts = vec![
        Part::Table(Table::new(["Code", "Transactions", "Share", "", "First"], by_code)),
        Part::Table(Table { headings, rows }),
        Part::Note(
            "A transaction counts under the chaincode that its client invoked, and its function is \
             the first argument. Configurations and undecodable envelopes have no chaincode."
                .into(),
        ),
    ];
    Section { name: "Codes", title: "Codes by chaincode and function", parts }
}

fn code_row(label: Cell, codes: &Codes, is_detail: bool) -> Row {
    let invalid = codes.ranked().into_iter().filter(|(code, _)| *code != Code::VALID);
    let cells = vec![
        label,
        Cell::Number(count(codes.total())),
        Cell::Number(percent(codes.valid(), codes.total())),
        Cell::bar([(Tone::Blue, codes.valid()), (Tone::Red, codes.invalid())], codes.total()),
        Cell::Lines(invalid.map(|(code, number)| format!("{} {code}", count(number))).collect()),
    ];
    Row { cells, is_detail }
}

/// Its figures are those of its chaincode, in the row above.
fn sole_function_row(function: &[u8]) -> Row {
    let cells = vec![
        Cell::Name(name(function)),
        Cell::Number("all".into()),
        Cell::Number(String::new()),
        Cell::Bar(Vec::new()),
        Cell::Lines(Vec::new()),
    ];
    Row { cells, is_detail: true }
}

fn distances(lost: Distances) -> [(Tone, &'static str, u64); 3] {
    [
        (Tone::Orange, "Within a block", lost.within_block),
        (Tone::Purple, "Across blocks", lost.across_blocks),
        (Tone::Grey, "Not known", lost.unknown),
    ]
}

pub fn conflicts(figures: &Figures) -> Section {
    let (lost, all) = (figures.conflicts.lost, figures.total.codes.total());
    let kinds = distances(lost).into_iter().take(2 + usize::from(lost.unknown > 0));
    let rows = kinds.map(|(tone, label, number)| {
        [
            Cell::Text(label.into()),
            Cell::Number(count(number)),
            Cell::Number(percent(number, lost.total())),
            Cell::bar([(tone, number)], lost.total()),
            Cell::Number(percent(number, all)),
        ]
    });
    let note = "A conflict is within a block if only earlier transactions of that block undid the \
                reads. It is across blocks if a read was stale before the block began, which no \
                order of that block can mend.";
    let parts = match lost.total() {
        0 => vec![Part::Text("No transaction was lost to a conflict.".into())],
        _ => vec![
            Part::Table(Table::new(["Conflict", "Lost", "Of conflicts", "", "Of all"], rows)),
            Part::Note(note.into()),
        ],
    };
    Section { name: "Conflicts", title: "Conflicts within and across blocks", parts }
}

pub fn keys(conflicts: &Conflicts) -> Section {
    let Conflicts { keys, lost, .. } = conflicts;
    let section = |parts| Section { name: "Keys", title: "Keys by transactions lost", parts };
    let unnamed = (conflicts.without_key > 0).then(|| {
        let number = counted(conflicts.without_key, "conflict", "conflicts");
        Part::Text(format!("No key is known for {number} whose code was taken from the record."))
    });
    let Some(worst) = keys.first() else {
        let none = || Part::Text("No key lost a transaction.".into());
        return section(vec![unnamed.unwrap_or_else(none)]);
    };
    let listed = percent(keys.iter().map(|key| key.lost.total()).sum(), lost.total());
    let among = match conflicts.distinct_keys {
        Some(distinct) => format!("Keys and ranges that lost a transaction: {}", count(distinct)),
        None => "Too many keys lost a transaction to count them all".into(),
    };
    let rows = keys.iter().map(|key| {
        let more = if key.missed > 0 { "+" } else { "" };
        [
            Cell::Name(subject(&key.subject)),
            chaincode_cell(key.subject.chaincode()),
            Cell::Number(count(key.lost.total()) + more),
            Cell::bar(
                distances(key.lost).map(|(tone, _, number)| (tone, number)),
                worst.lost.total(),
            ),
            Cell::Number(count(key.lost.within_block)),
            Cell::Number(count(key.lost.across_blocks)),
            Cell::Number(count(key.rewriters)),
            Cell::Number(key.example.to_string()),
        ]
    });
    let headings = ["Key", "Chaincode", "Lost", "", "Within", "Across", "Also wrote it", "Example"];
    let mut note =
        "A lost transaction counts once, under the first of its reads that failed.".to_owned();
    if let Some(missed) = keys.iter().map(|key| key.missed).max().filter(|&missed| missed > 0) {
        note += &format!(" A count with a plus may be up to {} too low.", count(missed));
    }
    let legend = distances(*lost).into_iter().filter(|(.., number)| *number > 0);
    let parts = [
        Part::Text(format!("{among}. Those below account for {listed} of the conflicts.")),
        Part::Legend(legend.map(|(tone, label, _)| (tone, label)).collect()),
        Part::Table(Table::new(headings, rows)),
    ];
    section(parts.into_iter().chain(unnamed).chain([Part::Note(note)]).collect())
}
