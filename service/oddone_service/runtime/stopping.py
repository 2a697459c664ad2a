"""Stopping cleanly on a signal."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import NoReturn

import uvloop

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_LAST_RESORT = 60  # seconds; SIGALRM then ends the process, which loses nothing that was acknowledged


def unwind_on_signal() -> None:
    """Outside `run_until_stopped`, a signal leaves through the `with` blocks, and a second one does not cut in."""

    def leave(*_: object) -> NoReturn:
        _ignore_signals()
        raise SystemExit(0)

    for number in _SIGNALS:
        signal.signal(number, leave)


def run_until_stopped(work: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    """Run `work`, which returns soon after its event is set."""

    async def main() -> None:
        stop = asyncio.Event()

        def on_signal() -> None:
            if not stop.is_set():
                signal.alarm(_LAST_RESORT)
            stop.set()

        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        await work(stop)

    try:
        uvloop.run(main())
    finally:
        _ignore_signals()


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)  # unlike SIG_IGN, not inherited by a child that is being restarted
