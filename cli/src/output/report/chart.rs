//! Charts as plain boxes, so that they follow the page's width and their labels keep their size.

use maud::{Markup, html};

use super::page::{Chart, Column, Legend, Tone};
use super::units::decimal;

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Blue => "blue",
        Tone::Red => "red",
        Tone::Orange => "orange",
        Tone::Purple => "purple",
        Tone::Teal => "teal",
        Tone::Yellow => "yellow",
        Tone::Pink => "pink",
        Tone::Grey => "grey",
    }
}

fn style(property: &str, share: f64) -> String {
    format!("{property}:{:.2}%", share * 100.0)
}

pub fn legend(entries: &Legend) -> Markup {
    html! { ul.legend { @for (tone, label) in entries { li { i.(class(*tone)) {} (label) } } } }
}

pub fn bar(lengths: &[(Tone, f64)]) -> Markup {
    html! { div { @for (tone, length) in lengths { i.(class(*tone)) style=(style("width", *length)) {} } } }
}

/// A round step, and how many of them reach `peak`: at most five.
fn scale(peak: f64) -> (f64, u32) {
    let least = if peak < 1.0 && peak > 0.0 { peak / 5.0 } else { (peak / 5.0).max(1.0) };
    let power = 10_f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= least);
    let step = step.unwrap_or(10.0 * power);
    (step, ((peak / step).ceil() as u32).max(1))
}

pub fn render(chart: &Chart) -> Markup {
    let peak = chart.columns.iter().map(|column| column.values.iter().sum()).fold(0.0, f64::max);
    let (step, steps) = scale(peak);
    let top = step * f64::from(steps);
    html! {
        figure {
            figcaption { span { (chart.title) } (legend(&chart.series)) }
            div.plot role="img" aria-label=(chart.title) {
                @for line in (0..=steps).map(|index| step * f64::from(index)) {
                    div.rule style=(style("bottom", line / top)) { span { (decimal(line)) } }
                }
                div.columns {
                    @for column in &chart.columns {
                        div title=(tooltip(column, &chart.series)) {
                            @for ((tone, _), &value) in chart.series.iter().zip(&column.values) {
                                @if value > 0.0 { i.(class(*tone)) style=(style("height", value / top)) {} }
                            }
                        }
                    }
                }
                @for (place, label) in &chart.ticks {
                    span.tick style=(style("left", *place)) { (label) }
                }
            }
        }
    }
}

fn tooltip(column: &Column, series: &Legend) -> String {
    let values = series.iter().zip(&column.values);
    let lines = values.map(|((_, label), value)| format!("\n{label}: {}", decimal(*value)));
    column.label.clone() + &lines.collect::<String>()
}

#[test]
fn a_scale_is_round_and_reaches_the_peak() {
    let scales = [0.0, 1.0, 3.0, 7.0, 100.0, 2048.0, 9999.0].map(scale);
    assert_eq!(
        scales,
        [(1.0, 1), (1.0, 1), (1.0, 3), (2.0, 4), (20.0, 5), (500.0, 5), (2000.0, 5)]
    );
}
