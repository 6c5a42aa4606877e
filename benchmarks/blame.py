"""On real slowdowns between public releases: is the function to blame among the first three?"""

import argparse
import re
import tomllib
from pathlib import Path

from benchmarks.common import abtest, print_header, print_row

_SLOWDOWNS = Path(__file__).with_suffix(".toml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of names")
    given = parser.parse_args()
    print_header("Slowdown", "native", "new/ref", "the first three", "place", "run")
    for name, about in tomllib.loads(_SLOWDOWNS.read_text()).items():
        if not any(part in name for part in given.only):
            continue
        flags = [
            word for key in ("ref", "new", "setup", "stmt") for word in (f"--{key}", about[key])
        ]
        for variable, value in about.get("variables", {}).items():
            flags += ["--ref-var", f"{variable}={value}", "--new-var", f"{variable}={value}"]
        run = abtest(*flags, "--stretch", 0, "--device", "cpu")
        (case,) = run.results["cases"]
        first = [entry["function"] for entry in case["blame"][:3]]
        places = (n for n, function in enumerate(first, 1) if re.search(about["blame"], function))
        ratio = case["verdict"] if case["verdict"] != "regressed" else f"{1 + case['delta']:.3g}"
        print_row(
            name, about["native"], ratio, ", ".join(first), next(places, "missed"), run.folder
        )


if __name__ == "__main__":
    main()
