"""When a case gets plain replicates, and whose verdict stands."""

import math
import random
import re

import pytest

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.stretch_plan import with_stretches
from abtest.lanes.interface import WorkerFault
from abtest.model.case import Case
from abtest.model.records import Replicate, record_from_json, record_to_json
from abtest.model.results import Rules
from tests.fake import Noise, Truth, alike, run_fake

FAULTS = {"page_faults": 780}
# For each sign, a case that shows it on the new side alone.
SIGNS = {
    "page faults": {"counts": {"new": FAULTS}},
    "temporaries": {"temporary_bytes": {"new": 2**22}, "plain_counts": {"new": FAULTS}},
    "young collections": {"counts": {"new": {"collections": 5}}},
    "full collections": {"counts": {"new": {"full_collections": 0.01}}},
    "a busy thread": {"counts": {"new": {"other_threads_s": 2e-4}}},
    "a child": {"counts": {"new": {"has_children": 1}}},
}


def new_takes(factor):
    return lambda worker: factor if worker.side == "new" else 1


def stretches(run):
    return [r.stretch for r in run.records if isinstance(r, Replicate) and r.stretch]


def ratio(case):
    return 1 + case.reading.change.delta


def test_a_case_with_no_sign_costs_no_plain_replicate():
    run = run_fake({**alike(20), **alike(5, "slow", ratio=1.5)})
    assert not stretches(run)


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize(
    ("quick", "plain", "verdict"),
    [(1, 13, "regressed"), (1.17, 0.07, "improved"), (7.6, 1, "unchanged"), (1.3, 4, "regressed")],
)
def test_after_a_sign_the_plain_loop_decides(sign, quick, plain, verdict):
    case = run_fake({"c": Truth(ratio=quick, plain=new_takes(plain / quick), **SIGNS[sign])})["c"]
    assert (case.verdict, case.measured_by) == (verdict, "plain")
    assert ratio(case) == pytest.approx(plain, rel=0.08)
    assert case.caveats[0].startswith("a plain loop decides, since quick turns read")


@pytest.mark.parametrize(("quick", "verdict"), [(1, "unchanged"), (1.5, "regressed")])
def test_a_sign_that_means_nothing_costs_two_short_replicates(quick, verdict):
    run = run_fake({"c": Truth(ratio=quick, **SIGNS["young collections"])})
    assert (run["c"].verdict, run["c"].measured_by, run["c"].caveats) == (verdict, "quick", ())
    assert [stretch.seconds for stretch in stretches(run)] == [0.1, 0.1]


def test_temporaries_that_do_not_fault_cost_only_a_few_calls():
    run = run_fake({"c": Truth(temporary_bytes={"new": 2**22})})
    assert run["c"].verdict == "unchanged"
    assert [stretch.counts_only for stretch in stretches(run)] == [True, True]


def test_the_same_page_faults_on_both_sides_water_a_change_down():
    def faulting(worker):
        return 11 if worker.side == "ref" else 11.3 / 1.3

    sizes, faults = (dict.fromkeys(("ref", "new"), value) for value in (2**22, FAULTS))
    truth = Truth(2e-4, 1.3, plain=faulting, temporary_bytes=sizes, plain_counts=faults)
    case = run_fake({"c": truth}, threshold=10)["c"]
    assert (case.verdict, case.measured_by) == ("unchanged", "plain")


def test_the_report_names_what_differs():
    truth = Truth(plain=new_takes(3), **SIGNS["temporaries"])
    assert run_fake({"c": truth})["c"].caveats[0].endswith("(page faults: 0 → 780 a call)")


def test_with_no_count_to_name_the_report_says_which_side_moved():
    caveat = run_fake({"c": Truth(plain=new_takes(3))}, stretch_s=0.5)["c"].caveats[0]
    assert re.search(r"the new side's calls take (3|2\.\d|3\.\d)× as long in it", caveat)


def test_a_sign_that_the_budget_leaves_unchecked_is_no_pass():
    whole = run_fake({"c": Truth(plain=new_takes(3), **SIGNS["temporaries"])})
    quick = [record for record in whole.records if not record.stretch]
    result = assess(gather(whole.cases, quick), Rules())
    assert (result.cases[0].verdict, result.exit_code) == ("inconclusive", 3)
    assert "a plain loop has yet to confirm it (temporary memory)" in result.cases[0].reason


