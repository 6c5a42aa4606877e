"""Write down in `offered/` what a release offers. The tests hold today's code to those files.

    git worktree add ../release 581c8fc
    python -m tests.promises.record ../release [TOPIC ...]

Never point it at today's code, nor edit its files to make a test pass. It reads the release's
internals, so it imports them late, once that checkout comes first on the path.
"""

import os
import sys
from pathlib import Path

import yaml

from tests.promises.released import FOLDER
from tests.promises.samples import sample_for
from tests.promises.signatures import parameters_of


def commands():
    from abtest.cli.parser import COMMANDS
    from tests.promises.command_line import describe_command, sub_actions

    names = []
    for command in COMMANDS:
        names += [command, *(f"{command} {action}" for action in sub_actions(command))]
    return {name: describe_command(name) for name in names}


def options():
    from abtest.options import FLAGS

    return {
        name: sample_for(name, spec.metadata["read"].__name__, spec.metadata["repeats"])
        for name, spec in FLAGS.items()
    }


def config():
    from abtest.cli.config import _COMMAND_TABLES

    return {"command tables": list(_COMMAND_TABLES)}


def exports():
    import inspect

    import abtest

    functions = (name for name in abtest.__all__ if inspect.isfunction(getattr(abtest, name)))
    return {
        "names": abtest.__all__,
        "functions": {name: parameters_of(getattr(abtest, name)) for name in functions},
    }


TOPICS = {topic.__name__: topic for topic in (commands, options, config, exports)}


def main(checkout, *topics):
    release = Path(checkout).resolve()
    sys.path.insert(0, str(release))
    os.environ["PYTHONPATH"] = str(release)
    import abtest

    assert Path(abtest.__file__).is_relative_to(release)
    for name in topics or TOPICS:
        text = yaml.safe_dump(
            TOPICS[name](), default_flow_style=None, sort_keys=False, width=96, allow_unicode=True
        )
        header = "# Written by tests/promises/record.py from release 581c8fc. Do not edit.\n"
        (FOLDER / f"{name}.yml").write_text(header + text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
