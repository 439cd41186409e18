"""Fetching packages, running things, and keeping what drivers said."""

import hashlib
import json
import os
import random
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[3]
WORK = ROOT / "target/conformance"
CLREDUCE = Path(os.environ.get("CLREDUCE") or ROOT / "target/release/clreduce")
# Many launches share a program here, and no driver bug is being chased.
CACHE = {"POCL_KERNEL_CACHE": "1", "POCL_CACHE_DIR": str(WORK / "pocl")}

Item = TypeVar("Item")
Result = TypeVar("Result")


_apt = threading.Lock()


def _packages(command: str) -> None:
    with _apt:
        subprocess.run(["bash", "-ec", f". scripts/packages.sh; {command}"], cwd=ROOT, check=True)


@cache
def need(*packages: str) -> None:
    """Installs packages at the moment that they are needed, so that a run from the cache needs none."""
    _packages(f"need_packages {' '.join(packages)}")


def build() -> None:
    need("build-essential")
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)


def pocl() -> list[str]:
    """The flags that choose PoCL."""
    need("pocl-opencl-icd")
    return ["--device", "Portable", *(f"--env={key}={value}" for key, value in CACHE.items())]


def cached(shelf: str, key: Sequence[str], compute: Callable[[], Result]) -> Result:
    """The result must be one that JSON can hold."""
    path = WORK / "cache" / shelf / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]}.json"
    if not path.exists():
        text = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(text)
        os.replace(file.name, path)
    result: Result = json.loads(path.read_text())
    return result


def unpacked(package: str) -> Path:
    """Only the OpenCL parts are unpacked: all of piglit is over 2 GB."""
    folder = WORK / package
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if not run("apt-cache", "madison", package).stdout:
            _packages("as_root apt-get update -qq")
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
    done = run(CLREDUCE, "triage", folder, "--out", folder / "out", "-j", jobs, "--time-limit", "1", *pocl(), *flags)
    if done.returncode > 1:
        raise RuntimeError(done.stderr[-2000:])
    kernels = json.loads((folder / "out/index.json").read_text())["kernels"]
    return {Path(kernel["path"]).stem: kernel for kernel in kernels}


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({100 * count / max(total, 1):.1f}%)"
