//! Inline SVG: a metric's trend, and a bisection's probes.

use itertools::Itertools;
use maud::{Markup, html};

use crate::compare::history::{moment, release};
use crate::compare::trends::{Point, Trend};
use crate::model::text::{number, short};
use crate::model::{Attempt, Finding, ProbeRow, RESOURCES};
use crate::report::story;

const MOST_POINTS: usize = 120;
/// A plot with more points than this has dots only at its largest step and at its end.
const MOST_DOTS: usize = 12;

/// A metric against releases, each at its newest, and against the commits or the days of the newest
/// release that has several.
pub fn trends(metric: &str, Trend { target, points }: &Trend) -> Markup {
    let by_release = points
        .chunk_by(|a, b| a.attempt.configuration.toolchain == b.attempt.configuration.toolchain)
        .collect_vec();
    let newest = by_release
        .iter()
        .filter_map(|points| points.last().copied())
        .collect_vec();
    let metric = if RESOURCES.contains(&metric) {
        format!("{metric} of the worst kernel")
    } else {
        metric.to_string()
    };
    let day = |attempt: &Attempt| attempt.time.strftime("%Y-%m-%d").to_string();
    let commits = |attempt: &Attempt| attempt.configuration.revisions();
    html! {
        @if newest.len() > 1 { (trend(&format!("{metric} ({target})"), "ROCm release", &newest, release)) }
        @if let Some(over_time) = by_release.iter().rfind(|points| points.len() > 1) {
            @let title = format!("{metric} ({target}, {})", release(over_time[0].attempt));
            @if over_time.iter().map(|point| commits(point.attempt)).all_equal() {
                (trend(&title, "day", over_time, day))
            } @else {
                (trend(&title, "commit", over_time, commits))
            }
        }
    }
}

/// `name` gives a point's label on the axis.
fn trend(title: &str, axis: &str, points: &[Point], name: fn(&Attempt) -> String) -> Markup {
    let points = &points[points.len().saturating_sub(MOST_POINTS)..];
    let values = || points.iter().map(|point| point.measure.value);
    let low = values().fold(0.0, f64::min);
    let high = values().fold(0.0, f64::max);
    let place = |at: usize, value: f64| {
        let x = 70.0 + 320.0 * at as f64 / (points.len() - 1).max(1) as f64;
        let y = 110.0 - 100.0 * (value - low) / (high - low).max(f64::MIN_POSITIVE);
        (x.round() as i32, y.round() as i32)
    };
    let line = values()
        .enumerate()
        .flat_map(|(at, value)| <[i32; 2]>::from(place(at, value)))
        .join(" ");
    let steps = values()
        .tuple_windows()
        .map(|(before, after)| (after - before).abs());
    let step = steps.position_max_by(f64::total_cmp).unwrap_or(0);
    let has_dot =
        |at: usize| points.len() <= MOST_DOTS || [step, step + 1, points.len() - 1].contains(&at);
    let label = |point: &Point| name(point.attempt);
    html! {
        figure {
            figcaption { (title) }
            svg viewBox="0 0 400 132" role="img" aria-label=(title) {
                path.axis d="M70 10V110H390" {}
                text x="64" y="14" text-anchor="end" { (number(high)) }
                text x="64" y="112" text-anchor="end" { (number(low)) }
                text x="70" y="128" { (points.first().map(label).unwrap_or_default()) }
                text x="390" y="128" text-anchor="end" { (points.last().map(label).unwrap_or_default()) }
                text x="230" y="128" text-anchor="middle" { (axis) }
                polyline points=(line) {}
                @for (at, Point { attempt, measure }) in points.iter().enumerate().filter(|(at, _)| has_dot(*at)) {
                    @let (x, y) = place(at, measure.value);
                    circle cx=(x) cy=(y) r="3" { title { (moment(attempt)) ": " (number(measure.value)) } }
                }
            }
        }
    }
}

/// A probe of a metric is marked by the side of the step that its value is nearer to.
pub fn probe_code(finding: &Finding, row: &ProbeRow) -> &'static str {
    if row.untestable {
        return "s";
    }
    if let Some((step, value)) = finding.metric.as_ref().zip(row.value) {
        let is_after = (value - step.after).abs() < (value - step.before).abs();
        let is_worse = is_after != finding.is_fix();
        return if finding.blames() && is_worse {
            "f"
        } else {
            "p"
        };
    }
    match row.failures {
        0 => "p",
        failures if failures < row.runs => "k",
        _ => "f",
    }
}

/// The range as a line, with each probe hung from its true place, and spaced evenly to be read.
pub fn probes(finding: &Finding) -> Markup {
    let rows = finding.rows().collect::<Vec<_>>();
    html! {
        svg.probes viewBox="0 0 900 170" role="img" aria-label="The probes, from the old end to the new" {
            path.axis d="M60 20H840" {}
            text x="52" y="24" text-anchor="end" { "old" }
            text x="848" y="24" { "new" }
            text x="450" y="10" text-anchor="middle" { (finding.axis.heading()) }
            @for (at, row) in rows.iter().enumerate() {
                @let from = 60.0 + 780.0 * row.position;
                @let x = 60.0 + 780.0 * at as f64 / (rows.len() - 1).max(1) as f64;
                @let is_culprit = finding.blames() && finding.suspects().contains(&row.candidate);
                path.axis d=(format!("M{from:.0} 14V26L{x:.0} 66")) {}
                g class=(probe_code(finding, row)) {
                    title { (short(&row.candidate)) ": " (story::tally(finding, row)) }
                    circle.culprit[is_culprit] cx=(x.round()) cy="78" r="12" {}
                    text.mark x=(x.round()) y="83" text-anchor="middle" {
                        (match probe_code(finding, row) { "p" => "✓", "s" => "?", "k" => "~", _ => "✕" })
                    }
                }
                text transform=(format!("translate({x:.0} 104) rotate(40)")) { (short(&row.candidate)) }
            }
        }
    }
}
