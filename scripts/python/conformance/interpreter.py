"""Runs the interpreter with no tool or driver in reach, and reads what it allows."""

import json
import math
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .common import CLREDUCE, WORK, run

INTERPRETER = ["--driver", "interpreter"]
BARE = {"PATH": "", "OCL_ICD_VENDORS": str(WORK / "no-drivers"), "OCL_ICD_FILENAMES": "", "CLREDUCE_OCLGRIND": ""}
ENDINGS = {0: "finished", 1: "fault", 2: "refused", 4: "gap"}

Number = int | float
Buffer = dict[str, Any]


@dataclass
class Answer:
    ending: str
    reason: str
    command: str
    buffers: dict[int, Buffer]

    def show(self, name: str, reason: str = "") -> None:
        print(f"  {name}: {reason or f'{self.ending}: {self.reason}'}\n    {self.command}", flush=True)


def bare(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return run(CLREDUCE, *arguments, *INTERPRETER, env=BARE)


def interpret(kernel: Path, *flags: str | Path) -> Answer:
    done = bare("run", kernel, *flags, "--json")
    lines = [line.strip() for line in done.stderr.splitlines() if line.strip() and not line.startswith("device:")]
    command = shlex.join(map(str, [CLREDUCE, "run", kernel, *flags, *INTERPRETER]))
    buffers = by_argument(done.stdout) if done.returncode == 0 else {}
    return Answer(ENDINGS.get(done.returncode, "crash"), " ".join(lines[:2])[:300], command, buffers)


def by_argument(printed: str) -> dict[int, Buffer]:
    return {buffer["arg"]: buffer for buffer in json.loads(printed)["buffers"]}


def numbers(buffer: Buffer) -> list[Number]:
    """JSON holds large integers, infinities and NaNs as strings."""

    def number(text: str) -> Number:
        return int(text) if text[-1].isdigit() else float(text)

    return [number(value) if isinstance(value, str) else value for value in buffer["values"]]


def errors(buffer: Buffer) -> list[float | None]:
    """How far each component may be off: `None` where there is no bound."""
    return [None if error is None else float(error) for error in buffer.get("error") or [0] * len(buffer["values"])]


def is_within(ours: Number, theirs: Number, error: float | None) -> bool:
    return error is None or ours == theirs or abs(ours - theirs) <= error or math.isnan(ours) and math.isnan(theirs)


def disallowed(ours: Buffer, theirs: Buffer) -> Iterator[str]:
    """The components of a driver's buffer that the interpreter's does not allow."""
    allowed, found, bounds = numbers(ours), numbers(theirs), errors(ours)
    unordered = ours.get("unordered", [])
    for values in (allowed, found):
        ordered = sorted((values[index] for index in unordered), key=lambda value: (math.isnan(value), value))
        for index, value in zip(unordered, ordered, strict=True):
            values[index] = value
    # Sorting parts the values from their bounds, so each gets the widest.
    widest = max((bounds[index] or 0 for index in unordered), default=0)
    for index in unordered:
        bounds[index] = widest
    for index, (one, other, error) in enumerate(zip(allowed, found, bounds, strict=True)):
        if not is_within(one, other, error):
            yield f"{ours['name']}[{index}] is {other} on the driver, and {one} within {error} here"
