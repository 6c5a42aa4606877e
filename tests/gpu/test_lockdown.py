"""Against the fake NVML only: no test may change a real GPU's settings."""

import signal
import subprocess
import sys

import psutil
import pytest

from abtest.lanes.gpus import visible_gpus
from abtest.lanes.lockdown import locked_clocks
from tests.conftest import HEED_CTRL_C, ROOT, wait_until

HOLD = f"""
{HEED_CTRL_C}
import sys, time
sys.path.append({str(ROOT)!r})
from abtest.lanes.gpus import visible_gpus
from abtest.lanes.lockdown import locked_clocks
with locked_clocks(visible_gpus()):
    print(flush=True)
    time.sleep(60)
"""


def locks(library):
    return [gpu.get("locked") for gpu in library.state()]


def test_clocks_are_locked_and_restored_after_an_error(nvml):
    library = nvml({}, {}, {})
    with pytest.raises(ZeroDivisionError), locked_clocks(visible_gpus()[:2]) as problems:
        assert (problems, locks(library)) == ([], [[1485, 1485], [1485, 1485], None])
        raise ZeroDivisionError
    assert locks(library) == [None] * 3


def test_what_cannot_be_locked_is_reported_and_left_alone(nvml):
    library = nvml({"denied": True}, {"reasons": 2, "locked": [900, 900]}, {})
    with locked_clocks(visible_gpus()) as problems:
        assert "needs root" in problems[0]
        assert "already set" in problems[1]
        assert locks(library)[2] == [1485, 1485]
    assert locks(library) == [None, [900, 900], None]


@pytest.mark.parametrize(
    ("number", "guardian_too"),
    [(signal.SIGINT, False), (signal.SIGKILL, False), (signal.SIGTERM, True)],
)
def test_clocks_are_restored_however_the_coordinator_dies(nvml, number, guardian_too):
    library = nvml({})
    with subprocess.Popen([sys.executable, "-c", HOLD], stdout=subprocess.PIPE) as coordinator:
        coordinator.stdout.readline()
        assert locks(library) == [[1485, 1485]]
        if guardian_too:
            for guardian in psutil.Process(coordinator.pid).children():
                guardian.send_signal(number)
        coordinator.send_signal(number)
    wait_until(lambda: locks(library) == [None])
