"""Keep secrets out of run folders, reports and messages."""

import re
from collections.abc import Iterable, Mapping

HIDDEN = "(hidden)"
_SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(
    r"(^|_)(\w*TOKEN|\w*SECRET|PASS|\w*PASSW(OR)?D|CREDENTIALS?|(API)?KEY|AUTH|WEBHOOK)(_|$)", re.I
)


def without_credentials(text: str) -> str:
    """`text` with passwords and tokens cut out of its URLs."""
    text = re.sub(r"\b((?:https?|ftp)://)[^/\s]+@", r"\1", text)
    return re.sub(r"(://[^/\s]+)/t/[\w-]+/", r"\1/", text)


def shown_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: HIDDEN if _SECRET_NAME.search(name) or without_credentials(value) != value else value
        for name, value in variables.items()
    }


def secrets_in(*variables: Mapping[str, str]) -> list[str]:
    """The longest first. Short ones, such as 1 or true, would blot out innocent text."""
    secrets = {
        value
        for environment in variables
        for name, value in environment.items()
        if _SECRET_NAME.search(name)
    }
    # Logs are scrubbed line by line.
    secrets |= {line.strip() for secret in secrets for line in secret.splitlines()}
    long_enough = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
    return sorted(long_enough, key=len, reverse=True)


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