def test_a_slowdown_that_one_plain_replicate_shows_is_no_pass():
    whole = run_fake({"c": Truth(plain=new_takes(3)), **alike(9)}, stretch_s=0.5)
    stretches = [r for r in whole.records if r.stretch and r.case_id == whole["c"].case.id]
    cut_short = [record for record in whole.records if record not in stretches[1:]]
    result = assess(gather(whole.cases, cut_short), Rules())
    assert (result.cases[0].looks_slower, result.exit_code) == (True, 3)


def test_luck_that_both_sides_share_is_no_change():
    def unlucky(worker):
        return 3 if worker.luck < 0.3 else 1

    truth = Truth(plain=unlucky, counts=dict.fromkeys(("ref", "new"), FAULTS))
    verdicts = [run_fake({"c": truth}, seed, stretch_s=0.5)["c"].verdict for seed in range(200)]
    assert sum(verdict in ("regressed", "improved") for verdict in verdicts) < 0.01 * len(verdicts)


@pytest.mark.parametrize(("change", "verdict"), [(1, "unchanged"), (1.1, "regressed")])
def test_sides_that_crowd_each_other_out_are_settled_by_plain_loops(change, verdict):
    def relearns(worker):
        return 1.2 if worker.blocks_since_pause == 0 else 1

    crowding = Truth(1e-4, change, quick=lambda worker: 1 + 3 * worker.luck, plain=relearns)
    runs = [run_fake({"c": crowding, **alike(20)}, seed) for seed in range(5)]
    for run in runs:
        assert (run["c"].verdict, run["c"].measured_by) == (verdict, "plain")
        assert ratio(run["c"]) == pytest.approx(change, abs=0.04)
        assert {record.case_id for record in run.records if record.stretch} == {run["c"].case.id}
    assert sum(not stretches(run)[-1].unbroken for run in runs) >= 4


def test_blocks_that_scatter_as_widely_as_the_processes_are_no_sign():
    assert not stretches(run_fake(alike(10, call_s=1e-4), noise=Noise(block=0.25)))


@pytest.mark.parametrize("seed", range(5))
def test_a_slowdown_in_every_process_is_settled_though_its_size_differs_between_them(seed):
    def faults_at_times(worker):
        return 10 if worker.side == "new" and worker.luck < 0.35 else 1

    truth = Truth(ratio=1.7, plain=faults_at_times, **SIGNS["page faults"])
    run = run_fake({"c": truth, **alike(99)}, seed)
    assert run["c"].verdict == "regressed"
    assert len(stretches(run)) <= 12


@pytest.mark.parametrize("seed", range(5))
def test_a_change_does_not_stand_on_plain_loops_that_are_near_it_but_under_the_threshold(seed):
    truth = Truth(ratio=1.26, plain=new_takes(1.15 / 1.26))
    assert run_fake({"c": truth}, seed, stretch_s=0.5, threshold=20)["c"].verdict != "regressed"


def test_a_few_unlucky_processes_do_not_set_the_size_of_a_change():
    truth = Truth(ratio=0.2, plain=lambda worker: 4 if worker.luck < 0.1 else 1, **SIGNS["a child"])
    sizes = [ratio(run_fake({"c": truth}, seed)["c"]) for seed in range(30)]
    assert sum(size == pytest.approx(0.2, rel=0.1) for size in sizes) >= 28


def test_the_luck_of_processes_is_sampled_by_short_replicates():
    def faults_at_times(worker):
        truth.plain_counts[worker.side] = FAULTS if worker.luck < 0.5 else {}
        return 3 if worker.luck < 0.5 else 1

    truth = Truth(plain=faults_at_times, **SIGNS["page faults"])
    runs = [stretches(run_fake({"c": truth}, seed, stretch_s=1)) for seed in range(8)]
    assert {stretch.seconds for run in runs for stretch in run[:1]} == {1}
    assert {stretch.seconds for run in runs for stretch in run[6:]} == {0.1}


@pytest.mark.parametrize("seed", range(5))
def test_a_stall_too_rare_for_quick_turns_shows_in_a_stretch(seed):
    truths = {"c": Truth(1e-4, stall_every=2000)}
    assert run_fake(truths, seed)["c"].verdict == "unchanged"
    case = run_fake(truths, seed, stretch_s=2)["c"]
    assert case.verdict == "regressed"
    assert ratio(case) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("at_call", [1, 2, 6])
