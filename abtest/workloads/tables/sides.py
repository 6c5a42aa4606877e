"""Read the setup and the statement that each side of a workload runs."""

from collections.abc import Mapping
from typing import Any

from abtest.model.records import NEW, REF, SIDES
from abtest.workloads.located import located
from abtest.workloads.tables.code import read_code, read_statement

STATEMENT_KEYS = ("stmt", "ref_stmt", "new_stmt")
SETUP_KEYS = ("setup", "ref_setup", "new_setup")


def read_sides(table: Mapping[str, Any], is_timed: bool) -> dict[str, dict[str, str]]:
    """For each side, its "setup" and its "stmt"."""
    code = {}
    for keys, reader in ((SETUP_KEYS, read_code), (STATEMENT_KEYS, read_statement)):
        for key in filter(table.__contains__, keys):
            with located(key):
                code[key] = reader(table[key])
    if code.keys().isdisjoint(STATEMENT_KEYS):
        if is_timed:
            raise ValueError("'stmt' is missing")
        code["stmt"] = "pass"
    return {side: {"setup": _setup(code, side), "stmt": _statement(code, side)} for side in SIDES}


def _setup(code: Mapping[str, str], side: str) -> str:
    """A side's own takes the place of the shared one, unless that would leave it unused."""
    shared = code.get("setup", "")
    own = code.get(f"{side}_setup", shared)
    if f"{REF}_setup" in code and f"{NEW}_setup" in code:
        return f"{shared}\n{own}".strip()
    return own


def _statement(code: Mapping[str, str], side: str) -> str:
    if not (statement := code.get(f"{side}_stmt", code.get("stmt"))):
        raise ValueError(f"the {side} side has no statement: give '{side}_stmt' or 'stmt'")
    return statement
