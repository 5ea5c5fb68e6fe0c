//! The manual is held against the product: its commands are run, its examples are read, and its links are followed.
//!
//! `docs/design.md` says which text counts as a command, and how a page marks one that cannot run here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::common::*;
use crate::help_pages::all_helps;

/// A block is not run if the paragraph after it begins with this. The rest of that paragraph gives
/// the reason.
const BLOCK_IS_NOT_RUN: &str = "*Not run by the manual's test: ";
const PAGE_IS_NOT_RUN: &str = "*This page is not run by the manual's test: ";

struct Page {
    /// Its path from the top of the repository.
    name: String,
    text: String,
}

/// A stretch of a page.
enum Part<'p> {
    Prose(&'p str),
    Block {
        language: &'p str,
        text: &'p str,
        is_marked: bool,
    },
}

/// A command of the manual.
struct Example {
    line: String,
    /// The first line of the output that the manual shows for it.
    headline: Option<String>,
}

impl Page {
    fn read(name: &str) -> Self {
        Self {
            name: name.into(),
            text: std::fs::read_to_string(Path::new(TOP).join(name)).unwrap(),
        }
    }

    fn parts(&self) -> Vec<Part<'_>> {
        let pieces: Vec<&str> = self.text.split("\n```").collect();
        assert!(pieces.len() % 2 == 1, "{} has an open block", self.name);
        let mut parts = vec![Part::Prose(pieces[0])];
        for pair in pieces[1..].chunks(2) {
            let (language, text) = pair[0].split_once('\n').unwrap();
            let after = pair[1];
            let is_marked = after.trim_start().starts_with(BLOCK_IS_NOT_RUN)
                || self.text.contains(PAGE_IS_NOT_RUN);
            parts.push(Part::Block {
                language,
                text,
                is_marked,
            });
            parts.push(Part::Prose(after));
        }
        parts
    }

    fn prose(&self) -> String {
        let stretches = self.parts().into_iter().filter_map(|part| match part {
            Part::Prose(text) => Some(text),
            Part::Block { .. } => None,
        });
        stretches.collect()
    }

    fn blocks(&self, wanted: &str) -> Vec<&str> {
        let blocks = self.parts().into_iter().filter_map(|part| match part {
            Part::Block { language, text, .. } if language == wanted => Some(text),
            _ => None,
        });
        blocks.collect()
    }

    /// The anchors that GitHub gives the headings.
    fn anchors(&self) -> BTreeSet<String> {
        let prose = self.prose();
        let headings = prose.lines().filter(|line| line.starts_with('#'));
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase();
            let words = words.replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        };
        headings.map(anchor).collect()
    }
}

impl Part<'_> {
    fn examples(&self) -> Vec<Example> {
        let without_output = |line: &str| Example {
            line: line.into(),
            headline: None,
        };
        match *self {
            Part::Prose(text) => code_in(text)
                .iter()
                .filter(|code| code.starts_with("gpubisect "))
                .map(|code| without_output(code))
                .collect(),
            Part::Block {
                language: "sh",
                text,
                ..
            } => text.lines().map(without_output).collect(),
            Part::Block {
                language: "console",
                text,
                ..
            } => {
                assert!(text.starts_with("$ "), "no command begins this: {text}");
                let with_output = |session: &str| {
                    let mut lines = session.lines().map(String::from);
                    Example {
                        line: lines.next().unwrap(),
                        headline: lines.next(),
                    }
                };
                text[2..].split("\n$ ").map(with_output).collect()
            }
            Part::Block { .. } => Vec::new(),
        }
    }
}

/// The pieces of code between backticks, each on one line.
fn code_in(prose: &str) -> Vec<String> {
    let pieces = prose.split('`').skip(1).step_by(2);
    pieces.map(|code| code.replace('\n', " ")).collect()
}

/// The files below a folder of the repository, as paths from its top.
fn files_below(folder: &str) -> Vec<String> {
    let entries = walkdir::WalkDir::new(Path::new(TOP).join(folder)).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let from_top = |path: PathBuf| path.strip_prefix(TOP).unwrap().display().to_string();
    paths.filter(|path| path.is_file()).map(from_top).collect()
}

fn manual() -> Vec<Page> {
    let mut names = files_below("docs");
    names.retain(|name| name.ends_with(".md"));
    names.insert(0, "README.md".into());
    names.iter().map(|name| Page::read(name)).collect()
}

