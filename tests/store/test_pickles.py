import os
import pickle
from pathlib import Path

import pytest

from abtest import AbtestError, load
from abtest.model.case import Case
from abtest.model.records import Replicate, Timing
from abtest.store.pickle_writer import measurements_pickle


def dump(path, env, mode="wb", replicates=5, **seconds):
    def replicate(each):
        return Replicate("", 0, "", {env: Timing(10, [each, each * 1.01])}, 0)

    cases = [
        (Case(name, "", "f()"), [replicate(time)] * replicates) for name, time in seconds.items()
    ]
    with open(path, mode) as file:
        file.write(measurements_pickle(cases))
    return path


def test_appended_dumps_are_merged_and_nothing_is_dropped():
    dump("a.pkl", "old", replicates=3, slow=1.0, same=1.0)
    dump("a.pkl", "old", "ab", replicates=3, slow=1.0, same=1.0, lone=1.0)
    result = load("a.pkl", dump("b.pkl", "new", replicates=6, same=1.0, slow=2.0))
    seen = [(case.case.workload, case.verdict, case.replicates) for case in result.cases]
    assert seen == [("slow", "regressed", 6), ("same", "unchanged", 6), ("lone", "inconclusive", 0)]
    assert result.cases[0].reading.change.delta == pytest.approx(1)
    assert "unpaired" in result.warnings[0]


def test_one_process_a_side_cannot_confirm_a_small_change():
    result = load(
        dump("a.pkl", "a", replicates=1, op=1.0), dump("b.pkl", "b", replicates=1, op=1.15)
    )
    assert result.cases[0].verdict == "inconclusive"


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", range(6))
def test_code_in_a_pickle_is_never_run(protocol):
    Path("b.pkl").write_bytes(pickle.dumps([MakesAFolder()], protocol))
    with pytest.raises(AbtestError, match=r"b\.pkl .* holds a posix\.mkdir"):
        load(dump("a.pkl", "a", op=1.0), "b.pkl")
    assert not Path("ran").exists()


@pytest.mark.parametrize("keep", [0, 1, 40, -1])
def test_a_cut_off_pickle_is_refused(keep):
    Path("b.pkl").write_bytes(Path(dump("a.pkl", "a", op=1.0)).read_bytes()[:keep])
    with pytest.raises(AbtestError, match=r"b\.pkl"):
        load("a.pkl", "b.pkl")


def test_pickles_that_cannot_be_matched_up_say_why():
    with pytest.raises(AbtestError, match="No task is in both"):
        load(dump("a.pkl", "a", one=1.0), dump("b.pkl", "b", other=1.0))
    with pytest.raises(AbtestError, match="mixes the environments"):
        load("a.pkl", dump("b.pkl", "c", "ab", other=2.0))
