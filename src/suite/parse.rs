//! From the text of a suite's files to a checked [`Suite`].

use itertools::Itertools;
use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::axes::add_axes;
use super::catalog::refuse_flattened;
use super::cmake::Cmake;
use super::components::located;
use super::definition::{Adjustment, Discover, Suite, Variant};
use super::raw::{RawDiscover, RawSuite, RawTest};
use super::site::declarations;
use super::targets::unknown_targets;
use super::values::{List, WithAnchors};
use super::yaml::{Document, File};
use crate::model::{
    Action, Collection, Error, Framework, Needs, Result, SignatureRule, Test, is_placeholder,
};

/// The files that a file includes. They are read first, and their anchors are visible in it.
pub fn includes(file: &File) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Includes {
        include: List<String>,
    }
    let files = [file.only("include")];
    let parsed = Document::new(&files).read::<Includes>(DuplicateKeyPolicy::Error)?;
    Ok(parsed
        .into_iter()
        .flatten()
        .flat_map(|parsed| parsed.include.0)
        .collect())
}

/// `files` has the included files first, and the suite's own last. Later files win.
pub fn parse(files: &[File], default_name: &str) -> Result<Suite> {
    for file in files {
        refuse_flattened(file)?;
    }
    let document = Document::new(files);
    let contents = document.read::<WithAnchors<RawSuite>>(DuplicateKeyPolicy::Error)?;
    let mut parser = Parser {
        document,
        suite: Suite::empty(default_name),
    };
    // Tests start from the suite's defaults, so they wait until every file has given its own.
    let mut tests = Vec::new();
    let mut discover = Vec::new();
    for (file, content) in files.iter().zip(contents) {
        if let Some(WithAnchors(mut raw)) = content {
            check_includes_were_seen(file, &raw)?;
            tests.append(&mut raw.tests.0);
            discover.append(&mut raw.discover);
            parser.add_site_settings(file, &mut raw)?;
            parser.add_build(&mut raw)?;
            parser.add_settings(raw)?;
        }
    }
    for entry in discover {
        parser.add_discover(entry)?;
    }
    parser.imply_ctest();
    for (name, entry) in tests {
        parser.add_test(name, entry)?;
    }
    let mut suite = parser.suite;
    warn_of_idle_known_issues(&mut suite);
    if suite.tests.is_empty() && suite.discover.is_empty() && suite.catalog_path.is_none() {
        let path = files.last().map_or("", |file| &file.path);
        return Err(Error::input(format!("{path}: the suite has no tests"))
            .hint("add `tests:` or `discover:`"));
    }
    Ok(suite)
}

/// [`includes`] finds its key by the look of the line, before the file can be parsed. A key that it has missed
/// must not be ignored without a word.
fn check_includes_were_seen(file: &File, raw: &RawSuite) -> Result<()> {
    if raw.include.0 == includes(file)? {
        return Ok(());
    }
    Err(
        Error::input(format!("{}: its `include` cannot be followed", file.path))
            .hint("write `include:` at the start of a line, with no quotes"),
    )
}

/// Warns of each known issue that names no test. It cannot where tests are discovered, since their names are not
/// known yet.
fn warn_of_idle_known_issues(suite: &mut Suite) {
    if !suite.discover.is_empty() {
        return;
    }
    for entry in &suite.known_issues {
        if !suite.tests.iter().any(|test| entry.names(&test.name)) {
            let issue = &entry.ticket.issue;
            suite.warnings.push(format!(
                "the known issue {issue} names no test of the suite"
            ));
        }
    }
}

/// Replaces an earlier file's value, if this file has one.
fn replace<T>(earlier: &mut T, value: Option<impl Into<T>>) {
    if let Some(value) = value {
        *earlier = value.into();
    }
}

/// A suite in the making.
struct Parser<'a> {
    document: Document<'a>,
    suite: Suite,
}

