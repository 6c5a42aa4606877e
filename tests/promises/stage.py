"""What a scenario plays on: two environments, the command line, and a record of what it saw."""

import os
import subprocess
import sys
from pathlib import Path

import abtest
from tests.conftest import HEED_CTRL_C, finish
from tests.promises.attributes import Inspection
from tests.promises.released import offered

STORE = Path(__file__).parent.parent / "store"


def start(*words):
    """`python -m abtest`, of the very package that this process imported."""
    script = f"{HEED_CTRL_C}; import runpy; runpy.run_module('abtest', run_name='__main__')"
    paths = [str(Path(abtest.__file__).parent.parent), os.environ.get("PYTHONPATH")]
    return subprocess.Popen(
        [sys.executable, "-Pc", script, *map(str, words)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def command(*words):
    return finish(start(*words))


class Stage:
    def __init__(self, envs, samples, quick):
        self.ref, self.new = envs
        self.quick = quick
        """Options under which a threefold change is found at once, and noise never is."""
        self.inspection = Inspection()
        self._samples, self._exit_codes = samples, {}

    def configure(self, tables=""):
        settings = "".join(f"{name} = {value}\n" for name, value in self.quick.items())
        Path("abtest.toml").write_text(settings + tables)

    def run(self, situation, *words):
        outcome = command(*words)
        self.note_exit(situation, outcome.code)
        return outcome

    def note_exit(self, situation, code):
        self._exit_codes[situation] = code

    def options_of_others(self, command):
        """Those that neither this command nor `run` had, and that the release passed over."""
        flags = [offered("commands")[name]["flags"].values() for name in (command, "run")]
        taken = {flag for arities in flags for spellings in arities for flag in spellings}
        return {
            name: sample
            for name, sample in self._samples.items()
            if "--" + name.rstrip("_").replace("_", "-") not in taken
        }

    def play(self, scenario):
        exports = scenario(self)
        return {
            "exit codes": self._exit_codes,
            "exports": exports,
            "classes met": sorted(self.inspection.classes_met),
            "keys returned": self.inspection.keys_returned,
        }
