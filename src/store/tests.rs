//! Every stored type is written with each field set, and must be read back the same. The values are
//! spelled out without `..Default::default()`, so that a new field cannot be forgotten here.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use jiff::Timestamp;

use super::{Store, StoredAttempt};
use crate::model::*;

fn time() -> Timestamp {
    "2026-03-01T12:00:00.123Z".parse().unwrap()
}

fn toolchain(release: &str) -> Toolchain {
    Toolchain::new(&format!("site-{release}"), &release.parse().unwrap())
}

fn configuration() -> Configuration {
    let overlays = vec![
        Overlay::Component {
            name: "compiler".into(),
            from: "5.7.1".into(),
        },
        Overlay::Headers {
            paths: vec!["hip/a.h".into()],
            from: "5.7.1".into(),
        },
        Overlay::Commit {
            component: "runtime".into(),
            revisions: vec![Revision {
                repository: "/src/clr".into(),
                commit: "c1".into(),
                reverted: vec!["c0".into()],
            }],
            incremental: true,
        },
    ];
    Configuration {
        run_rules: RunRules {
            variables: [("HSA_ENABLE_SDMA".into(), "0".into())].into(),
            records_launches: true,
        },
        toolchain: toolchain("6.4.3").with_overlays(overlays),
        runtime: Some(toolchain("6.2.4")),
        commit: Some("c2".into()),
        dirty: true,
        submodules: vec![
            Pin {
                path: "lib".into(),
                commit: "c3".into(),
            },
            Pin {
                path: "app".into(),
                commit: "c5".into(),
            },
        ],
        reverted: vec!["c4".into()],
        packages: None,
        units: Some(UnitRules {
            borrowed: vec!["a.hip".into()],
            lender: Some(toolchain("5.7.1")),
            flags: BTreeMap::from([("b.hip".into(), vec!["-O0".into()])]),
            common_flags: vec!["-g".into()],
            link_flags: vec!["-flto".into()],
            split: Some(Split {
                units: vec!["a.hip".into()],
                side: CompileSide::Device,
                borrowed_up_to: Some(Part::Optimiser),
                optimiser_options: vec!["-a".into()],
                spares_selection: true,
                back_end_options: vec!["-b".into()],
            }),
            inspected: Some("a.hip".into()),
            jit: Some(BTreeMap::from([("A".into(), "1".into())])),
        }),
        arch: Some("gfx90a".into()),
        variant: Some("asan".into()),
        axes: BTreeMap::from([("block".into(), "128".into())]),
        platform: Platform::Emulator,
    }
}

fn conditions() -> Conditions {
    Conditions {
        launches: Some(Launches {
            kernels: [("fill".into(), Launched::default())].into(),
            ..Launches::default()
        }),
        fingerprint: Some("fingerprint".into()),
        provenance: Some("provenance".into()),
        host: Some("host".into()),
        device: Some("device".into()),
        driver: Some("driver".into()),
        firmware: Some("firmware".into()),
        launcher: Some("launcher".into()),
        emulator: Some("emulator".into()),
        environment: BTreeMap::from([("HSA_XNACK".into(), "1".into())]),
        libraries: vec!["/opt/rocm/lib/libamdhip64.so".into()],
        other_libraries: vec!["librocblas.so.4".into()],
        disabled: true,
        expected_to_fail: true,
        axis_orders: BTreeMap::from([("block".into(), vec!["64".into(), "128".into()])]),
        uncompared: true,
        incremental: true,
        difference: Some("at line 1".into()),
        ticket: Some(Ticket {
            issue: "an address".into(),
            until: Some(jiff::civil::date(2027, 3, 1)),
        }),
        branch_place: Some(BranchPlace {
            on_branch: OnBranch::Behind,
            landed: 7,
        }),
    }
}

fn kernel() -> Kernel {
    Kernel {
        name: "k(int*)".into(),
        symbol: "_Z1kPi".into(),
        arch: "gfx90a".into(),
        helper: true,
        vgprs: 1,
        sgprs: 2,
        scratch: 3,
        spills: 4,
        lds: 5,
        code_size: 6,
        code: "digest".into(),
        sgpr_spills: Some(7),
        occupancy: Some(8),
    }
}

fn attempt() -> Attempt {
    let run = Run {
        uid: "uid".into(),
        command: "run".into(),
        suite: "suite".into(),
        started: time(),
        owner: Some("owner".into()),
        ends: Default::default(),
    };
    let rate = Measure {
        value: 1.5,
        better: Better::Higher,
    };
    Attempt {
        id: 0,
        run: Arc::new(run),
        seq: 3,
        test: "test".into(),
        within: vec!["inner".into(), "outer".into()],
        inferred_from: None,
        configuration: Arc::new(configuration()),
        conditions: Arc::new(conditions()),
        outcome: Outcome::Crash,
        failure: Some(Failure::new(Kind::GpuFault, "a fault")),
        time: time(),
        seconds: Some(0.25),
        build_seconds: Some(2.5),
        max_rss: Some(1024),
        measures: BTreeMap::from([("rate".into(), rate)]),
        kernels: Some(Arc::new(vec![kernel()])),
        evidence_key: Some(42),
        round: Some(2),
        withdrawn: Some(1000),
        log: Some("a log".into()),
    }
}

