//! The stage below the component `headers`: the files that carry the change.

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::header_changes::{Clues, HeaderChange};
use super::sets::Set;
use super::{Staged, Stop, Subject};
use crate::bisect::Bisector;
use crate::model::{Cause, Configuration, Overlay, Step};
use crate::os::files::{children, have_same_contents};
use crate::query;
use crate::rocm::Active;
use crate::rocm::components::{HEADERS, header_name};
use crate::tree::cache::listed_headers;

/// So many of the headers whose changes fit the error are tried alone first.
const MOST_LIKELY: usize = 4;

impl Bisector<'_> {
    pub(super) fn search_headers(&mut self, subject: &Subject) -> Staged<Cause> {
        let [before, after] = self.installs_of(subject)?;
        let inventories =
            [&before, &after].map(|install| self.engine.evaluator.toolchains.inventory(install));
        let all = inventories
            .iter()
            .filter_map(|inventory| inventory.get(HEADERS))
            .flatten();
        let mut differing: BTreeSet<String> = all
            .filter(|path| !have_same_contents(&before.files.join(path), &after.files.join(path)))
            .filter_map(|path| Some(header_name(path)?.to_string()))
            .collect();
        // A header that only one release has is in every mix, for the others that include it, unless it is missed by name.
        let signature = subject.finding.signature.as_deref().unwrap_or("");
        let is_only_in = |own: &Active, other: &Active, header: &String| {
            let has = |install: &Active| install.files.join("include").join(header).exists();
            has(own) && !has(other) && !signature.contains(header.as_str())
        };
        let added = differing
            .extract_if(.., |header| is_only_in(&after, &before, header))
            .collect_vec();
        let removed = differing
            .extract_if(.., |header| is_only_in(&before, &after, header))
            .collect_vec();
        let everything = Vec::from_iter(differing.iter().cloned());
        let on_older = |newer: &[String]| {
            with_headers(&subject.before, [newer, &added].concat(), &subject.after)
        };
        let on_newer = |newer: &[String]| {
            let older = differing
                .iter()
                .filter(|header| !newer.contains(header))
                .chain(&removed)
                .cloned()
                .collect();
            with_headers(&subject.after, older, &subject.before)
        };
        let mix: &dyn Fn(&[String]) -> Configuration =
            if self.tells_apart(subject, on_older(&[]), on_older(&everything))? {
                &on_older
            } else if self.tells_apart(subject, on_newer(&[]), on_newer(&everything))? {
                &on_newer
            } else {
                return Err(Stop::Impossible(
                    "neither release can be tested with the other's headers".into(),
                ));
            };
        let read = [
            self.headers_read(subject, &mix(&[]))?,
            self.headers_read(subject, &mix(&everything))?,
        ];
        let included = included_among(&differing, read.iter().rev().flatten());
        let log = query::failing(self.engine.store(), &subject.finding)?
            .and_then(|attempt| attempt.log)
            .unwrap_or_default();
        let clues = Clues::new(signature, &log, &read[1]);
        let change = |header: &String| HeaderChange::between(header, &before.files, &after.files);
        // With no other clue, a header that came in late is likelier than those that every program reads.
        let ranked = included
            .into_iter()
            .rev()
            .map(|header| (clues.weight(&change(&header)), header));
        let members = ranked
            .sorted_by_key(|(weight, _)| std::cmp::Reverse(*weight))
            .map(|(_, header)| header)
            .collect_vec();
        let likely = members.len().min(MOST_LIKELY);
        // The headers that were never read make no difference, so the build with all of them serves.
        let configuration = |newer: &[String]| {
            mix(if newer.len() == members.len() {
                &everything
            } else {
                newer
            })
        };
        let set = Set {
            step: Step::File,
            members: &members,
            likely,
            configuration: &configuration,
        };
        let mut cause = self.search_set(subject, &set)?;
        let changes = cause.culprits.iter().map(change).collect_vec();
        cause.source.diff = Some(clues.excerpt(&changes));
        for change in changes.iter().filter(|_| self.is_of_build(subject)) {
            let lost = |name| {
                format!(
                    "{} no longer brings in <{name}>; code that uses it must include it",
                    change.header
                )
            };
            cause
                .notes
                .extend(clues.lost_includes(change).into_iter().map(lost));
        }
        Ok(cause)
    }

    /// The headers that the compiler said that it read in a mixed build.
    fn headers_read(
        &self,
        subject: &Subject,
        configuration: &Configuration,
    ) -> Staged<Vec<Utf8PathBuf>> {
        let lists = children(&self.tree_of(subject, configuration)?.output(""));
        let lists = lists
            .iter()
            .filter(|file| file.extension() == Some("headers"));
        Ok(lists
            .flat_map(|list| listed_headers(list))
            .unique()
            .collect())
    }
}

fn with_headers(own: &Configuration, paths: Vec<String>, lender: &Configuration) -> Configuration {
    let overlay = Overlay::Headers {
        paths,
        from: lender.install_name(),
    };
    Configuration {
        toolchain: own.toolchain.with_overlays(vec![overlay]),
        ..own.clone()
    }
}

/// The headers that were read, in that order. If the compiler told of none, any may have been.
fn included_among<'p>(
    headers: &BTreeSet<String>,
    read: impl Iterator<Item = &'p Utf8PathBuf>,
) -> Vec<String> {
    let known: HashSet<&Utf8Path> = headers.iter().map(Utf8Path::new).collect();
    let name = |path: &Utf8PathBuf| {
        let path = crate::os::files::tidy(path);
        let below = path
            .ancestors()
            .filter(|folder| folder.ends_with("include"))
            .map(|folder| path.strip_prefix(folder));
        below
            .flatten()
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
