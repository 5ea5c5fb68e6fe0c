#!/usr/bin/env python3
"""What gpubisect costs per test beside CTest and lit, and per step beside `git bisect run`.

    cargo build --release && scripts/bench_speed.py [tests|steps]    (needs ctest and lit on PATH)
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchlib import PROGRAM, make_history, measure

STEPS = 6


def per_test(folder: Path, count: int) -> None:
    (folder / "lit").mkdir(parents=True)
    (folder / "ours").mkdir()
    (folder / "rocm/.info").mkdir(parents=True)
    (folder / "rocm/.info/version").write_text("6.4.3")
    names = [f"t{n}" for n in range(count)]
    (folder / "CTestTestfile.cmake").write_text("".join(f"add_test({name} /bin/true)\n" for name in names))
    (folder / "ours/gpubisect.yaml").write_text("tests:\n" + "".join(f"  {name}: {{run: /bin/true}}\n" for name in names))
    (folder / "lit/lit.cfg").write_text("import lit.formats\nconfig.suffixes = ['.t']\nconfig.test_format = lit.formats.ShTest()")
    for name in names:
        (folder / f"lit/{name}.t").write_text("RUN: /bin/true\n")
    commands = {
        "gpubisect": ([PROGRAM, "run"], folder / "ours"),
        "gpubisect, under an install": (["env", f"GPUBISECT_ROCM_PATH={folder}/rocm", PROGRAM, "run"], folder / "ours"),
        "CTest": (["ctest"], folder),
        "lit": (["lit", "-j1", "lit"], folder),
    }
    for tool, (command, where) in commands.items():
        usage = measure(command, where)
        print(f"{count:6} tests, {tool:28} {1000 * usage.cpu / count:.2f} ms of CPU a test, {usage.wall:.1f} s in all", flush=True)


def per_step(repo: Path) -> None:
    make_history(repo, 2**STEPS, files=50_000)
    test, old = "[ $(cat n) -lt 23 ]", f"main~{2**STEPS}"
    ours = [PROGRAM, "start", "--deterministic", "--fresh", "--good", old, "--bad", "main"]
    commands = {
        "gpubisect": ([*ours, "--", test], STEPS + 2),
        "gpubisect --incremental": ([*ours, "--incremental", "--", test], STEPS + 2),
        "the same, with its tree made": ([*ours, "--incremental", "--", test], STEPS + 2),
        "git bisect run": (["sh", "-c", f"git bisect start main {old} && git bisect run sh -c '{test}'"], STEPS),
    }
    for tool, (command, steps) in commands.items():
        print(f"50,000 files, {tool:30} {measure(command, repo).wall / steps:.2f} s a step", flush=True)


def main() -> None:
    sections = sys.argv[1:] or ["tests", "steps"]
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 10_000) if "tests" in sections else ():
            per_test(Path(scratch, "suite"), count)
            shutil.rmtree(Path(scratch, "suite"))
        if "steps" in sections:
            per_step(Path(scratch, "repo"))


if __name__ == "__main__":
    main()
