use camino::Utf8PathBuf;
use clap::Args;
use jiff::Timestamp;

use crate::cli::{App, filters, flags, output};
use crate::import::{Imported, Labels, import};
use crate::model::text::count;
use crate::model::{AxisSetting, Event, Outcome, Result};
use crate::project::Project;
use crate::project::revisions::{commit_word, place_here};
use crate::report::json::{self, Document};
use crate::report::{next, text};
use crate::store::{Filter, Logs};

/// Read other tools' results, or an export
///
/// It recognises JUnit, the XML of Catch2 and CTest, the JSON of lit and Google Benchmark, the consoles of
/// CTest, Catch2, GoogleTest, lit and pytest, and Julia's summaries.
/// The ROCm version and the arch are read from the file where it is clear.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect import results.xml --rocm 6.4.3 --arch gfx942 --name solver
  gpubisect import crash.log --test test_react
  gpubisect import other-machine.jsonl")]
pub struct Import {
    /// Result files, logs or exports. Each may be compressed with gzip or zstd, and - is the standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Utf8PathBuf>,
    /// The ROCm version, or none
    #[arg(long, value_name = "VERSION")]
    rocm: Option<String>,
    /// The arch, or none
    #[arg(long, value_parser = flags::arch)]
    arch: Option<String>,
    /// The commit that was tested
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// The variant that was tested
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The value that an axis had
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<AxisSetting>,
    /// The machine that ran it
    #[arg(long)]
    host: Option<String>,
    /// When it ran [default: now]
    #[arg(long, value_name = "WHEN", value_parser = filters::moment)]
    date: Option<Timestamp>,
    /// The suite to file it under [default: that of --suite, or "imported"]
    #[arg(long)]
    name: Option<String>,
    /// The file is the raw output of this one test
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// How that test ended, if its log shows no known failure
    #[arg(long, requires = "test", value_parser = flags::word::<Outcome>)]
    outcome: Option<Outcome>,
}

fn summary(file: &Imported) -> String {
    let added = file.added.values().sum();
    let place = file.configuration.iter().flat_map(|configuration| {
        [
            configuration
                .toolchain
                .install
                .as_ref()
                .map(|name| format!("ROCm {name}")),
            configuration.arch.clone(),
        ]
    });
    let about = [Some(file.reading.format.clone())]
        .into_iter()
        .chain(place)
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    let counts = if added > 0 {
        format!(": {}", text::outcomes(&file.added))
    } else {
        String::new()
    };
    let known = if file.known > 0 {
        format!("; {} there already", file.known)
    } else {
        String::new()
    };
    let unnamed = match file.reading.unnamed_tests() {
        0 => String::new(),
        tests => format!("; it counts {} that it does not name", count(tests, "test")),
    };
    format!(
        "{} ({about}): added {}{counts}{known}{unnamed}\n",
        file.file,
        count(added, "result")
    )
}

fn fields(file: &Imported) -> json::ImportedJson<'_> {
    json::ImportedJson {
        file: &file.file,
        format: &file.reading.format,
        unnamed: file.reading.unnamed_tests(),
        unnamed_failures: file.reading.unnamed_failures(),
        added: file.added.values().sum(),
        known: file.known,
    }
}

impl Import {
    pub fn run(self, app: &App) -> Result<()> {
        let home = app.home()?;
        let events = app.events();
        let project = Project::own(app.global.suite.as_deref(), &home, &events)?;
        let named = app
            .global
            .suite
            .as_ref()
            .and(project.as_ref())
            .map(|project| project.suite.name.clone());
        let Self {
            files,
            rocm,
            arch,
            commit,
            variant,
            settings,
            host,
            date,
            name,
            test,
            outcome,
        } = self;
        let suite = name.or(named).unwrap_or("imported".into());
        let commit = commit.as_deref().map(commit_word);
        let branch_place = commit
            .as_deref()
            .and_then(|commit| place_here(commit, project.as_ref()));
        let axes = filters::axes_at_hand(app, &settings).labels(&settings)?;
        let store = home.store(&events)?;
        let imported = import(
            &store,
            &files,
            &Labels {
                suite,
                rocm,
                arch,
                commit,
                branch_place,
                variant,
                axes,
                host,
                date,
                test,
                outcome,
            },
            &home,
            project.as_ref(),
        )?;
        for file in imported
            .iter()
            .filter(|file| file.reading.unnamed_failures() > 0)
        {
            events(Event::Warning(format!(
                "{} counts {} and names only {}",
                file.file,
                count(file.reading.stated.failed, "failure"),
                file.reading.named.failed
            )));
        }
        if !app.global.json {
            let mut text: String = imported.iter().map(summary).collect();
            let mut outcomes = imported.iter().flat_map(|file| file.added.keys());
            if outcomes.any(|outcome| outcome.is_failure()) {
                text += &next::line("gpubisect failures");
            }
            return output::text(&text);
        }
        output::results(|emit| {
            for span in imported.iter().filter_map(|file| file.span) {
                let added = Filter {
                    span: Some(span),
                    ..Filter::everything()
                };
                store.each(&added, Logs::Without, |attempt| emit(&attempt))?;
            }
            Ok(Document::Imported {
                files: imported.iter().map(fields).collect(),
            })
        })
    }
}
