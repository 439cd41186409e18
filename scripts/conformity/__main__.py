"""Measures clreduce on real kernels."""

import argparse

from . import darktable, parsing, piglit

PARTS = {"parsing": parsing.measure, "piglit": piglit.measure, "darktable": darktable.measure}

parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--sample", type=int, metavar="N", help="only N files or kernels of each part")
args = parser.parse_args()
for part in args.parts:
    PARTS[part](args.sample)
