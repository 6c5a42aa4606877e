"""How the end of a budget is divided between findings and open cases."""

import pytest

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.model.results import Rules
from abtest.run.comparison import part_for_findings
from tests.fake import alike, run_fake


@pytest.mark.parametrize(
    ("large", "still_open", "part"),
    [(0, 0, 1), (1, 0, 1), (0, 2, 0.25), (1, 9, 0.25), (6, 2, 0.75)],
)
def test_large_regressions_and_open_cases_have_equal_claims(large, still_open, part):
    truths = {
        **alike(large, "large", ratio=3),
        **alike(2, "small", ratio=1.12),
        **alike(still_open, "open"),
    }
    run = run_fake(truths)
    cut_short = {case.id for case in run.cases if case.workload.startswith("open")}
    first_visits = {r.case_id: r for r in reversed(run.records) if r.case_id in cut_short}
    records = [*(r for r in run.records if r.case_id not in cut_short), *first_visits.values()]
    assert part_for_findings(assess(gather(run.cases, records), Rules()).cases) == part
