"""Does inference alone give darktable's kernels a launch that writes something and stays in bounds?"""

import json
import re
from collections import Counter
from pathlib import Path

from .common import CLREDUCE, POCL, WORK, each, run, share, unpacked


def _examine(job: tuple[Path, str]) -> tuple[bool, str]:
    path, kernel = job
    flags: list[str | Path] = [path, "--kernel", kernel, *POCL]
    launch, idle = WORK / f"{path.stem}-{kernel}.toml", WORK / f"{path.stem}-{kernel}.cl"
    run(CLREDUCE, "init", *flags, "--launch", launch, "--force")
    ran, lint = run(CLREDUCE, "run", *flags, "--json"), run(CLREDUCE, "lint", *flags, "--launch", launch)
    # The same kernel, returning at once, gives the buffers as they were.
    source = run(CLREDUCE, "format", path).stdout
    idle.write_text(re.sub(rf"(\b{kernel}\([^{{;]*{{)", r"\1 return;", source))
    before = run(CLREDUCE, "run", idle, *POCL, "--json")
    writes = ran.returncode == 0 and before.returncode == 0 and ran.stdout != before.stdout
    is_good = writes and "out of bounds" not in lint.stdout and "did not finish" not in lint.stdout
    checked = run(CLREDUCE, "check", *flags, "--oracle", "mismatch", "--json")
    verdict = json.loads(checked.stdout)["verdict"] if checked.stdout else "bad input"
    if not is_good or verdict == "failure":
        print(f"  {path.name} {kernel}: {'writes' if writes else 'no output'}, {verdict}, {lint.stdout[:200]!r}")
    return is_good, verdict


def measure(sample: int | None) -> None:
    names = re.compile(r"\bkernel\s+void\s+(\w+)")
    files = sorted(unpacked("darktable").rglob("*.cl"))
    jobs = [(path, kernel) for path in files for kernel in names.findall(run(CLREDUCE, "format", path).stdout)]
    results = each(_examine, jobs, sample)
    print(
        f"darktable: {len(results)} of {len(jobs)} kernels; "
        f"a good launch for {share(sum(good for good, _ in results), len(results))}"
    )
    print(f"darktable: verdicts of check --oracle mismatch: {dict(Counter(verdict for _, verdict in results))}")
