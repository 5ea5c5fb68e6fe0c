//! Every stored type is written with each field set, and must be read back the same. The values are
//! spelled out without `..Default::default()`, so that a new field cannot be forgotten here.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use jiff::Timestamp;

use super::{Store, StoredAttempt};
use crate::model::{
    Attempt, Better, Conditions, Configuration, Failure, Kernel, Kind, Measure, Outcome, Overlay,
    Pin, Platform, Revision, Run, Toolchain, UnitRules,
};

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
        units: Some(UnitRules {
            borrowed: vec!["a.hip".into()],
            lender: Some(toolchain("5.7.1")),
            flags: BTreeMap::from([("b.hip".into(), vec!["-O0".into()])]),
        }),
        arch: Some("gfx90a".into()),
        variant: Some("asan".into()),
        axes: BTreeMap::from([("block".into(), "128".into())]),
        platform: Platform::Emulator,
    }
}

fn conditions() -> Conditions {
    Conditions {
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