fn empty_store() -> Store {
    Store::open_existing(Utf8Path::new("")).unwrap()
}

#[test]
fn an_attempt_with_every_field_comes_back_from_the_database() {
    let store = empty_store();
    let mut written = attempt();
    store.write(|writer| writer.add(&mut written)).unwrap();
    assert_eq!(store.attempt(written.id).unwrap(), Some(written));
}

#[test]
fn an_attempt_with_every_field_comes_back_from_an_export() {
    let line = serde_json::to_string(&StoredAttempt::from(attempt())).unwrap();
    let read: StoredAttempt = serde_json::from_str(&line).unwrap();
    assert_eq!(Attempt::from(read), attempt());
}

#[test]
fn a_night_comes_back_from_the_database() {
    let store = empty_store();
    store
        .write(|writer| writer.add_night("uid", "suite", time()))
        .unwrap();
    let night = store.nights().unwrap().remove(0);
    assert_eq!(night.uid, "uid");
    assert_eq!(night.suite, "suite");
    assert_eq!(night.started, time());
}

fn probe_row() -> ProbeRow {
    ProbeRow {
        test: "test".into(),
        candidate: "c2".into(),
        subject: Some("a subject".into()),
        position: 0.5,
        outcome: Outcome::Fail,
        runs: 4,
        failures: 3,
        untestable: true,
        signature: Some("a fault".into()),
        value: Some(1.5),
        attempt: Some(7),
        reused: 2,
    }
}

#[allow(clippy::disallowed_methods)]
fn proof(verdict: Verdict) -> Proof {
    Proof::new(verdict, Some(0.75), Some(TakenBack::Cures)).unwrap()
}

/// One cause of each step, and of each way in which a stage can end.
fn causes() -> Vec<Cause> {
    let commits = Commits {
        repository: Some("lib".into()),
        subjects: vec!["a subject".into()],
    };
    let pass = PassDetails {
        function: Some("f()".into()),
        limit: Some(12),
        source: Some("a.hip:3".into()),
        phase: Some(CompilePhase::Link),
        found_under: Some(End::Good),
        part: Some(Part::BackEnd),
        fails_in: Some("isel".into()),
        suspects: vec![Suspect {
            commit: "c6".into(),
            subject: "A subject".into(),
        }],
        side: Some(CompileSide::Device),
        workaround: Some(Workaround {
            flags: vec!["-fwrapv".into()],
            suggests_undefined_behaviour: true,
        }),
        sanitizer_objects: true,
    };
    let culprits = |verdict| Found::Culprits {
        names: vec!["culprit".into()],
        proof: proof(verdict),
    };
    let cause = |details, found| Cause {
        details,
        found,
        builds: 3,
        probes: vec![probe_row()],
        notes: vec!["a note".into()],
    };
    let diff = Some("-a\n+b".into());
    vec![
        cause(
            Details::Submodule(commits.clone()),
            culprits(Verdict::Culprit),
        ),
        cause(Details::Component, Found::NotThere),
        cause(Details::File { diff }, culprits(Verdict::Culprit)),
        cause(Details::RocmCommit(commits), culprits(Verdict::Range)),
        cause(Details::Unit, Found::Nothing),
        cause(Details::Pass(pass), culprits(Verdict::Culprit)),
    ]
}

/// One finding with each conclusion.
fn findings() -> Vec<Finding> {
    let shift = Shift {
        name: "scratch".into(),
        before: 1.0,
        after: 2.0,
        kernel: Some("k".into()),
    };
    let boundary = |is_fix| Boundary {
        proof: proof(Verdict::Range),
        before: "c1".into(),
        after: "c3".into(),
        is_fix,
        suspects: vec!["c2".into(), "c3".into()],
        without: vec!["c0".into()],
        side: Some(Side::Runtime),
        kernels: vec![shift.clone()],
        changed_kernels: Some(vec!["k".into()]),
        later_step: Some(LaterStep {
            suspects: vec!["c4".into()],
            signature: "another fault".into(),
        }),
        untested_releases: vec!["6.0.0".into()],
        moved_submodules: vec!["lib".into()],
        why: causes(),
    };
    let finding = |conclusion| Finding {
        tests: vec!["test".into()],
        axis: Axis::Declared("amrex".into()),
        held: BTreeMap::from([
            (Axis::Rocm, "6.4.3".into()),
            (Axis::Commit, "c9".into()),
            (Axis::Declared("block".into()), "64".into()),
        ]),
        arch: Some("gfx90a".into()),
        platform: Some(Platform::Emulator),
        kind: Some(Kind::GpuFault),
        signature: Some("a fault".into()),
        metric: Some(shift.clone()),
        conclusion,
        blame: Some(Blame::Together),
        confirmed: true,
        probes: vec![probe_row()],
        transitions: vec![Transition {
            at: "c3".into(),
            after: "c1".into(),
            from: Outcome::Pass,
            to: Outcome::Crash,
            signature: Some("a fault".into()),
        }],
        notes: vec!["a note".into()],
    };
    let suspects = vec!["c2".into()];
    vec![
        finding(Conclusion::Blames(Box::new(boundary(false)))),
        finding(Conclusion::Blames(Box::new(boundary(true)))),
        finding(Conclusion::NotReproduced),
        finding(Conclusion::NoChange),
        finding(Conclusion::Inconclusive { suspects }),
    ]
}

