"""Print the papers' figures beside ours, and measure the methods. Exits 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from benchmarks.papers import alphabet, gain, levels, scaling, tables

parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
PARTS = {
    "tables": lambda: tables.run(args.data),
    "levels": levels.run,
    "gain": gain.run,
    "alphabet": lambda: alphabet.run(args.plot),
    "scaling": scaling.run,
}
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
parser.add_argument("--data", type=Path, help="a folder with prostate.csv, whose column t holds the 6,033 t values")
parser.add_argument("--plot", type=Path, help="where to save the plot of events against alphabet size")

if __name__ == "__main__":
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    missed = [part for part in args.parts or PARTS if not PARTS[part]()]
    print("missed: " + ", ".join(missed) if missed else "all targets met")
    sys.exit(bool(missed))
