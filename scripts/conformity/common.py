"""Fetching packages, and running things."""

import json
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target/conformance"
CLREDUCE = ROOT / "target/release/clreduce"
# Many launches share a program here, and no driver bug is being chased.
CACHE = {"POCL_KERNEL_CACHE": "1", "POCL_CACHE_DIR": str(WORK / "pocl")}
POCL = ["--device", "Portable", *(f"--env={key}={value}" for key, value in CACHE.items())]

Item = TypeVar("Item")
Result = TypeVar("Result")


def unpacked(package: str) -> Path:
    """Only the OpenCL parts are unpacked: all of piglit is over 2 GB."""
    folder = WORK / package
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        wanted = "'*.cl' '*.h' '*.inc' '*/cl-program-tester' '*/libpiglitutil*'"
        # tar complains of each pattern that a package has no file for.
        subprocess.run(
            f"dpkg --fsys-tarfile *.deb | tar -x --wildcards {wanted} 2>/dev/null; rm *.deb", shell=True, cwd=folder
        )
        (folder / "done").touch()
    return folder


def run(*command: str | Path, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment, stdin=subprocess.DEVNULL
    )


def each(work: Callable[[Item], Result], items: Sequence[Item], sample: int | None) -> list[Result]:
    """With `sample`, the same few items on every run."""
    chosen = random.Random(0).sample(items, sample) if sample and sample < len(items) else items
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, chosen))


def new_folder(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def triage(folder: Path, *flags: str) -> dict[str, dict[str, Any]]:
    """What `check` says of each kernel in a folder, by its stem. Triage is the same test on warm workers."""
    jobs = str(2 * (os.cpu_count() or 1))
    done = run(CLREDUCE, "triage", folder, "--out", folder / "out", "-j", jobs, "--time-limit", "1", *POCL, *flags)
    if done.returncode > 1:
        raise RuntimeError(done.stderr[-2000:])
    kernels = json.loads((folder / "out/index.json").read_text())["kernels"]
    return {Path(kernel["path"]).stem: kernel for kernel in kernels}


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({100 * count / max(total, 1):.1f}%)"
