//! The first suite that `init` writes for a project.

use crate::common::*;

#[test]
fn init_writes_a_suite_that_runs_and_never_overwrites() {
    let world = World::new();
    world.run("init").exits(0);
    world.run("check").exits(0).stdout_has("1 test");
    world.run("run").exits(0);
    world.run("init").exits(2).stderr_has("already");
}

#[test]
fn init_turns_hip_on_and_gives_c_the_same_compiler_as_cpp() {
    for (languages, has_c) in [("C CXX", true), ("CXX", false)] {
        let world = World::new();
        let lists = format!("project(p {languages})\noption(P_HIP \"\" OFF)\nfind_package(hip)\n");
        world.write("CMakeLists.txt", &lists);
        world.run("init").exits(0);
        let suite = world.sh("cat gpubisect.yaml");
        assert!(suite.contains("-DP_HIP=ON"), "{suite}");
        assert_eq!(suite.contains("-DCMAKE_C_COMPILER=hipcc"), has_c, "{suite}");
    }
}

#[test]
fn init_knows_gnu_makefiles_and_those_of_amrex() {
    let world = World::new();
    world.write("GNUmakefile", "all:\ncheck:\n\ttrue\n");
    world.run("init").exits(0);
    assert!(world.sh("cat gpubisect.yaml").contains("run: make check"));

    world.sh("rm GNUmakefile gpubisect.yaml");
    world.write("CMakeLists.txt", "");
    world.write(
        "Make.rules",
        "all:\n\ttest $(USE_HIP)$(USE_CUDA)$(AMD_ARCH) = TRUEFALSEgfx90a\n\
         \techo 'grep -q right $$1' >main3d.hip.HIP.ex; chmod +x *.ex\n",
    );
    for folder in ["tests/burn", "tests/react cell"] {
        let makefile =
            "DIM = 3\nCOMP = gnu\nUSE_CUDA = TRUE\nNETWORK := iso7\ninclude ../../Make.rules\n";
        world.write(&format!("{folder}/GNUmakefile"), makefile);
        world.write(&format!("{folder}/inputs_aprox13"), "wrong");
        world.write(&format!("{folder}/inputs_iso7"), "right");
    }
    world.run("init").exits(0).stdout_has("AMReX");
    let report = world.json(0, "run --arch gfx90a");
    let outcomes = items(&report["results"])
        .iter()
        .map(|result| &result["outcome"]);
    assert_eq!(Vec::from_iter(outcomes), ["pass", "pass"]);
}
