"""Turn an ENV that can move, such as a branch or a package's name, into one that cannot."""

import re

from packaging.requirements import Requirement

from abtest.environments import conda, venvs
from abtest.environments.commands import Log
from abtest.environments.environment import Environment
from abtest.environments.git import Repository
from abtest.environments.pythons import OWN_PYTHON
from abtest.environments.requirements import project_name
from abtest.environments.sources import Source, read_source
from abtest.errors import AbtestError
from abtest.model.records import NEW
from abtest.options.groups import BuildOptions
from abtest.system.listener import Listener
from abtest.system.privacy import without_credentials

_SCHEMES = ("git", "pip", "conda")


def scheme_of(spec: str) -> str | None:
    scheme, colon, _ = spec.lower().partition(":")
    return scheme if colon and scheme in _SCHEMES else None


def check_trackable(spec: str) -> None:
    if not scheme_of(spec):
        raise AbtestError(f"--track: expected git:BRANCH, pip:NAME or conda:NAME, got {spec!r}.")
    source = read_source(spec)
    assert isinstance(source, Source)
    if any("://" in line for line in source.pip):
        raise AbtestError("--track: give a package's name, and its index with --new-index.")


def project_of(track: str, building: BuildOptions) -> str:
    """The same for every version, branch and constraint."""
    source = read_source(track)
    assert isinstance(source, Source)
    if source.revision:
        return f"git:{Repository(building.repo, Listener()).shown}"
    name = project_name(source.pip[0]) if source.pip else conda.package_name(source.conda_specs[0])
    return f"{scheme_of(track)}:{name}"


def pinned(
    spec: str, index: str | None, building: BuildOptions, listener: Listener
) -> tuple[str, str]:
    """What `spec` means now, and the commit's title if it is one."""
    source = read_source(spec)
    if isinstance(source, Environment) or not scheme_of(spec):
        return without_credentials(spec), ""
    if source.revision:
        repository = Repository(building.repo, listener)
        commit = _head(repository, source.revision)
        return f"git:{commit}", repository.subject(commit)
    log = Log(source.name, listener)
    if source.pip:
        request = venvs.PipRequest(source.pip, building.python or OWN_PYTHON, index)
        pins = {project_name(pin): pin for pin in venvs.resolve(request, (), log)}
        return "pip:" + " ".join(
            _pin(line, pins.get(project_name(line))) for line in source.pip
        ), ""
    channels = (*filter(None, [index]), *conda.configured_channels())
    python = (f"python={building.python}",) if building.python else ()
    wanted = conda.CondaRequest((*source.conda_specs, *python), channels)
    locked = conda.packages(conda.lock_together({NEW: wanted}, None, {NEW: log})[NEW], "conda")
    files = {package["name"]: package["url"].rpartition("/")[2] for package in locked}
    names = map(conda.package_name, source.conda_specs)
    stems = (re.sub(r"\.(conda|tar\.bz2)$", "", files[name]) for name in names)
    return "conda:" + " ".join("=".join(stem.rsplit("-", 2)) for stem in stems), ""


def _pin(line: str, pin: str | None) -> str:
    if not pin or "==" not in pin:
        return without_credentials(line)
    wanted = Requirement(line)
    extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
    return f"{wanted.name}{extras}{Requirement(pin).specifier}"


def _head(repository: Repository, revision: str) -> str:
    """A branch is taken from where the checkout pulls from, since nobody pulls there at night."""
    ref = "refs/heads/" + re.sub("^(origin|upstream)/", "", revision)
    for source in repository.sources:
        if commit := repository.refs_at(source, ref).get(ref):
            repository.fetch(source, ref, commit)
            return commit
    return repository.resolve(revision)
