"""Each command at work, from Python and from the command line. Each returns its exports' shapes.

They are played by the release when it is recorded, and by today's code in the tests, so they use
only what both have. What is measured differs threefold, so no outcome depends on the machine.
"""

import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import abtest
from tests.conftest import LIBRARY, finish, wait_until
from tests.environments.projects import make_wheel
from tests.promises.shapes import csv_columns, json_keys, json_kinds
from tests.promises.stage import STORE, start

SUITE = """
[[workload]]
name = "slower"
setup = "import lib"
stmt = "lib.slower()"
params = { n = [1] }
flops = "1000 * n"
bytes = "8 * n"
"""
TUNABLE = """
[[workload]]
name = "op"
setup = "import lib"
stmt = "lib.spin(0.001 if way == 'quick' else 0.003) or way == 'wrong'"
params = { n = [1] }
options.way = ["usual", "quick", "wrong"]
"""
JSON_AND_CSV = ("--json", "cli.json", "--csv", "cli.csv")


def _write(name, text):
    Path(name).write_text(text)
    return name


def _both_exports():
    return {"json": json_keys("cli.json"), "csv": csv_columns("cli.csv")}


def _top_keys(file):
    return json_keys(file)["$"]


def run(stage):
    suite, sides = _write("suite.toml", SUITE), ["--ref", stage.ref, "--new", stage.new]
    options = stage.quick | stage.options_of_others("run")
    result = abtest.compare(stage.ref, stage.new, suite=suite, json="api.json", **options)
    stage.inspection.check(result, "Result")
    stage.note_exit("compare() finds a regression", result.exit_code)

    stage.configure()
    extras = ["--columns", "tflops,gbps,memory", "--label", "job=test", "--out", "run"]
    stage.run("a regression", *sides, "--suite", suite, *extras, *JSON_AND_CSV)
    stage.run("no environment", "--ref", "./absent", "--new", stage.new, "--stmt", "pass")
    stage.run("an unknown flag", "--no-such-flag")
    files = ("results.json", "results.csv", "report.txt")
    return _both_exports() | {
        "json from Python": _top_keys("api.json"),
        "run folder": [name for name in files if Path("run", name).is_file()],
    }


def cut_short(stage):
    sides = ["--ref", stage.ref, "--new", stage.new]
    stage.configure()
    stage.run("nothing can be measured", *sides, "--stmt", "1 / 0")
    fails_on_new = ["--setup", "import lib", "--stmt", "assert lib.SIDE == 'ref'"]
    stage.run("a case fails on the new side only", *sides, *fails_on_new)

    waits = f"open({str(Path('begun').absolute())!r}, 'w').close(); time.sleep(50)"
    process = start(*sides, "--setup", "import time", "--stmt", waits, "--out", "run")
    wait_until(Path("begun").exists)
    process.send_signal(signal.SIGINT)
    stage.note_exit("Ctrl-C", finish(process).code)
    stage.run("the report of an unfinished run", "report", "run")
    return {}


def report(stage):
    run = STORE / "format-3-recorded"
    trackers = ("pytorch-benchmark", "bencher", "github-benchmark")
    flags = [word for name in trackers for word in (f"--{name}", f"{name}.json")]
    stage.run("a regression", "report", STORE / "format-3")
    stage.run("an allowed regression", "report", STORE / "format-3", "--allow", "*")
    stage.run("recorded calls", "report", run, "--label", "job=test", *JSON_AND_CSV, *flags)
    stage.run("no such run", "report", "absent")
    return _both_exports() | {name: json_keys(f"{name}.json") for name in trackers}


def load(stage):
    runs = [STORE / f"format-{name}" for name in (1, 2, 3, "3-recorded", "3-variance", "3-hunt")]
    answers = []
    for run in [*runs, _with_device_clock(STORE / "format-3")]:
        result = abtest.load(run, **stage.options_of_others("report"))
        stage.inspection.check(result, "Result")
        stage.note_exit(run.name, result.exit_code)
        answers.append(result.to_json())
    _write("all.json", json.dumps(answers))
    return {"json": json_keys("all.json"), "kinds": json_kinds("all.json")}


