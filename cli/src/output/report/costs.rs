//! The sections on what the ledger costs: blocks, bytes and endorsements.

use fabreplay_core::report::{self, Bytes, Cut, Cuts, FILL_BANDS, Figures};

use super::losses::by_chaincode;
use super::page::{Cell, Chart, Column, Part, Row, Section, Table, Tone};
use super::units::{count, duration, mean, percent, size};
use crate::output::counted;

fn look_of_cut(cut: Cut) -> (Tone, &'static str) {
    match cut {
        Cut::Count => (Tone::Blue, "Count"),
        Cut::Bytes => (Tone::Teal, "Bytes"),
        Cut::Timeout => (Tone::Orange, "Timeout"),
        Cut::Configuration => (Tone::Purple, "Configuration"),
        Cut::Unknown => (Tone::Grey, "Not known"),
    }
}

fn look_of_part(part: report::Part) -> (Tone, &'static str) {
    use report::Part::*;
    match part {
        Certificates => (Tone::Blue, "Certificates"),
        Signatures => (Tone::Teal, "Signatures"),
        Arguments => (Tone::Yellow, "Arguments"),
        Values => (Tone::Orange, "Values"),
        Keys => (Tone::Purple, "Keys"),
        Events => (Tone::Pink, "Events"),
        Configuration => (Tone::Red, "Configuration"),
        Other => (Tone::Grey, "Other"),
    }
}

pub fn fill(tally: &report::Tally) -> String {
    format!("{:.0}%", tally.mean_fill() * 100.0)
}

pub fn blocks(figures: &Figures) -> Section {
    let (cuts, total) = (&figures.cuts, figures.cuts.total());
    let section =
        |parts| Section { name: "Blocks", title: "Block fill, and what cut each block", parts };
    if total.blocks == 0 {
        return section(vec![Part::Text("No block holds anything but a configuration.".into())]);
    }
    let seen: Vec<_> = Cut::ALL.into_iter().filter(|&cut| cuts[cut].blocks > 0).collect();
    let by_cut = seen.iter().map(|&cut| {
        let ((tone, label), tally) = (look_of_cut(cut), &cuts[cut]);
        [
            Cell::Text(label.into()),
            Cell::Number(count(tally.blocks)),
            Cell::Number(percent(tally.blocks, total.blocks)),
            Cell::bar([(tone, tally.blocks)], total.blocks),
            Cell::Number(mean(tally.transactions, tally.blocks)),
            Cell::Number(fill(tally)),
        ]
    });
    let limits = cuts.periods.iter().map(|period| {
        [
            Cell::Text(format!("{} to {}", period.first_block, period.last_block)),
            Cell::Number(count(period.limits.transactions.into())),
            Cell::Number(size(period.limits.bytes.into())),
            Cell::Number(duration(period.limits.timeout)),
            Cell::Number(fill(&period.total())),
        ]
    });
    let mut note = format!(
        "No block records why it ended, so that is worked out from the channel's limits and from \
         the transaction that came next. Fill is the share of the count or of the bytes, whichever \
         is greater. Not counted: {}.",
        counted(cuts.configuration_blocks, "configuration block", "configuration blocks")
    );
    if cuts.earlier_periods > 0 {
        note += &format!(" Earlier settings not listed: {}.", count(cuts.earlier_periods));
    }
    if figures.not_held > 0 {
        note += " Other chaincodes' bytes are not known, so blocks may be fuller than shown.";
    }
    let headings = ["Cut by", "Blocks", "Share", "", "Mean transactions", "Mean fill"];
    section(vec![
        Part::Table(Table::new(headings, by_cut)),
        fill_chart(cuts, &seen),
        Part::Table(Table::new(
            ["Limits for blocks", "Count", "Bytes", "Timeout", "Mean fill"],
            limits,
        )),
        Part::Note(note),
    ])
}

fn fill_chart(cuts: &Cuts, seen: &[Cut]) -> Part {
    let edge = |band| 100 * band / FILL_BANDS;
    let label = |band| format!("{} to {}%", edge(band), edge(band + 1));
    let column = |band| Column {
        label: label(band),
        values: seen.iter().map(|&cut| cuts[cut].by_fill[band] as f64).collect(),
    };
    let tick = |band| (band as f64 / FILL_BANDS as f64, format!("{}%", edge(band)));
    let chart = Chart {
        title: "Blocks by fill".into(),
        series: seen.iter().copied().map(look_of_cut).collect(),
        columns: (0..FILL_BANDS).map(column).collect(),
        ticks: (0..=FILL_BANDS).step_by(2).map(tick).collect(),
    };
    let bands = cuts.total().by_fill.into_iter().enumerate().filter(|(_, blocks)| *blocks > 0);
    let rows = bands.map(|(band, blocks)| [Cell::Text(label(band)), Cell::Number(count(blocks))]);
    Part::Chart(chart, Table::new(["Fill", "Blocks"], rows))
}

