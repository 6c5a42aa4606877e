"""What a worker can import from `_abtest_worker.helpers`."""

import json
from pathlib import Path

from tests.promises.stage import command

HERE = Path(__file__).parent


def helpers_in(environment):
    """For each module and public name, its parameters and the module that defines it."""
    file = Path("helpers.json").absolute()
    # Raising ends the run before anything is timed.
    setup = f"import list_helpers; list_helpers.write({str(file)!r}); raise SystemError"
    folders = ["--path", HERE, "--path", HERE / "inputs"]
    outcome = command(
        "--ref", environment, "--new", environment, *folders, "--setup", setup, "--stmt", "pass"
    )
    assert file.exists(), outcome.text
    return json.loads(file.read_text())
