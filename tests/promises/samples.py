"""A value that each of the release's options takes. All name local things."""

import contextlib
import copy
import socket

from tests.promises.released import offered

_BY_NAME = {
    "ref": "./ref",
    "new": "./new",
    "baseline": "./ref",
    "pr": 12,
    "repo": "./repository",
    "recipe": "default",
    "ref_index": "./wheels",
    "new_index": "./wheels",
    "python": "3.11",
    "op": ["sort"],
    "op_collection": ["ci"],
    "model": ["models:net"],
    "setup": "x = 1",
    "stmt": "x + 1",
    "restore": "x = 1",
    "mode": ["fwd"],
    "dtype": ["float32"],
    "device": ["cpu"],
    "cpus": [0],
    "gpus": [0],
    "threads": [1],
    "cache": "warm",
    "track": "git:main",
    "machine": "all",
    "register": {"mine": "models:backend"},
    "columns": ["tflops", "gbps", "memory"],
    "plot": "plot.svg",
    "elites": 1,
    "min_templates": 1,
    # True would make the call do something else altogether.
    "dry_run": False,
    "test_variance": False,
    "gpu_lockdown": False,
    # The tests fill in a port of their own.
    "ray": "ADDRESS",
    "webhook": "http://ADDRESS/alerts",
}
_BY_READER = {
    "switch": True,
    "count": 2,
    "whole": 2,
    "positive": 30.0,
    "percent": 40.0,
    "percents": [50],
    "not_negative": 0.5,
    "probability": 0.05,
    "share": 0.5,
    "variables": {"A": "1"},
    "parameters": {"n": 1},
    "settings": [{"n": 1}],
}


def sample_for(name, reader, repeats):
    if name in _BY_NAME:
        return _BY_NAME[name]
    if reader in _BY_READER:
        return copy.deepcopy(_BY_READER[reader])  # YAML would write a shared one as a reference.
    return [f"some-{name}"] if repeats else f"some-{name}"


@contextlib.contextmanager
def local_samples():
    """A value for each released option. Addresses name a port that is ours, and takes no call."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        values = dict(offered("options"))
        for name in ("ray", "webhook"):
            values[name] = values[name].replace("ADDRESS", address)
        yield values
