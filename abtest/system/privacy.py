"""Keep secrets out of run folders, reports and messages."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from abtest.system.harmless import is_harmless, sounds_secret

HIDDEN = "(hidden)"
_SHORTEST_SECRET = 6
# The shell has dozens of variables such as USER=builder, which would blot out innocent words.
_SHORTEST_INHERITED_SECRET = 12
_ORDINARY = re.compile(
    r"(GITHUB|RUNNER|CI|XDG|CONDA|MAMBA|PIP|UV|PYENV|SLURM)_\w+|\w+_proxy|HOSTNAME|TERM|USER|LOGNAME",
    re.IGNORECASE,
)
# The `git@` of an ssh address is needed, and is no secret.
_USER = re.compile(r"\b((?:https?|ftp)://)([^/\s]+)@|(://)([^/\s:]*:[^/\s]*)@")
_CONDA_TOKEN = re.compile(r"(://[^/\s]+)/t/([\w-]+)(?=/)")
_QUERY = re.compile(r"(://[^\s?#]{1,2000})\?([^\s#'\"`)>]+)")


def without_credentials(text: str) -> str:
    """`text` with the passwords, tokens and queries cut out of its URLs."""
    text = _USER.sub(lambda found: found[1] or found[3], text)
    return _QUERY.sub(r"\1", _CONDA_TOKEN.sub(r"\1", text))


def credentials_in(text: str) -> Iterator[str]:
    """The parts that `without_credentials` cuts out, which an error may repeat by themselves."""
    for found in _USER.finditer(text):
        yield (found[2] or found[4]).partition(":")[2] or found[2] or ""
    yield from (found[2] for found in _CONDA_TOKEN.finditer(text))
    for found in _QUERY.finditer(text):
        yield from (pair.partition("=")[2] or pair for pair in found[2].split("&"))


def shown_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value if is_harmless(name, value) else HIDDEN for name, value in variables.items()
    }


def shown_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A label is given to be published, so only what is plainly a secret is hidden."""
    return {
        name: HIDDEN if sounds_secret(name) or any(credentials_in(value)) else value
        for name, value in labels.items()
    }


def secrets_in(
    inherited: Mapping[str, str], *given: Mapping[str, str], text: str = ""
) -> list[str]:
    """Of the shell's variables, those `given` by the user, and addresses in `text`.

    The longest come first. Short ones, such as 1 or true, would blot out innocent text.
    """
    values = [value for variables in (inherited, *given) for value in variables.values()]
    secrets = {part for value in (text, *values) for part in credentials_in(value)}
    secrets |= {value for name, value in inherited.items() if _may_be_secret(name, value)}
    secrets |= {v for each in given for name, v in each.items() if not is_harmless(name, v)}
    # Logs are scrubbed line by line.
    secrets |= {line.strip() for secret in secrets for line in secret.splitlines()}
    spellings = (
        spelling
        for secret in secrets
        if len(secret) >= _SHORTEST_SECRET
        for spelling in (secret, unquote(secret), quote(os.fsencode(secret)), repr(secret)[1:-1])
    )
    return sorted(
        {each for each in spellings if len(each) >= _SHORTEST_SECRET}, key=len, reverse=True
    )


def _may_be_secret(name: str, value: str) -> bool:
    if sounds_secret(name):
        return True
    is_a_place = value.startswith("/") and any(map(os.path.lexists, value.split(os.pathsep)))
    is_ordinary = is_a_place or _ORDINARY.fullmatch(name) or is_harmless(name, value)
    return len(value) >= _SHORTEST_INHERITED_SECRET and not is_ordinary


def scrubbed(text: str, secrets: Iterable[str]) -> str:
    """For text that other programs wrote, such as an error that prints a variable."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
        has_an_end = secret[:_SHORTEST_SECRET] in text or secret[-_SHORTEST_SECRET:] in text
        if has_an_end and "..." in text:
            text = _without_ends(text, secret)
    return without_credentials(text)


def _without_ends(text: str, secret: str) -> str:
    """A long value is shown by its ends."""
    for length in range(len(secret), _SHORTEST_SECRET - 1, -1):
        text = text.replace(f"{secret[:length]}...", f"{HIDDEN}...")
        text = text.replace(f"...{secret[-length:]}", f"...{HIDDEN}")
    return text
