//! The stages `launch` and `setting` on a fake prober, with the truth planted.

use std::sync::Arc;

use serde_json::{Value, json};

use super::launch::search_launches;
use super::launch_reading::{Ends, Looking, Reading};
use super::setting::{Remedies, Variable, search_settings};
use super::stop::Stop;
use super::subject::Subject;
use super::tests::{self, BAD, fails_if};
use crate::bisect::fake::Bench;
use crate::model::{
    Attempt, Cause, Configuration, Details, Launched, Launches, Mishap, Outcome, Unfinished,
    Verdict,
};

/// A test that fails on a GPU from the bad release on. `changes` are laid over the JSON of its finding.
fn subject_with(mut changes: Value) -> Subject {
    changes["platform"] = "gpu".into();
    tests::subject_with(changes)
}

fn subject() -> Subject {
    subject_with(json!({}))
}

fn is_bad(configuration: &Configuration) -> bool {
    configuration.install_name() == BAD
}

/// Each kernel is launched once, and takes so many microseconds.
fn launches(ended: &[(&str, u64)], unfinished: &[(&str, u64)]) -> Launches {
    let mut launches = Launches::default();
    for &(kernel, micros) in ended {
        let launched = Launched {
            count: 1,
            micros,
            longest_micros: micros,
            ..Launched::default()
        };
        launches.kernels.insert(kernel.into(), launched);
    }
    for &(kernel, micros) in unfinished {
        launches.kernels.entry(kernel.into()).or_default().count += 1;
        let kernel = kernel.into();
        launches.unfinished.push(Unfinished { kernel, micros });
    }
    launches
}

/// The stage `launch`, where the bad release fails and each run takes a second. `at_bad_end` is given a run's number.
fn launch(looking: Looking, good: Launches, at_bad_end: impl Fn(i64) -> Launches) -> Cause {
    let mut bench = Bench::new(|configuration, _| fails_if(is_bad(configuration)));
    bench.lab.amend = Box::new(|attempt: &mut Attempt| {
        let seen = if is_bad(&attempt.configuration) {
            at_bad_end(attempt.id)
        } else {
            good.clone()
        };
        Arc::make_mut(&mut attempt.conditions).launches = Some(seen);
    });
    search_launches(&mut bench.prober(), &subject(), looking).unwrap()
}

#[track_caller]
fn assert_names(cause: &Cause, verdict: Verdict, names: &str) {
    let found = (cause.verdict(), cause.culprits().join(" "));
    assert_eq!(found, (verdict, names.into()), "{:?}", cause.notes);
}

fn usual() -> Launches {
    launches(&[("_Z4fillPi", 100), ("_Z4scanIiEvPT_", 100)], &[])
}

#[test]
fn the_kernel_that_never_ends_is_named_however_each_release_spells_it() {
    let hung = |_| launches(&[("fill(int*)", 100)], &[("void scan<int>(int*)", 900_000)]);
    let cause = launch(Looking::Hang, usual(), hung);
    assert_names(&cause, Verdict::Culprit, "scan<int>");
    let Details::Launch(details) = cause.details else {
        panic!("{cause:?}")
    };
    assert_eq!(details.mishap, Some(Mishap::Hangs));
    assert_eq!(details.before[0].seconds, Some(1e-4));
    assert_eq!(details.after[0].seconds, None);
}

#[test]
fn an_endless_loop_on_the_host_is_no_hang_of_the_kernel_that_it_launches() {
    let short_launches = |_| launches(&[("step", 100)], &[("step", 20_000)]);
    assert_names(
        &launch(Looking::Hang, usual(), short_launches),
        Verdict::NoChange,
        "",
    );
    let long_launches = |_| launches(&[("step", 400_000)], &[("step", 300_000)]);
    assert_names(
        &launch(Looking::Hang, usual(), long_launches),
        Verdict::NoChange,
        "",
    );
}

#[test]
fn a_fault_is_blamed_on_a_kernel_only_if_that_alone_was_running_each_time() {
    let two_at_once = |_| launches(&[], &[("a", 1), ("b", 1)]);
    assert_names(
        &launch(Looking::Fault, usual(), two_at_once),
        Verdict::Range,
        "a b",
    );
    let ever_another = |run| launches(&[], &[(&format!("k{run}"), 1)]);
    assert_names(
        &launch(Looking::Fault, usual(), ever_another),
        Verdict::Inconclusive,
        "",
    );
    let also_when_good = launches(&[], &[("a", 1)]);
    let cause = launch(Looking::Fault, also_when_good.clone(), |_| {
        also_when_good.clone()
    });
    assert_names(&cause, Verdict::Inconclusive, "");
}

#[test]
fn a_kernel_is_replaced_only_where_one_goes_and_another_comes() {
    let with = |names: &[&str]| launches(&Vec::from_iter(names.iter().map(|name| (*name, 1))), &[]);
    let replaced = |names| launch(Looking::Replacement, with(&["a", "old"]), |_| with(names));
    assert_names(&replaced(&["a", "new"]), Verdict::Culprit, "new");
    assert_names(&replaced(&["a"]), Verdict::NoChange, "");
    assert_names(
        &replaced(&["a", "__amd_rocclr_copyBuffer"]),
        Verdict::NoChange,
        "",
    );
}

