"""Say how many events, and how long, until a verdict."""

import argparse
import json
import sys
from dataclasses import asdict

_UNITS = {"years": 365.25 * 86400, "days": 86400, "hours": 3600, "minutes": 60}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sensors", type=int, required=True, help="sensors in the fleet")
    parser.add_argument("--outliers", type=int, required=True, help="how many of them are faulty")
    parser.add_argument("--symbols", type=int, required=True, help="size of the alphabet")
    parser.add_argument("--distance", type=float, required=True, help="L1 distance of a faulty sensor, up to 2")
    parser.add_argument("--rate", type=float, default=1.0, help="events a second from each sensor (default: 1)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from oddone.stats.planner import plan

    try:
        result = plan(args.sensors, args.outliers, args.symbols, args.distance, args.rate)
    except ValueError as error:
        print(f"oddone plan: {error}", file=sys.stderr)
        return 2
    if args.json:
        print(json.dumps(asdict(result)))
        return 0
    print(f"{'':34}{'events per sensor':>20}  time")
    for name, need in (
        ("Default detector (estimate)", result.default),
        ("Printed detector (upper bound)", result.printed),
        ("Lower bound (shape only)", result.lower_bound_shape),
    ):
        print(f"{name:34}{need.events:>20,}  {_duration(need.seconds)}")
    print("", *result.notes, sep="\n")
    return 0


def _duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS.items() if seconds >= 2 * size), ("seconds", 1))
    return f"{seconds / size:,.1f} {unit}"
