//! Lays out what the compiler shim recorded of a build as a reproducer, in each of the forms that may work.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::inline::Inliner;
use super::options;
use super::program::{Compiler, Linking, OtherUnit, Reproducer};
use super::surroundings::relocated;
use crate::model::{Error, Result, without_parameters};
use crate::os::files::{files_below, name};
use crate::toolchain::shim::{Link, Recording, Tool, Unit};
use crate::why::{GuiltyBuild, Origin};

/// A program that is linked only for its device code need not have all of its host code.
const WITHOUT_HOST_CODE: &str = "-Wl,--unresolved-symbols=ignore-all";

pub struct Gatherer<'g, 'a> {
    pub build: &'g GuiltyBuild,
    pub origin: &'g Origin<'a>,
}

impl Gatherer<'_, '_> {
    /// The forms, the handiest first: the guilty unit alone, all units in one file, or each in its own.
    /// None has a run yet.
    pub fn forms(&self) -> Result<Vec<Reproducer>> {
        let GuiltyBuild {
            guilty,
            under_bad,
            program,
            ..
        } = self.build;
        match guilty.tool {
            Tool::Llc => return Ok(vec![self.of_ir(Compiler::Llc)?]),
            Tool::Opt => return Ok(vec![self.of_ir(Compiler::Opt)?]),
            Tool::Clang if guilty.name.ends_with(".ll") => {
                return Ok(vec![self.of_ir(Compiler::Clang)?]);
            }
            Tool::Clang => {}
        }
        let mut forms = Vec::new();
        let mut alone = self.joining(&[guilty])?;
        let link = match program {
            Some(invocation) => Some(&invocation.link),
            None => {
                forms.push(alone.clone());
                under_bad
                    .option_for_code_at_link(None)
                    .and_then(|_| link_of(guilty, under_bad))
            }
        };
        let Some(link) = link else {
            return Ok(forms);
        };
        let files = files_below(&self.build.checkout);
        let built_libraries = files
            .iter()
            .filter_map(|file| options::library_name(file.as_str()));
        let built_libraries = built_libraries.map(String::from).collect_vec();
        alone.linking = Some(self.linking(link, &built_libraries));
        let mut others = units_of(link, under_bad, &built_libraries);
        others.retain(|unit| unit.name != guilty.name);
        if program.is_none() || others.is_empty() {
            forms.push(alone.clone());
        }
        if others.is_empty() {
            return Ok(forms);
        }
        // Units that are too large together may still do apart.
        if let Ok(joined) = self.joining(&[&[guilty], &others[..]].concat()) {
            forms.push(Reproducer {
                linking: alone.linking.clone(),
                ..joined
            });
        }
        let mut separate = alone;
        for (position, unit) in others.iter().enumerate() {
            let stem = Utf8Path::new(&unit.name).file_stem().unwrap_or("unit");
            let Reproducer { text, sources, .. } = self.joining(&[unit])?;
            separate.others.push(OtherUnit {
                file: format!("unit{}_{stem}.hip", position + 1),
                text,
            });
            separate.sources.extend(sources);
        }
        separate.sources = separate.sources.into_iter().sorted().dedup().collect();
        forms.push(separate);
        Ok(forms)
    }

    fn kernel(&self) -> Option<String> {
        let kernel = self.origin.finding.metric.as_ref()?.kernel.as_deref()?;
        Some(without_parameters(kernel).to_string())
    }

    fn of_ir(&self, compiler: Compiler) -> Result<Reproducer> {
        let guilty = &self.build.guilty;
        let file = self.build.checkout.join(&guilty.name);
        let text = std::fs::read_to_string(&file).map_err(|error| {
            Error::unreadable(&file, error)
                .hint("a reproducer is text; give llc the output of llvm-dis")
        })?;
        let options = match compiler {
            Compiler::Clang => options::for_ir(&guilty.options),
            _ => guilty.options.clone(),
        };
        Ok(Reproducer {
            kernel: self.kernel(),
            sources: vec![guilty.name.clone()],
            ..Reproducer::of_one_file(compiler, text, options)
        })
    }

    /// Some units in one file, with the guilty unit's options.
    fn joining(&self, units: &[&Unit]) -> Result<Reproducer> {
        let checkout = &self.build.checkout;
        let builder = self.origin.bad.builder.as_ref();
        let rocm = builder.map_or(Utf8Path::new("/usr"), |install| &install.prefix);
        let mut inliner = Inliner::default();
        for unit in units {
            let folders = options::users_folders(unit, rocm);
            for file in options::forced_headers(unit)
                .into_iter()
                .chain([checkout.join(&unit.name)])
            {
                inliner.add(&file, &folders)?;
            }
        }
        let name_in_checkout = |file: &Utf8PathBuf| {
            file.strip_prefix(checkout)
                .map_or(name(file), Utf8Path::as_str)
                .to_string()
        };
        Ok(Reproducer {
            kernel: self.kernel(),
            sources: inliner.files.iter().map(name_in_checkout).collect(),
            ..Reproducer::of_one_file(Compiler::Hipcc, inliner.text, self.options())
        })
    }

    /// A macro may hold a path into the tree, which must lead from the folder that the program runs in.
    fn options(&self) -> Vec<String> {
        let GuiltyBuild {
            guilty,
            under_good,
            program,
            files,
            good_files,
            ..
        } = self.build;
        let folder = program
            .as_ref()
            .map_or(&guilty.folder, |invocation| &invocation.folder);
        let movable = |unit: &Unit| {
            let in_bad_tree = unit
                .options
                .iter()
                .map(|word| word.replace(good_files.as_str(), files.as_str()));
            in_bad_tree
                .map(|word| relocated(&word, files, folder))
                .collect_vec()
        };
        let under_good = under_good.all_units().find(|unit| unit.name == guilty.name);
        options::portable(&movable(guilty), under_good.map(movable).as_deref())
    }

    fn linking(&self, link: &Link, built_libraries: &[String]) -> Linking {
        let words = |link: &Link| {
            let mut words = options::libraries(link, built_libraries);
            if self.build.program.is_none() {
                words.push(WITHOUT_HOST_CODE.into());
            }
            words
        };
        let mut good_programs = self.build.under_good.programs();
        let good_link = good_programs.find(|other| name(&other.output) == name(&link.output));
        Linking {
            under_good: words(good_link.unwrap_or(link)),
            under_bad: words(link),
        }
    }
}

/// The link that makes a unit's code: one that failed, or else one that names it, or else any.
fn link_of<'r>(unit: &Unit, recorded: &'r Recording) -> Option<&'r Link> {
    let rank = |link: &&Link| (link.has_failed, link.names(unit), link.words.len());
    recorded.links.iter().max_by_key(rank)
}

/// The units in a program. A unit that no program's link names is taken to be in one of the project's
/// libraries, and so counts if this program links any of those.
fn units_of<'r>(link: &Link, recorded: &'r Recording, built_libraries: &[String]) -> Vec<&'r Unit> {
    let mut libraries = link
        .words
        .iter()
        .filter_map(|word| options::library_name(word));
    let has_built_library = libraries.any(|name| built_libraries.iter().any(|built| built == name));
    let is_in_library = |unit: &Unit| !recorded.programs().any(|program| program.names(unit));
    let mut units = recorded.all_units().collect_vec();
    units.retain(|unit| link.names(unit) || (has_built_library && is_in_library(unit)));
    // What CMake compiled to test the compiler is gone.
    units.retain(|unit| !unit.name.contains("CMakeFiles/"));
    units.into_iter().unique_by(|unit| &unit.name).collect()
}
