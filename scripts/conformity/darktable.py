"""Does inference alone give darktable's kernels a launch that writes something and stays in bounds?"""

import re
from collections import Counter
from pathlib import Path

from .common import CLREDUCE, POCL, each, new_folder, run, share, triage, unpacked

KERNEL = re.compile(r"(?:\b|__)kernel\s+void\s+(\w+)\([^{;]*{")


def _guess(source: Path, kernel: str, folder: Path) -> bool:
    """Writes the kernel's guessed launch into `folder`, and says whether that is a good one."""
    path = folder / f"{source.stem}-{kernel}.cl"
    path.symlink_to(folder / f"{source.stem}.expanded")
    run(CLREDUCE, "init", path, "--kernel", kernel, *POCL)
    after, lint = run(CLREDUCE, "run", path, *POCL), run(CLREDUCE, "lint", path, *POCL)
    before = run(CLREDUCE, "run", folder / f"{source.stem}.idle", "--launch", path.with_suffix(".toml"), *POCL)
    writes = after.returncode == 0 and before.returncode == 0 and after.stdout != before.stdout
    is_in_bounds = not re.search("out of bounds|null pointer|did not finish|were not checked", lint.stdout)
    if not (writes and is_in_bounds):
        print(f"  {path.stem}: {'writes' if writes else 'no output'}; {lint.stdout[:300]!r}")
    return writes and is_in_bounds


def measure(sample: int | None) -> None:
    folder, kernels = new_folder("darktable-launches"), []
    for source in sorted(unpacked("darktable").rglob("*.cl")):
        text = run(CLREDUCE, "format", source, *POCL).stdout
        kernels += [(source, kernel) for kernel in KERNEL.findall(text)]
        (folder / f"{source.stem}.expanded").write_text(text)
        # The same kernels, returning at once, give the buffers as they were.
        (folder / f"{source.stem}.idle").write_text(KERNEL.sub(r"\g<0> return;", text))
    good = each(lambda kernel: _guess(*kernel, folder), kernels, sample)
    print(f"darktable: {len(good)} of {len(kernels)} kernels; a good launch for {share(sum(good), len(good))}")
    checked = triage(folder, "--oracle", "mismatch")
    for name, found in checked.items():
        if found["verdict"] not in ("no-failure", "allowed-difference"):
            print(f"  {name}: {found['verdict']}: {found['reason']} {found['details'][:2]}")
    print(f"darktable: verdicts: {dict(Counter(found['verdict'] for found in checked.values()))}")
