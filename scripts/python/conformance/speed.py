"""The CPU time of `lint`, beside that of Oclgrind with its race and uninitialised checks."""

import json
import math
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from . import clsmith
from .common import CLREDUCE, cached, need, run
from .interpreter import BARE, INTERPRETER

KERNELS = Path(__file__).parent / "kernels"
CHECKS = ("DATA_RACES", "UNINITIALIZED", "NUM_THREADS")
OCLGRIND = ["--driver", "/usr/lib/oclgrind/liboclgrind-rt-icd.so", *(f"--env=OCLGRIND_{name}=1" for name in CHECKS)]
PATIENCE = ["--timeout", "120"]
# Oclgrind's time for a CLSmith launch: long enough that starting up does not count.
LEAST_SECONDS, AIMED_SECONDS, MOST_SECONDS = 5, 8, 20
CLSMITH_KERNELS = 6
# A run of a tenth of a second is at the mercy of the machine, so the median of these is taken.
LINT_RUNS = 5
# CLSmith's smaller kernels do next to nothing.
LEAST_CLSMITH_BYTES = 20_000


class Usage(NamedTuple):
    status: int
    output: str
    cpu: float
    seconds: float
    megabytes: float


class Launch(NamedTuple):
    kernel: Path
    flags: list[str]
    oclgrind_cpu: float


def _usage(*arguments: str | Path, env: dict[str, str] | None = None) -> Usage:
    done = run(sys.executable, Path(__file__).with_name("usage.py"), CLREDUCE, *arguments, env=env)
    return Usage(*json.loads(done.stdout))


def _machine() -> str:
    return " ".join(re.findall(r"model name.*", Path("/proc/cpuinfo").read_text())[:1]) + platform.machine()


def _oclgrind(kernel: Path, flags: list[str], options: str) -> Usage:
    def ask() -> Usage:
        need("oclgrind")
        return _usage("run", kernel, *flags, *PATIENCE, *OCLGRIND, f"--options={options}")

    files = (path.read_text() for path in (kernel, kernel.with_suffix(".toml")) if path.exists())
    return Usage(*cached("oclgrind", [_machine(), *files, *flags, options], ask))


def _own(kind: str, options: str) -> Iterator[Launch]:
    for kernel in sorted((KERNELS / kind).glob("*.cl")):
        usage = _oclgrind(kernel, [], options)
        if usage.status != 0:
            raise RuntimeError(f"Oclgrind does not run {kernel}:\n{usage.output}")
        yield Launch(kernel, [], usage.cpu)


def _sized(kernel: Path, options: str) -> Launch | None:
    """Keeps the kernel's group size, and takes as many groups as Oclgrind runs in some seconds."""
    recorded = re.match(r"//.* -l (\d+)(\S*)", kernel.read_text())
    groups = 1
    while recorded:
        flags = ["--global", f"{int(recorded[1]) * groups}{recorded[2]}"]
        usage = _oclgrind(kernel, flags, options)
        if usage.status != 0 or usage.cpu > MOST_SECONDS:
            break
        if usage.cpu >= LEAST_SECONDS:
            return Launch(kernel, flags, usage.cpu)
        groups = math.ceil(groups * AIMED_SECONDS / usage.cpu)
    return None


def _generated(folder: Path, driver: str | None, options: str) -> Iterator[Launch]:
    """Smallest seed first, which takes the modes in turn where they were generated in turn."""
    large = [kernel for kernel in clsmith.kernels(folder) if kernel.stat().st_size >= LEAST_CLSMITH_BYTES]
    large.sort(key=lambda kernel: [int(seed) for seed in re.findall(r"// Seed: (\d+)", kernel.read_text())])
    ending = (kernel for kernel in large if clsmith.drivers_result(kernel, driver) is not None)
    return islice(filter(None, (_sized(kernel, options) for kernel in ending)), CLSMITH_KERNELS)


def _lint(kernel: Path, flags: list[str]) -> Usage | None:
    """`None` unless it is clean, since a run that stops at a fault or a gap has not done the work."""
    arguments = ["lint", str(kernel), *flags, *PATIENCE, *INTERPRETER]
    usage = sorted((_usage(*arguments, env=BARE) for _ in range(LINT_RUNS)), key=lambda one: one.cpu)[LINT_RUNS // 2]
    if usage.status != 0:
        print(f"  {kernel.stem}: not clean: {usage.output[:300]!r}\n    {shlex.join([str(CLREDUCE), *arguments])}")
    return usage if usage.status == 0 else None


def _ratios(launches: Iterator[Launch]) -> Iterator[float]:
    for kernel, flags, theirs in launches:
        if ours := _lint(kernel, flags):
            ratio = theirs / ours.cpu
            print(f"  {' '.join([kernel.stem, *flags])}: {ours.cpu:.3f} s against {theirs:.1f} s, 1/{ratio:.0f}")
            yield ratio


def measure(sample: int | None, folder: Path | None, driver: str | None, options: str) -> None:
    classes = {kind: _own(kind, options) for kind in ("compute", "barriers")}
    if folder:
        classes["clsmith"] = _generated(folder, driver, options)
    means = []
    for kind, launches in classes.items():
        if ratios := list(_ratios(islice(launches, sample))):
            means.append(geometric_mean(ratios))
            print(f"speed: {kind}: 1/{means[-1]:.0f} of Oclgrind's CPU time, over {len(ratios)} kernels", flush=True)
    if means:
        print(
            f"speed: over {len(means)} of {len(classes)} classes, each weighing the same: 1/{geometric_mean(means):.0f}"
        )
    if wide := _lint(KERNELS / "wide/blend.cl", []):
        print(f"speed: 4 million items in {wide.seconds:.1f} s ({wide.cpu:.1f} s of CPU) and {wide.megabytes:.0f} MB")
