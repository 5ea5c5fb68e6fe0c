use super::*;
use crate::model::{Action, Configuration, Needs, Result, Targets, Test, Toolchain};

pub(super) fn file(path: &str, text: &str) -> File {
    File::new(path, text)
}

pub(super) fn parse(text: &str) -> Result<Suite> {
    super::parse(&[file("s.yaml", text)], "s")
}

fn complaint(text: &str) -> String {
    let error = parse(text).err().expect("the suite is refused");
    format!("{} | {}", error.message, error.hints.join(" | "))
}

#[test]
fn a_version_survives_anchors_and_merges() {
    let suite = parse(
        "x-base: &base {rocm: 5.10, env: {V: 5.10}}\ntests:\n  a: {<<: *base, kernel: a.hip}",
    )
    .unwrap();
    let test = &suite.tests[0];
    assert_eq!(
        (test.recipe.env["V"].as_str(), test.recipe.needs),
        ("5.10", Some(Needs::Gpu))
    );
    for (version, meets) in [("5.10.2", true), ("5.1.0", false), ("5.11", false)] {
        let toolchain = Toolchain::new(version, &version.parse().unwrap());
        let configuration = Configuration {
            toolchain,
            ..Configuration::default()
        };
        assert_eq!(
            Targets::of(&configuration).meets(test.rocm.as_ref().unwrap()),
            meets,
            "{version}"
        );
    }
}

