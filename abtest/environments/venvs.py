"""Resolve and install pip requirements, through uv."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TypeVar

from abtest.environments.commands import CommandFailed, Log, Unreachable
from abtest.environments.environment import Environment
from abtest.environments.pip_settings import uv_index_arguments, uv_variables
from abtest.environments.pythons import interpreter_for
from abtest.environments.requirements import project_name, specs_under_test
from abtest.system.files import write_whole
from abtest.system.privacy import without_credentials

LOCK = "requirements.lock"

T = TypeVar("T")


@dataclass(frozen=True)
class PipRequest:
    lines: tuple[str, ...]
    python: str
    """A version, or an interpreter's path."""
    index: str | None = None
    as_of: date | None = None
    """Only packages that had been published by the end of that day."""

    @property
    def options(self) -> list[str]:
        return [line for line in self.lines if line.startswith("-")]


def uv(log: Log, step: str, *arguments: str | Path, files: Sequence[Sequence[str]] = ()) -> None:
    """`{0}`, `{1}`… as an argument stand for temporary files with the given lines."""
    from uv import find_uv_bin

    with tempfile.TemporaryDirectory() as scratch:
        names = {f"{{{number}}}": f"input{number}.txt" for number in range(len(files))}
        for name, lines in zip(names.values(), files, strict=True):
            Path(scratch, name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        filled = [names.get(str(argument), argument) for argument in arguments]
        log.lines += (line for lines in files for line in lines if "://" in line)
        command = [find_uv_bin(), *filled, "--color", "never"]
        log.run(step, command, uv_variables(), scratch)


def resolve(request: PipRequest, preferred: Sequence[str], log: Log) -> list[str]:
    """Every package, pinned: at its version in `preferred` wherever the request allows that."""
    with tempfile.TemporaryDirectory() as scratch:
        # uv keeps what it can of an output file that is already there.
        output = Path(scratch, "pins.txt")
        output.write_text("".join(f"{pin}\n" for pin in preferred if "://" not in pin))
        uv(
            log,
            "resolving",
            *("pip", "compile", "{0}", "--output-file", output, "--no-header", "--no-annotate"),
            *("--python", interpreter_for(request.python), *uv_index_arguments(request.index)),
            *(["--exclude-newer", request.as_of.isoformat()] if request.as_of else []),
            files=[request.lines],
        )
        return [line for line in output.read_text("utf-8").splitlines() if line.strip()]


def shareable(pins: Sequence[str], requests: Sequence[PipRequest]) -> list[str]:
    """The pins of all but the packages under test, which each side must resolve for itself."""
    sources = {(request.index, *request.options) for request in requests}
    lines = specs_under_test([request.lines for request in requests], len(sources) == 1)
    under_test = set(map(project_name, lines))
    return [pin for pin in pins if project_name(pin) not in under_test]


def resolve_together(
    requests: Mapping[str, PipRequest], installed: Sequence[str], logs: Mapping[str, Log]
) -> dict[str, list[str]]:
    """Pins for each side that agree wherever they can, and with an existing side's `installed`."""
    pins: dict[str, list[str]] = {}
    latest, everyone = installed, list(requests.values())
    turns = list(requests)
    if len(turns) > 1:
        turns.append(turns[0])  # The second may have needed an older version that suits both.
    for side in turns:
        preferred = shareable(latest, everyone)
        if side not in pins or set(preferred) - set(pins[side]):
            latest = pins[side] = resolve(requests[side], preferred, logs[side])
    return pins


def first_that_resolves(attempts: Sequence[Callable[[], T]]) -> T:
    """Each attempt asks for less than the one before. The last one's error stands for all."""
    for attempt in attempts[:-1]:
        try:
            return attempt()
        except Unreachable:
            raise
        except CommandFailed:
            continue
    return attempts[-1]()


def create_venv(prefix: Path, python: str, log: Log) -> None:
    uv(log, "creating", "venv", "--no-project", "--python", interpreter_for(python), prefix)


def install(prefix: Path, request: PipRequest, pins: Sequence[str] | None, log: Log) -> None:
    """Exactly `pins`; with None, the request on top of what is already there."""
    lines, flags = list(request.lines), uv_index_arguments(request.index)
    if pins is not None:
        lines, flags = [*request.options, *pins], ["--no-deps", *flags]
    uv(
        log,
        "installing",
        *("pip", "install", "--requirements", "{0}", "--python", prefix / "bin" / "python"),
        # Otherwise every start of a worker's parent may have to compile the modules again.
        "--compile-bytecode",
        *flags,
        files=[lines],
    )
    # uv notes where each package came from, and leaves a token in the address's query.
    for note in prefix.glob("lib/python3*/site-packages/*.dist-info/direct_url.json"):
        if (clean := without_credentials(text := note.read_text("utf-8"))) != text:
            write_whole(note, clean)


def lock_text(request: PipRequest, pins: Sequence[str]) -> str:
    """A requirements file from which the environment can be made again."""
    lines = [f"# python {request.python}"]
    if request.index:
        flag, location, *_ = uv_index_arguments(request.index)
        pips_flag = "--extra-index-url" if flag == "--index" else flag
        lines.append(f"{pips_flag} {location}")
    lines += [*request.options, *pins]
    return without_credentials("".join(f"{line}\n" for line in lines))


def locked_python(text: str) -> str | None:
    found = re.match(r"# python (3\.[\d.]+)$", text, re.M)
    return found[1] if found else None


def installed_pins(environment: Environment, by: Sequence[str] | None = None) -> list[str]:
    """`name==version` for each distribution, or for those that the installers `by` put there."""
    from importlib.metadata import distributions

    found = distributions(path=[str(folder) for folder in environment.site_folders()])
    pins = set()
    for distribution in found:
        if by is None or (distribution.read_text("INSTALLER") or "").strip() in by:
            origin = json.loads(distribution.read_text("direct_url.json") or "{}") if by else {}
            if "vcs_info" in origin:
                vcs = origin["vcs_info"]
                version = f" @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
            elif origin:
                version = f" @ {origin['url']}"
            else:
                version = f"=={distribution.version}"
            pins.add(f"{distribution.metadata['Name']}{version}")
    return sorted(filter(project_name, pins))


def python_of(environment: Environment) -> str | None:
    code = "import sys; print('%d.%d' % sys.version_info[:2])"
    done = subprocess.run([environment.python, "-ISc", code], capture_output=True, text=True)
    return done.stdout.strip() or None
