//! From the text of a suite's files to a checked [`Suite`].

use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::axes::add_axes;
use super::components::located;
use super::raw::{RawDiscover, RawSuite, RawTest};
use super::site::declarations;
use super::values::{List, WithAnchors};
use super::yaml::{Document, File};
use super::{Discover, Suite, Variant, catalog, unknown_targets};
use crate::model::{Action, Collection, Error, Framework, Needs, Result, SignatureRule, Test};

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

impl Suite {
    /// `files` has the included files first, and the suite's own last. Later files win.
    pub fn parse(files: &[File], default_name: &str) -> Result<Self> {
        files.iter().try_for_each(catalog::refuse_flattened)?;
        let document = Document::new(files);
        let mut suite = Self::empty(default_name);
        let (mut tests, mut discover) = (Vec::new(), Vec::new());
        for (file, raw) in files
            .iter()
            .zip(document.read::<WithAnchors<RawSuite>>(DuplicateKeyPolicy::Error)?)
        {
            let Some(WithAnchors(mut raw)) = raw else {
                continue;
            };
            tests.append(&mut raw.tests.0);
            discover.append(&mut raw.discover);
            add_axes(&mut suite.axes, &document, std::mem::take(&mut raw.axes))?;
            suite.site.installs.extend(declarations(
                &document,
                file,
                std::mem::take(&mut raw.installs),
            )?);
            suite.site.emulator = raw
                .emulator
                .as_ref()
                .map(|path| file.beside(path))
                .or(suite.site.emulator.take());
            suite
                .site
                .components
                .extend(located(std::mem::take(&mut raw.components), file));
            suite.absorb(raw);
        }
        for entry in discover {
            let discover = suite
                .discovery(entry.value)
                .map_err(|fault| document.error(entry.referenced, fault))?;
            suite.discover.push(discover);
        }
        for (
            name,
            Spanned {
                value, referenced, ..
            },
        ) in tests
        {
            let raw = value.unwrap_or_default();
            let lists = [&raw.disabled, &raw.unsupported, &raw.expect_fail];
            let unknown: Vec<String> = unknown_targets(lists, &suite.variants).collect();
            suite.warnings.extend(
                unknown
                    .iter()
                    .map(|text| format!("{}: {text}", document.place(referenced))),
            );
            let fault = |text: &str| document.error(referenced, format!("test `{name}` {text}"));
            let action = action(&raw, suite.build.is_some()).map_err(fault)?;
            match (action, suite.positions.get(&name).copied()) {
                (None, Some(at)) => raw.apply(&mut suite.tests[at]),
                (None, None) if !suite.discover.is_empty() => suite.settings.push((name, raw)),
                (None, None) => {
                    return Err(fault("does nothing").hint("give it `run:` or `kernel:`"));
                }
                (Some(_), Some(_)) => {
                    return Err(fault("is declared in two files").hint("rename one of them"));
                }
                (Some(action), None) => {
                    let test = suite.declare(&name, action, raw);
                    suite.positions.insert(name, suite.tests.len());
                    suite.tests.push(test);
                }
            }
        }
        if suite.tests.is_empty() && suite.discover.is_empty() && suite.catalog_path.is_none() {
            let path = files.last().map_or("", |file| &file.path);
            return Err(Error::input(format!("{path}: the suite has no tests"))
                .hint("add `tests:` or `discover:`"));
        }
        Ok(suite)
    }

    fn absorb(&mut self, raw: RawSuite) {
        fn replace<T>(slot: &mut Option<T>, value: Option<T>) {
            *slot = value.or(slot.take());
        }
        self.name = raw.name.unwrap_or(std::mem::take(&mut self.name));
        replace(&mut self.source, raw.source);
        replace(&mut self.build, raw.build);
        replace(&mut self.catalog_path, raw.catalog);
        replace(&mut self.site.launcher, raw.launcher);
        replace(&mut self.site.executor, raw.executor);
        replace(&mut self.site.compiler_cache, raw.compiler_cache);
        self.site.slurm = raw.slurm.unwrap_or_default().over(self.site.slurm.clone());
        self.nightly = raw.nightly.unwrap_or(std::mem::take(&mut self.nightly));
        self.incremental = raw.incremental.unwrap_or(self.incremental);
        self.build_timeout = raw
            .build_timeout
            .map_or(self.build_timeout, |seconds| seconds.0);
        self.copy.extend(raw.copy.0);
        self.inputs.extend(raw.inputs.0);
        self.ignore_env.extend(raw.ignore_env.0);
        self.env.extend(raw.env);
        self.flags.extend(raw.flags.0);
        self.allow_libraries.extend(raw.allow_libraries.0);
        for (name, variant) in raw.variants.0 {
            let variant = variant.unwrap_or_default();
            self.variants.retain(|earlier| earlier.name != name);
            self.variants.push(Variant {
                name,
                env: variant.env,
                flags: variant.flags.0,
            });
        }
        for rule in raw.signatures {
            self.signatures.push(SignatureRule {
                pattern: rule.pattern.0,
                kind: rule.kind,
                signature: rule.signature,
            });
        }
        let RawSuite {
            timeout,
            precompile,
            artifacts,
            metrics,
            rocm,
            ..
        } = raw;
        RawTest {
            timeout,
            precompile,
            artifacts,
            metrics,
            rocm,
            ..RawTest::default()
        }
        .apply(&mut self.defaults);
    }

    fn declare(&self, name: &str, action: Action, mut raw: RawTest) -> Test {
        let mut test = Test {
            name: name.to_string(),
            ..self.defaults.clone()
        };
        test.recipe.needs = match action {
            Action::Kernel(_) => Some(Needs::Gpu),
            Action::Build => Some(Needs::Build),
            _ => None,
        };
        (test.recipe.action, test.recipe.build) = (action, raw.build.take());
        raw.apply(&mut test);
        test
    }

    fn discovery(&self, raw: RawDiscover) -> std::result::Result<Discover, &'static str> {
        let named = [
            (Framework::Ctest, raw.ctest),
            (Framework::Catch2, raw.catch2),
            (Framework::Gtest, raw.gtest),
            (Framework::Lit, raw.lit),
            (Framework::Pytest, raw.pytest),
            (Framework::Julia, raw.julia),
        ];
        let mut named = named
            .into_iter()
            .filter_map(|(framework, target)| Some((framework, target?)));
        let (Some((framework, target)), None) = (named.next(), named.next()) else {
            return Err(
                "an entry of `discover` has exactly one of ctest, catch2, gtest, lit, pytest and julia",
            );
        };
        let mut template = self.defaults.clone();
        let RawDiscover {
            needs,
            tags,
            env,
            timeout,
            ..
        } = raw;
        RawTest {
            needs,
            tags,
            env,
            timeout,
            ..RawTest::default()
        }
        .apply(&mut template);
        let collection = Collection {
            framework,
            target,
            command: raw.command,
        };
        Ok(Discover {
            collection,
            prefix: raw.prefix.unwrap_or_default(),
            template,
        })
    }
}

/// `None` for an entry that only adjusts a test declared or discovered elsewhere.
fn action(raw: &RawTest, suite_builds: bool) -> std::result::Result<Option<Action>, &'static str> {
    let only_builds = raw.needs == Some(Needs::Build);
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
