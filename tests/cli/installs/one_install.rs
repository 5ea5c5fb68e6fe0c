//! A build or a run must use the install under test and no other, however untidy the machine is.

use crate::common::*;

/// Two prefixes, each with a header, a library and a CMake package. `$OTHER` is the newer one, by a link such as
/// `/opt/rocm` is.
fn site(mut world: World) -> World {
    world.installs("6.2.4 6.4.3");
    world.sh(r#"for release in 6.2.4 6.4.3; do (
        cd ../rocm/rocm-$release; mkdir -p include/hip lib/cmake/hip lib/llvm/bin amdgcn/bitcode; ln -s lib/llvm llvm
        echo 'int hipInit();' >include/hip/hip_runtime.h; : >lib/librocprim.a
        printf '#!/bin/sh\necho %s "$@" >>"$SCRATCH/calls"\n' $release >llvm/bin/clang++; chmod +x llvm/bin/clang++
        ln -s ../llvm/bin/clang++ bin/amdclang++
    ) done; ln -s rocm/rocm-6.4.3 ../system"#);
    world.set("OTHER", &world.path("system"));
    world.write("a.c", "#include <hip/hip_runtime.h>\nint main() {}\n");
    world.write("a.hip", "true");
    world
}

fn with_build(world: &World, build: &str) {
    world.write("build.sh", &format!("#!/bin/sh\n{build}\n"));
    world.suite("build: ./build.sh\ntests: {t: {run: 'true'}}");
}

#[track_caller]
fn assert_error_under_older_only(world: &World, file: &str) {
    let results = world.run("--json run --rocm all").json()["results"].clone();
    assert_eq!(
        rows(&results, "rocm outcome"),
        ["6.2.4 error", "6.4.3 pass"],
        "{file}"
    );
    let said = rows(&results, "signature").join("\n");
    assert!(
        said.contains(file) && said.contains("of ROCm 6.4.3 under ROCm 6.2.4"),
        "{said}"
    );
    assert!(said.contains("$ROCM_PATH"), "{said}");
}

