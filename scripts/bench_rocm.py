#!/usr/bin/env python3
"""What gpubisect costs under real ROCm releases, each time beside the tool that one would use without it.

    cargo build --release && gpubisect rocm install 5.7 6.4
    GPUBISECT_ROCM_PATH=~/.local/share/gpubisect/rocm scripts/bench_rocm.py [compiles|reduce|emulator]

`reduce` needs cvise on PATH, and `emulator` needs rocjitsu.
"""

import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchlib import PROGRAM, measure

UNITS = 31
COMMITS = 64
# One in each half of the history, since the good end is built only for the older.
CULPRITS = (41, 23)
CMAKE = """cmake_minimum_required(VERSION 3.21)
project(p LANGUAGES HIP)
file(GLOB sources *.hip)
add_executable(app ${sources})
"""
BUILD = "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_HIP_ARCHITECTURES=gfx90a && ninja -C build -j$(nproc)"

# From clang 19 on, `template` must be followed by arguments.
REFUSED = "template <class T> int call(T own) { return own.template get(1); }\n"
MESSAGE = "a template argument list is expected"
# Plain C-Vise is stopped once it has had so many times our time.
PEERS_PATIENCE = 5


def under(release: str, script: str) -> list[str]:
    return [PROGRAM, "rocm", "exec", release, "--", "sh", "-c", script]


def unit(number: int, version: int) -> str:
    kernel = f"__global__ void k{number}(float* p) {{ p[threadIdx.x] = sinf(p[0]) + {version}; }}"
    return f"#include <hip/hip_runtime.h>\n{kernel}\n"


def make_project(folder: Path, culprit: int) -> None:
    """Each commit changes one unit. The culprit's is the one with `main`."""
    folder.mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    (folder / "CMakeLists.txt").write_text(CMAKE)
    (folder / ".gitignore").write_text("build\n")
    rng = random.Random(1)
    for commit in range(COMMITS + 1):
        (folder / "main.hip").write_text(f"int main() {{ return {int(commit >= culprit)}; }}\n")
        for number in [rng.randrange(UNITS - 1)] if commit else range(UNITS - 1):
            (folder / f"u{number}.hip").write_text(unit(number, commit))
        script = f"git add . && git -c user.name=bench -c user.email=bench@example.invalid commit -qm {commit}"
        subprocess.run(["sh", "-c", script], cwd=folder, check=True)


def compiles(folder: Path) -> None:
    for culprit in CULPRITS:
        print(f"The culprit is commit {culprit} of {COMMITS}.")
        count_compiles(folder / str(culprit) / "project", culprit)


def count_compiles(folder: Path, culprit: int) -> None:
    make_project(folder, culprit)
    old = f"HEAD~{COMMITS}"
    ours = measure([PROGRAM, "start", "--good", old, "--bad", "HEAD", "--rocm", "5.7", "--build", BUILD, "--", "build/app"], folder)
    measure(under("5.7", "ccache --dir ../home/gpubisect/ccache --print-stats >../counts"), folder)
    counts = dict(line.split() for line in (folder.parent / "counts").read_text().splitlines())
    builds = sum(int(counts[name]) for name in ("cache_miss", "preprocessed_cache_hit", "direct_cache_hit")) // UNITS
    print(f"gpubisect: {counts['cache_miss']} compiles in {builds} builds, {ours.wall:.0f} s", flush=True)

    step = f"({BUILD}) >>../log && build/app"
    search = f"git bisect start HEAD {old} && git bisect run sh -c {shlex.quote(step)} && git bisect reset"
    ends = f"git checkout -q {old} && {step} && git checkout -q - && ! ({step})"
    for name, script in (("git bisect run", search), ("the same, after testing both ends", f"{ends} && {search}")):
        theirs = measure(under("5.7", f"rm -rf build ../log && {script}"), folder)
        log = (folder.parent / "log").read_text()
        print(f"{name}: {log.count('Building HIP')} compiles in {log.count('Linking HIP')} builds, {theirs.wall:.0f} s", flush=True)


def lines_of(file: Path) -> int:
    return sum(bool(line.strip()) for line in file.read_text().splitlines())


def reduce(folder: Path) -> None:
    folder.mkdir()
    kernels = [f"__global__ void k{n}(float* p) {{\n  int i = threadIdx.x;\n  p[i] += {n};\n}}\n" for n in range(100)]
    (folder / "k.hip").write_text("".join(["#include <hip/hip_runtime.h>\n", *kernels[:60], REFUSED, *kernels[60:]]))
    (folder / "gpubisect.yaml").write_text("tests: {k: {kernel: k.hip, needs: build}}")
    measure([PROGRAM, "start", "--good", "5.7", "--bad", "6.4"], folder)
    ours = measure([PROGRAM, "reduce", "--output", "../small"], folder)
    print(f"gpubisect: {lines_of(folder / 'k.hip')} lines to {lines_of(folder.parent / 'small/repro.hip')} in {ours.wall:.0f} s", flush=True)

    measure(under("5.7", "hipcc -E -P --cuda-host-only k.hip -o whole.cpp"), folder)
    before = lines_of(folder / "whole.cpp")
    check = "-fsyntax-only -Wno-invalid-constexpr --cuda-host-only -nogpulib -nogpuinc -x hip-cpp-output whole.cpp"
    bad = shlex.join(under("6.4", f"$HIPCXX {check} -ferror-limit=0 2>&1 | grep -q '{MESSAGE}'"))
    good = shlex.join(under("5.7", f"$HIPCXX {check}"))
    (folder / "judge").write_text(f"#!/bin/sh\n{bad} && {good}\n")
    (folder / "judge").chmod(0o755)
    measure(["./judge"], folder)
    limit = str(PEERS_PATIENCE * ours.wall)
    theirs = measure(["timeout", "--signal=INT", limit, "cvise", "--skip-key-off", "judge", "whole.cpp"], folder, codes=(0, 124))
    print(f"cvise:     {before} lines to {lines_of(folder / 'whole.cpp')} in {theirs.wall:.0f} s")


def emulator(folder: Path) -> None:
    folder.mkdir()
    program = Path(shutil.which("rocjitsu") or sys.exit("rocjitsu is not on PATH")).resolve()
    configs = (program.parent.parent / "share/rocjitsu/configs").glob("*kmd*.json")
    stock = min((file for file in configs if "90402" in file.read_text()), key=lambda file: len(file.name))
    run = [PROGRAM, "run", "--rocm", "6.4", "--arch", "gfx942"]
    measure([*run, "--no-emulate", "--level", "0"], folder, codes=(1,))
    ways = {"gpubisect": ["--emulate"], "stock config": ["--launcher", f"{program} --config {stock} --"]}
    for name, flags in ways.items():
        # The first run compiles the device probe.
        one = min(measure([*run, *flags, "Unit_ballot"], folder).wall for _ in range(2))
        sweep = measure([*run, *flags, "--level", "0"], folder, codes=(0, 1)).wall
        print(f"{name:12}: the probe and one test {one:.1f} s, the quick set {sweep:.1f} s", flush=True)


def main() -> None:
    sections: dict[str, Callable[[Path], None]] = {"compiles": compiles, "reduce": reduce, "emulator": emulator}
    for name in sys.argv[1:] or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](Path(scratch, "project"))


if __name__ == "__main__":
    main()
