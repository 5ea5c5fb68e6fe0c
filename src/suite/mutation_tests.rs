//! Damaged copies of suites, configs, catalogues and quantities must be read or refused, and never cause a panic.
//!
//! Each test has `mutated` in its name, by which a longer run of the fuzzers selects it.

use super::tests::{CONFIG, NEWER_KEYS, file, parse};
use super::{Catalog, Site, bytes, seconds_or_zero};
use crate::model::{Result, Threshold, fuzz};

const CATALOGUE: &str = "definitions:\n  two: &level_2 {level: [2]}\ns:\n  A:\n    <<: *level_2\n    disabled: {targets: [amd_wsl]}\n";

/// Copies of a text in which a few places have a piece of YAML's syntax, and then its other damaged copies.
fn mutated_yaml(whole: &str) -> impl Iterator<Item = String> {
    let pieces = [
        "", "\n", "\t", ": ", "- ", "&a ", "*a", "<<: ", "[", "}", "\"", "é", "---\n", "1e999",
        "!!set ",
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    let with_syntax = (0..fuzz::rounds()).map(move |_| {
        let mut text = whole.to_string();
        for _ in 0..rng.usize(1..4) {
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.ceil_char_boundary(start + rng.usize(..6));
            text.replace_range(start..end, pieces[rng.usize(..pieces.len())]);
        }
        text
    });
    with_syntax.chain(fuzz::mutated(whole))
}

#[track_caller]
fn assert_is_read_or_placed<T>(read: Result<T>, text: &str) {
    assert!(
        read.err()
            .is_none_or(|error| error.message.starts_with("s.yaml:")),
        "{text}"
    );
}

#[test]
fn mutated_suites_are_read_or_refused_with_their_place() {
    let released = include_str!("../../tests/fixtures/format-1/gpubisect.yaml");
    for text in mutated_yaml(released).chain(mutated_yaml(NEWER_KEYS)) {
        assert_is_read_or_placed(parse(&text), &text);
    }
}

#[test]
fn mutated_configs_and_catalogues_are_read_or_refused_with_their_place() {
    for text in mutated_yaml(CONFIG) {
        assert_is_read_or_placed(Site::parse(file("s.yaml", &text)), &text);
    }
    for text in mutated_yaml(CATALOGUE) {
        let groups = [file("s.yaml", &text)];
        assert_is_read_or_placed(Catalog::parse(None, &groups, &mut Vec::new()), &text);
    }
}

#[test]
fn mutated_quantities_are_refused_or_sane() {
    for text in ["2h 30m", "1.5GiB", "5.5%"]
        .into_iter()
        .flat_map(fuzz::mutated)
    {
        assert!(
            seconds_or_zero(&text)
                .ok()
                .is_none_or(|time| (0.0..1e9).contains(&time)),
            "{text}"
        );
        assert!(
            bytes(&text).err().is_none_or(|why| why.contains(&text)),
            "{text}"
        );
        let threshold = text.parse::<Threshold>().ok();
        assert!(
            threshold.is_none_or(|threshold| threshold.amount(1.0) >= 0.0),
            "{text}"
        );
    }
}
