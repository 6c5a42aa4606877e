from abtest.engine.outputs.confirm import is_in_doubt, settled
from abtest.engine.outputs.looks import needs_another_look
from abtest.model.case import Case, Check
from abtest.model.records import Outputs
from abtest.report.wording import worded

CASE = Case("tool", "", "run()", check=Check(), whole_process=True)


def look(ref, new):
    if ref == new:
        return Outputs(CASE.id, "match", digests=[ref, new])
    detail = worded("part_differs", path="result", ref=ref, new=new)
    return Outputs(CASE.id, "differ", detail, digests=[ref, new])


def judged(ref, new):
    """Each has a letter for the output of each run."""
    seen = [look(ref[0], new[0])]
    while needs_another_look(CASE, seen):
        seen.append(look(ref[len(seen)], new[len(seen)]))
    return settled(CASE, seen)


def test_a_steady_difference_is_believed():
    found = judged("aaaa", "bbbb")
    assert (found.status, found.detail) == ("differ", "standard output is a on ref and b on new")


def test_output_that_varies_on_ref_is_unchecked_even_if_it_began_steadily():
    found = judged("aaab", "bbbb")
    assert (found.status, found.detail.code) == ("unchecked", "output_varies")
    assert not is_in_doubt(found)


def test_output_that_is_wrong_now_and_then_is_in_doubt_until_it_recurs():
    assert is_in_doubt(judged("a" * 10, "b" + "a" * 9))
    assert judged("a" * 10, "ba" * 5).status == "differ"
