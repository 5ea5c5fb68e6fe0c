//! Installs as TheRock, AMD's wheels, unpacked packages and Spack lay them out.

use crate::common::*;

fn versions(world: &World) -> Vec<String> {
    rows(&world.json(0, "rocm list")["installs"], "version")
}

#[test]
fn a_folders_name_gives_the_version_that_its_files_lack() {
    let mut world = World::new();
    world.installs("5.3.0");
    let manifest = r#"{"rocm_package_version": "10.0.0rc4"}"#;
    world.write(
        "../rocm/rocm-10.0.0/share/therock/therock_manifest.json",
        manifest,
    );
    world.write(
        "../rocm/rocm-7.11.0a20251215/share/therock/therock_manifest.json",
        "{}",
    );
    world.write("../rocm/rocm-7.11.0a20251215/.info/version", "7.11.0");
    // 5.7.0 and 5.7.1 have the same build of HIP.
    world.write(
        "../rocm/hip/share/hip/version",
        "HIP_VERSION_MAJOR=5\nHIP_VERSION_MINOR=7\nHIP_VERSION_PATCH=31921",
    );
    assert_eq!(
        versions(&world),
        ["10.0.0", "5.3.0", "5.7", "7.11.0a20251215"]
    );
}

#[test]
fn therocks_prefix_is_found_in_a_root_and_only_once_behind_its_links() {
    let mut world = World::new();
    world.pretend_at("rocm/root/opt/rocm/core-7.12", "7.12.0");
    world.pretend_at("opt/rocm/core-7.13", "7.13.0");
    world
        .sh("mkdir ../rocm/root/usr ../rocm/root/etc; cd ../opt/rocm; ln -s core-7.13/bin core-7.13/.info .");
    world.set(
        "GPUBISECT_ROCM_PATH",
        &format!("{}:{}", world.path("rocm"), world.path("opt/rocm")),
    );
    world.set("ROCM_PATH", &world.path("opt/rocm"));
    assert_eq!(versions(&world), ["7.12.0", "7.13.0"]);
}

#[test]
fn the_device_library_of_therock_is_named_to_the_compiler() {
    let mut world = World::new();
    world.installs("7.10.0");
    world.write("../rocm/rocm-7.10.0/lib/llvm/amdgcn/bitcode/ocml.bc", "");
    let bitcode = world.path("rocm/rocm-7.10.0/lib/llvm/amdgcn/bitcode");
    world
        .run("rocm exec 7.10 -- printenv HIP_DEVICE_LIB_PATH")
        .exits(0)
        .stdout_has(&bitcode);
}

#[test]
fn a_fetch_may_leave_its_prefix_in_opt() {
    let world = World::new();
    world.pretend_at("scratch/packages/opt/rocm-5.3.0", "5.3.0");
    let fetch = r#"cp -r "$SCRATCH/packages/opt" "$GPUBISECT_PREFIX""#;
    world.suite(&format!(
        "installs: [{{versions: [5.3.0], fetch: '{fetch}'}}]\ntests: {{t: {{run: 'true'}}}}"
    ));
    world
        .run("rocm exec 5.3 -- printenv ROCM_PATH")
        .exits(0)
        .stdout_has("/opt/rocm-5.3.0\n");
}

#[test]
fn a_wheel_without_its_cmake_files_says_how_to_get_them() {
    let mut world = World::new();
    world.write(
        "../venv/lib/python3.12/site-packages/_rocm_sdk_core/bin/hipcc",
        "",
    );
    world.write(
        "../venv/lib/python3.12/site-packages/rocm_sdk_core-7.10.0.dist-info/RECORD",
        "",
    );
    world.set("GPUBISECT_ROCM_PATH", &world.path("venv"));
    world
        .run("rocm list")
        .exits(0)
        .stdout_has("7.10.0")
        .stderr_has("rocm-sdk init");
}

#[test]
fn the_flags_of_spack_load_choose_no_other_rocm() {
    let mut world = World::new();
    world.installs("5.7.1");
    world.set(
        "HIPCC_COMPILE_FLAGS_APPEND",
        "--rocm-path=/spack/hip-6.1.2 -DMINE",
    );
    let flags = world
        .run("rocm exec 5.7 -- printenv HIPCC_COMPILE_FLAGS_APPEND")
        .exits(0)
        .out;
    assert_eq!(flags.trim(), "-DMINE");
}

#[test]
fn a_spack_view_owns_the_libraries_that_it_links_to() {
    let mut world = World::named("view");
    world.installs("6.1.2");
    world.write("lib.c", "int answer(void) { return 0; }");
    world.write(
        "main.c",
        "int answer(void); int main(void) { return answer(); }",
    );
    let store = world.path("store");
    world.sh(&format!(
        "mkdir {store} ../rocm/rocm-6.1.2/lib
        cc -shared -fPIC lib.c -Wl,-soname,libamdhip64.so -o {store}/libamdhip64.so
        ln -s {store}/libamdhip64.so ../rocm/rocm-6.1.2/lib"
    ));
    world.suite("build: cc main.c -lamdhip64 -o app\ntests: {t: {run: ./app}}");
    let result = world.json(0, "run")["results"][0].clone();
    assert!(
        result["outcome"] == "pass" && items(&result["libraries"]).len() == 1,
        "{result:#}"
    );
}
