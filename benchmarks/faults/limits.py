"""Each input past a limit is refused quickly, and each reader's cost grows in step below it."""

import gzip
import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import print_header, print_row

_CAP_BYTES, _CAP_S = 2**30, 30
_BOTH_SIDES = ["--ref", sys.executable, "--new", sys.executable, "--dry-run", "--device", "cpu"]

Arguments = list[str]


def _file(name: str, content: str | bytes) -> str:
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def _suite(lines: str, stmt: str = "pass") -> Arguments:
    text = f"[[workload]]\nname = 'op'\nstmt = {json.dumps(stmt)}\n{lines}\n"
    return [*_BOTH_SIDES, "--suite", _file("suite.toml", text)]


def _expression(source: str) -> Arguments:
    return _suite(f"params.n.expr = {json.dumps(source)}")


def _doubling(first: str, step: str) -> Arguments:
    steps = (f"params.p{n + 1}.expr = '{step.format(f'p{n}')}'" for n in range(60))
    return _suite("\n".join([f"params.p0.expr = '{first}'", *steps]))


def _sparse(name: str, size: int) -> str:
    with open(name, "wb") as file:
        file.truncate(size)
    return name


def _shared_lists() -> Arguments:
    lists: list[object] = []
    for _ in range(30):
        lists = [lists, lists]
    return ["report", _file("a.pkl", pickle.dumps(lists)), "a.pkl"]


def _aliases() -> Arguments:
    levels = (f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]" for n in range(25))
    text = "\n".join(["a0: &a0 [x]", *levels, "dependencies: *a25"])
    return _environment(_file("environment.yml", text))


def _includes() -> Arguments:
    for number in range(15):
        _file(f"r{number}.txt", f"-r r{number + 1}.txt\n" * 9 * (number < 14))
    return _environment("r0.txt")


def _extends() -> Arguments:
    for number in range(1500):
        _file(f"_{number}.toml", f"extends = '_{number + 1}.toml'")
    return [*_BOTH_SIDES, "--suite", _file("s.toml", "extends = '_0.toml'\n[[workload]]")]


def _environment(file: str) -> Arguments:
    return ["--ref", file, "--new", file, "--dry-run"]


def _shapes(file: str) -> Arguments:
    return [*_BOTH_SIDES, "--shapes", file]


PAST_A_LIMIT: dict[str, Callable[[], Arguments]] = {
    "a list of lists": lambda: _expression("[[0]*60000]*60000"),
    "a shifted number": lambda: _expression("1 << 10**10"),
    "a wide format": lambda: _expression("'%9999999999d' % 1"),
    "a long expression": lambda: _expression("+".join("1" * 100_000)),
    "numbers that square each other": lambda: _doubling("3", "{0} * {0}"),
    "lists that double each other": lambda: _doubling("[0]", "[{0}, {0}]"),
    "text that doubles": lambda: _doubling('"ab"', "{0} + {0}"),
    "a dotted key": lambda: _suite("a." * 200_000 + "b = 1"),
    "nested tables": lambda: _suite("params = " + "{a = " * 5000 + "1" + "}" * 5000),
    "suites that extend each other": _extends,
    "a long statement": lambda: _suite("", "+".join("x" * 30_000)),
    "a large statement": lambda: _suite("", "x = 1\n" * 500_000),
    "too many cases": lambda: [*_BOTH_SIDES, "--op", "sort", "--cases", "1e12"],
    "a long -k": lambda: [*_BOTH_SIDES, "-k", "( " * 30_000],
    "an endless suite": lambda: [*_BOTH_SIDES, "--suite", "/dev/zero"],
    "an endless config": lambda: [*_BOTH_SIDES, "--config", "/dev/zero"],
    "an endless log for select": lambda: ["select", "/dev/zero"],
    "a huge log for select": lambda: ["select", _sparse("log.json", 2**32)],
    "an endless cache": lambda: ["backends", "--stats", "--cache-file", "/dev/zero"],
    "an endless pickle": lambda: ["report", "/dev/zero", "/dev/zero"],
    "a pickle of shared lists": _shared_lists,
    "a gzip of 4 GiB": lambda: _shapes(_file("t.json.gz", gzip.compress(bytes(2**24)) * 256)),
    "a huge trace": lambda: _shapes(_sparse("t.json", 2**32)),
    "a long line of a log": lambda: _shapes(_file("o.txt", "cnt: 1, " + "[1]," * 2**20)),
    "YAML aliases": _aliases,
    "nested YAML": lambda: _environment(_file("e.yml", "[" * 10**5)),
    "requirements that include each other": _includes,
    "a large asv config": lambda: [*_BOTH_SIDES, "--suite", _file("asv.conf.json", " " * 2**23)],
}


