"""Do piglit's tests, written as launch files, get the verdicts that piglit's own runner gives?"""

import json
import math
import re
from pathlib import Path
from typing import NamedTuple

from .common import CACHE, each, new_folder, run, share, triage, unpacked

BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
FLOATS = ("float", "double", "half")
HALF_OVERFLOW = 65520
Section = list[tuple[str, str]]


class Test(NamedTuple):
    name: str
    passed: bool
    should_fail: bool


def _sections(path: Path) -> tuple[Section, list[Section]]:
    """The [config] section and the [test] sections of a file's header."""
    header = re.search(r"/\*!(.*?)!\*/", path.read_text(errors="replace"), re.DOTALL)
    text = re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", header[1])) if header else ""
    parts = re.split(r"^\s*\[(config|test)\]", text, flags=re.MULTILINE)[1:]
    sections = [re.findall(r"^\s*(\w+)\s*:[ \t]*(.*?)\s*$", body, re.MULTILINE) for body in parts[1::2]]
    kinds = parts[::2]
    return next(iter(sections), []), [section for kind, section in zip(kinds, sections, strict=True) if kind == "test"]


def _values(words: list[str], type_name: str) -> list[str]:
    """As strings that a launch file takes, with the fourth slot of each 3-vector."""

    def value(word: str) -> str:
        if type_name.startswith(FLOATS):
            real = float.fromhex(word) if "x" in word.lower() else float(word)
            return word if math.isnan(real) else repr(real)
        number = int(word, 8) if re.fullmatch(r"[-+]?0\d+", word) else int(word, 0)
        # piglit cuts off the bits that do not fit.
        return hex(number % (1 << BITS[type_name.lstrip("u").rstrip("0123456789")]))

    values = [value(word) for word in words]
    if type_name.endswith("3"):
        values = (values * 3 if len(values) % 3 else values)[:]
        return [item for start in range(0, len(values), 3) for item in [*values[start : start + 3], "0"]]
    return values


def _unchecked(values: list[str], type_name: str) -> list[int]:
    """piglit passes any number where it expects a NaN or an infinity."""
    limit = HALF_OVERFLOW if type_name.startswith("half") else math.inf
    return [index for index, value in enumerate(values) if not abs(float(value)) < limit]


def _argument(text: str, is_output: bool, keys: dict[str, object]) -> None:
    words, _, tolerance = text.partition(" tolerance ")
    kind, *rest = words.split()
    if kind == "sampler":
        options = dict(zip(rest[::2], rest[1::2], strict=True))
        keys["sampler.normalized"] = options["normalized_coords"] not in ("0", "false")
        keys["sampler.addressing"], keys["sampler.filter"] = (
            options["addressing_mode"].lower(),
            options["filter_mode"].lower(),
        )
    elif kind not in ("buffer", "image"):
        keys.update(scalar=kind, value=_values(rest, kind))
    elif rest[1].upper() == "NULL":
        keys.update(null=True)
    else:
        type_name, _, count = rest[0].rstrip("]").partition("[")
        data = rest[1:]
        if kind == "image":
            data, described = data[: data.index("image_type")], data[data.index("image_type") :]
            options = dict(zip(described[::2], described[1::2], strict=True))
            keys.update(image=options["image_type"], size=[int(options["image_width"]), int(options["image_height"])])
            keys.update(
                order=options["image_channel_order"].lower(), channel=options["image_channel_data_type"].lower()
            )
        else:
            keys.update(buffer=type_name, count=int(count))
        if data[0].lower() != "random":
            values = _values([word for word in data if word.lower() != "repeat"], type_name)
            keys["expect" if is_output else "values"] = values
            if is_output and type_name.startswith(FLOATS):
                keys["expect_any"] = _unchecked(values, type_name)
        if tolerance and type_name.startswith(FLOATS):
            keys["ulps"] = int(tolerance.split()[0]) if "ulp" in tolerance else 0 if float(tolerance) == 0 else 1 << 20


def _launch(config: Section, test: Section, source: str) -> str:
    settings = dict(config) | dict(test)
    dimensions, kernel = int(settings.get("dimensions", 1)), settings["kernel_name"]
    lines = [f"kernel = {json.dumps(kernel)}", f"options = {json.dumps(settings.get('build_options', ''))}"]
    for key, name, default in (
        ("global", "global_size", "1"),
        ("local", "local_size", "1"),
        ("offset", "global_offset", "0"),
    ):
        lines.append(
            f"{key} = {[int(size) for size in [*settings.get(name, '').split(), *[default] * 3][:dimensions]]}"
        )
    arguments: dict[int, dict[str, object]] = {}
    for key, text in test:
        if key in ("arg_in", "arg_out"):
            position, description = text.split(None, 1)
            _argument(description, key == "arg_out", arguments.setdefault(int(position), {}))
    signature = re.search(rf"\b{kernel}\s*\(([^{{;]*)\)\s*{{", source)
    parameters = signature[1].split(",") if signature else []
    for index, keys in sorted(arguments.items()):
        is_local = "null" in keys and index < len(parameters) and "local" in parameters[index]
        lines += [
            "[[arg]]",
            *(["local = 8"] if is_local else [f"{key} = {json.dumps(value)}" for key, value in keys.items()]),
        ]
    return "\n".join(lines)


def _convert(path: Path, folder: Path) -> list[Test]:
    """Runs a file through piglit, and writes a kernel and a launch file for each section that it does not skip."""
    tester = next(unpacked("piglit").rglob("cl-program-tester"))
    theirs = run(tester, path, env=CACHE | {"LD_LIBRARY_PATH": str(tester.parent.parent / "lib")})
    verdicts = re.findall(r'"subtest": *\{ *".*" *: *"(\w+)"', theirs.stdout)
    config, sections = _sections(path)
    source = run("clang", "-x", "cl", "-E", "-P", "-cl-no-stdinc", path).stdout
    tests = []
    for index, (section, verdict) in enumerate(zip(sections, verdicts, strict=False)):
        if verdict == "skip":
            continue
        name = f"{path.parent.name}-{path.stem}-{index}"
        (folder / f"{name}.cl").write_text(f'#include "{path}"\n')
        try:
            (folder / f"{name}.toml").write_text(_launch(config, section, source))
        except (KeyError, ValueError, IndexError) as error:
            (folder / f"{name}.toml").write_text(f"not converted: {error!r}")
        should_fail = (dict(config) | dict(section)).get("expect_test_fail") in ("true", "1")
        tests.append(Test(name, verdict == "pass", should_fail))
    return tests


def measure(sample: int | None) -> None:
    files = [path for path in sorted(unpacked("piglit").rglob("*.cl")) if _sections(path)[1]]
    folder = new_folder("piglit-tests")
    converted = each(lambda path: _convert(path, folder), files, sample)
    tests = [test for of_file in converted for test in of_file]
    ours = triage(folder, "--ref-options", "", "--no-guard")
    differing = [
        test for test in tests if ((ours[test.name]["verdict"] == "no-failure") != test.should_fail) != test.passed
    ]
    for name, passed, _ in differing:
        print(f"  {name}: piglit {'passes' if passed else 'fails'} it; {ours[name]['reason']} {ours[name]['details']}")
    failing = sum(not test.passed for test in tests)
    print(
        f"piglit: {len(converted)} of {len(files)} files; {failing} sections fail there; "
        f"the same verdict for {share(len(tests) - len(differing), len(tests))}"
    )
