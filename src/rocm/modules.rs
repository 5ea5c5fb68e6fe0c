//! Lmod and Environment Modules, driven through their programs, since `module` is a shell function.

use std::process::Command;
use std::sync::OnceLock;

use camino::Utf8Path;

use super::environment::Environment;
use crate::model::text::pattern;
use crate::model::{EnvChanges, Error, Result, Version};
use crate::os::files::{children, name};
use crate::os::helper;

/// Modules that bring a ROCm, and so must go before another is loaded.
const FAMILIES: [&str; 4] = ["rocm/", "amd/", "amd-mixed/", "rocmcc/"];

pub struct RocmModule {
    pub name: String,
    pub version: Version,
}

pub struct ModuleSystem {
    pub program: String,
    /// The variables about modules that a login shell has, and that a process started by cron lacks.
    login: Environment,
}

impl ModuleSystem {
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<ModuleSystem>> = OnceLock::new();
        FOUND.get_or_init(Self::look).as_ref()
    }

    pub fn require() -> Result<&'static Self> {
        Self::find().ok_or_else(|| {
            Error::unfit("no module system is found").hint("set LMOD_CMD or MODULES_CMD")
        })
    }

    fn look() -> Option<Self> {
        let program = |env: &Environment| {
            env.get("LMOD_CMD")
                .or(env.get("MODULES_CMD"))
                .map(String::from)
        };
        let current = Environment::current();
        if let Some(program) = program(&current) {
            return Some(Self {
                program,
                login: Environment::default(),
            });
        }
        let scripts = children(Utf8Path::new("/etc/profile.d"));
        let words = ["lmod", "modules", "cray"];
        // A login shell is slow, so it is asked only if one of its scripts looks as if it sets up modules.
        if !scripts
            .iter()
            .any(|script| words.iter().any(|word| name(script).contains(word)))
        {
            return None;
        }
        let mut login = current
            .after(&["bash", "--login"], ":", &[], Utf8Path::new("/"))
            .ok()?;
        login
            .0
            .retain(|name, _| name.contains("LMOD") || name.starts_with("MODULE"));
        if let Some(folders) = current.get("MODULEPATH") {
            login.prepend("MODULEPATH", folders.split(':').map(Into::into).collect());
        }
        Some(Self {
            program: program(&login)?,
            login,
        })
    }

    /// The `rocm/VERSION` modules that can be loaded.
    pub fn rocm_modules(&self) -> Vec<RocmModule> {
        let mut command = Command::new(&self.program);
        command
            .args(["sh", "--terse", "avail", "rocm/"])
            .envs(&self.login.0)
            // Where a site turns this on, Lmod prints the listing as shell code on stdout.
            .env("LMOD_REDIRECT", "no");
        let Ok(output) = helper::run(&mut command) else {
            return Vec::new();
        };
        modules_in(&String::from_utf8_lossy(&output.stderr))
    }

    /// The environment after `module VERB` for each of some modules.
    fn apply(&self, env: &Environment, verb: &str, modules: &[String]) -> Result<Environment> {
        // Environment Modules exits 0 on failure and prints code that fails; Lmod exits 1.
        let script = r#"program=$1 verb=$2; shift 2
            for module; do code=$("$program" sh "$verb" "$module") && eval "$code" || exit; done"#;
        let arguments = [&[self.program.clone(), verb.to_string()], modules].concat();
        env.after(&["bash"], script, &arguments, Utf8Path::new("/"))
            .map_err(|error| Error {
                message: format!("cannot {verb} the modules {}", modules.join(" ")),
                details: vec![reason(&error.details)],
                ..error
            })
    }

    pub(super) fn unload_rocm(&self, mut env: Environment) -> Result<Environment> {
        env.0.extend(self.login.0.clone());
        let mut rocm: Vec<String> = loaded(&env).rev().map(String::from).collect();
        rocm.retain(|module| FAMILIES.iter().any(|family| module.starts_with(family)));
        if rocm.is_empty() {
            Ok(env)
        } else {
            self.apply(&env, "unload", &rocm)
        }
    }

    /// The compiler modules that the user has loaded, such as `amd/6.2.4`, each as it is named for another release.
    /// Cray's wrappers find no compiler without one.
    pub(super) fn compilers_for(release: &Version) -> Vec<String> {
        let named = pattern(r"^(amd|amd-mixed|rocmcc)/\d+(?:\.\d+)*(.*)$");
        let env = Environment::current();
        let for_release = |module: &str| {
            let (_, [family, suffix]) = named.captures(module)?.extract();
            let [major, minor, patch] = release.triple();
            Some(format!("{family}/{major}.{minor}.{patch}{suffix}"))
        };
        loaded(&env).filter_map(for_release).collect()
    }

    /// Loads modules after some changes to this process's environment, and gives the changes in all.
    /// Another version of one of them is unloaded first, since not every site's modules replace it.
    pub fn load_after(&self, changes: &EnvChanges, modules: &[String]) -> Result<EnvChanges> {
        let mut env = Environment::with_changes(changes);
        for (name, value) in &self.login.0 {
            env.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let families: Vec<&str> = modules.iter().filter_map(|name| family(name)).collect();
        let other_versions: Vec<String> = loaded(&env)
            .rev()
            .filter(|name| family(name).is_some_and(|family| families.contains(&family)))
            .map(String::from)
            .collect();
        if !other_versions.is_empty() {
            env = self.apply(&env, "unload", &other_versions)?;
        }
        Ok(self.load(&env, modules)?.changes())
    }

    /// The environment after loading some modules. A load can quietly swap one module for another, so each is checked.
    pub(super) fn load(&self, env: &Environment, modules: &[String]) -> Result<Environment> {
        let env = self.apply(env, "load", modules)?;
        let is_loaded = |module: &str| {
            loaded(&env).any(|name| name == module || name.starts_with(&format!("{module}/")))
        };
        match modules.iter().find(|module| !is_loaded(module)) {
            None => Ok(env),
            Some(lost) => Err(Error::unfit(format!(
                "module {lost} is not loaded after loading {}",
                modules.join(" ")
            ))
            .detail(format!(
                "loaded: {}",
                env.get("LOADEDMODULES").unwrap_or("none")
            ))),
        }
    }
}

