"""Kill each long command at every place where it writes, and the nightly job at random too."""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.common import MEASURED, print_header, print_row, python_of
from tests.commands.nightly.conftest import Webhook
from tests.environments.projects import WORK, Repo, project, python_source

PARTS = ("nightly", "random", "bisect", "environments", "tune", "backends")
_TUNED = """
[[workload]]
name = "op"
setup = "import time"
stmt = "time.sleep(pause)"
options = { pause = [0.004, 0.001, 0.003] }
"""
_MODEL = "import torch\ndef model(): return torch.nn.Linear(8, 8), (torch.ones(8),)"


def _abtest(*arguments: Any) -> list[str]:
    return [sys.executable, "-m", "abtest", *map(str, arguments)]


def killed_everywhere(arguments: Callable[[], Sequence[Any]], part: str = "") -> tuple[int, Any]:
    """Start it again after each kill. Returns the kills, and the run that was left to end."""
    with tempfile.NamedTemporaryFile("r") as places:
        while True:
            command = [sys.executable, MEASURED / "killed.py", places.name, part, *arguments()]
            done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
            if done.returncode != -signal.SIGKILL:
                return len(places.read().splitlines()), done


def _slowed_repository() -> tuple[Repo, Callable[[], str]]:
    repo = Repo("repo", project())

    def slow_down() -> str:
        culprit = repo.commit("Slower", {"demo/__init__.py": python_source(8)})
        repo.commit("Innocent")
        return culprit

    return repo, slow_down


@contextlib.contextmanager
def night_with_a_regression() -> Iterator[tuple[list[str], Callable[[Sequence[int]], str]]]:
    """Gives the job, and a check that takes the exit codes of all its runs."""
    repo, slow_down = _slowed_repository()
    with Webhook() as webhook:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        job = ["nightly", "--repo", str(repo.path), "--track", "git:main", "--bisect", *WORK]
        job += ["--no-findings", "--stale-nights", "1000", "--webhook", webhook.url]
        subprocess.run(_abtest(*job), check=True, capture_output=True)
        culprit = slow_down()

        def lost(codes: Sequence[int]) -> str:
            alerts = webhook.take()
            checks = {
                "exit code 1": 1 in codes,
                "the regression": any(alert["kind"] == "regression" for alert in alerts),
                "the culprit": any(f"comes from {culprit[:10]}" in a["text"] for a in alerts),
                "one number": {alert["regression"] for alert in alerts} == {1},
                "a clean exit": not {2, 3}.intersection(codes),
            }
            missing = ", ".join(name for name, holds in checks.items() if not holds)
            return missing and f"{missing}. It posted {[alert['text'] for alert in alerts]}"

        yield job, lost
        webhook.shutdown()


def nightly(given: argparse.Namespace) -> tuple[int, str]:
    with night_with_a_regression() as (job, lost):
        kills, last = killed_everywhere(lambda: job)
        return kills, lost([last.returncode])


def at_random(given: argparse.Namespace) -> tuple[int, str]:
    """Each trial starts from the night before, and is killed until a run gets to its end."""
    rng, home, kills, losses = random.Random(0), Path(os.environ["ABTEST_HOME"]), 0, []
    only_printed = 0
    with night_with_a_regression() as (job, lost):
        shutil.copytree(home, "before", symlinks=True)
        began = time.monotonic()
        losses.append(lost([subprocess.run(_abtest(*job), capture_output=True).returncode]))
        whole_s = time.monotonic() - began
        while kills < given.kills:
            shutil.rmtree(home)
            shutil.copytree("before", home, symlinks=True)
            was_printed = False
            while True:
                try:
                    after_s = rng.uniform(0, whole_s)
                    done = subprocess.run(_abtest(*job), capture_output=True, timeout=after_s)
                    break
                except subprocess.TimeoutExpired as killed:  # It has been sent SIGKILL.
                    kills += 1
                    was_printed |= b"Regression 1:" in (killed.stdout or b"")
            # No exit code can be made to survive a kill between the last write and the exit.
            only_printed += (was_enough := was_printed and done.returncode == 0)
            losses.append(lost([1 if was_enough else done.returncode]))
    note = f"the exit code alone, {only_printed} times, after the alert was printed and posted"
    return kills, "; ".join(filter(None, [*losses, only_printed and note]))


def bisect(given: argparse.Namespace) -> tuple[int, str]:
    repo, slow_down = _slowed_repository()
    culprit = slow_down()

    def arguments() -> list[Any]:
        if Path("search", "bisect.json").exists():
            return ["bisect", "--resume", "search", "--json"]
        ends = ["--repo", repo.path, "--good", repo.root, "--bad", "main"]
        return ["bisect", *ends, *WORK, "--out", "search", "--json"]

    kills, last = killed_everywhere(arguments)
    found = [step["commit"] for step in json.loads(last.stdout or "{}").get("culprits", ())]
    return kills, "" if found == [culprit] else f"the culprit: {last.stderr[-300:]}"


def environments(given: argparse.Namespace) -> tuple[int, str]:
    repo, slow_down = _slowed_repository()
    slow_down()
    sides = ["--repo", repo.path, "--ref", f"git:{repo.root}", "--new", "git:main"]
    kills, last = killed_everywhere(lambda: ["env", "create", *sides])
    run = subprocess.run(_abtest(*sides, *WORK, "--no-build"), capture_output=True, text=True)
    is_whole = (last.returncode, run.returncode) == (0, 1)
    return kills, "" if is_whole else f"the environments: {(last.stderr + run.stderr)[-300:]}"


def tune(given: argparse.Namespace) -> tuple[int, str]:
    Path("suite.toml").write_text(_TUNED)
    job = ["tune", "--ref", sys.executable, "--suite", "suite.toml", "--stretch", "0"]
    kills, last = killed_everywhere(lambda: job)
    cache = json.loads(Path(os.environ["ABTEST_HOME"], "cache", "tunings.json").read_text())
    is_right = [tuning["best"] for tuning in cache["tunings"]] == [{"pause": 0.001}]
    return kills, "" if is_right and not last.returncode else f"the winner: {last.stderr[-300:]}"


def backends(given: argparse.Namespace) -> tuple[int, str]:
    Path("small.py").write_text(_MODEL)
    job = ["backends", "--ref", given.torch, "--model", "small.py:model", "--stretch", "0"]
    kills, last = killed_everywhere(lambda: [*job, "--backend", "torchscript", "--only-new"])
    cache = json.loads(Path(os.environ["ABTEST_HOME"], "cache", "speedups.json").read_text())
    is_kept = any(each["backend"] == "torchscript" for each in cache["speedups"])
    return kills, "" if is_kept and not last.returncode else f"the result: {last.stderr[-300:]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kills", type=int, default=50, help="at random moments")
    parser.add_argument("--env", default="pr_demo", help="an environment with torch")
    given = parser.parse_args()
    given.torch = python_of(given.env) if "backends" in given.only else None
    trials = dict(
        zip(PARTS, (nightly, at_random, bisect, environments, tune, backends), strict=True)
    )
    print_header("Killed", "kills", "lost")
    for part in given.only:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.environ.update(
                ABTEST_HOME=f"{scratch}/home", BUILD_LOG=os.devnull, no_proxy="127.0.0.1"
            )
            kills, lost = trials[part](given)
        print_row(part, kills, lost or "nothing")


if __name__ == "__main__":
    main()
