import json
import shutil
import sys

import pytest

from abtest.lanes import gpus
from tests.bench.cluster.nodes import cluster  # noqa: F401
from tests.gpu import fake_nvml


@pytest.fixture
def nvml(tmp_path, monkeypatch):
    """Call it with the GPUs to have. This process and its children then see only the fake NVML."""
    (tmp_path / "fake").mkdir()
    shutil.copy(fake_nvml.__file__, tmp_path / "fake" / "pynvml.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "fake"))
    monkeypatch.setenv("FAKE_NVML", str(tmp_path / "nvml.json"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setitem(sys.modules, "pynvml", fake_nvml)
    monkeypatch.setattr(gpus, "cuda_order", list)

    def install(*boards):
        named = [{"uuid": f"GPU-{n}{n}ab", **board} for n, board in enumerate(boards)]
        (tmp_path / "nvml.json").write_text(json.dumps(named))
        return fake_nvml

    return install
