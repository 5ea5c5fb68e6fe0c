#!/usr/bin/env python3
"""Follows known regressions of ROCm with `gpubisect start --why`, and checks that each reaches its cause.

A case is a folder with a suite. Its key `x-hunt` has the flags of `start`. Its key `x-expect` maps a step of
`why` to a pattern that the step's culprits must match, or `step.field` to a pattern for that field.
A case without `--no-emulate` needs AMD's emulator on PATH, or a gfx942.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parent.parent


def key_of(case: Path, name: str) -> Any:
    """Reads one of the suite's `x-` keys, each of which is a line of JSON."""
    for line in (case / "gpubisect.yaml").read_text().splitlines():
        if line.startswith(f"{name}:"):
            return json.loads(line.removeprefix(f"{name}:"))
    sys.exit(f"{case}/gpubisect.yaml has no {name}")


def hunt(case: Path, program: Path) -> Any:
    """Runs the hunt in a copy of the case, with a database and a work folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copytree(case, home / "project")
        variables = {
            "GPUBISECT_DB": str(home / "results.db"),
            "XDG_CACHE_HOME": str(home / "cache"),
            "XDG_CONFIG_HOME": str(home / "config"),
        }
        command = [str(program), "--json", "start", "--why", *key_of(case, "x-hunt").split()]
        ended = subprocess.run(
            command, cwd=home / "project", env=os.environ | variables, capture_output=True, text=True, check=False
        )
    if ended.returncode != 0:
        print(ended.stderr[-2000:], file=sys.stderr)
    return json.loads(ended.stdout or "{}")


def misses(case: Path, report: Any) -> list[str]:
    """Says what the report has in place of each expectation that it does not meet."""
    steps = {step["step"]: step for finding in report.get("findings", []) for step in finding["why"]}
    missed = []
    for key, pattern in key_of(case, "x-expect").items():
        name, _, field = key.partition(".")
        step = steps.get(name, {"verdict": "not reached", "culprits": []})
        found = str(step.get(field)) if field else " ".join(step["culprits"])
        if step["verdict"] != "culprit" or not re.search(pattern, found):
            missed.append(f"{key} should match {pattern}, and is {step['verdict']}: {found}")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="the cases to follow; all of them if none is named")
    parser.add_argument("--program", type=Path, default=TOP / "target/release/gpubisect")
    arguments = parser.parse_args()
    cases = arguments.cases or [TOP / "examples/blocks", *sorted((TOP / "tests/regressions").iterdir())]
    wrong = 0
    for case in cases:
        start = time.monotonic()
        report = hunt(case, arguments.program.resolve())
        missed = misses(case, report)
        wrong += bool(missed)
        cost = f"{report.get('builds', 0)} builds, {time.monotonic() - start:.0f} s"
        print(f"{case.name} ({cost}): {'; '.join(missed) or 'reached its cause'}", flush=True)
    print(f"{len(cases) - wrong} of {len(cases)} reached their cause")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
