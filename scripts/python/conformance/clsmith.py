"""Does the interpreter give a driver's result for the kernels that CLSmith generated?"""

import re
from collections import Counter
from pathlib import Path

from .common import CLREDUCE, cached, each, pocl, run, share
from .interpreter import by_argument, interpret, numbers

# Those that end at all take a driver well under a second.
DRIVER_SECONDS = "10"
INTERPRETER_SECONDS = "300"


def kernels(folder: Path) -> list[Path]:
    return sorted(folder.resolve().glob("*.cl"))


def drivers_result(kernel: Path, driver: str | None, options: str = "-cl-opt-disable") -> list[int | float] | None:
    """`None` if the kernel does not build or end. The first driver that is asked answers for all later runs."""

    def ask() -> list[int | float] | None:
        side = ["--driver", driver] if driver else pocl()
        done = run(CLREDUCE, "run", kernel, "--json", "--options", options, "--timeout", DRIVER_SECONDS, *side)
        if done.returncode != 0 and not re.search("^device:", done.stderr, re.MULTILINE):
            raise RuntimeError(done.stderr)
        return numbers(by_argument(done.stdout)[0]) if done.returncode == 0 else None

    return cached("clsmith", [kernel.read_text(), options], ask)


def _examine(kernel: Path, driver: str | None) -> str:
    theirs = drivers_result(kernel, driver)
    if theirs is None:
        return "no result"
    answer = interpret(kernel, "--timeout", INTERPRETER_SECONDS)
    if answer.ending != "finished":
        answer.show(kernel.stem)
        return answer.ending
    ours = numbers(answer.buffers[0])
    if ours == theirs:
        return "same"
    if ours == drivers_result(kernel, driver, options=""):
        answer.show(kernel.stem, "the driver differs from itself, and agrees when it optimises")
        return "same"
    wrong = [index for index, (one, other) in enumerate(zip(ours, theirs, strict=True)) if one != other]
    first = wrong[0]
    answer.show(kernel.stem, f"{len(wrong)} results differ; [{first}] is {theirs[first]} there, and {ours[first]} here")
    return "different"


def measure(sample: int | None, folder: Path, driver: str | None) -> float:
    outcomes = Counter(each(lambda kernel: _examine(kernel, driver), kernels(folder), sample))
    tried = outcomes.total()
    ending = tried - outcomes.pop("no result", 0)
    print(f"clsmith: {ending} of {tried} kernels end on the driver; its result for {share(outcomes['same'], ending)}")
    valid = ending - outcomes["fault"]
    print(f"clsmith: that is {share(outcomes['same'], valid)} with no fault; outcomes: {dict(outcomes)}")
    return outcomes["same"] / max(ending, 1)
