//! Real Podman, with an image that is imported from one of our roots.

use crate::common::*;

/// These ask less of the machine than Podman's defaults do, so that it runs inside CI's own sandbox.
pub const SETTINGS: &str = "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\nnetns = 'none'\n[engine]\nruntime = 'runc'\n";

const IMAGE: &str = "localhost/gpubisect-test:5.7";

struct Imported(World);

impl Drop for Imported {
    fn drop(&mut self) {
        let _ = self
            .0
            .command("podman")
            .args(["rmi", "--force", IMAGE])
            .output();
    }
}

#[test]
fn a_real_rocm_builds_and_runs_in_an_image_and_a_container_that_hangs_is_ended() {
    let mut world = World::named("podman");
    world.write("../containers.conf", SETTINGS);
    world.set("CONTAINERS_CONF", &world.path("containers.conf"));
    world.set("HSA_XNACK", "1");
    let Imported(world) = &Imported(world);
    world.sh(&format!(
        "tar -C {}/ -c . | podman import -q - {IMAGE}",
        tools("rocm/5.7.1")
    ));
    world.write(
        "t.hip",
        include_str!("../../kernels/compat/error_string.hip"),
    );
    world.suite(&format!(
        "installs: [{{image: '{IMAGE}', engine: podman, version: 5.7.1}}]\ntests:\n  kernel: {{kernel: t.hip, needs: host}}\n  \
         variable: {{run: '[ $HSA_XNACK = 1 ]'}}\n  hangs: {{run: sleep 500, timeout: 12s}}"
    ));
    let results = world.json(1, "run")["results"].clone();
    assert_eq!(
        rows(&results, "test outcome"),
        ["hangs timeout", "kernel fail", "variable pass"]
    );
    assert!(
        results.to_string().contains("got out of memory")
            && results.to_string().contains("libamdhip64.so.5")
    );
    // The shim reaches into the image, with its cache and with the flags that must come last.
    world.write("late.hip", "#ifndef LATE\n#error\n#endif\n");
    world.suite(&format!(
        "installs: [{{image: '{IMAGE}', engine: podman, version: 5.7.1}}]\nflags: [-DLATE]\n\
         build: hipcc -ULATE -c late.hip -o late.o\ntests: {{t: {{run: 'true'}}}}"
    ));
    world.run("run").exits(0);
    assert_ne!(
        world.sh("find ../home/.cache/gpubisect/ccache -name '*R'"),
        ""
    );
    wait_until("no container runs", || {
        world
            .sh(&format!("podman ps -q --filter ancestor={IMAGE}"))
            .is_empty()
    });
}
