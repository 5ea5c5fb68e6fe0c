#!/usr/bin/env python3
"""The database at one and ten million attempts, and the import of large files.

    cargo build --release && scripts/bench_scale.py [history|tests|import]

One real night of 5,000 tests on 4 archs is recorded. SQL then copies it, a day and a commit apart.
TESTS sets another number of tests, and GPUBISECT_BIN another build.
"""

import os
import sqlite3
import sys
import tempfile
import xml.etree.ElementTree
from collections.abc import Iterable
from pathlib import Path
from time import perf_counter

from benchlib import PROGRAM, make_history, measure

TESTS = int(os.environ.get("TESTS", "5000"))
ARCHS = ["gfx90a", "gfx942", "gfx1030", "gfx1100"]
DAY = 24 * 3600 * 1000

COPY_NIGHT = """
INSERT INTO nights SELECT 'night' || :n, suite, started - :back FROM runs WHERE id = 1;
INSERT INTO runs SELECT NULL, 'run' || :n, command, suite, started - :back, 'night' || :n FROM runs WHERE id = 1;
INSERT INTO contexts SELECT 10 * :n + id, digest || :n, json_set(json, '$.commit', printf('%040x', :n)) FROM contexts WHERE id <= 4;
INSERT INTO attempts SELECT NULL, (SELECT max(id) FROM runs), seq, test_id, 10 * :n + context_id, outcome, signature_id,
    time - :back, micros + 1000000, build_millis, max_rss_kib, measures, kernels_id, basis, round, withdrawn, log_id, series_id
    FROM attempts WHERE run_id = 1 ORDER BY seq
"""


def copy_nights(path: Path, nights: Iterable[int]) -> int:
    """Copies the first night to so many days earlier, and gives the number of attempts."""
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA cache_size = -2000000")
        for back in nights:
            for statement in COPY_NIGHT.split(";"):
                database.execute(statement, {"n": back % 1000, "back": back * DAY})
        return int(database.execute("SELECT count(*) FROM attempts").fetchone()[0])


def tell(words: list[str], repo: Path) -> None:
    os.sync()
    usage = measure([PROGRAM, *words], repo)
    print(f"  {' '.join(words)}: {usage.cpu:.1f} s of CPU, {usage.megabytes:.0f} MB", flush=True)


def history(repo: Path) -> None:
    make_history(repo, 0)
    tests = "".join(f"  t{n}: {{run: /bin/true}}\n" for n in range(TESTS))
    (repo / "gpubisect.yaml").write_text(f"build: 'true'\nnightly: {{archs: [{', '.join(ARCHS)}]}}\ntests:\n{tests}")
    measure([PROGRAM, "nightly"], repo)
    path, copied = repo.parent / "home/gpubisect/results.db", 1
    for nights in (50, 500):
        attempts = copy_nights(path, range(copied, nights))
        copied = nights
        print(f"{attempts} attempts: {path.stat().st_size / attempts:.0f} bytes each")
        peer = ["sqlite3", str(path), "SELECT * FROM results WHERE test = 't250'"]
        for name, command in (("history", [PROGRAM, "history", "t250"]), ("sqlite3, the same rows", peer)):
            print(f"  {name}: {1000 * min(measure(command, repo).cpu for _ in range(5)):.0f} ms of CPU", flush=True)
        for line in ("nightly t1", "export", "report --format csv", "failures --current", "report --support", "report --html ../site"):
            tell(line.split(), repo)


def other_tests(folder: Path) -> None:
    """One test's history, among few other tests and among ten times as many."""
    folder.mkdir()
    for count in (5000, 50_000):
        cases = "".join(f"<testcase name='t{n}'/>" for n in range(count))
        (folder / "a.xml").write_text(f"<testsuite>{cases}</testsuite>")
        database = ["--db", f"{count}.db"]
        measure([PROGRAM, "import", "a.xml", "--rocm", "6.4", "--arch", "gfx90a", *database], folder)
        best = min(measure([PROGRAM, "history", "t2500", *database], folder).wall for _ in range(20))
        print(f"history among {count} tests: {1000 * best:.1f} ms")


def imports(folder: Path) -> None:
    folder.mkdir()
    flags, cases = ["--rocm", "6.4", "--arch", "gfx90a"], 500_000
    with (folder / "lit.log").open("w") as log:
        for n in range(10_000):
            log.write(f"FAIL: S :: t{n}.cpp ({n} of 10000)\n" + f"on ROCm 6.4.3 and gfx90a, test {n}\n" + f"{'output ' * 14}\n" * 1010)
    usage = measure([PROGRAM, "import", "lit.log"], folder)
    print(f"a lit log of {(folder / 'lit.log').stat().st_size / 1e9:.1f} GB: {usage.wall:.0f} s, {usage.megabytes:.0f} MB")
    with (folder / "junit.xml").open("w") as report:
        report.write("<testsuite>\n")
        for n in range(cases):
            body = "<failure message='wrong sum'/>" if n % 100 == 0 else ""
            report.write(f"<testcase classname='S{n // 100}' name='t{n}' time='0.1'>{body}</testcase>\n")
        report.write("</testsuite>\n")
    usage = measure([PROGRAM, "import", "junit.xml", *flags], folder)
    start = perf_counter()
    xml.etree.ElementTree.parse(folder / "junit.xml")
    print(f"JUnit: {cases / usage.wall:.0f} results a second, {usage.megabytes:.0f} MB;", end=" ")
    print(f"Python's ElementTree only parses {cases / (perf_counter() - start):.0f}")


def main() -> None:
    sections = sys.argv[1:] or ["history", "tests", "import"]
    for name, section in (("history", history), ("tests", other_tests), ("import", imports)):
        if name in sections:
            with tempfile.TemporaryDirectory() as scratch:
                section(Path(scratch, "project"))


if __name__ == "__main__":
    main()
