"""`bisect --packages` on 30 real upgrades, of which one makes the statement slower."""

import json
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.common import print_header, print_row

_UPGRADES = {
    "attrs": ("21.4.0", "23.2.0"),
    "cachetools": ("4.2.4", "5.3.3"),
    "certifi": ("2021.10.8", "2024.2.2"),
    "chardet": ("4.0.0", "5.2.0"),
    "click": ("8.0.4", "8.1.7"),
    "cloudpickle": ("2.0.0", "3.0.0"),
    "colorama": ("0.4.4", "0.4.6"),
    "decorator": ("4.4.2", "5.1.1"),
    "filelock": ("3.4.0", "3.13.1"),
    "h11": ("0.12.0", "0.14.0"),
    "humanize": ("3.13.1", "4.9.0"),
    "idna": ("3.3", "3.7"),
    "iniconfig": ("1.1.1", "2.0.0"),
    "itsdangerous": ("2.0.1", "2.2.0"),
    "jmespath": ("0.10.0", "1.0.1"),
    "joblib": ("1.1.0", "1.4.2"),
    "jsonschema": ("3.2.0", "4.0.1"),
    "more-itertools": ("8.12.0", "10.2.0"),
    "packaging": ("22.0", "24.0"),
    "pathspec": ("0.9.0", "0.12.1"),
    "platformdirs": ("2.4.0", "4.2.0"),
    "pluggy": ("1.0.0", "1.5.0"),
    "pyparsing": ("3.0.6", "3.1.2"),
    "pyrsistent": ("0.19.3", "0.20.0"),
    "six": ("1.15.0", "1.16.0"),
    "sniffio": ("1.2.0", "1.3.1"),
    "tabulate": ("0.8.9", "0.9.0"),
    "tomli": ("1.2.3", "2.0.1"),
    "toolz": ("0.11.2", "0.12.1"),
    "tqdm": ("4.62.3", "4.66.4"),
}


def main() -> None:
    slowdowns = tomllib.loads(Path(__file__).with_name("blame.toml").read_text())
    about = slowdowns["jsonschema: a search for each reference"]
    flags = ["--setup", about["setup"], "--stmt", about["stmt"], "--with", "setuptools<80"]
    for place, side in enumerate(("--ref", "--new")):
        pins = (f"{name}=={versions[place]}" for name, versions in _UPGRADES.items())
        flags += [side, f"pip:{' '.join(pins)}"]
    with tempfile.TemporaryDirectory() as scratch:
        began, out = time.monotonic(), Path(scratch, "search")
        command = [sys.executable, "-m", "abtest", "bisect", "--packages", "--out", str(out)]
        done = subprocess.run([*command, *flags, "--json", "-"], stdout=subprocess.PIPE)
        pins = [pin for culprit in json.loads(done.stdout)["culprits"] for pin in culprit["pins"]]
        comparisons = len(list((out / "steps").iterdir()))
    print_header("Upgrades", "pins that undo it", "comparisons", "s")
    print_row(len(_UPGRADES), " ".join(pins), comparisons, f"{time.monotonic() - began:.0f}")


if __name__ == "__main__":
    main()