def test_a_stall_in_the_warm_up_does_not_shorten_the_stretch(at_call):
    def stalls_once(worker):
        return 2000 if worker.calls == at_call else 1

    case = run_fake({"c": Truth(1e-4, plain=stalls_once)}, stretch_s=2)["c"]
    assert case.calls_in_a_row == pytest.approx(20_000, rel=0.25)


def test_a_late_slowdown_shows_in_a_stretch_and_is_called_drift():
    def late(worker):
        return 3 if worker.side == "new" and worker.calls > 5000 else 1

    case = run_fake({"c": Truth(1e-4, plain=late)}, stretch_s=2)["c"]
    assert case.verdict == "regressed"
    assert ratio(case) == pytest.approx(3 - 2 * 4000 / case.calls_in_a_row, rel=0.1)
    assert any("time drifts" in caveat and "new side" in caveat for caveat in case.caveats)


@pytest.mark.parametrize("seed", range(8))
def test_in_a_run_of_many_cases_only_the_large_changes_get_a_stretch(seed):
    def warms(worker):
        return 0.25 if worker.side == "new" and worker.calls > 100 else 1

    truths = {"warms": Truth(1e-4, 4, plain=warms), "real": Truth(ratio=2), **alike(3, ratio=1.1)}
    run = run_fake(truths, seed, stretch_large_changes=True)
    assert (run["warms"].verdict, run["real"].verdict) == ("unchanged", "regressed")
    stretched = {record.case_id for record in run.records if record.stretch}
    assert stretched == {run["warms"].case.id, run["real"].case.id}


@pytest.mark.parametrize("company", [{"keeps_its_waits": 1}, {"other_threads_s": 1e-3}])
def test_time_lost_to_other_programs_comes_off_both_sides_or_neither(company):
    counts = {"new": company}
    crowded = Truth(waits={"ref": 0.5}, counts=counts, plain_counts=counts)
    assert run_fake({"c": crowded}, stretch_s=1)["c"].verdict == "unchanged"
    assert run_fake({"c": Truth(ratio=2, waits={"new": 0.5})})["c"].verdict == "unchanged"


@pytest.mark.parametrize(
    ("change", "lost", "verdict"),
    [(1.09, 0.5, "inconclusive"), (0.91, 0.5, "inconclusive"), (1.09, 0.02, "regressed"),
     (1.25, 0.5, "regressed")],
)  # fmt: skip
def test_a_small_change_beside_threads_needs_a_quiet_core(change, lost, verdict):
    counts = {"new": {"keeps_its_waits": 1}}
    truth = Truth(ratio=change, waits={"ref": lost}, counts=counts, plain_counts=counts)
    case = run_fake({"c": truth})["c"]
    assert case.verdict == verdict
    if verdict == "inconclusive":
        assert "other programs had the core for 50% of the time" in case.reason


def test_a_change_that_noisy_plain_loops_do_not_show_does_not_stand():
    def lucky(worker):
        return (0.75 + worker.luck / 2) / new_takes(1.08)(worker)

    truths = {"c": Truth(ratio=1.08, plain=lucky)}
    verdicts = [run_fake(truths, seed, stretch_s=0.5)["c"].verdict for seed in range(120)]
    assert verdicts.count("regressed") <= 4


def test_a_change_keeps_its_verdict_while_plain_loops_find_its_size():
    run = run_fake({"c": Truth(ratio=4, plain=new_takes(0.5))}, stretch_large_changes=True)
    first = next(n for n, record in enumerate(run.records) if record.stretch)
    # One process that disagrees leaves it in doubt, and from the second on it stands.
    for count in range(first + 2, len(run.records) + 1):
        (so_far,) = assess(gather(run.cases, run.records[:count]), Rules()).cases
        assert so_far.verdict == "regressed"
    assert ratio(run["c"]) == pytest.approx(2, rel=0.1)
    assert [stretch.seconds for stretch in stretches(run)] == [0.2, 0.2, 0.1]


def test_two_lucky_plain_replicates_do_not_call_off_a_change():
    truths = {"c": Truth(ratio=1.1, plain=lambda worker: 0.9 + worker.luck / 5)}
    runs = [run_fake(truths, seed, stretch_s=0.5) for seed in range(100)]
    assert all(len(stretches(run)) >= 4 for run in runs)
    assert sum(run["c"].verdict == "regressed" for run in runs) >= 95


