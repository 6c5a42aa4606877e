from abtest.model.case import Case
from abtest.model.records import Replicate
from abtest.report import sections
from tests.fake import Truth, run_fake


def run(truth, **options):
    case = Case("import a", "", "run()", whole_process=True)
    return run_fake({case.workload: truth}, cases=[case], **options)


def test_a_brief_import_does_not_start_thousands_of_interpreters():
    done = run(Truth(call_s=1e-5), stretch_s=1.0, watches=True)
    assert done["import a"].verdict == "unchanged"
    assert done["import a"].calls < 60
    replicates = [record for record in done.records if isinstance(record, Replicate)]
    assert {(r.stretch, r.sides["ref"].loops) for r in replicates} == {(None, 1)}
    assert not list(sections.calls_in_a_row(done.result))


def test_an_import_that_is_a_tenth_slower_is_found_19_times_in_20():
    verdicts = [run(Truth(0.1, 1.1), seed=seed)["import a"].verdict for seed in range(40)]
    assert verdicts.count("regressed") >= 38


def test_what_a_command_points_out_becomes_a_caveat():
    notes = {"new": {"other_python": "/usr/bin/python3", "hidden_package": "./app"}}
    assert run(Truth(0.1, notes=notes))["import a"].caveats == (
        "on the new side, it runs under /usr/bin/python3, which is another environment's",
        "on the new side, Python finds ./app before the installed one: run the command from "
        "another folder",
    )
