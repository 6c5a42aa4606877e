"""From a PR's number to the two commits to compare, with plain git."""

import contextlib
import re
from dataclasses import dataclass

from abtest.environments.commands import CommandFailed
from abtest.environments.git import GitError, Repository, is_url
from abtest.errors import AbtestError
from abtest.system.privacy import without_credentials

_TRAILER = "(Pull Request resolved|Pull-Request-resolved|Pull-Request)"
_REVERT = re.compile(r"(Revert|Back out) (\"|D\d+|')|Revert:", re.I)


@dataclass(frozen=True)
class PullRequest:
    ref: str
    new: str
    state: str
    title: str


@dataclass(frozen=True)
class _Commit:
    sha: str
    time: int
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()


def resolve_pull_request(repository: Repository, number: int, base: str | None) -> PullRequest:
    problems = []
    for source in repository.sources:
        try:
            if found := _look_in(repository, source, number, base):
                return found
            problems.append(
                f"{source} has no commit that landed it, and no refs/pull/{number}/head"
            )
        except (GitError, CommandFailed) as error:
            problems.append(f"{source}: {error}")
    raise AbtestError(without_credentials(f"Cannot find PR {number}: {'; '.join(problems)}."))


def _look_in(
    repository: Repository, source: str, number: int, base: str | None
) -> PullRequest | None:
    tip = _fetch_target_branch(repository, source, base)
    head = repository.fetch_if_there(source, f"refs/pull/{number}/head")
    landing, reverted = _landing(repository, tip, number, source)
    pushed_since = (
        head and landing and int(repository.git("log", "-1", "--format=%ct", head)) > landing.time
    )
    if landing and not (reverted and pushed_since):
        return _against_parent(repository, landing.sha, "landed", _title(landing))
    return _open(repository, source, head, tip) if head else None


def _fetch_target_branch(repository: Repository, source: str, base: str | None) -> str:
    """Returns its tip."""
    usual = [
        f"refs/{where}/{name}"
        for name in ([base] if base else ["main", "master"])
        for where in ("heads", "remotes/upstream", "remotes/origin")
    ]
    refs = repository.refs_at(source, "HEAD", *usual)
    branch = next((ref for ref in usual if ref in refs), None)
    # A checkout's HEAD is just where its user happens to stand.
    if not base and (is_url(source) or not branch):
        with contextlib.suppress(CommandFailed):  # It may name a branch that does not exist.
            return repository.fetch(source, "HEAD", refs.get("HEAD"))
    if not branch:
        raise GitError(f"there is no branch {base or 'main or master'}")
    return repository.fetch(source, branch, refs[branch])


def _landing(
    repository: Repository, tip: str, number: int, source: str
) -> tuple[_Commit | None, bool]:
    """The latest commit that landed the PR, and whether it was reverted afterwards."""
    log = repository.git(
        *("log", "--first-parent", "--no-show-signature", "-z", "--format=%H %ct %B"),
        *("--extended-regexp", f"--grep=(#|/pull/){number}([^0-9]|$)", tip),
    )
    fields = (entry.split(" ", 2) for entry in log.split("\0") if entry)
    commits = [_Commit(sha, int(time), message) for sha, time, message in fields]
    # A commit made for several repositories carries the other ones' PR numbers too.
    name = r"\S+"
    if is_url(source) and not source.startswith("file:"):
        name = re.escape(re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git"))
    trailer = re.compile(rf"^{_TRAILER}: +(\S*/)?{name}/pull/{number}/?\s*$", re.M | re.I)
    landing_subject = re.compile(rf"\(#{number}\)$|^Merge pull request #{number}\b")
    landing, reverted = None, False
    for commit in reversed(commits):
        names_it = trailer.search(commit.message) or landing_subject.search(commit.subject)
        # A revert may name the PR that it undoes. But the PR may itself revert another.
        if landing and _REVERT.match(commit.subject) and commit.subject != landing.subject:
            reverted = True
        elif names_it:
            landing, reverted = commit, False
    return landing, reverted


def _title(commit: _Commit) -> str:
    lines = [line.strip() for line in commit.message.splitlines() if line.strip()]
    return lines[1] if lines[0].startswith("Merge pull request") and len(lines) > 1 else lines[0]


def _against_parent(repository: Repository, commit: str, state: str, title: str) -> PullRequest:
    if parent := repository.commit_of(f"{commit}^"):
        return PullRequest(parent, commit, state, title)
    raise GitError(f"the history ends at {commit[:10]}, so there is nothing to compare it with")


def _open(repository: Repository, source: str, head: str, tip: str) -> PullRequest:
    stack = repository.refs_at(source, "refs/heads/gh/*")
    for ref, commit in stack.items():
        original = ref.removesuffix("/head") + "/orig"
        if (
            commit == head
            and re.fullmatch(r"refs/heads/gh/[^/]+/\d+/head", ref)
            and original in stack
        ):
            # `orig` is this PR alone, as one commit on top of the ones below it.
            repository.fetch(source, original, stack[original])
            title = repository.subject(stack[original])
            return _against_parent(repository, stack[original], "open, in a ghstack", title)
    try:
        fork_point = repository.git("merge-base", tip, head)
    except GitError:
        raise GitError("the PR shares no history with its target branch; see --base") from None
    if fork_point == head:
        raise GitError("the PR is part of its target branch, but no commit names it; use git:REV")
    subjects = repository.git(
        "log", "--no-merges", "--reverse", "--format=%s", f"{fork_point}..{head}"
    )
    return PullRequest(fork_point, head, "open", "; ".join(subjects.splitlines()[:10]))