def _with_device_clock(stored):
    """A copy with what no fixture has: a GPU's second clock, a caveat and a warning."""
    run = Path(shutil.copytree(stored, "two clocks"))
    records = [json.loads(line) for line in (run / "samples.jsonl").read_text().splitlines()]
    for record in records:
        if record["type"] == "replicate":
            record["caveats"] = ["it changes its input"]
            for timing in record["sides"].values():
                timing |= {"device": timing["wall"], "peak_device_bytes": 1024}
    _write(run / "samples.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    manifest = json.loads((run / "run.json").read_text())
    _write(run / "run.json", json.dumps(manifest | {"warnings": ["The sides are alike."]}))
    return run


def hunt(stage):
    suite, sides = _write("suite.toml", SUITE), ["--ref", stage.ref, "--new", stage.new]
    options = stage.quick | stage.options_of_others("hunt") | {"findings": False}
    result = abtest.hunt(stage.ref, stage.new, suite=suite, json="api.json", **options)
    stage.inspection.check(result, "Result")

    stage.configure()
    stage.run("a regression", "hunt", *sides, "--suite", suite, "--no-findings", *JSON_AND_CSV)
    return _both_exports() | {"json from Python": _top_keys("api.json")}


def bisect(stage):
    options = stage.quick | stage.options_of_others("bisect")
    # The middle one cannot be made, so it is skipped.
    envs = [stage.ref, "pip:absent", stage.new]
    with _packages_from(Path("wheels")):
        result = abtest.bisect(
            envs=envs, suite=_write("suite.toml", SUITE), out="out", json="api.json", **options
        )
        stage.inspection.check(result, "Bisected")
        stage.run("a culprit", "bisect", "--resume", "out", "--json", "cli.json")
    stage.run("nothing to bisect", "bisect")
    return {"json": json_keys("cli.json"), "json from Python": _top_keys("api.json")}


def _packages_from(folder):
    """As a user would set it for pip, so that no other index is asked."""
    folder.mkdir()
    _write("pip.conf", f"[global]\nno-index = true\nfind-links = {folder.absolute()}\n")
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "UV_"))}
    variables["PIP_CONFIG_FILE"] = str(Path("pip.conf").absolute())
    variables["UV_CACHE_DIR"] = str(Path("uv").absolute())
    return mock.patch.dict(os.environ, variables, clear=True)


