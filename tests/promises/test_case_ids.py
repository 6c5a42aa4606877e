"""A case keeps its id, which also seeds its inputs."""

import pytest

from tests.promises.case_ids import ids_of
from tests.promises.released import lost, offered


@pytest.mark.parametrize("selection", offered("case_ids"))
def test_the_same_cases_are_drawn(selection, envs):
    assert lost(offered("case_ids")[selection], ids_of(selection, envs)) == []
