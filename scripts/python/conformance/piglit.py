"""piglit's tests, beside the verdicts that its own runner gives on PoCL."""

import math
import re
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .common import CACHE, cached, each, need, new_folder, run, share, triage, unpacked
from .interpreter import Buffer, Number, errors, interpret, is_within, numbers
from .piglit_header import BITS, Expected, launch, sections

# Each type's letter for `struct`, the bits of its fraction, and the exponent of its least denormal.
FORMATS = {"half": ("e", 10, -24), "float": ("f", 23, -149), "double": ("d", 52, -1074)}


class Test(NamedTuple):
    path: Path
    passed: bool
    should_fail: bool
    expected: dict[int, Expected]


def _ask_piglit(path: Path) -> list[str]:
    """The verdict of piglit's own runner on each section, on PoCL."""
    need("pocl-opencl-icd")
    tester = next(unpacked("piglit").rglob("cl-program-tester"))
    theirs = run(tester, path, env=CACHE | {"LD_LIBRARY_PATH": str(tester.parent.parent / "lib")})
    if theirs.returncode == 127:
        raise RuntimeError(theirs.stderr)
    return re.findall(r'"subtest": *\{ *".*" *: *"(\w+)"', theirs.stdout)


def _preprocessed(path: Path) -> str:
    need("clang")
    return run("clang", "-x", "cl", "-E", "-P", "-cl-no-stdinc", path).stdout


def _convert(path: Path, folder: Path) -> list[Test]:
    """Writes a kernel and a launch file for each section that piglit does not skip."""
    text = path.read_text(errors="replace")
    verdicts = cached("piglit", [text], lambda: _ask_piglit(path))
    source = cached("piglit-sources", [text], lambda: _preprocessed(path)) if "NULL" in text.upper() else ""
    config, of_tests = sections(path)
    tests = []
    for index, (section, verdict) in enumerate(zip(of_tests, verdicts, strict=False)):
        if verdict == "skip":
            continue
        try:
            launch_file, expected = launch(config, section, source)
        except (KeyError, ValueError, IndexError) as error:
            launch_file, expected = f"not converted: {error!r}", {}
        kernel = folder / f"{path.parent.name}-{path.stem}-{index}.cl"
        kernel.write_text(f'#include "{path}"\n')
        kernel.with_suffix(".toml").write_text(launch_file)
        should_fail = (dict(config) | dict(section)).get("expect_test_fail") in ("true", "1")
        tests.append(Test(kernel, verdict == "pass", should_fail, expected))
    return tests


def _tests(folder: Path, sample: int | None) -> list[Test]:
    files = [path for path in sorted(unpacked("piglit").rglob("*.cl")) if sections(path)[1]]
    converted = each(lambda path: _convert(path, folder), files, sample)
    print(f"piglit: {len(converted)} of {len(files)} files")
    return [test for of_file in converted for test in of_file]


def _target(word: str, scalar: str, tolerance: str) -> tuple[Number, float]:
    """An expected value in its type, and how far from it a result may be."""
    amount = float(tolerance.split()[0]) if tolerance else 0
    if scalar not in FORMATS:
        value, bits = int(word, 16), BITS[scalar.lstrip("u")]
        return value if scalar.startswith("u") else value - (value >> (bits - 1) << bits), amount
    letter, fraction, least = FORMATS[scalar]
    try:
        (real,) = struct.unpack(f"<{letter}", struct.pack(f"<{letter}", float(word)))
    except OverflowError:
        real = math.copysign(math.inf, float(word))
    ulp = math.ldexp(1, max(math.frexp(real)[1] - 1 - fraction, least) if real else least)
    return real, amount * ulp if "ulp" in tolerance else amount


def _failures(buffer: Buffer, expected: Expected) -> Iterator[str]:
    scalar = expected.type_name.rstrip("0123456789")
    targets = [_target(word, scalar, expected.tolerance) for word in expected.values]
    for index, (value, error) in enumerate(zip(numbers(buffer), errors(buffer), strict=True)):
        target, tolerance = targets[index % len(targets)]
        is_padding = expected.type_name.endswith("3") and index % 4 == 3
        # Where piglit expects a NaN or an infinity, it passes anything but a NaN in the wrong place.
        is_unchecked = not math.isfinite(target) and not math.isnan(value)
        if not (is_padding or is_unchecked or is_within(target, value, tolerance)):
            yield f"{buffer['name']}[{index}] is {value} (bound {error}); piglit expects {target} within {tolerance}"


def _interpret(test: Test) -> str:
    answer = interpret(test.path)
    if answer.ending != "finished":
        answer.show(test.path.stem)
        return answer.ending
    failures = [why for arg, expected in test.expected.items() for why in _failures(answer.buffers[arg], expected)]
    if bool(failures) == test.should_fail:
        return "passed"
    answer.show(test.path.stem, failures[0] if failures else "piglit expects it to fail")
    return "wrong"


def measure(sample: int | None) -> float:
    """Does the interpreter pass the sections that PoCL passes?"""
    tests = [test for test in _tests(new_folder("piglit-interpreted"), sample) if test.passed]
    outcomes = Counter(each(_interpret, tests, None))
    print(f"piglit: of the sections that PoCL passes, the interpreter passes {share(outcomes['passed'], len(tests))}")
    valid = len(tests) - outcomes["fault"]
    print(f"piglit: that is {share(outcomes['passed'], valid)} with no fault; outcomes: {dict(outcomes)}")
    return outcomes["passed"] / max(len(tests), 1)


def measure_verdicts(sample: int | None) -> None:
    """Does `check` on PoCL give each section the verdict that piglit's runner gives?"""
    folder = new_folder("piglit-tests")
    tests = _tests(folder, sample)
    ours, same = triage(folder, "--ref-options", "", "--no-guard"), 0
    for path, passed, should_fail, _ in tests:
        found = ours[path.stem]
        if ((found["verdict"] == "no-failure") != should_fail) == passed:
            same += 1
        else:
            print(f"  {path.stem}: piglit {'passes' if passed else 'fails'} it; {found['reason']} {found['details']}")
    failing = sum(not test.passed for test in tests)
    print(f"verdicts: {failing} sections fail under piglit; the same verdict for {share(same, len(tests))}")
