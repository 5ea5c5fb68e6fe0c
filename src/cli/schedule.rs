//! This `nightly` command line, as cron or systemd should run it.

use super::{App, Exit};
use crate::model::text::shell_line;
use crate::model::{Error, Result};
use crate::os::files::{current_folder, own_program};
use crate::project::{Home, Project};
use crate::report::json::Document;

/// What a bare environment lacks and a night needs.
const CARRIED: [&str; 8] = [
    "PATH",
    "GPUBISECT_ROCM_PATH",
    "ROCM_PATH",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "MODULEPATH",
    "SLURM_CONF",
];

pub fn print(app: &App, home: &Home, project: &Project, systemd: bool) -> Result<Exit> {
    let program = own_program()?;
    let mut words = vec!["/usr/bin/env".to_string()];
    words.extend(
        CARRIED
            .iter()
            .filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?))),
    );
    words.push(program.to_string());
    let given: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let implied = [("--suite", &project.reference), ("--db", &home.database)]
        .map(|(flag, path)| format!("{flag}={}", path));
    words.extend(implied.into_iter().filter(|word| {
        !given
            .iter()
            .any(|own| word.split('=').next() == own.split('=').next())
    }));
    words.extend(
        given
            .into_iter()
            .filter(|word| !word.starts_with("--print-")),
    );
    let folder = current_folder()?.to_string();
    if words
        .iter()
        .chain([&folder])
        .any(|word| word.contains('\n'))
    {
        return Err(Error::input("a schedule cannot hold a line break")
            .hint("move that command into a script"));
    }
    let text = if systemd {
        let quote = |word: &String| {
            format!(
                "\"{}\"",
                word.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('%', "%%")
                    .replace('$', "$$")
            )
        };
        format!(
            "# ~/.config/systemd/user/gpubisect.service\n[Unit]\nDescription=gpubisect nightly\n\n\
             [Service]\nType=oneshot\nWorkingDirectory={}\nExecStart={}\n\n\
             # ~/.config/systemd/user/gpubisect.timer\n[Unit]\nDescription=gpubisect nightly\n\n\
             [Timer]\nOnCalendar=*-*-* 02:00\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n\n\
             # Then: systemctl --user enable --now gpubisect.timer\n",
            folder.replace('%', "%%"),
            words.iter().map(quote).collect::<Vec<_>>().join(" "),
        )
    } else {
        // To cron, a bare % ends the command.
        format!(
            "0 2 * * * cd {} && {}\n",
            shell_line([folder]),
            shell_line(words)
        )
        .replace('%', "\\%")
    };
    app.print(|| Document::Schedule { schedule: &text }, || text.clone())
        .map(|()| Exit::Success)
}
