"""Write down in `offered/` what a release offers. The tests hold today's code to those files.

    git worktree add ../release 581c8fc
    python -m tests.promises.record ../release [TOPIC ...]

Never point it at today's code, nor edit its files to make a test pass. It reads the release's
internals, so it imports them late, once that checkout comes first on the path.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import yaml

from tests.promises.released import FOLDER
from tests.promises.samples import local_samples, sample_for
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


def classes():
    from abtest.culprits import Bisected
    from abtest.nights import Night
    from abtest.results import Result
    from abtest.speedups import Speedups
    from abtest.templates import Selected
    from abtest.trends import History
    from abtest.tunings import Tuned

    from tests.promises.released_classes import describe_classes

    return describe_classes([Result, Bisected, Night, History, Speedups, Tuned, Selected])


def answers():
    from tests.promises.scenarios import SCENARIOS
    from tests.promises.stage import Stage

    seen = {}
    for name, scenario in SCENARIOS.items():
        with _scratch() as envs, local_samples() as samples:
            stage = Stage(envs, samples, quick={"threshold": 40})
            seen[name] = stage.play(scenario)
            assert not stage.inspection.broken, stage.inspection.broken
    return seen


def case_ids():
    from tests.promises.case_ids import FOREIGN_SUITES, SELECTIONS, ids_of

    with _scratch() as envs:
        return {selection: ids_of(selection, envs) for selection in SELECTIONS | FOREIGN_SUITES}


def worker_helpers():
    from tests.promises.worker_helpers import helpers_in

    with _scratch() as envs:
        found = helpers_in(envs[0])
    return {
        module: {
            name: about["takes"]
            for name, about in functions.items()
            if about["from"].endswith(f".{module}")
        }
        for module, functions in found.items()
    }


@contextlib.contextmanager
def _scratch():
    """What tests/conftest.py gives a test: an empty folder, a home, and two environments."""
    from tests.conftest import make_env

    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        folder = Path(name)
        os.environ["ABTEST_HOME"] = str(folder / "home")
        os.environ["ABTEST_CLAIMS"] = str(folder / "claims")
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        os.environ.pop("ABTEST_WEBHOOK", None)
        yield make_env(folder / "ref"), make_env(folder / "new", "new", factor=3)


TOPICS = {
    topic.__name__: topic
    for topic in (commands, options, config, exports, classes, answers, case_ids, worker_helpers)
}


def main(checkout, *topics):
    release = Path(checkout).resolve()
    sys.path.insert(0, str(release))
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
