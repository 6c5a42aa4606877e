"""Lock and install conda environments."""

import json
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from abtest.environments.commands import CommandFailed, Log
from abtest.environments.conda_settings import conda_settings, read_yaml
from abtest.environments.requirements import specs_under_test
from abtest.errors import AbtestError
from abtest.system.files import digest
from abtest.system.privacy import without_credentials

LOCK = "conda-lock.yml"

Lock = Mapping[str, Any]
"""The content of a conda-lock.yml, format 1."""


@dataclass(frozen=True)
class CondaRequest:
    specs: tuple[str, ...]
    channels: tuple[str, ...]


def installer() -> str | None:
    found = (shutil.which(name) for name in ("micromamba", "mamba", "conda"))
    set_up = (os.environ.get(name) for name in ("MAMBA_EXE", "CONDA_EXE"))
    return next((path for path in (*found, *set_up) if path and os.access(path, os.X_OK)), None)


def subdir() -> str:
    machine = platform.machine()
    system = "osx" if sys.platform == "darwin" else "linux"
    return f"{system}-{'64' if machine == 'x86_64' else machine}"


def package_name(spec: str) -> str:
    return re.split(r"[\s=<>!~\[]", spec.rpartition("::")[2], maxsplit=1)[0].lower()


def configured_channels() -> list[str]:
    listed = os.environ.get("CONDA_CHANNELS", "").split(",")
    return list(filter(None, listed)) or list(conda_settings().get("channels") or ["conda-forge"])


def _default_channels() -> Sequence[str]:
    """What conda means by `defaults`. py-rattler does not know that name."""
    from conda_lock.interfaces.vendored_conda import MatchSpec  # It is slow to import.

    return tuple(MatchSpec("defaults::python").get_exact_value("channel").base_urls)


def _expanded(channels: Sequence[str]) -> list[str]:
    settings = conda_settings()
    expanded: list[str] = []
    for channel in map(os.path.expandvars, channels):
        if channel == "defaults":
            expanded += settings.get("default_channels") or _default_channels()
        elif base := (settings.get("custom_channels") or {}).get(channel):
            expanded.append(f"{base.rstrip('/')}/{channel}")
        elif channel.startswith(("/", ".", "~")):
            expanded.append(Path(channel).expanduser().absolute().as_uri())
        elif channel != "nodefaults":
            expanded.append(channel)
    return list(dict.fromkeys(expanded))


def _rattler(step: str, request: Mapping[str, Any], log: Log) -> Any:
    settings = conda_settings()
    certificate = os.environ.get("CONDA_SSL_VERIFY") or settings.get("ssl_verify")
    proxies = settings.get("proxy_servers") or {}
    variables = {f"{scheme.upper()}_PROXY": url for scheme, url in proxies.items()}
    variables |= os.environ
    if isinstance(certificate, str) and os.path.isfile(certificate):
        variables["SSL_CERT_FILE"] = certificate
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "request.json")
        file.write_text(json.dumps(request))
        script = Path(__file__).with_name("rattler_steps.py")
        doing = {"solve": "solving", "install": "installing with py-rattler"}[step]
        log.run(doing, [sys.executable, "-P", script, step, file], variables)
        return json.loads(file.read_text())


def lock_together(
    requests: Mapping[str, CondaRequest], existing: Path | None, logs: Mapping[str, Log]
) -> dict[str, Lock]:
    """A lock for each side, agreeing wherever they can, and with the `existing` side's prefix.

    conda-lock cannot prefer another environment's versions, so py-rattler finds the shared ones
    first. conda-lock then locks them, unless there is no installer for it to solve with.
    """
    same_channels = len({request.channels for request in requests.values()}) == 1
    specs = specs_under_test([request.specs for request in requests.values()], same_channels)
    channels = {side: _expanded(request.channels) for side, request in requests.items()}
    question = {
        "sides": {
            side: {"specs": request.specs, "channels": channels[side]}
            for side, request in requests.items()
        },
        "under_test": [package_name(spec) for spec in specs],
        "installed": list(map(str, existing.glob("conda-meta/*.json"))) if existing else [],
        "alias": os.environ.get("CONDA_CHANNEL_ALIAS") or conda_settings().get("channel_alias"),
    }
    program, log = installer(), next(iter(logs.values()))
    try:
        answer = _rattler("solve", question, log)
    except CommandFailed:
        if program is None:
            raise
        # The installer may know of mirrors or credentials that py-rattler does not.
        locks = {
            side: _conda_lock(program, request.specs, channels[side], {}, logs[side])
            for side, request in requests.items()
        }
        log.listener.say("Each side was locked on its own, so they may differ more than they must.")
        return locks
    locks = {}
    for side, solved in answer["sides"].items():
        if program:
            pins = ["{name}={version}={build}".format_map(record) for record in solved]
            locks[side] = _conda_lock(program, pins, channels[side], answer["virtual"], logs[side])
        else:
            locks[side] = lock_of(solved, channels[side])
    return locks


