"""A suite's folder, sent to a node that lacks it."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from abtest.bench.cluster import folders
from abtest.bench.local import LocalBench
from abtest.bench.measure import measure
from abtest.engine.evidence import Evidence
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.options.run import RunOptions
from abtest.run.planning import plan_run
from abtest.system.listener import Listener
from tests.environments.projects import write_files

SUITE = {
    "asv.conf.json": '{"benchmark_dir": "speed"}',
    "speed/__init__.py": "",
    "speed/data.txt": "12",
    "speed/.env": "a secret",
    "speed/it.py": "import pathlib\ndef time_read(): pathlib.Path(__file__).with_name('data.txt').read_text()",
}


def test_cases_keep_their_ids_and_run_from_the_copy():
    suite = write_files(Path("project é").absolute(), SUITE)
    asked = RunOptions.read({"ref": sys.executable, "new": sys.executable, "suite": suite})
    plan = plan_run(asked, Listener())
    archives = {folder: folders.packed(folder) for folder in folders.code_folders(plan.setup)}
    shutil.rmtree(suite)
    setup = folders.with_folders(plan.setup, archives, Path("node").absolute())
    assert not list(Path("node").rglob(".env"))
    (evidence,) = map(Evidence, plan.cases)
    with LocalBench(replace(setup, method=replace(setup.method, stretch=0)), Listener()) as bench:
        bench.start()
        measure(bench, [evidence], plan.rules, Budget(60, True), Method(replicates=1))
    assert (len(evidence.replicates), evidence.failures) == (1, [])


def test_a_large_folder_is_sent_without_its_data_or_not_at_all(monkeypatch):
    folder = write_files("suite", {"code.py": "x" * 100, "data.bin": "x" * 1000})
    sizes = []
    for most in (2000, 500, 50):
        monkeypatch.setattr(folders, "MOST_BYTES", most)
        archive = folders.packed(folder)
        sizes.append(archive and (b"code.py" in archive, b"data.bin" in archive))
    assert sizes == [(True, True), (True, False), None]
