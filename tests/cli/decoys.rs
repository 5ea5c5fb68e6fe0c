//! Every command, run among the user's files, links, refs and secrets. None may change, and no secret may
//! be in anything that gpubisect prints or writes. A command or a path flag that is not here fails the test.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::common::mirror::{Mirror, list_tarballs};
use crate::common::*;
use crate::help_pages::{all_helps, subcommands};

/// Every planted secret has this in it, in each of its lines.
const SECRET: &str = "s3cr3t";

/// The folders of the world that gpubisect, or the suite's own commands, may write in.
const WRITABLE: [&str; 5] = [
    "home/.cache",
    "home/.local",
    "scratch",
    "out",
    "data/gpubisect-work",
];

/// Each command line, with its exit code. Together they must use every command.
const STEPS: &[(i32, &str)] = &[
    (0, "check --build"),
    (0, "doctor"),
    (0, "rocm list"),
    (0, "rocm exec 5.7 -- true"),
    (0, "run --rocm 5.7 --variant v --junit ../out/pass.xml"),
    (1, "run --rocm 6.4 --variant v --junit ../out/fail.xml"),
    (
        0,
        "run --rocm 6.4 --baseline HEAD --summary ../out/summary.md",
    ),
    (
        1,
        "run --rocm 6.4 --json --launcher 'env A_TOKEN=s3cr3t-launcher'",
    ),
    (0, "start --good 5.7 --bad 6.4"),
    (0, "why"),
    (0, "report"),
    // No pretend install has a real compiler, so these two stop short. The real tests take them further.
    (3, "reduce --output ../out/small"),
    (3, "report --bundle ../out/bundle"),
    (
        0,
        "start --good c0 --bad c2 --rocm 5.7 --manual --build true",
    ),
    (0, "mark bad"),
    (
        1,
        "start --good c0 --bad c2 --rocm 5.7 --build true --max-builds 1 -- sh ./bare.sh --token s3cr3t-environment",
    ),
    (0, "resume"),
    (
        0,
        "start --json --good c0 --bad c2 --rocm 5.7 -- sh ./bare.sh --password \"s3cr3t's own\"",
    ),
    (0, "report"),
    (0, "status"),
    (0, "status --all --json"),
    (0, "nightly --branch origin/main"),
    (0, "nightly --print-cron"),
    (0, "nightly --print-systemd"),
    (0, "import ../data/results.xml --rocm 6.4 --arch gfx90a"),
    (0, "history '*'"),
    (0, "history '*' --json"),
    (0, "diff 5.7 6.4.3 t"),
    (0, "show 2"),
    (0, "failures"),
    (0, "failures --current"),
    (0, "report --support"),
    (0, "export"),
    (0, "report --format junit"),
    (0, "report --format csv"),
    (0, "report --html ../out/site"),
    (0, "withdraw --rocm 6.4"),
    (0, "restore --rocm 6.4"),
    (0, "rocm list --available --from amd"),
    (0, "rocm install 10.1.0a20260801"),
    (2, "rocm remove 5.7"),
    (0, "init ../out"),
    (0, "man ../out/man"),
    (0, "completions bash"),
    (0, "schema"),
    (
        2,
        "run --no-such-flag=s3cr3t-environment --repeat s3cr3t-environment",
    ),
    (0, "rocm remove 10.1.0a20260801"),
    (0, "gc --builds 0 --logs 0 --releases 0"),
];

/// Each argument that names a place to write, as its command and its name in the help, with a line that
/// aims it at `{}`.
const OUTPUTS: [(&str, &str); 9] = [
    ("run --junit", "run --junit {}"),
    ("run --summary", "run --baseline HEAD --summary {}"),
    ("report --html", "report --html {}"),
    ("report --bundle", "report --bundle {}"),
    ("reduce --output", "reduce --bisection 1 --output {}"),
    ("man DIR", "man {}"),
    ("init DIR", "init {}"),
    ("--db", "run --db {}"),
    ("--work-dir", "gc --builds 0 --work-dir {}"),
];

/// The arguments that name a path which is only read.
const INPUTS: [&str; 6] = [
    "--suite",
    "import FILE",
    "start --path",
    "start --submodule",
    "start --patch",
    "start --copy",
];

/// The build does to its checkout what builds do, and the test prints every secret that it can reach.
const SUITE: &str = r#"
env: {SUITE_TOKEN: s3cr3t-suite}
installs: [{path: ../extra, env: {INSTALL_PASSWORD: s3cr3t-install}}]
variants: {v: {env: {VARIANT_SECRET: s3cr3t-variant}}}
build: |
  env; git tag -f built; git config build.ran yes; echo edited >>notes; git stash; git branch -f built
tests:
  t:
    run: sh ./t.sh --api-key s3cr3t-inline
    env: {TEST_TOKEN: s3cr3t-test}
    outputs: [result]
  with[s3cr3t-suite]: {run: 'true'}
nightly:
  notify: cat >>"$SCRATCH/told"
  variants: [none]
"#;

