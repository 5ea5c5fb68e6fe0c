//! What a compiled kernel needs of the GPU, as its code object states it.

use serde::{Deserialize, Serialize};

/// The names of a kernel's static metrics.
pub const RESOURCES: [&str; 6] = ["vgprs", "sgprs", "scratch", "spills", "lds", "code_size"];

/// What one compiled kernel needs of the GPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kernel {
    /// Demangled.
    pub name: String,
    pub symbol: String,
    pub arch: String,
    /// A device function that kernels call. Only its code is known.
    pub helper: bool,
    pub vgprs: u64,
    pub sgprs: u64,
    pub scratch: u64,
    pub spills: u64,
    pub lds: u64,
    pub code_size: u64,
    /// A digest of the machine code.
    pub code: String,
}

impl Kernel {
    /// In the order of [`RESOURCES`].
    pub fn resources(&self) -> [u64; 6] {
        [self.vgprs, self.sgprs, self.scratch, self.spills, self.lds, self.code_size]
    }

    /// A glob may name the whole signature, the name without its parameters, or the symbol.
    pub fn is_named(&self, glob: &str) -> bool {
        let bare = self.name.rsplit_once('(').map_or(self.name.as_str(), |(bare, _)| bare);
        let names = [self.name.as_str(), bare, bare.trim_start_matches("void "), &self.symbol];
        names.iter().any(|name| wildmatch::WildMatch::new(glob).matches(name))
    }
}
