"""Fill an empty store from a backup."""

import argparse
from pathlib import Path

from oddone.store.backup.restoring import restore
from oddone_service.runtime.maintenance import add_store_options, with_store
from oddone_service.terminal import many


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="written by `oddone backup`")
    add_store_options(parser)


def run(args: argparse.Namespace) -> int:
    with args.file.open("rb") as file:
        fleets = with_store(args, lambda store: restore(store, file), restoring=True)
    print(f"Restored {many(len(fleets), 'fleet')} from {args.file}")
    return 0
