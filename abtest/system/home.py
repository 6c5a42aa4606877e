"""Where abtest keeps created environments, runs and caches."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("ABTEST_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("abtest")


def shipped_envs() -> Path:
    """The `envs` folder: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "envs" if (package / "envs").is_dir() else package.parent / "envs"
