//! Writes the HTML report. Each core holds one test's results at a time.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use jiff::Timestamp;

use crate::compare::current::{Ailing, Current};
use crate::compare::history::{History, Turn, release};
use crate::compare::support::SupportTallies;
use crate::model::text::short;
use crate::model::{Attempt, Bisection, Error, Result, Toolchain};
use crate::os::cores;
use crate::query::{self, RecentHistory};
use crate::report::html::{self, Edition, FrontPage, TestPage, TestPages};
use crate::store::{Filter, Recent, Store};
use crate::workdir::output::{Draft, FolderForm, OutputFolder};

/// The front page has so many of the latest changes.
const LATELY: usize = 100;
/// Besides the log of each failure that is live, a test's page has those of so many others.
const OTHER_LOGS: usize = 5;
const MOST_THREADS: usize = 8;
/// Lists the files of a site.
const LIST: &str = ".gpubisect-site";

struct Site<'a> {
    draft: &'a Draft,
    filter: &'a Filter,
    bisections: Vec<Bisection>,
    latest: Timestamp,
    edition: Edition,
}

/// What the pages of some tests add to the front page.
#[derive(Default)]
struct Summary {
    current: Current,
    support: SupportTallies,
    pages: TestPages,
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
        self.support.join(other.support);
        self.pages.0.extend(other.pages.0);
        self.map_rows += &other.map_rows;
        self.releases.extend(other.releases);
        self.all_turns += other.all_turns;
        self.add_turns(other.lately);
        self
    }
}

/// The logs of a test's page: first each live failure's, which the front page links to, and then the newest others.
fn logs(store: &Store, attempts: &[Attempt], live: &[Ailing]) -> Result<Vec<Attempt>> {
    let newest_first = attempts.iter().rev();
    let is_live = |attempt: &&Attempt| live.iter().any(|ailing| ailing.id == attempt.id);
    let shown_live = newest_first.clone().filter(is_live);
    let most = shown_live
        .clone()
        .unique_by(|attempt| &attempt.failure)
        .count()
        + OTHER_LOGS;
    query::with_logs(store, shown_live.chain(newest_first), most)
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
        let known_ailments = summary.current.ailing.len();
        summary.current.add(&attempts, &self.bisections);
        summary.support.add(&attempts);
        let live = &summary.current.ailing[known_ailments..];
        let logged = logs(store, &attempts, live)?;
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
            logged: &logged,
            bisections: &self.bisections.iter().filter(is_about_it).collect_vec(),
        };
        let address = html::test_page(suite, test);
        self.draft.put(&address, page.to_html(&self.edition))?;
        summary.pages.0.insert(address);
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
    [
        "index.html",
        "failures.html",
        "bisections.html",
        "support.html",
        "data.js",
    ]
    .contains(&name)
        || html::ASSETS.iter().any(|(asset, _)| *asset == name)
        || is_page_in("tests/")
        || is_page_in("bisections/")
}

/// What a site is to show.
pub struct Scope<'a> {
    /// The names and globs that the user gave.
    pub patterns: &'a [String],
    /// The tests that those mean, sorted.
    pub tests: &'a [String],
    pub filter: &'a Filter,
}

impl Scope<'_> {
    /// Each thing that narrows the site, in words.
    fn in_words(&self) -> Vec<String> {
        let filter = self.filter;
        let time = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M").to_string();
        let releases = filter.releases.iter().flatten().map(ToString::to_string);
        let mut lists = vec![
            ("tests", self.patterns.join(", ")),
            ("suite", filter.suite.iter().join("")),
            ("ROCm", releases.dedup().join(", ")),
            ("commit", filter.commit.iter().map(|id| short(id)).join("")),
            ("arch", filter.archs.join(", ")),
            ("variant", filter.variants.join(", ")),
            ("platform", filter.platform.iter().join("")),
            ("host", filter.host.iter().join("")),
            ("run", filter.run.iter().join("")),
            ("since", filter.since.map(time).unwrap_or_default()),
            ("until", filter.until.map(time).unwrap_or_default()),
        ];
        for (axis, values) in &filter.axes {
            lists.push((axis, values.iter().join(", ")));
        }
        lists.retain(|(_, values)| !values.is_empty());
        lists
            .iter()
            .map(|(name, values)| format!("{name} {values}"))
            .collect()
    }
}

/// Gives the path of the first page.
pub fn write(store: &Store, scope: &Scope, folder: &Utf8Path) -> Result<Utf8PathBuf> {
    // A site that an earlier release wrote has an empty list. All its pages are ours to replace.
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
        keeps_earlier_files: false,
    };
    OutputFolder::claim(folder, form)?.write(|draft| fill(draft, store, scope))?;
    Ok(folder.join("index.html"))
}

/// Whether a bisection hunts any test that has a page.
fn hunts_any(bisection: &Bisection, pages: &TestPages) -> bool {
    let found = bisection.findings.iter().flat_map(|finding| &finding.tests);
    let mut tests = bisection.tests.iter().chain(found);
    tests.any(|test| pages.has(&bisection.suite, test))
}

fn fill(draft: &Draft, store: &Store, scope: &Scope) -> Result<()> {
    let Scope { tests, filter, .. } = *scope;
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
        edition: Edition {
            written: Timestamp::now(),
            filters: scope.in_words(),
        },
    };
    let edition = &site.edition;
    html::ASSETS
        .iter()
        .try_for_each(|(name, text)| draft.put(name, text))?;
    let mut summary = site.write_tests(store.path(), &query::recent(store, tests, filter)?)?;
    summary.current = summary.current.finish();
    let pages = &summary.pages;
    let is_shown =
        |bisection: &&Bisection| edition.filters.is_empty() || hunts_any(bisection, pages);
    let bisections = site.bisections.iter().filter(is_shown).collect_vec();
    for bisection in &bisections {
        let failing: Vec<_> = bisection
            .findings
            .iter()
            .map(|finding| query::failing(store, finding))
            .try_collect()?;
        draft.put(
            &html::bisection_page(bisection.id),
            html::bisection(bisection, &failing, pages, edition),
        )?;
    }
    draft.put("bisections.html", html::bisections(&bisections, edition))?;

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
    let groups = query::failures(store, filter, Some(tests))?;
    draft.put(
        "failures.html",
        html::failures(&groups, &summary.current, pages, edition),
    )?;
    draft.put(
        "support.html",
        html::support(&summary.support.finish(), pages, edition),
    )?;
    let front = FrontPage {
        current: &summary.current,
        lately: &summary.lately,
        all_turns: summary.all_turns,
        bisections: &bisections,
        pages,
    };
    draft.put("index.html", front.to_html(edition))
}