#[test]
fn each_witness_of_a_build_gives_away_another_install() {
    let world = site(World::new());
    let builds = [
        (r#"cc -MD -I"$OTHER/include" -c a.c"#, "hip_runtime.h"),
        (
            r#"echo "$OTHER/include/hip/hip_runtime.h" >>"$CC_PRINT_HEADERS_FILE""#,
            "hip_runtime.h",
        ),
        (
            r#"printf '\0%s\0\377' "$OTHER/include/hip/hip_runtime.h" >.ninja_deps"#,
            "hip_runtime.h",
        ),
        (
            r#"echo "c++ a.o '$OTHER/lib/librocprim.a'" >link.txt"#,
            "librocprim.a",
        ),
        (
            r#"cc -MD -MF a.Po -I"$OTHER/include" -c a.c"#,
            "hip_runtime.h",
        ),
        (
            r#"ln -s "$OTHER/include" linked; cc -MD -Ilinked -c a.c"#,
            "hip_runtime.h",
        ),
        (
            r#"echo "g++ -O2 a.o $OTHER/lib/librocprim.a""#,
            "librocprim.a",
        ),
        (
            r#"echo "cc a.o -L'$OTHER/lib' -lm -lrocprim""#,
            "librocprim.a",
        ),
        (r#"echo "$OTHER/bin/hipcc -c a.hip""#, "bin/hipcc"),
        (
            r#"echo "FLAGS = --hip-device-lib-path=$OTHER/amdgcn/bitcode" >flags.make"#,
            "amdgcn/bitcode",
        ),
    ];
    for (build, file) in builds {
        with_build(&world, build);
        assert_error_under_older_only(&world, file);
    }
}

#[test]
fn a_test_that_compiles_is_held_to_the_install_too() {
    let world = site(World::new());
    world.write(
        "t.sh",
        "#!/bin/sh\necho \"$OTHER/include/hip/hip_runtime.h\" >>\"$CC_PRINT_HEADERS_FILE\"",
    );
    world.suite("tests: {t: {run: ./t.sh}}");
    assert_error_under_older_only(&world, "hip_runtime.h");
}

#[test]
fn a_mere_mention_of_another_compiler_is_harmless() {
    let world = site(World::named("plain"));
    let hipcc = world.path("system/bin/hipcc");
    world.suite(&format!(
        "build: |
  H=$(command -v hipcc || echo {hipcc}); $H a.hip -o app # was {hipcc}
  echo '-- Found other hipcc: {hipcc} (ignored)'; ls {hipcc}
tests: {{t: {{run: 'true'}}}}"
    ));
    world.run("run --rocm 6.2").exits(0);
    world.suite(&format!(
        "build: cd . && {hipcc} a.hip -o app\ntests: {{t: {{run: 'true'}}}}"
    ));
    assert_error_under_older_only(&world, "bin/hipcc");
}

#[test]
fn gcc_tells_of_its_headers_without_being_asked() {
    let world = site(World::named("plain"));
    with_build(&world, r#"cc -I"$OTHER/include" -c a.c"#);
    assert_error_under_older_only(&world, "hip_runtime.h");
    world.suite("build: ./build.sh\nallow_libraries: ['*/hip/*']\ntests: {t: {run: 'true'}}");
    world.run("run --rocm 6.2").exits(0);
}

#[test]
fn a_build_that_deletes_its_files_of_dependencies_hides_no_header() {
    let world = site(World::new());
    for build in [
        r#"cc -MD -I"$OTHER/include" -c a.c; rm a.d"#,
        r#"/usr/bin/cc -MMD -MF 'a b' -isystem "$OTHER/include" -c a.c; rm 'a b'"#,
        r#"mkdir b; cd b; cc -Wp,-MD,deps -I"$OTHER/include" -c ../a.c; cd ..; rm -r b"#,
    ] {
        with_build(&world, build);
        assert_error_under_older_only(&world, "hip_runtime.h");
    }
}

#[test]
fn a_silent_makefile_hides_neither_a_header_nor_a_static_library() {
    let world = site(World::new());
    world.write("b.c", "int main() {}\n");
    world.sh("cc -c b.c -o ../b.o; ar rc ../system/lib/librocrand.a ../b.o");
    world.suite("build: make\ntests: {t: {run: 'true'}}");
    for (command, file) in [
        (
            r#"cc -MMD -isystem "$$OTHER/include" -c a.c"#,
            "hip_runtime.h",
        ),
        (r#"cc b.c "$$OTHER/lib/librocrand.a""#, "librocrand.a"),
    ] {
        world.write("Makefile", &format!("all:\n\t@{command}\n"));
        assert_error_under_older_only(&world, file);
    }
}

#[test]
fn naming_another_install_is_harmless_while_nothing_comes_from_it() {
    let world = site(World::named("plain"));
    world.write(
        "old.d",
        &format!("a.o: {}", world.path("system/include/hip/hip_runtime.h")),
    );
    world.sh(
        "touch -d yesterday old.d; : >../system/include/other.h; echo '#include <other.h>' >>a.c",
    );
    with_build(
        &world,
        r#"set -x; cc -MD -I"$ROCM_PATH/include" -I"$OTHER/include" -L"$OTHER/lib" a.c"#,
    );
    world.run("run --rocm 6.2").exits(0);
}

/// Builds a program `app` that needs rocBLAS. Only the newer install has that library, and the
/// program's search path leads there.
fn with_foreign_rocblas(world: &World) {
    world.sh(r#"echo 'int gemm;' | cc -shared -fPIC -xc - -Wl,-soname,librocblas.so.4 -o "$OTHER/lib/librocblas.so.4"
        echo 'extern int gemm; int main() { return gemm; }' | cc -xc - -xnone "$OTHER/lib/librocblas.so.4" -Wl,-rpath,"$OTHER/lib" -o app"#);
    world.suite("tests: {t: {run: ./app}}");
}

fn mark_as_fetched(world: &World) {
    let origin = json!({"apt": {"url": "", "key_url": "", "fingerprint": ""}});
    let receipt = json!({"offer": {"version": "6.2.4", "origin": origin}, "libraries": []});
    world.write(
        "../rocm/rocm-6.2.4/.gpubisect-receipt.json",
        &receipt.to_string(),
    );
}

#[test]
fn a_library_that_the_loader_finds_in_another_install_is_an_error() {
    let world = site(World::new());
    with_foreign_rocblas(&world);
    assert_error_under_older_only(&world, "librocblas.so.4");
    mark_as_fetched(&world);
    world
        .run("run --rocm 6.2")
        .exits(3)
        .stdout_has("--with rocblas");
}

#[test]
fn what_a_fetched_release_merely_lacks_is_no_failure_of_it() {
    let world = site(World::new());
    let outcome = |complaint: &str| {
        world.write("complaint", complaint);
        with_build(&world, "cat complaint; exit 1");
        rows(
            &world.run("--json run --rocm 6.2").json()["results"],
            "outcome signature",
        )
        .join("")
    };
    let no_header = "a.hip:1:10: fatal error: 'rocblas/rocblas.h' file not found";
    assert!(outcome(no_header).starts_with("build-fail"));
    mark_as_fetched(&world);
    let complaints = [
        (
            "a.c:1:10: fatal error: omp.h: No such file or directory",
            "openmp-extras",
        ),
        (
            "a.hip:2:10: fatal error: 'rocblas/rocblas.h' file not found",
            "rocblas",
        ),
        ("ld.lld: error: unable to find library -lhipfft", "hipfft"),
        (
            "CMake Error at CMakeLists.txt:3 (find_package):\n  By not providing \"Findrocrand.cmake\" in CMAKE_MODULE_PATH this",
            "rocrand",
        ),
        (
            "CMake Error at CMakeLists.txt:3 (find_package):\n  Could not find a package configuration file provided by \"MIOpen\" with any",
            "miopen",
        ),
    ];
    for (complaint, package) in complaints {
        let said = outcome(complaint);
        assert!(
            said.starts_with("error") && said.contains(&format!("--with {package}")),
            "{said}"
        );
    }
    // The release has rocPRIM, so it is the release that has dropped or moved this header.
    assert!(
        outcome("a.hip:1:10: fatal error: 'rocprim/old.hpp' file not found")
            .starts_with("build-fail")
    );
}

#[test]
fn a_build_is_led_to_the_install_under_test() {
    let mut world = site(World::new());
    world.put_on_path(&world.path("system/llvm/bin"));
    world.set("OMPI_CXX", &world.path("system/bin/hipcc"));
    let script = r#"echo "$hip_ROOT|$OMPI_CXX|$HIP_DEVICE_LIB_PATH|$(command -v clang++)""#;
    let prefix = world.path("rocm/rocm-6.2.4");
    assert_eq!(
        world.sh(&format!(
            r#""$GPUBISECT" rocm exec 6.2 -- sh -c '{script}'"#
        )),
        format!("{prefix}|{prefix}/bin/hipcc|{prefix}/amdgcn/bitcode|{prefix}/llvm/bin/clang++")
    );
}

#[test]
fn the_installs_clangs_and_crays_wrapper_get_the_flags_and_no_other_compiler_does() {
    let mut world = site(World::new());
    for compiler in ["CC", "clang++"] {
        let script = format!("#!/bin/sh\necho {compiler} \"$@\" >>\"$SCRATCH/calls\"");
        world.write(&format!("../tools/{compiler}"), &script);
    }
    world.put_on_path(&world.path("tools"));
    world.suite(
        "build: amdclang++ -c a.hip; PE_ENV=AMD CC -c a.hip; PE_ENV=GNU CC -c a.hip; clang++ -c a.hip
compiler_cache: false\nflags: [-O0]\ntests: {t: {run: 'true'}}",
    );
    world.run("run --rocm 6.2").exits(0);
    assert_eq!(
        world.scratch("calls"),
        "6.2.4 -c a.hip -O0\nCC -c a.hip -O0\nCC -c a.hip\nclang++ -c a.hip\n"
    );
}
