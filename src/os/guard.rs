//! Sees to it that nothing we start outlives us.
//!
//! A second process holds the far end of a pipe. When the pipe closes, however this process ended,
//! it kills the process groups that it was told of, and every process that inherited our mark,
//! which finds daemons too. The mark is inherited twice over: as a variable, which also passes
//! through launchers, and as the soft limit on file locks, which Linux ignores and which a daemon
//! keeps even if it clears its environment.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustix::process::{
    Pid, Resource, Rlimit, Signal, getrlimit, kill_process, kill_process_group, setrlimit,
};
use signal_hook::consts::{SIGINT, SIGTERM};

pub const MARK_VARIABLE: &str = "GPUBISECT_PARENT";
/// No limit that anyone would set is among these.
pub const MARKS: Range<u64> = 1 << 61..1 << 62;
static MARK: LazyLock<u64> = LazyLock::new(|| fastrand::u64(MARKS));

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static GUARD: Mutex<Option<Child>> = Mutex::new(None);

/// From here on, a first Ctrl-C or SIGTERM asks for a clean stop, and a second ends us at once.
pub fn catch_signals() {
    static CAUGHT: std::sync::Once = std::sync::Once::new();
    CAUGHT.call_once(|| {
        for signal in [SIGINT, SIGTERM] {
            // Without the handlers a signal simply ends us, and the guard cleans up.
            let _ =
                signal_hook::flag::register_conditional_shutdown(signal, 130, INTERRUPTED.clone());
            let _ = signal_hook::flag::register(signal, INTERRUPTED.clone());
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Sets or clears the mark that our children inherit. Where the limit cannot be set, the variable must do.
fn set_limit_mark(mark: Option<u64>) {
    let maximum = getrlimit(Resource::Locks).maximum;
    let _ = setrlimit(
        Resource::Locks,
        Rlimit {
            current: mark.or(maximum),
            maximum,
        },
    );
}

/// Starts a process that may outlive us. No other thread may be starting one.
pub fn spawn_unmarked(command: &mut Command) -> std::io::Result<Child> {
    let before = getrlimit(Resource::Locks).current;
    set_limit_mark(None);
    let child = command.spawn();
    set_limit_mark(before);
    child
}

/// Tells the guard of a process group: positive once it has begun, negative once it is gone. The first call
/// starts the guard, and a group of zero does only that.
pub fn tell(group: i32) -> std::io::Result<()> {
    let mut guard = GUARD.lock().unwrap_or_else(PoisonError::into_inner);
    if guard.is_none() {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0("gpubisect")
            .args(["guard", &MARK.to_string()])
            .process_group(0)
            .current_dir("/")
            .env_remove(MARK_VARIABLE);
        *guard = Some(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        );
        set_limit_mark(Some(*MARK));
    }
    guard
        .iter_mut()
        .filter_map(|guard| guard.stdin.as_mut())
        .try_for_each(|pipe| pipe.write_all(format!("{group}\n").as_bytes()))
}

/// Makes a command, and all that it starts, end with us.
pub fn mark(command: &mut Command) -> std::io::Result<&mut Command> {
    tell(0).map(|()| command.env(MARK_VARIABLE, MARK.to_string()))
}

/// Lets the guard do its work, and waits for it.
pub fn finish() {
    if let Some(mut guard) = GUARD.lock().unwrap_or_else(PoisonError::into_inner).take() {
        set_limit_mark(None);
        let _ = guard.wait();
    }
}

/// All that the guard process does: it reads the groups until its input closes, and then kills what is left.
pub fn stand_guard(mark: u64) {
    // Where gpubisect is itself the test of another, this guard has inherited the outer mark. It drops that, or
    // the outer guard would kill it before it has done its own work.
    set_limit_mark(None);
    let mut groups = HashSet::new();
    for group in std::io::stdin()
        .lock()
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| line.parse::<i32>().ok())
    {
        if group > 0 {
            groups.insert(group)
        } else {
            groups.remove(&-group)
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let entry = format!("{MARK_VARIABLE}={mark}");
    let limit = mark.to_string();
    let marked = |process: std::fs::DirEntry| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let holds = |file: &str, separator: u8, wanted: &str| {
            let bytes = std::fs::read(process.path().join(file)).unwrap_or_default();
            bytes
                .split(|&byte| byte == separator)
                .any(|part| part == wanted.as_bytes())
        };
        (holds("environ", 0, &entry) || holds("limits", b' ', &limit)).then_some(pid)
    };
    // A process may fork between our look and our kill.
    for _ in 0..10 {
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        if processes
            .filter_map(marked)
            .filter(|&pid| kill_process(pid, Signal::KILL).is_ok())
            .count()
            == 0
        {
            break;
        }
    }
}