def nightly(stage):
    def publish(version, factor):
        source = LIBRARY.format(version=version, side="new", factor=factor)
        make_wheel("wheels", "lib", version, source=source)

    job = {"track": "pip:lib", "baseline": str(stage.ref), "state": "state", "findings": False}
    job |= {"suite": _write("suite.toml", SUITE), "explore": 0}
    stage.configure("[nightly]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in job.items()))
    with _packages_from(Path("wheels")):
        publish("2", factor=3)
        options = stage.quick | stage.options_of_others("nightly")
        night = abtest.nightly(json="api.json", **job, **options)
        stage.inspection.check(night, "Night")
        stage.inspection.check(_with_a_suspect(night.state), "State")
        publish("3", factor=9)
        stage.run("a new regression", "nightly", *JSON_AND_CSV)
        stage.run("nothing new", "nightly")
        stage.run("nothing new for too long", "nightly", "--stale-nights", "2")
    stage.run("history finds the state through [nightly]", "history")
    return _both_exports() | {"json from Python": _top_keys("api.json")}


def _with_a_suspect(state):
    """Only noise leaves one behind."""
    data = state.to_json()
    regression = data["regressions"][0]
    suspect = {"good": regression["good"], "cases": regression["cases"], "tries": 1}
    return state.from_json(data | {"suspects": [suspect]})


def history(stage):
    state = shutil.copytree(STORE / "history-format-1", "state")
    options = stage.options_of_others("history")
    found = abtest.history(state, "sort", json="api.json", **options)
    stage.inspection.check(found, "History")

    stage.run("open regressions", "history", "--state", state, *JSON_AND_CSV)
    stage.run("accept", "history", "accept", "3", "--note", "on purpose", "--state", state)
    stage.run("accept what is not open", "history", "accept", "3", "--state", state)
    stage.run("rebaseline", "history", "rebaseline", "--state", state)
    return _both_exports() | {
        "kinds": json_kinds("cli.json"),
        "json from Python": _top_keys("api.json"),
        "columns by case": list(found.to_dataframe(cases=True)),
    }


def backends(stage):
    """From the cache, since measuring takes torch."""
    cache = shutil.copy(STORE / "cache-format-1" / "speedups.json", "speedups.json")
    options = stage.options_of_others("backends")
    found = abtest.backends(stats=True, cache_file=cache, json="api.json", **options)
    stage.inspection.check(found, "Speedups")

    stage.configure(f'[backends]\ncache-file = "{cache}"\n')
    stage.run("the cache's sums", "backends", "--stats", *JSON_AND_CSV)
    stage.run("no model", "backends")
    kinds = json_kinds("cli.json")
    return _both_exports() | {"kinds": kinds, "json from Python": _top_keys("api.json")}


def tune(stage):
    broken = TUNABLE.replace('"op"', '"broken"').replace("lib.spin", "lib.absent")
    suite, options = _write("suite.toml", TUNABLE + broken), stage.options_of_others("tune")
    tuned = abtest.tune(stage.ref, suite=suite, json="api.json", **stage.quick, **options)
    stage.inspection.check(tuned, "Tuned")
    stage.note_exit("tune() cannot tune one workload", tuned.exit_code)
    best = abtest.best_options("op", {"n": 1})
    stage.inspection.check(best, "list of mapping to text")
    abtest.select("api.json", json="select.json")

    stage.configure(f'[tune]\nsuite = "{_write("broken.toml", broken)}"\n')
    stage.run("nothing can be tuned", "tune", "--ref", stage.ref, "--json", "cli.json")
    return {
        "json": json_keys("cli.json"),
        "json from Python": json_keys("api.json"),
        "best options": best,
        "select's json": json_keys("select.json"),
    }


def select(stage):
    def triton(block, time):
        sizes = {"BLOCK_M": block, "BLOCK_N": 32, "BLOCK_K": 64, "num_stages": 2, "num_warps": 4}
        return {"type": "triton", "time": time, **sizes}

    shapes = {"(1, 1, 1)": [triton(16, 1)], "(2, 2, 2)": [triton(32, 2)]}
    entries = [*({"invoke": name} for name in shapes), *({k: v} for k, v in shapes.items())]
    log, options = _write("log.json", json.dumps(entries)), stage.options_of_others("select")
    stage.inspection.check(abtest.select(log, json="api.json", **options), "Selected")

    stage.run("a choice", "select", log, "--verbose", "--json", "cli.json")
    stage.configure("[select]\nmax-templates = 1\n")
    stage.run("too few templates to run every shape", "select", log)
    return {
        "json": json_keys("cli.json"),
        "kinds": json_kinds("cli.json"),
        "json from Python": _top_keys("api.json"),
    }


def others(stage):
    _write("cli.json", stage.run("list", "list", "sort", "--json").out)
    stage.run("doctor", "doctor")
    stage.run("completion", "completion", "zsh")
    stage.run("env diff", "env", "diff", stage.ref, stage.new)
    stage.run("an unknown command", "no-such-command")
    return {"list's json": json_keys("cli.json"), "kinds": json_kinds("cli.json")}


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        *(run, cut_short, report, load, hunt, bisect),
        *(nightly, history, backends, tune, select, others),
    )
}
