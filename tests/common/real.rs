//! Worlds that use the real releases and tools which `scripts/test` has fetched.

use super::{TOP, World};

/// A path below the folder where `scripts/test` keeps what it fetched.
pub fn tools(below: &str) -> String {
    format!(
        "{}/{below}",
        std::env::var("GPUBISECT_TEST_TOOLS").expect("run these through scripts/test")
    )
}

impl World {
    /// A world whose installs are the real ROCm 5.2.3 and 5.7.1.
    pub fn real() -> Self {
        let mut world = Self::named("real");
        world.set(
            "GPUBISECT_ROCM_PATH",
            &format!("{}:{}", tools("rocm/5.2.3"), tools("rocm/5.7.1")),
        );
        world
    }

    /// A world whose project is a copy of `examples/heat`. Its installs are the real ROCm 5.7.1 and
    /// a newer release, whose compiler exposes the bug in that example.
    pub fn heat() -> Self {
        let mut world = Self::named("heat");
        world.set(
            "GPUBISECT_ROCM_PATH",
            &format!("{}:{}", tools("rocm/5.7.1"), tools("newer-rocm")),
        );
        world.sh(&format!("cp -r '{TOP}'/examples/heat/. ."));
        world
    }

    /// Like `sh`, but as the user `nobody` if the tests run as root.
    #[track_caller]
    pub fn sh_unprivileged(&self, script: &str) -> String {
        if !rustix::process::getuid().is_root() {
            return self.sh(script);
        }
        self.write("../scratch/script", script);
        self.sh(r#"cp "$GPUBISECT" ../scratch/gpubisect; chmod 755 ..; chown -Rh nobody ..
            GPUBISECT=$SCRATCH/gpubisect setpriv --reuid nobody --regid nogroup --clear-groups sh -e "$SCRATCH/script""#)
    }
}
