//! What the integration tests share. Each test has a `World`: a temporary folder with a home, a
//! project and installs of its own, in which it runs the real binary. A pretend install is a folder
//! with a version file and a shell script for a compiler.
// Three test programs include this module, and each of them uses only a part of it.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::expect_used)]

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use real::tools;
pub use reports::{cause_rows, finding, items, row, rows};
pub use serde_json::{Value, json};

pub mod mirror;
mod real;
mod reports;
pub mod wheels;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_gpubisect");

/// The top folder of gpubisect's own repository.
pub const TOP: &str = env!("CARGO_MANIFEST_DIR");

/// A `hipcc` that, like the real one, calls the clang in `$HIP_CLANG_PATH` or else the install's.
pub const HIPCC_THAT_CALLS_CLANG: &str =
    "#!/bin/sh\nexec \"${HIP_CLANG_PATH:-$ROCM_PATH/llvm/bin}/clang++\" \"$@\"\n";

/// The compiler of a pretend install. It "compiles" a shell script by copying it, and the copy has
/// the compiler's release in `$BUILT_WITH`. A source with the line `#error 5.3.0` does not compile
/// under that release. The device probe becomes a script that lists the GPUs named in
/// `$SCRATCH/gpus`.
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

/// One test's folders, and the only variables that its commands see. Commands start in `project`.
/// Beside it lie `home`, `rocm` for installs, and `scratch`, which scripts know as `$SCRATCH` and
/// where they leave notes for the test.
pub struct World {
    pub root: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

/// How a command ended. The code is -1 if a signal ended it.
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
    let pid: u32 = pid.trim().parse().expect("a process id");
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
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

/// Writes a file, and makes it executable if it begins with `#!`. A script is written by another
/// process: if this one had it open while another test forked, the child would inherit it, and
/// running the script would fail with "Text file busy".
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
    /// A world whose folder has a space and an accent in its name, to catch mistakes of quoting.
    pub fn new() -> Self {
        Self::named("gpu bisécte ")
    }

    /// A world whose folder's name begins with `prefix`, for tools that cannot take a space.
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

    /// The absolute path of something below the world's root.
    pub fn path(&self, below: &str) -> String {
        self.root.join(below).display().to_string()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// Puts a folder first on `PATH`.
    pub fn put_on_path(&mut self, folder: &str) {
        self.set("PATH", &format!("{folder}:{}", self.env["PATH"]));
    }

    /// Writes a file, whose path is relative to the project's folder.
    pub fn write(&self, path: &str, text: &str) {
        write_file(&self.project.join(path), text);
    }

    pub fn suite(&self, text: &str) {
        self.write("gpubisect.yaml", text);
    }

    /// The text of a file in `$SCRATCH`, which is empty if there is no such file.
    pub fn scratch(&self, name: &str) -> String {
        fs::read_to_string(self.root.join("scratch").join(name)).unwrap_or_default()
    }

    /// Makes one pretend install, at a path below the world's root.
    pub fn pretend_at(&self, below: &str, version: &str) {
        write_file(&self.root.join(below).join(".info/version"), version);
        write_file(&self.root.join(below).join("bin/hipcc"), HIPCC);
    }

    /// Makes a pretend install of each version, and has the program look only among these.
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

    /// Starts the program. The line is split into arguments as a shell would split it.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(PROGRAM)
            .args(shlex::split(line).unwrap())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(self.spawn(line))
    }

    /// Runs the program with `--json`, checks its exit code, and gives what it printed.
    #[track_caller]
    pub fn json(&self, code: i32, line: &str) -> Value {
        self.run(&format!("--json {line}")).exits(code).json()
    }

    /// Runs a script that must succeed, and gives its trimmed output. The script has the program's
    /// path in `$GPUBISECT`.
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

    /// Makes the project a repository with the commits 0 to `last`, and gives their ids. Commit 3,
    /// for example, has 3 in the file `n`, the subject `change 3` and the tag `c3`.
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

    /// Writes a suite of one test, `t`, which runs `script`. There `$n` is the number of the commit
    /// that was built, and `$run` counts the runs at that commit from 1. Each build adds a line to
    /// `$SCRATCH/builds`.
    pub fn test(&self, script: &str) {
        self.suite("name: s\nbuild: cp n built; echo \"$GPUBISECT_COMMIT\" >>\"$SCRATCH/builds\"\ntests:\n  t: {run: ./t.sh, timeout: 60s}\n");
        let count = r#"echo >>"$SCRATCH/runs$n"; run=$(wc -l <"$SCRATCH/runs$n")"#;
        self.write(
            "t.sh",
            &format!("#!/bin/sh\nn=$(cat built)\n{count}\n{script}\n"),
        );
    }

    /// Starts a command, kills it at a random moment within `life`, and checks that the database is
    /// undamaged.
    pub fn kill_at_random(&self, line: &str, life: Duration, rng: &mut fastrand::Rng) -> Ran {
        let child = self.spawn(line);
        std::thread::sleep(life.mul_f64(rng.f64()));
        signal(&child, rustix::process::Signal::KILL);
        let ran = finish(child);
        if self.database_path().exists() {
            assert_eq!(
                self.count("SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
                1
            );
        }
        ran
    }

    pub fn database_path(&self) -> PathBuf {
        self.root.join("home/.local/share/gpubisect/results.db")
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.database_path()).unwrap()
    }

    /// The one number that a query of the database gives.
    pub fn count(&self, query: &str) -> i64 {
        self.database()
            .query_row(query, [], |row| row.get(0))
            .unwrap()
    }
}
