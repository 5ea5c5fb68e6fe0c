//! Writes the HTML report, holding one test's results at a time.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};

use camino::{Utf8Path, Utf8PathBuf};

use crate::compare::history::{History, Turn, release};
use crate::engine::query;
use crate::model::{Error, OrUnfit, Result};
use crate::report::html;
use crate::store::{Filter, Store};

const LATELY: usize = 100;
const LOGS_A_TEST: usize = 3;
const MARK: &str = ".gpubisect-site";

/// Gives the path of the first page.
pub fn write(store: &Store, tests: &[String], filter: &Filter, folder: &Utf8Path) -> Result<Utf8PathBuf> {
    if folder.join("index.html").exists() && !folder.join(MARK).exists() {
        return Err(Error::input(format!("{} has an index.html that gpubisect did not write", folder))
            .hint("name another folder"));
    }
    let put = |name: &str, text: &str| fs::write(folder.join(name), text).or_unfit("write in", folder);
    ["tests", "bisections"]
        .iter()
        .try_for_each(|inner| fs::create_dir_all(folder.join(inner)))
        .or_unfit("create", folder)?;
    html::ASSETS.iter().chain(&[(MARK, "")]).try_for_each(|(name, text)| put(name, text))?;
    let mut bisections = store.bisections(None)?;
    bisections.retain(|bisection| filter.suite.as_ref().is_none_or(|suite| *suite == bisection.suite));
    bisections
        .iter()
        .try_for_each(|bisection| put(&html::bisection_page(bisection.id), &html::bisection(bisection)))?;

    let latest = filter.until.or(store.latest_time()?).unwrap_or_default();
    let mut data = BufWriter::new(File::create(folder.join("data.js")).or_unfit("write in", folder)?);
    let mut append = |text: String| data.write_all(text.as_bytes()).or_unfit("write in", folder);
    append(html::map_start(latest))?;
    let (mut lately, mut releases, mut shown) = (Vec::<Turn>::new(), BTreeSet::new(), 0);
    for test in tests {
        let attempts = query::history(store, test, filter)?;
        let (history, logged) =
            (History::of(&attempts), query::with_logs(store, attempts.iter().rev(), LOGS_A_TEST)?);
        let own: Vec<_> = bisections
            .iter()
            .filter(|bisection| bisection.findings.iter().any(|finding| finding.tests.contains(test)))
            .cloned()
            .collect();
        put(&html::test_page(test), &html::test(test, &attempts, &history, &logged, &own))?;
        append(html::map_rows(test, &history, latest))?;
        let cells = history.rows.iter().flat_map(|(_, cells)| cells.iter().flatten());
        releases.extend(
            cells.map(|cell| {
                (cell.representative.configuration.toolchain.clone(), release(cell.representative))
            }),
        );
        shown += usize::from(!attempts.is_empty());
        lately.extend(history.turns);
        lately.sort_by_key(|turn| std::cmp::Reverse(turn.time));
        lately.truncate(LATELY);
    }
    append(html::map_end(&releases.into_iter().map(|(_, name)| name).collect::<Vec<_>>()))?;
    data.flush().or_unfit("write in", folder)?;
    put("failures.html", &html::failures(&query::failures(store, filter, Some(tests))?))?;
    put("index.html", &html::index(shown, &lately, &bisections))?;
    Ok(folder.join("index.html"))
}
