"""Slices of long calls, on real processes."""

from pathlib import Path

import pytest

from abtest.engine import slicing
from abtest.model.records import Replicate
from abtest.store.run_folder import RunFolder
from tests.conftest import abtest, write_suite

SETUP = """
import ctypes, datetime, lib, os, time
calls = []
is_new = lib.SIDE == "new"
def work(seconds):
    calls.append(0)
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
"""


def measured(sides, stmt, *flags):
    suite = write_suite(setup=SETUP, a=stmt)
    done = abtest(
        *sides,
        "--suite",
        suite,
        "--stretch",
        0,
        "--no-findings",
        "--out",
        "run",
        "--json",
        "-",
        *flags,
    )
    folder = RunFolder(Path("run"))
    records = folder.records(folder.cases())
    return done.cases["a"], [r for r in records if isinstance(r, Replicate) and not r.stretch]


def test_the_sides_alternate_within_a_call_and_each_reads_its_own_time(sides):
    log = "os.write(os.open('log', os.O_WRONLY | os.O_APPEND | os.O_CREAT), lib.SIDE[0].encode())"
    case, replicates = measured(
        sides, f"for _ in range(6): work(0.0065 if is_new else 0.005); {log}", "--threshold", 10
    )
    assert slicing.is_sliced(replicates[0])
    assert "rnrnr" in Path("log").read_text()
    assert case["verdict"] == "regressed"
    assert (case["ref_s"], case["new_s"]) == pytest.approx((0.030, 0.039), rel=0.1)


@pytest.mark.parametrize(
    "extra",
    [
        "time.sleep(0.012)",
        "ctypes.CDLL(None).usleep(12_000)",
        "len(calls) > 2 and time.sleep(0.012)",
    ],
)
def test_a_sleep_is_not_lost(sides, extra):
    case, replicates = measured(sides, f"work(0.03); is_new and ({extra})", "--warmup", 1)
    assert not slicing.is_sliced(replicates[-1])
    assert case["verdict"] == "regressed" and case["delta"] > 0.3


@pytest.mark.parametrize(
    "clock", ["time.perf_counter", "time.monotonic_ns", "time.time", "datetime.datetime.now"]
)
def test_a_side_that_keeps_reading_the_clock_is_known_to(sides, clock):
    stmt = f"work(0.02); is_new and [{clock}() for _ in range(50)]"
    case, replicates = measured(sides, stmt, "--threshold", 30)
    assert not any(map(slicing.is_sliced, replicates))
    assert case["verdict"] == "unchanged"


@pytest.mark.parametrize(
    ("fault", "said"), [("os.abort()", "SIGABRT"), ("1 / 0", "ZeroDivision"), ("work(60)", "hung")]
)
def test_a_fault_between_slices_is_the_sides_own(sides, fault, said):
    case, _ = measured(sides, f"work(0.02); is_new and len(calls) == 3 and {fault}", "--timeout", 2)
    assert (case["verdict"], case["failed_sides"]) == ("failed", ["new"])
    assert said in case["reason"]
