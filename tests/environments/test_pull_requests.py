from pathlib import Path

import pytest

from abtest.environments.git import Repository
from abtest.environments.pull_requests import resolve_pull_request
from abtest.errors import AbtestError
from abtest.system.listener import Listener
from tests.conftest import ROOT
from tests.environments.projects import Repo

TRAILER = "Pull Request resolved: https://example.invalid/org/repo/pull/"


@pytest.fixture
def repo():
    return Repo("a repo é", {"a.txt": "a"})


def resolve(where, number, base=None):
    found = resolve_pull_request(Repository(str(where), Listener()), number, base)
    return found.ref, found.new


@pytest.mark.parametrize(
    "message",
    [
        f"Speed up\n\n{TRAILER}9450\nApproved by: bot",
        "Speed up\n\nPull-Request: https://example.invalid/org/repo/pull/9450",
        "Speed up\n\nPull-Request-resolved: https://example.invalid/org/repo/pull/9450",
        "Speed up (#9450)",
        f'Revert "Other (#1)"\n\n{TRAILER}9450',
        f"Revert D123 to mend the build (#9450)\n\n{TRAILER}9450",
        'Revert "Other (#1)" (#9450)',
    ],
)
def test_a_landed_pr_is_compared_with_its_parent(repo, message):
    landed = repo.commit(message)
    repo.commit(f"Longer number (#94505)\n\n{TRAILER}94505")
    repo.commit(f"Mentions (#9450) only\n\nSee {TRAILER}9450 for more\nFixes #9450")
    repo.open_pr(9450, "Its head is still there", start=repo.root)
    assert resolve(repo.path, 9450) == (repo.root, landed)


def test_a_merge_is_compared_with_its_first_parent(repo):
    head = repo.open_pr(5, "Inside the branch (#6)")
    before = repo.commit("Meanwhile", {"b.txt": "b"})
    repo.git("merge", "--no-ff", head, "-m", "Merge pull request #5 from me/branch")
    assert resolve(repo.path, 5) == (before, repo.git("rev-parse", "HEAD"))
    with pytest.raises(AbtestError, match="Cannot find PR 6"):
        resolve(repo.path, 6)


@pytest.mark.parametrize("revert", ['Revert "Fast (#5)"', f"Revert D123: Fast (#5)\n\n{TRAILER}5"])
def test_a_revert_is_not_the_pr_and_a_reland_takes_the_latest(repo, revert):
    landed = repo.commit(f"Fast (#5)\n\n{TRAILER}5")
    reverted = repo.commit(revert)
    assert resolve(repo.path, 5) == (repo.root, landed)
    reopened = repo.open_pr(5, "Try again")
    assert resolve(repo.path, 5) == (reverted, reopened)
    relanded = repo.commit(f"Fast (#5)\n\n{TRAILER}5")
    assert resolve(repo.path, 5) == (reverted, relanded)


def test_a_pr_that_reverts_another_can_be_reverted_and_land_again(repo):
    message = 'Revert "Other (#1)" (#5)'
    landed = repo.commit(message)
    reverted = repo.commit(f'Revert "{message}"')
    assert resolve(repo.path, 5) == (repo.root, landed)
    relanded = repo.commit(message)
    assert resolve(repo.path, 5) == (reverted, relanded)


def test_other_prs_refs_are_not_downloaded(repo, monkeypatch):
    repo.open_pr(7, "Another")
    head = repo.open_pr(8, "Fix")
    monkeypatch.setenv("GIT_TRACE_PACKET", str(trace := Path("packets").absolute()))
    assert resolve(repo.path.as_uri(), 8) == (repo.root, head)
    assert "refs/pull/8/head" in trace.read_text() and "refs/pull/7" not in trace.read_text()
    repo.git("update-ref", "-d", "refs/pull/8/head")
    with pytest.raises(AbtestError, match="no refs/pull/8/head"):
        resolve(repo.path.as_uri(), 8)


