"""The manual's examples. Those that need a network, a GPU or minutes are read, and not run."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from abtest.cli.config import read_options
from abtest.cli.main import main
from abtest.cli.parser import parse
from abtest.options.groups import WorkloadOptions
from abtest.workloads.selection import select
from abtest.workloads.suite import read_suite
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STORED = ROOT / "tests" / "store"


def blocks(language, pages=PAGES):
    pattern = rf"^```{language}\n(.*?)^```"
    return [b for page in pages for b in re.findall(pattern, page.read_text(), re.S | re.M)]


def commands():
    lines = (line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines())
    found = (re.search(r"(?:^|/)abtest ([^>]*)", line) for line in lines)
    return [shlex.split(each[1], comments=True) for each in found if each]


def test_every_command_is_valid_and_names_workloads_that_exist():
    assert len(commands()) > 50
    for words in commands():
        if hasattr(parsed := parse(words), "config"):
            options = WorkloadOptions.of(read_options(parsed))
            if not (options.suite or options.shapes or options.model):
                assert select(options).workloads, words


def test_the_commands_that_read_what_is_stored_run(own_home, monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *ignored: None)
    shutil.copytree(STORED / "format-3", "DIR")
    shutil.copytree(STORED / "history-format-1", own_home / "nightly")
    shutil.copytree(STORED / "cache-format-1", own_home / "cache")
    for run in ("pr", "slower"):  # Those of the guides.
        shutil.copytree("DIR", run)
    for name in ("tuned.json", "mm.json", "mm_log.json"):
        shutil.copy(own_home / "cache" / "tunings.json", name)
    readers = ("report", "history", "select", "list", "completion")
    own = [words for words in commands() if words[0] in readers or "--stats" in words]
    own = [words for words in own if words[:3] != ["history", "accept", "1"]]  # See test_guides.
    # Accepting needs a regression that is still open, and a new baseline closes them all.
    for words in sorted(own, key=lambda words: "rebaseline" in words):
        assert main(words) == (1 if words[0] == "report" else 0), (words, capsys.readouterr().err)
    assert len(own) > 12 and Path("history.html").exists()


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda text: text.split("\n")[0])
def test_every_suite_and_config_is_valid(text):
    Path("abtest.toml").write_text(text)
    if "workload" not in tomllib.loads(text):
        assert read_options(parse(["nightly"]))
    else:
        assert read_suite(Path("abtest.toml"))


def test_the_python_examples_run(envs):
    shutil.copytree(STORED / "history-format-1", "nightly-state")
    Path("ENV").symlink_to(envs[0])
    pages = [ROOT / "docs" / f"{name}.md" for name in ("tuning", "nightly")]
    Path("chunked.toml").write_text(blocks("toml", pages)[0])
    names = {}
    for code in blocks("python", pages):
        exec(code, names)
    assert names["best"]["chunk"] > 4 and len(names["cases"]) >= len(names["trends"]) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert not anchor or anchor in anchors, (file, anchor)
