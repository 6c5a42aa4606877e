"""`abtest backends` on the real torch builds of the demo."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from tests.conftest import abtest

MODELS = """
import collections, dataclasses, os, time, torch

class Net(torch.nn.Linear):
    def forward(self, x):
        return {"y": torch.relu(torch.nn.functional.linear(x, self.weight, self.bias))}

Pair = collections.namedtuple("Pair", "a b")

@dataclasses.dataclass
class Extra:
    hidden: torch.Tensor

class Wrapped(torch.nn.Module):
    def forward(self, pair, size):
        return pair.a + size.numel(), Extra(pair.b * 2), pair.a.shape

def wrapped():
    (model := Wrapped().eval()).register_buffer("sparse", torch.eye(2).to_sparse())
    return model, (Pair(torch.rand(9), torch.rand(9)), torch.Size([1]))

def stores(module, inputs):
    hidden = module(*inputs)[1]
    return lambda a, b: (a + 1, hidden)

def prunes(module, inputs):
    module.part0.bias += 9
    return module

def noisy(module, inputs):
    return lambda *tensors: [each + torch.rand_like(each) for each in module(*tensors)]

def lacks(module, inputs):
    if os.environ.get("NAP"):
        raise NotImplementedError("no such op")
    return module

def net():
    return Net(8, 4), torch.randn(2, 8)

def wrong(module, inputs):
    return lambda *tensors: [each + 1 for each in module(*tensors)]

def crashes(module, inputs):
    os.abort()

def slow(module, inputs):
    assert not torch.is_grad_enabled()
    time.sleep(0.2)
    return lambda *tensors: time.sleep(float(os.environ.get("NAP", 0.002))) or module(*tensors)

if __name__ == "__main__":
    model, x = net()
    torch.export.save(torch.export.export(model, (x,)), "net.pt2")
    for name, error in (("right", 0), ("off", 1)):
        os.makedirs(f"graphs/{name}")
        torch.jit.script(model).save(f"graphs/{name}/model.ts")
        torch.save((x,), f"graphs/{name}/example_inputs.pt")
        torch.save([model(x)["y"].detach() + error], f"graphs/{name}/example_outputs.pt")
