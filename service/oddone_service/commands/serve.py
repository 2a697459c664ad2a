"""Run the API, the dashboard and a worker, with a store of their own unless given a URL."""

import argparse

from oddone_service.runtime.config import Config, add_options
from oddone_service.runtime.server import SERVE_OPTIONS, serve


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, *SERVE_OPTIONS)


def run(args: argparse.Namespace) -> int:
    serve(Config.of(args))
    return 0
