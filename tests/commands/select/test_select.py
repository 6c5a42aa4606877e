import itertools
import json
import math
import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from abtest.cli.main import main
from abtest.commands.select import search as searching
from abtest.commands.select.logs import TRITON_FIELDS, read_template_log
from abtest.commands.select.options import SelectOptions
from abtest.commands.select.results import Shape, Solution, Template, TemplateLog
from abtest.commands.select.search import CurveSearch, knee
from abtest.commands.select.steps import run_apart, select
from abtest.commands.select.subsets import branching, programs
from abtest.commands.select.subsets.costs import Answer, Costs
from abtest.commands.select.subsets.relaxation import BRIEF, relax
from abtest.errors import AbtestError
from tests.conftest import ROOT, Outcome, abtest

REAL_LOG = ROOT.parent / "shared" / "data" / "inductor_mm_h200.json"
INF = math.inf


def cublas(time):
    return {"type": "cublas", "time": time}


def triton(block, time, **more):
    options = dict(zip(TRITON_FIELDS, (block, 32, 64, 2, 4), strict=True))
    return {"type": "triton", "time": time, **options, **more}


def tuning(m, default_s, times, **more):
    candidates = [{"options": {"BLOCK": block}, "seconds": s} for block, s in times.items()]
    place = {"device": "cuda", "environment": "e1", "hardware": "H100"}
    about = {"workload": "matmul", "mode": "fwd", "params": {"m": m}, "defaults": {"BLOCK": 1}}
    return {**place, **about, "default_s": default_s, "candidates": candidates, **more}


# The best pair does not hold the best single template.
SMALL = [
    *[{"invoke": "(1, 1, 1)"}, {"invoke": "(2, 2, 2)"}] * 2,
    {"(1, 1, 1)": [cublas(10), triton(16, 1), triton(32, 4)]},
    {"(2, 2, 2)": [cublas(10), triton(64, 2), triton(32, 4)]},
]


def saved(document):
    Path("log.json").write_text(json.dumps(document))
    return "log.json"


def selected(document, **options):
    return select(saved(document), SelectOptions.read(options)).to_json()


def totals(answer):
    return [solution["total_time"] for solution in answer["solutions"]]