def test_a_branch_may_become_a_folder_of_branches(repo):
    repository = Repository(repo.path.as_uri(), Listener())
    repo.git("branch", "fix")
    assert repository.resolve("fix") == repo.root
    repo.git("branch", "-D", "fix")
    later = repo.commit("Later")
    repo.git("branch", "fix/sort")
    assert repository.resolve("fix/sort") == later


def test_later_fetches_leave_the_files_where_they_are_until_one_is_read(repo):
    repo.git("config", "uploadpack.allowFilter", "true")
    repository = Repository(repo.path.as_uri(), Listener())
    repository.resolve("main")
    later = repo.commit("Later", {"big.txt": "big"})
    assert repository.resolve("main") == later
    missing = repository.git("rev-list", "--objects", "--missing=print", later)
    assert "?" + repo.git("rev-parse", "HEAD:big.txt") in missing
    assert repository.content(later, "big.txt") == b"big"


def test_an_open_pr_is_compared_with_its_merge_base(repo):
    repo.git("checkout", "-b", "release")
    release = repo.commit("Only on the release branch")
    head = repo.open_pr(8, "Fix", start=release)
    repo.commit("Main moves on")
    for where in (repo.path, repo.path.as_uri()):
        assert resolve(where, 8) == (repo.root, head)
        assert resolve(where, 8, base="release") == (release, head)
    with pytest.raises(AbtestError, match="no branch nope"):
        resolve(repo.path, 8, base="nope")


def test_a_ghstack_pr_leaves_out_the_ones_below(repo):
    lower = repo.open_pr(1, "Lower")
    upper = repo.open_pr(2, "Upper", start=lower)
    repo.stack(2, 11, upper, below=repo.stack(1, 10, lower, below=repo.root))
    assert resolve(repo.path, 2) == (lower, upper)


@pytest.mark.parametrize("flags", [["--depth", "1"], ["--filter=blob:none"]])
def test_a_shallow_or_partial_checkout_is_completed_in_our_copy_only(repo, flags, monkeypatch):
    repo.git("config", "uploadpack.allowFilter", "true")
    landed = repo.commit("Old (#3)")
    head = repo.open_pr(4, "Open")
    repo.commit("Newer")
    repo.commit("Newest")
    checkout = repo.clone("mine", *flags)
    before = checkout.every_file()
    monkeypatch.chdir(checkout.path)
    repository = Repository(None, Listener())
    assert resolve_pull_request(repository, 3, None).ref == repo.root
    assert resolve(".", 4) == (landed, head)
    assert repository.resolve("HEAD~2") == landed
    assert repository.content(landed, "notes.md").startswith(b"Old")
    assert checkout.every_file() == before


def test_abtests_own_clone_is_not_the_default_repository(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert Repository(None, Listener()).location.endswith("pytorch/pytorch")


def test_the_working_tree_is_taken_as_it_stands(repo):
    repository = Repository(str(repo.path), Listener())
    head = repo.commit("Ignore", {".gitignore": "*.log", "gone.txt": "x"})
    assert repository.resolve(".") == head
    for name in ("a.txt", "new file é.txt", "ignored.log"):
        (repo.path / name).write_text("edited")
    (repo.path / "gone.txt").unlink()
    before = repo.every_file()
    commit = repository.resolve(".")
    assert repository.changed_paths(head, commit) == ["a.txt", "gone.txt", "new file é.txt"]
    assert repository.resolve(".") == commit
    assert repo.every_file() == before


@pytest.mark.parametrize("revision", ["nope", "--upload-pack=touch ran", "$(touch ran)"])
def test_an_unknown_revision_is_only_text(repo, revision):
    with pytest.raises(AbtestError, match="has no revision"):
        Repository(str(repo.path), Listener()).resolve(revision)
    assert not list(repo.path.parent.parent.rglob("ran"))
