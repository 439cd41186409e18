"""A benchmark case on disk: kernel.cl, its launch kernel.toml, and case.toml."""

import re
import shutil
import struct
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CLANG = shutil.which("clang-15") or "clang"
FORMATS = dict(char="B", uchar="B", short="H", ushort="H", int="I", uint="I", long="Q", ulong="Q")
FORMATS |= dict(half="e", float="f", double="d")
TOKEN = re.compile(
    r"""
    "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
    | \.?[0-9](?:[eEpP][-+]|[.\w])* | \w+
    | (?:<<|>>|[-+*/%&|^<>=!])= | -> | \+\+ | -- | && | \|\| | << | >> | \S
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Case:
    folder: Path
    oracle: str
    verdict: str
    driver: str
    against: str | None
    env: dict[str, str]
    known_small: int | None
    launch: dict[str, Any]

    @staticmethod
    def load(folder: Path) -> "Case":
        facts = tomllib.loads((folder / "case.toml").read_text())
        return Case(
            folder.resolve(),
            facts["oracle"],
            facts["verdict"],
            facts["driver"],
            facts.get("against"),
            facts.get("env", {}),
            facts.get("known_small"),
            tomllib.loads((folder / "kernel.toml").read_text()),
        )

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def kernel(self) -> Path:
        return self.folder / "kernel.cl"

    @property
    def options(self) -> str:
        return str(self.launch.get("options", ""))

    def tokens(self, kernel: Path) -> int:
        """The size of a variant of this case, after preprocessing."""
        command = [CLANG, "-x", "cl", "-E", "-P", "-cl-no-stdinc", *self.options.split(), str(kernel)]
        return len(TOKEN.findall(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)))

    def plan(self) -> bytes:
        """The launch in the form that launcher.c reads."""
        sizes, args = zip(self.launch["global"], self.launch["local"], strict=True), self.launch["arg"]
        head = f"{self.launch['kernel']} {len(self.launch['global'])} {len(args)}"
        head += "".join(f" {items} {group}" for items, group in sizes)
        return head.encode() + b"".join(self._argument(arg) for arg in args)

    def _argument(self, arg: dict[str, Any]) -> bytes:
        if "local" in arg:
            return f" l {arg['local']}:".encode()
        type_name = arg.get("buffer") or arg["scalar"]
        scalar = type_name.rstrip("0123456789")
        lanes = int(type_name[len(scalar) :] or 1)
        slots = 4 if lanes == 3 else lanes
        code = FORMATS[scalar]
        if "file" in arg:
            data = (self.folder / arg["file"]).read_bytes()
        else:
            data = _pack(
                arg.get("values", arg.get("value", arg.get("fill", 0))), arg.get("count", 0) * slots, slots, code
            )
        kind = "s" if "scalar" in arg else code if code in "fd" else "b"
        return f" {kind} {len(data)}:".encode() + bytes(data)


def find(folder: Path, scratch: Path) -> dict[str, Path]:
    """The cases of `folder` by name. Those that a `large` key asks for are written under `scratch`."""
    found = {path.parent.name: path.parent for path in folder.glob("*/case.toml")}
    for name, small in list(found.items()):
        if large := tomllib.loads((small / "case.toml").read_text()).get("large"):
            found[f"{name}-large"] = grown = shutil.copytree(small, scratch / f"{name}-large", dirs_exist_ok=True)
            lines, first = (small / "kernel.cl").read_text().splitlines(), large["first"] - 1
            lines[first:first] = ["{", *lines[first : large["last"]], "}"] * large["copies"]
            (grown / "kernel.cl").write_text("\n".join([*lines, ""]))
    return dict(sorted(found.items()))


def _pack(given: Any, length: int, slots: int, code: str) -> bytes:
    values = list(range(length)) if given == "iota" else given if isinstance(given, list) else [given]
    values = [values[i % len(values)] for i in range(length or max(len(values), slots))]
    if code in "efd":
        numbers = [float(value) for value in values]
    else:
        numbers = [int(str(value), 0) % 256 ** struct.calcsize("<" + code) for value in values]
    return struct.pack(f"<{len(numbers)}{code}", *numbers)
