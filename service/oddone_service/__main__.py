"""The `oddone` program."""

import sys

from oddone_service.cli import main


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed. No command needs it, and it would double a small scan's time."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run() -> int:
    sys.meta_path.insert(0, _WithoutPandas())
    return main()


if __name__ == "__main__":
    sys.exit(run())
