//! The stage below the component `headers`: the files that carry the change.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::asking::unlike_subject;
use super::declarations::{Base, Sides, changes_that_matter};
use super::header_changes::{changes_between, excerpt};
use super::header_clues::Clues;
use super::sets::{Searched, Set, search_with_background};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Prober;
use crate::model::{Cause, Configuration, Details, Overlay, Step};
use crate::os::files::{have_same_contents, tidy};
use crate::rocm::Active;
use crate::rocm::components::{HEADERS, header_name};
use crate::toolchain::Toolchains;

/// So many of the headers whose changes fit the error are tried alone first.
const MOST_LIKELY: usize = 4;

/// The headers in which two installs differ, as paths from `include/`.
pub struct Headers {
    /// The prefix of the older install, and that of the newer.
    pub prefixes: [Utf8PathBuf; 2],
    pub differing: BTreeSet<String>,
    /// A header that only one install has is in every mix, for the sake of those that include it. It is
    /// among the differing ones only if the failure names it.
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Headers {
    pub fn between(
        toolchains: &Toolchains,
        [before, after]: &[Active; 2],
        signature: &str,
    ) -> Self {
        let inventories = [toolchains.inventory(before), toolchains.inventory(after)];
        let all = inventories
            .iter()
            .filter_map(|inventory| inventory.get(HEADERS))
            .flatten();
        let mut differing: BTreeSet<String> = all
            .filter(|path| !have_same_contents(&before.files.join(path), &after.files.join(path)))
            .filter_map(|path| Some(header_name(path)?.to_string()))
            .collect();
        let is_only_in = |holder: &Active, other: &Active, header: &String| {
            let has = |install: &Active| install.files.join("include").join(header).exists();
            has(holder) && !has(other) && !signature.contains(header.as_str())
        };
        Self {
            prefixes: [before.files.clone(), after.files.clone()],
            added: differing
                .extract_if(.., |header| is_only_in(after, before, header))
                .collect(),
            removed: differing
                .extract_if(.., |header| is_only_in(before, after, header))
                .collect(),
            differing,
        }
    }
}

pub fn search_headers(prober: &mut Prober, subject: &Subject, headers: &Headers) -> Staged<Cause> {
    let everything = Vec::from_iter(headers.differing.iter().cloned());
    // The mixes with none and with all of the newer headers are the controls.
    let mut mixer = HeaderMixer {
        subject,
        headers,
        base: Base::Before,
    };
    if unlike_subject(prober, subject, mixer.mix(&[]), mixer.mix(&everything))?.is_some() {
        mixer.base = Base::After;
        if let Some(why) = unlike_subject(prober, subject, mixer.mix(&[]), mixer.mix(&everything))?
        {
            return Err(Stop::Impossible(format!(
                "neither release can be tested with the other's headers: {why}"
            )));
        }
    }
    let mix = |newer: &[String]| mixer.mix(newer);

    let read_before = prober.lab.headers_read(&mix(&[]), &subject.test)?;
    let read_after = prober.lab.headers_read(&mix(&everything), &subject.test)?;
    let included = included_among(&headers.differing, read_after.iter().chain(&read_before));
    let is_read_by_both = |header: &String| {
        [&read_before, &read_after]
            .iter()
            .all(|read| read.iter().any(|path| path.ends_with(header)))
    };
    let log = subject.failing_log(prober.lab)?;
    let clues = Clues::new(subject.signature(), &log, &read_after);
    let [before, after] = &headers.prefixes;
    let changes_of = |header: &String| changes_between(header, before, after);
    // With no other clue, a header that came in late is likelier than those that every program reads. One
    // that only one release reads is most likely a detail of that release.
    let members = included
        .into_iter()
        .rev()
        .sorted_by_cached_key(|header| {
            let weight = clues.weight_of_header(header, &changes_of(header));
            Reverse((weight, is_read_by_both(header)))
        })
        .collect_vec();

    // A header that was never read makes no difference. So the control with all the newer headers, which is built
    // already, stands for the mix with all the members.
    let configuration = |newer: &[String]| {
        let sorted = newer.iter().cloned().sorted().collect_vec();
        mix(if newer.len() == members.len() {
            &everything
        } else {
            &sorted
        })
    };
    let set = Set {
        step: Step::File,
        members: &members,
        likely: MOST_LIKELY,
        configuration: &configuration,
    };
    let Searched {
        mut cause,
        background,
    } = search_with_background(prober, subject, &set)?;
    let changes = cause.culprits().iter().flat_map(changes_of).collect_vec();
    if changes.is_empty() {
        return Ok(cause);
    }
    let sides = Sides {
        before: configuration(&background),
        after: configuration(&[&background, cause.culprits()].concat()),
        base: mixer.base,
    };
    let shown = match changes_that_matter(prober, subject, &sides, &changes, &clues, &mut cause) {
        Err(Stop::OutOfBudget) => return Err(Stop::OutOfBudgetAfter(Box::new(cause))),
        searched => searched?,
    };
    cause.details = Details::File {
        diff: Some(excerpt(&shown)),
    };
    if subject.is_of_build() {
        for change in shown {
            for name in clues.lost_includes(change) {
                let header = &change.header;
                cause.notes.push(format!(
                    "{header} no longer brings in <{name}>; code that uses it must include it"
                ));
            }
        }
    }
    Ok(cause)
}

/// Lays the headers of one release over the other.
struct HeaderMixer<'m> {
    subject: &'m Subject,
    headers: &'m Headers,
    base: Base,
}

impl HeaderMixer<'_> {
    /// The configuration in which just these of the differing headers are the newer release's.
    fn mix(&self, newer: &[String]) -> Configuration {
        let Headers {
            differing,
            added,
            removed,
            ..
        } = self.headers;
        let paths = match self.base {
            Base::Before => [newer, added].concat(),
            Base::After => {
                let older = differing.iter().filter(|header| !newer.contains(header));
                older.chain(removed).cloned().collect()
            }
        };
        let install = self.base.install(self.subject);
        let from = self.base.lender(self.subject).install_name();
        Configuration {
            toolchain: install
                .toolchain
                .with_overlays(vec![Overlay::Headers { paths, from }]),
            ..install.clone()
        }
    }
}

/// Those of `headers` that were read, in the order in which they were. If the compiler told of none, any may have
/// been read, and all are given.
fn included_among<'p>(
    headers: &BTreeSet<String>,
    read: impl Iterator<Item = &'p Utf8PathBuf>,
) -> Vec<String> {
    let known: HashSet<&Utf8Path> = headers.iter().map(Utf8Path::new).collect();
    let name = |path: &Utf8PathBuf| {
        let path = tidy(path);
        let include_folders = path
            .ancestors()
            .filter(|folder| folder.ends_with("include"));
        let mut names = include_folders.flat_map(|folder| path.strip_prefix(folder));
        names
            .find(|name| known.contains(name))
            .map(Utf8Path::to_string)
    };
    let included: Vec<String> = read.filter_map(name).unique().collect();
    if included.is_empty() {
        headers.iter().cloned().collect()
    } else {
        included
    }
}
