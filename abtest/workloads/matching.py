"""`-k`: keep the cases whose name and parameters match an expression, as pytest does."""

import functools
import re
from collections.abc import Callable

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.workloads.expressions import Expression

_SYNTAX = ("and", "or", "not", "(", ")")
_MOST_TOKENS = 10_000


@functools.cache
def matcher(source: str) -> Callable[[Case], bool]:
    tokens = re.findall(r"[()]|[^\s()]+", source)
    if len(tokens) > _MOST_TOKENS:
        raise AbtestError(f"-k has more words than the limit of {_MOST_TOKENS:,}.")
    words = {f"word{n}": token.lower() for n, token in enumerate(tokens) if token not in _SYNTAX}
    code = " ".join(token if token in _SYNTAX else f"word{n}" for n, token in enumerate(tokens))
    try:
        if re.search(r"[\d)] \(|\( \)", code):  # Python would take it for a call, or a tuple.
            raise ValueError(code)
        expression = Expression(code, words, most_characters=len(code))
        if not isinstance(expression(dict.fromkeys(words, True)), bool):
            raise ValueError(code)
    except ValueError as error:
        raise AbtestError(f"-k: {source[:200]!r} is not words joined by and, or, not.") from error

    def matches(case: Case) -> bool:
        parts = (case.workload, *(f"{name}={value}" for name, value in case.params.items()))
        text = " ".join(parts).lower()
        return bool(expression({name: word in text for name, word in words.items()}))

    return matches
