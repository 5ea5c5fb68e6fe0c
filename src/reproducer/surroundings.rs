//! What a test gave its program besides arguments: variables, files and standard input. A reproducer begins
//! with all of them, and keeps those without which its symptom goes.

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::check::MOST_FILE_BYTES;
use super::narrowing::needed;
use super::run::{Access, Input, Run};
use crate::evaluate::Invocation;
use crate::model::text::pattern;
use crate::model::{OrUnfit, Result, digest};
use crate::os::files::{name, tidy, write};

/// The path that leads from a folder to a file. Both are absolute.
fn path_from(folder: &Utf8Path, file: &Utf8Path) -> Utf8PathBuf {
    let shared = folder
        .iter()
        .zip(file)
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    let steps_up = folder.iter().skip(shared).map(|_| "..");
    let path: Utf8PathBuf = steps_up.chain(file.iter().skip(shared)).collect();
    if path == "" { ".".into() } else { path }
}

/// A text in which each path below `top` leads from `folder` instead.
pub fn relocated(text: &str, top: &Utf8Path, folder: &Utf8Path) -> String {
    let path = pattern(&format!(r#"{}[^\s:,;"'\\]*"#, regex::escape(top.as_str())));
    let relative = |found: &regex::Captures| {
        let ending = if found[0].ends_with('/') { "/" } else { "" };
        format!(
            "{}{ending}",
            path_from(folder, &tidy(Utf8Path::new(&found[0])))
        )
    };
    path.replace_all(text, relative).into_owned()
}

pub struct Surroundings<'s> {
    pub invocation: &'s Invocation,
    /// The top of the files of the tree in which the test ran.
    pub top: &'s Utf8Path,
    /// The variables that a program has under the bare ROCm too.
    pub given_variables: BTreeSet<String>,
    /// Where the inputs are copied to, since the tree may be gone when they are next needed.
    pub shelf: Utf8PathBuf,
}

fn is_small_file(file: &Utf8Path) -> bool {
    file.metadata()
        .is_ok_and(|about| about.is_file() && about.len() <= MOST_FILE_BYTES)
}

impl Surroundings<'_> {
    /// The ways to run the program, the handiest first: beside its inputs, or among files that lie as they
    /// did in the tree.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let Invocation {
            folder, accesses, ..
        } = self.invocation;
        let beside = self.run_among(&[])?;
        let opened = Vec::from_iter(self.opened_files().filter(|file| is_small_file(file)));
        let mut among = self.run_among(&opened)?;
        let written_in = accesses
            .written
            .iter()
            .filter(|file| !self.is_program(file));
        let written_in = written_in.filter_map(|file| file.parent());
        among.output_folders = written_in
            .filter(|other| other != folder)
            .map(|other| path_from(folder, other))
            .collect();
        if among.folder() == "" {
            return Ok(vec![beside]);
        }
        Ok(vec![beside, among])
    }

    fn is_program(&self, file: &Utf8Path) -> bool {
        file.as_str().trim_end_matches(".real") == self.invocation.link.output
    }

    fn opened_files(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        let read = self.invocation.accesses.read.iter();
        read.filter(|file| file.is_file() && !self.is_program(file))
    }

    /// The files that the test read, and that are too large to come along.
    pub fn large_files(&self) -> Vec<&str> {
        let large = self.opened_files().filter(|file| !is_small_file(file));
        large.map(|file| name(file)).collect()
    }

    fn run_among(&self, opened: &[&Utf8PathBuf]) -> Result<Run> {
        let Invocation {
            folder,
            arguments,
            variables,
            stdin,
            ..
        } = self.invocation;
        let mut run = Run {
            original_folder: folder.strip_prefix(self.top).unwrap_or(folder).into(),
            ..Run::default()
        };
        for word in arguments {
            let file = tidy(&folder.join(word));
            if is_small_file(&file) && !opened.contains(&&file) {
                let copy = self.add_file(&mut run, &file, Access::Argument)?;
                run.arguments.push(copy);
            } else {
                run.arguments.push(relocated(word, self.top, folder));
            }
        }
        for file in opened {
            self.add_file(&mut run, file, Access::Opened(path_from(folder, file)))?;
        }
        if !stdin.is_empty() && stdin.len() as u64 <= MOST_FILE_BYTES {
            self.add(&mut run, "standard input", "stdin", stdin, Access::Stdin)?;
        }
        for (name, value) in variables {
            if !self.given_variables.contains(name) {
                run.variables
                    .insert(name.clone(), relocated(value, self.top, folder));
            }
        }
        Ok(run)
    }

    fn add_file(&self, run: &mut Run, file: &Utf8Path, access: Access) -> Result<String> {
        let contents = fs::read(file).or_unfit("read", file)?;
        let original = file
            .strip_prefix(self.top)
            .map_or(name(file), Utf8Path::as_str);
        self.add(run, original, name(file), &contents, access)
    }

    /// Gives the name of the input's copy.
    fn add(
        &self,
        run: &mut Run,
        original: &str,
        stem: &str,
        contents: &[u8],
        access: Access,
    ) -> Result<String> {
        let file = format!("input{}_{stem}", run.inputs.len() + 1);
        let copy = self.shelf.join(digest(&(original, contents.len())));
        write(&copy, contents)?;
        run.inputs.push(Input {
            file: file.clone(),
            original: original.into(),
            copy,
            access,
        });
        Ok(file)
    }
}

/// Something that a run may do without.
#[derive(Clone, PartialEq)]
enum Part {
    Variable(String),
    Input(String),
    OutputFolder(Utf8PathBuf),
}

/// A run without the variables and the files that make no difference to `is_enough`. A file that an argument
/// names stays.
pub fn pared_down(run: &Run, mut is_enough: impl FnMut(Run) -> Result<bool>) -> Result<Run> {
    let optional_inputs = run
        .inputs
        .iter()
        .filter(|input| input.access != Access::Argument);
    let variables = Vec::from_iter(run.variables.keys().cloned().map(Part::Variable));
    let mut files = Vec::from_iter(optional_inputs.map(|input| Part::Input(input.file.clone())));
    files.extend(run.output_folders.iter().cloned().map(Part::OutputFolder));
    let with_only = |kept: &[Part]| {
        let mut run = run.clone();
        run.variables
            .retain(|name, _| kept.contains(&Part::Variable(name.clone())));
        run.inputs.retain(|input| {
            input.access == Access::Argument || kept.contains(&Part::Input(input.file.clone()))
        });
        run.output_folders
            .retain(|folder| kept.contains(&Part::OutputFolder(folder.clone())));
        run
    };
    // Most programs need none of the many variables, which one run then shows.
    let variables = needed(&variables, |kept| {
        is_enough(with_only(&[kept, &files].concat()))
    })?;
    let files = needed(&files, |kept| {
        is_enough(with_only(&[&variables, kept].concat()))
    })?;
    Ok(with_only(&[variables, files].concat()))
}