#[test]
fn only_kernels_that_account_for_a_slowdown_are_named() {
    let subject = subject_with(json!({"metric": {"name": "seconds", "before": 1.0, "after": 2.0}}));
    let slower = |bad: [u64; 3]| {
        let run = |seconds: f64, millis: [u64; 3]| {
            let ended = Vec::from_iter(
                ["a", "b", "c"]
                    .into_iter()
                    .zip(millis.map(|millis| millis * 1000)),
            );
            let mut attempt =
                crate::bisect::fake::attempt(&Configuration::default(), "t", Outcome::Pass);
            attempt.seconds = Some(seconds);
            Arc::make_mut(&mut attempt.conditions).launches = Some(launches(&ended, &[]));
            attempt
        };
        let [good, bad] = [run(1.0, [100; 3]), run(2.0, bad)];
        match Ends::new(&subject.finding, &[&good], &[&bad]).read(Looking::Slowdown) {
            Reading::Kernels { names, .. } => names.join(" "),
            _ => String::new(),
        }
    };
    assert_eq!(slower([110, 1000, 100]), "b");
    assert_eq!(slower([500, 110, 700]), "c a");
    assert_eq!(
        slower([100, 300, 100]),
        "",
        "most of the time is lost outside the kernels"
    );
}

#[test]
fn a_failure_that_waiting_cures_is_said_to_depend_on_timing() {
    let mut bench = Bench::new(|configuration, _| {
        fails_if(is_bad(configuration) && !configuration.run_rules.records_launches)
    });
    let cause = search_launches(&mut bench.prober(), &subject(), Looking::Fault).unwrap();
    assert_names(&cause, Verdict::Inconclusive, "");
    assert!(cause.notes[0].contains("depends on timing"), "{cause:?}");
}

/// Eight variables of two components.
fn remedies() -> Remedies {
    let variable = |name: char| Variable {
        name: name.into(),
        value: "0".into(),
        component: Some(if name < 'E' { "hsa" } else { "runtime" }.into()),
        source: None,
    };
    Remedies {
        variables: ('A'..='H').map(variable).collect(),
        library: None,
    }
}

fn has(configuration: &Configuration, name: &str) -> bool {
    configuration.run_rules.variables.contains_key(name)
}

fn setting(subject: &Subject, bench: &mut Bench) -> Result<Cause, Stop> {
    Ok(search_settings(&mut bench.prober(), subject, &remedies())?.remove(0))
}

/// The stage `setting`, where the bad release fails unless it is cured.
fn cured_by(is_cured: impl Fn(&Configuration) -> bool) -> Result<Cause, Stop> {
    let mut bench = Bench::new(|it, _| fails_if(is_bad(it) && !is_cured(it)));
    setting(&subject(), &mut bench)
}

#[test]
fn the_fewest_variables_that_cure_are_named() {
    let one = cured_by(|it| has(it, "F")).unwrap();
    assert_names(&one, Verdict::Culprit, "F=0");
    let both = cured_by(|it| has(it, "B") && has(it, "G")).unwrap();
    assert_names(&both, Verdict::Culprit, "B=0 G=0");
    let either = cured_by(|it| has(it, "B") || has(it, "G")).unwrap();
    assert_names(&either, Verdict::Culprit, "B=0");
}

#[test]
fn where_nothing_cures_one_group_shows_that() {
    let mut bench = Bench::new(|it, _| fails_if(is_bad(it)));
    assert_names(
        &setting(&subject(), &mut bench).unwrap(),
        Verdict::NoChange,
        "",
    );
    assert_eq!(bench.lab.builds.iter().filter(|it| has(it, "A")).count(), 1);
}

#[test]
fn a_variable_that_breaks_the_test_hides_no_cure_and_the_cure_has_its_cost() {
    let mut bench = Bench::new(|it, _| match has(it, "E") {
        true => Outcome::Error,
        false => fails_if(is_bad(it) && !has(it, "G")),
    });
    bench.lab.amend = Box::new(|run| {
        run.seconds = Some(if has(&run.configuration, "G") {
            3.0
        } else {
            2.0
        })
    });
    let cause = setting(&subject(), &mut bench).unwrap();
    assert_names(&cause, Verdict::Culprit, "G=0");
    assert_eq!(
        cause.details,
        Details::Setting {
            slowdown: Some(1.5)
        }
    );
}

#[test]
fn a_test_that_any_variable_cures_has_no_cure() {
    let stopped = cured_by(|it| !it.run_rules.variables.is_empty());
    assert!(matches!(stopped, Err(Stop::Impossible(_))), "{stopped:?}");
}

#[test]
fn a_race_that_is_only_slowed_down_is_not_cured() {
    let waiting_cures_too = cured_by(|it| has(it, "C") || it.run_rules.records_launches).unwrap();
    assert_names(&waiting_cures_too, Verdict::Inconclusive, "");
    assert!(waiting_cures_too.notes[0].starts_with("C=0 makes it pass, but"));

    let row = json!({"test": "t", "candidate": BAD, "position": 1, "outcome": "fail", "runs": 8, "failures": 4, "untestable": false});
    for (seconds, verdict, names) in [
        (1.0, Verdict::Culprit, "C=0"),
        (2.0, Verdict::Inconclusive, ""),
    ] {
        let mut luck = fastrand::Rng::with_seed(7);
        let mut bench = Bench::new(|it, _| fails_if(is_bad(it) && !has(it, "C") && luck.bool()));
        bench.lab.amend = Box::new(|run| {
            run.seconds = Some(if has(&run.configuration, "C") {
                seconds
            } else {
                1.0
            })
        });
        let cause = setting(&subject_with(json!({"probes": [row]})), &mut bench).unwrap();
        assert_names(&cause, verdict, names);
    }
}