fn stacked(bytes: &Bytes, whole: u64) -> Cell {
    Cell::bar(report::Part::ALL.map(|part| (look_of_part(part).0, bytes[part])), whole)
}

pub fn bytes(figures: &Figures) -> Section {
    use report::Part::{Certificates, Events, Signatures, Values};
    let (bytes, transactions) = (&figures.total.bytes, figures.total.codes.total());
    let row = |label: &str, tone, number| {
        [
            Cell::Text(label.into()),
            Cell::Number(size(number)),
            Cell::Number(percent(number, bytes.total())),
            Cell::bar([(tone, number)], bytes.total()),
            Cell::Number(size(number / transactions.max(1))),
        ]
    };
    let by_part = report::Part::ALL.map(|part| {
        let (tone, label) = look_of_part(part);
        row(label, tone, bytes[part])
    });
    let largest = by_chaincode(figures).map(|(_, traffic)| traffic.bytes.total()).max();
    let mut chaincodes: Vec<_> = by_chaincode(figures).collect();
    chaincodes[..figures.chaincodes.len()]
        .sort_by_key(|(_, traffic)| std::cmp::Reverse(traffic.bytes.total()));
    let chaincodes = chaincodes.into_iter().map(|(label, traffic)| {
        let own = &traffic.bytes;
        let whole = [label, Cell::Number(size(own.total())), stacked(own, largest.unwrap_or(0))];
        let parts =
            [Certificates, Signatures, Values, Events].map(|it| Cell::Number(size(own[it])));
        Row { cells: whole.into_iter().chain(parts).collect(), is_detail: false }
    });
    let headings = vec!["Chaincode", "Bytes", "", "Certificates", "Signatures", "Values", "Events"];
    let savings = [
        row("One threshold signature", Tone::Teal, bytes.saved_by_threshold),
        row("Ordering ids alone", Tone::Teal, bytes.saved_by_ordering_ids),
    ];
    let parts = vec![
        Part::Table(Table::new(["Part", "Bytes", "Share", "", "Per transaction"], by_part)),
        Part::Table(Table { headings, rows: chaincodes.collect() }),
        Part::Table(Table::new(["Design", "Would save", "Share", "", "Per transaction"], savings)),
        Part::Note(
            "Fabric has neither design. A threshold signature would replace a transaction's \
             endorsements and their certificates, on every disk and wire. Ordering ids alone would \
             save only on what consensus carries: blocks would stay as large."
                .into(),
        ),
    ];
    Section { name: "Bytes", title: "Bytes by part and by chaincode", parts }
}

pub fn endorsements(figures: &Figures) -> Section {
    let all = figures.total.endorsements;
    let text = match all.spare {
        _ if all.transactions == 0 => "No transaction is known to have met a policy.".into(),
        0 => "No transaction carried more endorsements than its policies needed.".into(),
        _ => format!(
            "Of {} endorsements, {} ({}) were beyond what the policies needed. They take {}, in {}.",
            count(all.carried),
            count(all.spare),
            percent(all.spare, all.carried),
            size(all.spare_bytes),
            counted(all.transactions_with_spare, "transaction", "transactions"),
        ),
    };
    let endorsed = by_chaincode(figures).map(|(label, traffic)| (label, traffic.endorsements));
    let rows = endorsed.filter(|(_, it)| it.transactions > 0).map(|(label, it)| {
        [
            label,
            Cell::Number(mean(it.carried, it.transactions)),
            Cell::Number(mean(it.carried - it.spare, it.transactions)),
            Cell::bar([(Tone::Blue, it.carried - it.spare), (Tone::Orange, it.spare)], it.carried),
            Cell::Number(count(it.spare)),
            Cell::Number(size(it.spare_bytes)),
        ]
    });
    let mut note =
        "This covers valid transactions and those lost to conflicts, under the policies \
                    of their chaincodes, collections and keys at the time. One endorsement is \
                    always needed."
            .to_owned();
    if all.unknown > 0 {
        let number = counted(all.unknown, "transaction", "transactions");
        note += &format!(" Left out: {number} whose policies are not all known.");
    }
    let headings = ["Chaincode", "Mean carried", "Mean needed", "", "Spare", "Spare bytes"];
    let mut parts = vec![Part::Text(text)];
    if all.transactions > 0 {
        parts.push(Part::Legend(vec![(Tone::Blue, "Needed"), (Tone::Orange, "Spare")]));
        parts.push(Part::Table(Table::new(headings, rows)));
    }
    parts.push(Part::Note(note));
    Section { name: "Endorsements", title: "Endorsements beyond the policy", parts }
}
