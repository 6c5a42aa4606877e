"""Results with known contents, from the fake machine."""

from dataclasses import replace
from functools import cache

from abtest.findings.leads import completed
from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.model.results import Difference
from tests.fake import Truth, run_fake

AWKWARD = (
    '</script><img src=x onerror="window.ran=1"> @someone #12 GH-3 a|b \\| `tick ``two **bold** '
    "[link](https://example.test) $x^$ :smile: _under_ ~~gone~~ &amp; <!-- ]]> \x00\x1b\n\uffff\udc80"
)


def sized(workload, count, **more):
    return [
        Case(workload, "a = range(n)", "sum(a)", {"n": 10 * 2**power}, **more)
        for power in range(count)
    ]


def with_findings(result):
    return result.with_findings(completed((), result.cases))


@cache
def mixed():
    """6 regressed, 4 improved, 5 unchanged and 1 failed on the new side."""
    truths = {
        "slower": Truth(ratio=1.5),
        "faster": Truth(ratio=0.5),
        "same": Truth(),
        "broken": Truth(faults={"new": ("raised", "ValueError: no")}),
    }
    cases = [*sized("same", 5), *sized("faster", 4), *sized("slower", 6), *sized("broken", 1)]
    return replace(
        with_findings(run_fake(truths, cases=cases).result),
        environments={side: {"name": f"env-{side}", "imports": {}} for side in ("ref", "new")},
        differences=[Difference("numpy", "2.2.6", "2.3.5")],
        labels={"branch": "topic"},
    )


@cache
def on_a_gpu():
    truths = {"kernel": Truth(1e-3, 1.4, kernel_s=9e-4, kernel_ratio=1.45)}
    return run_fake(truths, device="cuda").result


@cache
def awkward():
    """With AWKWARD wherever a user's text can be."""
    truths = {AWKWARD: Truth(ratio=2), "broken": Truth(faults={"new": ("raised", AWKWARD)})}
    cases = [Case(AWKWARD, "", f"text = {AWKWARD!r}", {"$n^$": n, "s": "@x|`"}) for n in (1, 2, 3)]
    result = run_fake(truths, cases=[*cases, Case("broken", "", "pass")]).result
    return replace(
        with_findings(result),
        environments={side: {"name": AWKWARD, "imports": {}} for side in ("ref", "new")},
        differences=[Difference(AWKWARD, AWKWARD, None)],
        warnings=[AWKWARD],
        labels={AWKWARD: AWKWARD},
    )


def copied(result, times, rename=lambda name, number: name):
    """Many cases, without the time that measuring them would take."""
    cases = [
        replace(
            original,
            case=replace(
                original.case,
                workload=rename(original.case.workload, number),
                params={**original.case.params, "copy": number},
            ),
        )
        for number in range(times)
        for original in result.cases
    ]
    return replace(result, cases=cases)


@cache
def with_metrics():
    """A quicker call that leaks, a halved peak, and a number of the user's own that fell."""
    score = Metric(AWKWARD, AWKWARD, better="higher", code="score")
    truths = {
        "leaks": Truth(1e-5, 0.5, leak={"new": 186}),
        "smaller": Truth(temporary_bytes={"ref": 2**25, "new": 2**24}),
        "scored": Truth(own={"score": {"ref": 0.9, "new": 0.6}}),
        "same": Truth(),
    }
    cases = [Case(name, "", "pass", metrics=(score,) * (name == "scored")) for name in truths]
    return replace(
        run_fake(truths, cases=cases, watches=True).result,
        environments={side: {"name": f"env-{side}", "imports": {}} for side in ("ref", "new")},
    )
