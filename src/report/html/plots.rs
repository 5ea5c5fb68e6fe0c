//! Inline SVG: a metric's trend, and a bisection's probes.

use maud::{Markup, html};

use crate::compare::history::moment;
use crate::model::text::{number, short};
use crate::model::{Attempt, Finding, Measure, ProbeRow};
use crate::report::story;

const MOST_POINTS: usize = 120;

pub fn trend(title: &str, points: &[(&Attempt, Measure)]) -> Markup {
    let points = &points[points.len().saturating_sub(MOST_POINTS)..];
    let values = || points.iter().map(|(_, measure)| measure.value);
    let (low, high) = (values().fold(0.0, f64::min), values().fold(0.0, f64::max));
    let place = |at: usize, value: f64| {
        let x = 70.0 + 320.0 * at as f64 / (points.len() - 1).max(1) as f64;
        (x.round(), (110.0 - 100.0 * (value - low) / (high - low).max(f64::MIN_POSITIVE)).round())
    };
    let line: String =
        values().enumerate().map(|(at, value)| place(at, value)).map(|(x, y)| format!("{x},{y} ")).collect();
    let label = |(attempt, _): &(&Attempt, Measure)| {
        format!(
            "{} {}",
            attempt.configuration.toolchain.install.as_deref().unwrap_or(""),
            attempt.time.strftime("%m-%d")
        )
    };
    html! {
        figure {
            figcaption { (title) }
            svg viewBox="0 0 400 132" role="img" aria-label=(title) {
                path.axis d="M70 10V110H390" {}
                text x="64" y="14" text-anchor="end" { (number(high)) }
                text x="64" y="112" text-anchor="end" { (number(low)) }
                text x="70" y="128" { (points.first().map(label).unwrap_or_default()) }
                text x="390" y="128" text-anchor="end" { (points.last().map(label).unwrap_or_default()) }
                polyline points=(line) {}
                @for (at, (attempt, measure)) in points.iter().enumerate().filter(|_| points.len() <= 40) {
                    @let (x, y) = place(at, measure.value);
                    circle cx=(x) cy=(y) r="3" { title { (moment(attempt)) ": " (number(measure.value)) } }
                }
            }
        }
    }
}

pub fn probe_code(row: &ProbeRow) -> &'static str {
    match (row.untestable, row.failures) {
        (true, _) => "s",
        (false, 0) => "p",
        (false, failures) if failures < row.runs => "k",
        _ => "f",
    }
}

/// The range as a line, with each probe hung from its true place, and spaced evenly to be read.
pub fn probes(finding: &Finding) -> Markup {
    let rows = story::rows(finding);
    html! {
        svg.probes viewBox="0 0 900 170" role="img" aria-label="The probes, from the old end to the new" {
            path.axis d="M60 20H840" {}
            text x="52" y="24" text-anchor="end" { "old" }
            text x="848" y="24" { "new" }
            @for (at, row) in rows.iter().enumerate() {
                @let from = 60.0 + 780.0 * row.position;
                @let x = 60.0 + 780.0 * at as f64 / (rows.len() - 1).max(1) as f64;
                @let is_culprit = finding.verdict.blames() && finding.suspects.contains(&row.candidate);
                path.axis d=(format!("M{from:.0} 14V26L{x:.0} 66")) {}
                g class=(probe_code(row)) {
                    title { (short(&row.candidate)) ": " (story::tally(row)) }
                    circle.culprit[is_culprit] cx=(x.round()) cy="78" r="12" {}
                    text.mark x=(x.round()) y="83" text-anchor="middle" {
                        (match probe_code(row) { "p" => "✓", "s" => "?", "k" => "~", _ => "✕" })
                    }
                }
                text transform=(format!("translate({x:.0} 104) rotate(40)")) { (short(&row.candidate)) }
            }
        }
    }
}
