//! What `fabreplay report` writes. HTML and text are two layouts of one [`page::Page`].

mod advice;
mod audit;
mod chart;
mod costs;
mod html;
mod json;
mod losses;
mod page;
mod text;
mod units;

use std::path::Path;

use clap::ValueEnum;
use fabreplay_core::ChannelReport;
use fabreplay_core::report::Figures;

use self::page::{Page, Tile};
use self::units::{count, percent, size};
use super::escaped;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Html,
    Text,
    Json,
}

impl Format {
    /// A file with any other extension gets HTML.
    pub fn of_file(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("txt" | "text") => Self::Text,
            Some("json") => Self::Json,
            _ => Self::Html,
        }
    }

    pub fn render(self, audit: &ChannelReport, figures: &Figures) -> String {
        match self {
            Self::Html => html::render(&page(audit, figures)),
            Self::Text => text::render(&page(audit, figures)),
            Self::Json => json::render(audit, figures),
        }
    }
}

/// Whether a file that begins with these bytes is a report, in any format.
pub fn is_report(start: &[u8]) -> bool {
    [html::START, text::START, json::START].iter().any(|own| start.starts_with(own.as_bytes()))
}

fn page(audit: &ChannelReport, figures: &Figures) -> Page {
    let (codes, cuts) = (&figures.total.codes, figures.cuts.total());
    let conflicts = figures.conflicts.lost.total();
    let tile = |label, value, remark| Tile { label, value, remark };
    Page {
        channel: escaped(&audit.channel),
        scope: match &figures.blocks {
            Some(blocks) => format!("Blocks {} to {}", blocks.start(), blocks.end()),
            None => "No blocks".into(),
        },
        outcome: audit.outcome(),
        conclusion: audit::conclusion(audit),
        tiles: vec![
            tile(
                "Transactions",
                count(codes.total()),
                format!("in {} blocks", count(cuts.blocks + figures.cuts.configuration_blocks)),
            ),
            tile(
                "Valid",
                percent(codes.valid(), codes.total()),
                format!("{} are not", count(codes.invalid())),
            ),
            tile(
                "Lost to conflicts",
                percent(conflicts, codes.total()),
                format!("{} in all", count(conflicts)),
            ),
            tile(
                "Envelopes",
                size(figures.total.bytes.total()),
                format!("{} of it invalid", size(figures.total.bytes.invalid)),
            ),
        ],
        sections: vec![
            audit::section(audit, figures),
            losses::rates(&figures.timeline),
            losses::codes(figures),
            losses::conflicts(figures),
            losses::keys(&figures.conflicts),
            costs::blocks(figures),
            costs::bytes(figures),
            costs::endorsements(figures),
            advice::section(audit, figures),
        ],
    }
}
