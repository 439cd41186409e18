"""Do the files that clang accepts preprocess to clang's tokens, and do they type-check?

clreduce runs with nothing on its PATH and no driver, so it assumes a typical device. clang is told of the same device,
and preprocesses with the macros that the specification gives such a device, at clang's own values, and with no others.
clreduce leaves the standard constants as names, so clang's values are put in for them before the tokens are compared.
Two things are not compared: `__FILE__`, which clreduce hides, and the count of a `#pragma unroll`, which `clang -E`
does not expand. What clang says is cached, and a run from a full cache needs no clang.
"""

import hashlib
import json
import re
import tempfile
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path

from bench.cases import TOKEN

from .common import CLREDUCE, WORK, cached, each, need, run, share, unpacked

PACKAGES = (
    "darktable hashcat-data piglit python3-pyfai python3-silx python3-pyopencl python3-xrt starpu-examples "
    "ufo-filters-data mandelbulber2-data"
).split()
EXTENSIONS = (
    "fp64 fp16 byte_addressable_store 3d_image_writes subgroups global_int32_base_atomics local_int32_base_atomics "
    "global_int32_extended_atomics local_int32_extended_atomics int64_base_atomics int64_extended_atomics"
).split()
CLANG = ["clang", "-x", "cl", "-target", "spir64", "-cl-std=CL1.2", "-w"]
DEVICE = [
    "-D__OPENCL_VERSION__=300",
    "-Xclang",
    "-cl-ext=-all," + ",".join(f"+cl_khr_{extension}" for extension in EXTENSIONS),
]
STANDARD_MACRO = re.compile(r"[A-Z]\w*|cl_khr_\w+|__(OPENCL_(C_)?VERSION|ENDIAN_LITTLE|IMAGE_SUPPORT)__")


def _options(path: Path) -> list[str]:
    """hashcat's files get what it defines when it builds for a CPU."""
    definitions = (
        "INCLUDE_PATH=. KERNEL_STATIC XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=2 VENDOR_ID=64 CUDA_ARCH=0 "
        "HAS_ADD=0 HAS_ADDC=0 HAS_SUB=0 HAS_SUBC=0 HAS_VADD=0 HAS_VADDC=0 HAS_VADD_CO=0 HAS_VADDC_CO=0 HAS_VSUB=0 "
        "HAS_VSUBB=0 HAS_VSUB_CO=0 HAS_VSUBB_CO=0 HAS_VPERM=0 HAS_VADD3=0 HAS_VBFE=0 HAS_BFE=0 HAS_LOP3=0 HAS_MOV64=0 "
        "HAS_PRMT=0 VECT_SIZE=1 DEVICE_TYPE=2 DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4 KERN_TYPE=0 "
        "ATTACK_EXEC=11 ATTACK_KERN=0 ATTACK_MODE=0"
    )
    return [f"-D{definition}" for definition in definitions.split() if "hashcat" in path.parts]


@cache
def _standard_macros() -> dict[str, str]:
    """Each with its value in full."""

    def ask() -> dict[str, str]:
        need("clang")
        defined = [line.split()[1] for line in run(*CLANG, *DEVICE, "-E", "-dM", "/dev/null").stdout.splitlines()]
        names = [name for name in defined if STANDARD_MACRO.fullmatch(name)]
        with tempfile.NamedTemporaryFile("w") as uses:
            print(*names, sep="\n", file=uses, flush=True)
            values = run(*CLANG, *DEVICE, "-E", "-P", uses.name).stdout.splitlines()[-len(names) :]
        return dict(zip(names, values, strict=True))

    return cached("parsing", [*CLANG, *DEVICE, STANDARD_MACRO.pattern], ask)


@lru_cache(maxsize=400_000)
def _line_tokens(line: str, has_constants: bool) -> str:
    """Cached because hashcat's files share nearly all of their 37,000 lines."""
    tokens = TOKEN.findall(line)
    if tokens[:2] == ["#", "pragma"]:
        tokens = tokens[:3] if tokens[2:3] == ["unroll"] else tokens
    elif has_constants:
        values = _standard_macros()
        tokens = [part for token in tokens for part in (TOKEN.findall(values[token]) if token in values else [token])]
    return "".join(f"{token}\n" for token in tokens)


def _digest(text: str, has_constants: bool) -> str:
    tokens = "".join(_line_tokens(line, has_constants) for line in text.split("\n"))
    return hashlib.blake2b(tokens.encode(), digest_size=16).hexdigest()


def _clangs_digest(path: Path) -> str | None:
    """None if clang does not accept the file."""

    def ask() -> str | None:
        need("clang")
        if run(*CLANG, *DEVICE, *_options(path), "-fsyntax-only", path).returncode != 0:
            return None
        macros = [f"-D{name}={value}" for name, value in {**_standard_macros(), "__FILE__": '"<kernel>"'}.items()]
        expanded = run(*CLANG, "-E", "-P", "-undef", "-cl-no-stdinc", *macros, *_options(path), path)
        return _digest(expanded.stdout, has_constants=False)

    content = hashlib.sha256(path.read_bytes()).hexdigest()
    return cached("parsing", [str(path.relative_to(WORK)), content, *CLANG, *DEVICE, *_options(path)], ask)


def _examine(path: Path) -> list[str]:
    expected = _clangs_digest(path)
    with tempfile.TemporaryDirectory() as empty:
        bare = {"PATH": empty, "OCL_ICD_VENDORS": empty, "OCL_ICD_FILENAMES": "", "CLREDUCE_OCLGRIND": ""}
        launch = Path(empty, "launch.toml")
        launch.write_text(f"options = {json.dumps(' '.join(_options(path)))}\n")
        formatted = run(CLREDUCE, "format", path, *_options(path), env=bare)
        linted = run(CLREDUCE, "lint", path, "--launch", launch, env=bare)
    outcomes = ["panic" for done in (formatted, linted) if not 0 <= done.returncode <= 4][:1]
    if expected is not None:
        is_same = formatted.returncode in (0, 4) and _digest(formatted.stdout, has_constants=True) == expected
        outcomes += ["same tokens" if is_same else "other tokens", "typed" if linted.returncode == 0 else "not typed"]
    for outcome in {"panic", "other tokens", "not typed"}.intersection(outcomes):
        why = (linted.stdout + linted.stderr if outcome == "not typed" else formatted.stderr).strip()
        print(f"  {outcome}: {path.relative_to(WORK)}", *why.splitlines()[:2], sep="\n    ", flush=True)
    return outcomes


def _files() -> list[Path]:
    return sorted(path for package in PACKAGES for path in unpacked(package).rglob("*.cl") if path.is_file())


def measure(sample: int | None) -> None:
    files = _files()
    outcomes = each(_examine, files, sample)
    counts = Counter(outcome for of_file in outcomes for outcome in of_file)
    accepted = counts["same tokens"] + counts["other tokens"]
    print(f"parsing: {len(outcomes)} of {len(files)} files; clang accepts {accepted}; {counts['panic']} caused a panic")
    print(f"parsing: {share(counts['same tokens'], accepted)} preprocess to clang's tokens")
    print(f"parsing: {share(counts['typed'], accepted)} type-check with no unknown type")
