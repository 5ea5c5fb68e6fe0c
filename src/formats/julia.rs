//! The summaries of Julia's `Test`. A column appears only if it is not zero, a cell may be blank,
//! and numbers are right-aligned under the header, so cells are read by character position.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::console::Console;
use super::{DIED, FAILED, Record, Said};
use crate::model::Capture;
use crate::model::text::pattern;

static DETAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:Worker \d+: )?(.*): (?:Test Failed|Error During Test) at "));
/// A runner with workers names the set on a line of its own, above the details.
static IN_SET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^Error in testset "?(.*?)"?(?: on worker \d+)?:\s*$"#));
/// Trouble that no table will account for.
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"HSAError|HSA_STATUS_ERROR|Memory access fault|^(?:\[\d+\] )?signal \(?\d+")
});
static CRASHED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\S.*?) +\(\d+\) *[|│] +crashed at "));
static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:(\d+)m)?([\d.]+)s\s*$"));

/// Failure details are kept for this many sets between two tables.
const MOST_DETAILED: usize = 500;

struct Row {
    name: String,
    depth: usize,
    passes: u64,
    failures: u64,
    seconds: Option<f64>,
}

struct Table {
    bar: usize,
    /// Each column's heading, and where it ends.
    columns: Vec<(String, usize)>,
    rows: Vec<Row>,
}

impl Table {
    fn open(line: &str) -> Option<Self> {
        line.trim_start()
            .starts_with("Test Summary:")
            .then_some(())?;
        let (left, right) = line.split_once('|')?;
        let (bar, mut columns, mut end) = (left.chars().count(), Vec::new(), 0);
        for word in right.split(' ') {
            end += word.chars().count() + 1;
            if !word.is_empty() {
                columns.push((word.to_string(), end - 1));
            }
        }
        Some(Self {
            bar,
            columns,
            rows: Vec::new(),
        })
    }

    fn row(&self, line: &str) -> Option<Row> {
        // Julia pads by screen width, which wide or combining characters put off the count.
        let at_bar = line
            .char_indices()
            .nth(self.bar)
            .filter(|&(_, c)| c == '|')
            .map(|(at, _)| at);
        let at = at_bar.or_else(|| line.rfind('|').filter(|&at| !line[..at].is_ascii()))?;
        let (name, cells): (&str, Vec<char>) = (&line[..at], line[at + 1..].chars().collect());
        let count = |wanted: &str| -> Option<u64> {
            let &(_, end) = self.columns.iter().find(|(heading, _)| heading == wanted)?;
            let digits = cells
                .get(..end)?
                .iter()
                .rev()
                .take_while(|c| c.is_ascii_digit());
            String::from_iter(digits.collect::<Vec<_>>().into_iter().rev())
                .parse()
                .ok()
        };
        let seconds = TIME.captures(&line[at..]).and_then(|time| {
            let minutes = time
                .get(1)
                .map_or(Ok(0.0), |minutes| minutes.as_str().parse::<f64>());
            Some(60.0 * minutes.ok()? + time[2].parse::<f64>().ok()?)
        });
        Some(Row {
            name: name.trim().to_string(),
            depth: name.len() - name.trim_start().len(),
            passes: count("Pass").unwrap_or(0),
            failures: count("Fail")
                .unwrap_or(0)
                .saturating_add(count("Error").unwrap_or(0)),
            seconds,
        })
    }