impl Parser<'_> {
    /// Takes the keys that a config may have too. Their paths count from the file that names them.
    fn add_site_settings(&mut self, file: &File, raw: &mut RawSuite) -> Result<()> {
        let site = &mut self.suite.site;
        let installs = std::mem::take(&mut raw.installs);
        site.installs
            .extend(declarations(&self.document, file, installs)?);
        let components = std::mem::take(&mut raw.components);
        site.components.extend(located(components, file));
        site.settings.append(&mut raw.settings);
        let emulator = raw.emulator.as_ref().map(|path| file.beside(path));
        replace(&mut site.emulator, emulator);
        replace(&mut site.launcher, raw.launcher.take());
        replace(&mut site.executor, raw.executor);
        replace(&mut site.compiler_cache, raw.compiler_cache);
        if let Some(slurm) = raw.slurm.take() {
            site.slurm = slurm.over(site.slurm.clone());
        }
        Ok(())
    }

    /// Takes `build` or `cmake`, either of which replaces both of an earlier file.
    fn add_build(&mut self, raw: &mut RawSuite) -> Result<()> {
        let Some(entry) = raw.cmake.take() else {
            if raw.build.is_some() {
                self.suite.build = raw.build.take();
                self.suite.cmake = None;
            }
            return Ok(());
        };
        let fault = |text: String| self.document.error(entry.referenced, text);
        if raw.build.is_some() {
            return Err(fault("`cmake` stands in place of `build`".into()).hint("keep one"));
        }
        let cmake = Cmake::try_from(entry.value.unwrap_or_default()).map_err(fault)?;
        self.suite.build = Some(cmake.configure_command());
        self.suite.cmake = Some(cmake);
        Ok(())
    }

    /// The CTest tests of `cmake` are discovered, even if no entry of `discover` asks for them.
    fn imply_ctest(&mut self) {
        let suite = &mut self.suite;
        if let Some(cmake) = &suite.cmake
            && suite.cmakes_tests().is_none()
        {
            suite.discover.push(Discover {
                collection: Collection {
                    framework: Framework::Ctest,
                    target: cmake.folder.clone(),
                    command: None,
                },
                prefix: String::new(),
                template: suite.defaults.clone(),
                is_implied: true,
            });
        }
    }

    /// Takes the other keys. Lists add to those of earlier files, and single values replace them.
    fn add_settings(&mut self, raw: RawSuite) -> Result<()> {
        let suite = &mut self.suite;
        replace(&mut suite.name, raw.name);
        replace(&mut suite.source, raw.source);
        replace(&mut suite.catalog_path, raw.catalog);
        replace(&mut suite.nightly, raw.nightly);
        replace(&mut suite.incremental, raw.incremental);
        replace(
            &mut suite.build_timeout,
            raw.build_timeout.map(|seconds| seconds.0),
        );
        suite.copy.extend(raw.copy.0);
        suite.inputs.extend(raw.inputs.0);
        suite.ignore_env.extend(raw.ignore_env.0);
        suite.env.extend(raw.env);
        suite.flags.extend(raw.flags.0);
        suite.allow_libraries.extend(raw.allow_libraries.0);
        suite
            .known_issues
            .extend(raw.known_issues.into_iter().map(Into::into));
        add_axes(&mut suite.axes, &self.document, raw.axes)?;
        for (name, variant) in raw.variants.0 {
            let variant = variant.unwrap_or_default();
            suite.variants.retain(|earlier| earlier.name != name);
            suite.variants.push(Variant {
                name,
                env: variant.env,
                flags: variant.flags.0,
            });
        }
        for rule in raw.signatures {
            suite.signatures.push(SignatureRule {
                pattern: rule.pattern.0,
                kind: rule.kind,
                signature: rule.signature,
            });
        }
        let for_every_test = RawTest {
            timeout: raw.timeout,
            precompile: raw.precompile,
            artifacts: raw.artifacts,
            metrics: raw.metrics,
            rocm: raw.rocm,
            ..RawTest::default()
        };
        for_every_test.apply(&mut suite.defaults);
        Ok(())
    }

    fn add_discover(&mut self, entry: Spanned<RawDiscover>) -> Result<()> {
        let raw = entry.value;
        let keys = [
            (Framework::Ctest, raw.ctest),
            (Framework::Catch2, raw.catch2),
            (Framework::Gtest, raw.gtest),
            (Framework::Lit, raw.lit),
            (Framework::Pytest, raw.pytest),
            (Framework::Julia, raw.julia),
        ];
        let given = keys
            .into_iter()
            .filter_map(|(framework, target)| Some((framework, target?)));
        let Ok((framework, target)) = given.exactly_one() else {
            let rule = "an entry of `discover` has exactly one of ctest, catch2, gtest, lit, pytest and julia";
            return Err(self.document.error(entry.referenced, rule));
        };
        let mut template = self.suite.defaults.clone();
        let for_every_case = RawTest {
            needs: raw.needs,
            tags: raw.tags,
            env: raw.env,
            timeout: raw.timeout,
            ..RawTest::default()
        };
        for_every_case.apply(&mut template);
        self.suite.discover.push(Discover {
            collection: Collection {
                framework,
                target,
                command: raw.command,
            },
            prefix: raw.prefix.unwrap_or_default(),
            template,
            is_implied: false,
        });
        Ok(())
    }

    /// An entry declares a test, or adjusts one that an earlier file declared or a framework will list.
    fn add_test(&mut self, name: String, entry: Spanned<Option<RawTest>>) -> Result<()> {
        let Self { document, suite } = self;
        let settings = entry.value.unwrap_or_default();
        let variants = suite.variants.iter().map(|variant| variant.name.as_str());
        for warning in unknown_targets(&settings, &variants.collect_vec()) {
            let place = document.place(entry.referenced);
            suite.warnings.push(format!("{place}: {warning}"));
        }
        let fault = |text: &str| document.error(entry.referenced, format!("test `{name}` {text}"));
        if let Some(action) = action(&settings, suite.build.is_some()).map_err(fault)? {
            if suite.test(&name).is_some() {
                return Err(fault("is declared in two files").hint("rename one of them"));
            }
            if is_placeholder(&name) {
                return Err(fault(
                    "has a name under which gpubisect reports a build or a listing that fails",
                )
                .hint("rename it"));
            }
            suite.add(declared_test(&suite.defaults, name, action, settings));
        } else if let Some(test) = suite.test_mut(&name) {
            settings.apply(test);
        } else if suite.discover.is_empty() {
            return Err(fault("does nothing").hint("give it `run:` or `kernel:`"));
        } else {
            suite.adjustments.push(Adjustment {
                glob: name,
                settings,
            });
        }
        Ok(())
    }
}