"""


WRAPPED = """
[[workload]]
name = "wrapped"
setup = "import torch, models; model, args = models.wrapped()"
stmt = "model(*args)"
check = "result[1].hidden"
"""


def own(*names):
    Path("models.py").write_text(MODELS)
    return [word for name in names for word in ("--register", f"{name}=models:{name}")]


def by_backend(outcome):
    return {each["backend"]: each for each in outcome.json["speedups"]}


def test_each_backend_answers_for_itself_and_is_cached(demo, own_home):
    flags = ["backends", "--ref", demo[1], "--model", "models:net", "--json", "-"]
    flags += ["--threshold", "40", "--stretch", "0"]
    flags += [*own("wrong", "crashes", "slow", "prunes", "noisy"), "--backend"]
    flags += ["frozen,cudagraphs,wrong,crashes,slow,prunes,noisy"]
    outcome = abtest(*flags)
    found = by_backend(outcome)
    assert {name: each["status"] for name, each in found.items()} == {
        **dict.fromkeys(("eager", "frozen", "slow"), "timed"),
        "cudagraphs": "skipped",
        **dict.fromkeys(("wrong", "prunes", "noisy"), "wrong"),
        "crashes": "failed",
    }
    assert (outcome.code, found["wrong"]["speedup"], found["frozen"]["outputs"]) == (
        1,
        None,
        "match",
    )
    assert found["slow"]["ci"][0] < found["slow"]["speedup"] < found["slow"]["ci"][1] < 0.5
    assert found["slow"]["compile_s"] > 0.2
    assert "need the inputs on a GPU" in outcome.text and "SIGABRT" in outcome.text

    cache = json.loads((file := own_home / "cache" / "speedups.json").read_text())
    next(e for e in cache["speedups"] if e["backend"] == "wrong")["measured_at"] = (
        time.time() - 7200
    )
    file.write_text(json.dumps(cache))
    again = by_backend(abtest(*flags, "--max-age", "1"))
    assert [name for name, each in again.items() if not each["cached"]] == ["wrong"]
    assert "Over 1 model" in abtest("backends", "--stats").text
    assert "Nothing of the kind" in abtest("backends", "--stats", "--max-age", "0").err
    Path("models.py").write_text(MODELS.replace("Net(8, 4)", "Net(8, 5)"))
    edited = abtest(*flags, "--only-new", "--skip", "[fcwspn]*")
    assert [(name, each["cached"]) for name, each in by_backend(edited).items()] == [
        ("eager", False)
    ]
    kept = abtest("backends", "--stats", "--json", "-").json["speedups"]
    assert [each["backend"] for each in kept].count("eager") == 1


def test_no_work_is_dropped_for_being_wrapped_and_a_stored_answer_cannot_win(demo):
    Path("suite.toml").write_text(WRAPPED)
    flags = [
        "--ref",
        demo[1],
        "--suite",
        "suite.toml",
        "--json",
        "-",
        "--threshold",
        "1e6",
        "--stretch",
        "0",
    ]
    flags += [*own("stores", "wrong"), "--backend", "frozen,stores,wrong"]
    found = by_backend(abtest("backends", *flags))
    assert (found["frozen"]["outputs"], found["wrong"]["status"]) == ("match", "wrong")
    assert "ignores the inputs" in found["stores"]["reason"]
    coded = found["wrong"]["codes"]["reason"]
    assert (coded["code"], coded["text"]) == ("values_differ", found["wrong"]["reason"])
    kept = by_backend(abtest("backends", "--stats", "--json", "-"))
    assert kept["wrong"]["codes"] == found["wrong"]["codes"]


@pytest.mark.slow
def test_subgraphs_are_checked_against_their_saved_outputs_and_archives_load(demo):
    own()
    subprocess.run([demo[1] / "bin" / "python", "models.py"], check=True)
    flags = ["backends", "--ref", demo[1], "--model", "graphs", "--model", "net.pt2", "--json", "-"]
    flags += ["--backend", "torchscript", "--threshold", "90", "--stretch", "0"]
    outcome = abtest(*flags, "--model", "models:net", "--limit", "3")
    assert [(e["model"], e["status"]) for e in outcome.json["speedups"]] == [
        *[("off", "wrong")] * 2,
        *[("right", "timed")] * 2,
        *[("net", "timed")] * 2,
    ]
    assert "--limit left 1 model" in outcome.text


@pytest.mark.slow
def test_two_environments_show_which_backend_regressed(demo):
    sides = ["--ref", demo[1], "--new", demo[1], "--new-var", "NAP=0.008", "--threshold", "60"]
    sides += ["--stretch", "0"]
    work = ["--setup", "import torch; x = torch.rand(9999)", "--stmt", "x.sort()"]
    outcome = abtest(
        "backends", *sides, *work, *own("slow", "lacks"), "--backend", "slow,lacks", "--json", "-"
    )
    assert "lacks ran stmt on ref, and is skipped on new" in outcome.json["warnings"][0]
    verdicts = {c["workload"]: c["verdict"] for c in outcome.json["comparison"]["cases"]}
    assert (outcome.code, verdicts) == (
        1,
        {"stmt [eager]": "unchanged", "stmt [slow]": "regressed"},
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--ref", "x"], "Say what to time"),
        (["--ref", "x", "--model", "."], "there is no model.ts"),
        (["--ref", "x", "--op", "std", "--register", "eager=a:b"], "is taken"),
        (["--stats", "--cache-file", __file__], "not an abtest cache"),
    ],
)
def test_bad_usage_is_named(flags, words):
    outcome = abtest("backends", *flags)
    assert (outcome.code, words in outcome.err) == (2, True)
