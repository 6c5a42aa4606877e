import pytest

from abtest.engine.session import TOOK_TURNS
from abtest.lanes.interface import Disturbance
from abtest.report.terminal import full_text
from tests.fake import Noise, Truth, alike, run_fake

QUIET = Noise(0.01, 0.004, 0.002, drift=0)


def on_gpu(truth, **machine):
    return run_fake({"op": truth}, device="cuda", noise=QUIET, machine=machine)


@pytest.mark.parametrize(
    ("truth", "clock", "cause", "words"),
    [
        (Truth(1e-3, 1.2, kernel_s=1e-3, kernel_ratio=1.2), "wall", "kernel", "kernel slower"),
        (Truth(2e-5, 1.5, kernel_s=8e-6), "wall", "launch", "launch overhead slower"),
        (Truth(2e-5, 1.0, kernel_s=8e-6, kernel_ratio=1.3), "device", "kernel", "wall clock"),
        (
            Truth(2e-5, 2, kernel_s=8e-6, kernel_ratio=1.3),
            "wall",
            "kernel and launch",
            "and launch",
        ),
    ],
)
def test_either_clock_can_regress_and_the_cause_is_named(truth, clock, cause, words):
    run = on_gpu(truth)
    assert (run["op"].verdict, run["op"].clock, run["op"].cause) == ("regressed", clock, cause)
    assert words in full_text(run.result)


def test_a_faster_kernel_does_not_excuse_a_slower_launch():
    case = on_gpu(Truth(2e-5, 1.5, kernel_s=8e-6, kernel_ratio=0.5))["op"]
    assert (case.verdict, case.cause) == ("regressed", "launch")


@pytest.mark.parametrize("seed", range(20))
def test_the_device_clocks_luck_is_not_named_as_a_slower_kernel(seed):
    truths = {"op": Truth(2e-5, 1.6, kernel_s=8e-6)}
    run = run_fake(truths, seed, device="cuda", noise=Noise(context=0.026), threshold=1)
    assert run["op"].cause == "launch"


@pytest.mark.parametrize("seed", [4, 15])  # In these, the luck happens to go by parent.
def test_luck_that_a_workers_cases_share_does_not_hold_them_open(seed):
    same = alike(60, "same", call_s=2e-4, kernel_s=1e-4)
    slow = alike(6, "slow", call_s=2e-4, kernel_s=1e-4, kernel_ratio=1.1)
    run = run_fake(same | slow, seed, device="cuda", noise=Noise(context=0.026))
    assert {run[name].verdict for name in same} == {"unchanged"}
    assert {run[name].verdict for name in slow} == {"regressed"}
    assert sum(case.replicates for case in run.result.cases) < 7 * len(run.cases)


def test_a_disturbed_replicate_is_taken_again():
    calm = on_gpu(Truth(kernel_s=1e-3))
    once = on_gpu(Truth(kernel_s=1e-3), disturbances=[Disturbance("it was hot", False)])
    assert once["op"].caveats == ()
    per_replicate = calm.machine.device_blocks // calm["op"].replicates
    assert once.machine.device_blocks == per_replicate * (once["op"].replicates + 1)


@pytest.mark.parametrize(("lasting", "takes"), [(False, 3), (True, 1)])
def test_retakes_are_bounded_and_then_leave_a_caveat(lasting, takes):
    run = on_gpu(Truth(kernel_s=1e-3), disturbances=[Disturbance("it was hot", lasting)] * 999)
    assert (run["op"].verdict, run["op"].caveats) == ("unchanged", ("measured while it was hot",))
    assert 999 - len(run.machine.disturbances) == takes * run["op"].replicates


@pytest.mark.parametrize("exclusive", [False, True])
def test_sides_that_cannot_share_the_gpu_take_turns(exclusive):
    truth = Truth(ratio=1.5, kernel_s=1e-3, kernel_ratio=1.5, needs_own_gpu=True)
    case = on_gpu(truth, exclusive=exclusive)["op"]
    assert (case.verdict, case.caveats) == ("regressed", (TOOK_TURNS,))
