"""Do piglit's tests, written as launch files, get the verdicts that piglit's own runner gives?"""

import json
import re
from pathlib import Path

from .common import CACHE, CLREDUCE, POCL, WORK, each, run, share, unpacked

Section = list[tuple[str, str]]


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
        if type_name.startswith(("float", "double", "half")):
            return repr(float.fromhex(word) if "x" in word.lower() else float(word))
        return str(int(word, 8) if re.fullmatch(r"[-+]?0\d+", word) else int(word, 0))

    values = [value(word) for word in words]
    if type_name.endswith("3"):
        values = (values * 3 if len(values) % 3 else values)[:]
        return [item for start in range(0, len(values), 3) for item in [*values[start : start + 3], "0"]]
    return values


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
            data, described = data[: data.index("type")], data[data.index("type") :]
            options = dict(zip(described[::2], described[1::2], strict=True))
            keys.update(image=options["type"], size=[int(options["image_width"]), int(options["image_height"])])
            keys.update(
                order=options["image_channel_order"].lower(), channel=options["image_channel_data_type"].lower()
            )
        else:
            keys.update(buffer=type_name, count=int(count))
        if data[0].lower() != "random":
            keys["expect" if is_output else "values"] = _values(
                [word for word in data if word.lower() != "repeat"], type_name
            )
        if tolerance and type_name.startswith(("float", "double", "half")):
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


def _examine(path: Path) -> list[bool]:
    """For each section that piglit does not skip, whether the verdicts agree."""
    tester = next(unpacked("piglit").rglob("cl-program-tester"))
    theirs = run(tester, path, env=CACHE | {"LD_LIBRARY_PATH": str(tester.parent.parent / "lib")})
    verdicts = re.findall(r'"subtest": *\{ *".*" *: *"(\w+)"', theirs.stdout)
    (config, tests), source, agreements = _sections(path), run(CLREDUCE, "format", path).stdout, []
    for index, (test, verdict) in enumerate(zip(tests, verdicts, strict=False)):
        if verdict == "skip":
            continue
        launch = WORK / f"{path.parent.name}-{path.stem}-{index}.toml"
        try:
            launch.write_text(_launch(config, test, source))
        except (KeyError, ValueError, IndexError) as error:
            launch.write_text(f"not converted: {error!r}")
        ours = run(CLREDUCE, "check", path, "--launch", launch, *POCL, "--ref-options", "", "--no-guard")
        should_fail = dict(config).get("expect_test_fail", dict(test).get("expect_test_fail")) in ("true", "1")
        agreements.append((ours.stdout.startswith("no-failure") != should_fail) == (verdict == "pass"))
        if not agreements[-1]:
            print(f"  {launch.name}: piglit says {verdict}; {(ours.stdout or ours.stderr)[-200:]!r}")
    return agreements


def measure(sample: int | None) -> None:
    files = [path for path in sorted(unpacked("piglit").rglob("*.cl")) if _sections(path)[1]]
    results = each(_examine, files, sample)
    agreements = [agrees for result in results for agrees in result]
    print(
        f"piglit: {len(results)} of {len(files)} files; "
        f"the same verdict for {share(sum(agreements), len(agreements))} sections"
    )
