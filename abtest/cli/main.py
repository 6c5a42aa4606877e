"""The `abtest` command."""

import importlib
import sys
from collections.abc import Sequence

from abtest.cli.catalog import COMMANDS
from abtest.cli.config import read_options
from abtest.cli.parser import parse
from abtest.errors import AbtestError, BuildError
from abtest.system.privacy import without_credentials
from abtest.terminal.signals import heed_signals


def main(arguments: Sequence[str] | None = None) -> int:
    heed_signals()
    _tolerate_any_encoding()
    try:
        parsed = parse(sys.argv[1:] if arguments is None else arguments)
        # Imported now, so that each command pays only for what it uses.
        command = importlib.import_module(COMMANDS[parsed.command_name].module)
        given = read_options(parsed) if "config" in parsed else {}
        return int(command.main(parsed, given))
    except AbtestError as error:
        from abtest.report.formats import printable

        lines = without_credentials(str(error)).split("\n")
        print("abtest:", "\n".join(map(printable, lines)), file=sys.stderr)
        return 1 if isinstance(error, BuildError) and error.side == "new" else 2
    except KeyboardInterrupt:
        print("abtest: interrupted", file=sys.stderr)
        return 130
    except OSError as error:
        print(f"abtest: {error}", file=sys.stderr)
        return 2
    except Exception:
        # Python's own exit code for a crash is 1, which here would mean a regression.
        sys.excepthook(*sys.exc_info())
        return 2


def _tolerate_any_encoding() -> None:
    """Where the terminal has no Δ or ▲, write something that reads the same."""
    import codecs

    plain = {"Δ": "d", "▲": "^", "▼": "v", "×": "x", "µ": "u", "→": ">", "−": "-", "…": "~"}

    def stand_in(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        return plain.get(error.object[error.start], "?"), error.start + 1

    codecs.register_error("abtest", stand_in)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="abtest")