def test_unbroken_runs_that_agree_by_luck_seldom_set_a_wrong_size():
    def at_the_machines_speed(worker):
        return math.exp(random.Random(worker.luck).gauss(0, 0.2)) * new_takes(0.4)(worker)

    truths = {"c": Truth(0.01, ratio=5, plain=at_the_machines_speed)}
    runs = [run_fake(truths, seed, stretch_s=0.5) for seed in range(200)]
    assert all(stretches(run)[-1].unbroken for run in runs)
    assert sum(ratio(run["c"]) != pytest.approx(2, rel=0.25) for run in runs) <= 6


@pytest.mark.parametrize("seed", range(5))
def test_a_side_that_keeps_growing_is_not_sized_on_pages_that_were_just_freed(seed):
    def runs_out_of_freed_pages(worker):
        return 1.5 if worker.side == "new" and worker.stretch.seconds > 0.4 else 1

    faults = {"page_faults": 10}
    truth = Truth(
        5e-5,
        1.6,
        plain=runs_out_of_freed_pages,
        counts={"new": faults},
        plain_counts={"new": faults | {"added_bytes": 2**30}},
    )
    assert ratio(run_fake({"c": truth}, seed, stretch_s=2)["c"]) == pytest.approx(2.4, rel=0.08)


def test_a_little_growth_costs_no_long_stretch():
    truth = Truth(ratio=1.1, plain_counts={"new": {"added_bytes": 2**24}})
    first, *rest = stretches(run_fake({"c": truth}, stretch_s=2))
    assert (first.seconds, {stretch.seconds for stretch in rest}) == (2, {0.4})


@pytest.mark.parametrize(("sign", "later_s"), [({}, 2), (SIGNS["page faults"], 0.4)])
def test_stretches_stay_long_while_no_sign_explains_what_they_read(sign, later_s):
    _, *rest = stretches(run_fake({"c": Truth(ratio=1.2, plain=new_takes(2), **sign)}, stretch_s=2))
    assert {stretch.seconds for stretch in rest} == {later_s}


@pytest.mark.parametrize("seed", range(5))
def test_a_working_set_that_takes_a_while_to_stay_cached_is_sized_by_long_unbroken_runs(seed):
    def cold_after_a_pause(worker):
        by_blocks = 1.5 if worker.blocks_since_pause == 0 else 1
        return new_takes(6 * by_blocks * (2 if worker.blocks_since_pause < 20 else 1))(worker)

    truth = Truth(plain=cold_after_a_pause, **SIGNS["full collections"])
    assert ratio(run_fake({"c": truth}, seed, stretch_s=2)["c"]) == pytest.approx(7.2, rel=0.25)


def test_a_neighbour_that_takes_the_cache_for_some_seconds_does_not_set_the_size():
    def evicted_at_times(worker):
        is_crowded = (worker.machine.clock + 7 * worker.machine.seed) % 40 < 8
        return new_takes(0.7 if is_crowded else 0.3)(worker)

    truths = {"c": Truth(1e-4, ratio=6, plain=evicted_at_times)}
    sizes = [ratio(run_fake(truths, seed, stretch_s=2)["c"]) for seed in range(20)]
    on_average = 6 * (0.7 * 8 + 0.3 * 32) / 40
    assert sizes == pytest.approx([on_average] * 20, rel=0.25)


def test_a_change_that_only_plain_loops_show_is_followed_until_its_size_is_precise():
    def lucky(worker):
        return new_takes(4 * math.exp(random.Random(worker.luck).gauss(0, 0.35)))(worker)

    truths = {"c": Truth(plain=lucky, **SIGNS["page faults"])}
    sizes = [ratio(run_fake(truths, seed)["c"]) for seed in range(200)]
    assert sum(size != pytest.approx(4, rel=0.25) for size in sizes) <= 12


