"""asv's benchmarks that are not timed calls."""

from pathlib import Path

import numpy as np
import pytest

from abtest.worker.helpers import asv_kinds
from tests.conftest import abtest

SUITE = '''
import lib, os
K = 2 if lib.SIDE == "new" else 1
UNIT = ENV = "constants, and not attributes"

class Counts:
    params, param_names, unit = [3, 0], ["n"], "nodes"
    def setup(self, n):
        if not n:
            raise NotImplementedError("not that one")
        self.count = n * K
    def track_nodes(self, n):
        return self.count
    def teardown(self, n):
        open(os.environ["TORN_DOWN"], "w").close()

def track_rate():
    return 100 / K
track_rate.unit = "rows/s"

def track_nothing():
    return float("nan")

def track_breaks():
    return 1 / (2 - K)

def mem_list():
    return [0] * 1000 * K

class Peak:
    def setup_cache(self):
        return len(b"x" * 2**28) // 8
    def setup(self, size):
        self.held = b"x" * size
    def peakmem_setup_counts(self, size):
        b"x" * (size * (K - 1))

def timeraw_cold():
    return """
    assert "json" not in sys.modules and os.environ["GIVEN"] == "1"
    time.sleep(0.03 if lib.SIDE == "new" else 0.003)
    """, "import lib, os, sys, time; time.sleep(0.03)"
timeraw_cold.env = {"GIVEN": 1}
'''


def test_each_kind_has_its_meaning_in_asv(sides):
    Path("speed").mkdir()
    Path("speed/b.py").write_text(SUITE)
    flags = ["--suite", "speed", "--json", "-", "--no-findings"]
    outcome = abtest(*sides, *flags, TORN_DOWN=Path("torn down").absolute())
    cases = {(c["workload"][2:], *c["params"].values()): c for c in outcome.json["cases"]}

    def read(metric, *case):
        return [cases[case]["metrics"][metric][key] for key in ("verdict", "unit", "ref", "new")]

    assert read("track", "Counts.track_nodes", 3) == ["regressed", "nodes", 3, 6]
    assert "not that one (in setup)" in cases["Counts.track_nodes", 0]["reason"]
    assert Path("torn down").exists()
    assert read("track", "track_rate") == ["regressed", "rows/s", 100, 50]
    assert cases["track_nothing",]["codes"]["reason"]["code"] == "cannot_run"
    assert cases["track_breaks",]["failed_sides"] == ["new"]
    assert read("mem", "mem_list") == ["regressed", "bytes", 8056, 16056]
    verdict, _, ref, new = read("peak_memory", "Peak.peakmem_setup_counts")
    assert verdict == "regressed" and 2**25 < ref < 2**26 < new < 2**27
    timeraw = cases["timeraw_cold",]
    assert timeraw["verdict"] == "regressed" and timeraw["new_s"] > 3 * timeraw["ref_s"]


@pytest.mark.parametrize(
    ("value", "size"),
    [(b"x" * 10000, 0), ([b"x" * 10000] * 256, 2048), (np.zeros(100_000)[::2], 400_000)],
    ids=["immutable", "shared items", "view"],
)
def test_mem_is_what_a_shallow_copy_adds(value, size):
    assert size <= asv_kinds._size_of_a_copy(value) < size + 200
