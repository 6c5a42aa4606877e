"""Where a nightly job keeps its state and its runs."""

from pathlib import Path

from abtest.commands.nightly.options import StateOptions
from abtest.commands.nightly.state import State
from abtest.commands.nightly.storage import StateFolder
from abtest.system.home import home


def state_folder(options: StateOptions) -> StateFolder:
    return StateFolder(options.state or home() / "nightly")


def runs_folder(out: Path | None, state: State) -> Path:
    return (out or home() / "nights" / state.key).absolute()