@pytest.mark.parametrize(("worst", "caveats"), [(2.2, 0), (6, 1)])
def test_the_report_says_when_a_change_has_no_single_size(worst, caveats):
    truth = Truth(plain=lambda worker: new_takes(worst if worker.luck < 0.5 else 2)(worker))
    case = run_fake({"c": truth}, noise=Noise(drift=0), stretch_s=0.5)["c"]
    said = [caveat.fields for caveat in case.caveats if caveat.code == "size_varies"]
    assert said == [pytest.approx({"least_delta": 1, "most_delta": 5}, rel=0.1)] * caveats


def test_a_huge_change_is_sized_without_pauses():
    def evicted(worker):
        return 0.5 if worker.side == "new" and worker.blocks_since_pause > 1 else 1

    run = run_fake({"c": Truth(1e-4, ratio=6.6, plain=evicted)}, stretch_s=2)
    assert ratio(run["c"]) == pytest.approx(3.3, rel=0.15)


@pytest.mark.parametrize(
    ("truth", "later"),
    [
        (Truth(0.02, 1.1), False),
        (Truth(0.15, 1.1), True),
        (Truth(0.15, 1.1, sleeps_from_call=0), False),
    ],
    ids=["brief", "long", "sleeps"],
)
def test_long_calls_that_wait_for_nothing_go_on_in_turns_of_one_call(truth, later):
    first, *rest = stretches(run := run_fake({"c": truth}, stretch_s=2))
    assert run["c"].verdict == "regressed"
    assert (first.single_turns, {stretch.single_turns for stretch in rest}) == (False, {later})
    assert (run.machine.blocks[-1] != run.machine.blocks[-2]) == later


def pays_for_pauses(quick_ratio):
    """The new side is slower in quick turns and after a pause, but not in a loop."""

    def cold(worker):
        slower = 2 if worker.side == "new" and worker.blocks_since_pause == 0 else 1
        return slower / new_takes(quick_ratio)(worker)

    return cold


@pytest.mark.parametrize("call_s", [0.15, 0.7])
def test_turns_of_one_call_do_not_hide_what_pauses_cost(call_s):
    taken = stretches(run_fake({"c": Truth(call_s, 1.3, plain=pays_for_pauses(1.3))}, stretch_s=2))
    assert taken[-1].unbroken
    assert not any(stretch.single_turns and not stretch.unbroken for stretch in taken)


def test_a_cost_of_the_pauses_themselves_is_no_change():
    run = run_fake({"c": Truth(ratio=1.5, plain=pays_for_pauses(1.5))}, stretch_s=2)
    assert run["c"].verdict != "regressed"
    assert ratio(run["c"]) == pytest.approx(1, abs=0.1)
    assert stretches(run)[-1].unbroken


@pytest.mark.parametrize("sleeps", [0, 0.01])
def test_stalls_that_are_sleeps_are_measured_without_pauses(sleeps):
    truth = Truth(1e-4, stall_every=2000, plain_counts={"new": {"sleeps": sleeps}})
    assert stretches(run_fake({"c": truth}, stretch_s=2))[-1].unbroken == bool(sleeps)


@pytest.mark.parametrize("seed", range(3))
def test_an_unbroken_side_has_no_pause_in_which_a_rate_limit_could_refill(seed):
    paused = set()

    def limited(worker):
        if worker.calls and worker.machine.blocks[-1] != worker.side:
            paused.add(worker)
        return 4 if worker.side == "new" and worker not in paused else 1

    truth = Truth(1e-4, plain=limited, counts={"new": {"other_threads_s": 1e-5}})
    assert ratio(run_fake({"c": truth}, seed, stretch_s=2)["c"]) == pytest.approx(4, rel=0.25)


def test_a_pool_is_confirmed_without_pauses():
    cases = [Case("c", "", "pass", threads=8)]
    run = run_fake({"c": Truth(ratio=0.11, plain=new_takes(4 / 0.11))}, cases=cases)
    assert run["c"].verdict == "regressed"
    assert all(stretch.unbroken for stretch in stretches(run))


def test_unchanged_says_how_many_calls_in_a_row_it_rests_on():
    truths = {"c": Truth(1e-4)}
    assert 230 <= run_fake(truths)["c"].calls_in_a_row < 400
    run = run_fake(truths, stretch_s=2)
    assert run["c"].calls_in_a_row == pytest.approx(20_000, rel=0.25)
    assert len(stretches(run)) == 1


def fails_late(sides):
    def plain(worker):
        if worker.side in sides and worker.calls > 1000:
            raise WorkerFault("raised", "IndexError: pop from empty list")
        return 1

    return plain


