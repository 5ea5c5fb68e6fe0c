//! The components in which two installs differ, as their files show.

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::stop::{Staged, impossible};
use crate::os::files::have_same_contents;
use crate::rocm::Active;
use crate::rocm::components::{
    COMGR, COMPILER, DEVICE_LIBS, HEADERS, HIPRTC, HSA, Inventory, OTHER, RUNTIME,
};
use crate::toolchain::Toolchains;

/// The order in which components are searched. The libraries follow these, and then come `headers` and `other`. Older
/// parts mostly work on newer ones, and not the other way round, so a mix that has the newer release's components up
/// to some place in this order is the likeliest to be testable.
const ORDER: [&str; 6] = [COMPILER, DEVICE_LIBS, HSA, COMGR, RUNTIME, HIPRTC];
/// comgr, and the components that load it by its major version.
const BOUND_TO_COMGR: [&str; 3] = [COMGR, RUNTIME, HIPRTC];
/// This stands between the names of components that are tried as one.
const JOINT: &str = " + ";
/// A note names at most so many of the files that no component has.
pub const MOST_UNCLAIMED: usize = 4;

/// The components in which two installs differ.
pub struct Differences {
    /// In the order in which they are searched. Those that cannot be parted are one entry, with [`JOINT`]
    /// between their names.
    pub components: Vec<String>,
    /// Those that the user declared, which are candidates whatever the test is seen to read.
    pub declared: Vec<String>,
    /// The component that stands for the install over which the others are laid.
    pub base: &'static str,
    /// The files that differ and that no component has.
    pub unclaimed: Vec<Utf8PathBuf>,
}

impl Differences {
    pub fn between(toolchains: &Toolchains, [before, after]: &[Active; 2]) -> Staged<Self> {
        before
            .check_mixable()
            .and(after.check_mixable())
            .map_err(impossible)?;
        // A root's compiler needs the root's C and C++ libraries, so it cannot be lifted out.
        let base = if before.is_root() || after.is_root() {
            COMPILER
        } else {
            OTHER
        };
        let inventories = [toolchains.inventory(before), toolchains.inventory(after)];
        let differs = |path: &&Utf8PathBuf| {
            !have_same_contents(&before.files.join(path), &after.files.join(path))
        };
        let files_of = |name: &str| {
            inventories
                .iter()
                .filter_map(|inventory| inventory.get(name))
                .flatten()
                .unique()
                .collect_vec()
        };
        let present = inventories
            .iter()
            .flat_map(|inventory| inventory.keys())
            .unique()
            .collect_vec();
        let declared = present
            .iter()
            .filter(|name| toolchains.components().is_declared(name));
        let declared = declared.map(ToString::to_string).collect_vec();
        let is_candidate = |name: &&String| {
            *name != OTHER && (declared.contains(name) || files_of(name).iter().any(differs))
        };
        let mut components = present
            .into_iter()
            .filter(is_candidate)
            .cloned()
            .chain([base.into()])
            .unique()
            .collect_vec();
        components.sort_by_key(|name| {
            let place = ORDER
                .iter()
                .position(|known| known == name)
                .unwrap_or(ORDER.len());
            (name == OTHER, name == HEADERS, place)
        });
        let unclaimed = files_of(OTHER)
            .into_iter()
            .filter(differs)
            .take(MOST_UNCLAIMED + 1)
            .cloned()
            .collect();
        let [comgr_before, comgr_after] = inventories
            .each_ref()
            .map(|files| major_version(files, COMGR));
        if comgr_before != comgr_after {
            components = joining(&components, &BOUND_TO_COMGR);
        }
        Ok(Self {
            components,
            declared,
            base,
            unclaimed,
        })
    }

    /// The components that can only be tried together. Where both installs have one major version of comgr, there
    /// are none.
    pub fn inseparable(&self) -> &'static [&'static str] {
        if self.components.iter().any(|entry| entry.contains(JOINT)) {
            &BOUND_TO_COMGR
        } else {
            &[]
        }
    }
}

/// The single components that the members of a set name. A member that [`joining`] made names several.
pub fn names_in(members: &[String]) -> impl Iterator<Item = String> {
    members
        .iter()
        .flat_map(|member| member.split(JOINT))
        .map(String::from)
}

/// The number that follows `.so.` in the names of a component's files.
fn major_version<'i>(inventory: &'i Inventory, component: &str) -> Option<&'i str> {
    let mut names = inventory
        .get(component)?
        .iter()
        .filter_map(|path| path.file_name());
    names.find_map(|name| name.split_once(".so.")?.1.split('.').next())
}

/// Makes the members of a set from some components. Those of `together` become one member, in the place of the first
/// of them.
pub fn joining(components: &[String], together: &[&str]) -> Vec<String> {
    let is_joined = |name: &&String| together.contains(&name.as_str());
    let joined = components.iter().filter(is_joined).join(JOINT);
    let member = |name| {
        if is_joined(&name) {
            joined.clone()
        } else {
            String::clone(name)
        }
    };
    components.iter().map(member).unique().collect()
}
