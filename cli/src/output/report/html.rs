//! A report as one HTML file. It has no script, and its policy lets it load nothing.

use fabreplay_core::Outcome;
use maud::{Markup, PreEscaped, html};

use super::chart::{self, legend};
use super::page::{Cell, Page, Part, Table, Tip};

pub const START: &str = "<!DOCTYPE html>\n<!-- fabreplay report -->\n";
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'";
const STYLE: &str = include_str!("style.css");

pub fn render(page: &Page) -> String {
    let outcome = match page.outcome {
        Outcome::Clean => "clean",
        Outcome::Incomplete => "incomplete",
        Outcome::Findings => "findings",
    };
    let markup = html! {
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.channel) ": fabreplay report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    p.brand { "fabreplay report" }
                    h1 { "Channel " (page.channel) }
                    p { (page.scope) " " a.outcome.(outcome) href="#audit" { (page.conclusion) } }
                    dl.tiles {
                        @for tile in &page.tiles {
                            div { dt { (tile.label) } dd.value { (tile.value) } dd { (tile.remark) } }
                        }
                    }
                    nav {
                        @for section in &page.sections {
                            a href={ "#" (section.name.to_lowercase()) } { (section.name) }
                        }
                    }
                }
                main {
                    @for section in &page.sections {
                        section id=(section.name.to_lowercase()) {
                            h2 { (section.title) }
                            @for each in &section.parts { (part(each)) }
                        }
                    }
                }
                footer { "Made by fabreplay " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    format!("{START}{}\n", markup.into_string())
}

fn part(part: &Part) -> Markup {
    html! {
        @match part {
            Part::Text(text) => p { (text) },
            Part::Note(text) => p.note { (text) },
            Part::Facts(facts) => dl.facts {
                @for (label, text) in facts {
                    dt.finding[label == "finding"] { (label) }
                    dd { (text) }
                }
            },
            Part::Legend(entries) => (legend(entries)),
            Part::Table(rows) => (table(rows)),
            Part::Chart(columns, rows) => {
                (chart::render(columns))
                details { summary { "As numbers" } (table(rows)) }
            },
            Part::Tips(tips) => ol.tips { @for each in tips { (tip(each)) } },
        }
    }
}

fn tip(tip: &Tip) -> Markup {
    html! {
        li {
            h3 { (tip.title) }
            p { (tip.text) }
            @if let Some(command) = &tip.command { code { (command) } }
        }
    }
}

fn table(table: &Table) -> Markup {
    let has_details = table.rows.iter().any(|row| row.is_detail);
    html! {
        div.scrolls tabindex="0" {
            table.grouped[has_details] {
                thead { tr {
                    @for (column, heading) in table.headings.iter().enumerate() {
                        @if heading.is_empty() {
                            td.bar {}
                        } @else {
                            th.number[table.is_numeric(column)] scope="col" { (heading) }
                        }
                    }
                } }
                tbody {
                    @for row in &table.rows {
                        tr.detail[row.is_detail] { @for each in &row.cells { (cell(each)) } }
                    }
                }
            }
        }
    }
}

fn cell(cell: &Cell) -> Markup {
    html! {
        @match cell {
            Cell::Text(text) => td.text { (text) },
            Cell::Name(text) => td.name { bdi { (text) } },
            Cell::Number(text) => td.number { (text) },
            Cell::Lines(lines) => td.lines { @for line in lines { div { (line) } } },
            Cell::Bar(lengths) => td.bar aria-hidden="true" { (chart::bar(lengths)) },
        }
    }
}
