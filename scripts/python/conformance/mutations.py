"""Whether `lint` accepts and rejects as clang does, on real kernels with one small change each."""

import random
import re
from collections import Counter
from pathlib import Path

from .common import CLREDUCE, each, need, new_folder, run, share, unpacked

MUTANTS = 2000
LONGEST_SOURCE = 6000
VERSIONS = ["CL1.2", "CL2.0"]
CLANG = ["clang-15", "-x", "cl", "-target", "spir64", "-w"]

TOKEN = re.compile(
    r"""#[^\n]*|"(?:\\.|[^"\\])*"|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|<<=?|>>=?|[-+*/%&|^<>=!]=|&&|\|\||\+\+|--|->|\S"""
)

# A token may become another of its family.
FAMILIES = [
    "global local constant private __global __local __constant",
    "char uchar short int uint long ulong float double half bool size_t void int2 int4 uint4 uchar4 float2 float4",
    "+ - * / % & | ^ << >> < == && ||",
    "= += *= &= <<= %=",
    "read_only write_only read_write",
    "image2d_t image3d_t sampler_t event_t",
    "const volatile restrict static inline",
    "x y z w xy xyz s0 lo",
    "0 1 1u 2L 0.5 0.5f",
]
INSERTED = "global local constant private const static extern volatile kernel register * & ! ~ - (int) (float4)"


def sources() -> list[list[str]]:
    """The tokens of each short file that clang accepts, after preprocessing."""

    def tokens(path: Path) -> list[str]:
        text = run(*CLANG, "-cl-no-stdinc", "-E", "-P", path).stdout
        is_usable = 0 < len(text) <= LONGEST_SOURCE and not run(*CLANG, "-fsyntax-only", path).returncode
        return TOKEN.findall(text) if is_usable else []

    packages = ["piglit", "darktable", "python3-pyfai", "ufo-filters-data"]
    paths = [path for package in packages for path in sorted(unpacked(package).rglob("*.cl"))]
    # Most of piglit's files are made from a few templates.
    written = [path for path in paths if "generated_tests" not in path.parts]
    return [found for found in each(tokens, written, None) if len(found) > 20]


def mutated(tokens: list[str], chance: random.Random) -> tuple[str, str]:
    """A source with one change, and that change in words."""
    kind = chance.choice(["swap", "swap", "swap", "insert", "insert", "rename", "delete"])
    families = {word: family.split() for family in FAMILIES for word in family.split()}
    names = [token for token in tokens if token.isidentifier()]
    places = [at for at, token in enumerate(tokens) if not token.startswith("#")]
    suitable = [at for at in places if (tokens[at] in families if kind == "swap" else tokens[at].isidentifier())]
    at = chance.choice(places if kind == "delete" else suitable or places)
    old = tokens[at]
    new = {
        "swap": chance.choice(families.get(old, [old])),
        "insert": f"{chance.choice(INSERTED.split())} {old}",
        "rename": chance.choice(names),
        "delete": "",
    }[kind]
    changed = [*tokens[:at], new, *tokens[at + 1 :]]
    text = "".join(
        f"\n{token}\n" if token.startswith("#") else token + (" ", "\n")[token in ";{}"] for token in changed
    )
    return text, f"`{old}` to `{new}`"


def first_error(output: str) -> str:
    errors = re.findall(r"error: (.*)", output)
    return str(next((error for error in errors if "own reading" not in error), ""))


def measure(sample: int | None) -> float:
    need("clang-15")
    folder = new_folder("mutations")
    originals = sources()
    for version in VERSIONS:
        (folder / f"{version}.toml").write_text(f'options = "-cl-std={version}"\n')

    def compare(number: int) -> tuple[bool, int]:
        chance = random.Random(number)
        text, change = mutated(chance.choice(originals), chance)
        version = VERSIONS[number % len(VERSIONS)]
        path = folder / f"{number}.cl"
        path.write_text(text)
        theirs = run(*CLANG, f"-cl-std={version}", "-fsyntax-only", path)
        ours = run(CLREDUCE, "lint", path, "--launch", folder / f"{version}.toml", "--driver", "interpreter")
        is_rejected = theirs.returncode != 0
        if is_rejected != (ours.returncode == 2):
            who, output = ("clang", theirs.stderr) if is_rejected else ("lint", ours.stderr)
            print(f"only {who} rejects {path.name} ({version}, {change}): {first_error(output)}")
        return is_rejected, ours.returncode

    counts = Counter((is_rejected, code == 2) for is_rejected, code in each(compare, range(MUTANTS), sample))
    agreed = counts[True, True] + counts[False, False]
    print(f"mutations of {len(originals)} files: the same answer for {share(agreed, counts.total())}")
    print(f"  both reject {counts[True, True]}, only clang {counts[True, False]}, only lint {counts[False, True]}")
    return agreed / counts.total()
