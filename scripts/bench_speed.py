#!/usr/bin/env python3
"""What gpubisect costs per test beside CTest and lit, and per step beside `git bisect run`.

    cargo build --release && scripts/bench_speed.py [tests|steps]    (needs ctest and lit on PATH)
    GPUBISECT_ROCM_PATH=... scripts/bench_speed.py kernels    (a cold sweep, with and without `precompile`)
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from benchlib import PROGRAM, make_history, measure

STEPS = 6
# A kernel set's digest covers each kernel's resources and machine code.
WHAT_WAS_MADE = """
SELECT test, rocm, r.outcome, signature, digest
FROM results r JOIN attempts a USING (id) LEFT JOIN kernel_sets k ON k.id = a.kernels_id
"""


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
    ours = [PROGRAM, "start", "--deterministic", "--fresh", "--build", "true", "--good", old, "--bad", "main"]
    bisect = f"git bisect start main {old} && git bisect run sh -c '{test}'"
    commands = {
        "gpubisect": [*ours, "--", test],
        "gpubisect --incremental=false": [*ours, "--incremental=false", "--", test],
        "git bisect run": ["sh", "-c", bisect],
        "the same, in a new worktree": ["sh", "-c", f"git worktree add --detach ../new && cd ../new && {bisect}"],
    }
    for tool, command in commands.items():
        # Git is slow until its index is newer than its files, as it is in any tree that has been in use.
        subprocess.run(["git", "status", "--short"], cwd=repo, check=True)
        # So that no tool waits for the disk to take in the files of the one before.
        os.sync()
        print(f"50,000 files, {tool:32} {measure(command, repo).wall:.2f} s for the whole search", flush=True)


def cold_sweep(folder: Path) -> None:
    for name in ("suites", "kernels"):
        shutil.copytree(Path(__file__).resolve().parent.parent / name, folder / name)
    lines = (folder / "suites/kernels.yaml").read_text().splitlines(keepends=True)
    (folder / "suites/plain.yaml").write_text("".join(line for line in lines if not line.startswith("precompile:")))
    made = []
    for suite in ("plain", "kernels"):
        database = folder.parent / f"{suite}.db"
        command = [PROGRAM, "run", "--rocm", "all", "--suite", f"suites/{suite}.yaml", "--db", str(database), "--rebuild"]
        usage = measure(command, folder, codes=(0, 1))
        with sqlite3.connect(database) as results:
            made.append(set(results.execute(WHAT_WAS_MADE)))
        print(f"{suite}.yaml: {len(made[-1])} results in {usage.wall:.0f} s, {usage.cpu:.0f} s of CPU", flush=True)
    print("outcomes, signatures or kernels differ for:", sorted(row[:2] for row in made[1] - made[0]) or "none")


def main() -> None:
    sections = sys.argv[1:] or ["tests", "steps"]
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 10_000) if "tests" in sections else ():
            per_test(Path(scratch, "suite"), count)
            shutil.rmtree(Path(scratch, "suite"))
        if "steps" in sections:
            per_step(Path(scratch, "repo"))
        if "kernels" in sections:
            cold_sweep(Path(scratch, "kernels"))


if __name__ == "__main__":
    main()
