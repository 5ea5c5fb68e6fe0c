//! Real Lmod, Environment Modules and Apptainer.

use crate::common::*;

/// A world with a module for each of two pretend installs, and a module `cce` of the same version
/// beside each. `variable` is the one by which the module system names its `program`.
fn with_modules(variable: &str, program: &str) -> World {
    let mut world = World::named("modules");
    for version in ["5.3.0", "5.7.1"] {
        world.pretend_at(&format!("sw/{version}"), version);
        let prefix = world.path(&format!("sw/{version}"));
        world.write(
            &format!("../modules/rocm/{version}"),
            &format!(
                "#%Module\nconflict rocm\nsetenv ROCM_PATH {prefix}\nprepend-path PATH {prefix}/bin"
            ),
        );
        world.write(
            &format!("../modules/cce/{version}"),
            &format!("#%Module\nsetenv COMPANION {version}"),
        );
    }
    world.env.remove("GPUBISECT_ROCM_PATH");
    world.set("MODULEPATH", &world.path("modules"));
    world.set(variable, program);
    world
}

fn bisects_with_companions(variable: &str, program: &str) {
    let world = with_modules(variable, program);
    let listed = rows(&world.json(0, "rocm list")["installs"], "name source");
    assert!(
        listed.contains(&"5.3.0 module".into()) && listed.contains(&"5.7.1 module".into()),
        "{listed:?}"
    );
    world.suite(
        "installs:
  - {versions: [5.3.0, 5.7.1], modules: ['cce/{version}', 'rocm/{version}']}
  - {name: absent, version: 9.0, modules: [rocm/9.0]}
tests:
  t: {run: '[ $COMPANION = $GPUBISECT_ROCM ] || exit 127; command -v hipcc | grep 5.3.0'}",
    );
    let report = world.sh(&format!(
        r#"eval "$({program} sh load rocm/5.7.1)"; "$GPUBISECT" start --json --good 5.3.0 --bad 5.7.1"#
    ));
    assert_eq!(
        finding(&serde_json::from_str(&report).unwrap())["first_bad"],
        "5.7.1"
    );
    world
        .run("run --rocm absent")
        .exits(3)
        .stdout_has("cannot load the modules rocm/9.0");
}

/// Hunts along an axis of modules, while another version of the module is loaded.
fn bisects_an_axis_of_modules(variable: &str, program: &str) {
    let world = with_modules(variable, program);
    for version in ["16", "17", "18", "19"] {
        let module = format!("#%Module\nconflict gcc\nsetenv GCC {version}");
        world.write(&format!("../modules/gcc/{version}"), &module);
    }
    world.suite(
        "axes: {gcc: {values: [17, 18, 19], modules: 'gcc/{value}'}}
tests:
  t: {run: '[ $GCC = $GPUBISECT_AXIS_GCC ] && command -v hipcc | grep 5.3.0 || exit 127; [ $GCC = 17 ]'}",
    );
    let report = world.sh(&format!(
        r#"eval "$({program} sh load gcc/16)"; "$GPUBISECT" start --json --rocm 5.3.0 --good gcc=17 --bad gcc=19"#
    ));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(rows(&report["findings"], "axis first_bad"), ["gcc 18"]);
}

#[test]
fn the_users_compiler_module_follows_the_release_and_a_loaded_module_is_listed_once() {
    let mut world = with_modules("LMOD_CMD", LMOD);
    world.set("LMOD_REDIRECT", "yes");
    for version in ["5.3.0", "5.7.1"] {
        world.write(&format!("../modules/amd/{version}"), "#%Module");
    }
    let loaded = format!(r#"eval "$({LMOD} sh load amd/5.7.1 rocm/5.7.1)"; "$GPUBISECT""#);
    assert_eq!(
        world.sh(&format!("{loaded} rocm exec 5.3 -- printenv LOADEDMODULES")),
        "amd/5.3.0:rocm/5.3.0"
    );
    let listed = world.sh(&format!("{loaded} rocm list"));
    assert!(
        listed.contains("5.7.1 *") && !listed.contains("5.7.1@"),
        "{listed}"
    );
}

const LMOD: &str = "/usr/share/lmod/lmod/libexec/lmod";

#[test]
fn lmod() {
    bisects_with_companions("LMOD_CMD", LMOD);
    bisects_an_axis_of_modules("LMOD_CMD", LMOD);
}

#[test]
fn environment_modules() {
    bisects_with_companions("MODULES_CMD", &tools("modulecmd"));
    bisects_an_axis_of_modules("MODULES_CMD", &tools("modulecmd"));
}

#[test]
fn modules_are_found_where_no_login_shell_has_run() {
    let world = with_modules("UNUSED", "");
    world
        .run("rocm exec 5.3 -- env")
        .exits(0)
        .stdout_has("LOADEDMODULES=rocm/5.3.0");
}

#[test]
fn apptainer_runs_a_real_rocm_for_an_ordinary_user() {
    let world = World::named("apptainer");
    world.write(
        "t.hip",
        include_str!("../../kernels/compat/error_string.hip"),
    );
    world
        .suite("installs:\n  - {image: ../image, version: 5.2.3}\ntests:\n  t: {kernel: t.hip, needs: host}");
    // Copies, since the tools may lie in a home that no other user can enter.
    world.sh(&format!(
        "cp -a {} ../image; cp -aL {} ../apptainer",
        tools("rocm/5.2.3"),
        tools("apptainer")
    ));
    let report: Value = serde_json::from_str(
        &world
            .sh_unprivileged(r#"PATH=$PWD/../apptainer/bin:/usr/bin:/bin "$GPUBISECT" run --json"#),
    )
    .unwrap();
    assert_eq!(rows(&report["results"], "rocm outcome"), ["5.2.3 pass"]);
    assert!(
        report["results"][0]["libraries"]
            .to_string()
            .contains("libamdhip64.so.5"),
        "{report}"
    );
}
