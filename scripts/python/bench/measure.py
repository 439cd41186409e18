"""Runs one reducer under a cap, and watches its time and memory from outside."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.25


@dataclass
class Usage:
    started: float
    seconds: float
    finished: bool
    peak_bytes: int
    own_peak_bytes: int
    own_cpu_seconds: float


def _family(mark: bytes) -> dict[int, list[str]]:
    """The /proc stat fields of each process that inherited `mark` in its environment."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "stat").read_text().rpartition(")")[2].split()
    return found


def _share_of_memory(pid: int) -> int:
    """In bytes. A page that several processes map counts in part for each."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
    return 0


def measure(
    command: list[str], folder: Path, env: dict[str, str], cap: float, tick: Callable[[], None] = lambda: None
) -> Usage:
    page, hertz = os.sysconf("SC_PAGE_SIZE"), os.sysconf("SC_CLK_TCK")
    mark = f"BENCH_RUN={folder}".encode()
    usage = Usage(time.time(), cap, False, 0, 0, 0.0)
    with (folder / "log").open("wb") as log:
        environment = {**os.environ, **env, "BENCH_RUN": str(folder), "TMPDIR": str(folder)}
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        while time.time() - usage.started < cap:
            with contextlib.suppress(subprocess.TimeoutExpired):
                if process.wait(SAMPLE_SECONDS) != 0:
                    raise RuntimeError((folder / "log").read_text()[-2000:])
                usage.seconds, usage.finished = time.time() - usage.started, True
                break
            family = _family(mark)
            usage.peak_bytes = max(usage.peak_bytes, sum(map(_share_of_memory, family)))
            if own := family.get(process.pid):
                usage.own_peak_bytes = max(usage.own_peak_bytes, int(own[21]) * page)
                usage.own_cpu_seconds = (int(own[11]) + int(own[12])) / hertz
            tick()
    finally:
        while family := _family(mark):
            for pid in family:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(SAMPLE_SECONDS)
        process.wait()
    return usage
