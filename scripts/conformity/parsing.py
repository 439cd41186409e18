"""Do the files that clang accepts parse, and does formatting keep their tokens?"""

from functools import lru_cache
from pathlib import Path

from benchmark.cases import TOKEN

from .common import CLREDUCE, each, run, share, unpacked

PACKAGES = (
    "darktable hashcat-data piglit python3-pyfai python3-silx python3-pyopencl python3-xrt starpu-examples "
    "ufo-filters-data mandelbulber2-data"
).split()


def hashcat_options(folder: Path) -> list[str]:
    """What hashcat defines when it builds for a CPU."""
    definitions = (
        f"KERNEL_STATIC INCLUDE_PATH={folder} XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=2 VENDOR_ID=64 CUDA_ARCH=0 "
        "HAS_ADD=0 HAS_ADDC=0 HAS_SUB=0 HAS_SUBC=0 HAS_VADD=0 HAS_VADDC=0 HAS_VADD_CO=0 HAS_VADDC_CO=0 HAS_VSUB=0 "
        "HAS_VSUBB=0 HAS_VSUB_CO=0 HAS_VSUBB_CO=0 HAS_VPERM=0 HAS_VADD3=0 HAS_VBFE=0 HAS_BFE=0 HAS_LOP3=0 HAS_MOV64=0 "
        "HAS_PRMT=0 VECT_SIZE=1 DEVICE_TYPE=2 DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4 KERN_TYPE=0 "
        "ATTACK_EXEC=11 ATTACK_KERN=0 ATTACK_MODE=0"
    )
    return [f"-D{definition}" for definition in definitions.split()]


@lru_cache(maxsize=200_000)
def _line_tokens(line: str) -> str:
    """Cached because hashcat's files share nearly all of their 37,000 lines."""
    return "".join(f"{token}\n" for token in TOKEN.findall(line))


def _tokens(text: str) -> str:
    return "".join(map(_line_tokens, text.split("\n")))


def _examine(path: Path) -> str:
    options = hashcat_options(path.parent) if "hashcat" in path.parts else []
    clang: list[str | Path] = ["clang", "-x", "cl", "-target", "spir64", "-cl-std=CL1.2", "-w", *options, path]
    expanded = path.with_suffix(".expanded")
    accepted = run(*clang, "-fsyntax-only").returncode == 0
    source = run(*clang, "-E", "-P", "-cl-no-stdinc").stdout if accepted else ""
    expanded.write_text(source)
    formatted = run(CLREDUCE, "format", expanded if accepted else path)
    expanded.unlink()
    if formatted.returncode not in (0, 2, 4):
        outcome = "panic"
    elif not accepted:
        return "not accepted"
    elif _tokens(formatted.stdout) != _tokens(source):
        outcome = "changed"
    else:
        outcome = "parsed" if formatted.returncode == 0 else "unparsed"
    if outcome != "parsed":
        print(f"  {outcome}: {path}")
    return outcome


def measure(sample: int | None) -> None:
    files = sorted(path for package in PACKAGES for path in unpacked(package).rglob("*.cl") if path.is_file())
    outcomes = each(_examine, files, sample)
    accepted = len(outcomes) - outcomes.count("not accepted")
    print(
        f"parsing: {len(outcomes)} of {len(files)} files; "
        f"of those that clang accepts, {share(outcomes.count('parsed'), accepted)} parse"
    )
    print(
        f"parsing: formatting changed {outcomes.count('changed')} files, and {outcomes.count('panic')} caused a panic"
    )
