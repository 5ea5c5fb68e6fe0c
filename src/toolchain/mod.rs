//! Makes toolchains ready for use: it fetches and activates installs, each once, and finds the emulator.

pub mod clang_options;
mod component_build;
pub mod fetch;
mod installs;
mod overlays;
pub mod shim;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::rc::Rc;

use crate::model::{Result, Toolchain, is_nvidia, is_secret};
use crate::os::files::expand_home;
use crate::rocm::components::Inventory;
use crate::rocm::{Active, Clang, Emulator, Install, Installs};
use crate::workspace::Workspace;
use crate::workspace::variables::in_force;

pub struct Toolchains<'a> {
    pub(super) workspace: Rc<Workspace<'a>>,
    pub installs: Installs,
    /// By the install's fingerprint.
    inventories: RefCell<HashMap<String, Rc<Inventory>>>,
    /// By toolchain, and by whether it is for HIP's NVIDIA platform.
    active: RefCell<HashMap<(Toolchain, bool), Result<Active>>>,
    emulator: OnceCell<Result<Option<Emulator>>>,
    /// How many fetches were tried.
    pub fetches: Cell<u32>,
    /// How many times one of ROCm's components was built.
    pub component_builds: Cell<u32>,
    /// By the install's fingerprint.
    clangs: RefCell<HashMap<String, Option<Rc<Clang>>>>,
    /// These keep the fetched installs in use from being evicted.
    held: RefCell<Vec<File>>,
}

impl<'a> Toolchains<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>, installs: Installs) -> Self {
        Self {
            workspace,
            installs,
            inventories: RefCell::default(),
            active: RefCell::default(),
            emulator: OnceCell::new(),
            fetches: Cell::new(0),
            component_builds: Cell::new(0),
            clangs: RefCell::default(),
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

    /// Whether it can be used without a fetch.
    pub fn is_present(&self, toolchain: &Toolchain) -> bool {
        toolchain.install.is_none()
            || self
                .install_of(toolchain)
                .is_some_and(|install| install.missing().is_none())
    }

    /// Activates a toolchain for an arch, fetching it first if need be. `None` where it is no ROCm.
    pub fn activate(&self, toolchain: &Toolchain, arch: &str) -> Result<Option<Active>> {
        let Some(name) = &toolchain.install else {
            return Ok(None);
        };
        let key = (toolchain.clone(), is_nvidia(arch));
        if let Some(known) = self.active.borrow().get(&key) {
            return known.clone().map(Some);
        }
        let Workspace {
            home,
            secrets,
            events,
            ..
        } = &*self.workspace;
        let mut active = if toolchain.overlays.is_empty() {
            let install = self.install(name)?;
            if install.missing().is_some() {
                self.fetches.update(|fetches| fetches + 1);
                home.trim_fetched(home.fetch_budget())?;
            }
            let active = home.activate(install, &self.installs, arch, *events);
            self.held.borrow_mut().extend(home.hold(install));
            active
        } else {
            self.mix(toolchain, &self.plain(name, arch)?, arch)
        };
        match &mut active {
            Ok(active) => secrets.borrow_mut().learn(in_force(&active.env, is_secret)),
            Err(error) => error
                .details
                .iter_mut()
                .for_each(|line| secrets.borrow().hide(line)),
        }
        self.active.borrow_mut().insert(key, active.clone());
        active.map(Some)
    }

    /// The files of an install, by their components.
    pub fn inventory(&self, install: &Active) -> Rc<Inventory> {
        let mut known = self.inventories.borrow_mut();
        let take = || Rc::new(self.components().inventory(install));
        known
            .entry(install.fingerprint.clone())
            .or_insert_with(take)
            .clone()
    }

    /// An install's clang. An image is asked for it only once.
    pub fn clang(&self, install: &Active) -> Option<Rc<Clang>> {
        let mut known = self.clangs.borrow_mut();
        known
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
