//! A private home, project and set of pretend installs for each test, and the real binary to run in them.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::expect_used)]

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub mod mirror;
pub mod wheels;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_gpubisect");

/// "Compiles" a shell script by copying it, with the release that did so in `$BUILT_WITH`.
/// A line `#error 5.3.0` fails under that release. The probe lists the GPUs named in `$SCRATCH/gpus`.
const HIPCC: &str = r##"#!/bin/sh
version=$(cat "$(dirname "$0")/../.info/version")
for word; do
    case $last in -o) out=$word ;; esac
    case $word in *.hip) source=$word ;; esac
    last=$word
done
if grep -qx "#error $version" "$source"; then echo "$source:1:1: error: not under this release"; exit 1; fi
{
    echo '#!/bin/sh'
    echo "BUILT_WITH=$version FLAGS='$* $HIPCC_COMPILE_FLAGS_APPEND'"
    case $source in
    probe.hip) echo 'for i in $(cat "$SCRATCH/gpus$SLURMD_NODENAME"); do [ "${ROCR_VISIBLE_DEVICES:-$i}" = $i ] || [ "$LISTS_ALL" ] &&
        printf "gpubisect-device\t$i\t${PROBED_ARCH:-gfx90a}:xnack-\t64\t1\tPretend GPU\n"; done' ;;
    *) cat "$source" ;;
    esac
} >"$out"
chmod +x "$out"
"##;

pub struct World {
    pub root: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(
            self.out.contains(text),
            "no `{text}` on stdout:\n{}\nstderr:\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(
            self.err.contains(text),
            "no `{text}` on stderr:\n{}\nstdout:\n{}",
            self.err,
            self.out
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let value: Value = serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.out, self.err));
        assert_eq!(value["format"], 1);
        value
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is not a list"))
}