fn declared_test(defaults: &Test, name: String, action: Action, settings: RawTest) -> Test {
    let mut test = Test {
        name,
        ..defaults.clone()
    };
    test.recipe.needs = match action {
        Action::Kernel(_) => Some(Needs::Gpu),
        Action::Build => Some(Needs::Build),
        _ => None,
    };
    test.recipe.action = action;
    test.recipe.build = settings.build.clone();
    settings.apply(&mut test);
    test
}

/// What an entry of `tests` does. `None` for one that only adjusts a test declared or discovered elsewhere.
fn action(raw: &RawTest, suite_builds: bool) -> std::result::Result<Option<Action>, &'static str> {
    let only_builds = raw.needs == Some(Needs::Build);
    if only_builds && raw.compare.is_some() {
        return Err("has `compare`, but with `needs: build` it never runs");
    }
    match (&raw.run, &raw.kernel) {
        (Some(_), Some(_)) => Err("has both `run` and `kernel`; keep one"),
        (Some(_), None) if only_builds => Err("has `run`, which `needs: build` would never start"),
        (Some(text), None) | (None, Some(text)) if text.trim().is_empty() => {
            Err("has an empty command")
        }
        (Some(command), None) => Ok(Some(Action::Run(command.clone()))),
        (None, Some(path)) => Ok(Some(Action::Kernel(path.clone()))),
        (None, None) if only_builds && (suite_builds || raw.build.is_some()) => {
            Ok(Some(Action::Build))
        }
        (None, None) if raw.build.is_some() => {
            Err("has `build` and nothing to run; add `run:` or `needs: build`")
        }
        (None, None) => Ok(None),
    }
}
