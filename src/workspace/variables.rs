//! Which environment variables matter to a build or a run, and which may be stored.
//!
//! Any variable may be read by make or by a compiler, so each counts unless it is known not to.

use std::collections::BTreeMap;

use crate::model::EnvChanges;
use crate::secrets::is_credential;
use crate::suite::Suite;

/// These describe a login, a terminal, a scheduler's job or a CI job. A star ends a prefix, and a prefix
/// is one that no program of the user's would choose: `HIST*` would take in `HISTOGRAM_BINS`.
const IGNORED: &str = "_ PWD OLDPWD SHLVL SHELL USER LOGNAME MAIL MAILTO HOSTNAME HOST \
    TERM TERMCAP TERMINFO TERMINFO_DIRS TERMINAL TERMINAL_EMULATOR TERM_PROGRAM* TERM_SESSION_ID \
    COLORTERM COLUMNS LINES DISPLAY WAYLAND_* XAUTHORITY WINDOWID TMPDIR TMP TEMP EDITOR VISUAL PAGER \
    LESS LESSOPEN LESSCLOSE LESSCHARSET LESSHISTFILE LESSKEY LESS_TERMCAP_* MANPATH INFOPATH \
    LS_COLORS NO_COLOR CLICOLOR CLICOLOR_FORCE FORCE_COLOR PS1 PS2 PS4 PROMPT_COMMAND PROMPT_DIRTRIM \
    HISTCONTROL HISTFILE HISTFILESIZE HISTIGNORE HISTSIZE HISTTIMEFORMAT MOTD_* SSH_* SUDO_* GPG_* \
    KRB5CCNAME XDG_* DBUS_* TMUX TMUX_* STY WINDOW VSCODE_* GNOME_* KDE_* DESKTOP_SESSION \
    DESKTOP_STARTUP_ID SESSION_MANAGER BASH_FUNC_* INVOCATION_ID JOURNAL_STREAM SYSTEMD_* MANAGERPID \
    TRIGGER_UNIT TRIGGER_PATH TRIGGER_TIMER_* MEMORY_PRESSURE_WATCH MEMORY_PRESSURE_WRITE GPUBISECT_* \
    GIT_* CCACHE_* SCCACHE_* SLURM_* SLURMD_* SBATCH_* SALLOC_* SRUN_* SQUEUE_* PBS_* LSB_* LSF_* \
    FLUX_URI FLUX_JOB_* FLUX_TASK_* FLUX_KVS_* FLUX_PMI_* FLUX_ENCLOSING_ID FLUX_TERMINUS_SESSION \
    PMI_* PMIX_* ENVIRONMENT _ModuleTable* __LMOD_* __MODULES_* _LMFILES_ LMOD_* \
    MODULEPATH MODULEPATH_* MODULESHOME MODULES_* MODULERCFILE MODULE_VERSION* \
    CI CI_* GITHUB_* GITLAB_* RUNNER_* ACTIONS_* BUILDKITE BUILDKITE_* JENKINS_* HUDSON_* \
    BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL BUILD_DISPLAY_NAME \
    JOB_ID JOB_NAME JOB_BASE_NAME JOB_URL JOB_DISPLAY_URL EXECUTOR_NUMBER \
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GH_TOKEN SYSTEM_ACCESSTOKEN VAULT_TOKEN \
    http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY";

/// Only a running program reads these, so they never cause a rebuild.
const OF_RUNS_ONLY: &str = "HSA_* ROCR_* OMP_* MPICH_* OMPI_MCA_* NCCL_* RCCL_* MIOPEN_* ASAN_OPTIONS \
    AMD_LOG_* AMD_SERIALIZE_* HIP_LAUNCH_BLOCKING HIP_TEST_LEVEL GPU_MAX_* ROCBLAS_LAYER";

/// Only these are ever stored, since any other may be a secret that its name does not give away.
const RECORDED: &str = "HSA_* HIP_TEST_LEVEL HIP_LAUNCH_BLOCKING AMD_SERIALIZE_KERNEL LD_PRELOAD \
    MPICH_GPU_SUPPORT_ENABLED HIPCC_COMPILE_FLAGS_APPEND LOADEDMODULES";

/// Whether a name is in a list, in which a star ends a prefix.
pub fn is_listed<'a>(list: impl IntoIterator<Item = &'a str>, name: &str) -> bool {
    list.into_iter().any(|entry| {
        entry
            .strip_suffix('*')
            .map_or(entry == name, |prefix| name.starts_with(prefix))
    })
}

/// Whether a change of this variable may change what a test does. A name that looks like a secret's is
/// no exception: `PAD_TOKEN` is a setting, and a key holds only a digest of the value.
pub fn affects_runs(name: &str, suite: &Suite) -> bool {
    let ignored = IGNORED
        .split_whitespace()
        .chain(suite.ignore_env.iter().map(String::as_str));
    !is_listed(ignored, name) && !name.ends_with("VISIBLE_DEVICES")
}

/// Whether a change of this variable may change what a build makes.
pub fn affects_builds(name: &str, suite: &Suite) -> bool {
    affects_runs(name, suite) && !is_listed(OF_RUNS_ONLY.split_whitespace(), name)
}

/// Whether a variable counts where a command mentions it. One that is otherwise ignored does too,
/// unless it is our own or the suite's `ignore_env` has it.
pub fn counts_when_named(name: &str, suite: &Suite) -> bool {
    !name.starts_with("GPUBISECT_") && !is_listed(suite.ignore_env.iter().map(String::as_str), name)
}

/// Whether a variable is stored with each attempt.
pub fn is_recorded(name: &str) -> bool {
    is_listed(RECORDED.split_whitespace(), name) && !is_credential(name)
}

/// The `wanted` variables that a command would see, whose environment differs from ours by
/// `changes`. A variable that is not UTF-8 is included, with its other bytes replaced.
pub fn in_force(changes: &EnvChanges, wanted: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        variables.insert(
            name.to_string_lossy().into_owned(),
            value.to_string_lossy().into_owned(),
        );
    }
    for (name, value) in changes {
        match value {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    variables.retain(|name, _| wanted(name));
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_begins_like_a_variable_of_the_shell_counts() {
        let suite = Suite::default();
        let settings = "HISTOGRAM_BINS TERMINATE_AFTER LESSON PROMPT_LENGTH MODULE_COUNT FLUX_LIMITER \
                        JOB_SIZE TRIGGER_LEVEL PAD_TOKEN";
        for name in settings.split(' ') {
            assert!(affects_builds(name, &suite), "{name}");
        }
        for name in "HISTSIZE TERM LESSOPEN MODULEPATH FLUX_JOB_ID JOB_NAME".split(' ') {
            assert!(!affects_runs(name, &suite), "{name}");
        }
    }
}
