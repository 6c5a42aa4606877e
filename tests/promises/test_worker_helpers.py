"""The code of stored cases imports from `_abtest_worker.helpers`, and must still run."""

from tests.promises.released import offered
from tests.promises.signatures import takes_the_same_calls
from tests.promises.worker_helpers import helpers_in


def test_each_helper_keeps_its_name_and_its_parameters(envs):
    today, broken = helpers_in(envs[0]), []
    for module, functions in offered("worker_helpers").items():
        for name, released in functions.items():
            found = today.get(module, {}).get(name)
            if found is None:
                broken.append(f"{module}.{name} is gone")
            elif not takes_the_same_calls(released, found["takes"]):
                broken.append(f"{module}.{name} took {released}, and takes {found['takes']}")
    assert broken == []
