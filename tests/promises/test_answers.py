"""Each command still gives what the release gave: exit codes, JSON keys, columns and attributes."""

import pytest

from tests.promises.released import lost, offered
from tests.promises.scenarios import SCENARIOS
from tests.promises.stage import Stage


# An option that belongs to another command may warn.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", offered("answers"))
def test_a_command_answers_with_all_that_it_did(name, envs, samples):
    stage = Stage(envs, samples, quick={"threshold": 40, "stretch": 0})
    today = stage.play(SCENARIOS[name])
    assert [*sorted(stage.inspection.broken), *lost(offered("answers")[name], today)] == []


def test_the_scenarios_reach_every_class():
    met = {name for answer in offered("answers").values() for name in answer["classes met"]}
    assert met == set(offered("classes"))
