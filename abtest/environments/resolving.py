"""Resolve the sides' packages, asking for less where the first wish cannot be met."""

import functools
from collections.abc import Mapping, Sequence

from abtest.environments import venvs
from abtest.environments.commands import Log
from abtest.environments.pythons import OWN_PYTHON
from abtest.environments.requirements import project_name, without_versions
from abtest.environments.sources import Source

Requests = dict[str, venvs.PipRequest]


def resolve_sides(
    sources: Mapping[str, Source], installed: Sequence[str], logs: Mapping[str, Log]
) -> tuple[Requests, dict[str, list[str]]]:
    """The requests that could be met, and their pins. Both sides give way alike."""

    def resolved(requests: Requests, concession: str) -> tuple[Requests, dict[str, list[str]]]:
        pins = venvs.resolve_together(requests, installed, logs)
        if concession:
            next(iter(logs.values())).listener.say(concession)
        return requests, pins

    ladders = {side: _ladder(source) for side, source in sources.items()}
    attempts: dict[object, functools.partial[tuple[Requests, dict[str, list[str]]]]] = {}
    for step, concession in enumerate(_CONCESSIONS):
        requests = {side: ladder[step] for side, ladder in ladders.items()}
        attempts.setdefault(
            tuple(requests.values()), functools.partial(resolved, requests, concession)
        )
    return venvs.first_that_resolves(list(attempts.values()))


_CONCESSIONS = (
    "",
    "The versions that the project pins for its benchmarks cannot be had, so others are used.",
    "The packages of the commit's date cannot be had, so today's are used.",
    "Not all that the benchmarks need can be had. Give what they lack with --with.",
)


def _ladder(source: Source) -> list[venvs.PipRequest]:
    """One request for each of the concessions."""
    # The user's own version of a package goes before the project's.
    asked = set(map(project_name, source.pip))
    wishes = tuple(line for line in source.wishes if project_name(line) not in asked)
    names = without_versions(wishes)
    runner = tuple(name for name in names if name == "pytest")
    steps = ((wishes, source.as_of), (names, source.as_of), (names, None), (runner, None))
    python = source.python or OWN_PYTHON
    return [
        venvs.PipRequest((*source.pip, *more), python, source.index, day) for more, day in steps
    ]
