"""Every case of a folder through clreduce, an earlier clreduce, C-Vise and Shrink Ray, on the same cores."""

import argparse
import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import reducers, summary
from .cases import Case, find
from .reducers import Run, Setup

ROOT = Path(__file__).resolve().parents[3]
DEBIAN_DRIVERS = {"pocl-3.1": "libpocl.so.2", "oclgrind": "/usr/lib/oclgrind/liboclgrind-rt-icd.so"}
INSTALL = {"cvise": "apt install cvise", "shrinkray": "pipx install --python python3.12 shrinkray"}


def arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "corpus")
    parser.add_argument("--cases", nargs="+", metavar="NAME", help="only these cases")
    parser.add_argument("--reducers", nargs="+", default=["clreduce", *INSTALL], choices=["clreduce", *INSTALL])
    parser.add_argument("--earlier", type=Path, metavar="PATH", help="an earlier clreduce, as one more peer")
    parser.add_argument("--driver", action="append", default=[], metavar="NAME=LIB", help="a driver that cases name")
    parser.add_argument("-j", "--jobs", type=int, default=2)
    parser.add_argument("--cap", type=float, default=900, help="seconds a case for each reducer")
    parser.add_argument("--kept", type=Path, default=cache / "clreduce-bench", help="where the peers' runs are kept")
    parser.add_argument("--no-new-peers", action="store_true", help="leave out a peer that has no kept run")
    parser.add_argument("--out", type=Path, default=ROOT / "target/bench")
    return parser.parse_args()


def kept_path(reducer: str, case: Case, setup: Setup, kept: Path) -> Path:
    inputs = b"".join(path.read_bytes() for path in sorted(case.folder.iterdir()) if path.is_file())
    return kept / f"{case.name}-{reducer}-j{setup.jobs}-{hashlib.sha256(inputs).hexdigest()[:12]}.json"


def peer_run(reducer: str, case: Case, setup: Setup, kept: Path) -> Run:
    """A kept run serves if it finished or was given at least this long."""
    path = kept_path(reducer, case, setup, kept)
    if path.exists() and ((run := Run(**json.loads(path.read_text()))).finished or run.seconds >= setup.cap):
        return run
    if not shutil.which(reducer):
        sys.exit(f"{reducer} is not installed: {INSTALL[reducer]}")
    run = reducers.run(reducer, case, setup)
    kept.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(dataclasses.asdict(run)))
    return run


def main() -> None:
    args = arguments()
    libraries = DEBIAN_DRIVERS | dict(pair.split("=", 1) for pair in args.driver)
    setup = Setup(
        ROOT / "target/release/clreduce", args.earlier and args.earlier.resolve(), libraries, args.jobs, args.cap
    )
    if "clreduce" in args.reducers:
        subprocess.run(["cargo", "build", "--quiet", "--release", "--locked"], cwd=ROOT, check=True)
    runs: summary.Runs = {}
    folders = find(args.folder, args.out / "cases")
    if unknown := set(args.cases or []) - folders.keys():
        sys.exit(f"no case {unknown.pop()} in {args.folder}")
    for name in args.cases or folders:
        case = Case.load(folders[name])
        if missing := {case.driver, case.against or case.driver} - libraries.keys():
            print(f"{name}: left out; pass --driver {missing.pop()}=LIB", file=sys.stderr)
            continue
        for reducer in args.reducers + ["earlier"] * bool(args.earlier):
            ours = reducer not in INSTALL
            if not ours and args.no_new_peers and not kept_path(reducer, case, setup, args.kept).exists():
                continue
            try:
                run = reducers.run(reducer, case, setup) if ours else peer_run(reducer, case, setup, args.kept)
            except RuntimeError as error:
                print(f"{name}: {reducer}: no result: {error}", file=sys.stderr)
                continue
            print(f"{name}: {reducer}: {run.tokens} tokens in {run.seconds} s", file=sys.stderr)
            runs.setdefault(name, {})[reducer] = run
            (folder := args.out / name / reducer).mkdir(parents=True, exist_ok=True)
            (folder / "reduced.cl").write_text(run.kernel)
            (folder / "reduced.toml").write_text(run.launch)
    if not runs:
        sys.exit(f"no case to run in {args.folder}")
    print(summary.table(runs), flush=True)
    summary.plot(runs, args.out / "benchmark.png")


main()
