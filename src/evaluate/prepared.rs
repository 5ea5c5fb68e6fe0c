//! A configuration made concrete: its active toolchains, its environment, its keys, and the commands that
//! follow from them. It is plain data, which the preparer fills in.

use camino::{Utf8Path, Utf8PathBuf};

use super::apart::Apart;
use super::environment::Environment;
use super::keys::{Keys, TestKeys};
use super::role::Role;
use crate::axes::Checkout;
use crate::exec::Launch;
use crate::formats::frameworks;
use crate::model::{
    Action, AxisValues, Conditions, Configuration, EnvChanges, Platform, Test, Toolchain,
};
use crate::packages::sentry::{self, Watched};
use crate::rocm::Active;
use crate::toolchain::shim::{Places, Shim};
use crate::tree::Tree;
use crate::workdir::WorkFolder;

/// On the emulator, a test's time limit is multiplied by this.
const EMULATORS_SLOWDOWN: f64 = 4.0;

pub struct Prepared {
    pub configuration: Configuration,
    /// The toolchain that builds. There is none where the configuration has no ROCm.
    pub builder: Option<Active>,
    /// The toolchain that runs the tests.
    pub runner: Option<Active>,
    /// What is known of the machine and the install before anything runs.
    pub(super) conditions: Conditions,
    /// Whether a command may find a real GPU: here, through a queue, or through a launcher.
    pub(super) may_reach_gpu: bool,
    /// The value of every axis that the suite declares.
    pub(super) axis_values: AxisValues,
    /// The repositories among those axes, each with its commit.
    pub(super) checkouts: Vec<Checkout>,
    pub(super) environment: Environment,
    pub(super) frame: Frame,
    pub(super) emulation: Option<Emulation>,
    pub(super) shim: Option<PreparedShim>,
    pub(super) keys: Keys,
}

/// What the commands of every configuration have in common.
pub struct Frame {
    pub work: WorkFolder,
    /// The user's folders that a sandbox must let in.
    pub users_folders: Vec<Utf8PathBuf>,
    /// The folder where commands run, from the top of a checkout.
    pub working_folder: Utf8PathBuf,
    /// The time limit of a build, in seconds.
    pub build_timeout: f64,
    /// The patterns that are looked for in every log.
    pub patterns: Vec<String>,
}

pub struct Emulation {
    /// The emulator's own folder, which a sandbox must let in.
    pub prefix: Utf8PathBuf,
    /// The words that run a command on the emulator.
    pub wrapper: Vec<String>,
}

pub struct PreparedShim {
    pub shim: Shim,
    /// The keys of an earlier build under the same toolchain, whose objects are used again.
    pub same_toolchains_keys: Option<Keys>,
    /// The keys of an earlier build under another toolchain, from which units are borrowed.
    pub lenders_keys: Option<Keys>,
}

impl Prepared {
    fn active(&self, role: Role) -> Option<&Active> {
        role.choose(self.builder.as_ref(), self.runner.as_ref())
    }

    /// The configuration under which a test's attempts are recorded. It has the platform on which
    /// that test really runs. Where there is no install and the wheels hold a ROCm, it has that
    /// release.
    pub(super) fn configuration_of(&self, test: &Test) -> Configuration {
        let platform = match self.configuration.platform {
            _ if Role::of(test) == Role::Host => Platform::Host,
            Platform::Gpu if !self.may_reach_gpu => Platform::Host,
            platform => platform,
        };
        let mut configuration = self.configuration.clone();
        configuration.platform = platform;
        if self.builder.is_none()
            && let Some(python) = &self.environment.python
            && let Some(release) = python.rocm()
        {
            configuration.toolchain = Toolchain::bundled(&release);
        }
        configuration
    }

    /// Whether its compiles go through the compiler cache.
    pub fn caches_compiles(&self) -> bool {
        self.shim
            .as_ref()
            .is_some_and(|prepared| prepared.shim.caches)
    }

    /// The tree of the shared build.
    pub fn shared_tree(&self) -> Tree {
        self.keys.tree(None, None)
    }

    /// The folder in a tree where commands run.
    pub fn working_folder(&self, tree: &Tree) -> Utf8PathBuf {
        let folder = tree.checkout().join(&self.frame.working_folder);
        // This drops the slash that joining an empty path leaves at the end.
        folder.components().collect()
    }

    pub(super) fn apart<'a>(&'a self, tree: &'a Tree, role: Role) -> Apart<'a> {
        Apart {
            work: &self.frame.work,
            tree,
            toolchain: self.active(role).map(|active| active.fingerprint.as_str()),
            python: self.environment.python.as_deref(),
        }
    }

    /// A command in a tree, whose script is still to be filled in. `more` goes into its environment last.
    pub(super) fn launch_in(
        &self,
        tree: &Tree,
        role: Role,
        test: Option<&Test>,
        more: EnvChanges,
    ) -> Launch {
        let apart = self.apart(tree, role);
        let mut env = self.environment.changes_in(&apart, role, test);
        env.extend(more);
        let mut for_stand_ins = Vec::new();
        if role == Role::Build
            && let Some(prepared) = &self.shim
        {
            prepared.shim.stand_ins.put_in(&mut env);
            for_stand_ins = prepared.shim.stand_ins.wrapper(&env);
        }
        let mut launch = self.wrap(role, test, self.working_folder(tree), env);
        launch.wrapper.extend(apart.wrapper(&launch.env));
        launch.wrapper.extend(for_stand_ins);
        if apart.python.is_some() {
            let watched = role.choose(Watched::OnPath, Watched::Every);
            launch
                .wrapper
                .extend(sentry::wrapper(&apart.python_folder(), watched));
            launch.veto_folder = Some(tree.output(""));
        }
        launch
    }

