"""Measures clreduce on real kernels."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

PARTS = ["parsing", "mutations", "piglit", "darktable", "clsmith", "speed", "verdicts", "guesses"]

parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all, but clsmith only with --clsmith")
parser.add_argument("--sample", type=int, metavar="N", help="only N files or kernels of each part")
parser.add_argument("--clreduce", type=Path, metavar="PATH", help="measure this executable, and build none")
parser.add_argument("--clsmith", type=Path, metavar="DIR", help="kernels from CLSmith, with its headers beside them")
parser.add_argument("--clsmith-driver", metavar="LIB", help="the driver that runs them (default: PoCL)")
# Its checks miss what the optimiser has removed.
parser.add_argument("--oclgrind-options", default="-cl-opt-disable", help="for speed (default: %(default)s)")
parser.add_argument(
    "--at-least", type=float, default=0, metavar="PERCENT", help="fail if piglit, darktable or clsmith comes out lower"
)
args = parser.parse_args()
if "clsmith" in (args.parts or []) and not args.clsmith:
    parser.error("the clsmith part needs --clsmith DIR")
if args.clsmith and not any(args.clsmith.glob("*.cl")):
    parser.error(f"{args.clsmith} holds no .cl file")
if args.clreduce:
    os.environ["CLREDUCE"] = str(args.clreduce.resolve())

# These read CLREDUCE as they load.
from . import clsmith, common, darktable, mutations, parsing, piglit, speed  # noqa: E402

if "CLREDUCE" not in os.environ:
    common.build()

measures: dict[str, Callable[[int | None], float | None]] = {
    "parsing": parsing.measure,
    "mutations": mutations.measure,
    "piglit": piglit.measure,
    "darktable": darktable.measure,
    "clsmith": lambda sample: clsmith.measure(sample, args.clsmith, args.clsmith_driver),
    "speed": lambda sample: speed.measure(sample, args.clsmith, args.clsmith_driver, args.oclgrind_options),
    "verdicts": piglit.measure_verdicts,
    "guesses": darktable.measure_guesses,
}
parts = args.parts or [part for part in PARTS if part != "clsmith" or args.clsmith]
shares = {part: measures[part](args.sample) for part in parts}
if low := [part for part, share in shares.items() if share is not None and 100 * share < args.at_least]:
    sys.exit(f"below {args.at_least:g}%: {', '.join(low)}")
