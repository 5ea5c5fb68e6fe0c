//! The summaries of Julia's `Test`. A column appears only if it is not zero, a cell may be blank,
//! and numbers are right-aligned under the header, so cells are read by character position.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::console::{Console, Line, cued};
use super::record::{DIED, FAILED, Record};
use crate::model::text::pattern;
use crate::model::{Capture, Said};

static DETAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:Worker \d+: )?(.*): (?:Test Failed|Error During Test) at "));
/// A runner with workers names the set on a line of its own, above the details.
static IN_SET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^Error in testset "?(.*?)"?(?: on worker \d+)?:\s*$"#));
/// A fault that ends the process, so that no table will count it.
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

/// Where a row stands among the other rows of its table.
struct Place {
    /// The names of the sets that hold it, innermost first.
    within: Vec<String>,
    /// A row's count takes in those of the sets inside it. This is what they do not account for.
    direct_failures: u64,
}

struct Table {
    /// How many characters come before the `|` that parts a set's name from its numbers.
    bar: usize,
    /// Each column's heading, and how many characters after the bar it ends.
    columns: Vec<(String, usize)>,
    rows: Vec<Row>,
}

impl Table {
    fn open(line: &str) -> Option<Self> {
        if !line.trim_start().starts_with("Test Summary:") {
            return None;
        }
        let (left, right) = line.split_once('|')?;
        let mut columns = Vec::new();
        let mut end = 0;
        for word in right.split(' ') {
            end += word.chars().count() + 1;
            if !word.is_empty() {
                columns.push((word.to_string(), end - 1));
            }
        }
        Some(Self {
            bar: left.chars().count(),
            columns,
            rows: Vec::new(),
        })
    }

    fn row(&self, line: &str) -> Option<Row> {
        // Julia pads by width on the screen, so after a wide or a combining character the bar is not
        // where a count of characters puts it.
        let at_bar = line
            .char_indices()
            .nth(self.bar)
            .filter(|&(_, c)| c == '|')
            .map(|(at, _)| at);
        let at = at_bar.or_else(|| line.rfind('|').filter(|&at| !line[..at].is_ascii()))?;
        let name = &line[..at];
        let cells: Vec<char> = line[at + 1..].chars().collect();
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

    /// Where each row stands among the others, in the order of the rows.
    fn places(&self) -> Vec<Place> {
        let mut places = Vec::<Place>::new();
        let mut ancestors = Vec::<usize>::new();
        for (index, row) in self.rows.iter().enumerate() {
            ancestors.retain(|&above| self.rows[above].depth < row.depth);
            if let Some(&parent) = ancestors.last() {
                let failures = &mut places[parent].direct_failures;
                *failures = failures.saturating_sub(row.failures);
            }
            let names = ancestors.iter().map(|&above| self.rows[above].name.clone());
            places.push(Place {
                within: names.rev().collect(),
                direct_failures: row.failures,
            });
            ancestors.push(index);
        }
        places
    }

    /// One record for each set, apart from those that fail only through the sets inside them.
    fn records(self, details: &HashMap<String, Capture>) -> Vec<Record> {
        let places = self.places();
        let mut places_by_name: HashMap<&str, HashSet<&[String]>> = HashMap::new();
        for (row, place) in self.rows.iter().zip(&places) {
            places_by_name
                .entry(&row.name)
                .or_default()
                .insert(&place.within);
        }
        let mut records = Vec::<Record>::new();
        let mut positions = HashMap::new();
        for (row, place) in self.rows.iter().zip(&places) {
            let said = if place.direct_failures > 0 {
                FAILED
            } else if row.failures > 0 {
                continue;
            } else if row.passes > 0 {
                Said::Pass
            } else {
                Said::Skip
            };
            // A name that several parents use is told apart by its parent's.
            let is_ambiguous = places_by_name[row.name.as_str()].len() > 1;
            let name = match place.within.first() {
                Some(parent) if is_ambiguous => format!("{parent}/{}", row.name),
                _ => row.name.clone(),
            };
            let log = match details.get(&row.name) {
                Some(log) if said == FAILED => log.clone(),
                _ => Capture::default(),
            };
            let record = Record {
                within: place.within.clone(),
                ..Record::new(&name, said, row.seconds, log)
            };
            // Siblings of one name are one test, which fails if any of them does.
            let position = *positions.entry(name).or_insert(records.len());
            if position == records.len() {
                records.push(record);
            } else if said == FAILED || records[position].said == Said::Skip {
                records[position] = record;
            }
        }
        records
    }
}

#[derive(Default)]
pub struct Reader {
    table: Option<Table>,
    /// What was printed of each set's failures since the last table.
    details: HashMap<String, Capture>,
    /// The set whose failure is being printed.
    detailing: Option<String>,
    /// The file that the runner last said it was running.
    running: Option<String>,
    /// A fault outside any set's details, with the lines that followed it.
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
            self.detailing = None;
            self.running = None;
            self.trouble = None;
        }
    }
}

/// Whether no record is named `PARENT/set`, as a set is whose name several parents use.
fn table_lacks(records: &[Record], set: &str) -> bool {
    !records.iter().any(|record| {
        record
            .test
            .strip_suffix(set)
            .is_some_and(|parent| parent.ends_with('/'))
    })
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line {
        let header = Table::open(line);
        if header.is_none()
            && let Some(table) = &mut self.table
            && let Some(row) = table.row(line)
        {
            table.rows.push(row);
            return Line::closing();
        }
        let mut seen = Line::Unknown;
        self.close_table(records);
        if header.is_some() {
            self.table = header;
            seen = Line::InRun;
        } else if let Some(found) = cued(" at ", &DETAIL, line).or_else(|| IN_SET.captures(line)) {
            seen = Line::InRun;
            self.detailing = (self.details.len() < MOST_DETAILED).then(|| found[1].to_string());
        } else if let Some(found) = cued("crashed at", &CRASHED, line) {
            seen = Line::InRun;
            let log = self.trouble.take().map(|(_, log)| log).unwrap_or_default();
            records.push(Record::new(&found[1], DIED, None, log));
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
        seen
    }

    /// Also gives a record for each failure that no table came to count.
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
