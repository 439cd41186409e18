"""darktable's kernels, under the launches that `init` guesses for them."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from .common import CLREDUCE, cached, each, new_folder, pocl, run, share, triage, unpacked
from .interpreter import Buffer, bare, by_argument, disallowed, errors, interpret, is_within, numbers

KERNEL = re.compile(r"(?:\b|__)kernel\s+void\s+(\w+)\([^{;]*{")


class Kernel(NamedTuple):
    source: Path
    name: str
    folder: Path

    @property
    def path(self) -> Path:
        """The file as PoCL's macros expand it, under this kernel's name."""
        return self.folder / f"{self.source.stem}-{self.name}.cl"

    @property
    def launch(self) -> Path:
        return self.path.with_suffix(".toml")

    @property
    def idle(self) -> Path:
        """The same kernels, returning at once, give the buffers as they were."""
        return self.folder / f"{self.source.stem}.idle"


def _expanded(source: Path) -> str:
    def expand() -> str:
        done = run(CLREDUCE, "format", source, *pocl())
        if done.returncode not in (0, 2, 4):
            raise RuntimeError(done.stderr)
        return done.stdout

    return cached("darktable-sources", [source.read_text(errors="replace")], expand)


def _kernels(folder: Path) -> list[Kernel]:
    kernels = []
    for source in sorted(unpacked("darktable").rglob("*.cl")):
        text = _expanded(source)
        kernels += [Kernel(source, name, folder) for name in KERNEL.findall(text)]
        (folder / f"{source.stem}.expanded").write_text(text)
        (folder / f"{source.stem}.idle").write_text(KERNEL.sub(r"\g<0> return;", text))
    return kernels


def _guess(kernel: Kernel) -> str | None:
    """Writes the kernel's launch file, and returns it less its comments."""
    kernel.path.symlink_to(kernel.folder / f"{kernel.source.stem}.expanded")
    done = bare("init", kernel.path, "--kernel", kernel.name)
    if done.returncode != 0:
        print(f"  {kernel.path.stem}: no launch: {done.stderr[:300]!r}")
        return None
    return re.sub(r" *#.*", "", kernel.launch.read_text())


def _pocls_outputs(kernel: Kernel, launch: str) -> dict[int, Buffer] | None:
    def ask() -> str:
        return run(CLREDUCE, "run", kernel.path, "--json", "--timeout", "60", *pocl()).stdout

    printed = cached("darktable", [kernel.source.read_text(errors="replace"), launch], ask)
    return by_argument(printed) if printed else None


def _precision(before: Buffer, ours: Buffer, theirs: Buffer) -> Counter[str]:
    """Counts only the components that either side changed, since the rest are trivially exact."""
    components = zip(numbers(before), numbers(ours), numbers(theirs), errors(ours), strict=True)
    return Counter(
        "unbounded" if error is None else "bounded" if error else "exact"
        for old, one, other, error in components
        if not (is_within(old, one, 0) and is_within(old, other, 0))
    )


def _compare(kernel: Kernel) -> tuple[str, Counter[str]]:
    launch, name = _guess(kernel), kernel.path.stem
    theirs = _pocls_outputs(kernel, launch) if launch else None
    if theirs is None:
        print(f"  {name}: does not launch on PoCL")
        return "no launch", Counter()
    ours, before = (interpret(path, "--launch", kernel.launch) for path in (kernel.source, kernel.idle))
    for answer in (ours, before):
        if answer.ending != "finished":
            answer.show(name)
            return answer.ending, Counter()
    wrong = [reason for arg in theirs for reason in disallowed(ours.buffers[arg], theirs[arg])]
    if wrong:
        ours.show(name, f"{len(wrong)} components are not allowed; {wrong[0]}")
    counts = (_precision(before.buffers[arg], ours.buffers[arg], theirs[arg]) for arg in theirs)
    return "not allowed" if wrong else "allowed", sum(counts, Counter())


def measure(sample: int | None) -> float:
    """Are PoCL's outputs what the interpreter allows? A kernel with a fault may compute anything, and is left out."""
    results = each(_compare, _kernels(new_folder("darktable-interpreted")), sample)
    outcomes = Counter(outcome for outcome, _ in results)
    launched = len(results) - outcomes["no launch"]
    valid = launched - outcomes["fault"]
    print(f"darktable: {launched} of {len(results)} kernels launch; outcomes: {dict(outcomes)}")
    print(
        f"darktable: PoCL's outputs are allowed for {share(outcomes['allowed'], valid)} with no fault, "
        f"which is {share(outcomes['allowed'], launched)} that launch"
    )
    counts = [count for _, count in results if count]
    total = sum(counts, Counter())
    shares = (f"{kind} {share(total[kind], total.total())}" for kind in ("exact", "bounded", "unbounded"))
    print(f"darktable: components written: {', '.join(shares)}")
    unchecked = sum(count["unbounded"] == count.total() for count in counts)
    print(f"darktable: {len(counts)} kernels write something; {unchecked} of them nothing that has a bound")
    return outcomes["allowed"] / max(valid, 1)


def _is_good_guess(kernel: Kernel) -> bool:
    _guess(kernel)
    after, before = (
        run(CLREDUCE, "run", path, "--launch", kernel.launch, *pocl()) for path in (kernel.path, kernel.idle)
    )
    lint = run(CLREDUCE, "lint", kernel.path, *pocl())
    writes = after.returncode == 0 and before.returncode == 0 and after.stdout != before.stdout
    is_in_bounds = not re.search("out of bounds|null pointer|did not finish|were not checked", lint.stdout)
    if not (writes and is_in_bounds):
        print(f"  {kernel.path.stem}: {'writes' if writes else 'no output'}; {lint.stdout[:300]!r}")
    return writes and is_in_bounds


def measure_guesses(sample: int | None) -> None:
    """Does inference alone give a launch that writes something and stays in bounds?"""
    folder = new_folder("darktable-launches")
    kernels = _kernels(folder)
    good = each(_is_good_guess, kernels, sample)
    print(f"guesses: {len(good)} of {len(kernels)} kernels; a good launch for {share(sum(good), len(good))}")
    checked = triage(folder, "--oracle", "mismatch")
    for name, found in checked.items():
        if found["verdict"] not in ("no-failure", "allowed-difference"):
            print(f"  {name}: {found['verdict']}: {found['reason']} {found['details'][:2]}")
    print(f"guesses: verdicts: {dict(Counter(found['verdict'] for found in checked.values()))}")
