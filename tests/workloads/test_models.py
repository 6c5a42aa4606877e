"""`--param` for a model, and `--model hf:ID`."""

import json
import subprocess
from pathlib import Path

import pytest

from abtest import AbtestError
from abtest.cli.config import read_options
from abtest.cli.parser import parse
from abtest.options.run import RunOptions
from abtest.run.planning import plan_run
from abtest.system.listener import Listener
from tests.conftest import ROOT, abtest

FACTORIES = """
import torch

def make(batch=1, *, width=4, device="cpu"):
    return torch.nn.Linear(width, 2), torch.randn(batch, width)

def anything(**keywords): ...

def plain(): ...
"""

# As much of transformers as abtest uses. Like the real one, it leaves its empty fields on a result
# under names that differ between versions, freezes other weights in each, and draws those that a
# checkpoint lacks.
TRANSFORMERS = """
import json, types, torch

__version__ = "5.0.0" if torch.__version__ >= "2.7" else "4.40.0"
MODEL_MAPPING = {}

class AutoConfig:
    def from_pretrained(source, trust_remote_code, local_files_only=False):
        assert not trust_remote_code
        with open(f"{source}/config.json") as file:
            return types.SimpleNamespace(**json.load(file))

class Output(dict):
    def __init__(self, **filled):
        super().__init__(filled)
        setattr(self, "cache" if __version__ >= "5" else "past_key_values", None)

class Text(torch.nn.Embedding):
    main_input_name = "input_ids"

    @classmethod
    def from_pretrained(cls, source, output_loading_info, local_files_only=False, **precision):
        torch.seed()
        model = cls(100, 4, dtype=precision["dtype" if __version__ >= "5" else "torch_dtype"])
        model.requires_grad_(__version__ >= "5")
        model.config = AutoConfig.from_pretrained(source, False)
        return model, {"missing_keys": ["weight"]}

    def forward(self, input_ids, attention_mask=None, decoder_input_ids=None):
        return Output(logits=super().forward(input_ids))

class Image(Text):
    main_input_name = "pixel_values"

class Spectrogram(Text):
    main_input_name = "input_features"

class Waveform(Text):
    main_input_name = "input_values"
"""


@pytest.fixture
def planned(envs):
    """Planning only imports the factories, for which an empty torch will do."""
    Path("nets.py").write_text(FACTORIES)
    Path("torch.py").touch()
    sides = {"ref": envs[0], "new": envs[1]}
    return lambda **flags: plan_run(RunOptions.read(sides | flags), Listener()).cases


def saved_model(name, architecture, **config):
    Path(name).mkdir()
    config = {"architectures": [architecture], "vocab_size": 100, **config}
    Path(name, "config.json").write_text(json.dumps(config))
    return name


def install_transformers():
    Path("transformers").mkdir()
    Path("transformers/__init__.py").write_text(TRANSFORMERS)
    Path("transformers/modeling_utils.py").touch()


def test_each_factory_gets_the_parameters_that_it_takes(planned):
    models = ["nets:make", "nets:anything", "nets:plain"]
    flags = {"model": models, "op": "topk", "cases": 1}
    topk, make, anything, plain = planned(**flags, param=["batch=32", "k=2", "act=relu"])
    assert topk.params["k"] == 2
    assert make.params == {"batch": 32}
    assert anything.params == {"act": "relu", "batch": 32}
    assert plain.id == planned(model="nets:plain")[0].id
    assert make.id != planned(model="nets:make", param="batch=8")[0].id


def test_a_parameter_that_no_factory_takes_is_refused(planned):
    with pytest.raises(AbtestError, match=r"no chosen workload has 'bach'\. Did you mean 'batch'"):
        planned(model="nets:make", param="bach=32")


@pytest.mark.parametrize(
    ("model", "param", "error"),
    [
        ("hf:owner/name", [], "needs transformers, which .*ref lacks.*--with transformers"),
        ("hf:", [], "expected hf:OWNER/NAME or hf:FOLDER"),
        ("hf:a/b/c", [], "expected hf:OWNER/NAME or hf:FOLDER"),
        ("hf:.", [], "has no config.json"),
        ("hf:owner/name", ["batch=0"], "--param batch: expected"),
        ("hf:owner/name", ["dtype=int8"], "--param dtype: unknown value"),
        ("hf:owner/name", ["sequence=8"], "no chosen workload has 'sequence'"),
    ],
)
def test_a_pretrained_model_that_cannot_be_had_is_refused(planned, model, param, error):
    with pytest.raises(AbtestError, match=error):
        planned(model=model, param=param)


def test_a_module_named_hf_still_gives_its_factory(planned):
    Path("hf.py").write_text(FACTORIES)
    assert "build('hf', 'make'" in planned(model="hf:make")[0].setup


def test_a_saved_model_in_a_config_counts_from_its_folder():
    Path("project").mkdir()
    saved_model("project/saved", "Text")
    Path("project/abtest.toml").write_text("model = ['hf:saved', 'hf:owner/name']")
    saved, from_hub = read_options(parse(["--config", "project/abtest.toml"]))["model"]
    assert Path(saved.removeprefix("hf:")).samefile("project/saved")
    assert from_hub == "hf:owner/name"


@pytest.mark.slow
def test_inputs_suit_each_kind_of_model(demo):
    install_transformers()
    models = [
        saved_model("short", "Text", max_position_embeddings=34),
        saved_model("seq2seq", "Text", is_encoder_decoder=True),
        saved_model("image", "Image", image_size=32, num_channels=1),
        saved_model("spectrogram", "Spectrogram", num_mel_bins=80, max_source_positions=50),
        saved_model("waveform", "Waveform", conv_kernel=[10]),
    ]
    script = f"""
import json, runpy
load = runpy.run_path({str(ROOT / "abtest/worker/helpers/pretrained.py")!r})["load_pretrained"]
inputs = [load(model, "cpu", "float32", inference=True, batch=2)[2] for model in {models}]
print(json.dumps([{{name: t.shape for name, t in each.items()}} for each in inputs]))
"""
    assert json.loads(subprocess.check_output([demo[1] / "bin" / "python", "-c", script])) == [
        {"input_ids": [2, 32], "attention_mask": [2, 32]},
        {"input_ids": [2, 128], "attention_mask": [2, 128], "decoder_input_ids": [2, 128]},
        {"pixel_values": [2, 1, 32, 32]},
        {"input_features": [2, 80, 100]},
        {"input_values": [2, 80_000]},
    ]


@pytest.mark.slow
def test_models_run_with_their_parameters_and_agree_between_versions(demo):
    install_transformers()
    Path("nets.py").write_text(FACTORIES.replace("    return", "    assert batch == 3\n    return"))
    flags = ["--model", "nets:make", "--model", f"hf:{saved_model('saved', 'Text')}", "--path", "."]
    flags += ["--param", "batch=3", "--param", "seq=5", "--threshold", "10000", "--stretch", "0"]
    cases = abtest("--ref", demo[0], "--new", demo[1], *flags, "--json", "-").json["cases"]
    assert [(case["params"], case["verdict"], case["outputs"]) for case in cases] == [
        ({"batch": 3}, "unchanged", "match"),
        ({"dtype": "float32", "batch": 3, "seq": 5}, "unchanged", "match"),
    ]