    /// A command in a folder of our own, whose script is still to be filled in.
    pub fn launch_at(&self, folder: &Utf8Path, role: Role) -> Launch {
        let env = self.environment.changes(role, None);
        self.wrap(role, None, folder.into(), env)
    }

    /// A command in a folder of our own that runs as a test does, with its variables and its time limit.
    pub fn launch_like(&self, test: &Test, folder: &Utf8Path) -> Launch {
        let role = Role::of(test);
        let env = self.environment.changes(role, Some(test));
        self.wrap(role, Some(test), folder.into(), env)
    }

    /// The command that runs a test in a built tree.
    pub(super) fn test_launch(&self, tree: &Tree, test: &Test, keys: &TestKeys) -> Launch {
        let mut launch = self.launch_in(tree, Role::of(test), Some(test), EnvChanges::new());
        let rules = self.configuration.units.as_ref();
        if let Some(variables) = rules.and_then(|rules| rules.jit.as_ref())
            && let Some(prepared) = &self.shim
        {
            launch
                .wrapper
                .extend(prepared.shim.jit_wrapper(&tree.units(), variables));
        }
        match &test.recipe.action {
            Action::Run(command) | Action::Unframed(command) => launch.script = command.clone(),
            Action::Case(collection, case) => {
                let shell = frameworks::run_command(collection, case);
                launch.script = shell.script;
                launch.arguments = shell.arguments;
            }
            Action::Kernel(_) | Action::Build => {
                launch.script = r#"exec "$1""#.into();
                let program = keys.kernel.as_ref().map(|key| tree.output(key));
                launch.arguments.extend(program.map(String::from));
            }
        }
        launch
    }

    /// The variables that send a build through the shim. `test` has the keys of the test that is built, if any.
    pub(super) fn shim_variables(&self, tree: &Tree, test: Option<&TestKeys>) -> EnvChanges {
        let mut variables = EnvChanges::new();
        if self.builder.is_some() {
            // A project's own ccache cannot tell our toolchains and flags apart. The shim turns on its own.
            variables.insert("CCACHE_DISABLE".into(), Some("1".into()));
        }
        if let Some(prepared) = &self.shim {
            let units_of = |earlier: &Keys| earlier.tree(test, None).units();
            variables.extend(prepared.shim.variables(&Places {
                tree: &tree.folder,
                clean_builds: tree.clean_builds(),
                units: self.configuration.units.is_some().then(|| tree.units()),
                same_toolchains_units: prepared.same_toolchains_keys.as_ref().map(units_of),
                lenders_units: prepared.lenders_keys.as_ref().map(units_of),
            }));
        }
        variables
    }

    /// Puts the launcher, the sandbox and the emulator in front of a command, in that order.
    fn wrap(&self, role: Role, test: Option<&Test>, cwd: Utf8PathBuf, env: EnvChanges) -> Launch {
        let mut launch = Launch {
            cwd,
            env,
            timeout: self.frame.build_timeout,
            keep: self.frame.patterns.clone(),
            ..Launch::default()
        };
        let mut folders = vec![self.frame.work.top()];
        folders.extend(self.frame.users_folders.iter().map(Utf8PathBuf::as_path));
        let mut emulation = None;
        if role == Role::Gpu {
            emulation = self.emulation.as_ref();
            folders.extend(emulation.map(|emulation| emulation.prefix.as_path()));
            if let Some(launcher) = &self.conditions.launcher {
                let script = format!("{} \"$@\"", launcher.trim());
                launch.wrapper = ["/bin/sh", "-c", &script, "launcher"]
                    .map(String::from)
                    .to_vec();
            }
        }
        if let Some(active) = self.active(role) {
            let sandbox = active.sandbox.wrapper(&launch.cwd, &folders, &launch.env);
            launch.wrapper.extend(sandbox);
        }
        if let Some(emulation) = emulation {
            launch.wrapper.extend_from_slice(&emulation.wrapper);
        }
        if let Some(test) = test
            && role != Role::Build
        {
            launch.timeout = test.recipe.timeout;
            if emulation.is_some() {
                launch.timeout *= EMULATORS_SLOWDOWN;
            }
            let metrics = test.recipe.metrics.values();
            launch
                .keep
                .extend(metrics.map(|metric| metric.pattern.clone()));
        }
        launch
    }

    /// Turns a launch into a call of the toolchain's own hipcc, for the configuration's arch.
    pub fn hipcc(&self, launch: Launch, arguments: &[&str]) -> Launch {
        let program = self
            .builder
            .as_ref()
            .map_or("hipcc", |active| &active.hipcc);
        let arch = self.configuration.arch_name();
        let mut words = vec![program.to_string(), format!("--offload-arch={arch}")];
        words.extend(arguments.iter().map(|word| word.to_string()));
        Launch {
            script: r#"exec "$@""#.into(),
            arguments: words,
            ..launch
        }
    }
}
