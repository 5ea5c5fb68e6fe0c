#!/usr/bin/env python3
"""What gpubisect costs under real ROCm releases, each time beside the tool that one would use without it.

    cargo build --release && gpubisect rocm install 5.7 6.4
    GPUBISECT_ROCM_PATH=~/.local/share/gpubisect/rocm scripts/bench_rocm.py [reduce|emulator]

`reduce` needs cvise on PATH, and `emulator` needs rocjitsu. That must lie outside /opt, which a root hides.
"""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchlib import PROGRAM, measure, under

# From clang 19 on, `template` must be followed by arguments.
REFUSED = "template <class T> int call(T own) { return own.template get(1); }\n"
MESSAGE = "a template argument list is expected"
# Plain C-Vise is stopped once it has had so many times our time.
PEERS_PATIENCE = 5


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
    sections: dict[str, Callable[[Path], None]] = {"reduce": reduce, "emulator": emulator}
    for name in sys.argv[1:] or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](Path(scratch, "project"))


if __name__ == "__main__":
    main()
