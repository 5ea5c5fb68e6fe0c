//! The builds on which a build with rules for single units rests.
//!
//! A *recorded* build compiles every unit, and keeps each one's command and object. A build with rules
//! takes from recorded builds what it need not compile itself.

use crate::model::{Configuration, Toolchain, UnitRules};

/// The configuration of the recorded build under a toolchain.
pub fn recording(configuration: &Configuration, toolchain: &Toolchain) -> Configuration {
    Configuration {
        toolchain: toolchain.clone(),
        units: Some(UnitRules::default()),
        ..configuration.clone()
    }
}

/// The recorded builds from which a build with rules for single units takes objects or IR.
#[derive(Default)]
pub struct EarlierBuilds {
    /// The build under the same toolchain, whose objects are used again.
    pub same_toolchains: Option<Configuration>,
    /// The build under another toolchain, from which units are borrowed.
    pub lenders: Option<Configuration>,
}

impl EarlierBuilds {
    pub fn of(configuration: &Configuration) -> Self {
        let Some(rules) = &configuration.units else {
            return Self::default();
        };
        if *rules == rules.plain() {
            return Self::default();
        }
        let build = |toolchain: &Toolchain, rules: UnitRules| Configuration {
            units: Some(rules),
            ..recording(configuration, toolchain)
        };
        Self {
            same_toolchains: Some(build(&configuration.toolchain, rules.plain())),
            lenders: rules
                .lender
                .as_ref()
                .map(|lender| build(lender, rules.lenders())),
        }
    }
}