const TEST: &str = r#"env; echo "$@"; cat .env; cat "$SCRATCH/../data/elsewhere.env"; echo done >result
echo "$DEPLOY_KEY" | sed 's/^/key: /'
echo "error: the login $HF_TOKEN was refused"
grep -q '^5' "$ROCM_PATH/.info/version"
"#;

/// The names of files that the program's outputs have. Files of the user's are given these names,
/// as decoys.
const OUTPUT_NAMES: &str =
    "index.html style.css data.js repro.hip ISSUE.md gpubisect.1 gpubisect.yaml builds/a logs/a";

fn world_of_decoys() -> (World, Mirror) {
    let mut world = World::new();
    let mirror = Mirror::start(&mut world, "00");
    let fetched = world.env["GPUBISECT_ROCM_PATH"].clone();
    world.installs("5.7.1 6.4.3");
    world.set(
        "GPUBISECT_ROCM_PATH",
        &format!("{}:{fetched}", world.path("rocm")),
    );
    let tarball = "therock-dist-linux-gfx90X-dcgpu-10.1.0a20260801.tar.gz";
    world.pretend_at("draft", "10.1.0");
    world.pretend_at("extra", "6.0.0");
    list_tarballs(&world, &[tarball]);
    world.sh(&format!(
        "tar -czf ../mirror/tarball/{tarball} -C ../draft ."
    ));
    world.sh("sed -i 's|http://|http://me:s3cr3t-mirror@|g' ../home/.config/gpubisect/config.yaml");

    for name in OUTPUT_NAMES.split(' ') {
        world.write(&format!("../data/{name}"), "the user's\n");
    }
    world.write(
        "../data/elsewhere.env",
        "export OTHER_TOKEN=s3cr3t-elsewhere\n",
    );
    world.write(
        "../data/results.xml",
        "<testsuite><testcase name='login[s3cr3t-environment]'>\
         <failure>no s3cr3t-dotenv at https://me:s3cr3t-log@example.invalid</failure></testcase></testsuite>",
    );
    world.write("notes", "the user's\n");
    world.write("t.sh", TEST);
    world.write("bare.sh", "echo \"error: $*\"; [ $(cat n) = 0 ]\n");
    world.suite(SUITE);
    world.sh(r#"mkdir ../out; ln -s ../data data; ln -s notes link; echo ignored >.gitignore
        git init -q; git add -A; for n in 0 1 2; do echo $n >n; git add n; git commit -qm $n; git tag c$n; done
        git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q
        git -C ../remote update-ref refs/heads/main $(git -C ../remote commit-tree -p main -m ahead main^{tree})
        echo stashed >>notes; git stash -q; echo uncommitted >>notes; echo mine >ignored; echo mine >result
        echo 'WANDB_API_KEY="s3cr3t-dotenv"' >.env"#);
    world.set("HF_TOKEN", "s3cr3t-environment");
    world.set(
        "DEPLOY_KEY",
        "-----BEGIN KEY-----\ns3cr3t-line-1\ns3cr3t-line-2\n-----END KEY-----",
    );
    world.set("ODD_PASSWORD", "s3cr3t <&\"'\\_*> s3cr3t");
    world.set(
        "DATABASE_URL",
        "postgres://me:s3cr3t-url@example.invalid/db",
    );
    world.set("HIPCC_COMPILE_FLAGS_APPEND", "-DLICENCE=s3cr3t-environment");
    world.set("GPUBISECT_LOG", "debug");
    (world, mirror)
}

/// All that can be seen of a file, a link or a folder, apart from a folder's entries.
#[derive(Debug, PartialEq)]
struct Entry {
    mode: u32,
    modified: Option<std::time::SystemTime>,
    contents: Vec<u8>,
}

fn entries(top: &Path, is_wanted: impl Fn(&Path) -> bool) -> BTreeMap<PathBuf, Entry> {
    let mut entries = BTreeMap::new();
    let walk = walkdir::WalkDir::new(top).into_iter();
    for found in walk.filter_entry(|found| is_wanted(found.path())) {
        let path = found.unwrap().into_path();
        let about = path.symlink_metadata().unwrap();
        let contents = match path.read_link() {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if about.is_file() => fs::read(&path).unwrap(),
            Err(_) => Vec::new(),
        };
        // Git renews the time of a borrowed object instead of writing an equal one.
        let is_object = path.components().any(|part| part.as_os_str() == "objects");
        let entry = Entry {
            mode: about.mode(),
            modified: (about.is_file() && !is_object).then(|| about.modified().unwrap()),
            contents,
        };
        entries.insert(path, entry);
    }
    entries
}

fn users_entries(world: &World) -> BTreeMap<PathBuf, Entry> {
    let is_writable = |path: &Path| {
        WRITABLE
            .iter()
            .any(|folder| path == world.root.join(folder))
    };
    entries(&world.root, |path| !is_writable(path))
}

/// Lists each of the user's files that a command changed, and each place where it printed or left a
/// secret.
fn harm_done(world: &World, before: &BTreeMap<PathBuf, Entry>, ran: &Ran) -> Vec<String> {
    let after = users_entries(world);
    let paths: BTreeSet<&PathBuf> = before.keys().chain(after.keys()).collect();
    let changed = paths
        .into_iter()
        .filter(|path| before.get(*path) != after.get(*path));
    let mut harm: Vec<String> = changed.map(|path| format!("changed {path:?}")).collect();

    let printed = ran.out.lines().chain(ran.err.lines());
    harm.extend(
        printed
            .filter(|line| line.contains(SECRET))
            .map(|line| format!("printed {line}")),
    );
    // Two kinds of file in the work folder may hold a secret: a copy of one of the user's files,
    // and a pretend program, which has its compiler's flags in it.
    let is_copy = |entry: &Entry| {
        before
            .values()
            .any(|users| users.contents == entry.contents)
    };
    for folder in WRITABLE.map(|folder| world.root.join(folder)) {
        if !folder.exists() {
            continue;
        }
        for (path, entry) in entries(&folder, |_| true) {
            let text = format!("{path:?} {}", String::from_utf8_lossy(&entry.contents));
            let is_private_copy = path.starts_with(world.root.join("home/.cache"))
                && (is_copy(&entry) || text.contains("\nBUILT_WITH="));
            if text.contains(SECRET) && !is_private_copy {
                harm.push(format!("left a secret in {path:?}"));
            }
        }
    }
    harm
}

#[test]
fn no_command_changes_what_is_the_users_or_lets_a_secret_out() {
    let (world, _mirror) = world_of_decoys();
    let before = users_entries(&world);
    let mut faults = BTreeMap::new();
    for (code, line) in STEPS {
        let ran = world.run(line);
        for harm in harm_done(&world, &before, &ran) {
            faults.entry(harm).or_insert(line);
        }
        if ran.code != *code {
            let last_words = ran.err.lines().rfind(|line| line.starts_with("error"));
            faults.insert(format!("{line} exited {}: {last_words:?}", ran.code), line);
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    // The report has a marker for each secret, which shows that the test did print them.
    let report = fs::read_to_string(world.root.join("out/fail.xml")).unwrap();
    for name in [
        "HF_TOKEN",
        "DEPLOY_KEY",
        "WANDB_API_KEY",
        "VARIANT_SECRET",
        "TEST_TOKEN",
    ] {
        assert!(
            report.contains(&format!("${name}(hidden")),
            "{name}\n{report}"
        );
    }
    assert!(world.scratch("told").contains("(hidden)"));
}

#[test]
fn no_output_takes_the_place_of_what_is_the_users() {
    let (world, _mirror) = world_of_decoys();
    let before = users_entries(&world);
    world.run("start --good 5.7 --bad 6.4").exits(0);
    for (_, line) in OUTPUTS {
        for decoy in ["notes", "link", "../data", "data"] {
            let line = line.replace("{}", decoy);
            let ran = world.run(&line);
            assert_eq!(harm_done(&world, &before, &ran), [""; 0], "{line}");
            let names_the_place =
                ran.err.contains("notes") || ran.err.contains(decoy.trim_start_matches("../"));
            // `--work-dir` accepts a folder of the user's, and makes a folder of its own inside it.
            let is_set_apart = line.contains("--work-dir") && decoy.ends_with("data");
            assert!(
                is_set_apart || (ran.code >= 2 && names_the_place),
                "{line}\n{}",
                ran.err
            );
        }
    }
}

/// The arguments in a command's help that take a path, named as in `OUTPUTS` and `INPUTS`.
fn path_arguments(command: &str, help: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let mut heading = "";
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        if !line.starts_with(' ') {
            heading = line;
            continue;
        }
        let words: Vec<&str> = line.split_whitespace().collect();
        let indent = line.len() - line.trim_start().len();
        let value = words
            .iter()
            .take(3)
            .map(|word| word.trim_matches(['<', '>', '[', ']', '.']));
        let value = value
            .into_iter()
            .find(|word| ["DIR", "FILE", "PATH"].contains(word));
        if let Some(value) = value
            && indent <= 6
            && words[0].starts_with(['-', '<', '['])
        {
            let flag = words.iter().find(|word| word.starts_with("--"));
            let owner = if heading == "Common options:" {
                ""
            } else {
                command
            };
            paths.insert(format!("{owner} {}", flag.unwrap_or(&value)).trim().into());
        }
    }
    paths
}

#[test]
fn every_command_and_every_path_argument_is_tried() {
    let mut commands = Vec::new();
    let mut paths = BTreeSet::new();
    for (command, help) in all_helps() {
        paths.extend(path_arguments(&command, &help));
        if subcommands(&help).is_empty() {
            commands.push(command);
        }
    }
    assert!(commands.contains(&"rocm exec".to_string()), "{commands:?}");
    for command in commands {
        let is_tried =
            |(_, line): &(i32, &str)| format!("{line} ").starts_with(&format!("{command} "));
        assert!(STEPS.iter().any(is_tried), "add `{command}` to STEPS");
    }
    let known = OUTPUTS.map(|(name, _)| name).into_iter().chain(INPUTS);
    assert_eq!(
        paths,
        known.map(String::from).collect(),
        "each belongs in OUTPUTS or in INPUTS"
    );
}