/// The modules of ROCm in a terse listing, where a line may end in marks such as `(default)`.
fn modules_in(listing: &str) -> Vec<RocmModule> {
    let module = |line: &str| {
        let name = line.split(['(', ' ']).next()?;
        Some(RocmModule {
            name: name.to_string(),
            version: name.strip_prefix("rocm/")?.parse().ok()?,
        })
    };
    let is_alias = |line: &str| line.contains("(@");
    listing
        .lines()
        .filter(|line| !is_alias(line))
        .filter_map(module)
        .collect()
}

fn loaded(env: &Environment) -> impl DoubleEndedIterator<Item = &str> {
    env.get("LOADEDMODULES").unwrap_or("").split(':')
}

/// A module's name without its version: `cce` for `cce/18.0.1`.
fn family(module: &str) -> Option<&str> {
    module.rsplit_once('/').map(|(family, _)| family)
}

/// What a module system says is wrong, on one line, without the advice and the tables that follow it.
fn reason(lines: &[String]) -> String {
    let words = lines.iter().flat_map(|line| line.split_whitespace());
    let text = words.collect::<Vec<_>>().join(" ");
    let ends = [
        "Please check the spelling",
        "While processing the following",
    ];
    let end = ends.iter().filter_map(|start| text.find(start)).min();
    text[..end.unwrap_or(text.len())].trim_end().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_listings_name_only_modules_of_rocm() {
        let listing = "/sw/modules:\nrocm/\nrocm/5.7.1(default)\nrocm/6.2.4 <L>\nrocm/6(@rocm/6.2.4)\nrocmcc/6.2.4\n\
                       Lmod has detected an error. Please check the spelling";
        assert_eq!(modules_in(listing).len(), 2);
        for text in fuzz::mutated(listing) {
            for module in modules_in(&text) {
                assert!(module.name.starts_with("rocm/") && text.contains(&module.name));
            }
            assert!(!reason(&[text]).contains('\n'));
        }
    }
}
