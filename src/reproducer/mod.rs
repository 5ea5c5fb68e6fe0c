//! A finding as a program that stands alone: it needs ROCm, and nothing else of the user's project.
//!
//! [`gather`] makes such a *reproducer* from what the compiler shim recorded. Its *symptom* is what it does
//! under the bad toolchain and not under the good, and a [`check`] looks for that under one of them. A
//! [`Workbench`] keeps a reproducer, [`reduce()`] shrinks it, and [`bundle()`] packs it up. A finding
//! between two Python environments has a bundle of another kind, which [`environments`] makes.

mod bundle;
mod cause;
mod check;
mod conditionals;
mod cvise;
mod environments;
mod gather;
mod guards;
mod imports;
mod inline;
mod judge;
mod llvm_reduce;
mod lowered;
mod narrowing;
mod objection;
mod options;
mod outputs;
mod pass_code;
mod passes;
mod program;
mod reduce;
mod run;
mod script;
mod sending;
mod stand_alone;
mod surroundings;
mod symptom;
mod tools;
mod workbench;

pub use bundle::{Bundle, bundle};
pub use environments::{PackageBundle, bundle_environments};
pub use judge::judge_candidate;
pub use outputs::{claim_bundle, claim_reduction};
pub use reduce::{Reduction, TimeLimit, reduce};
pub use workbench::Workbench;
