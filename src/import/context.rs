//! What a file's results ran on.

use jiff::Timestamp;

use super::input::Input;
use crate::formats::{self, Facts};
use crate::model::{
    AxisValues, BranchPlace, Conditions, Configuration, Error, NONE, Outcome, Result, Toolchain,
    Version,
};

/// What the user says of the files.
#[derive(Clone, Default)]
pub struct Labels {
    pub suite: String,
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub commit: Option<String>,
    pub branch_place: Option<BranchPlace>,
    pub variant: Option<String>,
    pub axes: AxisValues,
    pub host: Option<String>,
    pub date: Option<Timestamp>,
    /// The whole file is this one test's output.
    pub test: Option<String>,
    pub outcome: Option<Outcome>,
}

/// The configuration, from the flags or else from what the file states.
pub fn context(file: &Input, labels: &Labels) -> Result<(Configuration, Conditions)> {
    let path = &file.name;
    let mut facts = Facts::default();
    if labels.rocm.is_none() || labels.arch.is_none() {
        let notice = |line: &str| {
            facts.notice(line);
            Ok(())
        };
        formats::each_line(file.open()?, notice).map_err(|why| Error::unreadable(path, why))?;
    }
    let rocm = labels
        .rocm
        .clone()
        .map_or_else(|| facts.version().map(String::from), Ok);
    let arch = labels.arch.clone().map_or_else(|| facts.arch(), Ok);
    let (Ok(rocm), Ok(arch)) = (&rocm, &arch) else {
        let mut error = Error::input(format!("{path} does not say for certain what it ran on"));
        for (found, what, flag) in [(&rocm, "ROCm version", "--rocm"), (&arch, "arch", "--arch")] {
            if let Err(named) = found {
                error = error.detail(if named.is_empty() {
                    format!("it names no {what}")
                } else {
                    format!("it names {}", named.join(" and "))
                });
                error = error.hint(format!(
                    "give {flag}, or `{flag} {NONE}` if that is not known"
                ));
            }
        }
        return Err(error);
    };
    let known = |word: &String| Some(word.clone()).filter(|word| !word.eq_ignore_ascii_case(NONE));
    let version = known(rocm)
        .map(|text| text.parse::<Version>())
        .transpose()
        .map_err(Error::input)?;
    let configuration = Configuration {
        toolchain: Toolchain {
            version,
            install: known(rocm),
            ..Toolchain::default()
        },
        arch: known(arch),
        commit: labels.commit.clone(),
        variant: labels.variant.clone(),
        axes: labels.axes.clone(),
        ..Configuration::default()
    };
    Ok((
        configuration,
        Conditions {
            host: labels.host.clone(),
            branch_place: labels.branch_place,
            ..Conditions::default()
        },
    ))
}