@pytest.fixture
def command(capfd):
    def run(*arguments):
        return Outcome(main(["select", *map(str, arguments)]), *capfd.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def least_total(matrix, fallback, size):
    sets = itertools.combinations(range(matrix.shape[1]), min(size, matrix.shape[1]))
    return min(np.column_stack([fallback, matrix[:, chosen]]).min(axis=1).sum() for chosen in sets)


def random_times(seed, shapes=30, templates=10):
    """The library's come first. By turns plain, tied, nearly equal, of all sizes, and sparse."""
    rng = np.random.default_rng(seed)
    times = rng.uniform(0.1, 1, (shapes, templates + 1))
    failed = rng.random(times.shape) < 0.6
    failed[np.arange(shapes), rng.integers(templates + 1, size=shapes)] = False
    sizes = 10 ** rng.uniform(-4, 4, (shapes, 1))
    kinds = [
        times,
        np.ceil(times * 4),
        1 + times * 1e-6,
        times * sizes,
        np.where(failed, INF, times),
    ]
    return kinds[seed % len(kinds)] * 10.0 ** rng.integers(-9, 6), rng.integers(1, 9, shapes)


def log_of(times, counts):
    shapes = [
        Shape(str(row), count, library, {k: t for k, t in enumerate(rest) if t < INF})
        for row, (count, (library, *rest)) in enumerate(zip(counts, times.tolist(), strict=True))
    ]
    return TemplateLog(shapes, [Template({"k": k}) for k in range(times.shape[1] - 1)], "s", "lib")


def in_process(program, seconds):
    return program(seconds)


def check_curve(solutions, times, counts):
    """Each total is what its templates give, and the true optimum lies within its gap."""
    weighted = times * counts[:, None]
    for solution in solutions:
        least = least_total(weighted[:, 1:], weighted[:, 0], solution.n)
        assert solution.lower_bound <= least * (1 + 1e-12)
        if solution.total_time is not None:
            allowed = [0, *(template + 1 for template in solution.chosen)]
            recomputed = weighted[:, allowed].min(axis=1).sum()
            assert len(solution.chosen) <= solution.n
            assert solution.total_time == pytest.approx(recomputed, rel=1e-12, abs=0)
    curve = [INF if solution.total_time is None else solution.total_time for solution in solutions]
    assert curve == sorted(curve, reverse=True)


@pytest.mark.parametrize("most_rungs", [0, 1000], ids=["branching", "milp"])
@pytest.mark.parametrize("seed", range(10))
def test_equals_exhaustive_search(seed, most_rungs, monkeypatch):
    monkeypatch.setattr(searching, "_MOST_RUNGS", most_rungs)
    times, counts = random_times(seed)
    search = CurveSearch(log_of(times, counts), range(seed % 3, 13), 100, in_process)
    search.improve()
    check_curve(search.solutions(), times, counts)
    assert {solution.status for solution in search.solutions()} <= {"optimal", "infeasible"}


@pytest.mark.parametrize("seed", range(15))
def test_each_exact_method_finds_the_optimum_from_a_poor_start(seed, monkeypatch):
    monkeypatch.setattr(branching, "_MOST_READS", [0, 3e8][seed % 2])
    times, _ = random_times(seed, shapes=25, templates=12)
    losses = times - times.min(axis=1, keepdims=True)
    ceiling = losses[np.isfinite(losses)].sum()
    costs, size = Costs(losses[:, 1:], losses[:, 0]).capped(ceiling), 2 + seed % 4
    least = pytest.approx(least_total(costs.matrix, costs.fallback, size), rel=1e-9, abs=0)
    start = tuple(range(size))
    target = costs.total(start)

    found = programs.cheapest_set(costs, size, target, 100)
    assert costs.total(found.columns) == least
    assert found.bound == least

    tree = branching.Tree(costs, size, relax(costs, size, costs.paid(start), target, BRIEF))
    best = [start, *tree.better_sets(target, INF)][-1]
    assert costs.total(best) == least
    assert len(best) <= size
    assert tree.bound == INF


@pytest.mark.parametrize("seed", [0, 4])
def test_whenever_time_runs_out_there_is_an_answer_with_a_true_gap(seed, monkeypatch):
    monkeypatch.setattr(searching, "_MOST_RUNGS", 0)
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    times, counts = random_times(seed)
    proven = []
    for ticks in (0.5, 30, 300, 900, 100_000):
        search = CurveSearch(log_of(times, counts), range(9), ticks, lambda *_: Answer(None, 0))
        search.improve()
        solutions = search.solutions()
        check_curve(solutions, times, counts)
        assert solutions[-1].total_time is not None
        proven.append(sum(solution.status == "optimal" for solution in solutions))
    assert proven[0] < proven[-1]


@pytest.mark.skipif(not REAL_LOG.exists(), reason="needs the real log")
def test_the_real_log():
    answer = abtest("select", REAL_LOG, "--json").json
    published = [0.642816, 0.463008, 0.343520, 0.309696, 0.284864]
    assert totals(answer)[:5] == pytest.approx(published, abs=1e-6)
    proven = [solution["n"] for solution in answer["solutions"] if solution["optimal"]]
    assert proven == list(range(11))


def test_counts_weigh_the_total_and_n_may_pass_the_templates():
    answer = selected(SMALL, max_templates=5)
    assert totals(answer) == [40, 16, 6, 6, 6, 6]
    blocks = [
        [template["BLOCK_M"] for template in solution["templates"]]
        for solution in answer["solutions"]
    ]
    assert blocks == [[], [32], *[[16, 64]] * 4]
    assert (answer["unit"], answer["notes"]) == ("ms", [])
    assert totals(selected(SMALL, min_templates=50, max_templates=50)) == [6]
    assert "curve stops" in selected(SMALL, max_templates=10**12)["notes"][0]
    assert totals(selected([{"(1, 1, 1)": [cublas(3)]}], max_templates=1)) == [3, 3]


def test_an_old_log_says_what_was_left_out():
    entries = [
        *({"invoke": shape} for shape in ("(s0, 1, 1)", "(s0, 1, 1)", "(7, 7, 7)", "(8, 8, 8)")),
        {"(s0, 1, 1)": [cublas(9), triton(16, 5), triton(32, INF), triton(64, math.nan)]},
        {"(s0, 1, 1)": [cublas(8), triton(16, 6)]},
        {"(8, 8, 8)": [cublas(INF)]},
        {"(9, 9, 9)": [cublas(100)]},
    ]
    answer = selected(entries, max_templates=2)
    assert totals(answer) == [116, 110, 110]
    notes = "\n".join(answer["notes"])
    assert "they failed (3)" in notes
    assert "least time counts (1): (s0, 1, 1)" in notes
    assert "never timed (1): (7, 7, 7)" in notes
    assert "nothing ran on them (1): (8, 8, 8)" in notes
    assert "counted once (1): (9, 9, 9)" in notes


def test_a_new_log_keeps_kernel_types_apart():
    variants = [triton(16, 3, kpack=1), triton(16, 2, kpack=2)]
    entries = [
        {"(1, 1, 1)": [cublas(5), None, *variants], "kernel_type": "mm"},
        {"kernel_type": "addmm", "(1, 1, 1)": [cublas(7), cublas(6), triton(16, 9)]},
    ]
    answer = selected(entries, max_templates=1)
    assert totals(answer) == [11, 8]
    for words in ("each shape counts once", "neither cuBLAS nor Triton (1)", "Variants"):
        assert words in " ".join(answer["notes"])
    assert totals(selected(entries + [{"invoke": "(1, 1, 1)"}] * 4, max_templates=1)) == [22, 16]


def test_shapes_without_the_library_set_a_least_n(command):
    # Greedy covering takes the third template first, and then needs both others.
    served = {16: (0, 1, 2), 32: (3, 4, 5), 64: (0, 1, 3, 4)}
    entries = [{str(k): [triton(b, 1) for b in served if k in served[b]]} for k in range(6)]
    outcome = command(saved(entries), "--max-templates", 2, "--json")
    assert totals(outcome.json) == [None, None, 6]
    statuses = [solution["status"] for solution in outcome.json["solutions"]]
    assert statuses[:2] == ["infeasible"] * 2
    assert "Infinity" not in outcome.out
    assert "too few to run every shape" in outcome.err
    assert (outcome.code, command("log.json", "--max-templates", 1).code) == (0, 3)


def test_tuned_candidates_belong_to_their_workload_and_mode():
    tunings = [
        tuning(1, 10, {1: 9, 2: 4, 3: None}),
        tuning(2, 10, {2: 5, 3: 1}),
        tuning(1, 10, {2: 7}, mode="bwd"),
    ]
    answer = selected({"schema": 1, "format": 1, "tunings": tunings}, max_templates=3)
    assert totals(answer) == [30, 19, 15, 12]
    assert answer["solutions"][3]["templates"] == [{"BLOCK": 2}, {"BLOCK": 3}, {"BLOCK": 2}]
    assert answer["solutions"][3]["workloads"] == ["matmul fwd", "matmul fwd", "matmul bwd"]
    assert (answer["unit"], answer["template_count"], len(answer["notes"])) == ("s", 3, 1)


@pytest.mark.parametrize("key", ["hardware", "environment", "device"])
def test_unlike_tunings_get_a_warning(key):
    answer = selected({"tunings": [tuning(1, 2, {}), tuning(1, 2, {}, **{key: "other"})]})
    (note,) = answer["notes"]
    assert f"unlike {key}" in note
    assert "other" in note


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_as_people_save_them(encoding):
    expected = read_template_log(Path(saved(SMALL)))
    Path("log.json").write_text(json.dumps(SMALL, indent=4), encoding, newline="\r\n")
    assert read_template_log(Path("log.json")) == expected


def test_a_log_may_be_larger_than_other_inputs():
    Path("log.json").write_text(json.dumps(SMALL) + " " * 17 * 2**20)
    assert len(read_template_log(Path("log.json")).shapes) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('[{"invoke": "(1, 1, 1)"},', "ends too early"),
        ("[]\n[]", "line 2.*several logs"),
        ("\xff\xd8\xff", "not UTF-8"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"cases": []}', "neither a list"),
        ("[3]", "entry 1: it must be an object"),
        ('[{"a": 1}]', 'entry 1: no "invoke"'),
        ('[{"invoke": "(1, 1, 1)"}]', "no shape has a time.*never timed"),
        ('[{"s": [{"type": "triton", "time": 1}]}]', '"BLOCK_M" is missing'),
        (json.dumps([{"s": [cublas(-1)]}]), "not negative, not -1"),
        (json.dumps([{"s": [cublas("1,5")]}]), 'a number.*"1,5"'),
        ('{"format": 99}', "Upgrade abtest"),
        ('{"format": 1, "tunings": []}', "no shape has a time"),
        (json.dumps({"tunings": [tuning(1, 1, {}, candidates=7)]}), 'tuning 1: "candidates"'),
    ],
)
def test_bad_files_name_the_cause(text, cause):
    Path("log.json").write_text(text, "latin-1")
    with pytest.raises(AbtestError, match=f"log.json.*{cause}"):
        read_template_log(Path("log.json"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json"], "Cannot read absent.json"),
        (["log.json", "--min-templates", 11], "above --max-templates (10)"),
        (["log.json", "--json", "log.json"], "would overwrite"),
    ],
)
def test_bad_usage(command, arguments, cause):
    saved(SMALL)
    outcome = command(*arguments)
    assert outcome.code == 2
    assert cause in outcome.text


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([10, 6, 3, 2.5, 2.2, 2], 2),
        ([10, 6, 3, 2.5, 2.2, 2, *[2] * 50], 2),
        ([None, 10, 3, 2], 2),
        ([10, 4, 4], 1),
        ([10, 8, 6], None),
        ([10], None),
        ([None], None),
    ],
)
def test_the_knee(curve, expected):
    assert knee([Solution(n, (), total, 0) for n, total in enumerate(curve)]) == expected


