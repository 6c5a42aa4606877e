"""Ray on hosts that share nothing, made of network and mount namespaces. It needs root.

Each has its own address, name, home and /tmp, and no route to anything else. They share only the
installation of abtest and Python, and this machine's cores.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.common import print_header, print_row
from tests.environments.projects import Repo, make_wheel, project, write_files

PARTS = ("run", "client", "bisect", "nightly", "faults")
_HEAD = "10.77.0.1"
_RAY = str(Path(sys.executable).with_name("ray"))
_SOURCE = "import time\ndef work(n): time.sleep(0.002 * ({slow} if n % 4 == 0 else 1))\n"
_SUITE = {
    "suite/asv.conf.json": '{"benchmark_dir": "speed"}',
    "suite/speed/__init__.py": "",
    "suite/speed/it.py": (
        "import demo, extra\nclass Work:\n    params = list(range(24))\n    param_names = ['n']\n"
        "    def time_it(self, n): demo.work(n)\n"
    ),
}
_RULES = ["--suite", "suite", "--with", "extra", "--threshold", "40", "--stretch", "0"]


def _ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True)


def _wait_until(condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.1)


class Hosts:
    """Host 1 is the head, and runs the commands. Its /tmp is `folder` / "1"."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers = folder, list[int]()
        self._token = os.urandom(16).hex()

    def name(self, number: int) -> str:
        return f"abtest{os.getpid()}-{number}"

    def add(self, number: int) -> None:
        name, head, own = self.name(number), self.name(1), self.folder / str(number)
        _ip("netns", "add", name)
        self.numbers.append(number)
        if number == 1:
            _ip("-n", name, "link", "add", "net", "type", "bridge")
        else:
            _ip(
                "-n",
                head,
                "link",
                "add",
                f"to{number}",
                "type",
                "veth",
                "peer",
                "net",
                "netns",
                name,
            )
            _ip("-n", head, "link", "set", f"to{number}", "master", "net", "up")
        _ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "net")
        for link in ("lo", "net"):
            _ip("-n", name, "link", "set", link, "up")
        # Without this file, Ray asks the clouds' metadata addresses where it is running.
        write_files(own, {"home/ray_bootstrap_config.yaml": "provider: {type: local}"})
        role = ["--head", "--port=6379", "--include-dashboard=false", "--num-cpus=0"]
        role += ["--ray-client-server-port=10001"]
        if number > 1:
            role = [f"--address={_HEAD}:6379", "--num-cpus=1"]
        flags = [f"--node-ip-address=10.77.0.{number}", "--object-store-memory=80000000"]
        self.run(number, [_RAY, "start", *role, *flags, "--disable-usage-stats"]).communicate()

    def run(self, number: int, command: Sequence[Any]) -> subprocess.Popen[str]:
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": "/tmp/home",
            "BUILD_LOG": os.devnull,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self._token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "PIP_INDEX_URL": f"http://{_HEAD}:8000/simple",
        }
        enter = f'hostname host{number} && mount --bind "$0" /tmp && cd /tmp && exec "$@"'
        inside = ["ip", "netns", "exec", self.name(number), "unshare", "--uts", "sh", "-c", enter]
        with (self.folder / f"{number}.log").open("a") as log:
            return subprocess.Popen(
                list(map(str, [*inside, self.folder / str(number), *command])),
                env=variables,
                stdout=log if command[0] == _RAY else subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def abtest(self, *arguments: Any) -> subprocess.Popen[str]:
        return self.run(1, [sys.executable, "-m", "abtest", *arguments, "--json", "-"])

    def kill(self, number: int) -> None:
        """Every process in its namespace, all of which were started here."""
        listing = ["ip", "netns", "pids", self.name(number)]
        while pids := subprocess.run(listing, capture_output=True, text=True).stdout.split():
            subprocess.run(["kill", "-9", *pids], capture_output=True)

    def cut(self, number: int) -> None:
        _ip("-n", self.name(1), "link", "set", f"to{number}", "down")


@contextlib.contextmanager
def cluster() -> Iterator[Hosts]:
    with tempfile.TemporaryDirectory() as scratch:
        hosts = Hosts(Path(scratch))
        try:
            make_wheel(hosts.folder / "1" / "index" / "simple" / "extra", "extra", "1")
            for number in (1, 2, 3):
                hosts.add(number)
            hosts.run(1, [sys.executable, "-m", "http.server", "--bind", _HEAD, "-d", "index"])
            yield hosts
        except BaseException:
            print(*(log.read_text()[-3000:] for log in hosts.folder.glob("*.log")), sep="\n")
            raise
        finally:
            for number in reversed(hosts.numbers):
                hosts.kill(number)
                _ip("netns", "delete", hosts.name(number))


def _answer(running: subprocess.Popen[str]) -> Any:
    return json.loads(running.communicate()[0])


def _verdicts(answer: Any) -> dict[str, str]:
    return {case["id"]: case["verdict"] for case in answer["cases"]}


def _replicates(run: Path) -> list[str]:
    samples = run / "samples.jsonl"
    lines = samples.read_text().split("\n")[:-1] if samples.exists() else []
    return [line for line in lines if '"replicate"' in line]


def _by_host(run: Path) -> Counter[str]:
    return Counter(json.loads(line)["lane"].partition("-")[0] for line in _replicates(run))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    only = parser.parse_args().only
    with cluster() as hosts:
        here = write_files(hosts.folder / "1", _SUITE)
        repo = Repo(here / "repo", project() | {"demo/__init__.py": _SOURCE.format(slow=1)})
        repo.commit("Innocent")
        culprit = repo.commit("Slower", {"demo/__init__.py": _SOURCE.format(slow=4)})
        repo.commit("Innocent too")
        common, on_ray = ["--repo", "repo", *_RULES], ["--ray", f"{_HEAD}:6379"]
        sides = ["--ref", f"git:{repo.root}", "--new", "git:main", *common]
        local = _verdicts(_answer(hosts.abtest(*sides, "--no-findings")))
        print_header("On Ray", "result", "replicates by host")

        def compared(name: str, answer: Any) -> None:
            alike = sum(local[i] == verdict for i, verdict in _verdicts(answer).items())
            twice = len(lines := _replicates(here / name)) - len(set(lines))
            said = f"{alike} of {len(local)} verdicts as locally, {twice} replicates twice"
            print_row(
                name, " ".join([f"{said}.", *answer["warnings"]]), dict(_by_host(here / name))
            )

        if "run" in only:
            compared("run", _answer(hosts.abtest(*sides, *on_ray, "--out", "run")))
        if "client" in only:
            by_client = ["--ray", f"ray://{_HEAD}:10001", "--out", "client"]
            compared("client", _answer(hosts.abtest(*sides, *by_client)))
        few = [*common, *on_ray, "--param", "n=0"]
        if "bisect" in only:
            found = _answer(hosts.abtest("bisect", "--good", repo.root, "--bad", "main", *few))
            print_row(
                "bisect",
                f"the culprit: {[c['commit'] for c in found['culprits']] == [culprit]}",
                "",
            )
        if "nightly" in only:
            job = [
                "--track",
                "git:main",
                "--baseline",
                f"git:{repo.root}",
                "--bisect",
                "--no-findings",
            ]
            alerts = _answer(hosts.abtest("nightly", *job, *few))["alerts"]
            named = any(culprit[:10] in alert["text"] for alert in alerts)
            print_row("nightly", f"{[alert['kind'] for alert in alerts]}, the culprit: {named}", "")
        if "faults" in only:
            longer = ["--stretch", "2", "--budget", "900", "--no-findings", "--out", "faults"]
            running, run = hosts.abtest(*sides, *on_ray, *longer), here / "faults"
            _wait_until(lambda: len(_by_host(run)) == 2)
            hosts.kill(2)
            hosts.add(4)
            _wait_until(lambda: "host4" in _by_host(run))
            hosts.cut(3)
            compared("faults", _answer(running))


if __name__ == "__main__":
    main()
