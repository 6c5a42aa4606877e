"""uv does not read pip's settings, so the user's are translated for it."""

import configparser
import os
import sys
from pathlib import Path

import platformdirs

from abtest.errors import AbtestError
from abtest.system.files import read_text

_TRUE = ("1", "true", "yes", "on")


def _config_files() -> list[Path]:
    named = Path(os.environ.get("PIP_CONFIG_FILE", ""))
    if named == Path(os.devnull):  # pip's way to turn them all off.
        return []
    site_folders = platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)
    return [
        *(Path(folder) / "pip.conf" for folder in site_folders),
        Path("/etc/pip.conf"),
        Path("~/.pip/pip.conf").expanduser(),
        platformdirs.user_config_path("pip") / "pip.conf",
        Path(sys.prefix) / "pip.conf",
        named,
    ]


def pip_settings() -> dict[str, str]:
    """In pip's order: the machine's files, the user's, then variables."""
    parser = configparser.RawConfigParser(strict=False)
    for file in filter(os.path.isfile, _config_files()):
        try:
            parser.read_string(read_text(file), str(file))
        except configparser.Error as error:
            raise AbtestError(f"Cannot read pip's settings: {error}") from error
    items = []
    for section in filter(parser.has_section, ("global", "install")):
        items += parser.items(section)
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            items.append((name.removeprefix("PIP_"), value))
    return {name.lower().replace("_", "-"): value for name, value in items if value.strip()}


def uv_variables() -> dict[str, str]:
    """This process's variables, plus pip's settings where uv has none of its own."""
    pip = pip_settings()
    uv_has_index = any(name in os.environ for name in ("UV_INDEX_URL", "UV_DEFAULT_INDEX"))
    extra = " ".join(pip.get("extra-index-url", "").split())
    translated = {
        "UV_DEFAULT_INDEX": None if uv_has_index else pip.get("index-url"),
        "UV_EXTRA_INDEX_URL": extra,
        # pip takes the best version from any index; uv stops at the first that has the name.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra else None,
        "UV_FIND_LINKS": ",".join(pip.get("find-links", "").split()),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"),
        "SSL_CLIENT_CERT": pip.get("client-cert"),
        "ALL_PROXY": pip.get("proxy"),
    }
    variables = {name: value for name, value in translated.items() if value} | dict(os.environ)
    return {
        name: value
        for name, value in variables.items()
        if name not in ("VIRTUAL_ENV", "PYTHONPATH")
    }


def uv_index_arguments(index: str | None) -> list[str]:
    """A side's own index comes first: whatever it has is taken from it alone."""
    if index is None:
        no_index = pip_settings().get("no-index", "").lower() in _TRUE
        return ["--no-index"] if no_index else []
    if "://" not in index:
        folder = Path(index).expanduser().absolute()
        if not folder.is_dir():
            raise AbtestError(f"The index {index} is neither a URL nor a folder.")
        if any(folder.glob("*.whl")):
            return ["--find-links", folder.as_uri()]
        index = folder.as_uri()
    return ["--index", index, "--index-strategy", "first-index"]