/// The project that the manual's examples speak of, with one run recorded and the program on `PATH`.
fn solver() -> World {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1 6.4.3");
    world.sh(&format!("sh '{TOP}/tests/fixtures/solver.sh'"));
    let folder = Path::new(PROGRAM).parent().unwrap().display();
    world.put_on_path(&folder.to_string());
    world.run("run --rocm all test_react").exits(1);
    world.write("results.xml", "<testsuite><testcase name='t'/></testsuite>");
    world.write("crash.log", "ROCm 5.7.0 gfx90a HSA_STATUS_ERROR_EXCEPTION");
    world.write(".git/info/exclude", "results.xml\ncrash.log\n");
    world
}

/// Runs an example, checks that it prints the headline which the manual shows, and gives its exit
/// code.
fn run(world: &World, page: &Page, example: &Example) -> i32 {
    let line = &example.line;
    let place = format!("`{line}` in {}", page.name);
    assert!(
        line.starts_with("gpubisect ") || line.starts_with("git "),
        "{place} cannot run here; follow its block with {BLOCK_IS_NOT_RUN}REASON*"
    );
    let ran = finish(world.command("sh").args(["-c", line]).spawn().unwrap());
    assert!(matches!(ran.code, 0 | 1), "{place}:\n{}", ran.err);
    if let Some(headline) = &example.headline {
        // How many runs a search makes depends on how long they take, and so do its medians.
        let number = Regex::new(r"\b\d+(\.\d+)?\b").unwrap();
        let printed = number.replace_all(&ran.out, "N");
        let headline = number.replace_all(headline, "N");
        let is_printed = printed.lines().any(|line| line == headline);
        assert!(is_printed, "{place} prints this:\n{}", ran.out);
    }
    ran.code
}

/// Has the program read the flags of an example that is not run.
fn check_flags(world: &World, example: &Example) {
    let words = shlex::split(&example.line).unwrap();
    if words[0] == "gpubisect" {
        let arguments = words[1..].iter().take_while(|word| *word != "--");
        let mut command = world.command(PROGRAM);
        finish(command.args(arguments).arg("--help").spawn().unwrap()).exits(0);
    }
}

/// Runs a page's commands in their order. Gives a line on how each ended.
fn follow(world: &World, page: &Page) -> String {
    let mut record = String::new();
    for part in page.parts() {
        if let Part::Block { text, .. } = part
            && text.starts_with("# gpubisect.yaml\n")
        {
            world.suite(text);
        }
        for example in part.examples() {
            let ending = if matches!(part, Part::Block { is_marked, .. } if is_marked) {
                check_flags(world, &example);
                "not run".into()
            } else {
                format!("exit {}", run(world, page, &example))
            };
            record += &format!("{}: {ending}: {}\n", page.name, example.line);
        }
    }
    // The next page finds the project's files as this one did.
    world.sh("git switch -q --discard-changes main; git clean -qfd");
    record
}

#[test]
fn every_command_runs_or_is_marked_as_not_run() {
    let world = solver();
    let record: String = manual().iter().map(|page| follow(&world, page)).collect();
    insta::assert_snapshot!("documented", record);
}

#[test]
fn every_suite_and_config_is_valid() {
    for page in manual() {
        for block in page.blocks("yaml") {
            // These belong to the CI services, and have no keys of ours.
            if block.starts_with("# .github/") || block.starts_with("# .gitlab-ci.yml") {
                continue;
            }
            let world = World::new();
            if block.starts_with("# config.yaml") {
                world.write("../home/.config/gpubisect/config.yaml", block);
            } else {
                world.suite(block);
            }
            // `check` would ask an index or a registry for these axes' values. `history` parses the
            // suite without asking, so it is used instead.
            if block.contains("package:") || block.contains("{value}\", tags:") {
                let ran = world.run("history t --suite gpubisect.yaml").exits(2);
                ran.stderr_has("there are no such results");
                continue;
            }
            world.write("kernels/ballot.hip", "");
            world.sh("git init -q ../amrex; git -C ../amrex commit -q --allow-empty -m one");
            assert_eq!(world.run("check").exits(0).err, "", "{block}");
        }
    }
}