fn execution() -> Execution {
    Execution {
        jobs: Some(2),
        launcher: Some("srun".into()),
        executor: Some(Executor::Slurm),
        slurm: SlurmSettings {
            partition: Some("gpu".into()),
            account: Some("account".into()),
            gres: Some("gpu:1".into()),
            time: Some("10".into()),
            constraints: BTreeMap::from([("gfx90a".into(), "mi250x".into())]),
            args: vec!["--qos=normal".into()],
            builds: true,
            build_partition: Some("cpu".into()),
            build_args: vec!["-c16".into()],
            max_jobs: Some(3),
            tests_per_job: Some(4),
        },
        emulate: Some(true),
        fetch: true,
        libraries: vec!["rocblas".into()],
    }
}

fn request(suite: SuiteSource, goal: Goal) -> Request {
    Request {
        suite,
        selection: Selection {
            names: vec!["test".into()],
            tags: vec!["tag".into()],
            levels: vec![1],
            include_disabled: true,
        },
        ends: Ends {
            installs: vec!["5.7.1".into(), "6.4.3".into()],
            spare_bad: vec!["6.4.2".into()],
            commits: vec!["c1".into(), "c9".into()],
            axes: BTreeMap::from([("block".into(), vec!["64".into(), "128".into()])]),
            submodule: Some(SubmoduleRange {
                path: "lib".into(),
                old: "c5".into(),
                new: "c6".into(),
            }),
            implied: Default::default(),
            first_parent: true,
            paths: vec!["src".into()],
            find_fix: true,
        },
        arch: Some("gfx90a".into()),
        variant: Some("asan".into()),
        patches: vec!["/fix.patch".into()],
        goal,
        rigor: Rigor {
            confidence: 0.5,
            tries: Some(9),
            deterministic: true,
            fresh: true,
            rebuild: true,
            trust_stored: true,
            incremental: Some(false),
        },
        isolate: true,
        descent: Some(Descent {
            tests: vec!["test".into()],
            clone: true,
            build_large: true,
        }),
        execution: execution(),
        work_dir: Some("/work".into()),
    }
}

fn bisection(request: Request, phase: Phase) -> Bisection {
    Bisection {
        id: 0,
        uid: "uid".into(),
        suite: "suite".into(),
        nightly: true,
        started: time(),
        updated: "2026-03-02T00:00:00Z".parse().unwrap(),
        request,
        state: State::Waiting,
        tests: vec!["test".into()],
        marks: vec![Marked {
            candidate: "c2".into(),
            mark: Mark::Skip,
        }],
        current: Some(("c3".into(), "/work/tree".into())),
        builds: 5,
        runs: 6,
        candidates_left: 7,
        seconds_left: Some(8.5),
        findings: findings(),
        notes: vec!["a note".into()],
        phase,
        doubts: Doubts {
            distrusted: BTreeMap::from([("test".into(), 1)]),
            disagreements: BTreeMap::from([("test".into(), 2)]),
            rebuilds: BTreeMap::from([("key".into(), vec![3])]),
        },
    }
}

#[test]
fn a_bisection_with_every_field_comes_back_from_the_database() {
    let file = SuiteSource::File("/project/gpubisect.yaml".into());
    let command = SuiteSource::Command(BareCommand {
        folder: "/project".into(),
        test: Some("./test".into()),
        build: Some("make".into()),
        copy: vec!["input".into()],
        timeout: Some(60.0),
    });
    let failure = Goal::Failure {
        pattern: Some("wrong".into()),
        of_any_kind: true,
    };
    let metric = Goal::Metric {
        name: "scratch".into(),
        threshold: Some(Threshold::Percent(5.0)),
        kernel: Some("k*".into()),
    };
    for mut written in [
        bisection(request(file.clone(), failure), Phase::Locating),
        bisection(request(command, metric), Phase::Located),
        bisection(
            request(file, Goal::Judgement),
            Phase::Explaining(Step::Unit),
        ),
    ] {
        let store = empty_store();
        store.write(|writer| writer.save(&mut written)).unwrap();
        assert_eq!(store.bisections(None).unwrap(), [written]);
    }
}
