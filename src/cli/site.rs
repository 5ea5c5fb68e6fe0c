//! Writes the HTML report. Each core holds one test's results at a time.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use jiff::Timestamp;

use crate::compare::current::Current;
use crate::compare::history::{History, Turn, release};
use crate::model::{Bisection, Error, Result, Toolchain};
use crate::os::cores;
use crate::query::{self, RecentHistory};
use crate::report::html::{self, TestPage};
use crate::store::{Filter, Recent, Store};
use crate::workdir::output::{Draft, FolderForm, OutputFolder};

/// The front page has so many of the latest changes.
const LATELY: usize = 100;
const LOGS_A_TEST: usize = 3;
const MOST_THREADS: usize = 8;
/// Lists the files of a site.
const LIST: &str = ".gpubisect-site";

struct Site<'a> {
    draft: &'a Draft,
    filter: &'a Filter,
    bisections: Vec<Bisection>,
    latest: Timestamp,
}

/// What the pages of some tests add to the front page.
#[derive(Default)]
struct Summary {
    current: Current,
    map_rows: String,
    releases: BTreeSet<(Toolchain, String)>,
    lately: Vec<Turn>,
    all_turns: usize,
}

impl Summary {
    fn add_turns(&mut self, turns: Vec<Turn>) {
        self.lately.extend(turns);
        self.lately.sort_by_key(|turn| std::cmp::Reverse(turn.time));
        self.lately.truncate(LATELY);
    }

    fn join(mut self, other: Self) -> Self {
        self.current.join(other.current);
        self.map_rows += &other.map_rows;
        self.releases.extend(other.releases);
        self.all_turns += other.all_turns;
        self.add_turns(other.lately);
        self
    }
}

impl Site<'_> {
    fn write_test(&self, store: &Store, recent: &Recent, summary: &mut Summary) -> Result<()> {
        let Recent { suite, test, .. } = recent;
        let RecentHistory {
            attempts,
            has_older,
        } = query::recent_history(store, recent, self.filter)?;
        if attempts.is_empty() {
            return Ok(());
        }
        let history = History::of(&attempts);
        let is_about_it = |bisection: &&Bisection| {
            bisection.suite == *suite
                && bisection
                    .findings
                    .iter()
                    .any(|finding| finding.tests.contains(test))
        };
        // The failures that are live come first, since the front page links to their logs.
        let newest = || {
            history
                .rows
                .iter()
                .flat_map(|row| row.cells.iter().flatten())
                .map(|cell| cell.representative)
        };
        let page = TestPage {
            suite,
            name: test,
            attempts: &attempts,
            has_older,
            history: &history,
            logged: &query::with_logs(store, newest().chain(attempts.iter().rev()), LOGS_A_TEST)?,
            bisections: &self.bisections.iter().filter(is_about_it).collect_vec(),
        };
        self.draft
            .put(&html::test_page(suite, test), page.to_html())?;
        summary.current.add(&attempts, &self.bisections);
        summary.map_rows += &html::map::rows(suite, test, &history, self.latest);
        summary.releases.extend(
            newest().map(|attempt| (attempt.configuration.toolchain.clone(), release(attempt))),
        );
        summary.all_turns += history.turns.len();
        summary.add_turns(history.turns);
        Ok(())
    }

    fn write_tests(&self, database: &Utf8Path, tests: &[Recent]) -> Result<Summary> {
        let write_share = |share: &[Recent]| {
            let store = Store::open_existing(database)?;
            let mut summary = Summary::default();
            share
                .iter()
                .try_for_each(|test| self.write_test(&store, test, &mut summary))?;
            Ok(summary)
        };
        let share_size = tests.len().div_ceil(cores().min(MOST_THREADS)).max(1);
        std::thread::scope(|scope| {
            let writers = tests
                .chunks(share_size)
                .map(|share| scope.spawn(|| write_share(share)))
                .collect_vec();
            let stopped = |_| Err(Error::unfit("a thread that wrote pages stopped"));
            let mut summaries = writers
                .into_iter()
                .map(|writer| writer.join().unwrap_or_else(stopped));
            summaries.fold_ok(Summary::default(), Summary::join)
        })
    }
}

/// Whether a site may have a file of this name.
fn is_name_in_site(name: &str) -> bool {
    let is_page_in = |folder: &str| {
        let stem = name
            .strip_prefix(folder)
            .and_then(|rest| rest.strip_suffix(".html"));
        stem.is_some_and(|stem| stem.chars().all(|c| c.is_ascii_hexdigit()))
    };
    ["index.html", "failures.html", "data.js"].contains(&name)
        || html::ASSETS.iter().any(|(asset, _)| *asset == name)
        || is_page_in("tests/")
        || is_page_in("bisections/")
}

/// Gives the path of the first page.
pub fn write(
    store: &Store,
    tests: &[String],
    filter: &Filter,
    folder: &Utf8Path,
) -> Result<Utf8PathBuf> {
    // Earlier releases marked a site with an empty list.
    let has_empty_list = folder
        .join(LIST)
        .metadata()
        .is_ok_and(|list| list.len() == 0);
    let form = FolderForm {
        noun: "a file of a site",
        list: Some(LIST),
        inner_folders: &["tests", "bisections"],
        has_name: is_name_in_site,
        recognises: Box::new(move |_| Ok(has_empty_list)),
        // Another suite's pages may lie here, and links to them may have been sent round.
        keeps_earlier_files: true,
    };
    OutputFolder::claim(folder, form)?.write(|draft| fill(draft, store, tests, filter))?;
    Ok(folder.join("index.html"))
}

fn fill(draft: &Draft, store: &Store, tests: &[String], filter: &Filter) -> Result<()> {
    let mut bisections = store.bisections(None)?;
    bisections.retain(|bisection| {
        filter
            .suite
            .as_ref()
            .is_none_or(|suite| *suite == bisection.suite)
    });
    let site = Site {
        draft,
        filter,
        bisections,
        latest: query::latest_time(store, filter)?,
    };
    html::ASSETS
        .iter()
        .try_for_each(|(name, text)| draft.put(name, text))?;
    for bisection in &site.bisections {
        let failing: Vec<_> = bisection
            .findings
            .iter()
            .map(|finding| query::failing(store, finding))
            .try_collect()?;
        draft.put(
            &html::bisection_page(bisection.id),
            html::bisection(bisection, &failing),
        )?;
    }

    let mut summary = site.write_tests(store.path(), &query::recent(store, tests, filter)?)?;
    summary.current = summary.current.finish();
    let releases = summary
        .releases
        .into_iter()
        .map(|(_, name)| name)
        .collect_vec();
    draft.put(
        "data.js",
        [
            html::map::start(site.latest),
            summary.map_rows,
            html::map::end(&releases),
        ]
        .concat(),
    )?;
    draft.put(
        "failures.html",
        html::failures(
            &query::failures(store, filter, Some(tests))?,
            &summary.current,
        ),
    )?;
    draft.put(
        "index.html",
        html::index(
            &summary.current,
            &summary.lately,
            summary.all_turns,
            &site.bisections,
        ),
    )
}
