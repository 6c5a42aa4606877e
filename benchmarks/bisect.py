"""Bisect a real repository of 32 commits, with an 8% step, a 20% step and a broken commit."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import output_of

PROJECT = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "counter"\nversion = "1"\n'
STEPS, BROKEN = {9: 1.08, 23: 1.2}, 15


def make_repository(folder: Path) -> list[str]:
    git = ["git", "-C", folder, "-c", "user.name=benchmark", "-c", "user.email=b@example.invalid"]
    output_of([*git, "init", "--quiet"])
    rounds, commits = 20_000.0, []
    for number in range(32):
        rounds *= STEPS.get(number, 1)
        (folder / "pyproject.toml").write_text("broken" if number == BROKEN else PROJECT)
        source = f"REVISION = {number}\ndef work():\n    return sum(range({round(rounds)}))\n"
        (folder / "counter.py").write_text(source)
        output_of([*git, "add", "--all"])
        output_of([*git, "commit", "--quiet", "-m", f"Change {number}"])
        commits.append(output_of([*git, "rev-parse", "HEAD"]).strip())
    return commits


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        commits, start = make_repository(Path(folder)), time.monotonic()
        command = [sys.executable, "-m", "abtest", "bisect", "--repo", folder, "--json", "-"]
        command += ["--good", commits[0], "--bad", commits[-1]]
        command += ["--setup", "import counter", "--stmt", "counter.work()"]
        answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    found = [commits.index(culprit["commit"]) for culprit in answer["culprits"]]
    print(f"planted {list(STEPS)}, found {found}, in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
