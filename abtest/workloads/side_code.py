"""Cases whose sides run different code.

Their `setup` and `stmt` are ref's, and `side_code` holds whichever of the two differs on the new
side. So a case without its `side_code` runs ref's code on both.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.model.results import Difference
from abtest.workloads.workload import Workload

_LONGEST_SHOWN = 100

HasCode = TypeVar("HasCode", Case, Workload)


def with_code(item: HasCode, sides: Mapping[str, Mapping[str, str]]) -> HasCode:
    """`sides` has each side's "setup" and "stmt"."""
    ref = sides[REF]
    differing = {part: code for part, code in sides[NEW].items() if code != ref[part]}
    side_code = {NEW: differing} if differing else {}
    return replace(item, setup=ref["setup"], stmt=ref["stmt"], side_code=side_code)


def with_ref_code(item: HasCode) -> HasCode:
    return replace(item, side_code={}) if item.side_code else item


def check_same_code(items: Iterable[Case | Workload], command: str) -> None:
    """For a command that blames versions: each would get the blame for what the code changes."""
    for item in items:
        if item.side_code:
            name = item.workload if isinstance(item, Case) else item.name
            raise AbtestError(
                f"`{command}` cannot follow {name!r}: its sides run different code, and only the "
                "version may differ. Give it one setup and one statement that suit every version."
            )


def code_differences(cases: Iterable[Case]) -> Iterator[Difference]:
    """Once for each workload."""
    firsts: dict[str, Case] = {}
    for case in cases:
        firsts.setdefault(case.workload, case)
    for name, case in firsts.items():
        ref, new = case.on(REF), case.on(NEW)
        whose = f" of {name}" if len(firsts) > 1 else ""
        if ref.setup != new.setup:
            yield _difference(f"setup{whose}", ref.setup, new.setup)
        if ref.stmt != new.stmt:
            yield _difference(f"stmt{whose}", ref.stmt, new.stmt)


def _difference(what: str, ref: str, new: str) -> Difference:
    """From the first line that differs."""
    ref_lines, new_lines = ref.splitlines(), new.splitlines()
    while ref_lines and new_lines and ref_lines[0] == new_lines[0]:
        del ref_lines[0], new_lines[0]
    return Difference(what, _on_one_line(ref_lines), _on_one_line(new_lines))


def _on_one_line(lines: Iterable[str]) -> str | None:
    text = "; ".join(line.strip() for line in lines if line.strip())
    return f"{text[:_LONGEST_SHOWN]}…" if len(text) > _LONGEST_SHOWN else text or None