def _trace(count: int) -> Arguments:
    def event(number: int) -> dict[str, object]:
        about = {"Input type": ["float"], "Input Dims": [[1 + number % 50]]}
        return {
            "ph": "X",
            "cat": "cpu_op",
            "name": "aten::relu",
            "ts": 2 * number,
            "dur": 1,
            "args": about,
        }

    text = json.dumps({"traceEvents": list(map(event, range(count)))})
    return _shapes(_file("t.json.gz", gzip.compress(text.encode())))


def _operator_log(count: int) -> Arguments:
    calls = (f"cnt: 1, ((T([{n + 1}], f32),), {{}})" for n in range(count))
    return _shapes(_file("o.txt", "\n".join(["Operator: aten.relu.default", *calls])))


def _workloads(count: int) -> Arguments:
    tables = (f"[[workload]]\nname = 'w{n}'\nstmt = 'n'\nparams.n = [1, 2]" for n in range(count))
    return [*_BOTH_SIDES, "--suite", _file("suite.toml", "\n".join(tables))]


def _tunings(count: int) -> Arguments:
    candidates = [{"options": {"tile": n}, "seconds": 1 + n} for n in range(50)]
    tunings = [
        {"workload": "op", "params": {"n": n}, "default_s": 9, "candidates": candidates}
        for n in range(count)
    ]
    return ["select", _file("tuned.json", json.dumps({"tunings": tunings}))]


BELOW_ITS_LIMIT: dict[str, tuple[Callable[[int], Arguments], int]] = {
    "events of a trace": (_trace, 50_000),
    "calls of an operator log": (_operator_log, 1000),
    "workloads of a suite": (_workloads, 300),
    "lines of a statement": (lambda count: _suite("", "x = 1\n" * count), 2000),
    "cases of a workload": (
        lambda count: [*_BOTH_SIDES, "--op", "sort", "--cases", str(count)],
        1000,
    ),
    "shapes for select": (_tunings, 500),
}


class Outcome(NamedTuple):
    code: int
    said: str
    seconds: float
    peak_mb: float


def under_a_cap(arguments: Sequence[str]) -> Outcome:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (_CAP_S, _CAP_S))

    # Its own peak, which the kernel's count for a child would mix with that of this process.
    script = (
        "import sys; from abtest.cli.main import main; code = main(sys.argv[1:]); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(code)"
    )
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        preexec_fn=cap,
    )
    peak_kb = done.stdout.split()[-1] if done.returncode >= 0 else "nan"
    return Outcome(
        done.returncode, done.stderr.strip(), time.monotonic() - began, float(peak_kb) / 1e3
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print_header("Past a limit", "exit code", "s", "MB", "it says")
        for name, arguments in PAST_A_LIMIT.items():
            seen = under_a_cap(arguments())
            print_row(
                name, seen.code, f"{seen.seconds:.1f}", f"{seen.peak_mb:.0f}", seen.said[-110:]
            )
        print_header("Below it", "count", "s", "MB", "ten times as many: s", "MB", "exit codes")
        for name, (of_size, usual) in BELOW_ITS_LIMIT.items():
            both = [under_a_cap(of_size(count)) for count in (usual, 10 * usual)]
            costs = (
                cost for seen in both for cost in (f"{seen.seconds:.1f}", f"{seen.peak_mb:.0f}")
            )
            print_row(name, usual, *costs, [seen.code for seen in both])


if __name__ == "__main__":
    main()
