import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from abtest.cli.catalog import ALL_FLAGS
from abtest.cli.config import read_options
from abtest.cli.parser import parse
from abtest.errors import AbtestError
from abtest.options import values
from abtest.options.flags import flag_of
from tests.conftest import ROOT


def options(*flags):
    defaults = {name: about.default for name, about in ALL_FLAGS.items()}
    return SimpleNamespace(**defaults | read_options(parse(flags)))


def test_flags_beat_the_config_and_underscores_work():
    Path("abtest.toml").write_text(
        'threshold = 2\nmax_numel = 1e6\nstrict = true\nno-build = true\nop = "sort"'
    )
    read = options("--threshold=3%", "--no-strict", "--num_gpus=0", "--stmt", "a_b")
    assert (read.threshold, read.max_numel, read.strict, read.build) == (3, 10**6, False, False)
    assert (read.num_gpus, read.op, read.stmt) == (0, (), "a_b")


def test_pyproject_is_found_from_below_and_its_paths_count_from_it(monkeypatch):
    Path("pyproject.toml").write_text(
        '[tool.abtest]\nsuite = "bench.toml"\nref = "a"\nnew-var = { A = 1 }'
    )
    top = Path.cwd()
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert (options().suite, options().ref, options().new_var) == (
        (top / "bench.toml",),
        "a",
        {"A": "1"},
    )
    assert options("--pr", "5").ref is None


def test_the_example_config_fixes_each_prs_workloads():
    shutil.copy(ROOT / "envs" / "abtest.example.toml", "abtest.toml")
    topk = options("--pr", "39850")
    assert (topk.op, topk.device, topk.dtype) == (
        ("topk",),
        ("cuda",),
        ("int8", "float32", "float64"),
    )
    assert options("--pr", "39967", "--device", "cpu").device == ("cpu",)
    assert options("--pr", "1").op == ()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("treshold = 1", "Did you mean 'threshold'"),
        ("strict = 'yes'", "true or false"),
        ("[pr]\n5 = 1", "a table"),
    ],
)
def test_a_bad_config_names_the_file(content, message):
    Path("abtest.toml").write_text(content)
    with pytest.raises(AbtestError, match=rf"abtest\.toml: .*{message}"):
        options()


@pytest.mark.parametrize(
    ("read", "typed", "meant"),
    [
        (values.whole, "32Mi", 2**25),
        (values.whole, "1.5e6", 1_500_000),
        (values.whole, "8GiB", 2**33),
        (values.whole, "1_000", 1000),
        (values.cores, "0, 2-4,8-12:2", (0, 2, 3, 4, 8, 10, 12)),
        (values.dtype, " torch.FP32", "float32"),
        (values.percents, [2, "7.5%"], (2, 7.5)),
    ],
)
def test_values_as_people_type_them(read, typed, meant):
    assert read(typed) == meant


def test_every_flag_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in ALL_FLAGS if flag_of(name) not in manual.replace("--no-", "--")] == []
