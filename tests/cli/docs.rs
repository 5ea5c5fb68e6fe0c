//! The examples in the README and in docs/ are run.

use crate::common::*;

/// Makes the repository that the examples of axes have beside the project.
const AMREX: &str = "git init -q ../amrex; cd ../amrex
    git commit -q --allow-empty -m one; git tag 24.01; git commit -q --allow-empty -m two";

fn pages() -> String {
    let top = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<_> = std::fs::read_dir(top.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    files
        .into_iter()
        .chain([top.join("README.md")])
        // The tutorial's commands need real releases, and have a test of their own.
        .filter(|path| path.extension().unwrap() == "md" && !path.ends_with("tutorial.md"))
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect()
}

fn blocks(language: &str) -> Vec<String> {
    pages()
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_string())
        .collect()
}

#[test]
fn every_suite_config_and_query_is_valid() {
    for block in blocks("yaml")
        .into_iter()
        .filter(|block| !block.starts_with("on:") && !block.starts_with("include:\n  - component:"))
    {
        let world = World::new();
        // These ask an index or a registry for their values, so only their keys are checked, by a reading of results.
        if block.contains("package:") || block.contains("{value}\", tags:") {
            world.suite(&block);
            let ran = world.run("history t --suite gpubisect.yaml").exits(2);
            ran.stderr_has("there are no such results");
            continue;
        }
        world.write("kernels/ballot.hip", "");
        if block.contains("../amrex") {
            world.sh(AMREX);
        }
        let is_config = block.contains("work_dir:");
        world.write(
            if is_config {
                "../home/.config/gpubisect/config.yaml"
            } else {
                "gpubisect.yaml"
            },
            &block,
        );
        assert_eq!(world.run("check").exits(0).err, "", "{block}");
    }
    let world = World::new();
    world.run("run --rocm none").exits(3);
    blocks("sql")
        .iter()
        .for_each(|query| assert!(world.database().prepare(query).is_ok(), "{query}"));
}

#[test]
fn every_documented_command_ends_with_its_pinned_status() {
    let mut world = World::new();
    world.installs("5.2.3 5.3.0 5.7.1 6.4.3");
    world.sh("git init -q; mkdir -p llvm/lib/Target/AMDGPU; echo all: >Makefile; git init -q rocm-libraries
        bump() { git -C rocm-libraries commit -q --allow-empty -m $1; }
        bump one; git submodule -q add ./rocm-libraries; git add .; git commit -qm one; git tag v1.0
        bump two; touch llvm/lib/Target/AMDGPU/a; git add .; git commit -qm two; git remote add origin .; : >other-machine.jsonl");
    world.write(
        "app",
        "#!/bin/sh\necho zones/s: 5; [ $GPUBISECT_ROCM != 5.7.1 ]",
    );
    world.write(
        "fix.diff",
        "--- /dev/null\n+++ b/fixed\n@@ -0,0 +1 @@\n+yes\n",
    );
    world.write("results.xml", "<testsuite><testcase name='t'/></testsuite>");
    world.write("crash.log", "ROCm 5.7.0 gfx90a HSA_STATUS_ERROR_EXCEPTION");
    world.sh(AMREX);
    world.suite("axes: {block: {values: [32, 64, 256, 512, 1024]}, amrex: {repository: ../amrex}}\ntests:\n  test_react: {run: ./app, metrics: {zones_per_s: {pattern: 'zones/s: (\\d+)'}}}\n  Unit_ballot: {run: 'true'}");
    world.sh(r#""$GPUBISECT" run --rocm all --repeat 2 || "$GPUBISECT" export >other-machine.jsonl; "$GPUBISECT" start --good 5.3 --bad 5.7"#);
    let text = pages();
    let inline = text
        .split("`gpubisect ")
        .skip(1)
        .filter_map(|rest| rest.split('`').next())
        .filter(|line| line.contains(" -"));
    let lines: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_prefix("$ gpubisect "))
        .chain(inline)
        .collect();
    assert!(lines.len() > 30);
    let mut statuses = String::new();
    for line in lines {
        // These need a real ROCm or the network, or hold a placeholder; their flags are still checked.
        let only_parsed = [
            "compat",
            "resources",
            "rocm install",
            "rocm remove",
            "rocm exec",
            "--good X",
            "--level",
            "--fetch",
            "--available",
            "reduce",
            "--bundle",
            "triton=",
            "pip:",
            "image:",
        ]
        .iter()
        .any(|word| line.contains(word));
        if line != "check --suite" {
            let ran = world.run(&if only_parsed {
                format!("{} --help", line.split(" -- ").next().unwrap())
            } else {
                line.to_string()
            });
            assert!(ran.code < 2, "gpubisect {line}\n{}", ran.err);
            statuses += &format!("{} {line}\n", ran.code);
        }
    }
    insta::assert_snapshot!("documented", statuses);
}
