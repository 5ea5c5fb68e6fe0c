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
        // An earlier release wrote no list.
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

/// LLVM 17 no longer reads `select` as a constant.
#[test]
fn ir_with_an_llc_line_is_reduced_and_bundled() {
    let world = World::real();
    world.write(
        "k.ll",
        "@weak = extern_weak addrspace(1) global i32\n\
         define void @spare() {\n ret void\n}\n\
         define i32 @choose() {\n\
         ret i32 select (i1 icmp eq (i32 addrspace(1)* @weak, i32 addrspace(1)* null), i32 1, i32 2)\n}\n",
    );
    world.suite(
        "build: '\"${HIPCXX%/*}/llc\" -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a k.ll'\n\
         tests: {t: {needs: build}}",
    );
    world.run("start --good 5.2 --bad 5.7").exits(0);
    world.run("reduce").exits(0);
    world.run("report --bundle ../bundle").exits(0);
    assert!(!world.sh("cat ../bundle/repro.ll").contains("spare"));
    world
        .run("rocm exec 5.7 -- ../bundle/reproduce.sh")
        .exits(1)
        .stdout_has("select constexprs are no longer supported");
}
