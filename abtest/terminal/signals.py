"""SIGTERM and SIGHUP end a command as Ctrl-C does, with a report."""

import signal
from types import FrameType


def heed_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def spare_the_report() -> None:
    """Only Ctrl-C can cut the report short: CI systems repeat their signal within seconds."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *ignored: None)


def _interrupt(number: int, frame: FrameType | None) -> None:
    spare_the_report()
    raise KeyboardInterrupt
