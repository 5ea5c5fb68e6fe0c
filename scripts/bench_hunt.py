#!/usr/bin/env python3
"""Times one hunt for a commit beside `git bisect run`, on a CMake HIP project and under a real release.

    cargo build --release && gpubisect rocm install 5.7
    GPUBISECT_ROCM_PATH=~/.local/share/gpubisect/rocm scripts/bench_hunt.py [--clone ...]

With no clone, a project is generated. The failure is planted, so that no GPU is needed: a copy of the history gets
one more line in a source of the test's program, which ends the program before `main`, with 1 from the culprit on.
"""

import argparse
import random
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from benchlib import PROGRAM, measure, under

UNITS = 31
COMMITS = 64
# Where the culprit lies, as a share of the history.
CULPRITS = (0.36, 0.64)
CMAKE = """cmake_minimum_required(VERSION 3.21)
project(p LANGUAGES HIP)
enable_testing()
file(GLOB sources *.hip)
add_executable(app ${sources})
add_test(NAME app COMMAND app)
"""
VERDICT = '\n#ifndef __HIP_DEVICE_COMPILE__\nextern "C" void _exit(int);\nstatic int verdict = (_exit({}), 0);\n#endif\n'
IDENTITY = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]


def git(folder: Path, *words: str, given: str = "") -> str:
    ended = subprocess.run(["git", *IDENTITY, *words], cwd=folder, input=given, capture_output=True, text=True, check=True)
    return ended.stdout.strip()


def generate(folder: Path) -> None:
    """One program holds all units, and each commit changes one of them."""
    folder.mkdir()
    git(folder, "init", "-q")
    (folder / "CMakeLists.txt").write_text(CMAKE)
    (folder / "main.hip").write_text("int main() {}\n")
    rng = random.Random(1)
    for commit in range(COMMITS + 1):
        for number in [rng.randrange(UNITS - 1)] if commit else range(UNITS - 1):
            kernel = f"__global__ void k{number}(float* p) {{ p[threadIdx.x] = sinf(p[0]) + {commit}; }}"
            (folder / f"u{number}.hip").write_text(f"#include <hip/hip_runtime.h>\n{kernel}\n")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", str(commit))


def plant(copy: Path, settings: argparse.Namespace, share: float) -> str:
    """Copies the first parents of the range, with the verdict in each. Tags the oldest `good`, and gives the culprit."""
    git(settings.clone, "clone", "-q", "--shared", "--no-checkout", ".", str(copy))
    old, new = (git(settings.clone, "rev-parse", end) for end in settings.range.split(".."))
    originals = [old, *git(copy, "rev-list", "--first-parent", "--reverse", f"{old}..{new}").split()]
    culprit = round(share * len(originals))
    source = str(settings.folder / settings.source)
    commits: list[str] = []
    for position, original in enumerate(originals):
        text = git(copy, "show", f"{original}:{source}") + VERDICT.format(int(position >= culprit))
        git(copy, "read-tree", original)
        git(copy, "update-index", "--cacheinfo", "100644", git(copy, "hash-object", "-w", "--stdin", given=text), source)
        parents = ["-p", commits[-1]] if commits else []
        commits.append(git(copy, "commit-tree", git(copy, "write-tree"), *parents, "-m", str(position)))
    git(copy, "tag", "good", commits[0])
    git(copy, "checkout", "-qfB", "planted", commits[-1])
    print(f"The culprit is commit {culprit} of {len(commits) - 1}.", flush=True)
    return commits[culprit]


def time_gpubisect(top: Path, settings: argparse.Namespace, culprit: str) -> None:
    hunt = shlex.join([PROGRAM, "start", "--good", "good", "--bad", "HEAD", "--rocm", settings.rocm, settings.test])
    folder = shlex.quote(str(settings.folder))
    log = top.parent / "ours"
    usage = measure(["sh", "-c", f"cd {folder} && {hunt} >{log} 2>&1"], top)
    text = log.read_text()
    if f"began at commit {culprit[:10]}" not in text:
        raise SystemExit(f"gpubisect did not name {culprit}:\n{text}")
    caches = "home/gpubisect/ccache"
    measure(under(settings.rocm, f"for cache in ../{caches} ../{caches}/build-*; do ccache -d $cache --print-stats; done >../counts"), top)
    counts = [line.split() for line in (top.parent / "counts").read_text().splitlines()]
    compiles = sum(int(count) for name, count in counts if name == "cache_miss")
    builds = re.findall(r"^bisection 1: (\d+) builds", text, re.MULTILINE)[0]
    print(f"{'gpubisect':32} {usage.wall:5.0f} s {compiles:4} compiles {builds:>3} builds", flush=True)


def time_git(top: Path, settings: argparse.Namespace, culprit: str) -> None:
    """Git's user configures with the options that `init` wrote, and keeps one build folder."""
    suite = (top / settings.folder / "gpubisect.yaml").read_text()
    options = [f'"{line.removeprefix("    - ")}"' for line in suite.splitlines() if line.startswith("    - -D")]
    options += [f"-D{name}=gfx90a" for name in ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS")]
    configure = f"cmake -S {shlex.quote(str(settings.folder))} -B ../build {' '.join(options)}"
    for name, target, tests_ends in (
        ("git bisect run", "all", False),
        ("the same, with both ends tested", "all", True),
        ("the same, with one target", settings.target or settings.test, False),
    ):
        build = f"[ -e ../build ] || {configure}; cmake --build ../build -j$(nproc) --target {target} -- -k; echo Probed"
        step = f"{{ {build}; }} >>../log 2>&1; ctest --test-dir ../build --no-tests=error -R '^{settings.test}$' || exit 1"
        script = f"git bisect start HEAD good && git bisect run sh -c {shlex.quote(step)}"
        script += f" && [ $(git rev-parse bisect/bad) = {culprit} ] && git bisect reset"
        if tests_ends:
            script = f"git checkout -q good && ({step}) && git checkout -q - && ! ({step}) && {script}"
        usage = measure(under(settings.rocm, f"rm -rf ../build ../log && {script}"), top)
        log = (top.parent / "log").read_text()
        print(f"{name:32} {usage.wall:5.0f} s {log.count('] Building '):4} compiles {log.count('Probed'):3} builds", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clone", type=Path, help="a project's repository, which is only read")
    parser.add_argument("--range", default=f"HEAD~{COMMITS}..HEAD")
    parser.add_argument("--folder", type=Path, default=Path(), help="the folder of the top CMakeLists.txt")
    parser.add_argument("--test", default="app", help="a CTest test")
    parser.add_argument("--target", help="its target, if that has another name")
    parser.add_argument("--source", default="main.hip", help="a source of its program, from that folder")
    parser.add_argument("--option", action="append", default=[], help="one more option for CMake")
    parser.add_argument("--rocm", default="5.7")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not settings.clone:
            settings.clone = Path(scratch, "generated")
            generate(settings.clone)
        for share in CULPRITS:
            top = Path(scratch, str(share), "project")
            culprit = plant(top, settings, share)
            subprocess.run([PROGRAM, "init"], cwd=top / settings.folder, capture_output=True, check=True)
            suite = top / settings.folder / "gpubisect.yaml"
            more = "".join(f"    - {option}\n" for option in settings.option)
            suite.write_text(suite.read_text().replace("  options:\n", f"  options:\n{more}"))
            time_gpubisect(top, settings, culprit)
            time_git(top, settings, culprit)


if __name__ == "__main__":
    main()
