"""abtest's own copy of a repository. The user's checkout is only ever read."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from abtest.environments import managed
from abtest.environments.commands import Log
from abtest.errors import AbtestError, EnvironmentNotMade
from abtest.system.files import digest
from abtest.system.home import home
from abtest.system.listener import Listener
from abtest.system.privacy import without_credentials

DEFAULT_REPOSITORY = "https://github.com/pytorch/pytorch"
_ASK_TIMEOUT_S = 60
# Set when abtest runs from a git hook or alias, and they would point git at the user's checkout.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class GitError(AbtestError):
    pass


def git_variables() -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES
    }
    return inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def git_bytes(
    folder: Path,
    *arguments: str,
    variables: Mapping[str, str] | None = None,
    feed: bytes = b"",
    timeout: float | None = None,
) -> bytes:
    command = ["git", "-C", str(folder), *arguments]
    env = git_variables() | dict(variables or {})
    try:
        done = subprocess.run(command, env=env, input=feed, capture_output=True, timeout=timeout)
    except FileNotFoundError as error:
        raise GitError("git is needed for this, and it is not installed.") from error
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git {arguments[0]} got no answer in {timeout:g} s.") from error
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise GitError(without_credentials(f"git {arguments[0]} failed: {said}"))
    return done.stdout


def git(folder: Path, *arguments: str) -> str:
    return os.fsdecode(git_bytes(folder, *arguments)).rstrip("\n")


def git_or_none(folder: Path, *arguments: str) -> str | None:
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def is_url(location: str) -> bool:
    return bool(re.match(r"\w[\w+]*://|[\w.-]+@[\w.-]+:", location))


def _can_leave_blobs(source: str) -> bool:
    """Later downloads of blobs go to a stored URL, and that must hold no credentials."""
    return is_url(source) and source == without_credentials(source)


def _kept_as(source: str, ref: str) -> str:
    return f"refs/abtest/{digest(source, ref)}"


def _checkout_around(folder: Path) -> Path | None:
    found = git_or_none(folder, "rev-parse", "--show-toplevel")
    found = found or git_or_none(folder, "rev-parse", "--absolute-git-dir")
    return Path(found) if found else None


class Repository:
    def __init__(self, given: str | None, listener: Listener) -> None:
        self._listener = listener
        self.checkout: Path | None = None
        if given is None or not is_url(given):
            self.checkout = _checkout_around(Path(given or ".").expanduser())
            if not given and self.checkout == Path(__file__).resolve().parents[2]:
                self.checkout = None  # People run it from abtest's own clone.
            if given and not self.checkout:
                raise AbtestError(f"--repo: {given} is neither a git repository nor a URL.")
        self.location = str(self.checkout or given or DEFAULT_REPOSITORY)
        self.shown = without_credentials(self.location)
        bare_name = self.shown.rstrip("/").removesuffix(".git").rstrip("/")
        label = re.sub(r"\W+", "-", re.split("[/:]", bare_name)[-1], flags=re.A)[:30]
        self.key = f"{label}-{digest(bare_name)[:6]}".lstrip("-")
        self._path = home() / "repos" / f"{self.key}.git"

    @property
    def is_copied(self) -> bool:
        return self._path.exists()

    @cached_property
    def sources(self) -> list[str]:
        """Where to look for a PR: the checkout's upstream, its origin, then the place itself."""
        if not self.checkout:
            return [self.location]
        found = []
        for remote in ("upstream", "origin"):
            if url := git_or_none(self.checkout, "remote", "get-url", remote):
                found.append(url if is_url(url) else os.path.normpath(self.checkout / url))
        return list(dict.fromkeys([*found, self.location]))

    @cached_property
    def path(self) -> Path:
        with managed.locked(self._path, self._listener):
            if not self._path.exists():
                self._clone()
            git(self._path, "config", "remote.origin.url", without_credentials(self.sources[0]))
        return self._path

    def _clone(self) -> None:
        partial = self._path.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        lacks_blobs = self.checkout and git_or_none(
            self.checkout, "config", "--get-regexp", "promisor"
        )
        source = self.sources[0] if lacks_blobs else self.location
        command = ["git", "clone", "--bare", "--progress"]
        if _can_leave_blobs(source):
            command.append("--filter=blob:none")
        self._run("cloning", [*command, "--", source, str(partial)])
        git(partial, "config", "remote.origin.url", without_credentials(source))
        partial.rename(self._path)

    def _run(self, step: str, command: list[str], folder: Path | None = None) -> None:
        Log(self.shown, self._listener).run(step, command, git_variables(), folder)

    def git(self, *arguments: str) -> str:
        return git(self.path, *arguments)

    def commit_of(self, revision: str) -> str | None:
        return _commit_in(self.path, revision)

    def refs_at(self, source: str, *patterns: str) -> dict[str, str]:
        """Each matching ref's commit. From a URL, only branches are listed.

        git matches the patterns after it has downloaded the list, and without `--heads` that holds
        a ref or two for every PR that the project ever had.
        """
        only_branches = ["--heads"] if is_url(source) else []
        arguments = ("ls-remote", *only_branches, "--", source, *patterns)
        listing = os.fsdecode(git_bytes(self.path, *arguments, timeout=_ASK_TIMEOUT_S))
        lines = (line.partition("\t") for line in listing.splitlines())
        return {name: commit for commit, _, name in lines}

    def fetch(self, source: str, ref: str, commit: str | None = None) -> str:
        """Get `ref` with all the history that `source` has, unless its `commit` is here already."""
        kept = _kept_as(source, ref)
        # Asked by our own ref: asking a partial clone for a commit would download it.
        if not commit or self._is_shallow or self.commit_of(kept) != commit:
            self._fetch(source, "--no-tags", refspecs=[f"+{ref}:{kept}"])
        return self.git("rev-parse", f"{kept}^{{commit}}")

    def fetch_if_there(self, source: str, ref: str) -> str | None:
        """For a ref that is no branch. Returns its commit."""
        if not is_url(source):
            commit = self.refs_at(source, ref).get(ref)
            return commit and self.fetch(source, ref, commit)
        kept = _kept_as(source, ref)
        # As a pattern, which is no error if it matches nothing.
        self._fetch(source, "--no-tags", "--prune", refspecs=[f"+{ref}*:{kept}*"])
        return self.commit_of(kept)

    @property
    def _is_shallow(self) -> bool:
        return (self.path / "shallow").exists()

    def _fetch(self, source: str, *flags: str, refspecs: Sequence[str]) -> None:
        path = self.path
        with managed.locked(path, self._listener):
            command = ["git", "fetch", "--no-recurse-submodules", "--progress", "--update-shallow"]
            if self._is_shallow:
                command.append("--unshallow")
            is_partial = git_or_none(path, "config", "remote.origin.promisor")
            if is_partial and _can_leave_blobs(source):
                command.append("--filter=blob:none")
            remote = "origin" if source == self.git("config", "remote.origin.url") else source
            self._run("fetching", [*command, *flags, "--", remote, *refspecs], path)

    def fetch_tags(self, pattern: str) -> None:
        self._fetch(
            self.sources[0], "--no-tags", refspecs=[f"+refs/tags/{pattern}:refs/tags/{pattern}"]
        )

    def resolve(self, revision: str) -> str:
        """The commit for `git:REV`."""
        if revision == ".":
            return self._working_tree_commit()
        if self.checkout and (commit := _commit_in(self.checkout, revision)):
            self.fetch(self.location, commit, commit)
            return commit
        if re.fullmatch("[0-9a-f]{40}", revision) and self.commit_of(revision):
            return revision
        everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        # A branch `fix` that is gone there would stand in the way of a new `fix/sort`.
        self._fetch(self.sources[0], "--prune", refspecs=everything)
        # What is counted from the checkout's own HEAD may lie beyond a shallow clone's end.
        start = re.split("[~^]", revision)[0]
        steps = revision.removeprefix(start)
        if self.checkout and (commit := _commit_in(self.checkout, start)):
            self.fetch(self.location, commit, commit)
            start = commit
        if commit := self.commit_of(start + steps):
            return commit
        raise EnvironmentNotMade(f"{self.shown} has no revision {revision!r}.")

    def _working_tree_commit(self) -> str:
        """Record the working tree as a commit in our copy: all that git does not ignore."""
        checkout = self.checkout
        if checkout is None or git(checkout, "rev-parse", "--is-bare-repository") == "true":
            raise AbtestError(f"git:. needs a checkout, and {self.shown} is not one.")
        for line in git(checkout, "status", "--porcelain=v2").splitlines():
            if re.match(r"1 .. S.M", line):
                raise AbtestError(
                    f"git:. cannot take uncommitted work in the submodule {line.split(' ', 8)[8]}"
                    ": commit them there first."
                )
        head = self.resolve("HEAD")
        files = _files_to_record(checkout)
        with tempfile.TemporaryDirectory() as scratch:
            variables = {"GIT_DIR": str(self.path), "GIT_WORK_TREE": str(checkout)}
            variables["GIT_INDEX_FILE"] = os.path.join(scratch, "index")
            # Fixed, so that the same tree gives the same commit and its build is reused.
            for role in ("AUTHOR", "COMMITTER"):
                variables |= {f"GIT_{role}_NAME": "abtest", f"GIT_{role}_EMAIL": ""}
                variables[f"GIT_{role}_DATE"] = git(checkout, "log", "-1", "--format=%cI")

            def in_tree(*arguments: str, feed: bytes = b"") -> str:
                output = git_bytes(checkout, *arguments, variables=variables, feed=feed)
                return output.decode().strip()

            in_tree("read-tree", head)
            in_tree("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=files)
            tree = in_tree("write-tree")
            if tree == self.git("rev-parse", f"{head}^{{tree}}"):
                return head
            commit = in_tree("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Working tree", tree)
        self.git("update-ref", f"refs/abtest/{commit}", commit)
        return commit

    def subject(self, commit: str) -> str:
        return self.git("log", "-1", "--no-show-signature", "--format=%s", commit)

    def changed_paths(self, old: str, new: str) -> list[str]:
        names = self.git("diff-tree", "-r", "--name-only", "--no-renames", "-z", old, new)
        return [name for name in names.split("\0") if name]

    def content(self, commit: str, path: str) -> bytes | None:
        try:
            return git_bytes(self.path, "cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def export(self, commit: str, folder: Path) -> None:
        """Its files alone. `git archive` would leave out tests that are marked export-ignore."""
        folder.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            variables = {"GIT_DIR": str(self.path), "GIT_WORK_TREE": str(folder)}
            variables["GIT_INDEX_FILE"] = os.path.join(scratch, "index")
            git_bytes(folder, "read-tree", "--reset", "-u", commit, variables=variables)

    def check_out(self, commit: str, folder: Path, log: Log) -> None:
        """A worktree of `commit`, with its submodules."""
        path = self.path

        def run(step: str, *arguments: str, where: Path = folder) -> None:
            log.run(step, ["git", *arguments], git_variables(), where)

        with managed.locked(path, self._listener):
            self.git("worktree", "prune")
            run("checking out", "worktree", "add", "--detach", str(folder), commit, where=path)
            if not (folder / ".gitmodules").exists():
                return
            run("submodules", "submodule", "init")
            run("submodules", "submodule", "sync")
            # git refuses submodules on the local disk, lest a stranger's repository name them.
            local = not is_url(self.sources[0]) or self.sources[0].startswith("file:")
            update = ["submodule", "update", "--init", "--jobs", "8"]
            allow = ["-c", "protocol.file.allow=always"]
            if borrowed := self._borrow_submodules(folder):
                run("submodules", *allow, *update, "--", *borrowed)
            run("submodules", *(allow if local else []), *update, "--recursive")

    def _borrow_submodules(self, worktree: Path) -> list[str]:
        """Take from the user's checkout what it has: it is quicker, and may not be pushed yet."""
        if not self.checkout:
            return []
        listing = git_or_none(worktree, "config", "-zf", ".gitmodules", "--get-regexp", r"\.path$")
        borrowed = []
        for entry in (listing or "").split("\0"):
            key, _, path = entry.partition("\n")
            theirs = Path(self.location, path)
            commit = git_or_none(worktree, "rev-parse", f"HEAD:{path}") if path else None
            if commit and (theirs / ".git").exists() and _commit_in(theirs, commit):
                self.git("config", key.removesuffix(".path") + ".url", str(theirs))
                borrowed.append(path)
        return borrowed


def _files_to_record(checkout: Path) -> bytes:
    """Their names, for `git update-index -z`. Those in HEAD are among them, to be seen as gone."""
    listed = git_bytes(checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    in_head = git_bytes(checkout, "ls-tree", "-rz", "--name-only", "HEAD")
    abtest_home = os.fsencode(os.path.relpath(home().resolve(), checkout)) + b"/"
    return b"".join(
        name + b"\0"
        for name in sorted(set((listed + in_head).split(b"\0")))
        if name and not name.startswith(abtest_home) and not name.endswith(b"/")
    )


def _commit_in(folder: Path, revision: str) -> str | None:
    return git_or_none(
        folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}"
    )
