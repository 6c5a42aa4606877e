import pytest

from tests.promises.samples import local_samples


@pytest.fixture
def samples():
    with local_samples() as values:
        yield values
