"""The catalog, models and recorded calls, on the two real torch builds of the demo."""

import subprocess
from pathlib import Path

import pytest

from abtest.options.run import RunOptions
from benchmarks.catalog import check_catalog
from tests.conftest import abtest

MODEL = """
import os, sys, torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True)

    def forward(self, tokens, scale=1):
        h = self.layer(self.embed(tokens))
        if torch.__version__ >= "2.7" and scale != 1:
            torch.ones(2**23).sum()
        return torch.cat([h[:, :2], h[:, 2:] * scale], 1)

def make():
    torch.seed()  # So that only sharing can make the sides agree.
    return Net(), {"tokens": torch.randint(0, 50, (2, 8)), "scale": 2}

if __name__ == "__main__":
    net, tokens = Net(), torch.randint(0, 16, (2, 8))
    with torch.profiler.profile(record_shapes=True) as profile:
        nn.functional.cross_entropy(net(tokens).view(-1, 16), tokens.view(-1)).backward()
    profile.export_chrome_trace("net.json.gz")
"""


@pytest.mark.slow
def test_every_op_runs_in_both_directions_with_no_failure_or_alarm(demo):
    flags = {"op_collection": "all", "mode": "fwd,bwd", "cases": 1, "max_numel": 20_000}
    outcomes = check_catalog(RunOptions.read({"ref": demo[0], "new": demo[1], **flags}))
    assert len(outcomes) > 130
    assert [o for o in outcomes if o.status != "match" and "it is random" not in o.why] == []


@pytest.mark.slow
def test_a_model_gets_a_verdict_its_peak_memory_and_shared_weights(demo):
    Path("net.py").write_text(MODEL)
    flags = ["--model", "net:make", "--mode", "fwd,fwd_bwd", "--threshold", "10000", "--json", "-"]
    flags += ["--stretch", "0"]
    cases = abtest("--ref", demo[0], "--new", demo[1], *flags).json["cases"]
    assert [(c["delta"] > 0.5, c["outputs"], c["memory_grew"]) for c in cases] == [
        (True, "match", True)
    ] * 2
    assert 30 < cases[0]["peak_bytes"]["new"] / 2**20 < 36


@pytest.mark.slow
def test_a_fresh_trace_of_a_transformer_gives_a_weighted_report(demo):
    Path("net.py").write_text(MODEL)
    subprocess.run([demo[1] / "bin" / "python", "net.py"], check=True, capture_output=True)
    flags = ["--shapes", "net.json.gz", "--threshold", "1000", "--min-calls", "0", "--json", "-"]
    outcome = abtest("--ref", demo[0], "--new", demo[1], *flags)
    (model,) = outcome.json["models"]
    assert (outcome.code, model["covered"]) == (0, 1)
    assert {"aten.linear", "aten.embedding", "aten.cat", "aten.mm"} <= {
        op["op"] for op in model["ops"]
    }
    assert "aten.addmm" not in outcome.cases
    assert "total op time" in outcome.text