    /// A parent sums its children, so it is a failure only for what they do not account for.
    fn records(self, details: &HashMap<String, Capture>) -> Vec<Record> {
        let mut own: Vec<u64> = self.rows.iter().map(|row| row.failures).collect();
        let (mut stack, mut paths) = (Vec::<usize>::new(), Vec::new());
        for (at, row) in self.rows.iter().enumerate() {
            stack.retain(|&above| self.rows[above].depth < row.depth);
            if let Some(&parent) = stack.last() {
                own[parent] = own[parent].saturating_sub(row.failures);
            }
            paths.push(
                stack
                    .iter()
                    .rev()
                    .map(|&above| self.rows[above].name.clone())
                    .collect::<Vec<_>>(),
            );
            stack.push(at);
        }
        let mut homes: HashMap<&str, Vec<&Vec<String>>> = HashMap::new();
        for (row, path) in self.rows.iter().zip(&paths) {
            let homes = homes.entry(&row.name).or_default();
            homes.extend(Some(path).filter(|path| homes.len() < 2 && !homes.contains(path)));
        }
        let (mut records, mut positions) = (Vec::<Record>::new(), HashMap::new());
        for ((row, within), own) in self.rows.iter().zip(&paths).zip(own) {
            let said = match (own, row.failures, row.passes) {
                (1.., _, _) => FAILED,
                (0, 1.., _) => continue,
                (0, 0, 1..) => Said::Pass,
                (0, 0, 0) => Said::Skip,
            };
            let parent = within
                .first()
                .filter(|_| homes[row.name.as_str()].len() > 1);
            let name = parent.map_or(row.name.clone(), |parent| format!("{parent}/{}", row.name));
            let log = details
                .get(&row.name)
                .filter(|_| said == FAILED)
                .cloned()
                .unwrap_or_default();
            let record = Record {
                within: within.clone(),
                ..Record::new(&name, said, row.seconds, log)
            };
            // Siblings of one name are one test, which fails if any of them does.
            match *positions.entry(name).or_insert(records.len()) {
                at if at == records.len() => records.push(record),
                at if said == FAILED || records[at].said == Said::Skip => records[at] = record,
                _ => {}
            }
        }
        records
    }
}

#[derive(Default)]
pub struct Reader {
    is_julia: bool,
    table: Option<Table>,
    details: HashMap<String, Capture>,
    detailing: Option<String>,
    running: Option<String>,
    trouble: Option<(Said, Capture)>,
}

impl Reader {
    fn close_table(&mut self, records: &mut Vec<Record>) {
        if let Some(table) = self.table.take() {
            let closed = table.records(&self.details);
            for record in &closed {
                self.details.remove(&record.test);
            }
            self.details.retain(|name, _| table_lacks(&closed, name));
            records.extend(closed);
            (self.detailing, self.running, self.trouble) = (None, None, None);
        }
    }
}

fn table_lacks(records: &[Record], set: &str) -> bool {
    !records.iter().any(|record| {
        record
            .test
            .strip_suffix(set)
            .is_some_and(|parent| parent.ends_with('/'))
    })
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
        let header = Table::open(line);
        if let Some(table) = self.table.as_mut().filter(|_| header.is_none())
            && let Some(row) = table.row(line)
        {
            table.rows.push(row);
            return true;
        }
        self.close_table(records);
        if header.is_some() {
            (self.table, self.is_julia) = (header, true);
        } else if let Some(found) = line
            .contains(" at ")
            .then(|| DETAIL.captures(line))
            .flatten()
            .or_else(|| IN_SET.captures(line))
        {
            self.is_julia = true;
            self.detailing = (self.details.len() < MOST_DETAILED).then(|| found[1].to_string());
        } else if let Some(found) = line
            .contains("crashed at")
            .then(|| CRASHED.captures(line))
            .flatten()
        {
            self.is_julia = true;
            records.push(Record::new(
                &found[1],
                DIED,
                None,
                self.trouble.take().unwrap_or((DIED, Capture::default())).1,
            ));
        } else if let Some(name) = line.strip_prefix("Running ") {
            self.running = Some(name.trim().to_string());
        } else if self.trouble.is_none() && self.detailing.is_none() && TROUBLE.is_match(line) {
            self.trouble = Some((
                if line.contains("HSA") { FAILED } else { DIED },
                Capture::default(),
            ));
        }
        if line.trim().is_empty() || line.starts_with("Stacktrace:") {
            self.detailing = None;
        }
        if let Some(set) = &self.detailing {
            self.details.entry(set.clone()).or_default().push_line(line);
        } else if let Some((_, log)) = &mut self.trouble {
            log.push_line(line);
        }
        self.is_julia
    }

    /// What failed without a table to show for it.
    fn end(&mut self, records: &mut Vec<Record>) {
        self.close_table(records);
        let mut details: Vec<_> = self.details.drain().collect();
        details.sort_by(|a, b| a.0.cmp(&b.0));
        records.extend(
            details
                .into_iter()
                .map(|(set, log)| Record::new(set, FAILED, None, log)),
        );
        let name = self
            .running
            .take()
            .unwrap_or("(after the last summary)".into());
        records.extend(
            self.trouble
                .take()
                .map(|(said, log)| Record::new(name, said, None, log)),
        );
    }
}