def test_a_late_failure_of_the_new_side_fails_the_run():
    run = run_fake({"c": Truth(2e-4, plain=fails_late({"new"}))}, stretch_s=2)
    assert (run["c"].failed_sides, run.result.exit_code) == (("new",), 1)
    assert "in a long run of calls" in run["c"].reason


def test_an_input_that_runs_out_on_both_sides_is_a_caveat():
    case = run_fake({"c": Truth(2e-4, plain=fails_late({"ref", "new"}))}, stretch_s=2)["c"]
    assert case.verdict == "unchanged"
    assert "a long run of calls failed on both sides (IndexError" in case.caveats[0]


def test_work_left_undone_is_never_a_speed_up():
    notes = {"new": {"unfinished": "a generator that never ends"}}
    case = run_fake({"c": Truth(ratio=0.01, notes=notes)})["c"]
    assert case.verdict == "inconclusive"
    assert "not all of its work is timed" in case.reason


def test_a_child_that_fails_on_one_side_fails_the_case():
    notes = {"new": {"failed_child": "a child process exited with 1"}}
    case = run_fake({"c": Truth(ratio=0.04, notes=notes)})["c"]
    assert (case.verdict, case.failed_sides) == ("failed", ("new",))


def test_a_blind_device_clock_blames_no_launch():
    truth = Truth(ratio=2, kernel_s=1e-6, blind=True)
    case = run_fake({"c": truth}, device="cuda")["c"]
    assert (case.verdict, list(case.clocks), case.cause) == ("regressed", ["wall"], None)


def test_plain_replicates_are_stored_whole():
    run = run_fake({"c": Truth(plain=new_takes(3), **SIGNS["page faults"])})
    stored = [record_from_json(record_to_json(record)) for record in run.records]
    assert assess(gather(run.cases, stored), Rules()) == run.result


@pytest.mark.parametrize(
    ("cases", "lanes", "asked_s", "budget_s", "seconds"),
    [
        (1, 1, None, 270, 2),
        (24, 1, None, 270, 0.5),
        (24, 4, None, 270, 2),
        (33, 8, None, 270, 0),
        (1, 1, None, 8, 0.5),
        (500, 1, 3, 270, 3),
        (1, 1, 0, 270, 0),
    ],
)
def test_stretches_take_only_time_that_is_spare(cases, lanes, asked_s, budget_s, seconds):
    given = [Case(f"c{number}", "", "pass") for number in range(cases)]
    method = with_stretches(Method(), asked_s, given, ["cpu"] * lanes, budget_s, import_s=0)
    assert method.stretch_s == seconds


@pytest.mark.parametrize(
    ("cases", "import_s", "with_sign", "with_none"),
    [(1, 2, True, True), (144, 0.02, True, True), (144, 0.2, True, False), (144, 2, False, False)],
)
def test_new_interpreters_go_first_to_cases_with_a_sign(cases, import_s, with_sign, with_none):
    given = [Case(f"c{number}", "", "pass") for number in range(cases)]
    method = with_stretches(Method(), None, given, ["cpu"] * 2, 270, import_s)
    assert (method.fresh, method.fresh and not method.fresh_needs_sign) == (with_sign, with_none)


@pytest.mark.parametrize("sign", SIGNS)
def test_where_new_interpreters_need_a_sign_a_large_change_is_checked_in_a_fork(sign):
    truths = {"large": Truth(ratio=3, plain=new_takes(0.5)), "sign": Truth(**SIGNS[sign])}
    run = run_fake(truths, stretch_large_changes=True, fresh_needs_sign=True)
    names = {case.id: case.workload for case in run.cases}
    kinds = {(names[r.case_id], r.stretch.fresh) for r in run.records if r.stretch}
    assert kinds == {("large", False), ("sign", True)}
    assert run["large"].reading.change.delta == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_proven_change_needs_few_plain_replicates_to_take_their_size(seed):
    truth = Truth(ratio=4, plain=new_takes(0.7))
    run = run_fake({"c": truth, **alike(99)}, seed, stretch_large_changes=True)
    assert (run["c"].verdict, run["c"].measured_by) == ("regressed", "plain")
    assert ratio(run["c"]) == pytest.approx(2.8, rel=0.08)
    assert len(stretches(run)) == 3