/// Some fields of each item of a list, with spaces between them, sorted.
pub fn rows(list: &Value, fields: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let row = |item: &Value| {
        fields
            .split(' ')
            .map(|field| text(&item[field]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut rows: Vec<String> = items(list).iter().map(row).collect();
    rows.sort();
    rows
}

/// The only finding.
#[track_caller]
pub fn finding(report: &Value) -> &Value {
    assert_eq!(items(&report["findings"]).len(), 1, "{report:#}");
    &report["findings"][0]
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(
            start.elapsed() < Duration::from_secs(150),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// How often a test of faults kills the program: `KILLS`, or else the usual number.
pub fn kills(usual: usize) -> usize {
    std::env::var("KILLS").map_or(usual, |times| times.parse().unwrap())
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!err.contains("panicked at"), "{err}");
    Ran {
        code: output.status.code().unwrap_or(-1),
        out,
        err,
    }
}

/// Through another process, so that no thread of ours holds a script open while it is run.
pub fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if !text.starts_with("#!") {
        return fs::write(path, text).unwrap();
    }
    let mut writer = Command::new("sh")
        .args(["-c", "cat >\"$0\""])
        .arg(path)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    writer
        .stdin
        .take()
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
    assert!(writer.wait().unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

impl World {
    /// Every path in it has a space and an accent.
    pub fn new() -> Self {
        Self::named("gpu bisécte ")
    }

    pub fn named(prefix: &str) -> Self {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "scratch", "rocm", "home"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let mut world = Self {
            project: root.join("project"),
            root,
            env: BTreeMap::new(),
            _folder: folder,
        };
        for (name, below) in [
            ("HOME", "home"),
            ("SCRATCH", "scratch"),
            ("GPUBISECT_SYSFS", "sys"),
        ] {
            world.set(name, &world.path(below));
        }
        world.set("PATH", &std::env::var("PATH").unwrap());
        for (name, value) in [
            ("GPUBISECT_ROCM_PATH", ""),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("LANG", "C.UTF-8"),
        ] {
            world.set(name, value);
        }
        let settings = "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n";
        write_file(&world.root.join("home/.gitconfig"), settings);
        world
    }

    pub fn path(&self, below: &str) -> String {
        self.root.join(below).display().to_string()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// A path from the project's folder.
    pub fn write(&self, path: &str, text: &str) {
        write_file(&self.project.join(path), text);
    }

    pub fn suite(&self, text: &str) {
        self.write("gpubisect.yaml", text);
    }

    /// A file that a test wrote in `$SCRATCH`.
    pub fn scratch(&self, name: &str) -> String {
        fs::read_to_string(self.root.join("scratch").join(name)).unwrap_or_default()
    }

    pub fn pretend_at(&self, below: &str, version: &str) {
        write_file(&self.root.join(below).join(".info/version"), version);
        write_file(&self.root.join(below).join("bin/hipcc"), HIPCC);
    }

    pub fn installs(&mut self, versions: &str) {
        versions
            .split(' ')
            .for_each(|version| self.pretend_at(&format!("rocm/rocm-{version}"), version));
        self.set("GPUBISECT_ROCM_PATH", &self.path("rocm"));
    }

    /// Pretend GPUs, as sysfs and the probe show them.
    pub fn gpus(&self, count: usize, driver: &str) {
        for node in 0..=count {
            let properties = format!(
                "gfx_target_version {}\nfw_version 78\n",
                if node == 0 { 0 } else { 90010 }
            );
            self.write(
                &format!("../sys/class/kfd/kfd/topology/nodes/{node}/properties"),
                &properties,
            );
        }
        self.write("../sys/module/amdgpu/version", driver);
        self.write(
            "../scratch/gpus",
            &(0..count)
                .map(|index| format!("{index} "))
                .collect::<String>(),
        );
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.project);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The line is split as a shell would.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(PROGRAM)
            .args(shlex::split(line).unwrap())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(self.spawn(line))
    }

    #[track_caller]
    pub fn json(&self, code: i32, line: &str) -> Value {
        self.run(&format!("--json {line}")).exits(code).json()
    }

    /// Shell text that must succeed, with the program in `$GPUBISECT`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        finish(
            self.command("sh")
                .args(["-ec", script])
                .env("GPUBISECT", PROGRAM)
                .spawn()
                .unwrap(),
        )
        .exits(0)
        .out
        .trim()
        .to_string()
    }

    /// Commits 0 to `last` in a row, each with its number in the file `n` and tagged `c` and that number.
    pub fn history(&self, last: usize) -> Vec<String> {
        let commit = |n: usize| {
            let message = format!("change {n}");
            let header = format!(
                "commit refs/heads/main\nmark :{}\ncommitter test <test@example.invalid> {} +0000",
                n + 1,
                1_700_000_000 + n
            );
            format!(
                "{header}\ndata {}\n{message}\nM 644 inline n\ndata <<END\n{n}\nEND\n\nreset refs/tags/c{n}\nfrom :{}\n\n",
                message.len(),
                n + 1
            )
        };
        self.write(
            "../scratch/stream",
            &(0..=last).map(commit).collect::<String>(),
        );
        let script = r#"git init -q; git fast-import --quiet <"$SCRATCH/stream"; git reset -q --hard; git rev-list --reverse HEAD"#;
        self.sh(script).lines().map(String::from).collect()
    }

    /// Commits a new value of `n`, and gives the commit's id.
    pub fn commit(&self, n: usize) -> String {
        self.sh(&format!(
            "echo {n} >n; git add n; git commit -q --allow-empty -m 'change {n}'; git rev-parse HEAD"
        ))
    }

    /// A suite of one test, `t`, whose script has the commit's number in `$n` and its own run's in `$run`.
    pub fn test(&self, script: &str) {
        self.suite("name: s\nbuild: cp n built; echo \"$GPUBISECT_COMMIT\" >>\"$SCRATCH/builds\"\ntests:\n  t: {run: ./t.sh, timeout: 60s}\n");
        let count = r#"echo >>"$SCRATCH/runs$n"; run=$(wc -l <"$SCRATCH/runs$n")"#;
        self.write(
            "t.sh",
            &format!("#!/bin/sh\nn=$(cat built)\n{count}\n{script}\n"),
        );
    }

    /// Kills a command at a random moment of its usual life, and checks that the database is whole.
    pub fn kill_at_random(&self, line: &str, life: Duration, rng: &mut fastrand::Rng) -> Ran {
        let child = self.spawn(line);
        std::thread::sleep(life.mul_f64(rng.f64()));
        signal(&child, rustix::process::Signal::KILL);
        let ran = finish(child);
        if self
            .root
            .join("home/.local/share/gpubisect/results.db")
            .exists()
        {
            assert_eq!(
                self.count("SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
                1
            );
        }
        ran
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.root.join("home/.local/share/gpubisect/results.db"))
            .unwrap()
    }

    pub fn count(&self, query: &str) -> i64 {
        self.database()
            .query_row(query, [], |row| row.get(0))
            .unwrap()
    }
}

/// Where `scripts/test` put what it fetched.
pub fn tools(below: &str) -> String {
    format!(
        "{}/{below}",
        std::env::var("GPUBISECT_TEST_TOOLS").expect("run these through scripts/test")
    )
}

impl World {
    /// With the real ROCm 5.2.3 and 5.7.1.
    pub fn real() -> Self {
        let mut world = Self::named("real");
        world.set(
            "GPUBISECT_ROCM_PATH",
            &format!("{}:{}", tools("rocm/5.2.3"), tools("rocm/5.7.1")),
        );
        world
    }

    /// With the real ROCm 5.7.1 and a release whose compiler acts on the bug in `examples/heat`, in a copy of that example.
    pub fn heat() -> Self {
        let mut world = Self::named("heat");
        world.set(
            "GPUBISECT_ROCM_PATH",
            &format!("{}:{}", tools("rocm/5.7.1"), tools("newer-rocm")),
        );
        world.sh(&format!(
            "cp -r '{}'/examples/heat/. .",
            env!("CARGO_MANIFEST_DIR")
        ));
        world
    }

    /// Shell text that must succeed, run as an ordinary user.
    #[track_caller]
    pub fn sh_unprivileged(&self, script: &str) -> String {
        if !rustix::process::getuid().is_root() {
            return self.sh(script);
        }
        self.write("../scratch/script", script);
        self.sh(r#"cp "$GPUBISECT" ../scratch/gpubisect; chmod 755 ..; chown -Rh nobody ..
            GPUBISECT=$SCRATCH/gpubisect setpriv --reuid nobody --regid nogroup --clear-groups sh -e "$SCRATCH/script""#)
    }
}
