import pytest

from abtest.environments.git import Repository
from abtest.environments.project import Project
from abtest.model.case import Case
from abtest.project.choice import thinned
from abtest.project.reach import Reach
from abtest.system.listener import Listener
from tests.environments.projects import Repo

CORE = """
LIMIT = 1
def _helper(): return LIMIT
def near(): return _helper()
def far(): return 2
class Table:
    def __init__(self): self.rows = 3
"""
NATIVE = "static int\ndemo_getall(void) {\n    int a;\n    return 1;\n}\n"
BENCHMARKS = """
import demo
class Suite:
    def time_near(self): demo.near()
    def time_far(self): demo.far()
    def time_table(self): demo.Table()
    def time_getall(self): demo.thing.getall()
"""
CASES = [Case(f"a.Suite.time_{n}", "", "", host="x") for n in ("near", "far", "table", "getall")]
CASES += [Case("own", "", "demo.near()"), Case("a.by_name", "", "", {"function": "far"}, host="x")]


@pytest.mark.parametrize(
    ("change", "reaching"),
    [
        ({"demo/core.py": CORE.replace("return LIMIT", "return 0")}, {"time_near", "own"}),
        ({"demo/core.py": CORE.replace("= 1", "= 5")}, {"time_near", "own"}),
        ({"demo/core.py": CORE.replace("return 2", "return 4")}, {"time_far", "by_name"}),
        ({"demo/core.py": CORE.replace("3", "4")}, {"time_table"}),
        ({"demo/native.c": NATIVE.replace("1", "2")}, {"time_getall"}),
        ({"benchmarks/a.py": BENCHMARKS.replace("far()\n", "far(); 1\n")}, {"time_far"}),
        ({"README.md": "near"}, set()),
    ],
)
def test_a_change_is_followed_up_to_the_benchmarks_that_mention_it(change, reaching):
    files = {"demo/core.py": CORE, "demo/native.c": NATIVE, "benchmarks/a.py": BENCHMARKS}
    repo = Repo("repo", files)
    commits = repo.root, repo.commit("Change", change)
    repository = Repository(str(repo.path), Listener())
    reach = Reach(*(Project(repository, commit) for commit in commits))
    assert {c.workload.rpartition(".")[2] for c in CASES if reach.includes(c)} == reaching


def test_a_large_suite_keeps_all_that_reaches_the_change_and_two_of_each_other_benchmark():
    cases = [Case(name, "", "", {"n": n}) for name in "abc" for n in range(100)]
    reaching = {case.id for case in cases if case.workload == "b"}
    kept = [(case.workload, case.params["n"]) for case in thinned(cases, reaching)]
    assert kept == [("a", 0), ("a", 50), *(("b", n) for n in range(100)), ("c", 0), ("c", 50)]
    assert thinned(cases[:200], set()) == cases[:200]
