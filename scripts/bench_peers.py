#!/usr/bin/env python3
"""Runs real `git bisect` and real git-bayesect on the cases of benches/search.rs, then that too.

    pip install git-bayesect && scripts/bench_peers.py [TRIALS]
"""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
from benchlib import make_history
from git_bayesect import Bisector

COMMITS = 1024
RATES = [(0.0, 1.0), (0.0, 0.5), (0.0, 0.3), (0.0, 0.1), (0.05, 0.5), (0.1, 0.9), (0.3, 0.3)]
# git-bayesect's own default. It has no verdict of "no change", so it is stopped in the end.
CONFIDENCE = 0.95
MOST_RUNS = 2000

# The commit that was blamed, the builds apart from the ends, and the runs.
Result = tuple[int | None, int, int]


def culprit_of(seed: int) -> int:
    return 1 + seed * 2654435761 % 2**32 * COMMITS // 2**32


def failures(seed: int, rates: tuple[float, float]) -> list[bool]:
    """What a single run shows at each commit."""
    rng = random.Random(seed)
    return [rng.random() < rates[n >= culprit_of(seed)] for n in range(COMMITS + 1)]


def git_bisect(repo: Path, seed: int, rates: tuple[float, float]) -> Result:
    (repo / "failing").write_text("".join(f"{n}\n" for n, fails in enumerate(failures(seed, rates)) if fails))
    script = f"git bisect start main main~{COMMITS} && git bisect run sh -c '! grep -qxf n failing'"
    output = subprocess.run(["sh", "-c", script], cwd=repo, capture_output=True, text=True, check=True).stdout
    runs = output.count("running ")
    return int(re.findall(r"^    (\d+)$", output, re.MULTILINE)[0]), runs, runs


def bayesect(_repo: Path, seed: int, rates: tuple[float, float]) -> Result:
    rng, built = random.Random(seed), set()
    # Its index 0 is the newest commit.
    bisector = Bisector([1.0] * (COMMITS + 1))
    for runs in range(1, MOST_RUNS + 1):
        index = bisector.select()
        built.add(index)
        bisector.record(index, rng.random() < rates[COMMITS - index >= culprit_of(seed)])
        if bisector.distribution.max() >= CONFIDENCE:
            return COMMITS - int(bisector.distribution.argmax()), len(built - {0, COMMITS}), runs
    return None, len(built - {0, COMMITS}), MOST_RUNS


def main() -> None:
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    numpy.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        make_history(repo, COMMITS)
        for peer in (git_bisect, bayesect):
            for rates in RATES:
                results = [peer(repo, seed, rates) for seed in range(trials)]
                blames = [blamed == culprit_of(seed) and rates[0] < rates[1] for seed, (blamed, _, _) in enumerate(results)]
                right, named = sum(blames), sum(blamed is not None for blamed, _, _ in results)
                builds, runs = sum(result[1] for result in results), sum(result[2] for result in results)
                print(
                    f"{peer.__name__:10} rates {rates[0]}, {rates[1]}: right {right / trials:.0%}, wrong {(named - right) / trials:.0%},",
                    f"builds {builds / trials:.1f}, cost {(runs + 100 * builds) / trials:.0f}",
                    flush=True,
                )
    subprocess.run(["cargo", "bench", "-q", "--bench", "search", "--", "2000", "rates"], check=True)


if __name__ == "__main__":
    main()