def lock_of(records: Sequence[Mapping[str, Any]], channels: Sequence[str]) -> Lock:
    """From records as conda-meta and repodata hold them."""
    locked = [
        {
            "name": record["name"],
            "version": record["version"],
            "manager": "conda",
            "platform": subdir(),
            "dependencies": {package_name(spec): _version_in(spec) for spec in record["depends"]},
            "url": record["url"],
            "hash": {kind: record[kind] for kind in ("md5", "sha256") if record.get(kind)},
            "category": "main",
            "optional": False,
        }
        for record in records
    ]
    metadata = {
        "content_hash": {subdir(): digest(locked)},
        "channels": [{"url": channel, "used_env_vars": []} for channel in channels],
        "platforms": [subdir()],
        "sources": [],
    }
    return {"version": 1, "metadata": metadata, "package": locked}


def _version_in(spec: str) -> str:
    """Of a spec in the form `name version build`, where only the name is required."""
    words = spec.split()
    return words[1] if len(words) > 1 else ""


def lock_text(lock: Lock) -> str:
    import yaml

    return without_credentials(yaml.safe_dump(lock, sort_keys=False))


def _conda_lock(
    program: str,
    specs: Sequence[str],
    channels: Sequence[str],
    virtual: Mapping[str, str],
    log: Log,
) -> Lock:
    with tempfile.TemporaryDirectory() as scratch:
        # JSON is YAML. The empty table of PyPI names spares a download that only pip specs need.
        files = {
            "environment.yml": {"channels": [*channels, "nodefaults"], "dependencies": specs},
            "virtual.yml": {"subdirs": {subdir(): {"packages": virtual}}},
            "names.json": {},
        }
        for name, content in files.items():
            Path(scratch, name).write_text(json.dumps(content))
        command = [
            *(sys.executable, "-Pm", "conda_lock", "lock"),
            *("--conda", program, "--log-level", "ERROR"),
            *("--file", "environment.yml", "--platform", subdir(), "--lockfile", LOCK),
            *("--pypi_to_conda_lookup_file", Path(scratch, "names.json").as_uri()),
        ]
        if virtual:
            command += ["--virtual-package-spec", "virtual.yml"]
        log.run("locking with conda-lock", command, folder=scratch)
        return dict(read_yaml(Path(scratch, LOCK)))


def packages(lock: Lock, manager: str) -> list[Mapping[str, Any]]:
    """Those for this platform, each after what it needs."""
    by_name = {
        package["name"]: package
        for package in lock["package"]
        if package["platform"] == subdir() and package["manager"] == manager
        if package.get("category", "main") in ("main", "dev")
        if package["name"][:2] != "__"  # A virtual package, such as __glibc.
    }
    needs = {
        name: set(by_name[name].get("dependencies") or ()) & by_name.keys()
        for name in sorted(by_name)
    }
    while True:
        try:
            return [by_name[name] for name in TopologicalSorter(needs).static_order()]
        except CycleError as cycle:
            loop = cycle.args[1]
            # Python and pip need each other, and Python must come first.
            cut = loop.index("python", 1) if "python" in loop else 1
            needs[loop[cut]].discard(loop[cut - 1])


def _explicit_line(package: Mapping[str, Any]) -> str:
    url, md5 = package["url"], package["hash"].get("md5")
    return f"{url}#{md5}" if md5 else str(url)


def install(prefix: Path, lock: Lock, log: Log) -> None:
    wanted = [
        {"dependencies": {}, **package, "url": os.path.expandvars(package["url"])}
        for package in packages(lock, "conda")
    ]
    if program := installer():
        with tempfile.TemporaryDirectory() as scratch:
            explicit = Path(scratch, "explicit.txt")
            explicit.write_text("\n".join(["@EXPLICIT", *map(_explicit_line, wanted), ""]))
            command = [program, "create", "--yes", "--prefix", str(prefix), "--file", str(explicit)]
            log.run(f"installing with {Path(program).name}", command)
    else:
        _rattler("install", {"prefix": str(prefix), "packages": wanted}, log)
    if not (prefix / "bin" / "python").exists():
        raise AbtestError(f"{log.job} has no Python: add python to its packages.")
