//! What `reduce` and `report --bundle` write, and what they leave out.

use crate::common::*;

#[test]
fn a_reproducer_holds_no_secret_and_replaces_only_itself() {
    let mut world = World::real();
    world.set("APP_TOKEN", "opensesame-1");
    world.write("app.conf", "token=opensesame-1\n");
    world.write("mesh", "1 2 3\n");
    world.write(
        "app.cpp",
        "#include <hip/hip_version.h>\nint main() { return HIP_VERSION_MINOR > 2; }\n",
    );
    world.suite(
        "build: hipcc -DLICENCE=$APP_TOKEN app.cpp -o app\n\
         tests: {t: {run: ./app app.conf mesh $APP_TOKEN, needs: host}}",
    );
    world.run("start --good 5.2 --bad 5.7").exits(0);
    world.write("../small/notes", "mine");
    for _ in 0..2 {
        world
            .run("report --bundle ../bundle")
            .exits(0)
            .stderr_has("app.conf holds a secret");
        world.run("reduce --max-time 1s --output ../small").exits(0);
        // An earlier gpubisect kept no list of a reduction's files. The next round must be able to
        // replace them without it.
        world.sh("rm ../small/.gpubisect-reduction");
    }
    assert_eq!(
        world.sh("cat ../bundle/input2_mesh ../small/notes"),
        "1 2 3\nmine"
    );
    assert_eq!(
        world.sh("grep -rl opensesame ../bundle ../small || true"),
        ""
    );

    world.sh("echo '// mine' | tee -a ../bundle/ISSUE.md ../small/repro.hip");
    world
        .run("report --bundle ../bundle")
        .exits(2)
        .stderr_has("ISSUE.md");
    world
        .run("reduce --output ../small")
        .exits(2)
        .stderr_has("not a file of a reduction");
}

#[test]
fn ir_with_an_llc_line_is_reduced_and_bundled() {
    let world =
        with_constant_select("\"${HIPCXX%/*}/llc\" -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a k.ll");
    world.run("reduce").exits(0);
    assert_bundle_reproduces(&world);
    assert!(!world.sh("cat ../bundle/repro.ll").contains("spare"));
}

#[test]
fn ir_that_clang_compiles_is_bundled_with_its_target_and_its_roots_system() {
    let world = with_constant_select(
        "\"$HIPCXX\" --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c k.ll",
    );
    assert_bundle_reproduces(&world);
    let issue = world.sh("cat ../bundle/ISSUE.md");
    assert!(
        issue.contains("clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a"),
        "{issue}"
    );
    assert!(issue.contains("trixie"), "{issue}");
}

/// A project whose bisection is done. Its IR has `select` in a constant, which the LLVM of ROCm 5.2
/// reads and that of 5.7 rejects.
fn with_constant_select(build: &str) -> World {
    let world = World::real();
    world.write(
        "k.ll",
        "@weak = extern_weak addrspace(1) global i32\n\
         define void @spare() {\n ret void\n}\n\
         define i32 @choose() {\n\
         ret i32 select (i1 icmp eq (i32 addrspace(1)* @weak, i32 addrspace(1)* null), i32 1, i32 2)\n}\n",
    );
    world.suite(&format!("build: '{build}'\ntests: {{t: {{needs: build}}}}"));
    world.run("start --good 5.2 --bad 5.7").exits(0);
    world
}

fn assert_bundle_reproduces(world: &World) {
    world.run("report --bundle ../bundle").exits(0);
    world
        .run("rocm exec 5.7 -- ../bundle/reproduce.sh")
        .exits(1)
        .stdout_has("select constexprs are no longer supported");
}
