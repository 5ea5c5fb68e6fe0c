//! Three real releases as AMD's kind of prefix: two behind Lmod, and one as the system's `/opt/rocm`.

use crate::common::*;

const SITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/untidy-site");

const SUITE: &str = "executor: slurm
tests:
  tidy:
    build: amdclang++ -x hip --offload-arch=gfx90a --cuda-host-only version.cpp -o tidy -L$ROCM_PATH/lib -lamdhip64
    run: ./tidy
    needs: host
  systems_headers:
    build: make untidy.o
    run: 'true'
    needs: host
";

#[test]
fn a_release_under_lmod_and_slurm_is_kept_apart_from_the_systems() {
    let mut world = World::named("site");
    world.env.remove("GPUBISECT_ROCM_PATH");
    world.set("SLURM_TEST_PORT", "26917");
    world.suite(SUITE);
    world.write(
        "version.cpp",
        "#include <hip/hip_runtime_api.h>
static_assert(HIP_VERSION_MINOR == 7 && __clang_major__ == 17, \"\");
int main() { int runtime = 0; return hipRuntimeGetVersion(&runtime) || runtime != HIP_VERSION; }",
    );
    world.write("untidy.cpp", "#include <hip/hip_version.h>");
    world.write(
        "Makefile",
        "untidy.o:\n\t@clang++ -I/opt/rocm/include -c untidy.cpp",
    );
    let roots = ["rocm/5.7.1", "newer-rocm", "rocm/5.2.3"]
        .map(tools)
        .join(" ");
    let printed = world.sh(&format!(
        r#"chmod 755 ..; {SITE} ../site {roots} "$GPUBISECT" run --json --rocm 5.7 || true"#
    ));
    let report: Value = serde_json::from_str(&printed).unwrap();
    let results = &report["results"];
    assert_eq!(
        rows(results, "test outcome"),
        ["systems_headers error", "tidy pass"],
        "{report}"
    );
    assert!(
        rows(results, "test signature")[0]
            .contains("/opt/rocm/include/hip/hip_version.h of ROCm 5.2.3")
    );
}
