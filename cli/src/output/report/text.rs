//! A report for a terminal.

use super::page::{Cell, Page, Part, Table, Tip};

pub const START: &str = "fabreplay report on channel ";
const WIDTH: usize = 100;

pub fn render(page: &Page) -> String {
    let mut out = format!("{START}{}\n{}. {}.\n\n", page.channel, page.scope, page.conclusion);
    for tile in &page.tiles {
        out += &format!("  {:<19}{}, {}\n", tile.label, tile.value, tile.remark);
    }
    for section in &page.sections {
        out += &format!("\n{}\n{}\n", section.title, "-".repeat(section.title.len()));
        out += &section.parts.iter().filter_map(part).collect::<Vec<_>>().join("\n");
    }
    out
}

fn part(part: &Part) -> Option<String> {
    Some(match part {
        Part::Text(text) | Part::Note(text) => wrapped(text, ""),
        Part::Facts(facts) => {
            facts.iter().map(|(label, text)| format!("  {label:<14}{text}\n")).collect()
        }
        Part::Legend(_) => return None,
        Part::Table(rows) | Part::Chart(_, rows) => table(rows),
        Part::Tips(tips) => (1..).zip(tips).map(tip).collect::<Vec<_>>().join("\n"),
    })
}

fn tip((number, tip): (usize, &Tip)) -> String {
    let command = tip.command.as_ref().map_or(String::new(), |line| format!("    $ {line}\n"));
    format!("{:<4}{}\n{}{command}", format!("{number}."), tip.title, wrapped(&tip.text, "    "))
}

fn wrapped(text: &str, indent: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| width(line) + 1 + width(word) <= WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

fn width(text: &str) -> usize {
    text.chars().count()
}

fn table(table: &Table) -> String {
    let columns: Vec<_> =
        (0..table.headings.len()).filter(|&column| !table.headings[column].is_empty()).collect();
    let mut lines = vec![columns.iter().map(|&at| table.headings[at].to_owned()).collect()];
    for row in &table.rows {
        let mut cells: Vec<_> = columns.iter().map(|&at| cell(&row.cells[at])).collect();
        if row.is_detail {
            cells[0].insert_str(0, "  ");
        }
        lines.push(cells);
    }
    let widest =
        |at: usize| lines.iter().map(|cells: &Vec<String>| width(&cells[at])).max().unwrap_or(0);
    let layout: Vec<_> =
        columns.iter().enumerate().map(|(at, &it)| (widest(at), table.is_numeric(it))).collect();
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&layout).map(|(text, &(width, is_numeric))| {
            if is_numeric { format!("  {text:>width$}") } else { format!("  {text:<width$}") }
        });
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) | Cell::Name(text) | Cell::Number(text) => text.clone(),
        Cell::Lines(lines) => lines.join(", "),
        Cell::Bar(_) => String::new(),
    }
}
