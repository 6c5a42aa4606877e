"""The line of commits that a bisection walks."""

from abtest.environments.git import Repository, git_or_none
from abtest.errors import AbtestError


def line_between(repository: Repository, good: str, bad: str) -> list[str]:
    """From `good` to `bad`, by first parents wherever those lead back to `good`."""
    start, end = repository.resolve(good), repository.resolve(bad)
    if start == end:
        raise AbtestError(f"--good {good} and --bad {bad} are the same commit.")
    if not (line := _line(repository, start, end)):
        hint = " Are they the wrong way round?" if _line(repository, end, start) else ""
        raise AbtestError(f"--good {good} is not an ancestor of --bad {bad}.{hint}")
    return line


def parents_of(repository: Repository, commit: str) -> list[str]:
    return repository.git("rev-list", "--parents", "-1", commit).split()[1:]


def side_branch(repository: Repository, mainline: str, tip: str) -> list[str]:
    """From where a merged branch left `mainline` to its `tip`."""
    base = git_or_none(repository.path, "merge-base", mainline, tip)
    return _line(repository, base, tip) if base else []


def _line(repository: Repository, start: str, end: str) -> list[str]:
    listing = repository.git("rev-list", "--parents", "--ancestry-path", f"{start}..{end}")
    parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
    if end not in parents:
        return []
    line = [end]
    while line[-1] != start:
        on_the_way = (
            parent for parent in parents[line[-1]] if parent in parents or parent == start
        )
        line.append(next(on_the_way))
    return line[::-1]
