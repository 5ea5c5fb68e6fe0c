//! Activates each toolchain once, and remembers what it has learnt of each.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::rc::Rc;

use super::mixes::{Inventoried, Mixer};
use super::releases::{self, Stock};
use crate::model::{Error, Result, Toolchain, is_nvidia, runs_on};
use crate::os::files::expand_home;
use crate::project::secrets::learn_from_changes;
use crate::rocm::components::{Components, Inventory};
use crate::rocm::{Active, Clang, Emulator, Fetch, Install, Installs, support};
use crate::workspace::Workspace;

/// A toolchain is activated in one way for AMD's GPUs, and in another for NVIDIA's.
#[derive(PartialEq, Eq, Hash)]
struct Activation {
    toolchain: Toolchain,
    is_for_nvidia: bool,
}

/// What becomes of the components that were built for a mix before.
#[derive(PartialEq)]
enum Builds {
    Kept,
    MadeAgain,
}

pub struct Toolchains<'a> {
    workspace: Rc<Workspace<'a>>,
    pub installs: Installs,
    active: RefCell<HashMap<Activation, Result<Active>>>,
    /// Each install's files, by its fingerprint.
    inventories: RefCell<HashMap<String, Rc<Inventory>>>,
    /// Each install's clang, by its fingerprint.
    clangs: RefCell<HashMap<String, Option<Rc<Clang>>>>,
    emulator: OnceCell<Result<Option<Emulator>>>,
    /// How many fetches were tried.
    pub fetches: Cell<u32>,
    /// How many times one of ROCm's components was built.
    pub component_builds: Cell<u32>,
    /// While these files are open, the fetched installs in use are not evicted.
    held: RefCell<Vec<File>>,
}

impl<'a> Toolchains<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>, installs: Installs) -> Self {
        Self {
            workspace,
            installs,
            active: RefCell::default(),
            inventories: RefCell::default(),
            clangs: RefCell::default(),
            emulator: OnceCell::new(),
            fetches: Cell::new(0),
            component_builds: Cell::new(0),
            held: RefCell::default(),
        }
    }

    pub fn install(&self, name: &str) -> Result<&Install> {
        self.installs
            .named(name)
            .ok_or_else(|| self.installs.no_match(name))
    }

    pub fn install_of(&self, toolchain: &Toolchain) -> Option<&Install> {
        self.installs.named(toolchain.install.as_ref()?)
    }

    /// Whether a toolchain can be used without a fetch.
    pub fn is_present(&self, toolchain: &Toolchain) -> bool {
        toolchain.install.is_none()
            || self
                .install_of(toolchain)
                .is_some_and(|install| install.missing().is_none())
    }

    /// Activates a toolchain for an arch, fetching it first if need be. `None` for a toolchain without ROCm.
    pub fn activate(&self, toolchain: &Toolchain, arch: &str) -> Result<Option<Active>> {
        let Some(name) = &toolchain.install else {
            return Ok(None);
        };
        let key = Activation {
            toolchain: toolchain.clone(),
            is_for_nvidia: is_nvidia(arch),
        };
        if let Some(known) = self.active.borrow().get(&key) {
            return known.clone().map(Some);
        }
        let install = self.install(name)?;
        let active = if toolchain.overlays.is_empty() {
            self.fetch_and_activate(install, arch)
        } else {
            self.mix(toolchain, name, arch, Builds::Kept)
        };
        if let Ok(active) = &active {
            learn_from_changes(&active.env);
        }
        self.active.borrow_mut().insert(key, active.clone());
        active.map(Some)
    }

    /// Activates the install of this name as it is, with no overlay.
    pub fn plain(&self, install: &str, arch: &str) -> Result<Active> {
        let active = self.activate(&self.install(install)?.toolchain(), arch)?;
        active.ok_or_else(|| self.installs.no_match(install))
    }

    fn fetch_and_activate(&self, install: &Install, arch: &str) -> Result<Active> {
        let Workspace { home, events, .. } = &*self.workspace;
        let stock = Stock::of(home);
        let install = &install.for_arch(arch);
        if install.missing().is_some() {
            self.check_worth_fetching(install, arch)?;
            self.fetches.update(|fetches| fetches + 1);
            stock.trim(stock.budget())?;
        }
        let active = releases::activate(home, install, &self.installs, arch, *events);
        self.held.borrow_mut().extend(stock.hold(install));
        active
    }

    /// Refuses a download of gigabytes that is known to be of no use for the arch, or under this machine's driver.
    fn check_worth_fetching(&self, install: &Install, arch: &str) -> Result<()> {
        if !matches!(install.fetch, Some(Fetch::Published(..))) {
            return Ok(());
        }
        let release = &install.version;
        let dispatcher = &self.workspace.dispatcher;
        let mut reason = support::predates(release, arch);
        if let Some(machine) = dispatcher.test_machine()
            && dispatcher.launcher.is_none()
            && machine.archs.iter().any(|gpu| runs_on(arch, gpu))
        {
            reason = reason.or_else(|| support::outside_window(release, machine));
        }
        match reason {
            Some(reason) => Err(Error::unfit(format!(
                "{reason}, so it is not fetched; `gpubisect rocm install {release}` fetches it all the same"
            ))),
            None => Ok(()),
        }
    }

    /// Builds the components of a mix once more, in the places that the mix leads to.
    pub fn build_components_again(
        &self,
        toolchain: &Toolchain,
        base: &str,
        arch: &str,
    ) -> Result<()> {
        self.mix(toolchain, base, arch, Builds::MadeAgain).map(drop)
    }

    fn mix(&self, toolchain: &Toolchain, base: &str, arch: &str, builds: Builds) -> Result<Active> {
        let open = |install: &str| {
            let active = self.plain(install, arch)?;
            let inventory = self.inventory(&active);
            Ok(Inventoried { active, inventory })
        };
        let mixer = Mixer {
            workspace: &self.workspace,
            toolchain,
            base: open(base)?,
            open_lender: &open,
            component_builds: &self.component_builds,
            builds_again: builds == Builds::MadeAgain,
        };
        mixer.mix()
    }

    /// The components into which an install's files are divided.
    pub fn components(&self) -> Components<'_> {
        Components(&self.workspace.site.components)
    }

    /// The files of an install, by their components.
    pub fn inventory(&self, install: &Active) -> Rc<Inventory> {
        self.inventories
            .borrow_mut()
            .entry(install.fingerprint.clone())
            .or_insert_with(|| Rc::new(self.components().inventory(install)))
            .clone()
    }

    /// An install's clang. An image is asked for it only once.
    pub fn clang(&self, install: &Active) -> Option<Rc<Clang>> {
        self.clangs
            .borrow_mut()
            .entry(install.fingerprint.clone())
            .or_insert_with(|| Clang::of(install).map(Rc::new))
            .clone()
    }

    /// Lets the fetched installs that were used be evicted.
    pub fn let_go(&self) {
        self.held.borrow_mut().clear();
    }

    pub fn emulator(&self) -> Result<Option<&Emulator>> {
        let named = self.workspace.site.emulator.as_deref().map(expand_home);
        let found = self
            .emulator
            .get_or_init(|| Emulator::find(named.as_deref(), &self.installs.all));
        found.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }
}