#[test]
fn errors_give_the_place_and_the_key_that_was_meant() {
    let cases = [
        (
            "tests:\n  a:\n    run: x\n    timout: 2m",
            "s.yaml:4:5: unknown key `timout` | did you mean `timeout`?",
        ),
        (
            "name: x\nbiuld: make",
            "s.yaml:2:1: unknown key `biuld` | did you mean `build`?",
        ),
        (
            "tests:\n  a: {run: x, needs: gup}",
            "s.yaml:2:15: unknown value `gup` | did you mean `gpu`?",
        ),
        (
            "tests:\n  a: {run: x}\n  a: {run: y}",
            "s.yaml:3:3: `a` is given twice",
        ),
        (
            "tests:\n  a:\n    run: x\n    timeout: soon",
            "s.yaml:4:14: `soon` is not a duration",
        ),
        (
            "tests:\n  a:\n    run: x\n    outputs: [../up]",
            "s.yaml:4:15: `../up` must be a path below",
        ),
        (
            "tests:\n  a: {tags: [x]}",
            "s.yaml:2:6: test `a` does nothing",
        ),
        ("# nothing\n", "s.yaml: the suite has no tests"),
    ];
    for (text, expected) in cases {
        let said = complaint(text);
        assert!(said.starts_with(expected), "{said}");
    }
    assert!(complaint("tests:\n\ta: {run: x}").contains("not tabs"));
    assert!(complaint(r#"name: "\d""#).contains("single quotes"));
    assert!(complaint("name:\u{a0}x\n").contains("no-break space"));
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let suite = parse(
        "\u{feff}# ours\r\n---\r\n\r\ntests:\r\n  a:\r\n    run: |\r\n      x\r\n      y\r\n",
    )
    .unwrap();
    assert_eq!(suite.tests[0].recipe.action, Action::Run("x\ny\n".into()));
}

#[test]
fn an_included_file_lends_its_anchors_and_keeps_its_own_line_numbers() {
    let main = file(
        "s.yaml",
        "include:\n- base.yaml\ntests:\n  b: {<<: *slow, run: y}\n  a: {level: 2}",
    );
    assert_eq!(includes(&main).unwrap(), ["base.yaml"]);
    let base = file(
        "base.yaml",
        ".slow: &slow {timeout: 1h}\ntests:\n  a: {run: x}",
    );
    let suite = super::parse(&[base, main.clone()], "s").unwrap();
    assert_eq!(
        (
            suite.tests[0].levels.as_slice(),
            suite.tests[1].recipe.timeout
        ),
        (&[2][..], 3600.0)
    );
    let broken = file("base.yaml", ".slow: &slow {}\nnmae: x");
    assert!(
        super::parse(&[broken, main], "s")
            .err()
            .unwrap()
            .message
            .starts_with("base.yaml:2:1:")
    );
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut text = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_string();
    for level in 1..12 {
        text += &format!(
            "x-{level}: &a{level} [{}]\n",
            vec![format!("*a{}", level - 1); 9].join(", ")
        );
    }
    assert!(complaint(&text).contains("too large"));
}

/// The keys and the words that are in no released suite.
pub(super) const NEWER_KEYS: &str = "\
cmake:
  options: [-DA=$B]
axes:
  block: {values: [32, 64]}
  triton: {package: triton, order: version, source: {repository: ../t, build: make}}
settings: {HSA_XNACK: {value: 1, rocm: '>=6.2 <7'}}
known_issues:
- {tests: t, signature: lost, kind: gpu-fault, archs: gfx90a, issue: here, until: 2027-03-01}
nightly: {rocm: 'latest,5.3..6', set: block=all, bisect_time: 2h 30m}
tests:
  t:
    run: |
      one
      two
    needs: gpu
    disabled: [gfx90a, rocm >=6.4]
    compare: {files: out.txt, rtol: 1e-9}
";

pub(super) const CONFIG: &str = "\
work_dir: ~/work
cache_budget: 1.5gb
executor: slurm
slurm: {constraints: {gfx90a: mi250x}, max_jobs: 4}
mirrors: {tarballs: [/srv/a]}
installs:
- {versions: [6.4.3], image: 'rocm:{version}', engine: podman}
components: {runtime: {repository: ../clr}}
";

/// A text as editors and people save it. Some of the copies have these `words` in capitals.
fn spellings(text: &str, words: &str) -> Vec<String> {
    let in_capitals = |text: String, word: &str| {
        assert!(text.contains(word), "{word}");
        text.replace(word, &word.to_uppercase())
    };
    vec![
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
        format!(
            "\n\n# Ours, since March\n%YAML 1.2\n---\n{}...\n\n",
            text.replace("\nt", "\n  \n\nt")
        ),
        text.replace("}\n", "}  \n").trim_end().to_string(),
        words.split(' ').fold(text.to_string(), in_capitals),
    ]
}

#[test]
fn the_newer_keys_read_alike_however_the_file_is_saved() {
    let meaning = |text: &str| {
        let suite = parse(text).unwrap();
        let test = &suite.tests[0];
        let configuration = Configuration {
            arch: Some("gfx90a".into()),
            ..Configuration::default()
        };
        assert!(
            Targets::of(&configuration)
                .first_match(&test.disabled)
                .is_some(),
            "{text}"
        );
        assert_eq!(suite.warnings, [""; 0], "{text}");
        let axes = Vec::from_iter(suite.axes.iter().map(|axis| &axis.keys));
        format!(
            "{:?}",
            (
                &suite.cmake,
                axes,
                &suite.site,
                &suite.known_issues,
                &suite.nightly,
                &test.recipe
            )
        )
    };
    for text in spellings(NEWER_KEYS, "gpu-fault gpu gfx90a latest version") {
        assert_eq!(meaning(&text), meaning(NEWER_KEYS), "{text}");
    }
}

#[test]
fn a_config_reads_alike_however_it_is_saved() {
    let meaning = |text: &str| format!("{:?}", Site::parse(file("config.yaml", text)).unwrap());
    for text in spellings(CONFIG, "gb gfx90a podman") {
        assert_eq!(meaning(&text), meaning(CONFIG), "{text}");
    }
}

#[test]
fn a_suite_that_is_named_after_its_only_key_is_no_catalogue() {
    assert!(!is_group(&file("cmake.yaml", "cmake:\n  preset: hip\n")));
    assert!(is_group(&file("warp.yaml", "warp:\n  A: {level: 1}\n")));
}

#[test]
fn an_include_that_cannot_be_followed_is_refused() {
    let said = complaint("{include: base.yaml, tests: {a: {run: x}}}");
    assert!(said.contains("`include` cannot be followed"), "{said}");
}

#[test]
fn an_exact_name_is_not_a_glob_or_a_prefix() {
    let names = ["Unit_a", "Unit_ab", "Unit_*", "Shfl - int", "Shfl - long"];
    assert_eq!(meant("Unit_a", &names).unwrap(), ["Unit_a"]);
    assert_eq!(meant("Unit_*", &names).unwrap(), ["Unit_*"]);
    assert_eq!(meant("Unit_a*", &names).unwrap(), ["Unit_a", "Unit_ab"]);
    assert_eq!(
        meant("Shfl", &names).unwrap(),
        ["Shfl - int", "Shfl - long"]
    );
}

#[test]
fn a_catalogue_takes_every_form_and_warns_of_slips() {
    let definitions = file(
        "definitions.yaml",
        "---\ndefinitions:\n  level_2: &level_2\n    level: [2]\n",
    );
    let group = "# warp\n---\nwarp:\n  A:\n    <<: *level_2\n    disabled: [gfx90a]\n  B:\n    <<: *level_2\n    level: 3\n    \
                 disabled: {targets: [amd_linux. amd_wsl], reason: r}\n    owner: x\n  A:\n    <<: *level_2\n    unsupported: [gfx942]\n";
    let mut warnings = Vec::new();
    let catalog = Catalog::parse(
        Some(&definitions),
        &[file("warp.yaml", group)],
        &mut warnings,
    )
    .unwrap();
    let tests: Vec<Test> = catalog.tests().collect();
    assert_eq!(
        (
            tests[0].disabled.len(),
            &tests[0].unsupported[0][..],
            &tests[0].levels[..]
        ),
        (0, "gfx942", &[2][..])
    );
    assert_eq!(
        (&tests[1].levels[..], &tests[1].tags[0][..]),
        (&[3][..], "warp")
    );
    assert!(
        warnings[0].contains("unknown target `amd_linux. amd_wsl`")
            && warnings[1].contains("duplicate key `A`")
    );
    let mut templated = Test::default();
    catalog.apply("A - Pair<int, long>", &mut templated);
    assert_eq!(templated.unsupported, ["gfx942"]);

    let flat = file(
        "flat.txt",
        &group.repeat(2).replace('\n', " ").replace('{', ""),
    );
    assert!(
        Catalog::parse(None, &[flat], &mut warnings)
            .err()
            .unwrap()
            .message
            .contains("line breaks were lost")
    );
}

#[test]
fn a_key_reads_as_its_flag_does() {
    let suite = parse(
        "tests: {t: {run: x, tags: 'a,b'}}\nslurm: {constraints: {GFX90A: mi250x}}\n\
         nightly: {bisect_time: 0, archs: 'GFX90A,gfx942', variants: 'none,debug', rocm: 5.10}",
    )
    .unwrap();
    assert_eq!(suite.tests[0].tags, ["a", "b"]);
    assert_eq!(suite.site.slurm.constraints["gfx90a"], "mi250x");
    assert_eq!(suite.nightly.bisect_time.unwrap().0, 0.0);
    assert_eq!(suite.nightly.archs.0, ["gfx90a", "gfx942"]);
    assert_eq!(suite.nightly.variants.0, ["none", "debug"]);
    assert_eq!(suite.nightly.rocm.unwrap().0, "5.10".parse().unwrap());
    for (key, why) in [
        ("nightly: {archs: 'gfx90a; x'}", "give an arch"),
        ("nightly: {rocm: '5.7,,6.4'}", "an empty item"),
        ("slurm: {max_jobs: 0}", "from 1"),
        ("slurm: {tests_per_job: -1}", "from 1"),
    ] {
        let complaint = complaint(&format!("tests: {{t: {{run: x}}}}\n{key}"));
        assert!(
            complaint.contains(why) && complaint.starts_with("s.yaml:2:"),
            "{complaint}"
        );
    }
}

#[test]
fn a_variable_with_no_value_is_empty() {
    let suite = parse("env:\n  A:\ntests:\n  t:\n    run: x\n    env: {B: ~, C: 'null'}").unwrap();
    assert_eq!(suite.env["A"], "");
    assert_eq!(suite.tests[0].recipe.env["B"], "");
    assert_eq!(suite.tests[0].recipe.env["C"], "null");
    assert!(complaint("env: {A=1}\ntests: {t: {run: x}}").contains("write `NAME: value`"));
}

#[test]
fn a_duration_is_read_with_or_without_units() {
    for (text, expected) in [
        ("90", 90),
        ("90s", 90),
        ("1.5m", 90),
        ("30min", 1800),
        ("2h 30m", 9000),
        ("2h30m", 9000),
        ("2 hours", 7200),
        ("7d", 604_800),
        ("1w", 604_800),
    ] {
        assert_eq!(seconds(text), Ok(expected.into()), "{text}");
    }
    assert_eq!(seconds("500ms"), Ok(0.5));
    for text in [
        "",
        "0s",
        "-1h",
        "1h ago",
        "soon",
        "inf",
        "99999999999999999999h",
    ] {
        assert!(seconds(text).is_err(), "{text}");
    }
}

#[test]
fn a_value_of_the_wrong_shape_gets_plain_words_and_an_example() {
    let cases = [
        (
            "tests:\n  a: make check",
            "keys are expected",
            "`tests: {NAME: {run: COMMAND}}`",
        ),
        (
            "discover:\n  ctest: build",
            "a list is expected",
            "`discover: [{ctest: build}]`",
        ),
        ("cmake: true", "keys are expected", "`cmake: {options:"),
        (
            "tests:\n  a:\n    env: [A=1]",
            "keys are expected",
            "`env: {NAME: VALUE}`",
        ),
        (
            "known_issues:\n- signature: x",
            "the key `issue` is missing",
            "issue: ADDRESS",
        ),
        (
            "tests: {a: {run: [a, b]}}",
            "one text is expected",
            "run: COMMAND",
        ),
        (
            "incremental: maybe",
            "`true` or `false`",
            "gpubisect schema",
        ),
        (
            "tests: {a: {run: x, level: one}}",
            "a whole number",
            "run: COMMAND",
        ),
        (
            "Our suite\ntests: {a: {run: x}}",
            "s.yaml:1:1:",
            "begins with `#`",
        ),
        (
            "tests:\n  a:\n    run: x\n    compare:",
            "nothing to compare",
            "`files:`",
        ),
        (
            "known_issues: [{signature: x, issue: y, kind: crash}]",
            "s.yaml:1:41: unknown value `crash`",
            "usual kind is `signal`",
        ),
    ];
    for (text, fault, cure) in cases {
        let said = complaint(text);
        assert!(said.contains(fault) && said.contains(cure), "{said}");
    }
}

#[test]
fn a_key_with_no_value_has_its_usual_one() {
    let suite = parse("cmake:\n").unwrap();
    assert_eq!(suite.cmake.unwrap().folder, "build");
    assert_eq!(suite.discover.len(), 1);

    let keys = "known_issues signatures discover installs axes variants metrics settings components nightly slurm env";
    for key in keys.split(' ') {
        let suite = parse(&format!("{key}:\ntests: {{a: {{run: x}}}}"));
        assert_eq!(
            suite
                .map(|suite| suite.tests.len())
                .map_err(|error| error.message),
            Ok(1),
            "{key}"
        );
    }
    for key in ["installs", "slurm", "mirrors", "components", "settings"] {
        let site = Site::parse(file("config.yaml", &format!("{key}:\nlauncher: srun")));
        assert_eq!(site.unwrap().launcher.unwrap(), "srun", "{key}");
    }
}
