"""The header of a piglit test, as a launch file and the outputs that it expects."""

import json
import math
import re
from pathlib import Path
from typing import NamedTuple

BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
FLOATS = ("float", "double", "half")
HALF_OVERFLOW = 65520
Section = list[tuple[str, str]]


class Expected(NamedTuple):
    type_name: str
    values: list[str]
    """Repeated to fill."""
    tolerance: str


def sections(path: Path) -> tuple[Section, list[Section]]:
    """The [config] section and the [test] sections of a file's header."""
    header = re.search(r"/\*!(.*?)!\*/", path.read_text(errors="replace"), re.DOTALL)
    text = re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", header[1])) if header else ""
    parts = re.split(r"^\s*\[(config|test)\]", text, flags=re.MULTILINE)[1:]
    bodies = [re.findall(r"^\s*(\w+)\s*:[ \t]*(.*?)\s*$", body, re.MULTILINE) for body in parts[1::2]]
    kinds = parts[::2]
    return next(iter(bodies), []), [section for kind, section in zip(kinds, bodies, strict=True) if kind == "test"]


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


def _argument(text: str, is_output: bool, keys: dict[str, object]) -> Expected | None:
    """Adds the argument's keys of a launch file to `keys`."""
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
        if tolerance and type_name.startswith(FLOATS):
            keys["ulps"] = int(tolerance.split()[0]) if "ulp" in tolerance else 0 if float(tolerance) == 0 else 1 << 20
        if data[0].lower() != "random":
            values = _values([word for word in data if word.lower() != "repeat"], type_name)
            keys["expect" if is_output else "values"] = values
            if is_output and type_name.startswith(FLOATS):
                keys["expect_any"] = _unchecked(values, type_name)
            if is_output:
                return Expected(type_name, values, tolerance)
    return None


def launch(config: Section, test: Section, source: str) -> tuple[str, dict[int, Expected]]:
    """`source` is the preprocessed program, which tells whether a NULL stands for local memory."""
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
    expected = {}
    for key, text in test:
        if key in ("arg_in", "arg_out"):
            position, description = text.split(None, 1)
            if output := _argument(description, key == "arg_out", arguments.setdefault(int(position), {})):
                expected[int(position)] = output
    signature = re.search(rf"\b{kernel}\s*\(([^{{;]*)\)\s*{{", source)
    parameters = signature[1].split(",") if signature else []
    for index, keys in sorted(arguments.items()):
        is_local = "null" in keys and index < len(parameters) and "local" in parameters[index]
        lines += [
            "[[arg]]",
            *(["local = 8"] if is_local else [f"{key} = {json.dumps(value)}" for key, value in keys.items()]),
        ]
    return "\n".join(lines), expected