def test_the_report_shows_choices_and_keeps_names_as_text(command):
    path = saved([*SMALL, {"[red]\x1b[2J": [cublas(1)]}])
    assert "(1, 1, 1)" not in command(path).text
    outcome = command(path, "--verbose", "--json", "out.json")
    assert "(1, 1, 1) ×2: template 1, 4 ms (cuBLAS: 10)" in outcome.text
    assert "template 1: BLOCK_M=32 BLOCK_N=32 BLOCK_K=64 num_stages=2 num_warps=4" in outcome.text
    assert "[red]\\x1b[2J ×1: cuBLAS" in outcome.text
    assert "The knee is at N = 1" in outcome.text
    choices = json.loads(Path("out.json").read_text())["solutions"][2]["choices"]
    assert [(row["template"], row["time"]) for row in choices] == [(0, 1), (1, 2), (None, 1)]


def test_ctrl_c_gives_the_best_so_far(command, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(searching.local, "swapped", interrupt)
    outcome = command(saved(SMALL), "--max-templates", 2, "--json")
    assert (outcome.code, totals(outcome.json)) == (130, [40, 16, 10])
    assert outcome.json["solutions"][2]["gap"] == pytest.approx(0.4)
    assert "Interrupted: N = 1, 2 not proven optimal" in outcome.text


def test_the_solver_cannot_print_overrun_or_outlive_ctrl_c(capfd):
    def noisy(seconds):
        return Answer((os.write(1, b"noise"),), seconds)

    def interrupting(seconds):
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(seconds)

    before = psutil.Process().children()
    assert run_apart(noisy, 1e12) == Answer((5,), 1e12)
    assert not capfd.readouterr().out
    assert run_apart(lambda seconds: time.sleep(600), 0.01) == Answer(None, 0)
    with pytest.raises(AbtestError, match="solver died"):
        run_apart(lambda seconds: os._exit(1), 600)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_apart(interrupting, 600)
    signal.signal(signal.SIGINT, handler)
    assert psutil.Process().children() == before
