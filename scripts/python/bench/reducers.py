"""How each reducer is started on a case, and what is recorded of its run."""

import json
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .cases import CLANG, Case
from .measure import Usage, measure

HERE = Path(__file__).parent
CURVE_POINTS = 60
POSTABLE_TOKENS = 250


@dataclass
class Setup:
    clreduce: Path
    earlier: Path | None
    libraries: dict[str, str]
    jobs: int
    cap: float


@dataclass
class Run:
    tokens: int
    seconds: float
    finished: bool
    seconds_to_250: float | None
    variants: int
    builds: int
    peak_bytes: int
    own_peak_bytes: int
    own_cpu_seconds: float
    curve: list[tuple[float, int]]
    kernel: str
    launch: str


def side_flags(case: Case, setup: Setup) -> list[str]:
    flags = ["--oracle", case.oracle, "--driver", setup.libraries[case.driver]]
    flags += ["--ref-driver", setup.libraries[case.against]] if case.against else []
    return flags + [word for key, value in case.env.items() for word in ("--env", f"{key}={value}")]


def run(reducer: str, case: Case, setup: Setup) -> Run:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        (folder / "seen").mkdir()
        if executable := {"clreduce": setup.clreduce, "earlier": setup.earlier}.get(reducer):
            return _run_clreduce(executable, case, setup, folder)
        return _run_peer(reducer, case, setup, folder)


def _run_clreduce(executable: Path, case: Case, setup: Setup, folder: Path) -> Run:
    out = folder / "out"

    def keep_best() -> None:
        if (out / "reduced.cl").exists():
            shutil.copy(out / "reduced.cl", folder / "seen" / f"{time.time()}.cl")

    command = [
        str(executable),
        str(case.kernel),
        *side_flags(case, setup),
        "-j",
        str(setup.jobs),
        "--out",
        str(out),
    ]
    usage = measure(command, folder, {}, setup.cap, keep_best)
    if not (out / "reduced.cl").exists():
        return _record(case, folder, usage, 0, 0, case.folder / "kernel.toml")
    shutil.copy(out / "reduced.cl", folder / "seen" / f"{usage.started + usage.seconds}.cl")
    # A run that meets the cap is killed before it writes this.
    result = json.loads((out / "result.json").read_text()) if usage.finished else dict(variants=0, builds=0)
    return _record(case, folder, usage, result["variants"], result["builds"], out / "reduced.toml")


def _run_peer(reducer: str, case: Case, setup: Setup, folder: Path) -> Run:
    shutil.copyfile(case.kernel, folder / "kernel.cl")
    script = shutil.copy(HERE / "interesting.sh", folder)
    (folder / "plan").write_bytes(case.plan())
    subprocess.run(["cc", "-O2", HERE / "launcher.c", "-lOpenCL", "-o", folder / "launcher"], check=True)
    for side, driver in dict(tested=case.driver, reference=case.against or case.driver, oclgrind="oclgrind").items():
        (folder / side).mkdir()
        (folder / side / "only.icd").write_text(setup.libraries[driver] + "\n")
    env = dict(case.env, BENCH=str(folder), CLANG=CLANG, ORACLE=case.oracle, VERDICT=case.verdict, OPTIONS=case.options)
    # Long enough for a cold build, and no longer: under `hang` every success waits this out.
    env["LIMIT"] = str(8 + case.kernel.stat().st_size // 5000 * (case.oracle != "hang"))
    jobs = str(setup.jobs)
    command = {
        "cvise": ["cvise", "-n", jobs, "--tidy"],
        "shrinkray": ["shrinkray", "--parallelism", jobs, "--ui", "basic", "--no-llm", "--timeout", "300"],
    }[reducer] + [str(script), "kernel.cl"]
    usage = measure(command, folder, env, setup.cap)
    if not any((folder / "seen").iterdir()):
        raise RuntimeError(f"{case.name} does not pass the peers' test script on this machine")
    marks = (folder / "marks").read_text()
    return _record(case, folder, usage, marks.count("v"), marks.count("b"), case.folder / "kernel.toml")


def _record(case: Case, folder: Path, usage: Usage, variants: int, builds: int, launch: Path) -> Run:
    """Credits a reducer with the smallest variant that ever passed its test."""
    sizes: dict[bytes, int] = {}
    best, curve = case.kernel, [(0.0, case.tokens(case.kernel))]
    for path in sorted((folder / "seen").iterdir(), key=lambda path: float(path.stem)):
        if (text := path.read_bytes()) not in sizes:
            sizes[text] = case.tokens(path)
        if sizes[text] <= curve[-1][1]:
            best = path
        if sizes[text] < curve[-1][1]:
            curve.append((round(float(path.stem) - usage.started, 1), sizes[text]))
    return Run(
        tokens=curve[-1][1],
        seconds=round(usage.seconds, 1),
        finished=usage.finished,
        seconds_to_250=next((at for at, tokens in curve if tokens <= POSTABLE_TOKENS), None),
        variants=variants,
        builds=builds,
        peak_bytes=usage.peak_bytes,
        own_peak_bytes=usage.own_peak_bytes,
        own_cpu_seconds=usage.own_cpu_seconds,
        curve=curve[: -1 : len(curve) // CURVE_POINTS + 1] + curve[-1:],
        kernel=best.read_text(errors="replace"),
        launch=launch.read_text(),
    )