#[test]
fn the_views_are_as_documented() {
    let world = World::new();
    world.suite("tests: {t: {run: 'true'}}");
    world.run("run --rocm none").exits(0);
    let database = world.database();
    let page = Page::read("docs/results.md");
    for query in page.blocks("sql") {
        database.prepare(query).unwrap();
    }
    let (_, section) = page.text.split_once("\n## SQL\n").unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    let mut views = 0;
    for row in rows {
        // A sentence may follow the list of columns.
        let names = code_in(row.split(". ").next().unwrap());
        let query = format!("SELECT * FROM {}", names[0]);
        let statement = database.prepare(&query).unwrap();
        let columns: Vec<&str> = statement.column_names().collect();
        assert_eq!(columns, names[1..]);
        views += 1;
    }
    assert_eq!(
        world.count("SELECT count(*) FROM sqlite_schema WHERE type = 'view'"),
        views
    );
}

#[test]
fn every_command_is_documented_and_every_documented_flag_exists() {
    let helps = all_helps();
    let pages = manual();
    for (command, _) in &helps {
        let spellings = [format!("gpubisect {command}"), format!("`{command}")];
        let is_in = |page: &Page| spellings.iter().any(|text| page.text.contains(text));
        assert!(pages.iter().any(is_in), "no page has `{command}`");
    }

    let flag = Regex::new(r"--[a-z][a-z-]*").unwrap();
    let in_helps = helps.iter().flat_map(|(_, help)| flag.find_iter(help));
    let flags: BTreeSet<&str> = in_helps.map(|found| found.as_str()).collect();
    let is_ours = |code: &&String| {
        let first = code.split(' ').next().unwrap();
        flag.is_match(first) || helps.iter().any(|(command, _)| command == first)
    };
    for page in &pages {
        for code in code_in(&page.prose()).iter().filter(is_ours) {
            // What follows `--` is the user's own command.
            let ours = code.split(" -- ").next().unwrap();
            for found in flag.find_iter(ours) {
                let found = found.as_str();
                assert!(flags.contains(found), "{} has {found}", page.name);
            }
        }
    }
}

/// Adds the names of all properties in a JSON Schema to `keys`.
fn gather_keys<'s>(schema: &'s Value, keys: &mut BTreeSet<&'s str>) {
    if let Some(properties) = schema["properties"].as_object() {
        keys.extend(properties.keys().map(String::as_str));
    }
    match schema {
        Value::Object(fields) => fields.values().for_each(|field| gather_keys(field, keys)),
        Value::Array(items) => items.iter().for_each(|item| gather_keys(item, keys)),
        _ => {}
    }
}

#[test]
fn every_key_of_a_suite_is_documented() {
    let schema: Value = serde_json::from_str(&World::new().run("schema").exits(0).out).unwrap();
    let mut keys = BTreeSet::new();
    gather_keys(&schema, &mut keys);
    assert!(keys.contains("build_timeout"));
    let text: String = manual().into_iter().map(|page| page.text).collect();
    keys.retain(|key| !text.contains(&format!("`{key}`")) && !text.contains(&format!("{key}: ")));
    assert!(keys.is_empty(), "no page has {keys:?}");
}

/// Whether a path with an optional anchor, counted from `folder`, leads somewhere.
fn leads_somewhere(folder: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = folder.join(file);
    if !Path::new(TOP).join(&path).exists() {
        return false;
    }
    anchor.is_empty()
        || Page::read(path.to_str().unwrap())
            .anchors()
            .contains(anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    let link = Regex::new(r"\]\(([^):]+)\)").unwrap();
    for page in manual().into_iter().chain([Page::read("CHANGELOG.md")]) {
        let path = Path::new(&page.name);
        for found in link.captures_iter(&page.prose()) {
            let mut target = found[1].to_string();
            if target.starts_with('#') {
                target.insert_str(0, path.file_name().unwrap().to_str().unwrap());
            }
            if !leads_somewhere(path.parent().unwrap(), &target) {
                broken.push(format!("{}: {target}", page.name));
            }
        }
    }

    let mention = Regex::new(r"docs/[\w-]+\.md(#[\w-]+)?").unwrap();
    for name in ["src", "scripts", "benches"].map(files_below).concat() {
        let bytes = std::fs::read(Path::new(TOP).join(&name)).unwrap();
        for found in mention.find_iter(&String::from_utf8_lossy(&bytes)) {
            if !leads_somewhere(Path::new(""), found.as_str()) {
                broken.push(format!("{name}: {}", found.as_str()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let pages = manual();
    for page in &pages[1..] {
        let link = format!("]({})", page.name);
        assert!(pages[0].text.contains(&link), "it lacks {}", page.name);
    }
}
