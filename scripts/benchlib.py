"""What the benchmark scripts share."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAM = os.environ.get("GPUBISECT_BIN") or str(Path(__file__).resolve().parent.parent / "target/release/gpubisect")


@dataclass
class Usage:
    """Of a command and all that it waited for."""

    wall: float
    cpu: float
    megabytes: float


def measure(command: list[str], folder: Path, codes: tuple[int, ...] = (0,)) -> Usage:
    """Runs a command in a folder that also holds all of gpubisect's state."""
    homes = {f"XDG_{sort}_HOME": str(folder.parent / "home") for sort in ("DATA", "CACHE", "CONFIG")}
    env = {"GPUBISECT_ROCM_PATH": "", **os.environ, **homes}
    env.pop("GPUBISECT_DB", None)
    # A child inherits this process's peak memory, so a small one in between takes the measure.
    note = folder.parent / "peak"
    start = time.perf_counter()
    command = ["/usr/bin/time", "-f", "%M", "-o", str(note), *command]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in codes:
        raise SystemExit(f"{' '.join(command)} exited with {os.waitstatus_to_exitcode(status)}")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, int(note.read_text().split()[-1]) / 1024)


def under(release: str, script: str) -> list[str]:
    """The command that runs shell text under a release of ROCm."""
    return [PROGRAM, "rocm", "exec", release, "--", "sh", "-c", script]


def make_history(folder: Path, last: int, files: int = 0) -> None:
    """Commits 0 to `last`, each with its number in the file `n`, beside `files` that never change."""
    parts = []
    for n in range(last + 1):
        parts.append(f"commit refs/heads/main\ncommitter bench <bench@example.invalid> {n} +0000\ndata <<.\n{n}\n.\n")
        names = ["n"] + [f"d{at // 100}/f{at}" for at in range(files if n == 0 else 0)]
        parts.extend(f"M 644 inline {name}\ndata <<.\n{n if name == 'n' else name}\n.\n" for name in names)
    folder.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=folder, check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input="".join(parts), text=True, check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=folder, check=True)
