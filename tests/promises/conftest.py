import socket

import pytest

from tests.promises.released import offered


@pytest.fixture
def samples():
    """A value for each released option. Addresses name a port that is ours, and takes no call."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        values = dict(offered("options"))
        for name in ("ray", "webhook"):
            values[name] = values[name].replace("ADDRESS", address)
        yield values
