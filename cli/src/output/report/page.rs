//! A report's content, apart from its layout. Every string in it is fit for a terminal, and none is
//! markup.

use fabreplay_core::Outcome;

pub struct Page {
    pub channel: String,
    pub scope: String,
    pub outcome: Outcome,
    pub conclusion: String,
    pub tiles: Vec<Tile>,
    pub sections: Vec<Section>,
}

pub struct Tile {
    pub label: &'static str,
    pub value: String,
    pub remark: String,
}

pub struct Section {
    /// One word, for a link.
    pub name: &'static str,
    pub title: &'static str,
    pub parts: Vec<Part>,
}

pub enum Part {
    Text(String),
    /// How a figure is defined, or where it ends.
    Note(String),
    Facts(Vec<(String, String)>),
    /// For the bars of the next table.
    Legend(Legend),
    Table(Table),
    /// With its numbers, which stand in for it in text.
    Chart(Chart, Table),
    Tips(Vec<Tip>),
}

pub type Legend = Vec<(Tone, &'static str)>;

#[derive(Clone, Copy)]
pub enum Tone {
    Blue,
    Red,
    Orange,
    Purple,
    Teal,
    Yellow,
    Pink,
    Grey,
}

pub struct Table {
    /// A column of bars has an empty heading.
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub cells: Vec<Cell>,
    /// It breaks down the nearest row above that is not.
    pub is_detail: bool,
}

pub enum Cell {
    Text(String),
    /// From the ledger.
    Name(String),
    Number(String),
    Lines(Vec<String>),
    /// Lengths end to end, of at most 1 in all.
    Bar(Vec<(Tone, f64)>),
}

/// Stacked columns.
pub struct Chart {
    /// What the heights measure.
    pub title: String,
    pub series: Legend,
    pub columns: Vec<Column>,
    /// Labels along the foot, each at a share of the width.
    pub ticks: Vec<(f64, String)>,
}

pub struct Column {
    pub label: String,
    /// One for each series.
    pub values: Vec<f64>,
}

pub struct Tip {
    /// Stable, for scripts.
    pub kind: &'static str,
    pub title: String,
    pub text: String,
    /// What to run next. It holds nothing from the ledger but numbers.
    pub command: Option<String>,
}

impl Table {
    pub fn new<const N: usize>(
        headings: [&'static str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(|cells| Row { cells: cells.into(), is_detail: false });
        Self { headings: headings.into(), rows: rows.collect() }
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| matches!(row.cells[column], Cell::Number(_)))
    }
}

impl Cell {
    pub fn bar(lengths: impl IntoIterator<Item = (Tone, u64)>, whole: u64) -> Self {
        let lengths = lengths.into_iter().filter(|(_, length)| *length > 0);
        Self::Bar(
            lengths.map(|(tone, length)| (tone, length as f64 / whole.max(1) as f64)).collect(),
        )
    }
}
